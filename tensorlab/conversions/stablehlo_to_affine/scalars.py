"""What each element-wise op does to one element, in `arith` and `math`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import ml_dtypes

from tensorlab.dialects._scalars.primitives import letter_of, signless
from tensorlab.dialects._scalars.row import SCALAR, Row
from tensorlab.dialects._scalars.symbols import Symbol, xp
from tensorlab.dialects._scalars.table import BY_NAME
from tensorlab.ir import FloatType, IndexType, IntegerType, Op, Type, UnsupportedError, f32, i1, i64, op_decl
from tensorlab.loops import Expr
from tensorlab.loops.arithmetic import applied, apply, args_of, as_index, compare
from tensorlab.loops.primitives import OnExpressions

Rule = Callable[..., Expr]
"""`rule(op, *elements)`."""

_CAST = "builtin.unrealized_conversion_cast"


def _as(x: Expr, type: Type) -> Expr:
    """The same bits with another sign, or with none, which is how `arith` takes them."""
    (source,) = args_of(x, _CAST) or (x,)
    return source if source.type is type else apply(_CAST, source, type=type)


def _bits(x: Expr) -> Expr:
    return _as(x, signless(x.type))


def literal(number: Any, type: Type) -> Expr:
    return _as(OnExpressions(type).constant(number), type)


def _on_bits(formula: Callable[..., Expr]) -> Rule:
    """From `formula(primitives, *elements)` on signless elements, for an op whose result is like its last operand."""
    return lambda op, *xs: _as(formula(OnExpressions(xs[-1].type), *map(_bits, xs)), xs[-1].type)


def converted(x: Expr, type: Type) -> Expr:
    source, target, x = OnExpressions(x.type), OnExpressions(type), _bits(x)
    if source.letter != "f" or target.letter in "bf":
        return _as(target.cast(x, source), type)
    # As XLA does, it saturates, and takes NaN for zero.
    p = source if source.type.width >= 32 else source.of(f32)
    x, low = p.cast(x, source), 0 if target.letter == "u" else -(1 << target.type.width - 1)
    high = low + (1 << target.type.width)
    is_low, is_high = p.compare("lt", x, float(low)), p.compare("ge", x, float(high))
    is_odd = p.logic("or", compare("ult", x, p.constant(float(low))), is_high)
    whole = target.cast(p("select", is_odd, 0, x), p)
    return _as(target("select", is_low, low, target("select", is_high, high - 1, whole)), type)


def _bitcast(op: Op, x: Expr) -> Expr:
    bits, type = _bits(x), op.result.type.scalar
    if getattr(bits.type, "width", None) != getattr(type, "width", None):
        raise UnsupportedError("changes the width of its elements, which cannot become loops.")
    return _as(bits if bits.type is signless(type) else apply("arith.bitcast", bits, type=signless(type)), type)


def _reduce_precision(op: Op, x: Expr) -> Expr:
    limits = ml_dtypes.finfo(x.type.dtype)
    if op["exponent_bits"] < limits.nexp or op["mantissa_bits"] < limits.nmant:
        raise UnsupportedError("drops bits of its elements, which cannot become loops.")
    return x


def _division(name: str, p: OnExpressions, a: Expr, b: Expr) -> Expr:
    """StableHLO's never traps. Dividing the lowest integer by 1 gives what dividing it by -1 should."""
    if p.letter == "f":
        return p(name, a, b)
    traps = is_zero = p.compare("eq", b, 0)
    if p.letter == "i":
        overflows = p.logic("and", p.compare("eq", a, -(1 << p.type.width - 1)), p.compare("eq", b, -1))
        traps = p.logic("or", is_zero, overflows)
    return p("select", is_zero, -1 if name == "divide" else a, p(name, a, p("select", traps, 1, b)))


