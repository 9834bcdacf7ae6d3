"""The `stablehlo-pooling-to-slices` pass."""

from __future__ import annotations

from functools import partial, reduce
from typing import Any

from tensorlab import ir
from tensorlab.dialects._reductions import Kind
from tensorlab.dialects.stablehlo.checks import shape_of
from tensorlab.dialects.stablehlo.dialect import kind_of
from tensorlab.dialects.stablehlo.reductions import reduction_of
from tensorlab.dialects.stablehlo.windows import pooling_window
from tensorlab.ir import Builder, Module, Op, Value
from tensorlab.passes.stablehlo.elementwise import is_on_known_tensors
from tensorlab.passes.stablehlo.layout_rules import broadcast_to, padded, sliced_along
from tensorlab.passes.stablehlo.sites import rewrite_at
from tensorlab.rewrite import Log, Rewriter, rule

MAX_SLICES = 64


@rule("stablehlo.reduce_window(x, start)")
def window_as_slices(x: Value, start: Value, op: Op, builder: Rewriter) -> Value | None:
    """One dimension at a time, so a window of 5x5 takes 10 slices and not 25."""
    kind = is_on_known_tensors(op) and x.type.scalar is op.result.type.scalar and reduction_of(op)
    if not kind or sum(size for size in op["window_dimensions"] if size > 1) > MAX_SLICES:
        return None
    window, combine = pooling_window(op), partial(_combined, kind, builder)
    y = padded(x, start, window.pads(), builder)
    for dim, count in reversed(list(enumerate(shape_of(op.result)))):
        stride, starts = window.strides[dim], (at * window.dilations[dim] for at in range(window.sizes[dim]))
        y = reduce(combine, [sliced_along(y, dim, range(at, at + count * stride, stride), builder) for at in starts])
    if kind_of(x.type) != "c" and ir.single_number(builder.constant_of(start)) == kind.identity(x.type.scalar):
        return y
    return builder.create(kind.stablehlo, [y, broadcast_to(start, [], y.type, builder)]).result


def _combined(kind: Kind, builder: Builder, first: Value, second: Value) -> Any:
    """Of equal extremes, a pooling gives all the gradient to the first. `maximum` would share it out."""
    if not kind.order or kind_of(first.type) != "f":
        return builder.create(kind.stablehlo, [first, second]).result
    build = builder.stablehlo
    holds = build.compare(first, second, comparison_direction={"gt": "GE", "lt": "LE"}[kind.order])
    return build.select(build.or_(holds, build.compare(first, first, comparison_direction="NE")), first, second)


def pooling_to_slices(module: Module, log: Log, *, at: str = "") -> Module:
    """Writes a pooling as element-wise ops on shifted slices of its input.

    Sums may round differently, and the sign of a zero may change.
    """
    return rewrite_at(at, window_as_slices, module, log)
