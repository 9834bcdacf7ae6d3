"""A tensor as a formula for its elements, and the ops that only choose another element of their operand."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from tensorlab.conversions.stablehlo_to_affine.scalars import converted, literal, subscript
from tensorlab.dialects._boxes import box, kept_axes
from tensorlab.dialects._mixed import DYNAMIC
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.stablehlo.checks import without
from tensorlab.dialects.stablehlo.indexing import Indexing
from tensorlab.ir import IntegerType, Op, Value, i64
from tensorlab.loops import Buffer, Expr, Load, as_expr, total
from tensorlab.loops.arithmetic import all_of, apply, choice, compare, floordiv, maximum, minimum, mod, times

Indices = tuple[Expr, ...]
Extent = int | Expr
Shape = tuple[Extent, ...]
Formula = Callable[[Indices], Expr]


class Tensor(NamedTuple):
    """It takes no memory: `at(indices)` is an expression for the element there."""

    shape: Shape
    at: Formula
    is_cheap: bool = True
    """Whether an element costs so little that it can be found again for each use."""
    buffer: Buffer | None = None
    """The buffer that holds exactly this tensor, if one does."""


def sizes_of(sizes: Iterable[Expr]) -> Shape:
    return tuple(size if size.number is None else size.number for size in sizes)


def count_of(sizes: Iterable[Extent]) -> Expr:
    return reduce(times, map(as_expr, sizes), as_expr(1))


def tensor_in(buffer: Buffer) -> Tensor:
    return Tensor(sizes_of(buffer.shape), lambda at: Load(buffer, at), buffer=buffer)


def everywhere(element: Expr) -> Formula:
    return lambda at: element


def _broadcast(op: Op, x: Tensor, wanted: Tensor) -> Formula:
    """A size that may turn out to be 1 holds the subscript back."""

    def index_on(axis: int, size: Extent, at: Indices) -> Expr:
        return as_expr(0) if size == 1 else at[axis] if size == wanted.shape[axis] else minimum(at[axis], size - 1)

    pairs = list(zip(op["broadcast_dimensions"], x.shape, strict=True))
    return lambda at: x.at(tuple(index_on(*pair, at) for pair in pairs))


def _dynamic_reshape(x: Tensor, wanted: Tensor) -> Formula:
    """Axes of size 1 come and go for free. Otherwise the subscripts go through the position in a flat array."""
    old, new = ([(axis, size) for axis, size in enumerate(each.shape) if size != 1] for each in (x, wanted))

    def formula(at: Indices) -> Expr:
        indices, position = [as_expr(0)] * len(x.shape), as_expr(0)
        if [size for _, size in old] == [size for _, size in new]:
            for (axis, _), (other, _) in zip(old, new, strict=True):
                indices[axis] = at[other]
            return x.at(tuple(indices))
        for axis, size in new:
            position = times(position, as_expr(size)) + at[axis]
        for axis, size in reversed(old):
            indices[axis], position = position if axis == old[0][0] else mod(position, size), floordiv(position, size)
        return x.at(tuple(indices))

    return formula


def _transpose(op: Op, x: Tensor) -> Formula:
    return lambda at: x.at(tuple(at[op["permutation"].index(axis)] for axis in range(len(at))))


def _reshape(op: Op, x: Tensor, wanted: Tensor) -> Formula:
    """Dimensions are matched in runs of equal size, so that only those that are merged need a division."""
    old, new = ([size for size in each.shape if isinstance(size, int)] for each in (x, wanted))
    if len(old + new) < len(x.shape + wanted.shape):
        return _dynamic_reshape(x, wanted)
    old_strides, strides = ([math.prod(shape[axis + 1 :]) for axis in range(len(shape))] for shape in (old, new))
    boundaries = {1, math.prod(new), *set(old_strides).intersection(strides)}

    def index_on(size: int, stride: int, at: Indices) -> Expr:
        low, high = max(n for n in boundaries if n <= stride), min(n for n in boundaries if n >= stride * size)
        index = floordiv(total((i, step) for i, step in zip(at, strides, strict=True) if low <= step < high), stride)
        return as_expr(0) if size == 1 else index if high == stride * size else mod(index, size)

    return lambda at: x.at(tuple(index_on(*pair, at) for pair in zip(old, old_strides, strict=True)))


def _slice(op: Op, x: Tensor) -> Formula:
    rows = list(zip(op["start_indices"], op["strides"], strict=True))
    return lambda at: x.at(tuple(i * stride + start for i, (start, stride) in zip(at, rows, strict=True)))


def _reverse(op: Op, x: Tensor) -> Formula:
    return lambda at: x.at(tuple(x.shape[n] - 1 - i if n in op["dimensions"] else i for n, i in enumerate(at)))


def _iota(op: Op) -> Formula:
    type = op.result.type.scalar

    def formula(at: Indices) -> Expr:
        is_direct = isinstance(type, IntegerType) and not type.sign
        return converted(apply("arith.index_cast", at[op["iota_dimension"]], type=type if is_direct else i64), type)

    return formula


def padded(x: Tensor, at: Sequence[Expr], pads: Sequence[tuple[int, int, int]], filler: Expr) -> Expr:
    """An element of `x` with, on each axis, so many fillers before it, after it and between its elements."""
    if 0 in x.shape:
        return filler
    tests, indices = [], []
    for index, size, (low, high, between) in zip(at, x.shape, pads, strict=True):
        shifted = index - low
        tests += [compare("sge", shifted, 0)] * (low > 0)
        tests += [compare("sle", shifted, (size - 1) * (between + 1))] * (high > 0)
        tests += [compare("eq", mod(shifted, between + 1), 0)] * (between > 0)
        indices.append(floordiv(shifted, between + 1))
    return choice(all_of(tests), x.at(tuple(indices)), filler)


def _pad(op: Op, x: Tensor, filler: Tensor) -> Formula:
    pads = list(zip(op["edge_padding_low"], op["edge_padding_high"], op["interior_padding"], strict=True))
    return lambda at: padded(x, at, pads, filler.at(()))


def clamped(start: Expr, whole: Extent, part: Extent) -> Expr:
    return maximum(minimum(subscript(start), whole - part), 0)


def _dynamic_slice(op: Op, x: Tensor, *starts: Tensor) -> Formula:
    offsets = [clamped(start.at(()), *sizes) for start, *sizes in zip(starts, x.shape, op["slice_sizes"], strict=True)]
    return lambda at: x.at(tuple(i + offset for i, offset in zip(at, offsets, strict=True)))


def in_window(dims: Indexing, starts: Tensor, at: Indices, rank: int) -> tuple[dict[int, Expr], list[Expr]]:
    """For an element of a gather or a scatter: its window's start on each indexed axis, and its other offsets."""
    batch, offsets = [i for axis, i in enumerate(at) if axis not in dims.window], [as_expr(0)] * rank
    for axis, other in zip(dims.operand_batch, dims.indices_batch, strict=True):
        offsets[axis] = batch[other - (other > dims.vector)]
    for axis, other in zip(without(range(rank), dims.collapsed + dims.operand_batch), dims.window, strict=True):
        offsets[axis] = at[other]

    def start(number: int) -> Expr:
        return starts.at((*batch[: dims.vector], as_expr(number), *batch[dims.vector :])[: len(starts.shape)])

    return {axis: start(number) for number, axis in enumerate(dims.indexed)}, offsets


