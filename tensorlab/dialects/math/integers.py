"""Functions of integers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorlab.dialects._elementwise import UNARY, declare_uniform
from tensorlab.dialects._integers import Integers, choose, integers
from tensorlab.dialects.math.dialect import math
from tensorlab.ir import Machine, Op
from tensorlab.ir.declaration import Meaning
from tensorlab.ir.machine import Array

Unary = Callable[[Any, Integers, Array], Array]


def _unary(compute: Unary) -> Meaning:
    def run(machine: Machine, op: Op, x: Array) -> Array:
        ints = integers(op.results[0].type)
        return ints.wrap(compute(machine.xp, ints, x))

    return run


def _leading_zeros(xp: Any, ints: Integers, x: Array) -> Array:
    bits = ints.unsigned(x)
    for step in range((ints.width - 1).bit_length()):  # Sets every bit below the highest one.
        bits = bits | bits >> (1 << step)
    return xp.bitwise_count(~bits & ints.mask)


def _trailing_zeros(xp: Any, ints: Integers, x: Array) -> Array:
    bits = ints.unsigned(x)
    return xp.bitwise_count(~bits & (bits - 1) & ints.mask)


_UNARY_OPS: list[tuple[str, str, Unary]] = [
    ("absi", "The magnitude of a signed integer; the lowest one stays as it is.", lambda xp, i, x: abs(i.signed(x))),
    ("ctlz", "Counts the zeros above the highest set bit.", _leading_zeros),
    ("cttz", "Counts the zeros below the lowest set bit.", _trailing_zeros),
    ("ctpop", "Counts the bits that are set.", lambda xp, ints, x: xp.bitwise_count(ints.unsigned(x))),
]
for name, doc, compute in _UNARY_OPS:
    declare_uniform(math, name, doc, "integer-like", _unary(compute), operands=UNARY)


def _power(machine: Machine, op: Op, base: Array, exponent: Array) -> Array:
    """By repeated squaring, since `jax.numpy.power` looks at only six bits of the exponent."""
    xp, ints = machine.xp, integers(op.results[0].type)
    base, exponent = ints.signed(base), ints.signed(exponent)
    machine.undefined_if((base == 0) & (exponent < 0), "raises zero to a negative power, which divides by zero.")
    result, square = xp.ones_like(base), base
    for bit in range(ints.width):
        result, square = choose(xp, exponent >> bit & 1 == 1, result * square, result), square * square
    # The powers of 1 and -1 depend only on the lowest bit. Any other negative power is a fraction.
    return ints.wrap(result * ((exponent >= 0) | (abs(base) == 1)))


def _safe_power(op: Op, base: Array, exponent: Array) -> bool:
    never_negative = exponent is not None and (integers(op.result.type).signed(exponent) >= 0).all()
    return bool(never_negative or (base is not None and base.all()))


declare_uniform(
    math,
    "ipowi",
    "Raises a signed integer to a signed power, rounding towards zero.",
    "integer-like",
    _power,
    traits="may_trap",
    safe=_safe_power,
)
