"""Reading and updating at indices, which the frameworks let count from the end and `nn` does not."""

from __future__ import annotations

import math

import numpy as np

from tensorlab.frontends.networks.staged import Staged, concatenate, where
from tensorlab.ir.machine import Array


def from_front(indices: Staged, sizes: int | tuple[int, ...]) -> Staged:
    """With several sizes, the last axis of the indices holds a coordinate for each."""
    if indices.dtype.kind == "u":
        return indices
    indices = indices if indices.dtype.itemsize >= 4 else indices.astype(np.int32)
    return where(indices < 0, indices + np.asarray(sizes), indices)


def take(x: Staged, indices: Staged, axis: int) -> Staged:
    """NumPy's `take`, for indices that count from the front."""
    axis = x.axis(axis)
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    if indices.is_known and indices.size:
        first, last = int(indices.held.flat[0]), int(indices.held.flat[-1])
        if first >= 0 and last < x.shape[axis] and np.array_equal(indices.held.ravel(), np.arange(first, last + 1)):
            return x.narrow(axis, first, last + 1).reshape(shape)
    if x.ndim == 2 and axis == 0 and x.is_float and not x.is_known:
        return x.apply("embedding", indices)
    return x.apply("select", indices.reshape([indices.size]), axis).reshape(shape)


def gather(x: Staged, indices: Staged, axis: int) -> Staged:
    """`take_along_axis`, where the indices may cover only the start of the other axes."""
    if not x.ndim or not indices.ndim:
        return gather(x.with_rank(1), indices.with_rank(1), 0).reshape(indices.shape)
    spans = [slice(None if each == x.axis(axis) else size) for each, size in enumerate(indices.shape)]
    return x[tuple(spans)].apply("gather", indices, axis)


def scatter(x: Staged, indices: Staged, values: Staged, axis: int, update: str = "assign") -> Staged:
    """Updates what `gather` reads, with one of the updates of `nn.scatter_nd`."""
    if not x.ndim or not indices.ndim:
        return scatter(x.with_rank(1), indices.with_rank(1), values.with_rank(1), 0, update).reshape(x.shape)
    axis, values = x.axis(axis), values[tuple(map(slice, indices.shape))]
    if update == "add" and all(x.shape[each] == indices.shape[each] for each in range(x.ndim) if each != axis):
        return x.apply("scatter", indices, values, axis)
    grid = [x.graph.constant(each, indices.dtype) for each in np.indices(indices.shape, sparse=True)]
    grid[axis] = indices
    return scatter_nd(x, concatenate([each.expand(indices.shape)[..., None] for each in grid], -1), values, update)


def scatter_nd(x: Staged, indices: Staged, values: Staged, update: str = "assign") -> Staged:
    """As `nn.scatter_nd`, but an index may occur twice. One of the values assigned to it then stays."""
    places = indices.held.reshape(math.prod(indices.shape[:-1]), indices.shape[-1]) if indices.is_known else None
    if update == "add" or (places is not None and len(np.unique(places, axis=0)) == len(places)):
        return x.apply("scatter_nd", indices, values, update)
    method = {"assign": "set", "mul": "multiply"}.get(update, update)
    coordinates = [checked(indices[..., axis], x.shape[axis]) for axis in range(indices.shape[-1])]
    return x.traced(_updated, values, *coordinates, method=method)


def checked(indices: Staged, size: int) -> Staged:
    """The same indices, read from a table, so that one outside `range(size)` is an error. StableHLO would ignore it."""
    return take(indices.graph.constant(np.arange(size, dtype=np.int32)), indices, 0)


def _updated(x: Array, values: Array, *coordinates: Array, method: str) -> Array:
    return getattr(x.at[coordinates], method)(values)