def _gather(op: Op, x: Tensor, indices: Tensor) -> Formula:
    dims = Indexing(*op["dimension_numbers"].values())

    def formula(at: Indices) -> Expr:
        starts, where = in_window(dims, indices, at, len(x.shape))
        for axis, start in starts.items():
            where[axis] = clamped(start, x.shape[axis], op["slice_sizes"][axis]) + where[axis]
        return x.at(tuple(where))

    return formula


def in_box(op: Op, part: Value, operands: Sequence[Tensor]) -> tuple[Indices, Callable[[Indices], Indices]]:
    """The sizes of a strided slice, and the way from its indices to those of the whole."""
    offsets, sizes, strides = ([*map(as_expr, row)] for row in box(op, [each.at(()) for each in operands]))
    axes = kept_axes(tuple(None if size == DYNAMIC else size for size in op["static_sizes"]), shaped(part).shape) or []

    def whole(at: Indices) -> Indices:
        steps = dict(zip(axes, at, strict=True))
        return tuple(offset + times(steps.get(n, as_expr(0)), strides[n]) for n, offset in enumerate(offsets))

    return tuple(sizes[axis] for axis in axes), whole


def _extract_slice(op: Op, x: Tensor, *operands: Tensor) -> Formula:
    _, whole = in_box(op, op.result, operands)
    return lambda at: x.at(whole(at))


RULES: dict[str, Callable[..., Formula]] = {
    "stablehlo.broadcast_in_dim": _broadcast,
    "stablehlo.dynamic_broadcast_in_dim": _broadcast,
    "stablehlo.dynamic_reshape": _reshape,
    "stablehlo.dynamic_slice": _dynamic_slice,
    "stablehlo.gather": _gather,
    "stablehlo.iota": _iota,
    "stablehlo.pad": _pad,
    "stablehlo.reshape": _reshape,
    "stablehlo.reverse": _reverse,
    "stablehlo.slice": _slice,
    "stablehlo.transpose": _transpose,
    "tensor.cast": lambda op, x: x.at,
    "tensor.empty": lambda op: everywhere(literal(0, op.result.type.scalar)),
    "tensor.extract_slice": _extract_slice,
    "tensor.reshape": _reshape,
    "tensor.splat": lambda op, x: everywhere(x.at(())),
}
"""`rule(op, *tensors)`, where a scalar operand is a tensor without dimensions."""
