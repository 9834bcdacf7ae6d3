"""How `canonicalize` simplifies `arith`. A rule may remove poison or undefined behaviour, but never adds any."""

from __future__ import annotations

from typing import Any

from tensorlab.dialects._integers import integers
from tensorlab.dialects.arith.dialect import arith
from tensorlab.ir import Op, Value
from tensorlab.rewrite import Rewriter, Rule, rule

INTEGER_IDENTITIES = [
    rule("arith.addi(x, 0) -> x"),
    rule("arith.addi(arith.subi(x, y), y) -> x"),
    rule("arith.addi(x, arith.muli(y, -1)) -> arith.subi(x, y)"),
    rule("arith.subi(x, 0) -> x"),
    rule("arith.subi(x, x) -> 0"),
    rule("arith.subi(arith.addi(x, y), y) -> x"),
    rule("arith.subi(x, arith.subi(x, y)) -> y"),
    rule("arith.subi(arith.subi(x, y), x) -> arith.subi(0, y)"),
    rule("arith.muli(x, 0) -> 0"),
    rule("arith.muli(x, 1) -> x"),
    rule("arith.divsi(x, 1) | arith.floordivsi(x, 1) | arith.ceildivsi(x, 1) -> x"),
    rule("arith.divui(x, 1) | arith.ceildivui(x, 1) -> x"),
    rule("arith.remsi(x, 1) | arith.remui(x, 1) -> 0"),
    rule("arith.shli(x, 0) | arith.shrsi(x, 0) | arith.shrui(x, 0) -> x"),
    rule("arith.maxsi(x, x) | arith.maxui(x, x) | arith.minsi(x, x) | arith.minui(x, x) -> x"),
    rule("arith.maxui(x, 0) | arith.minui(x, -1) -> x"),
    rule("arith.maxui(x, -1) -> -1"),
    rule("arith.minui(x, 0) -> 0"),
]

# -1 has every bit set, so `xori(x, -1)` is "not x".
BITWISE_IDENTITIES = [
    rule("arith.andi(x, x) | arith.andi(x, -1) -> x"),
    rule("arith.andi(x, 0) | arith.andi(x, arith.xori(x, -1)) -> 0"),
    rule("arith.andi(x, arith.andi(x, y)) -> arith.andi(x, y)"),
    rule("arith.ori(x, x) | arith.ori(x, 0) -> x"),
    rule("arith.ori(x, -1) | arith.ori(x, arith.xori(x, -1)) -> -1"),
    rule("arith.xori(x, 0) | arith.xori(arith.xori(x, y), y) -> x"),
    rule("arith.xori(x, x) -> 0"),
]

# Not among these: x + 0.0, which turns -0.0 into 0.0, and x * 0.0 and x - x, which are NaN for an infinity.
FLOAT_IDENTITIES = [
    rule("arith.addf(x, -0.0) | arith.subf(x, 0.0) -> x"),
    rule("arith.mulf(x, 1.0) | arith.divf(x, 1.0) -> x"),
    rule("arith.negf(arith.negf(x)) -> x"),
    rule("arith.mulf(arith.negf(x), arith.negf(y)) -> arith.mulf(x, y)"),
    rule("arith.divf(arith.negf(x), arith.negf(y)) -> arith.divf(x, y)"),
    rule("arith.maximumf(x, x) | arith.minimumf(x, x) | arith.maxnumf(x, x) | arith.minnumf(x, x) -> x"),
    rule("arith.maximumf(x, -inf) | arith.minimumf(x, inf) -> x"),
    rule("arith.maxnumf(x, nan) | arith.minnumf(x, nan) -> x"),
]

# A rule whose replacement would have another type does not fire, so `-> c` is only for booleans.
SELECTIONS = [
    rule("arith.select(True, x, y) | arith.select(False, y, x) | arith.select(c, x, x) -> x"),
    rule("arith.select(c, True, False) -> c"),
    rule("arith.select(c, False, True) -> arith.xori(c, True)"),
    rule("arith.select(arith.xori(c, True), x, y) -> arith.select(c, y, x)"),
    rule("arith.select(c, arith.select(c, x, _), y) -> arith.select(c, x, y)"),
    rule("arith.select(c, x, arith.select(c, _, y)) -> arith.select(c, x, y)"),
    rule("arith.select(arith.cmpi(x, y, predicate='eq'), x, y) -> y"),
    rule("arith.select(arith.cmpi(x, y, predicate='ne'), x, y) -> x"),
]

CAST_CHAINS = [
    rule("arith.extsi(arith.extsi(x)) -> arith.extsi(x)"),
    rule("arith.extui(arith.extui(x)) | arith.extsi(arith.extui(x)) -> arith.extui(x)"),
    rule("arith.trunci(arith.trunci(x)) -> arith.trunci(x)"),
    rule("arith.index_cast(arith.extsi(x)) -> arith.index_cast(x)"),
    rule("arith.index_castui(arith.extui(x)) -> arith.index_castui(x)"),
    rule("arith.bitcast(x) -> x"),
    rule("arith.bitcast(arith.bitcast(x)) -> arith.bitcast(x)"),
]


def _width(value: Value) -> int:
    return int(getattr(value.type.scalar, "width", 0))


def _truncated_extension(extend: str) -> Any:
    @rule(f"arith.trunci({extend}(x))")
    def truncated_extension(x: Value, op: Op) -> str:
        growth = _width(op.result) - _width(x)
        return f"{extend}(x)" if growth > 0 else "arith.trunci(x)" if growth < 0 else "x"

    return truncated_extension


