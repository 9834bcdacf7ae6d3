"""What each element-wise op does to one element, in `arith`, `math` and `complex`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from tensorlab.conversions.stablehlo_to_linalg.complex_numbers import on_complex
from tensorlab.dialects._scalars.primitives import OnValues, letter_of, signless
from tensorlab.dialects._scalars.row import SCALAR, Row
from tensorlab.dialects._scalars.symbols import Symbol, xp
from tensorlab.dialects._scalars.table import BY_NAME
from tensorlab.dialects._scalars.ufuncs import unsigned_power
from tensorlab.dialects.stablehlo.dialect import is_hlo
from tensorlab.ir import (
    Builder,
    ComplexType,
    FloatType,
    IndexType,
    IntegerType,
    Op,
    OpDecl,
    Type,
    UnsupportedError,
    Value,
    f32,
    i1,
    i64,
    index,
    number_attr,
    op_decl,
)
from tensorlab.ir.constraints import SIGNLESS
from tensorlab.ir.types import finfo

ScalarRule = Callable[..., Value]
"""`rule(builder, op, *elements)`. The elements may be of a wider type than the op's own."""

SIGN_CAST = "builtin.unrealized_conversion_cast"


def _on(builder: Builder, type: Type) -> OnValues:
    return OnValues(builder, Value(type), type)


def _as(builder: Builder, x: Value, type: Type) -> Value:
    """The same bits with another sign, or with none, which is how `arith` takes them."""
    return x if x.type is type else builder.create(SIGN_CAST, [x], results=type).result


def _bits(builder: Builder, x: Value) -> Value:
    return _as(builder, x, signless(x.type))


def literal(builder: Builder, number: Any, type: Type) -> Value:
    if isinstance(type, ComplexType):
        return builder.constant(number, type, "complex")
    bits = signless(type)
    constant = builder.create("arith.constant", attrs={"value": number_attr(number, bits)}, results=bits)
    return _as(builder, constant.result, type)


def _on_bits(formula: Callable[..., Value], builder: Builder, op: Op, *xs: Value) -> Value:
    """Applies `formula(primitives, *elements)` to signless elements, for a result that is like the last of them."""
    type = xs[-1].type
    return _as(builder, formula(_on(builder, type), *[_bits(builder, x) for x in xs]), type)


def _part(builder: Builder, x: Value, name: str) -> Value:
    """The real or the imaginary part, of any kind of number."""
    if isinstance(x.type, ComplexType):
        return builder.create(f"complex.{name}", [x]).result
    return x if name == "re" else literal(builder, 0, x.type)


def converted(builder: Builder, x: Value, type: Type) -> Value:
    if x.type is type:
        return x
    if isinstance(type, ComplexType):
        result: Value = builder.complex.create(
            *[converted(builder, _part(builder, x, n), type.part) for n in ("re", "im")]
        )
        return result
    if isinstance(x.type, ComplexType):
        return converted(builder, _part(builder, x, "re"), type)
    source, target, x = _on(builder, x.type), _on(builder, type), _bits(builder, x)
    if source.letter != "f" or target.letter in "bf":
        return _as(builder, target.cast(x, source), type)
    # As XLA does, it saturates, and takes NaN for zero.
    p = source if source.type.width >= 32 else source.of(f32)
    x, low = p.cast(x, source), 0 if target.letter == "u" else -(1 << target.type.width - 1)
    high = low + (1 << target.type.width)
    is_low, is_high = p.compare("lt", x, float(low)), p.compare("ge", x, float(high))
    is_odd = p.logic("or", p.emit("arith.cmpf", x, p.constant(float(low)), type=i1, predicate="ult"), is_high)
    whole = target.cast(p("select", is_odd, 0, x), p)
    return _as(builder, target("select", is_low, low, target("select", is_high, high - 1, whole)), type)


def as_index(builder: Builder, x: Value) -> Value:
    """An unsigned integer that is too large for an index becomes the largest."""
    if letter_of(x.type) != "i":
        x = builder.arith.minui(converted(builder, x, i64), literal(builder, (1 << 63) - 1, i64))
    return converted(builder, x, index)


def from_index(builder: Builder, i: Value, type: Type) -> Value:
    return converted(builder, builder.arith.index_cast(i, results=type if SIGNLESS.accepts(type) else i64), type)


def _bitcast(builder: Builder, op: Op, x: Value) -> Value:
    bits, type = _bits(builder, x), op.result.type.scalar
    if getattr(bits.type, "width", None) != getattr(type, "width", None):
        raise UnsupportedError("changes the width of its elements, which cannot become loops.")
    if bits.type is not signless(type):
        bits = builder.arith.bitcast(bits, results=signless(type))
    return _as(builder, bits, type)


def _reduce_precision(builder: Builder, op: Op, x: Value) -> Value:
    limits = finfo(x.type.dtype)
    if op["exponent_bits"] < limits.nexp or op["mantissa_bits"] < limits.nmant:
        raise UnsupportedError("drops bits of its elements, which cannot become loops.")
    return x


def _division(name: str, p: OnValues, a: Value, b: Value) -> Value:
    """StableHLO's never traps. Dividing the lowest integer by 1 gives what dividing it by -1 should."""
    if p.letter == "f":
        return p(name, a, b)
    traps = is_zero = p.compare("eq", b, 0)
    if p.letter == "i":
        overflows = p.logic("and", p.compare("eq", a, -(1 << p.type.width - 1)), p.compare("eq", b, -1))
        traps = p.logic("or", is_zero, overflows)
    return p("select", is_zero, -1 if name == "divide" else a, p(name, a, p("select", traps, 1, b)))