def _shift(name: str, p: OnExpressions, a: Expr, b: Expr) -> Expr:
    """By the width or more, every bit is shifted out."""
    most = p.constant(p.type.width - 1)
    shifted = p(name, a, apply("arith.minui", b, most))
    return shifted if name == "shift_right_arithmetic" else p("select", compare("ugt", b, most), 0, shifted)


def _compare(op: Op, a: Expr, b: Expr) -> Expr:
    if op["compare_type"] == "TOTALORDER":
        raise UnsupportedError("compares by total order, which cannot become loops.")
    return OnExpressions(a.type).compare(op["comparison_direction"].lower(), _bits(a), _bits(b))


def _sign(p: OnExpressions, x: Expr) -> Expr:
    if p.letter != "f":
        return p("minimum", p("maximum", x, -1), 1)
    return p("select", compare("one", x, p.constant(0)), p("copysign", 1, x), x)


def _of_row(row: Row, p: OnExpressions, *xs: Expr) -> Expr:
    """The op that the row has for these elements, or else its meaning. No op that may trap will do."""
    name = row.op_for(p.letter)
    if name is None and row.meaning and p.letter == "f":
        result: Expr = row.meaning(xp, *(Symbol(p, x) for x in xs)).value
        return result
    if name is None or "pure" not in op_decl(name).traits:
        raise UnsupportedError(f"cannot become loops over elements of type {'u' * (p.letter == 'u')}{p.type}.")
    return p(row.name, *xs)


add, multiply = (_on_bits(partial(_of_row, BY_NAME[name])) for name in ("add", "multiply"))

_FORMULAS: dict[str, Callable[..., Expr]] = {
    **{f"stablehlo.{name}": partial(_division, name) for name in ("divide", "remainder")},
    **{f"stablehlo.{name}": partial(_shift, name) for name in BY_NAME if name.startswith("shift")},
    "chlo.square": lambda p, x: p("multiply", x, x),
    "stablehlo.clamp": lambda p, low, x, high: p("minimum", p("maximum", x, low), high),
    "stablehlo.negate": lambda p, x: p("negate", x) if p.letter == "f" else p("subtract", 0, x),
    "stablehlo.not": lambda p, x: p("xor", x, -1),
    "stablehlo.sign": _sign,
}
_RULES: dict[str, Rule] = {
    **{name: _on_bits(formula) for name, formula in _FORMULAS.items()},
    "stablehlo.bitcast_convert": _bitcast,
    "stablehlo.compare": _compare,
    "stablehlo.convert": lambda op, x: converted(x, op.result.type.scalar),
    "stablehlo.is_finite": lambda op, x: apply("math.isfinite", x, type=i1),
    "stablehlo.optimization_barrier": lambda op, x: x,
    "stablehlo.reduce_precision": _reduce_precision,
}
"""The ops that are not simply their row in the table of scalar functions."""


def subscript(x: Expr) -> Expr:
    """An integer as an index. An unsigned one that is too large for that becomes the largest."""
    if letter_of(x.type) == "i":
        return as_index(_bits(x))
    return as_index(apply("arith.minui", converted(x, i64), literal((1 << 63) - 1, i64)))


def require_element(type: Type) -> Type:
    """`arith` has no complex numbers, and only an integer of a usual width can be cast to lose its sign."""
    element = type.scalar
    is_integer = isinstance(element, IntegerType) and (not element.sign or element.width in (8, 16, 32, 64))
    if not (is_integer or isinstance(element, FloatType | IndexType)):
        raise UnsupportedError(f"has elements of type {element}, which cannot become loops.")
    return element


def rule_for(op: Op) -> Rule | None:
    dialect = op.name.partition(".")[0]
    if dialect in ("arith", "math") and "elementwise" in op.decl.traits and len(op.results) == 1:
        return lambda op, *xs: applied(op.decl, xs, op.result.type.scalar, op.attrs, location=op.location)
    row = SCALAR.get(op.decl) if dialect in ("stablehlo", "chlo") else None
    return _RULES.get(op.name) or (_on_bits(partial(_of_row, row)) if row else None)
