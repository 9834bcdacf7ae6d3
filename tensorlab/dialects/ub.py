"""The `ub` dialect: undefined behaviour, either now or put off until something depends on a value."""

from __future__ import annotations

import numpy as np

from tensorlab.ir import Attribute, AttrKind, Dialect, Machine, MemRefType, Op, OpaqueAttr, ShapedType, UnsupportedError
from tensorlab.ir.machine import Array

ub = Dialect("ub", "Undefined behaviour, as a value or as a place.")
ub.is_partial = True

_POISON = OpaqueAttr("#ub.poison")


class _PoisonKind(AttrKind):
    description = str(_POISON)

    def accepts(self, attr: Attribute) -> bool:
        return attr is _POISON


def _poison(machine: Machine, op: Op) -> Array:
    machine.poison_if(True, "has no value.")
    return any_value(machine, op)


def any_value(machine: Machine, op: Op) -> Array:
    """Zero, of the type of the op's result."""
    type = op.result.type
    if type.scalar.storage is None:
        return None
    shape = [size or 0 for size in type.dims or ()] if isinstance(type, ShapedType) else []
    if isinstance(type, MemRefType):
        return machine.allocate(shape, type.element)
    return np.broadcast_to(type.dtype.type(0), shape)[()]


ub.op(
    "poison",
    "A value that must not reach memory, a branch or the caller.",
    results={"result": "any"},
    attrs={"value": _PoisonKind()},
    defaults={"value": _POISON},
    traits="pure",
    syntax="attr-dict (`<` $value^ `>`)? `:` type($result)",
    run=_poison,
)


def _unreachable(machine: Machine, op: Op) -> None:
    machine.undefined_if(True, "was reached.")
    raise UnsupportedError("is on a path that depends on data. Use backend='reference'.")


ub.op(
    "unreachable",
    "Ends a block that no run may get to the end of.",
    traits="terminator may_trap",
    syntax="attr-dict",
    run=_unreachable,
)
