"""The ways in which lanes are combined, a row for each kind. One step of a kind is an op of `arith`."""

from __future__ import annotations

from functools import lru_cache
from math import nan
from typing import NamedTuple

import numpy as np

from tensorlab.dialects._reductions import KINDS
from tensorlab.dialects.vector.dialect import Keyword, vector
from tensorlab.ir import FloatType, IndexType, IntegerType, Machine, Op, Type, Value, jax_rule, op_decl, require
from tensorlab.ir.machine import Array


class Combiner(NamedTuple):
    float_op: str | None
    integer_op: str | None
    like: str | None
    """The kind of reduction that has the same identity. Without one, that is NaN."""


_COMBINERS = {
    "add": Combiner("addf", "addi", "add"),
    "mul": Combiner("mulf", "muli", "mul"),
    "minui": Combiner(None, "minui", "and"),
    "minsi": Combiner(None, "minsi", "min"),
    "minnumf": Combiner("minnumf", None, None),
    "maxui": Combiner(None, "maxui", "or"),
    "maxsi": Combiner(None, "maxsi", "max"),
    "maxnumf": Combiner("maxnumf", None, None),
    "and": Combiner(None, "andi", "and"),
    "or": Combiner(None, "ori", "or"),
    "xor": Combiner(None, "xori", "xor"),
    "minimumf": Combiner("minimumf", None, "minimum"),
    "maximumf": Combiner("maximumf", None, "maximum"),
}

KIND = vector.attribute(Keyword("vector.kind", _COMBINERS))


def _step(kind: str, element: Type) -> str | None:
    row = _COMBINERS[kind]
    if isinstance(element, FloatType):
        return row.float_op
    return row.integer_op if isinstance(element, IntegerType | IndexType) else None


def verify_kind(op: Op) -> None:
    element = op.results[0].type.scalar
    require(_step(op["kind"], element), f"cannot combine values of type {element} with <{op['kind']}>.")


@lru_cache(maxsize=1024)
def _scalar_op(name: str, element: Type) -> Op:
    return Op(op_decl(name), results=(Value(element),))


def compute(machine: Machine, name: str, element: Type, *operands: Array) -> Array:
    """What the element-wise op of this name gives, on operands that it broadcasts."""
    xp, op = machine.xp, _scalar_op(name, element)
    meaning = (xp is not np and jax_rule(op.decl)) or op.decl.run
    assert meaning
    return meaning(machine, op, *xp.broadcast_arrays(*operands))


class Combining:
    """One kind, on arrays of one type of element. None of them may be poison."""

    def __init__(self, machine: Machine, kind: str, element: Type) -> None:
        self.machine, self.xp, self.kind, self.element = machine, machine.xp, kind, element
        is_rounded = isinstance(element, FloatType) and kind in ("add", "mul")
        self._in_order = getattr(np, KINDS[kind].ufunc) if is_rounded and self.xp is np else None
        """Where the order shows, NumPy keeps that of the lanes, as compiled code does. Any other is pairwise."""

    def pair(self, a: Array, b: Array) -> Array:
        return compute(self.machine, f"arith.{_step(self.kind, self.element)}", self.element, a, b)

    def masked(self, values: Array, mask: Array) -> Array:
        """The values, with the identity in each lane that is off."""
        if mask is None:
            return values
        like = _COMBINERS[self.kind].like
        identity = KINDS[like].identity(self.element) if like else nan
        return self.xp.where(mask, values, np.array(identity).astype(self.element.dtype))

    def scan(self, rows: Array) -> Array:
        """For each row, the total of those up to it."""
        if self._in_order:
            return self._in_order.accumulate(rows)
        for distance in (1 << power for power in range((len(rows) - 1).bit_length())):
            rows = self.xp.concatenate([rows[:distance], self.pair(rows[:-distance], rows[distance:])])
        return rows

    def reduce(self, values: Array, axes: tuple[int, ...], start: Array = None) -> Array:
        """The total along these axes, of `start` and then the values."""
        xp, kept = self.xp, [size for axis, size in enumerate(values.shape) if axis not in axes]
        rows = xp.moveaxis(values, axes, range(len(axes))).reshape(-1, *kept)
        if start is not None:
            rows = xp.concatenate([xp.reshape(start, (1, *kept)), rows])
        if self._in_order:
            return self.scan(rows)[-1].copy()
        while half := len(rows) // 2:
            rows = xp.concatenate([self.pair(rows[:half], rows[half : 2 * half]), rows[2 * half :]])
        return rows[0]
