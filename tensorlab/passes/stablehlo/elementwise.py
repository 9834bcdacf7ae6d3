"""Doing an element-wise op on operands of another shape. For a composite, such as `relu`, that takes a new function."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tensorlab import ir
from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import shape_of, type_of
from tensorlab.dialects.stablehlo.dialect import is_hlo
from tensorlab.dialects.stablehlo.sizes import is_static
from tensorlab.ir import Builder, Module, Op, TensorType, Value
from tensorlab.ir.names import unused_names
from tensorlab.passes.stablehlo.layout_rules import Dims, broadcast_to
from tensorlab.passes.symbol_dce import symbol_dce
from tensorlab.rewrite import Log, rewrite_greedily


def is_on_known_tensors(op: Op) -> bool:
    """Whether it is of StableHLO or CHLO, has results, and works on tensors of known sizes that are not empty."""
    if not (is_hlo(op.decl) and op.results and is_static(op)):
        return False
    return all(isinstance(type, TensorType) and type.size for type in ir.types_of(op.operands + op.results))


class Elementwise:
    """For one pass over one module, which must end with `finish`."""

    def __init__(self, module: Module) -> None:
        self._functions, self._made = dict(module.symbols), dict[tuple[str, tuple[int, ...]], Op]()
        tables = filter(ir.is_symbol_table, module.ops)
        self._nested = {result for table in tables for op in table.walk() for result in op.results}
        """There, a name may mean another function."""

    def accepts(self, op: Op, callers: Sequence[str] = ()) -> bool:
        """Operands have the result's shape, or are scalars. A user's derivative rule fits only its own shapes."""
        if not is_on_known_tensors(op) or len(op.results) != 1 or not _are_alike(op.operands, op.result):
            return False
        if op.name != "stablehlo.composite":
            return "elementwise" in op.decl.traits
        name, is_jaxs = op["decomposition"], op["name"].startswith("jax.") and "rule" not in op["composite_attributes"]
        if not is_jaxs or op.result in self._nested or name in callers or len(self._functions[name].blocks) != 1:
            return False
        return all(
            (_fills(each) or self.accepts(each, [*callers, name])) and _are_alike(each.results, op.result)
            for each in self._functions[name].body.ops[:-1]
        )

    def resized(self, op: Op, shape: Dims, change: Callable[[Value], Value], builder: Builder) -> Value:
        """The op on what `change` makes of each operand that is no scalar."""
        operands = [change(value) if shape_of(value) else value for value in op.operands]
        result = Value(type_of(op.result).with_shape(shape))
        attrs = {"decomposition": self._function(op, tuple(shape))} if op.name == "stablehlo.composite" else None
        builder.add(op.replace(operands=operands, results=[result], attrs=attrs, location=builder.location))
        return result

    def finish(self, module: Module, log: Log) -> Module:
        """Adds the new functions. Until then their composites seemed to have effects, so unused ones go now."""
        if not self._made:
            return module
        return symbol_dce(rewrite_greedily(module.with_ops([*module.ops, *self._made.values()]), [], log, "all"), log)

    def _function(self, composite: Op, shape: tuple[int, ...]) -> str | None:
        if (key := (composite["decomposition"], shape)) not in self._made:
            old = self._functions[key[0]]
            builder = Builder(old.location)

            def sized(value: Value) -> TensorType:
                return TensorType(shape if shape_of(value) else (), value.type.scalar)

            def body(*args: Value) -> list[Value]:
                values = dict(zip(old.body.args, args, strict=True))
                for op in old.body.ops[:-1]:
                    builder.location, type = op.location, sized(op.result)
                    operands = [values[value] for value in op.operands]
                    if not type.rank:
                        new = builder.add(op.replace(operands=operands, results=[Value(type)])).result
                    elif not operands:
                        new = builder.constant(ir.single_number(ir.constant_of(op)), type, stablehlo)
                    elif _fills(op):
                        new = broadcast_to(operands[0], [], type, builder)
                    else:
                        new = self.resized(op.using(values), shape, lambda value: value, builder)
                    values[op.result] = new
                return [values[value] for value in old.body.terminator.operands]

            name = next(unused_names(f"{composite['name']}_", self._functions))
            self._functions[name] = old  # The name is taken, also for the composites inside.
            made = builder.function(name, map(sized, old.body.args), body, sym_visibility="private")
            self._functions[name] = self._made[key] = made
        return self._made[key].symbol


def _are_alike(values: Sequence[Value], result: Value) -> bool:
    return all(shape_of(value) in ((), shape_of(result)) for value in values)


def _fills(op: Op) -> bool:
    """Whether it gives one number many times."""
    if op.name == "stablehlo.broadcast_in_dim":
        return is_on_known_tensors(op) and not shape_of(op["operand"])
    return op.name == "stablehlo.constant" and ir.single_number(ir.constant_of(op)) is not None
