"""Some ops of a function, as a program of their own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType

from tensorlab import ir
from tensorlab.ir import UNKNOWN, Block, Builder, Location, Module, Op, Region, SymbolRefAttr, TensorType, Value
from tensorlab.ir.names import unused_name
from tensorlab.ir.uses import is_private, symbols_reached


def constants_in(root: Module | Op) -> dict[Value, Op]:
    """The values that need no input, such as weights, and their broadcasts. Each layer that reads one has it."""
    found: dict[Value, Op] = {}
    for op in root.walk():
        if op.operands:
            is_constant = "broadcast" in op.decl.traits and all(value in found for value in op.operands)
        else:
            is_tensor = all(isinstance(value.type, TensorType) for value in op.results)
            is_constant = "constant" in op.decl.traits or (is_tensor and not op.regions and ir.is_removable(op))
        if is_constant and len(op.results) == 1:
            found[op.result] = op
    return found


def inputs_of(ops: Sequence[Op]) -> list[Value]:
    """The values that the ops take from outside, in order of first use."""
    defined = {result for op in ops for result in op.results}
    return list(dict.fromkeys(value for op in ops for value in ir.free_values(op) if value not in defined))


def outputs_of(ops: Sequence[Op], uses: Counter[Value]) -> list[Value]:
    """The results that other ops use. `uses` counts those of the whole program."""
    own = ir.use_counts(ops)
    return [value for op in ops for value in op.results if uses[value] > own[value]]


def with_constants(ops: Iterable[Op], constants: Mapping[Value, Op]) -> list[Op]:
    """The ops, each after the constants that it is the first to read."""
    found: dict[Op, None] = {}

    def add(op: Op) -> None:
        for value in ir.free_values(op):
            if value in constants and constants[value] not in found:
                add(constants[value])
        found[op] = None

    for op in ops:
        add(op)
    return list(found)


def function_of(
    name: str, ops: Sequence[Op], outputs: Sequence[Value], location: Location = UNKNOWN, **attrs: object
) -> Op:
    """A function of these very ops, which are not copied. Its arguments are their `inputs_of`."""
    builder = Builder(location)

    def body(*_: Value) -> Sequence[Value]:
        builder.ops += ops
        return outputs

    return builder.function(name, inputs_of(ops), body, **attrs)


def program_of(ops: Sequence[Op], outputs: Sequence[Value], module: Module, name: str = "main") -> Module:
    """A function that takes the ops' inputs, with the symbols that they refer to. It is not verified.

    The ops and their values are not copied, so what a pass does to the program can be found in the module.
    """
    symbols = symbols_reached(ops, module.symbols.get)
    function = function_of(unused_name(name, {symbol.symbol for symbol in symbols}), ops, outputs)
    return bare_module(module.op.with_regions((Region((Block((function, *symbols)),)),)), module)


def bare_module(op: Op, original: Module) -> Module:
    """The rest of the metadata describes the old arguments and results."""
    rules = {key: value for key, value in original.metadata.items() if key == "derivative_rules"}
    return Module(op, MappingProxyType(rules))


def without_lost_symbols(module: Module, before: Module) -> Module:
    """Without the private symbols that were in use before, and no longer are."""

    def used(module: Module) -> set[str | None]:
        public = [op for op in module.ops if not is_private(op)]
        return {op.symbol for op in symbols_reached(public, module.symbols.get)}

    lost = used(before) - used(module)
    return module.with_ops(op for op in module.ops if not (is_private(op) and op.symbol in lost))


def renaming(op: Op, names: Mapping[str, str]) -> Op:
    """The op with these names for the symbols that it refers to. A nested table has names of its own."""
    if ir.is_symbol_table(op):
        return op
    attrs = {
        key: SymbolRefAttr(names[attr.name], attr.nested)
        for key, attr in op.attrs.entries
        if isinstance(attr, SymbolRefAttr) and names.get(attr.name, attr.name) != attr.name
    }
    op = op.replace(attrs=attrs) if attrs else op
    return op.map_ops(lambda inner: [renaming(inner, names)]) if names else op
