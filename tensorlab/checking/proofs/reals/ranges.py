"""The rule of signs, extended to infinities and NaN: which kinds of number a term may be, apart from an overflow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Flag, auto
from functools import cache

import numpy as np

from tensorlab.checking.proofs.reals.extended import SMOOTH, is_float
from tensorlab.checking.proofs.terms import Term
from tensorlab.ir.machine import Array


class Range(Flag):
    MINUS_INFINITY = auto()
    NEGATIVE = auto()
    ZERO = auto()
    POSITIVE = auto()
    INFINITY = auto()
    NAN = auto()

    REAL = NEGATIVE | ZERO | POSITIVE
    INFINITE = MINUS_INFINITY | INFINITY
    BELOW_ZERO = MINUS_INFINITY | NEGATIVE
    ABOVE_ZERO = POSITIVE | INFINITY
    ANY = REAL | INFINITE | NAN


_TESTS: dict[Range, Callable[[Array], Array]] = {
    Range.MINUS_INFINITY: lambda x: np.isinf(x) & (x < 0),
    Range.NEGATIVE: lambda x: np.isfinite(x) & (x < 0),
    Range.ZERO: lambda x: x == 0,
    Range.POSITIVE: lambda x: np.isfinite(x) & (x > 0),
    Range.INFINITY: lambda x: np.isinf(x) & (x > 0),
    Range.NAN: np.isnan,
}
_EXAMPLES = np.array([-np.inf, -2, -1, -0.5, -0.0, 0, 0.5, 1, 2, np.inf, np.nan])
# fmt: off
_SHOWN_BY_EXAMPLES = frozenset([
    "add", "subtract", "multiply", "divide", "reciprocal", "negative", "absolute", "copysign", "sqrt", "power", "exp",
    "exp2", "expm1", "log", "log2", "log10", "log1p", "sinh", "cosh", "tanh", "maximum", "minimum", "fmax", "fmin",
])
"""The ufuncs that give, on the examples, every kind of number that they can. A sine does not."""
# fmt: on


def range_of_array(x: Array) -> Range:
    return Range(sum(kind.value for kind, test in _TESTS.items() if test(x).any()))


def _examples(kinds: Range) -> Array:
    return np.concatenate([_EXAMPLES[:0], *(_EXAMPLES[_TESTS[kind](_EXAMPLES)] for kind in kinds)])


@cache
def range_of_ufunc(name: str, *operands: Range | float) -> Range:
    """An operand may also be one number."""
    examples: list[Sequence[float]] = [_examples(x) if isinstance(x, Range) else [x] for x in operands]
    with np.errstate(all="ignore"):
        return range_of_array(getattr(np, name)(*np.ix_(*examples)))


def range_of_term(term: Term, *args: Range) -> Range:
    """From those of its arguments."""
    match term.op:
        case "constant":
            return range_of_array(np.asarray(term.value, float))
        case _ if not is_float(term):
            return Range.REAL
        case "where":
            return args[1] | args[2]
        case "astype" | "narrow":
            return args[0]
        case "multiply" if term.args[0] is term.args[1]:
            return range_of_ufunc("square", args[0])
        case "power" if term.args[1].op == "constant":
            return range_of_ufunc("power", args[0], float(term.args[1].value))
        case "fma":
            return range_of_ufunc("add", range_of_ufunc("multiply", *args[:2]), args[2])
        case name if name in _SHOWN_BY_EXAMPLES:
            return range_of_ufunc(name, *args)
        case name if name in SMOOTH and not args[0] & Range.INFINITE:
            return args[0] | Range.REAL
    return Range.ANY
