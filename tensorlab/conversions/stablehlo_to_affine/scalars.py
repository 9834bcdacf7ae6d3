"""What each element-wise op does to one element, in `arith` and `math`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import ml_dtypes

from tensorlab.ir import FloatType, IndexType, IntegerType, Op, Type, UnsupportedError, f32, i1, i64
from tensorlab.loops import Expr
from tensorlab.loops.arithmetic import applied, apply, args_of, as_index, compare, constant

Rule = Callable[..., Expr]
"""`rule(op, *elements)`."""
Way = str | Rule | None
"""The name of an op, a rule, or nothing."""


_CAST = "builtin.unrealized_conversion_cast"


def _signless(type: Type) -> Type:
    return IntegerType(type.width) if isinstance(type, IntegerType) else type


def _is_unsigned(type: Type) -> bool:
    return type is i1 or (isinstance(type, IntegerType) and type.sign == "u")


def _as(x: Expr, type: Type) -> Expr:
    """The same bits with another sign, or with none, which is how `arith` takes them."""
    (source,) = args_of(x, _CAST) or (x,)
    return source if source.type is type else apply(_CAST, source, type=type)


def literal(number: Any, type: Type) -> Expr:
    bits = _signless(type)
    return _as(constant(bits.wrap(int(number)) if isinstance(bits, IntegerType) else number, bits), type)


def _like(x: Expr, number: Any) -> Expr:
    return literal(number, x.type)


def select(condition: Expr, a: Expr, b: Expr) -> Expr:
    return _as(apply("arith.select", condition, *(_as(x, _signless(a.type)) for x in (a, b))), a.type)


def _by_kind(floats: Way = None, integers: Way = None, booleans: Way = None, unsigned: Way = None) -> Rule:
    """For an op whose operands and result have one type."""

    def rule(op: Op, *xs: Expr) -> Expr:
        type = xs[0].type
        special = booleans if type is i1 else unsigned if _is_unsigned(type) else None
        if (chosen := floats if isinstance(type, FloatType) else special or integers) is None:
            raise UnsupportedError(f"cannot become loops over elements of type {type}.")
        xs = tuple(_as(x, _signless(type)) for x in xs)
        return _as(apply(chosen, *xs) if isinstance(chosen, str) else chosen(op, *xs), type)

    return rule


def converted(x: Expr, type: Type) -> Expr:
    if (source := x.type) is type:
        return x
    assert isinstance(source, FloatType | IntegerType) and isinstance(type, FloatType | IntegerType)
    x = _as(x, _signless(source))
    if type is i1:
        return compare("une" if isinstance(source, FloatType) else "ne", x, _like(x, 0))
    if isinstance(source, IntegerType):
        if isinstance(type, FloatType):
            return apply("arith.uitofp" if _is_unsigned(source) else "arith.sitofp", x, type=type)
        if type.width == source.width:
            return _as(x, type)
        widen = "arith.extui" if _is_unsigned(source) else "arith.extsi"
        return _as(apply(widen if type.width > source.width else "arith.trunci", x, type=_signless(type)), type)
    if isinstance(type, FloatType):
        if type.width == source.width:
            return converted(converted(x, f32), type)
        return apply("arith.extf" if type.width > source.width else "arith.truncf", x, type=type)
    # As XLA does, it saturates, and takes NaN for zero.
    x, low = x if source.width >= 32 else converted(x, f32), 0 if _is_unsigned(type) else -(1 << type.width - 1)
    high, cast = low + (1 << type.width), "arith.fptoui" if _is_unsigned(type) else "arith.fptosi"
    is_low, is_high = compare("olt", x, _like(x, float(low))), compare("oge", x, _like(x, float(high)))
    is_odd = apply("arith.ori", compare("ult", x, _like(x, float(low))), is_high)
    whole = _as(apply(cast, select(is_odd, _like(x, 0), x), type=_signless(type)), type)
    return select(is_low, literal(low, type), select(is_high, literal(high - 1, type), whole))


def _bitcast(op: Op, x: Expr) -> Expr:
    source, type = _signless(x.type), op.result.type.scalar
    if getattr(source, "width", None) != getattr(type, "width", None):
        raise UnsupportedError("changes the width of its elements, which cannot become loops.")
    bits = _as(x, source)
    return _as(bits if source is _signless(type) else apply("arith.bitcast", bits, type=_signless(type)), type)


def _reduce_precision(op: Op, x: Expr) -> Expr:
    limits = ml_dtypes.finfo(x.type.dtype)
    if op["exponent_bits"] < limits.nexp or op["mantissa_bits"] < limits.nmant:
        raise UnsupportedError("drops bits of its elements, which cannot become loops.")
    return x


def _division(name: str, by_zero: Callable[[Expr], Expr]) -> Rule:
    """StableHLO's never traps. Dividing the lowest integer by 1 gives what dividing it by -1 should."""

    def rule(op: Op, a: Expr, b: Expr) -> Expr:
        assert isinstance(a.type, IntegerType)
        is_zero, lowest = compare("eq", b, _like(b, 0)), _like(a, -(1 << a.type.width - 1))
        overflows = apply("arith.andi", compare("eq", a, lowest), compare("eq", b, _like(b, -1)))
        traps = apply("arith.ori", is_zero, overflows) if name.endswith("si") else is_zero
        return select(is_zero, by_zero(a), apply(name, a, select(traps, _like(b, 1), b)))

    return rule


