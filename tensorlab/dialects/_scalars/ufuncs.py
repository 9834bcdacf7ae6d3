"""How each of NumPy's element-wise functions is computed from primitives."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tensorlab.dialects._scalars.primitives import Primitives, V, is_number
from tensorlab.dialects._scalars.table import BY_UFUNC
from tensorlab.ir import i1

Ufunc = Callable[..., Any]
"""`ufunc(primitives, *operands)`, where an operand is a value or a known number."""


def _plain(name: str) -> Ufunc:
    return lambda p, *operands: p(name, *operands)


def _for_floats(name: str) -> Ufunc:
    """An integer is left as it is."""
    return lambda p, x: p(name, x) if p.letter == "f" else p.value(x)


def _is_above(x: Any, limit: int) -> bool:
    return is_number(x) and x > limit


# Division.


def _divisor(p: Primitives[V], b: Any) -> V:
    """A divisor that cannot trap. Those that it replaces, 0 and -1, leave no remainder in NumPy, as 1 does."""
    if _is_above(b, 0) or p.is_python:
        return p.value(b)
    traps = p.compare("eq", b, 0)
    return p("select", p.logic("or", traps, p.compare("eq", b, -1)) if p.letter == "i" else traps, 1, b)


def _rounds_the_wrong_way(p: Primitives[V], rest: V, b: Any) -> V:
    """Whether a truncating division's remainder lacks the divisor's sign."""
    is_negative = p.compare("lt", rest, 0)
    if _is_above(b, 0):
        return is_negative
    return p.logic("and", p.logic("xor", is_negative, p.compare("lt", b, 0)), p.compare("ne", rest, 0))


def _remainder(p: Primitives[V], a: Any, b: Any) -> V:
    if p.letter == "i" and not p.in_hlo and _is_above(b, 0):  # In this form, it is seen to be affine.
        return p("subtract", a, p("multiply", _floor_divide(p, a, b), b))
    rest = p("remainder", a, b if p.letter == "f" else _divisor(p, b))
    if p.letter == "u":
        return rest
    rest = p("select", _rounds_the_wrong_way(p, rest, b), p("add", rest, b), rest)
    return p("copysign", rest, b) if p.letter == "f" else rest


def _floor_divide(p: Primitives[V], a: Any, b: Any) -> V:
    if p.letter == "f":  # Not floor(a / b), whose quotient is rounded first: 1 // 0.1 is 9.
        rest, plain = p("remainder", a, b), p("divide", a, b)
        whole = p("roundeven", p("divide", p("subtract", a, rest), b))
        whole = p("select", _rounds_the_wrong_way(p, rest, b), p("subtract", whole, 1), whole)
        return p("select", p.compare("eq", b, 0), plain, p("copysign", whole, plain))
    divisor = _divisor(p, b)
    if p.letter == "i" and not p.in_hlo:
        quotient = p.emit("arith.floordivsi", p.value(a), divisor)
    else:
        quotient = p("divide", a, divisor)
        if p.letter == "i":
            is_high = _rounds_the_wrong_way(p, p("remainder", a, divisor), b)
            quotient = p("select", is_high, p("subtract", quotient, 1), quotient)
    if _is_above(b, 0) or p.is_python:
        return quotient
    return p("select", p.compare("eq", divisor, b), quotient, p("multiply", a, b))  # a // b is a * b for 0 and -1.


# Powers and shifts.


def unsigned_power(p: Primitives[V], a: Any, b: Any) -> V:
    """The exponent's top bit is not a sign, as it is for `math.ipowi`."""
    half = p.emit("math.ipowi", p("multiply", a, a), p("shift_right_logical", b, 1))
    return p("select", p.compare("eq", p("and", b, 1), 0), half, p("multiply", half, a))


def _power(p: Primitives[V], a: Any, b: Any) -> V:
    if is_number(b) and b in (2, 3, 4) and (b == 2 or p.letter != "f"):
        return p("multiply", a, a if b == 2 else _power(p, a, b - 1))
    if p.letter == "u" and not p.in_hlo:
        return unsigned_power(p, a, b)
    if p.letter == "i" and not _is_above(b, -1):
        p.require(p.compare("ge", b, 0), "an integer is raised to a negative integer power")
    return p("power", a, b)


