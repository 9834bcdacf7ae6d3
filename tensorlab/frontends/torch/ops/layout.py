"""The ops that make tensors, copy them, or rearrange their elements."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from jax import lax

from tensorlab.frontends.networks.indexing import take
from tensorlab.frontends.networks.staged import Staged, concatenate, stack, where
from tensorlab.frontends.torch.ops.table import Result, op, ops

_COPIES = "alias clone contiguous to _to_copy type_as lift_fresh lift_fresh_copy resolve_conj"
_RESHAPES = "view view_as reshape reshape_as _unsafe_view flatten unflatten ravel squeeze unsqueeze"
_BLANKS = "empty empty_like new_empty empty_strided new_empty_strided empty_permuted"


def _lower_triangle(x: Staged, offset: int) -> Staged:
    mask: Staged = x.graph.constant(np.tri(x.shape[-2], x.shape[-1], offset, bool))
    return mask


ops(
    {
        f"zeros zeros_like new_zeros zero {_BLANKS}": lambda *_, y: y.full(0),
        "ones ones_like new_ones": lambda *_, y: y.full(1),
        "full full_like fill copy": lambda _, value, *rest, y: y.full(value),
        "new_full": lambda x, _, value, *rest, y: y.full(value),
        "scalar_tensor": lambda value, *_, y: y.full(value),
        "arange.default": lambda *_, y: _arange(0, 1, y),
        "arange.start": lambda start, *_, y: _arange(start, 1, y),
        "arange.start_step": lambda start, end, step, *_, y: _arange(start, step, y),
        "eye": lambda *_, y: y.cast(np.eye(*y.shape, dtype=np.bool_)),
        _COPIES: lambda x, *_: x,
        "detach": lambda x: x.graph.without_gradient(x),
        _RESHAPES: lambda x, *_, y: x.reshape(y.shape),
        "expand expand_as broadcast_to": lambda x, *_, y: x.expand(y.shape),
        "permute": lambda x, axes: x.permute(axes),
        "t numpy_T": lambda x: x.permute(range(x.ndim)[::-1]),
        "flip": lambda x, axes: x.flip(axes) if axes and x.ndim else x,
        "slice": lambda x, axis, start, stop, step: x.narrow(axis, start, stop, step),
        "select": lambda x, axis, at: x[(slice(None),) * x.axis(axis) + (at,)],
        "unbind": lambda x, axis: [x.narrow(axis, at, at + 1).squeeze(axis) for at in range(x.shape[axis])],
        "unfold": lambda x, axis, size, step: x.unfold(axis, size, step) if x.ndim and size else NotImplemented,
        "tril": lambda x, offset: where(_lower_triangle(x, offset), x, x.dtype.type(0)),
        "triu": lambda x, offset: where(_lower_triangle(x, offset - 1), x.dtype.type(0), x),
        "prims.convert_element_type prims.view_of prims.clone": lambda x, *_: x,
        "prims.collapse_view prims.split_dim prims.squeeze prims.reshape": lambda x, *_, y: x.reshape(y.shape),
        "prims.transpose": lambda x, axes: x.permute(axes),
        "prims.iota": lambda count, start, step, *_, y: _arange(start, step, y),
        "sym_size": lambda x, axis: x.shape[axis],
        "item _local_scalar_dense": lambda x: x.held.item() if x.is_known else x.reshape(()),
    }
)
op("stack", promotes=True)(lambda tensors, axis: stack(tensors, axis))


def _arange(start: float, step: float, y: Result) -> Staged:
    start, step = (int(start), int(step)) if y.dtype.kind in "iu" else (start, step)
    return y.cast(start + step * np.arange(*y.shape))


@op("cat concat concatenate", promotes=True)
def _cat(tensors: Sequence[Staged], axis: int) -> Staged:
    """A tensor of shape [0] may stand beside tensors of any shape."""
    parts = [each for each in tensors if each.shape != (0,)]
    return concatenate(parts, axis) if parts else tensors[0]


@op("transpose")
def _transpose(x: Staged, first: int, second: int) -> Staged:
    swap = {x.axis(first): x.axis(second), x.axis(second): x.axis(first)}
    return x.permute(swap.get(axis, axis) for axis in range(x.ndim))


@op("split split_with_sizes unsafe_split")
def _split(x: Staged, sizes: int | Sequence[int], axis: int) -> list[Staged]:
    if isinstance(sizes, int):
        sizes = [sizes] * max(1, -(-x.shape[axis] // max(sizes, 1)))
    return [x.narrow(axis, *ends) for ends in pairwise(accumulate(sizes, initial=0))]


op("chunk")(lambda x, count, axis: _split(x, -(-x.shape[axis] // count) or [0] * count, axis))


@op("repeat")
def _repeat(x: Staged, counts: Sequence[int]) -> Staged:
    x = x.with_rank(len(counts))
    for axis, count in enumerate(counts):
        is_stretch = count == 1 or x.shape[axis] == 1
        shape = (*x.shape[:axis], x.shape[axis] * count, *x.shape[axis + 1 :])
        x = x.expand(shape) if is_stretch else x.repeat(axis, count)
    return x


@op("roll")
def _roll(x: Staged, shifts: Sequence[int], axes: Sequence[int]) -> Staged:
    if not axes:
        return _roll(x.reshape([x.size]), shifts, [0]).reshape(x.shape)
    for shift, axis in zip(shifts, axes, strict=True) if x.size and x.ndim else ():
        cut = -shift % x.shape[axis]
        x = concatenate([x.narrow(axis, cut, None), x.narrow(axis, 0, cut)], axis)
    return x


@op("slice_scatter")
def _slice_scatter(x: Staged, value: Staged, axis: int, start: int | None, stop: int | None, step: int) -> Staged:
    picked, value = range(x.shape[axis])[start:stop:step], value.astype(x.dtype)
    ranges = [*[slice(None)] * x.axis(axis), slice(picked.start, picked.stop, step)]
    return value if len(picked) == x.shape[axis] else x.apply("slice_assign", value, ranges)


@op("select_scatter")
def _select_scatter(x: Staged, value: Staged, axis: int, at: int) -> Staged:
    return _slice_scatter(x, value.unsqueeze(x.axis(axis)), axis, at, at + 1 or None, 1)


@op("diagonal")
def _diagonal(x: Staged, offset: int, first: int, second: int) -> Staged:
    axes = [x.axis(first), x.axis(second)]
    x = x.permute([*(axis for axis in range(x.ndim) if axis not in axes), *axes])
    places = np.arange(count := x.shape[-2] * x.shape[-1]).reshape(x.shape[-2:]).diagonal(offset)
    return take(x.reshape([*x.shape[:-2], count]), x.graph.constant(places), -1)


@op("prims.broadcast_in_dim")
def _broadcast_in_dim(x: Staged, shape: Sequence[int], axes: Sequence[int]) -> Staged:
    sizes = dict(zip(axes, x.shape, strict=True))
    return x.reshape(sizes.get(axis, 1) for axis in range(len(shape))).expand(shape)


@op("view.dtype")
def _bitcast(x: Staged, _: Any, *, y: Result) -> Staged:
    ratio = y.dtype.itemsize // x.dtype.itemsize
    grouped = x.reshape([*y.shape, ratio]) if ratio > 1 else x
    return grouped.traced(lax.bitcast_convert_type, new_dtype=y.dtype).reshape(y.shape)
