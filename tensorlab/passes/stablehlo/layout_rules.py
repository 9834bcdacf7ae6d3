"""Rules that fold transposes, reshapes, slices and broadcasts into each other. All are exact."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import mul

from tensorlab.dialects.stablehlo.checks import shape_of, type_of
from tensorlab.dialects.stablehlo.layout import PADDINGS
from tensorlab.ir import Builder, Op, Type, Value
from tensorlab.passes.stablehlo.guards import where_sizes_are_known
from tensorlab.rewrite import Rewriter, rule

Dims = Sequence[int]


def ranges_of(slice: Op) -> list[range]:
    return list(map(range, slice["start_indices"], slice["limit_indices"], slice["strides"]))


def sliced(x: Value, ranges: Iterable[range], builder: Builder) -> Value:
    tight = [range(each[0], each[-1] + 1, each.step if len(each) > 1 else 1) if each else range(0) for each in ranges]
    if tuple(map(len, tight)) == shape_of(x):
        return x
    value: Value = builder.stablehlo.slice(
        x,
        start_indices=[each.start for each in tight],
        limit_indices=[each.stop for each in tight],
        strides=[each.step for each in tight],
    )
    return value


def sliced_along(x: Value, dim: int, positions: range, builder: Builder) -> Value:
    return sliced(x, [positions if at == dim else range(size) for at, size in enumerate(shape_of(x))], builder)


def padded(x: Value, fill: Value, edges: Sequence[tuple[int, int, int]], builder: Builder) -> Value:
    """`edges` has the low, the high and the interior padding of each dimension."""
    if not any(map(any, edges)):
        return x
    value: Value = builder.stablehlo.pad(x, fill, **dict(zip(PADDINGS.values(), zip(*edges, strict=True), strict=True)))
    return value


def reshaped(x: Value, shape: Iterable[int], builder: Builder) -> Value:
    type = type_of(x).with_shape(shape)
    return x if type is x.type else builder.stablehlo.reshape(x, results=type)


def transposed(x: Value, permutation: Dims, builder: Builder) -> Value:
    return x if list(permutation) == sorted(permutation) else builder.stablehlo.transpose(x, permutation=permutation)


def surviving_dimensions(before: Dims, after: Dims) -> dict[int, int]:
    """Where a reshape puts the dimensions that it neither splits nor merges, those of size 1 apart."""

    def places(shape: Dims) -> dict[tuple[int, int], int]:
        outer_sizes = accumulate(shape, mul, initial=1)
        return {place: dim for dim, place in enumerate(zip(outer_sizes, shape, strict=False)) if place[1] > 1}

    found = places(after) if all(before) else {}
    return {dim: found[place] for place, dim in places(before).items() if place in found}


def without_unit_dimensions(x: Value, dims: Dims) -> dict[int, int]:
    """For a broadcast of `x` along `dims`: the size of each dimension of the result along which it varies."""
    return {dim: size for dim, size in zip(dims, shape_of(x), strict=True) if size != 1}


def broadcast_to(x: Value, dims: Iterable[int], type: Type, builder: Builder) -> Value:
    value: Value = builder.stablehlo.broadcast_in_dim(x, broadcast_dimensions=list(dims), results=type)
    return value


@rule("stablehlo.transpose(x, permutation=permutation)")
def transpose_of_unit_dimensions(x: Value, permutation: Dims, op: Op, builder: Rewriter) -> Value | None:
    moved = [dim for dim in permutation if shape_of(x)[dim] != 1]
    return reshaped(x, shape_of(op.result), builder) if moved == sorted(moved) else None


@rule("stablehlo.transpose(stablehlo.broadcast_in_dim(x, broadcast_dimensions=dims), permutation=permutation)")
def transpose_of_broadcast(x: Value, dims: Dims, permutation: Dims, op: Op, builder: Rewriter) -> Value | None:
    return broadcast_to(x, map(permutation.index, dims), op.result.type, builder)


@rule("stablehlo.broadcast_in_dim(stablehlo.transpose(x, permutation=permutation), broadcast_dimensions=dims)")
def broadcast_of_transpose(x: Value, permutation: Dims, dims: Dims, op: Op, builder: Rewriter) -> Value | None:
    return broadcast_to(x, (dim for _, dim in sorted(zip(permutation, dims, strict=True))), op.result.type, builder)


@rule("stablehlo.reshape(stablehlo.broadcast_in_dim(x, broadcast_dimensions=dims))")
def reshape_of_broadcast(x: Value, dims: Dims, op: Op, builder: Rewriter) -> Value | None:
    """The reshape regroups only dimensions along which nothing varies."""
    varying = without_unit_dimensions(x, dims)
    places = surviving_dimensions(shape_of(op["operand"]), shape_of(op.result))
    if not varying.keys() <= places.keys():
        return None
    return broadcast_to(
        reshaped(x, varying.values(), builder), map(places.__getitem__, varying), op.result.type, builder
    )


@rule("stablehlo.broadcast_in_dim(stablehlo.reshape(x), broadcast_dimensions=dims)")
def broadcast_of_reshape(x: Value, dims: Dims, op: Op, builder: Rewriter) -> Value | None:
    """The reshape only adds dimensions of size 1."""
    varying = without_unit_dimensions(op["operand"], dims)
    return broadcast_to(x, varying, op.result.type, builder) if tuple(varying.values()) == shape_of(x) else None


@rule("stablehlo.slice(stablehlo.slice(x, start_indices=starts, limit_indices=limits, strides=strides))")
def slice_of_slice(x: Value, starts: Dims, limits: Dims, strides: Dims, op: Op, builder: Rewriter) -> Value | None:
    pairs = zip(map(range, starts, limits, strides), ranges_of(op), strict=True)
    return sliced(x, (first[then.start : then.stop : then.step] for first, then in pairs), builder)


@rule("stablehlo.slice(stablehlo.broadcast_in_dim(x, broadcast_dimensions=dims))")
def slice_of_broadcast(x: Value, dims: Dims, op: Op, builder: Rewriter) -> Value | None:
    ranges = [range(1) if size == 1 else ranges_of(op)[dim] for dim, size in zip(dims, shape_of(x), strict=True)]
    return broadcast_to(sliced(x, ranges, builder), dims, op.result.type, builder)


@rule("stablehlo.slice(stablehlo.transpose(x, permutation=permutation))")
def slice_of_transpose(x: Value, permutation: Dims, op: Op, builder: Rewriter) -> Value | None:
    if builder.uses(op["operand"]) > 1:
        return None
    ranges = [ranges_of(op)[permutation.index(dim)] for dim in range(len(permutation))]
    return transposed(sliced(x, ranges, builder), permutation, builder)


@rule("stablehlo.slice(stablehlo.concatenate(*parts, dimension=axis))")
def slice_of_concatenate(parts: Sequence[Value], axis: int, op: Op, builder: Rewriter) -> Value | None:
    """The slice lies within one part."""
    ranges = ranges_of(op)
    for part in parts:
        wanted, size = ranges[axis], shape_of(part)[axis]
        if wanted and wanted[0] >= 0 and wanted[-1] < size:
            return sliced(part, ranges, builder)
        ranges[axis] = range(wanted.start - size, wanted.stop - size, wanted.step)
    return None


RULES = where_sizes_are_known(
    [
        transpose_of_unit_dimensions,
        transpose_of_broadcast,
        broadcast_of_transpose,
        reshape_of_broadcast,
        broadcast_of_reshape,
        slice_of_slice,
        slice_of_broadcast,
        slice_of_transpose,
        slice_of_concatenate,
    ]
)