def _divisions(floats: str, integers: str, by_zero: Callable[[Expr], Expr]) -> Rule:
    return _by_kind(floats, _division(f"{integers}si", by_zero), unsigned=_division(f"{integers}ui", by_zero))


def _shift(name: str) -> Rule:
    """By the width or more, every bit is shifted out."""

    def rule(op: Op, a: Expr, b: Expr) -> Expr:
        assert isinstance(a.type, IntegerType)
        most = _like(b, a.type.width - 1)
        shifted = apply(name, a, apply("arith.minui", b, most))
        return shifted if name == "arith.shrsi" else select(compare("ugt", b, most), _like(a, 0), shifted)

    return _by_kind(None, rule)


def _compare(op: Op, a: Expr, b: Expr) -> Expr:
    test = op["comparison_direction"].lower()
    if op["compare_type"] == "TOTALORDER":
        raise UnsupportedError("compares by total order, which cannot become loops.")
    if isinstance(a.type, FloatType):
        return compare("une" if test == "ne" else f"o{test}", a, b)
    sign = "" if test in ("eq", "ne") else "u" if _is_unsigned(a.type) else "s"
    return compare(sign + test, *(_as(x, _signless(a.type)) for x in (a, b)))


def _float_sign(op: Op, x: Expr) -> Expr:
    return select(compare("one", x, _like(x, 0)), apply("math.copysign", _like(x, 1), x), x)


def _logistic(op: Op, x: Expr) -> Expr:
    return apply("arith.divf", _like(x, 1), apply("arith.addf", _like(x, 1), apply("math.exp", apply("arith.negf", x))))


add = _by_kind("arith.addf", "arith.addi", "arith.ori")
multiply = _by_kind("arith.mulf", "arith.muli", "arith.andi")
_maximum = _by_kind("arith.maximumf", "arith.maxsi", "arith.ori", "arith.maxui")
_minimum = _by_kind("arith.minimumf", "arith.minsi", "arith.andi", "arith.minui")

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
    "stablehlo.bitcast_convert": _bitcast,
    "stablehlo.clamp": lambda op, low, x, high: _minimum(op, _maximum(op, x, low), high),
    "stablehlo.compare": _compare,
    "stablehlo.convert": lambda op, x: converted(x, op.result.type.scalar),
    "stablehlo.count_leading_zeros": _by_kind(None, "math.ctlz"),
    "stablehlo.divide": _divisions("arith.divf", "arith.div", lambda a: _like(a, -1)),
    "stablehlo.is_finite": lambda op, x: apply("math.isfinite", x, type=i1),
    "stablehlo.logistic": _logistic,
    "stablehlo.maximum": _maximum,
    "stablehlo.minimum": _minimum,
    "stablehlo.multiply": multiply,
    "stablehlo.negate": _by_kind("arith.negf", lambda op, x: apply("arith.subi", _like(x, 0), x)),
    "stablehlo.not": _by_kind(None, lambda op, x: apply("arith.xori", x, _like(x, -1))),
    "stablehlo.optimization_barrier": lambda op, x: x,
    "stablehlo.popcnt": _by_kind(None, "math.ctpop"),
    "stablehlo.reduce_precision": _reduce_precision,
    "stablehlo.remainder": _divisions("arith.remf", "arith.rem", lambda a: a),
    "stablehlo.select": lambda op, condition, a, b: select(condition, a, b),
    "stablehlo.shift_left": _shift("arith.shli"),
    "stablehlo.shift_right_arithmetic": _shift("arith.shrsi"),
    "stablehlo.shift_right_logical": _shift("arith.shrui"),
    "stablehlo.sign": _by_kind(_float_sign, lambda op, x: _minimum(op, _maximum(op, x, _like(x, -1)), _like(x, 1))),
    "stablehlo.subtract": _by_kind("arith.subf", "arith.subi"),
}


def subscript(x: Expr) -> Expr:
    """An integer as an index. An unsigned one that is too large for that becomes the largest."""
    if not _is_unsigned(x.type):
        return as_index(_as(x, _signless(x.type)))
    return as_index(apply("arith.minui", converted(x, i64), constant((1 << 63) - 1, i64)))


def require_element(type: Type) -> Type:
    """`arith` has no complex numbers, and only an integer of a usual width can be cast to lose its sign."""
    element = type.scalar
    is_integer = isinstance(element, IntegerType) and (not element.sign or element.width in (8, 16, 32, 64))
    if not (is_integer or isinstance(element, FloatType | IndexType)):
        raise UnsupportedError(f"has elements of type {element}, which cannot become loops.")
    return element


def rule_for(op: Op) -> Rule | None:
    if op.name.partition(".")[0] in ("arith", "math") and "elementwise" in op.decl.traits and len(op.results) == 1:
        return lambda op, *xs: applied(op.decl, xs, op.result.type.scalar, op.attrs, location=op.location)
    return RULES.get(op.name)
