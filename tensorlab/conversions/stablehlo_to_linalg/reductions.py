"""Reductions by a region, over axes or over windows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from tensorlab.conversions.building import (
    TensorRule,
    Values,
    affine,
    dims,
    filled,
    indexing,
    loop_nest,
    named,
    output_sizes,
    require_static,
)
from tensorlab.conversions.stablehlo_to_linalg.accumulators import MAX_TERMS, accumulator, may_exceed
from tensorlab.conversions.stablehlo_to_linalg.elements import combined, element, replaced, splat_of
from tensorlab.conversions.stablehlo_to_linalg.elementwise import with_elements
from tensorlab.conversions.stablehlo_to_linalg.layout import padded
from tensorlab.conversions.stablehlo_to_linalg.scalars import converted
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.linalg.building import generic
from tensorlab.dialects.linalg.structure import PARALLEL, REDUCTION, loop_names
from tensorlab.dialects.stablehlo.checks import without
from tensorlab.dialects.stablehlo.reductions import reduction_of
from tensorlab.dialects.stablehlo.windows import Window, pooling_window
from tensorlab.dialects.tensor.sizes import Size, empty
from tensorlab.ir import Op, TensorType, Type, Value, i1
from tensorlab.ir.affine import AffineExpr
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.rewrite import Rewriter


class Nest(NamedTuple):
    """The loops of a reduction. Those that do not index its results are reduced."""

    names: Sequence[str]
    inputs: Values
    maps: Sequence[AffineMap]
    """One for each input, and then one for all the results."""


def reduced(
    builder: Rewriter, op: Op, nest: Nest, sizes: Sequence[Size], starts: Values, body: Callable[..., Values]
) -> Values:
    """Fills each result with its start, and reduces into it. A start of a wider type gives sums, which are rounded."""
    *maps, output = nest.maps
    types = [result.type.with_scalar(start.type) for result, start in zip(op.results, starts, strict=True)]
    outputs = [filled(builder, empty(builder, type, sizes), start) for type, start in zip(types, starts, strict=True)]
    iterators = [PARALLEL if loop in output.results else REDUCTION for loop in dims(output.dims)]
    results = generic(builder, nest.inputs, outputs, [*maps, *[output] * len(outputs)], iterators, body, nest.names)
    if types[0] is op.results[0].type:
        return results
    return [with_elements(builder, named(builder, "sums"), op.result.type.scalar)]


def updated(builder: Rewriter, op: Op, olds: Values, values: Values) -> Values:
    """Combines the values with some elements of the results, by the op's last region."""
    xs = [converted(builder, x, old.type) for x, old in zip(values, olds, strict=True)]
    return combined(builder, op.regions[-1].entry, [*olds, *xs])


def _starts(builder: Rewriter, op: Op, terms: Sequence[int | None]) -> list[Value]:
    """The initial values, in the types in which so many terms are combined."""
    types: list[Type] = [result.type.scalar for result in op.results]
    if (kind := reduction_of(op)) and not kind.is_idempotent:
        types = [accumulator(types[0], kind.name == "add" and may_exceed(terms, MAX_TERMS))]
    return [converted(builder, element(builder, x), type) for x, type in zip(op["init_values"], types, strict=True)]


def _fold(builder: Rewriter, op: Op, nest: Nest, terms: Sequence[int | None]) -> Values:
    count, sizes = len(op.results), output_sizes(builder, op.results[0].type, nest.inputs, nest.maps)

    def body(*elements: Value) -> Values:
        return updated(builder, op, elements[-count:], elements[:count])

    return reduced(builder, op, nest, sizes, _starts(builder, op, terms), body)


def _reduce(builder: Rewriter, op: Op) -> Values:
    inputs, axes = op["inputs"], op["dimensions"]
    shape = shaped(inputs[0]).shape
    each, kept = AffineMap.identity(len(shape)), indexing(len(shape), without(dims(len(shape)), axes))
    nest = Nest(loop_names(len(shape)), inputs, [*[each] * len(inputs), kept])
    return _fold(builder, op, nest, [shape[axis] for axis in axes])


# Windows.


def window_subscripts(
    window: Window, places: Sequence[AffineExpr], offsets: Sequence[AffineExpr | int]
) -> list[AffineExpr]:
    """Where an element of a window is, in the padded input."""
    rows = zip(places, offsets, window.strides, window.dilations, strict=True)
    return [place * stride + offset * dilation for place, offset, stride, dilation in rows]


def _reduce_window(builder: Rewriter, op: Op) -> Values:
    """The padding holds the initial value. A tensor that is never read gives the window's loops their sizes."""
    require_static(op)
    window, type = pooling_window(op), shaped(op.operands[0])
    if (along := window.scan(type.shape)) and _ignores_padding(builder, op):
        return _scan(builder, op, **along)
    pairs = zip(op["inputs"], op["init_values"], strict=True)
    inputs = [padded(builder, x, window.pads(), partial(element, builder, start)) for x, start in pairs]

    sizes = {axis: size for axis, size in enumerate(window.sizes) if size > 1}
    names = [*loop_names(type.rank), *(loop_names(type.rank, "rstuvw")[axis] for axis in sizes)]
    loops = dims(len(names))
    places, offsets = loops[: type.rank], dict(zip(sizes, loops[type.rank :], strict=True))
    subscripts = [window_subscripts(window, places, [offsets.get(axis, 0) for axis in range(type.rank)])] * len(inputs)
    frame = empty(builder, TensorType(tuple(sizes.values()), i1), [*sizes.values()])
    maps = [indexing(len(names), each) for each in (*subscripts, [*offsets.values()], places)]
    return _fold(builder, op, Nest(names, [*inputs, frame], maps), window.sizes)


def _ignores_padding(builder: Rewriter, op: Op) -> bool:
    if not (kind := reduction_of(op)):
        return False
    (start,) = op["init_values"]
    return kind.is_idempotent or splat_of(builder, start) == kind.array_identity(start.type.scalar)


def _scan(builder: Rewriter, op: Op, *, axis: int, reverse: bool) -> Values:
    """A cumulative sum or its like. Each window is the one before and one element more, so it takes linear time."""
    x, type = op.operands[0], shaped(op.result)
    shape, others = type.static_shape, without(type.static_shape, [axis])
    (start,) = _starts(builder, op, [shape[axis]])
    result = empty(builder, type, shape)
    filled(builder, empty(builder, TensorType(others, start.type), others), start)

    def step(at: list[Size], result: Value, running: Value) -> Values:
        line = without(at, [axis])
        if reverse:
            at = [*at[:axis], affine(builder, lambda i: shape[axis] - 1 - i, at[axis]), *at[axis + 1 :]]
        (total,) = updated(builder, op, [element(builder, running, line)], [element(builder, x, at)])
        running = replaced(builder, running, line, total)
        rounded = converted(builder, element(builder, running, line), type.element)
        return [replaced(builder, result, at, rounded), running]

    return loop_nest(builder, shape, loop_names(type.rank), [result, named(builder, "running")], step)[:1]


RULES: dict[str, TensorRule] = {"stablehlo.reduce": _reduce, "stablehlo.reduce_window": _reduce_window}
