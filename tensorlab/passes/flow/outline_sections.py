"""The `outline-sections` pass."""

from __future__ import annotations

from itertools import chain

from tensorlab import ir
from tensorlab.dialects.flow.sections import KIND, UNIT
from tensorlab.ir import Builder, Cloner, Module, Op, StringAttr, Uses, Value
from tensorlab.ir.names import unused_name
from tensorlab.passes.editing import edited
from tensorlab.rewrite import Log

_SECTION = "flow.section"


def outline_sections(module: Module, log: Log) -> Module:
    """Moves each `flow.section` into a function of its own, whose arguments are the values that it uses.

    That function gets `flow.kind = "kernel"`, with the section's unit as its `flow.unit`. Its caller gets
    `flow.kind = "orchestration"`.
    """
    taken, ops = set(module.symbols), []
    for op in module.ops:
        ops += _outline(op, taken, log) if op.name == "func.func" else [op]
    return module.with_ops(ops)


def _outermost_sections(op: Op) -> list[Op]:
    """A section inside another is a part of that one's kernel."""
    found = ([inner] if inner.name == _SECTION else _outermost_sections(inner) for inner in op.inner_ops)
    return list(chain.from_iterable(found))


def _outline(function: Op, taken: set[str], log: Log) -> list[Op]:
    if function.attrs.get(KIND) is StringAttr("kernel"):
        return [function]
    uses, kernels, calls = Uses(function), [], {}
    for section in _outermost_sections(function):
        if log.is_full:
            break
        name = unused_name(f"{function.symbol}_{section['kind']}", taken)
        taken.add(name)
        kernel, arguments = _kernel(section, name, uses)
        builder = Builder(section.location)
        call = builder.create("func.call", arguments, attrs={"callee": name}, results=ir.types_of(section.results))
        calls[section] = [call.replace(results=section.results)]
        kernels.append(kernel)
        log.record("outline-section", [section], [*calls[section], kernel])
    if not calls:
        return [function]
    caller = edited(function, calls)
    unused = {value for section in calls for value in ir.free_values(section)} - ir.use_counts([caller]).keys()
    moved = [uses.definitions[value] for value in unused]  # The constants that only kernels needed.
    return [edited(caller, dict.fromkeys(moved, ())).replace(attrs={KIND: StringAttr("orchestration")}), *kernels]


def _kernel(section: Op, name: str, uses: Uses) -> tuple[Op, list[Value]]:
    """The function, and what to pass to it. Constants are copied in, so that the kernel's passes still know them."""
    used = {value: uses.definition(value) for value in ir.free_values(section)}
    constants = [op for op in used.values() if op and ir.constant_of(op) is not None]
    arguments = [value for value, op in used.items() if op not in constants]
    builder, cloner = Builder(section.location), Cloner({value: Value(value.type, value.name) for value in arguments})

    def body(*_: Value) -> list[Value]:
        builder.ops += cloner.ops([*constants, *section.body.ops[:-1]])
        return [cloner[value] for value in section.body.terminator.operands]

    attrs = {"sym_visibility": "private", KIND: StringAttr("kernel"), UNIT: StringAttr(section["kind"])}
    return builder.function(name, [cloner[value] for value in arguments], body, **attrs), arguments
