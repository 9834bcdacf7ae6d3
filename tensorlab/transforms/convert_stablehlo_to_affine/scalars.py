"""What each element-wise op does to one element, in `arith` and `math`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorlab.analysis.nests import Expr
from tensorlab.analysis.nests.arithmetic import applied, apply, compare, constant
from tensorlab.ir import FloatType, IndexType, IntegerType, Op, Type, UnsupportedError, f32, i1

Rule = Callable[..., Expr]
"""`rule(op, *elements)`."""


def _like(x: Expr, number: Any) -> Expr:
    return constant(number, x.type)


def select(condition: Expr, a: Expr, b: Expr) -> Expr:
    return apply("arith.select", condition, a, b)


def _by_kind(floats: str | Rule | None, integers: str | Rule | None = None, booleans: str | None = None) -> Rule:
    def rule(op: Op, *xs: Expr) -> Expr:
        type = xs[0].type
        chosen = floats if isinstance(type, FloatType) else (booleans or integers) if type is i1 else integers
        if chosen is None:
            raise UnsupportedError(f"cannot become loops over elements of type {type}.")
        return apply(chosen, *xs) if isinstance(chosen, str) else chosen(op, *xs)

    return rule


def converted(x: Expr, type: Type) -> Expr:
    source = x.type
    if source is type:
        return x
    assert isinstance(source, FloatType | IntegerType) and isinstance(type, FloatType | IntegerType)
    if type is i1:
        return compare("une" if isinstance(source, FloatType) else "ne", x, _like(x, 0))
    if isinstance(source, IntegerType):
        if isinstance(type, FloatType):
            return apply("arith.uitofp" if source is i1 else "arith.sitofp", x, type=type)
        widen = "arith.extui" if source is i1 else "arith.extsi"
        return apply(widen if type.width > source.width else "arith.trunci", x, type=type)
    if isinstance(type, FloatType):
        if type.width == source.width:
            return converted(converted(x, f32), type)
        return apply("arith.extf" if type.width > source.width else "arith.truncf", x, type=type)
    # As XLA does, it saturates, and takes NaN for zero.
    x, limit = x if source.width >= 32 else converted(x, f32), 1 << type.width - 1
    is_low, is_high = compare("olt", x, _like(x, -limit)), compare("oge", x, _like(x, limit))
    is_odd = apply("arith.ori", compare("ult", x, _like(x, -limit)), is_high)
    whole = apply("arith.fptosi", select(is_odd, _like(x, 0), x), type=type)
    return select(is_low, constant(-limit, type), select(is_high, constant(limit - 1, type), whole))


def _division(name: str, by_zero: Callable[[Expr], Expr]) -> Rule:
    """StableHLO's never traps. Dividing the lowest integer by 1 gives what dividing it by -1 should."""

    def rule(op: Op, a: Expr, b: Expr) -> Expr:
        assert isinstance(a.type, IntegerType)
        is_zero, lowest = compare("eq", b, _like(b, 0)), _like(a, -(1 << a.type.width - 1))
        overflows = apply("arith.andi", compare("eq", a, lowest), compare("eq", b, _like(b, -1)))
        return select(
            is_zero, by_zero(a), apply(name, a, select(apply("arith.ori", is_zero, overflows), _like(b, 1), b))
        )

    return rule


def _shift(name: str) -> Rule:
    """By the width or more, every bit is shifted out."""

    def rule(op: Op, a: Expr, b: Expr) -> Expr:
        assert isinstance(a.type, IntegerType)
        most = _like(b, a.type.width - 1)
        shifted = apply(name, a, apply("arith.minui", b, most))
        return shifted if name == "arith.shrsi" else select(compare("ugt", b, most), _like(a, 0), shifted)

    return rule


def _compare(op: Op, a: Expr, b: Expr) -> Expr:
    test = op["comparison_direction"].lower()
    if op["compare_type"] == "TOTALORDER":
        raise UnsupportedError("compares by total order, which cannot become loops.")
    if isinstance(a.type, FloatType):
        return compare("une" if test == "ne" else f"o{test}", a, b)
    return compare(test if test in ("eq", "ne") else ("u" if a.type is i1 else "s") + test, a, b)


