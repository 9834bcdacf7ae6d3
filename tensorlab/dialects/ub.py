"""The `ub` dialect: a value that stands for undefined behaviour, put off until something depends on it."""

from __future__ import annotations

import numpy as np

from tensorlab.ir import Attribute, AttrKind, Dialect, Machine, MemRefType, Op, OpaqueAttr, ShapedType
from tensorlab.ir.machine import Array

ub = Dialect("ub", "Undefined behaviour, as a value.")
ub.is_partial = True

_POISON = OpaqueAttr("#ub.poison")


class _PoisonKind(AttrKind):
    description = str(_POISON)

    def accepts(self, attr: Attribute) -> bool:
        return attr is _POISON


def _poison(machine: Machine, op: Op) -> Array:
    """Any value of the type will do, for a backend that does not track poison."""
    type = op.result.type
    machine.poison_if(True, "has no value.")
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
