"""How each of NumPy's element-wise functions is computed from primitives."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tensorlab.frontends.python.primitives import Primitives, require
from tensorlab.ir import Value

Recipe = Callable[..., Value]
"""`recipe(primitives, *operands)`, where an operand is a value or a known number."""


def _plain(name: str, for_booleans: str | None = None) -> Recipe:
    return lambda p, *operands: p(for_booleans if for_booleans and p.letter == "b" else name, *operands)


def _for_floats(name: str) -> Recipe:
    """An integer is left as it is."""
    return lambda p, x: p(name, x) if p.letter == "f" else p.value(x)


def _is_above(x: Any, limit: int) -> bool:
    return not isinstance(x, Value) and x > limit


# Division.


def _divisor(p: Primitives, b: Any) -> Value:
    """A divisor that cannot trap. Those that it replaces, 0 and -1, leave no remainder in NumPy, as 1 does."""
    if _is_above(b, 0) or p.kind.weak:
        return p.value(b)
    traps = p.compare("eq", b, 0)
    return p("select", p.logic("or", traps, p.compare("eq", b, -1)) if p.letter == "i" else traps, 1, b)


def _rounds_the_wrong_way(p: Primitives, rest: Value, b: Any) -> Value:
    """Whether a truncating division's remainder lacks the divisor's sign."""
    differ = (
        p.compare("lt", rest, 0) if _is_above(b, 0) else p.logic("xor", p.compare("lt", rest, 0), p.compare("lt", b, 0))
    )
    return p.logic("and", differ, p.compare("ne", rest, 0)) if not _is_above(b, 0) else differ


def _remainder(p: Primitives, a: Any, b: Any) -> Value:
    if p.letter == "i" and not p.shape and _is_above(b, 0):  # In this form, it is seen to be affine.
        return p("subtract", a, p("multiply", _floor_divide(p, a, b), b))
    rest = p("remainder", a, b if p.letter == "f" else _divisor(p, b))
    if p.letter == "u":
        return rest
    rest = p("select", _rounds_the_wrong_way(p, rest, b), p("add", rest, b), rest)
    return p("copysign", rest, b) if p.letter == "f" else rest


def _floor_divide(p: Primitives, a: Any, b: Any) -> Value:
    if p.letter == "f":  # Not floor(a / b), whose quotient is rounded first: 1 // 0.1 is 9.
        rest, plain = p("remainder", a, b), p("divide", a, b)
        whole = p("roundeven", p("divide", p("subtract", a, rest), b))
        whole = p("select", _rounds_the_wrong_way(p, rest, b), p("subtract", whole, 1), whole)
        return p("select", p.compare("eq", b, 0), plain, p("copysign", whole, plain))
    divisor = _divisor(p, b)
    if p.letter == "i" and not p.shape:
        quotient = p.code.emit("arith.floordivsi", p.value(a), divisor)
    else:
        quotient = p("divide", a, divisor)
        if p.letter == "i":
            is_high = _rounds_the_wrong_way(p, p("remainder", a, divisor), b)
            quotient = p("select", is_high, p("subtract", quotient, 1), quotient)
    if _is_above(b, 0) or p.kind.weak:
        return quotient
    return p("select", p.compare("eq", divisor, b), quotient, p("multiply", a, b))  # a // b is a * b for 0 and -1.


# Powers and shifts.


def _power(p: Primitives, a: Any, b: Any) -> Value:
    if not isinstance(b, Value) and b in (2, 3, 4) and (b == 2 or p.letter != "f"):
        return p("multiply", a, a if b == 2 else _power(p, a, b - 1))
    if p.letter == "u" and not p.shape:  # The exponent's top bit is not a sign.
        half = p.code.emit("math.ipowi", p("multiply", a, a), p("down", b, 1))
        return p("select", p.compare("eq", p("and", b, 1), 0), half, p("multiply", half, a))
    if p.letter == "i" and not _is_above(b, -1):
        require(p.code, p.compare("ge", b, 0), "an integer is raised to a negative integer power")
    return p("power", a, b)


def _shift(name: str, p: Primitives, a: Any, b: Any) -> Value:
    """By the width or more, every bit goes."""
    name, width = "down" if (name, p.letter) == ("right", "u") else name, 8 * p.kind.dtype.itemsize
    if p.shape or (_is_above(b, -1) and b < width):
        return p(name, a, b)
    if p.kind.weak:
        p.code.cf.assert_(p.compare("ge", b, 0), msg="negative shift count")
    is_short = p.code.emit("arith.cmpi", p.value(b), p.value(width), predicate="ult")
    shifted = p(name, a, p("select", is_short, b, width - 1))
    return shifted if name == "right" else p("select", is_short, shifted, 0)


def _ignoring_nan(name: str, p: Primitives, a: Any, b: Any) -> Value:
    if p.letter == "f":
        a, b = p("select", p.compare("ne", a, a), b, a), p("select", p.compare("ne", b, b), a, b)
    return p(name, a, b)


def _sign(p: Primitives, x: Any) -> Value:
    zero_or_nan = p("abs", x) if p.letter == "f" else x
    rest = p("select", p.compare("lt", x, 0), -1, zero_or_nan) if p.letter != "u" else x
    return p("select", p.compare("gt", x, 0), 1, rest)


def _hypot(p: Primitives, a: Any, b: Any) -> Value:
    """Scaled, so that no square overflows. An infinity wins even over a NaN."""
    a, b = p("abs", a), p("abs", b)
    large, small = p("maximum", a, b), p("minimum", a, b)
    ratio = p("divide", small, p("select", p.compare("eq", large, 0), 1, large))
    length = p("multiply", large, p("sqrt", p("add", 1, p("multiply", ratio, ratio))))
    return p("select", p.logic("or", p.compare("eq", a, np.inf), p.compare("eq", b, np.inf)), np.inf, length)


def _test(relation: str) -> Recipe:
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
LOGICAL = {np.logical_and: "and", np.logical_or: "or", np.logical_xor: "xor"}
MATH = {
    **{
        name: getattr(np, name)
        for name in [
            "cbrt",
            "copysign",
            "cos",
            "cosh",
            "exp",
            "exp2",
            "expm1",
            "log",
            "log10",
            "log1p",
            "log2",
            "sin",
            "sinh",
            "sqrt",
            "tan",
            "tanh",
        ]
    },
    **{f"a{name}": getattr(np, f"arc{name}") for name in ["cos", "cosh", "sin", "sinh", "tan", "tan2", "tanh"]},
}
"""NumPy's functions of floats, by the name that they have in Python's `math` and in MLIR's."""