def _float_sign(op: Op, x: Expr) -> Expr:
    return select(compare("one", x, _like(x, 0)), apply("math.copysign", _like(x, 1), x), x)


def _logistic(op: Op, x: Expr) -> Expr:
    return apply("arith.divf", _like(x, 1), apply("arith.addf", _like(x, 1), apply("math.exp", apply("arith.negf", x))))


add = _by_kind("arith.addf", "arith.addi", "arith.ori")
multiply = _by_kind("arith.mulf", "arith.muli", "arith.andi")
_maximum = _by_kind("arith.maximumf", "arith.maxsi", "arith.ori")
_minimum = _by_kind("arith.minimumf", "arith.minsi", "arith.andi")

_MATH = {
    **{name: name for name in ("atan2", "cbrt", "ceil", "exp2", "floor", "fma", "log", "log2")},
    **{name: name for name in ("rsqrt", "sqrt", "tan", "tanh")},
    "cosine": "cos",
    "exponential": "exp",
    "exponential_minus_one": "expm1",
    "log_plus_one": "log1p",
    "power": "powf",
    "round_nearest_afz": "round",
    "round_nearest_even": "roundeven",
    "sine": "sin",
}
_CHLO = ("acos", "acosh", "asin", "asinh", "atan", "atanh", "cosh", "erf", "erfc", "sinh", "tan")

RULES: dict[str, Rule] = {
    **{f"stablehlo.{name}": _by_kind(f"math.{function}") for name, function in _MATH.items()},
    **{f"chlo.{name}": _by_kind(f"math.{name}") for name in _CHLO},
    **{f"stablehlo.{name}": _by_kind(None, f"arith.{name}i") for name in ("and", "or", "xor")},
    "chlo.square": lambda op, x: multiply(op, x, x),
    "stablehlo.abs": _by_kind("math.absf", "math.absi"),
    "stablehlo.add": add,
    "stablehlo.clamp": lambda op, low, x, high: _minimum(op, _maximum(op, x, low), high),
    "stablehlo.compare": _compare,
    "stablehlo.convert": lambda op, x: converted(x, op.result.type.scalar),
    "stablehlo.count_leading_zeros": _by_kind(None, "math.ctlz"),
    "stablehlo.divide": _by_kind("arith.divf", _division("arith.divsi", lambda a: _like(a, -1))),
    "stablehlo.is_finite": lambda op, x: apply("math.isfinite", x, type=i1),
    "stablehlo.logistic": _logistic,
    "stablehlo.maximum": _maximum,
    "stablehlo.minimum": _minimum,
    "stablehlo.multiply": multiply,
    "stablehlo.negate": _by_kind("arith.negf", lambda op, x: apply("arith.subi", _like(x, 0), x)),
    "stablehlo.not": lambda op, x: apply("arith.xori", x, _like(x, True if x.type is i1 else -1)),
    "stablehlo.popcnt": _by_kind(None, "math.ctpop"),
    "stablehlo.remainder": _by_kind("arith.remf", _division("arith.remsi", lambda a: a)),
    "stablehlo.select": lambda op, condition, a, b: select(condition, a, b),
    "stablehlo.shift_left": _shift("arith.shli"),
    "stablehlo.shift_right_arithmetic": _shift("arith.shrsi"),
    "stablehlo.shift_right_logical": _shift("arith.shrui"),
    "stablehlo.sign": _by_kind(_float_sign, lambda op, x: _minimum(op, _maximum(op, x, _like(x, -1)), _like(x, 1))),
    "stablehlo.subtract": _by_kind("arith.subf", "arith.subi"),
}


def require_element(type: Type) -> Type:
    """`arith` has neither complex numbers nor integers with a sign."""
    element = type.scalar
    if not (isinstance(element, FloatType | IndexType) or (isinstance(element, IntegerType) and not element.sign)):
        raise UnsupportedError(f"has elements of type {element}, which cannot become loops.")
    return element


def rule_for(op: Op) -> Rule | None:
    if op.name.partition(".")[0] in ("arith", "math") and "elementwise" in op.decl.traits and len(op.results) == 1:
        return lambda op, *xs: applied(op.decl, xs, op.result.type.scalar, op.attrs, location=op.location)
    return RULES.get(op.name)