def _power(p: OnValues, a: Value, b: Value) -> Value:
    """StableHLO's never traps. A negative power of an integer is 0, unless that is 1 or -1."""
    if p.letter != "i":
        return p("power", a, b) if p.letter == "f" else unsigned_power(p, a, b)
    is_unit = p.logic("or", p.compare("eq", a, 1), p.compare("eq", a, -1))
    return p("select", p.logic("or", is_unit, p.compare("ge", b, 0)), unsigned_power(p, a, b), 0)


def _shift(name: str, p: OnValues, a: Value, b: Value) -> Value:
    """By the width or more, every bit is shifted out."""
    most = p.constant(p.type.width - 1)
    shifted = p(name, a, p.emit("arith.minui", b, most))
    if name == "shift_right_arithmetic":
        return shifted
    return p("select", p.emit("arith.cmpi", b, most, type=i1, predicate="ugt"), 0, shifted)


def in_total_order(builder: Builder, bits: Value) -> Value:
    """From the bits of a float to a signed integer in the floats' total order, and back. Negative ones count down."""
    p = _on(builder, bits.type)
    return p("select", p.compare("lt", bits, 0), p("xor", bits, (1 << p.type.width - 1) - 1), bits)


def _compare(builder: Builder, op: Op, a: Value, b: Value) -> Value:
    if op["compare_type"] == "TOTALORDER" and isinstance(a.type, FloatType):
        bits = IntegerType(a.type.width)
        a, b = (in_total_order(builder, builder.arith.bitcast(x, results=bits)) for x in (a, b))
    return _on(builder, a.type).compare(op["comparison_direction"].lower(), _bits(builder, a), _bits(builder, b))


def _sign(p: OnValues, x: Value) -> Value:
    if p.letter != "f":
        return p("minimum", p("maximum", x, -1), 1)
    return p("select", p.emit("arith.cmpf", x, p.constant(0), type=i1, predicate="one"), p("copysign", 1, x), x)


def _of_row(row: Row, p: OnValues, *xs: Value) -> Value:
    """The op that the row has for these elements, or else its meaning. No op that may trap will do."""
    name = row.op_for(p.letter)
    if name is None and row.meaning and p.letter == "f":
        result: Value = row.meaning(xp, *(Symbol(p, x) for x in xs)).value
        return result
    if name is None or "pure" not in op_decl(name).traits:
        raise UnsupportedError(f"cannot become loops over elements of type {'u' * (p.letter == 'u')}{p.type}.")
    return p.emit(name, *xs)


_FORMULAS: dict[str, Callable[..., Value]] = {
    **{f"stablehlo.{name}": partial(_division, name) for name in ("divide", "remainder")},
    **{f"stablehlo.{name}": partial(_shift, name) for name in BY_NAME if name.startswith("shift")},
    "chlo.square": lambda p, x: p("multiply", x, x),
    "stablehlo.clamp": lambda p, low, x, high: p("minimum", p("maximum", x, low), high),
    "stablehlo.negate": lambda p, x: p("negate", x) if p.letter == "f" else p("subtract", 0, x),
    "stablehlo.not": lambda p, x: p("xor", x, -1),
    "stablehlo.power": _power,
    "stablehlo.sign": _sign,
}
_RULES: dict[str, ScalarRule] = {
    **{name: partial(_on_bits, formula) for name, formula in _FORMULAS.items()},
    "chlo.conj": lambda builder, op, x: x,
    "stablehlo.complex": lambda builder, op, *parts: builder.complex.create(*parts),
    "stablehlo.imag": lambda builder, op, x: _part(builder, x, "im"),
    "stablehlo.real": lambda builder, op, x: _part(builder, x, "re"),
    "stablehlo.bitcast_convert": _bitcast,
    "stablehlo.compare": _compare,
    "stablehlo.convert": lambda builder, op, x: converted(builder, x, op.result.type.scalar),
    "stablehlo.is_finite": lambda builder, op, x: builder.math.isfinite(x, results=i1),
    "stablehlo.reduce_precision": _reduce_precision,
}
"""The ops that are not simply their row in the table of scalar functions."""

_FOR_ANY_NUMBER = ("stablehlo.convert", "stablehlo.imag", "stablehlo.real")


def _with_complex(name: str, real: ScalarRule, builder: Builder, op: Op, *xs: Value) -> Value:
    if not isinstance(xs[-1].type, ComplexType) or name in _FOR_ANY_NUMBER:
        return real(builder, op, *xs)
    return on_complex(builder, name, op, *xs)


def rule_for(decl: OpDecl) -> ScalarRule | None:
    row = SCALAR.get(decl) if is_hlo(decl) else None
    rule = _RULES.get(decl.name) or (partial(_on_bits, partial(_of_row, row)) if row else None)
    return rule and partial(_with_complex, decl.name, rule)


def arithmetic(builder: Builder, name: str, op: Op, *xs: Value) -> Value:
    """What StableHLO's op of this name gives, as a step of another op."""
    rule = rule_for(op_decl(f"stablehlo.{name}"))
    assert rule
    return rule(builder, op, *xs)


def require_element(type: Type) -> None:
    """Only an integer of a usual width can be cast to lose its sign."""
    element = type.scalar
    is_integer = isinstance(element, IntegerType) and (not element.sign or element.width in (8, 16, 32, 64))
    if not (is_integer or isinstance(element, FloatType | ComplexType | IndexType)):
        raise UnsupportedError(f"has elements of type {element}, which cannot become loops.")
