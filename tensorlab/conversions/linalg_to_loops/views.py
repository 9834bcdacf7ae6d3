"""The ops that only choose another element of a tensor. They take no memory, and become subscripts."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from tensorlab.dialects._boxes import box, kept_axes
from tensorlab.dialects._mixed import static_entries
from tensorlab.dialects._shaped import shaped
from tensorlab.ir import Op, Value
from tensorlab.ir.layouts import Descriptor
from tensorlab.loops import Buffer, Expr, Load, as_expr, total
from tensorlab.loops.arithmetic import floordiv, mod, times

Indices = tuple[Expr, ...]
Formula = Callable[[Indices], Expr]


class Tensor(NamedTuple):
    """`at(indices)` is an expression for the element there."""

    shape: Indices
    at: Formula


def tensor_in(buffer: Buffer) -> Tensor:
    return Tensor(buffer.shape, lambda at: Load(buffer, at))


def everywhere(shape: Indices, element: Expr) -> Tensor:
    return Tensor(shape, lambda at: element)


def count_of(sizes: Iterable[Expr]) -> Expr:
    return reduce(times, sizes, as_expr(1))


def in_box(op: Op, part: Value, operands: Sequence[Expr]) -> tuple[Indices, Callable[[Sequence[Expr]], Indices]]:
    """The sizes of a strided slice, and the way from its indices to those of the whole."""
    offsets, sizes, strides = ([*map(as_expr, row)] for row in box(op, operands))
    axes = kept_axes(static_entries(op, "sizes"), shaped(part).shape) or []

    def whole(at: Sequence[Expr]) -> Indices:
        steps = dict(zip(axes, at, strict=True))
        return tuple(offset + times(steps.get(n, as_expr(0)), strides[n]) for n, offset in enumerate(offsets))

    return tuple(sizes[axis] for axis in axes), whole


def reshaped(x: Tensor, shape: Indices) -> Tensor:
    """Dimensions are matched in runs of equal size, so that only those that are merged need a division."""
    old, new = ([size.number for size in each if size.number is not None] for each in (x.shape, shape))
    if len(old + new) < len(x.shape + shape):
        return Tensor(shape, lambda at: x.at(_by_position(x.shape, shape, at)))
    if 0 in new:
        return Tensor(shape, lambda at: x.at((as_expr(0),) * len(old)))
    old_strides, strides = Descriptor.dense(old).strides, Descriptor.dense(new).strides
    boundaries = {1, math.prod(new), *set(old_strides).intersection(strides)}

    def index_on(size: int, stride: int, at: Indices) -> Expr:
        low, high = max(n for n in boundaries if n <= stride), min(n for n in boundaries if n >= stride * size)
        index = floordiv(total((i, step) for i, step in zip(at, strides, strict=True) if low <= step < high), stride)
        return as_expr(0) if size == 1 else index if high == stride * size else mod(index, size)

    return Tensor(shape, lambda at: x.at(tuple(index_on(*pair, at) for pair in zip(old, old_strides, strict=True))))


def _by_position(old_shape: Indices, new_shape: Indices, at: Indices) -> Indices:
    """Axes of size 1, and those that both shapes start with, pair off. The rest go through a flat position."""
    old, new = ([(axis, size) for axis, size in enumerate(each) if size.number != 1] for each in (old_shape, new_shape))
    indices, position = [as_expr(0)] * len(old_shape), as_expr(0)
    for end in 0, -1:
        while old and new and old[end][1] is new[end][1]:
            indices[old.pop(end)[0]] = at[new.pop(end)[0]]
    for axis, size in new:
        position = times(position, size) + at[axis]
    for axis, size in reversed(old):
        indices[axis], position = position if axis == old[0][0] else mod(position, size), floordiv(position, size)
    return tuple(indices)