RECIPES: dict[np.ufunc, Recipe] = {
    **{ufunc: _plain(name) for name, ufunc in MATH.items()},
    **{ufunc: lambda p, a, b, name=name: p.compare(name, a, b) for ufunc, name in COMPARISONS.items()},
    **{ufunc: _plain(name) for ufunc, name in LOGICAL.items()},
    np.add: _plain("add", "or"),
    np.subtract: _plain("subtract"),
    np.multiply: _plain("multiply", "and"),
    np.true_divide: _plain("divide"),
    np.floor_divide: _floor_divide,
    np.remainder: _remainder,
    np.fmod: lambda p, a, b: p("remainder", a, b if p.letter == "f" else _divisor(p, b)),
    np.power: _power,
    np.square: lambda p, x: p("multiply", x, x),
    np.negative: lambda p, x: p("negate", x) if p.letter == "f" else p("subtract", 0, x),
    np.positive: lambda p, x: p.value(x),
    np.absolute: lambda p, x: p("abs", x) if p.letter in "if" else p.value(x),
    np.fabs: _plain("abs"),
    np.sign: _sign,
    np.hypot: _hypot,
    np.maximum: _plain("maximum"),
    np.minimum: _plain("minimum"),
    np.fmax: partial(_ignoring_nan, "maximum"),
    np.fmin: partial(_ignoring_nan, "minimum"),
    np.floor: _for_floats("floor"),
    np.ceil: _for_floats("ceil"),
    np.trunc: _for_floats("trunc"),
    np.rint: _plain("roundeven"),
    np.isnan: lambda p, x: p.compare("ne", x, x),
    np.isinf: _test("eq"),
    np.isfinite: _test("lt"),
    np.bitwise_and: _plain("and"),
    np.bitwise_or: _plain("or"),
    np.bitwise_xor: _plain("xor"),
    np.invert: lambda p, x: p("xor", x, np.int64(-1)),
    np.logical_not: lambda p, x: p("xor", x, True),
    np.left_shift: partial(_shift, "left"),
    np.right_shift: partial(_shift, "right"),
}
