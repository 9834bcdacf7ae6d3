"""The scalar functions, with a row for each. Adding a row here is all that a new function needs."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from math import inf
from typing import Any

import numpy as np

from tensorlab.dialects._integers import choose
from tensorlab.dialects._scalars.row import FLAT, SCALAR, Formula, Row, Term
from tensorlab.ir import Dialect
from tensorlab.ir.machine import Array

# Meanings that NumPy lacks.


def round_half_away(xp: Any, x: Array) -> Array:
    whole = xp.trunc(x)
    return whole + xp.copysign((abs(x - whole) >= 0.5).astype(x.dtype), x)


def power(xp: Any, x: Array, y: Array) -> Array:
    """NumPy may take a square root for the power 0.5, and that differs at -0.0 and at -inf."""
    return xp.power(choose(xp, (y == 0.5) & ((x == 0) | (x == -inf)), abs(x), x), y)


def from_python(function: Formula) -> Formula:
    """A function of Python's floats, on NumPy. Its op needs a rule of its own on JAX."""
    each = np.vectorize(function, otypes=[np.float64])
    return lambda xp, *operands: each(*[x.astype(np.float64) for x in operands]).astype(operands[0].dtype)[()]


@from_python
def _fused_multiply_add(a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact) if exact else a * b + c  # A fraction has no negative zero.
    except OverflowError:
        return inf if exact > 0 else -inf


# Parts of derivatives and of domains.


def _signed(xp: Any, g: Term, x: Term) -> Term:
    """`g` times the slope of `abs` at `x`, which at zero is taken as 1."""
    return xp.where(x >= 0, g, -g)


def _power_base(xp: Any, g: Term, a: Term, n: Term) -> Term:
    """`a ** 0` is flat, even where `a ** -1` is infinite."""
    return xp.where(n != 0, g * n * a ** (n - 1), 0)


def _either(second_wins: Formula) -> dict[str, Any]:
    """For a function that gives one of its two operands. That one gets all the gradient, and at a tie the first."""
    return {
        "choice": lambda xp, a, b: (second_wins(xp, a, b), b, a),
        "derivative": lambda xp, g, y, a, b: _shares(xp, g, second_wins(xp, a, b))[::-1],
    }


def _shares(xp: Any, g: Term, holds: Term) -> tuple[Term, Term]:
    return xp.where(holds, g, 0), xp.where(holds, 0, g)


def _is_infinite(xp: Any, x: Term) -> Term:
    return abs(x) == inf


def _has_no_power(xp: Any, x: Term, y: Term) -> Term:
    is_complex = (x < 0) & (x > -inf) & (y > xp.floor(y))
    return is_complex | ((x == 0) & ((y < 0) & (y > -inf)))


_ERF = 2 / math.sqrt(math.pi)

