"""The ops that only move elements: as indexing maps where they can be, and otherwise as ops of `tensor`."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, groupby
from operator import mul

from tensorlab.conversions.building import (
    TensorRule,
    Values,
    affine,
    clamped,
    compared,
    computed,
    dims,
    filled,
    generated,
    indexing,
    mapped,
    require_static,
)
from tensorlab.conversions.padding import with_fillers
from tensorlab.conversions.stablehlo_to_linalg.elements import element, index_in, listed_sizes, splat_of
from tensorlab.conversions.stablehlo_to_linalg.elementwise import splat, stated_sizes
from tensorlab.dialects._boxes import boxed
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.stablehlo.deprecated import modern_form
from tensorlab.dialects.stablehlo.layout import paddings
from tensorlab.dialects.tensor.sizes import MISMATCH, Size, as_value, cast_to, empty, exactly, require_equal, sizes_of
from tensorlab.ir import Op, ShapedType, TensorType, Type, UnsupportedError, Value, index
from tensorlab.ir.affine import Dim
from tensorlab.rewrite import Rewriter

Pads = Sequence[tuple[int, int, int]]
"""For each axis, how many fillers go before the elements, after them, and between two of them."""

_ROW = 16
"""The elements that make it worth a test to find their row."""


def _same(x: Value) -> Value:
    return x


def _broadcast(builder: Rewriter, op: Op) -> Value:
    x, type, axes = op.operands[0], shaped(op.result), op["broadcast_dimensions"]
    sizes, shape = stated_sizes(builder, op), list[Size | None](shaped(x).shape)
    for at in op["known_nonexpanding_dimensions"] if "known_nonexpanding_dimensions" in op.attrs else ():
        require_equal(builder, sizes_of(builder, x)[at], sizes[axes[at]])
        shape[at] = sizes[axes[at]]
    if None in shape or any(size not in (1, sizes[axis]) for size, axis in zip(shape, axes, strict=True)):
        return _stretched(builder, x, type, sizes, axes)
    if (number := splat_of(builder, x)) is not None:
        return splat(builder, number, type, sizes)
    subscripts = [Dim(axis) if size == sizes[axis] else 0 for size, axis in zip(shape, axes, strict=True)]
    return mapped(builder, [x], [empty(builder, type, sizes)], [indexing(type.rank, subscripts)], _same)[0]


def _stretched(builder: Rewriter, x: Value, type: ShapedType, sizes: Sequence[Size], axes: Sequence[int]) -> Value:
    """No map will do for a size that may turn out to be 1. It holds the subscript back."""
    rows = list(zip(sizes_of(builder, x), axes, strict=True))
    for size, axis in rows:
        if size not in (1, sizes[axis]):
            fits = builder.arith.ori(*(compared(builder, "eq", size, other) for other in (1, sizes[axis])))
            builder.cf.assert_(fits, msg=MISMATCH)

    def subscript(i: Value, size: Size) -> Size:
        if isinstance(size, int):
            return 0 if size == 1 else i
        result: Value = builder.arith.minsi(i, exactly(builder, "subi", size, 1))
        return result

    def source(at: Values) -> Value:
        return element(builder, x, [subscript(at[axis], size) for size, axis in rows])

    return generated(builder, type, sizes, source)


def _permuted(builder: Rewriter, x: Value, order: Sequence[int], type: Type) -> Value:
    subscripts = [Dim(order.index(axis)) for axis in range(len(order))]
    return computed(builder, type, [x], [indexing(len(order), subscripts)], _same)


def swapped(builder: Rewriter, x: Value, axis: int = -2) -> Value:
    """With this axis and the last one exchanged."""
    type, order = shaped(x), [*range(shaped(x).rank)]
    order[axis], order[-1] = order[-1], order[axis]
    if order == sorted(order):
        return x
    return _permuted(builder, x, order, type.with_shape([type.shape[each] for each in order]))


def _transpose(builder: Rewriter, op: Op) -> Value:
    return _permuted(builder, op.operands[0], op["permutation"], op.result.type)


def reverse(builder: Rewriter, x: Value, axes: Sequence[int]) -> Value:
    type, sizes = shaped(x), sizes_of(builder, x)
    if type.is_static:
        rows = enumerate(zip(dims(type.rank), type.static_shape, strict=True))
        subscripts = [size - 1 - i if axis in axes else i for axis, (i, size) in rows]
        return computed(builder, type, [x], [indexing(type.rank, subscripts)], _same)

    def source(at: Values) -> Value:
        mirrored = {axis: affine(builder, lambda size, i: size - 1 - i, sizes[axis], at[axis]) for axis in axes}
        return element(builder, x, [mirrored.get(axis, i) for axis, i in enumerate(at)])

    return generated(builder, type, sizes, source)


def _reverse(builder: Rewriter, op: Op) -> Value:
    return cast_to(builder, reverse(builder, op.operands[0], op["dimensions"]), op.result.type)


# Reshapes.


def _reshape(builder: Rewriter, op: Op) -> Value:
    x, type, sizes = op.operands[0], shaped(op.result), stated_sizes(builder, op)
    if shaped(x).is_static and type.is_static and shaped(x).size == type.size:
        return _regrouped(builder, x, type)
    shape = builder.tensor.from_elements(
        [as_value(builder, size) for size in sizes], results=TensorType((type.rank,), index)
    )
    return builder.create("tensor.reshape", [x, shape], results=type).result


def _regrouped(builder: Rewriter, x: Value, type: ShapedType) -> Value:
    """Merges runs of axes until it reaches a shape that both can be split from, and splits that."""
    old, new = shaped(x).static_shape, type.static_shape
    if old == new:
        return x
    if (number := splat_of(builder, x)) is not None:
        return splat(builder, number, type, new)
    ends = sorted(set(accumulate(old, mul)) & set(accumulate(new, mul)) - {1})
    common = tuple(end // start for start, end in zip([1, *ends], ends, strict=False))
    if common != old:
        x = builder.tensor.collapse_shape(x, reassociation=_runs(old, ends), results=type.with_shape(common))
    if common != new:
        x = builder.tensor.expand_shape(x, reassociation=_runs(new, ends), static_output_shape=new, results=type)
    return x


def _runs(shape: Sequence[int], ends: Sequence[int]) -> list[list[int]]:
    """The axes, in groups that end where the product of the sizes so far is one of `ends`."""
    products = list(accumulate(shape, mul))
    runs = groupby(range(len(shape)), lambda axis: bisect_left(ends, products[axis]))
    return [list(axes) for _, axes in runs] if ends else []


# Slices.


def _slice(builder: Rewriter, op: Op) -> Value:
    require_static(op)
    type = shaped(op.result)
    return boxed(
        builder, "tensor.extract_slice", op.operands, type, op["start_indices"], type.static_shape, op["strides"]
    )


def _window(builder: Rewriter, whole: Value, part: Value, starts: Values) -> list[Sequence[Size]]:
    sizes, offsets = sizes_of(builder, part), []
    for start, limit, size in zip(starts, sizes_of(builder, whole), sizes, strict=True):
        if isinstance(last := exactly(builder, "subi", limit, size), Value):
            builder.cf.assert_(compared(builder, "sge", last, 0), msg="a slice is larger than its tensor")
        offsets.append(clamped(builder, index_in(builder, start), last))
    return [offsets, sizes, [1] * len(sizes)]


def _real_dynamic_slice(builder: Rewriter, op: Op) -> Value:
    x, (starts, limits, strides) = op.operands[0], (listed_sizes(builder, each) for each in op.operands[1:])

    def count(start: Size, limit: Size, stride: Size) -> Size:
        span = exactly(builder, "subi", limit, start)
        return span if stride == 1 else builder.arith.ceildivsi(as_value(builder, span), as_value(builder, stride))

    def source(at: Values) -> Value:
        steps = [exactly(builder, "muli", i, stride) for i, stride in zip(at, strides, strict=True)]
        return element(builder, x, [exactly(builder, "addi", *pair) for pair in zip(steps, starts, strict=True)])

    return generated(builder, op.result.type, [*map(count, starts, limits, strides)], source)


def _dynamic_slice(builder: Rewriter, op: Op) -> Value:
    if not shaped(op.result).is_static:
        require_static(op)
    x, *starts = op.operands
    return boxed(builder, "tensor.extract_slice", [x], shaped(op.result), *_window(builder, x, op.result, starts))


def _dynamic_update_slice(builder: Rewriter, op: Op) -> Value:
    x, update, *starts = op.operands
    if 0 in shaped(update).shape:
        return x
    return boxed(builder, "tensor.insert_slice", [update, x], shaped(x), *_window(builder, x, update, starts))


def _concatenate(builder: Rewriter, op: Op) -> Value:
    made = _rolled(builder, op) or builder.tensor.concat(op.operands, dim=op["dimension"])
    return cast_to(builder, made, op.result.type)


def _rolled(builder: Rewriter, op: Op) -> Value | None:
    """If it joins a tensor's end to its start, and moves whole rows, a choice of subscript will do without a copy."""
    type, axis, parts = shaped(op.result), op["dimension"], [*map(builder.definition, op.operands)]
    slices = [part for part in parts if part and part.name == "tensor.extract_slice" and len(part.operands) == 1]
    if not (len(parts) == len(slices) == 2 and type.is_static and math.prod(type.static_shape[axis + 1 :]) >= _ROW):
        return None
    x, shift, size = slices[0].operands[0], shaped(op.operands[0]).static_shape[axis], type.static_shape[axis]
    places = [(part.operands[0], [*part["static_offsets"]], {*part["static_strides"]}) for part in slices]
    offsets = [(size - shift) * (each == axis) for each in range(type.rank)]
    if x.type is not type or places != [(x, offsets, {1}), (x, [0] * type.rank, {1})]:
        return None

    def source(at: Values) -> Value:
        sides = [exactly(builder, "addi", at[axis], step) for step in (size - shift, -shift)]
        i = builder.arith.select(compared(builder, "slt", at[axis], shift), *sides)
        return element(builder, x, [*at[:axis], i, *at[axis + 1 :]])

    return generated(builder, type, type.static_shape, source)


