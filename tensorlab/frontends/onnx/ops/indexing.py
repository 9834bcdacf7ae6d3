"""Reading and updating at indices, and the masks and rearrangements that a shape alone decides."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from jax import lax

from tensorlab.frontends.networks.indexing import from_front, gather, scatter, scatter_nd, take
from tensorlab.frontends.networks.staged import Staged, concatenate, where
from tensorlab.frontends.networks.windows import pad
from tensorlab.frontends.onnx.files import dtype_of
from tensorlab.frontends.onnx.table import Node, require_rank, row
from tensorlab.ir import UnsupportedError, require


def _places(x: Staged, axis: int) -> Staged:
    """0, 1, 2, ... along one axis of x."""
    return Staged(x.graph, np.arange(x.length(axis))).along(axis, x.ndim)


def _updated(update: Callable[..., Staged], x: Staged, values: Staged, reduction: str) -> Staged:
    """`update(x, values, kind)` scatters. A mean includes what x held, and is rounded down for integers."""
    if reduction in ("none", "add", "mul", "min", "max"):
        return update(x, values, "assign" if reduction == "none" else reduction)
    if reduction != "mean":
        raise UnsupportedError(f"there is no reduction '{reduction}'.")
    wide = x.widened() if x.is_float else x.astype(np.int64)
    sums = update(wide, values.astype(wide.dtype), "add")
    counts = update(*(x.graph.full(each.shape, 1, wide.dtype) for each in (x, values)), "add")
    return ((sums if x.is_float else sums - sums % counts) / counts).astype(x.dtype)


@row("GatherElements")
def _gather_elements(node: Node, x: Staged, indices: Staged, *, axis: int) -> Staged:
    require_rank(x.ndim, indices=indices)
    return gather(x, from_front(indices, x.length(axis)), axis)


@row("ScatterElements", "Scatter")
def _scatter_elements(
    node: Node, x: Staged, indices: Staged, values: Staged, *, axis: int, reduction: str = "none"
) -> Staged:
    require_rank(x.ndim, indices=indices)
    require(values.shape == indices.shape, "its updates must have the shape of its indices.")
    indices = from_front(indices, x.length(axis))
    return _updated(lambda x, values, kind: scatter(x, indices, values, axis, kind), x, values, reduction)


@row("GatherND")
def _gather_nd(node: Node, x: Staged, indices: Staged, *, batch_dims: int = 0) -> Staged:
    *points, depth = indices.shape
    require(batch_dims + depth <= x.ndim, f"its indices have too many coordinates for the shape {list(x.shape)}.")
    batch = [_places(indices, axis).expand((*points, 1)) for axis in range(batch_dims)]
    return x.apply("gather_nd", concatenate([*batch, from_front(indices, x.shape[batch_dims:][:depth])], -1))


@row("ScatterND")
def _scatter_nd(node: Node, x: Staged, indices: Staged, values: Staged, *, reduction: str = "none") -> Staged:
    fits = indices.ndim and values.shape == indices.shape[:-1] + x.shape[indices.shape[-1] :]
    require(fits and indices.shape[-1] <= x.ndim, "the shapes of its data, indices and updates do not fit together.")
    indices = from_front(indices, x.shape[: indices.shape[-1]])
    return _updated(lambda x, values, kind: scatter_nd(x, indices, values, kind), x, values, reduction)


@row("TensorScatter")
def _write_cache(
    node: Node, cache: Staged, update: Staged, starts: Staged | None = None, *, axis: int, mode: str
) -> Staged:
    places = _places(update, axis) + (0 if starts is None else starts.along(0, update.ndim))
    places = places % cache.shape[axis] if mode == "circular" else places
    return scatter(cache, places.expand(update.shape), update, axis)


@row("ReverseSequence")
def _reverse_sequence(node: Node, x: Staged, lengths: Staged, *, batch_axis: int, time_axis: int) -> Staged:
    times, lengths = _places(x, time_axis), lengths.along(batch_axis, x.ndim)
    return gather(x, where(times < lengths, lengths - 1 - times, times).expand(x.shape), time_axis)


@row("Compress")
def _compress(node: Node, x: Staged, condition: Staged, *, axis: int | None = None) -> Staged:
    kept = x.graph.constant(np.flatnonzero(condition.known("the condition, and so the result's shape,")))
    return take(x.reshape([x.size]) if axis is None else x, kept, axis or 0)


@row("NonZero")
def _non_zero(node: Node, x: Staged) -> Staged:
    return node.graph.constant(np.argwhere(x.known("the shape of its result")).T, np.int64)


@row("Unique", "NonMaxSuppression")
def _of_unknown_size(node: Node, *inputs: Any, **attributes: Any) -> Staged:
    raise UnsupportedError("the shape of its result depends on the inputs, but must be known at import.")


@row("OneHot")
def _one_hot(node: Node, indices: Staged, depth: Staged, values: Staged, *, axis: int) -> Staged:
    count = int(depth.known("the depth").item())
    wanted = from_front(indices.astype(np.int64), count).unsqueeze(axis)
    return where(wanted == indices.graph.constant(np.arange(count)).along(axis, wanted.ndim), values[1], values[0])


@row("Trilu")
def _triangle(node: Node, x: Staged, k: Staged | None = None, *, upper: int) -> Staged:
    diagonals, k = _places(x, -1) - _places(x, -2), x.graph.constant(0 if k is None else k)
    return where(diagonals >= k if upper else diagonals <= k, x, x.graph.constant(0, x.dtype))


@row("EyeLike")
def _eye_like(node: Node, x: Staged, *, k: int, dtype: int | None = None) -> Staged:
    return (_places(x, 1) - _places(x, 0) == k).astype(dtype_of(dtype) if dtype else x.dtype)


@row("Tile")
def _tile(node: Node, x: Staged, repeats: Any) -> Staged:
    for axis, times in enumerate(node.ints(repeats, "the number of repeats")):
        if x.length(axis) == 1:
            x = x.expand((*x.shape[:axis], times, *x.shape[axis + 1 :]))
        elif times != 1:
            x = x.apply("repeat", axis, times)
    return x


@row("Pad")
def _pad(node: Node, x: Staged, pads: Any, value: Any = None, axes: Any = None, *, mode: str) -> Staged:
    pads, axes = node.ints(pads, "the padding"), range(x.ndim) if axes is None else node.ints(axes, "the axes")
    require(len(pads) == 2 * len(axes), f"it needs two numbers for each of {len(axes)} axes, not {pads}.")
    if mode not in ("constant", "reflect", "edge", "wrap"):
        raise UnsupportedError(f"there is no mode '{mode}'.")
    edges = {x.axis(axis): (pads[at], pads[at + len(axes)]) for at, axis in enumerate(axes)}
    return pad(x, [edges.get(axis, (0, 0)) for axis in range(x.ndim)], mode, 0 if value is None else value)


@row("DepthToSpace")
def _depth_to_space(node: Node, x: Staged, *, blocksize: int, mode: str = "DCR") -> Staged:
    require_rank(4, input=x)
    batch, channels, height, width = x.shape
    depth = channels // blocksize**2
    if mode == "DCR":
        blocks = x.reshape([batch, blocksize, blocksize, depth, height, width]).permute([0, 3, 4, 1, 5, 2])
    else:
        blocks = x.reshape([batch, depth, blocksize, blocksize, height, width]).permute([0, 1, 4, 2, 5, 3])
    return blocks.reshape([batch, depth, height * blocksize, width * blocksize])


@row("SpaceToDepth")
def _space_to_depth(node: Node, x: Staged, *, blocksize: int, mode: str = "DCR") -> Staged:
    require_rank(4, input=x)
    batch, channels, height, width = x.shape
    blocks = x.reshape([batch, channels, height // blocksize, blocksize, width // blocksize, blocksize])
    blocks = blocks.permute([0, 3, 5, 1, 2, 4] if mode == "DCR" else [0, 1, 3, 5, 2, 4])
    return blocks.reshape([batch, channels * blocksize**2, *blocks.shape[4:]])


@row("BitCast")
def _bit_cast(node: Node, x: Staged, *, to: int) -> Staged:
    """A boolean is a byte that holds 0 or 1."""
    if bool in (x.dtype, dtype := dtype_of(to)):
        return x.astype(dtype)
    return x.traced(lax.bitcast_convert_type, new_dtype=dtype)