# fmt: off
ROWS = [
    # Arithmetic, logic and choices. Their dialects declare these ops, which have flags, traits or types of their own.
    Row("add", "arith.addf stablehlo.add nn.add", numpy=np.add, signed="arith.addi", booleans="arith.ori", exact="i",
        derivative=lambda xp, g, y, a, b: (g, g)),
    Row("subtract", "arith.subf stablehlo.subtract nn.sub", numpy=np.subtract, signed="arith.subi", exact="i",
        derivative=lambda xp, g, y, a, b: (g, -g)),
    Row("multiply", "arith.mulf stablehlo.multiply nn.mul", numpy=np.multiply,
        signed="arith.muli", booleans="arith.andi", exact="i",
        derivative=lambda xp, g, y, a, b: (g * b, g * a)),
    Row("divide", "arith.divf stablehlo.divide nn.div", numpy=np.divide,
        signed="arith.divsi", unsigned="arith.divui", exact="i",
        derivative=lambda xp, g, y, a, b: (share := g / b, -(share * y))),
    Row("remainder", "arith.remf stablehlo.remainder", numpy=np.fmod, operands="lhs rhs",
        signed="arith.remsi", unsigned="arith.remui", exact="if",
        derivative=lambda xp, g, y, a, b: (g, -(g * xp.trunc(a / b))),
        outside=lambda xp, a, b: (a == a) & (b == b) & (_is_infinite(xp, a) | (b == 0))),
    Row("negate", "arith.negf stablehlo.negate", numpy=np.negative, exact="f", derivative=lambda xp, g, y, x: (-g,)),
    Row("and", "stablehlo.and", numpy=np.bitwise_and, signed="arith.andi", exact="bi"),
    Row("or", "stablehlo.or", numpy=np.bitwise_or, signed="arith.ori", exact="bi"),
    Row("xor", "stablehlo.xor", numpy=np.bitwise_xor, signed="arith.xori", exact="bi"),
    Row("shift_left", "stablehlo.shift_left", signed="arith.shli", exact="i"),
    Row("shift_right_arithmetic", "stablehlo.shift_right_arithmetic", signed="arith.shrsi", exact="i"),
    Row("shift_right_logical", "stablehlo.shift_right_logical", signed="arith.shrui", exact="i"),
    Row("ctlz", "stablehlo.count_leading_zeros", signed="math.ctlz"),
    Row("population_count", "stablehlo.popcnt", signed="math.ctpop"),
    Row("maximum", "arith.maximumf stablehlo.maximum", numpy=np.maximum, llvm="llvm.maximum", exact="if",
        signed="arith.maxsi", unsigned="arith.maxui", booleans="arith.ori", **_either(lambda xp, a, b: b > a)),
    Row("minimum", "arith.minimumf stablehlo.minimum", numpy=np.minimum, llvm="llvm.minimum", exact="if",
        signed="arith.minsi", unsigned="arith.minui", booleans="arith.andi", **_either(lambda xp, a, b: b < a)),
    Row("maxnum", "arith.maxnumf", llvm="llvm.maximumnum", **_either(lambda xp, a, b: xp.maxnum(a, b) != a)),
    Row("minnum", "arith.minnumf", llvm="llvm.minimumnum", **_either(lambda xp, a, b: xp.minnum(a, b) != a)),
    Row("select", "arith.select stablehlo.select", signed="arith.select",
        choice=lambda xp, holds, a, b: (holds, a, b),
        derivative=lambda xp, g, y, holds, a, b: (None, *_shares(xp, g, holds))),
    Row("clampf", "math.clampf", choice=lambda xp, x, low, high: (x < low, low, xp.minimum(x, high))),
    Row("convert", "arith.extf arith.truncf", derivative=lambda xp, g, y, x: (g.astype(x.dtype),)),
    Row("fpowi", "math.fpowi", derivative=lambda xp, g, y, a, n: (_power_base(xp, g, a, n.astype(a.dtype)), None)),

    # Signs and roundings. `nn.abs` and `nn.pow` are not here, since their slopes at zero are PyTorch's.
    Row("abs", "math.absf stablehlo.abs", "The magnitude.", np.fabs, llvm="llvm.fabs", signed="math.absi", exact="i",
        derivative=lambda xp, g, y, x: (_signed(xp, g, x),)),
    Row("copysign", "math.copysign", "The first operand's magnitude with the second's sign.", np.copysign,
        operands="lhs rhs", llvm="llvm.copysign", derivative=lambda xp, g, y, a, b: (_signed(xp, g, a * y), None)),
    Row("ceil", "math.ceil stablehlo.ceil nn.ceil", "Rounds up to a whole number.", np.ceil,
        llvm="llvm.ceil", exact="f", derivative=FLAT),
    Row("floor", "math.floor stablehlo.floor nn.floor", "Rounds down to a whole number.", np.floor,
        llvm="llvm.floor", exact="f", derivative=FLAT),
    Row("trunc", "math.trunc nn.trunc", "Rounds towards zero to a whole number.", np.trunc,
        llvm="llvm.trunc", derivative=FLAT),
    Row("round", "math.round stablehlo.round_nearest_afz",
        "Rounds to the nearest whole number, and a half away from zero.",
        meaning=round_half_away, llvm="llvm.round", derivative=FLAT),
    Row("roundeven", "math.roundeven stablehlo.round_nearest_even nn.round",
        "Rounds to the nearest whole number, and a half to the even one.", np.rint,
        llvm="llvm.roundeven", exact="f", derivative=FLAT),

    # Products, powers and roots.
    Row("fma", "math.fma stablehlo.fma", "a * b + c, without rounding the product.", operands="a b c",
        meaning=_fused_multiply_add, llvm="llvm.fma", derivative=lambda xp, g, y, a, b, c: (g * b, g * a, g)),
    Row("reciprocal", "nn.recip", "1 / x.", meaning=lambda xp, x: 1 / x, derivative=lambda xp, g, y, x: (-g * y * y,)),
    Row("power", "math.powf stablehlo.power", "Raises a float to a power that is a float.", np.power,
        operands="lhs rhs", meaning=power, llvm="llvm.pow", signed="math.ipowi", outside=_has_no_power,
        derivative=lambda xp, g, y, a, b: (_power_base(xp, g, a, b), xp.where(a != 0, g * y * xp.log(a), 0))),
    Row("sqrt", "math.sqrt stablehlo.sqrt nn.sqrt", "The square root.", np.sqrt, llvm="llvm.sqrt",
        derivative=lambda xp, g, y, x: (g * 0.5 / y,), outside=lambda xp, x: x < 0),
    Row("rsqrt", "math.rsqrt stablehlo.rsqrt nn.rsqrt", "One over the square root.",
        meaning=lambda xp, x: 1 / xp.sqrt(x), derivative=lambda xp, g, y, x: (g * -0.5 * y / x,)),
    Row("cbrt", "math.cbrt stablehlo.cbrt", "The cube root.", np.cbrt, llvm="cbrt",
        derivative=lambda xp, g, y, x: (g / (y * y * 3),)),

    # Exponentials and logarithms. The native backend has its own `exp`, `log` and `tanh`, which vectorise.
    Row("exp", "math.exp stablehlo.exponential nn.exp", "e to the power of the operand.", np.exp,
        derivative=lambda xp, g, y, x: (g * y,)),
    Row("exp2", "math.exp2 stablehlo.exp2", "2 to the power of the operand.", np.exp2, llvm="llvm.exp2",
        derivative=lambda xp, g, y, x: (g * y * math.log(2),)),
    Row("expm1", "math.expm1 stablehlo.exponential_minus_one", "exp(x) - 1, accurate near zero.", np.expm1,
        llvm="expm1", exact="f", derivative=lambda xp, g, y, x: (g * xp.exp(x),)),
    Row("log", "math.log stablehlo.log nn.log", "The natural logarithm.", np.log, exact="f",
        derivative=lambda xp, g, y, x: (g / x,), outside=lambda xp, x: x <= 0),
    Row("log2", "math.log2 stablehlo.log2", "The logarithm to base 2.", np.log2, llvm="llvm.log2",
        derivative=lambda xp, g, y, x: (g / (x * math.log(2)),), outside=lambda xp, x: x <= 0),
    Row("log10", "math.log10", "The logarithm to base 10.", np.log10, llvm="llvm.log10",
        derivative=lambda xp, g, y, x: (g / (x * math.log(10)),), outside=lambda xp, x: x <= 0),
    Row("log1p", "math.log1p stablehlo.log_plus_one nn.log1p", "log(1 + x), accurate near zero.", np.log1p,
        llvm="log1p", exact="f", derivative=lambda xp, g, y, x: (g / (x + 1),), outside=lambda xp, x: x <= -1),
    Row("logistic", "stablehlo.logistic", "The sigmoid, 1 / (1 + exp(-x)).",
        meaning=lambda xp, x: 1 / (1 + xp.exp(-x))),
    Row("erf", "math.erf chlo.erf nn.erf", "The error function.", llvm="erf",
        derivative=lambda xp, g, y, x: (g * _ERF * xp.exp(-(x * x)),)),
    Row("erfc", "math.erfc chlo.erfc", "1 - erf(x), accurate for large x.", llvm="erfc",
        derivative=lambda xp, g, y, x: (g * -_ERF * xp.exp(-(x * x)),)),

    # Angles.
    Row("sin", "math.sin stablehlo.sine nn.sin", "The sine of an angle in radians.", np.sin,
        llvm="llvm.sin", exact="f", derivative=lambda xp, g, y, x: (g * xp.cos(x),), outside=_is_infinite),
    Row("cos", "math.cos stablehlo.cosine nn.cos", "The cosine of an angle in radians.", np.cos,
        llvm="llvm.cos", exact="f", derivative=lambda xp, g, y, x: (-(g * xp.sin(x)),), outside=_is_infinite),
    Row("tan", "math.tan stablehlo.tan chlo.tan nn.tan", "The tangent of an angle in radians.", np.tan,
        llvm="llvm.tan", derivative=lambda xp, g, y, x: (g * (y * y + 1),), outside=_is_infinite),
    Row("asin", "math.asin chlo.asin nn.asin", "The inverse sine.", np.arcsin, llvm="llvm.asin",
        derivative=lambda xp, g, y, x: (g / xp.sqrt(1 - x * x),), outside=lambda xp, x: abs(x) > 1),
    Row("acos", "math.acos chlo.acos nn.acos", "The inverse cosine.", np.arccos, llvm="llvm.acos",
        derivative=lambda xp, g, y, x: (-(g / xp.sqrt(1 - x * x)),), outside=lambda xp, x: abs(x) > 1),
    Row("atan", "math.atan chlo.atan nn.atan", "The inverse tangent.", np.arctan, llvm="llvm.atan",
        derivative=lambda xp, g, y, x: (g / (x * x + 1),)),
    Row("atan2", "math.atan2 stablehlo.atan2 nn.atan2",
        "The angle of the point whose y is the first operand and whose x is the second.", np.arctan2,
        operands="lhs rhs", llvm="llvm.atan2",
        derivative=lambda xp, g, y, a, b: ((scaled := g / (a * a + b * b)) * b, -(scaled * a))),

    # Hyperbolic functions.
    Row("sinh", "math.sinh chlo.sinh nn.sinh", "The hyperbolic sine.", np.sinh, llvm="llvm.sinh",
        derivative=lambda xp, g, y, x: (g * xp.cosh(x),)),
    Row("cosh", "math.cosh chlo.cosh nn.cosh", "The hyperbolic cosine.", np.cosh, llvm="llvm.cosh",
        derivative=lambda xp, g, y, x: (g * xp.sinh(x),)),
    Row("tanh", "math.tanh stablehlo.tanh nn.tanh", "The hyperbolic tangent.", np.tanh, exact="f",
        derivative=lambda xp, g, y, x: (g * (1 - y * y),)),
    Row("asinh", "math.asinh chlo.asinh nn.asinh", "The inverse hyperbolic sine.", np.arcsinh, llvm="asinh",
        derivative=lambda xp, g, y, x: (g / xp.sqrt(x * x + 1),)),
    Row("acosh", "math.acosh chlo.acosh nn.acosh", "The inverse hyperbolic cosine.", np.arccosh, llvm="acosh",
        derivative=lambda xp, g, y, x: (g / xp.sqrt(x * x - 1),), outside=lambda xp, x: x < 1),
    Row("atanh", "math.atanh chlo.atanh nn.atanh", "The inverse hyperbolic tangent.", np.arctanh, llvm="atanh",
        derivative=lambda xp, g, y, x: (g / (1 - x * x),), outside=lambda xp, x: abs(x) >= 1),
]
# fmt: on

BY_NAME = {row.name: row for row in ROWS}
BY_UFUNC = {row.numpy: row for row in ROWS if row.numpy}


def meaning_of(row: Row) -> Formula:
    if row.numpy and not row.meaning:
        name = row.numpy.__name__
        return lambda xp, *operands: getattr(xp, name)(*operands)
    return row.meaning or from_python(getattr(math, row.name))


def undeclared(dialect: Dialect) -> Iterator[tuple[str, Row]]:
    """The ops of this dialect that only a row names, each with that row."""
    for row in ROWS:
        if (op := row.op_in(dialect.name)) and not dialect.find(op):
            yield op.partition(".")[2], row


def attach_rows(dialect: Dialect) -> None:
    """Gives the dialect's ops their rows, once all are declared."""
    for row in ROWS:
        for op in filter(None, [*row.ops.split(), row.signed, row.unsigned]):
            if op.startswith(f"{dialect.name}."):
                SCALAR[dialect.ops[op.partition(".")[2]]] = row