# Padding.


def padded(builder: Rewriter, x: Value, pads: Pads, filler: Callable[[], Value]) -> Value:
    """`tensor.pad` can neither put fillers between elements nor drop any."""
    if not any(map(any, pads)):
        return x
    shape = shaped(x).static_shape
    rows = zip(shape, pads, strict=True)
    sizes = [max(low + size + max(size - 1, 0) * between + high, 0) for size, (low, high, between) in rows]
    type, (lows, highs, betweens) = shaped(x).with_shape(sizes), zip(*pads, strict=True)
    if 0 in shape:
        return filled(builder, empty(builder, type, sizes), filler())
    if not any(betweens) and min(lows + highs) >= 0:
        region = builder.region([index] * len(shape), lambda *at: filler(), "tensor.yield")
        result: Value = builder.tensor.pad(x, static_low=lows, static_high=highs, region=region, results=type)
        return result
    return with_fillers(builder, type, shape, pads, lambda at: element(builder, x, at), lambda at: filler())


def _pad(builder: Rewriter, op: Op) -> Value:
    require_static(op)
    return padded(builder, op.operands[0], paddings(op), lambda: element(builder, op.operands[1]))


def _dynamic_pad(builder: Rewriter, op: Op) -> Value:
    (x, filler), (lows, highs, betweens) = op.operands[:2], (listed_sizes(builder, each) for each in op.operands[2:])
    pads = [(low, high, n) for low, high, n in zip(lows, highs, betweens, strict=True) if isinstance(n, int)]
    if len(pads) < len(lows):
        raise UnsupportedError("needs a constant number of fillers between its elements to become loops.")
    source, sizes = partial(element, builder, x), sizes_of(builder, x)
    return with_fillers(builder, op.result.type, sizes, pads, source, lambda at: element(builder, filler))


RULES: dict[str, TensorRule] = {
    "stablehlo.broadcast": lambda builder, op: _broadcast(builder, modern_form(op)),
    "stablehlo.broadcast_in_dim": _broadcast,
    "stablehlo.concatenate": _concatenate,
    "stablehlo.dynamic_broadcast_in_dim": _broadcast,
    "stablehlo.dynamic_pad": _dynamic_pad,
    "stablehlo.dynamic_reshape": _reshape,
    "stablehlo.dynamic_slice": _dynamic_slice,
    "stablehlo.dynamic_update_slice": _dynamic_update_slice,
    "stablehlo.pad": _pad,
    "stablehlo.real_dynamic_slice": _real_dynamic_slice,
    "stablehlo.reshape": _reshape,
    "stablehlo.reverse": _reverse,
    "stablehlo.slice": _slice,
    "stablehlo.transpose": _transpose,
}