def _shift(name: str, p: Primitives[V], a: Any, b: Any) -> V:
    """By the width or more, every bit goes."""
    width = p.type.width
    if p.in_hlo or (_is_above(b, -1) and b < width):
        return p(name, a, b)
    if p.is_python:
        p.require(p.compare("ge", b, 0), "negative shift count")
    is_short = p.emit("arith.cmpi", p.value(b), p.value(width), type=i1, predicate="ult")
    shifted = p(name, a, p("select", is_short, b, width - 1))
    return shifted if name == "shift_right_arithmetic" else p("select", is_short, shifted, 0)


def _ignoring_nan(name: str, p: Primitives[V], a: Any, b: Any) -> V:
    if p.letter == "f":
        a, b = p("select", p.compare("ne", a, a), b, a), p("select", p.compare("ne", b, b), a, b)
    return p(name, a, b)


def _sign(p: Primitives[V], x: Any) -> V:
    zero_or_nan = p("abs", x) if p.letter == "f" else x
    rest = p("select", p.compare("lt", x, 0), -1, zero_or_nan) if p.letter != "u" else x
    return p("select", p.compare("gt", x, 0), 1, rest)


def _hypot(p: Primitives[V], a: Any, b: Any) -> V:
    """Scaled, so that no square overflows. An infinity wins even over a NaN."""
    a, b = p("abs", a), p("abs", b)
    large, small = p("maximum", a, b), p("minimum", b, a)  # At a tie, each must get the gradient of one.
    ratio = p("divide", small, p("select", p.compare("eq", large, 0), 1, large))
    length = p("multiply", large, p("sqrt", p("add", 1, p("multiply", ratio, ratio))))
    return p("select", p.logic("or", p.compare("eq", a, np.inf), p.compare("eq", b, np.inf)), np.inf, length)


def _test(relation: str) -> Ufunc:
    """Compares the magnitude with infinity."""
    return lambda p, x: p.compare(relation, p("abs", x), np.inf) if p.letter == "f" else p.logic.value(relation == "lt")


COMPARISONS: dict[np.ufunc, str] = {
    np.equal: "eq",
    np.not_equal: "ne",
    np.less: "lt",
    np.less_equal: "le",
    np.greater: "gt",
    np.greater_equal: "ge",
}
_CONNECTIVES = {np.logical_and: "and", np.logical_or: "or", np.logical_xor: "xor"}
LOGICAL = {*_CONNECTIVES, np.logical_not}
"""These take each operand as a boolean."""
TESTS = {*COMPARISONS, np.isnan, np.isinf, np.isfinite}
"""These give booleans, whatever they take."""

UFUNCS: dict[np.ufunc, Ufunc] = {
    **{ufunc: _plain(row.name) for ufunc, row in BY_UFUNC.items()},
    **{ufunc: lambda p, a, b, name=name: p.compare(name, a, b) for ufunc, name in COMPARISONS.items()},
    **{ufunc: _plain(name) for ufunc, name in _CONNECTIVES.items()},
    np.floor_divide: _floor_divide,
    np.remainder: _remainder,
    np.fmod: lambda p, a, b: p("remainder", a, b if p.letter == "f" else _divisor(p, b)),
    np.power: _power,
    np.square: lambda p, x: p("multiply", x, x),
    np.negative: lambda p, x: p("negate", x) if p.letter == "f" else p("subtract", 0, x),
    np.positive: lambda p, x: p.value(x),
    np.conjugate: lambda p, x: p.value(x),
    np.absolute: lambda p, x: p("abs", x) if p.letter in "if" else p.value(x),
    np.sign: _sign,
    np.hypot: _hypot,
    np.fmax: partial(_ignoring_nan, "maximum"),
    np.fmin: partial(_ignoring_nan, "minimum"),
    np.floor: _for_floats("floor"),
    np.ceil: _for_floats("ceil"),
    np.trunc: _for_floats("trunc"),
    np.isnan: lambda p, x: p.compare("ne", x, x),
    np.isinf: _test("eq"),
    np.isfinite: _test("lt"),
    np.invert: lambda p, x: p("xor", x, np.int64(-1)),
    np.logical_not: lambda p, x: p("xor", x, True),
    np.left_shift: partial(_shift, "shift_left"),
    np.right_shift: lambda p, a, b: _shift(f"shift_right_{'logical' if p.letter == 'u' else 'arithmetic'}", p, a, b),
}