lossless_index_round_trip = rule(
    "arith.index_cast(arith.index_cast(x)) | arith.index_castui(arith.index_castui(x)) -> x",
    where=lambda x, op: _width(op.operands[0]) >= _width(x),
    name="lossless_index_round_trip",
)

# Below 32 bits, a wider float may have a smaller range.
lossless_float_round_trip = rule(
    "arith.truncf(arith.extf(x)) -> x", where=lambda op: _width(op.operands[0]) >= 32, name="lossless_float_round_trip"
)


def _regrouping(pattern: str, replacement: str) -> Rule:
    """Brings the constants `a` and `b` together. They must be sure to fold, or they would be regrouped for ever."""
    return rule(f"{pattern} -> {replacement}", where=lambda a, b: not (a.ndim or b.ndim))


REGROUPINGS = [
    _regrouping("arith.addi(arith.addi(x, const(a)), const(b))", "arith.addi(x, arith.addi(a, b))"),
    _regrouping("arith.addi(arith.subi(x, const(a)), const(b))", "arith.addi(x, arith.subi(b, a))"),
    _regrouping("arith.addi(arith.subi(const(a), x), const(b))", "arith.subi(arith.addi(a, b), x)"),
    _regrouping("arith.subi(arith.addi(x, const(a)), const(b))", "arith.addi(x, arith.subi(a, b))"),
    _regrouping("arith.subi(arith.subi(x, const(a)), const(b))", "arith.subi(x, arith.addi(a, b))"),
    _regrouping("arith.subi(arith.subi(const(a), x), const(b))", "arith.subi(arith.subi(a, b), x)"),
    _regrouping("arith.subi(const(b), arith.addi(x, const(a)))", "arith.subi(arith.subi(b, a), x)"),
    _regrouping("arith.subi(const(b), arith.subi(x, const(a)))", "arith.subi(arith.addi(a, b), x)"),
    _regrouping("arith.subi(const(b), arith.subi(const(a), x))", "arith.addi(x, arith.subi(b, a))"),
    _regrouping("arith.muli(arith.muli(x, const(a)), const(b))", "arith.muli(x, arith.muli(a, b))"),
]


@rule("arith.maxsi(x, const(c)) | arith.minsi(x, const(c))")
def extremum_with_limit(c: Any, op: Op) -> str | None:
    """The lowest signed integer loses every `max` and wins every `min`, and the highest does the opposite."""
    ints = integers(op.result.type)
    losing, winning = (ints.lowest, ~ints.lowest) if op.name == "arith.maxsi" else (~ints.lowest, ints.lowest)
    return "x" if (ints.signed(c) == losing).all() else "c" if (ints.signed(c) == winning).all() else None


_ORDERS = {"lt": ("gt", "ge"), "le": ("ge", "gt"), "gt": ("lt", "le"), "ge": ("le", "lt")}
_MIRRORED = {"eq": "eq", "ne": "ne"} | {sign + a: sign + b for sign in "su" for a, (b, _) in _ORDERS.items()}
_NEGATED = {"eq": "ne", "ne": "eq"} | {sign + a: sign + b for sign in "su" for a, (_, b) in _ORDERS.items()}


@rule("arith.cmpi(x, x)")
def compare_with_itself(op: Op) -> bool:
    return op["predicate"] in ("eq", "sle", "sge", "ule", "uge")


@rule("arith.xori(arith.cmpi(x, y, predicate=p), True)")
def negate_comparison(p: str) -> str:
    return f"arith.cmpi(x, y, predicate='{_NEGATED[p]}')"


def _has_constant_first(op: Op, builder: Rewriter) -> bool:
    return [builder.constant_of(operand) is not None for operand in op.operands] == [True, False]


@rule("arith.cmpi(const(c), x)")
def compare_constant_last(op: Op, builder: Rewriter) -> Op | None:
    if not _has_constant_first(op, builder):
        return None
    return op.replace(operands=op.operands[::-1], attrs={"predicate": _MIRRORED[op["predicate"]]})


@rule(" | ".join(f"{decl.name}(const(c), x)" for decl in arith.ops.values() if "commutative" in decl.traits))
def put_constant_last(op: Op, builder: Rewriter) -> Op | None:
    """Then CSE sees that `1 + x` and `x + 1` are the same."""
    return op.replace(operands=op.operands[::-1]) if _has_constant_first(op, builder) else None


@rule("arith.addui_extended | arith.mulsi_extended | arith.mului_extended")
def drop_unused_high_part(op: Op, builder: Rewriter) -> list[Value] | None:
    if builder.uses(high := op.results[1]):
        return None
    plain = "arith.addi" if op.name == "arith.addui_extended" else "arith.muli"
    return [builder.build(plain, *op.operands), Value(high.type)]


arith.rules += [
    *INTEGER_IDENTITIES,
    *BITWISE_IDENTITIES,
    *FLOAT_IDENTITIES,
    *SELECTIONS,
    *CAST_CHAINS,
    *REGROUPINGS,
    _truncated_extension("arith.extsi"),
    _truncated_extension("arith.extui"),
    lossless_index_round_trip,
    lossless_float_round_trip,
    extremum_with_limit,
    compare_with_itself,
    negate_comparison,
    compare_constant_last,
    put_constant_last,
    drop_unused_high_part,
]
