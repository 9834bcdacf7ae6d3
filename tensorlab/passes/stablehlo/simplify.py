"""The `stablehlo-simplify` pass: identities of the real numbers, which floats obey only nearly.

None moves a kink. `abs(negate(x)) -> abs(x)` is left out, since it would turn the gradient at 0 from -1 into 1.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import shape_of, type_of
from tensorlab.dialects.stablehlo.dialect import bit_width, kind_of
from tensorlab.dialects.stablehlo.rules import only_for
from tensorlab.ir import Module, Op, Value, single_number
from tensorlab.ir.machine import Array
from tensorlab.passes.stablehlo.guards import has_known_sizes, where_any_accuracy_will_do, where_sizes_are_known
from tensorlab.passes.stablehlo.layout_rules import broadcast_to
from tensorlab.rewrite import Fold, Log, OpRule, Rewriter, rewrite_greedily, rule

IDENTITIES = [
    ("f", "stablehlo.add(x, 0) -> x"),
    ("f", "stablehlo.multiply(x, 0) -> 0"),
    ("f", "stablehlo.subtract(x, x) -> 0"),
    ("if", "stablehlo.subtract(0, x) -> stablehlo.negate(x)"),
    ("if", "stablehlo.multiply(x, -1) -> stablehlo.negate(x)"),
    ("if", "stablehlo.add(x, stablehlo.negate(y)) -> stablehlo.subtract(x, y)"),
    ("if", "stablehlo.subtract(x, stablehlo.negate(y)) -> stablehlo.add(x, y)"),
    ("if", "stablehlo.multiply(stablehlo.negate(x), stablehlo.negate(y)) -> stablehlo.multiply(x, y)"),
    ("iu", "stablehlo.subtract(stablehlo.add(x, y), y) -> x"),  # On floats, this is a way to round.
    ("f", "stablehlo.divide(x, stablehlo.sqrt(y)) -> stablehlo.multiply(x, stablehlo.rsqrt(y))"),
    ("f", "stablehlo.divide(x, stablehlo.rsqrt(y)) -> stablehlo.multiply(x, stablehlo.sqrt(y))"),
    ("f", "stablehlo.power(x, 1) -> x"),
    ("f", "stablehlo.power(x, 2) -> stablehlo.multiply(x, x)"),
    ("f", "stablehlo.power(x, 0.5) -> stablehlo.sqrt(x)"),
    ("f", "stablehlo.power(x, -0.5) -> stablehlo.rsqrt(x)"),
    ("f", "stablehlo.log(stablehlo.exponential(x)) -> x"),
    ("iuf", "stablehlo.maximum(x, x) -> x"),
    ("iuf", "stablehlo.minimum(x, x) -> x"),
    ("f", "stablehlo.maximum(x, -inf) -> x"),
    ("f", "stablehlo.minimum(x, inf) -> x"),
    ("biufc", "stablehlo.select(stablehlo.not(p), x, y) -> stablehlo.select(p, y, x)"),
]


def _scaled(number: float, op: Op) -> str | None:
    """`x` times a number, if the op's type holds that number to its full precision."""
    if bit_width(op.result.type) < 32 or kind_of(op.result.type) != "f":
        return None
    limits = np.finfo(type_of(op.result).dtype)
    is_normal = float(limits.smallest_normal) <= abs(number) <= float(limits.max)
    return f"stablehlo.multiply(x, {number!r})" if is_normal else None


def _is_one_float(c: Array) -> bool:
    return bool(np.ndim(c) == 0 and c.dtype.kind == "f" and c != 0)


@rule("stablehlo.divide(x, const(c))")
def multiply_by_reciprocal(c: Array, op: Op) -> str | None:
    return _scaled(1 / float(c), op) if _is_one_float(c) else None


@rule("stablehlo.multiply(stablehlo.multiply(x, const(a)), const(b))")
def merge_scales(a: Array, b: Array, op: Op) -> str | None:
    return _scaled(float(a) * float(b), op) if _is_one_float(a) and _is_one_float(b) else None


@rule("stablehlo.convert(stablehlo.convert(x))")
def skip_widening(x: Value, op: Op, builder: Rewriter) -> Any:
    """The first conversion loses nothing."""
    narrow, wide = x.type, op["operand"].type
    if kind_of(narrow) == kind_of(wide) == kind_of(op.result.type) == "f" and bit_width(narrow) < bit_width(wide) >= 32:
        return builder.stablehlo.convert(x, results=op.result.type)
    return None


def _compute_before_broadcasting(op: Op, builder: Rewriter) -> Value | None:
    """An element-wise op whose operands are all broadcast alike, or splats, need only see the small values."""
    if not has_known_sizes(op, builder):
        return None
    sources = [builder.definition(value) for value in op.operands]
    broadcasts = [source for source in sources if source and source.name == "stablehlo.broadcast_in_dim"]
    ways = {(shape_of(each["operand"]), tuple(each["broadcast_dimensions"])) for each in broadcasts}
    if len(ways) != 1 or op.decl.dialect is not stablehlo or op.regions or len(op.results) != 1:
        return None
    if any(shape_of(value) != shape_of(op.result) for value in op.operands):
        return None
    (shape, dims), small = ways.pop(), []
    for value, source in zip(op.operands, sources, strict=True):
        if source and source in broadcasts:
            small.append(source["operand"])
        elif (number := single_number(builder.constant_of(value))) is not None:
            small.append(builder.constant(number, type_of(value).with_shape(shape), stablehlo))
        else:
            return None
    result = builder.add(op.replace(operands=small, results=[Value(type_of(op.result).with_shape(shape))])).result
    return broadcast_to(result, dims, op.result.type, builder)


_ALGEBRA = [*(only_for(kinds, text) for kinds, text in IDENTITIES), multiply_by_reciprocal, merge_scales, skip_widening]
RULES = where_sizes_are_known(where_any_accuracy_will_do(_ALGEBRA))
_SINK_BROADCASTS = OpRule("compute_before_broadcasting", "elementwise", _compute_before_broadcasting)


def simplify(module: Module, log: Log) -> Module:
    """Simplifies arithmetic as if floats were real numbers: `x / sqrt(y)` becomes `x * rsqrt(y)`, and `x * 0` is 0.

    It folds constants and applies the StableHLO rules of `canonicalize`. Its further rules may change rounding, NaN,
    infinity and the sign of zero:

    - neutral and absorbing elements: `x + 0`, `x * 0`, `x - x`, `maximum(x, -inf)`;
    - signs: `x * -1`, `0 - x`, `x + -y`, `x - -y`, `-x * -y`;
    - cheaper functions: division by `sqrt`, `rsqrt` or a constant, powers of 1, 2 and ±0.5, `log(exp(x))`;
    - chains: `x * a * b` for constants `a` and `b`, and a conversion after one that loses nothing;
    - broadcasts: an element-wise op on values that are broadcast alike is computed before the broadcast.

    Constants are inverted or merged only in f32 and f64, and only if the result is a normal number. An op that states a
    `result_accuracy` is not rewritten. An op with a `?` in a shape gets only the rules of `canonicalize`.
    """
    return rewrite_greedily(module, [Fold(), *stablehlo.rules, *RULES, _SINK_BROADCASTS], log)
