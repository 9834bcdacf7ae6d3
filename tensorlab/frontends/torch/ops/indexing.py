"""The ops that read or update elements at given indices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlab.frontends.networks.indexing import checked, from_front, gather, scatter, scatter_nd, take
from tensorlab.frontends.networks.staged import Staged, broadcast_shapes, clamp, stack, where
from tensorlab.frontends.torch.ops.table import Result, op, ops

_UPDATES = {"sum": "add", "add": "add", "prod": "mul", "multiply": "mul", "amax": "max", "amin": "min", None: "assign"}
_SIZE = "the size of its result"

ops(
    {
        "embedding": lambda w, indices, *_: take(w, indices, 0),
        "index_select": lambda x, axis, indices, *, y: take(x.with_rank(1), indices, axis).reshape(y.shape),
        "gather": lambda x, axis, indices, *_, y: gather(x, indices, axis) if indices.size else y.full(0),
        "nonzero": lambda x: x.graph.constant(np.argwhere(x.known(_SIZE))),
        "take": lambda x, indices: take(x.reshape([-1]), from_front(indices, x.size), 0),
        "one_hot": lambda x, count, *, y: checked(x, y.shape[-1])[..., None] == np.arange(y.shape[-1]),
    }
)


@op("scatter")
def _scatter(x: Staged, axis: int, indices: Staged, values: Any, update: str | None = None) -> Staged:
    values = values if isinstance(values, Staged) else x.graph.full(indices.shape, values, x.dtype)
    return scatter(x, indices, values, axis, _UPDATES[update]) if indices.size else x


op("scatter_add")(lambda x, axis, indices, values: _scatter(x, axis, indices, values, "add"))


@op("scatter_reduce")
def _scatter_reduce(x: Staged, axis: int, indices: Staged, values: Staged, update: str, includes_x: bool) -> Staged:
    if not includes_x:
        is_extreme = update in ("amax", "amin")
        x = _scatter(x, axis, indices, values if is_extreme else int(update == "prod"))
    if update != "mean":
        return _scatter(x, axis, indices, values, update)
    counts = _scatter(x.graph.full(x.shape, includes_x, x.dtype), axis, indices, 1, "add")
    total, counts = _scatter(x, axis, indices, values, "add"), where(counts == 0, 1, counts)
    return total / counts if x.is_float else (total - total % counts) / counts


def _by_axis(x: Staged, subscripts: Sequence[Staged | None]) -> dict[int, Staged]:
    """The indices for each axis that has some. A mask stands for those of its true elements."""
    flat: list[Staged | None] = []
    for each in subscripts:
        is_mask = each is not None and each.dtype in (np.bool_, np.uint8)
        flat += map(x.graph.constant, np.nonzero(each.known(_SIZE))) if each is not None and is_mask else [each]
    return {axis: from_front(each, x.shape[axis]) for axis, each in enumerate(flat) if each is not None}


def _coordinates(x: Staged, indices: dict[int, Staged]) -> tuple[list[int], Staged, list[int]]:
    """An order of x's axes with the indexed ones first, the coordinates along those, and PyTorch's order for what
    they pick: in the place of the indexed axes, if those are neighbours."""
    shape, axes = broadcast_shapes(*(each.shape for each in indices.values())), list(indices)
    others = [axis for axis in range(x.ndim) if axis not in indices]
    rank, before = len(shape), axes[0] if axes[-1] - axes[0] < len(axes) else 0
    picked = [*range(rank, rank + before), *range(rank), *range(rank + before, rank + len(others))]
    return axes + others, stack([each.expand(shape) for each in indices.values()], -1), picked


@op("index _unsafe_index")
def _index(x: Staged, subscripts: Sequence[Staged | None]) -> Staged:
    indices = _by_axis(x, subscripts)
    if len(indices) == 1:
        ((axis, only),) = indices.items()
        return take(x, only, axis)
    order, coordinates, picked = _coordinates(x, indices)
    x, sizes = x.permute(order), [x.shape[axis] for axis in indices]
    if coordinates.is_known and ((coordinates.held >= 0) & (coordinates.held < sizes)).all():
        places = x.graph.constant(np.ravel_multi_index(tuple(np.moveaxis(coordinates.held, -1, 0)), sizes))
        return take(x.reshape([math.prod(sizes), *x.shape[len(sizes) :]]), places, 0).permute(picked)
    return x.apply("gather_nd", coordinates).permute(picked)


@op("index_put _unsafe_index_put")
def _index_put(x: Staged, subscripts: Sequence[Staged | None], values: Staged, adds: bool, *, y: Result) -> Staged:
    values, given = y.cast(values), [(axis, each) for axis, each in enumerate(subscripts) if each is not None]
    axis, mask = given[0]
    after = x.ndim - axis - mask.ndim
    if len(given) == 1 and mask.dtype == bool and set(values.shape[: max(values.ndim - after, 0)]) <= {1}:
        values = values.reshape(values.shape[max(values.ndim - after, 0) :])
        return where(mask.reshape(mask.shape + (1,) * after), x + values if adds else values, x)
    order, coordinates, picked = _coordinates(x, _by_axis(x, subscripts))
    shape = (*coordinates.shape[:-1], *(x.shape[axis] for axis in order[coordinates.shape[-1] :]))
    values = values.reshape(values.shape[max(values.ndim - len(shape), 0) :])
    values = values.expand(shape[axis] for axis in picked).permute(np.argsort(picked))
    return scatter_nd(x.permute(order), coordinates, values, "add" if adds else "assign").permute(np.argsort(order))


@op("masked_select")
def _masked_select(x: Staged, mask: Staged) -> Staged:
    shape = broadcast_shapes(x.shape, mask.shape)
    return _index(x.expand(shape).reshape([-1]), [mask.expand(shape).reshape([-1])])


@op("masked_scatter")
def _masked_scatter(x: Staged, mask: Staged, values: Staged, *, y: Result) -> Staged:
    mask = mask.expand(y.shape)
    places = where(mask, mask.astype(np.int32).reshape([-1]).cumsum(0).reshape(y.shape) - 1, 0)
    return where(mask, take(values.reshape([-1]), places, 0), x) if values.size else x.expand(y.shape)


@op("embedding_bag")
def _embedding_bag(
    w: Staged, indices: Staged, starts: Staged, _: bool, mode: int, *rest: Any, y: Result
) -> list[Staged]:
    """The modes are sum, mean and max. A row that is in no bag goes to a spare one."""
    _, factors, _, *padding = rest
    count, places = y.shape[0], np.arange(indices.size)
    bags = (starts[None] <= places[:, None]).astype(np.int32).reduce("sum", [1]) - 1
    bags = bags if padding in ([], [None]) else where(indices == padding[0] % w.shape[0], count, bags)
    rows = take(w, indices, 0) if factors is None else take(w, indices, 0) * factors[:, None]
    zeros, bags = w.graph.full((count + 1, w.shape[1]), 0, w.dtype), bags[:, None].expand(rows.shape)
    return [_scatter_reduce(zeros, 0, bags, rows, ("sum", "mean", "amax")[mode], False)[:count]]


@op("histc")
def _histogram(x: Staged, count: int, low: float, high: float, *, y: Result) -> Any:
    if low == high:
        return NotImplemented
    x = x.reshape([-1])
    is_counted, bins = (x >= low) & (x <= high), (x - low) * count / (high - low)
    bins = clamp(where(is_counted, bins, 0).astype(np.int32), 0, count - 1)
    return scatter(y.full(0), bins, y.cast(is_counted), 0, "add")


@op("repeat_interleave.self_int")
def _repeat_interleave(x: Staged, count: int, axis: int | None, _: Any, *, y: Result) -> Staged:
    at = x.ndim if axis is None else x.axis(axis) + 1
    x = x.unsqueeze(at)
    return x.expand((*x.shape[:at], count, *x.shape[at + 1 :])).reshape(y.shape)


@op("repeat_interleave.Tensor")
def _repeated_indices(counts: Staged, _: Any, *, y: Result) -> Staged:
    return y.cast(np.repeat(np.arange(counts.size), counts.known(_SIZE)))
