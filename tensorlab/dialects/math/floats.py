"""Functions of floats."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from math import erf, erfc, inf, isfinite
from typing import Any

import ml_dtypes
import numpy as np

from tensorlab.dialects._elementwise import (
    BINARY,
    BOOLEAN_RESULT,
    FASTMATH,
    UNARY,
    check_fastmath,
    declare_uniform,
    float_meaning,
    infer_booleans,
    verify_test,
)
from tensorlab.dialects._integers import choose, integers
from tensorlab.dialects.arith.floats import maximum, minimum
from tensorlab.dialects.math.dialect import math
from tensorlab.ir import Machine, Op, VerifyError, compatible, require

Function = Callable[..., Any]
"""`function(xp, *operands)`."""


def widened(function: Function | str) -> Function:
    """Computes in at least 32 bits, so that a narrow result is rounded only once. A string names a function of `xp`."""
    compute: Function = (lambda xp, *args: getattr(xp, function)(*args)) if isinstance(function, str) else function

    def apply(xp: Any, *operands: Any) -> Any:
        dtype = operands[0].dtype
        if dtype.itemsize >= 4:
            return compute(xp, *operands)
        return compute(xp, *[operand.astype(np.float32) for operand in operands]).astype(dtype)

    return apply


def _from_python(function: Callable[..., float]) -> Function:
    """For what NumPy lacks. These ops have a JAX rule of their own."""
    each = np.vectorize(function, otypes=[np.float64])
    return lambda xp, *operands: each(*[x.astype(np.float64) for x in operands]).astype(operands[0].dtype)[()]


def _round_half_away(xp: Any, x: Any) -> Any:
    whole = xp.trunc(x)
    return whole + xp.copysign((abs(x - whole) >= 0.5).astype(x.dtype), x)


def power(xp: Any, x: Any, y: Any) -> Any:
    """NumPy may take a square root for the power 0.5, and that differs at -0.0 and at -inf."""
    return xp.power(choose(xp, (y == 0.5) & ((x == 0) | (x == -inf)), abs(x), x), y)


def _fused_multiply_add(a: float, b: float, c: float) -> float:
    if not (isfinite(a) and isfinite(b)):
        return a * b + c
    if not isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact) if exact else a * b + c  # A fraction has no negative zero.
    except OverflowError:
        return inf if exact > 0 else -inf


_UNARY_OPS: list[tuple[str, str, Function | str]] = [
    ("absf", "The magnitude.", "abs"),
    ("ceil", "Rounds up to a whole number.", "ceil"),
    ("floor", "Rounds down to a whole number.", "floor"),
    ("trunc", "Rounds towards zero to a whole number.", "trunc"),
    ("round", "Rounds to the nearest whole number, and a half away from zero.", _round_half_away),
    ("roundeven", "Rounds to the nearest whole number, and a half to the even one.", "rint"),
    ("sqrt", "The square root.", "sqrt"),
    ("rsqrt", "One over the square root.", lambda xp, x: 1 / xp.sqrt(x)),
    ("cbrt", "The cube root.", "cbrt"),
    ("exp", "e to the power of the operand.", "exp"),
    ("exp2", "2 to the power of the operand.", "exp2"),
    ("expm1", "exp(x) - 1, accurate near zero.", "expm1"),
    ("log", "The natural logarithm.", "log"),
    ("log2", "The logarithm to base 2.", "log2"),
    ("log10", "The logarithm to base 10.", "log10"),
    ("log1p", "log(1 + x), accurate near zero.", "log1p"),
    ("sin", "The sine of an angle in radians.", "sin"),
    ("cos", "The cosine of an angle in radians.", "cos"),
    ("tan", "The tangent of an angle in radians.", "tan"),
    ("asin", "The inverse sine.", "arcsin"),
    ("acos", "The inverse cosine.", "arccos"),
    ("atan", "The inverse tangent.", "arctan"),
    ("sinh", "The hyperbolic sine.", "sinh"),
    ("cosh", "The hyperbolic cosine.", "cosh"),
    ("tanh", "The hyperbolic tangent.", "tanh"),
    ("asinh", "The inverse hyperbolic sine.", "arcsinh"),
    ("acosh", "The inverse hyperbolic cosine.", "arccosh"),
    ("atanh", "The inverse hyperbolic tangent.", "arctanh"),
    ("erf", "The error function.", _from_python(erf)),
    ("erfc", "1 - erf(x), accurate for large x.", _from_python(erfc)),
]
_OTHER_OPS: list[tuple[str, str, Function | str, tuple[str, ...]]] = [
    ("atan2", "The angle of the point whose y is the first operand and whose x is the second.", "arctan2", BINARY),
    ("copysign", "The first operand's magnitude with the second's sign.", "copysign", BINARY),
    ("powf", "Raises a float to a power that is a float.", power, BINARY),
    ("fma", "a * b + c, without rounding the product.", _from_python(_fused_multiply_add), ("a", "b", "c")),
]
for name, doc, function, operands in [*((*row, UNARY) for row in _UNARY_OPS), *_OTHER_OPS]:
    declare_uniform(math, name, doc, "float-like", float_meaning(widened(function)), FASTMATH, operands=operands)

_sin, _cos = widened("sin"), widened("cos")
declare_uniform(
    math,
    "sincos",
    "The sine and the cosine of an angle in radians.",
    "float-like",
    float_meaning(lambda xp, x: (_sin(xp, x), _cos(xp, x))),
    FASTMATH,
    operands=UNARY,
    results=["sin", "cos"],
)
math.op(
    "clampf",
    "Brings a float into a range, or gives NaN if any operand is.",
    operands=dict.fromkeys(["value", "min", "max"], "float-like"),
    results={"result": "float-like"},
    attrs=FASTMATH.attrs,
    defaults=FASTMATH.defaults,
    traits="pure elementwise same_type",
    syntax=f"$value `to` ` ` `[` $min `,` $max `]` {FASTMATH.syntax} attr-dict `:` type($result)",
    run=float_meaning(lambda xp, value, low, high: maximum(xp, minimum(xp, value, high), low)),
)


def integer_power(xp: Any, base: Any, exponent: Any) -> Any:
    """The sign is found apart, because a large exponent loses its lowest bit on becoming a float."""
    wide = base if base.dtype.itemsize >= 4 else base.astype(np.float32)
    size = xp.power(abs(wide), exponent.astype(wide.dtype))
    return choose(xp, xp.signbit(wide) & (exponent & 1 == 1), -size, size).astype(base.dtype)


def _fpowi(machine: Machine, op: Op, base: Any, exponent: Any) -> Any:
    result = integer_power(machine.xp, base, integers(op.operands[1].type).signed(exponent))
    check_fastmath(machine, op, base, result)
    return result


def _verify_integer_power(op: Op) -> None:
    base, exponent = (operand.type for operand in op.operands)
    require(op.result.type is base, f"gives {base}, like its base, but is written as giving {op.result.type}.")
    if not compatible(base.with_scalar(exponent.scalar), exponent):
        raise VerifyError(f"needs a base and an exponent of the same shape, but has {base} and {exponent}.")


math.op(
    "fpowi",
    "Raises a float to a power that is a signed integer.",
    operands={"lhs": "float-like", "rhs": "integer-like"},
    results={"result": "float-like"},
    attrs=FASTMATH.attrs,
    defaults=FASTMATH.defaults,
    traits="pure elementwise",
    syntax=f"$lhs `,` $rhs {FASTMATH.syntax} attr-dict `:` type($lhs) `,` type($rhs)",
    infer=lambda op: op.operands[0].type,
    verify=_verify_integer_power,
    run=_fpowi,
)


def _is_normal(xp: Any, x: Any) -> Any:
    return xp.isfinite(x) & (abs(x) >= ml_dtypes.finfo(x.dtype).smallest_normal)


_TESTS: list[tuple[str, str, Function]] = [
    ("isnan", "Whether a float is NaN.", lambda xp, x: xp.isnan(x)),
    ("isinf", "Whether a float is an infinity.", lambda xp, x: xp.isinf(x)),
    ("isfinite", "Whether a float is neither an infinity nor NaN.", lambda xp, x: xp.isfinite(x)),
    ("isnormal", "Whether a float is finite, and neither zero nor subnormal.", _is_normal),
]
for name, doc, test in _TESTS:
    math.op(
        name,
        doc,
        operands={"operand": "float-like"},
        results={"result": "bool-like"},
        attrs=FASTMATH.attrs,
        defaults=FASTMATH.defaults,
        traits="pure elementwise",
        syntax=["$operand attr-dict", BOOLEAN_RESULT],
        infer=infer_booleans,
        verify=verify_test,
        run=float_meaning(test),
    )
