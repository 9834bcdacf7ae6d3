"""Floating-point arithmetic, as IEEE 754 defines it."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlab.dialects._elementwise import (
    FASTMATH,
    UNARY,
    check_fastmath,
    declare_test,
    declare_uniform,
    float_meaning,
)
from tensorlab.dialects.arith.dialect import arith
from tensorlab.ir import Choice, Machine, Op
from tensorlab.ir.machine import Array


def _extremum(function: str, better: Callable[[Array, Array], Array], zero: float) -> Callable[..., Any]:
    """`zero` is the winner between 0.0 and -0.0, which neither NumPy nor XLA promises to tell apart."""

    def compute(xp: Any, a: Array, b: Array) -> Array:
        wins = better(a, b)
        if type(wins) is np.bool_ and (wins or better(b, a)):  # Two ordered scalars, as in most loop nests.
            return a if wins else b
        opposite_zeros = (a == b) & (xp.signbit(a) != xp.signbit(b))
        return xp.where(opposite_zeros, a.dtype.type(zero), getattr(xp, function)(a, b))

    return compute


maximum, minimum = _extremum("maximum", operator.gt, 0.0), _extremum("minimum", operator.lt, -0.0)

_BINARY_OPS: list[tuple[str, str, Callable[..., Any], str]] = [
    ("addf", "Adds two floats.", lambda xp, a, b: a + b, "commutative"),
    ("subf", "Subtracts the second float from the first.", lambda xp, a, b: a - b, ""),
    ("mulf", "Multiplies two floats.", lambda xp, a, b: a * b, "commutative"),
    ("divf", "Divides the first float by the second.", lambda xp, a, b: a / b, ""),
    ("remf", "The remainder of a division, which has the dividend's sign.", lambda xp, a, b: xp.fmod(a, b), ""),
    ("maximumf", "The larger of two floats, or NaN if either is.", maximum, "commutative"),
    ("minimumf", "The smaller of two floats, or NaN if either is.", minimum, "commutative"),
    ("maxnumf", "The larger of two floats, ignoring a NaN.", _extremum("fmax", operator.gt, 0.0), "commutative"),
    ("minnumf", "The smaller of two floats, ignoring a NaN.", _extremum("fmin", operator.lt, -0.0), "commutative"),
]
for name, doc, compute, traits in _BINARY_OPS:
    declare_uniform(arith, name, doc, "float-like", float_meaning(compute), FASTMATH, f"pure {traits}")

_negate = float_meaning(lambda xp, a: -a)
declare_uniform(arith, "negf", "Flips the sign of a float.", "float-like", _negate, FASTMATH, operands=UNARY)


# An ordered comparison fails if an operand is NaN, as Python's do. An unordered one is the opposite of one of those.
_PREDICATES: dict[str, Callable[[Array, Array], Array]] = {
    "false": lambda a, b: (a < b) & False,
    "oeq": operator.eq,
    "ogt": operator.gt,
    "oge": operator.ge,
    "olt": operator.lt,
    "ole": operator.le,
    "one": lambda a, b: (a < b) | (a > b),
    "ord": lambda a, b: (a == a) & (b == b),
    "ueq": lambda a, b: ~((a < b) | (a > b)),
    "ugt": lambda a, b: ~(a <= b),
    "uge": lambda a, b: ~(a < b),
    "ult": lambda a, b: ~(a >= b),
    "ule": lambda a, b: ~(a > b),
    "une": operator.ne,
    "uno": lambda a, b: (a != a) | (b != b),
    "true": lambda a, b: (a < b) | True,
}
_PREDICATE = Choice(_PREDICATES)
_COMPARISONS = {_PREDICATE.wrap(predicate): holds for predicate, holds in _PREDICATES.items()}


def _compare(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    if "fastmath" in op.attrs:
        check_fastmath(machine, op, a, b)
    return _COMPARISONS[op.attrs["predicate"]](a, b)


_DOC = "Compares two floats; on a NaN, the ordered predicates (`olt`) fail and the unordered ones (`ult`) hold."
declare_test(arith, "cmpf", _DOC, "float-like", _compare, FASTMATH, _PREDICATE)
