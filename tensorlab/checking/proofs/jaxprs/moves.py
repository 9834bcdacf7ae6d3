"""JAX's primitives that only move elements. Each runs on the elements' numbers, in NumPy where XLA would compile."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn

from tensorlab.checking.proofs.jaxprs.steps import Function, Steps, bind, is_known, numbered
from tensorlab.checking.proofs.work import spend
from tensorlab.ir.machine import Array


def _broadcast(x: Array, shape: Sequence[int], broadcast_dimensions: Sequence[int], **_: Any) -> Array:
    new = [axis for axis in range(len(shape)) if axis not in broadcast_dimensions]
    return np.broadcast_to(np.expand_dims(x, new), shape)


def pad(x: Array, fill: Array, padding_config: Sequence[Sequence[int]]) -> Array:
    for axis, (low, high, interior) in enumerate(padding_config):
        places = low + np.arange(x.shape[axis]) * (interior + 1)
        size = low + high + max((x.shape[axis] - 1) * (interior + 1) + 1, 0)
        rows, kept = np.moveaxis(x, axis, 0), (places >= 0) & (places < size)
        padded = np.full((size, *rows.shape[1:]), fill)
        padded[places[kept]] = rows[kept]
        x = np.moveaxis(padded, 0, axis)
    return x


def _slice(x: Array, start_indices: Any, limit_indices: Any, strides: Any) -> Array:
    return np.asarray(x[tuple(map(slice, start_indices, limit_indices, strides or [1] * x.ndim))])


MOVES: dict[str, Function] = {
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda *xs, dimension: np.concatenate(xs, dimension),
    "iota": lambda dtype, shape, dimension, **_: _broadcast(
        np.arange(shape[dimension]).astype(dtype), shape, [dimension]
    ),
    "pad": pad,
    "reshape": lambda x, new_sizes, dimensions, **_: np.transpose(x, dimensions or range(x.ndim)).reshape(new_sizes),
    "rev": lambda x, dimensions: np.flip(x, dimensions),
    "slice": _slice,
    "squeeze": lambda x, dimensions: np.squeeze(x, dimensions),
    "stack": lambda *xs, axis: np.stack(xs, axis),
    "tile": lambda x, reps: np.tile(x, reps),
    "transpose": lambda x, permutation: np.transpose(x, permutation),
}
INDEXED = {"dynamic_slice": 1, "dynamic_update_slice": 2, "gather": 1, "split": 1, "unstack": 1}
"""The other moves, each with how many of its operands are data. The rest are positions."""


def indexed(run: Steps, equation: JaxprEqn, *operands: Array) -> list[Array]:
    """JAX itself moves the element numbers."""
    count = INDEXED[equation.primitive.name]
    data, indices, fills = operands[:count], operands[count:], fills_of(equation)
    if not all(map(is_known, indices)):
        return [_at_unknown_positions(run, equation, data, indices)]
    found = bind(equation, *numbered(*data), *indices, **{"fill_value": data[0].size} if fills else {})
    return [run.move(lambda *_, numbers=numbers: np.asarray(numbers), *data, *fills) for numbers in found]


def fills_of(equation: JaxprEqn) -> list[Array]:
    """What a gather gives out of bounds, unless it clamps the position."""
    result: Any = equation.outvars[0].aval
    fills = equation.params.get("mode") is lax.GatherScatterMode.FILL_OR_DROP
    return [np.asarray(equation.params["fill_value"], result.dtype)] if fills else []


def _at_unknown_positions(run: Steps, equation: JaxprEqn, data: Sequence[Array], indices: Sequence[Array]) -> Array:
    """A choice among all the positions. Each is clamped, so that its window fits."""
    x, dims = data[0], equation.params.get("dimension_numbers")
    room = np.subtract(x.shape, equation.params.get("slice_sizes", data[-1].shape))
    starts, room = indices, room[list(dims.start_index_map) if dims else ...].tolist()
    if dims:
        starts = [
            run.move(lambda n, at=at: np.expand_dims(n[..., at], dims.offset_dims), *indices) for at in range(len(room))
        ]
    aval: Any = equation.outvars[0].aval
    spend(math.prod(last + 1 for last in room) * aval.size)

    def unless_later(place: Sequence[int], earlier: Array, here: Array, *starts: Array) -> Array:
        reached = [start >= at for start, at in zip(starts, place, strict=True) if at]
        return np.where(reduce(np.logical_and, reached), here, earlier)

    result = None
    for place in itertools.product(*(range(last + 1) for last in room)):
        known = [np.full(indices[0].shape, place, np.int32)] if dims else map(np.int32, place)
        (here,) = indexed(run, equation, *data, *known)
        result = run.each(partial(unless_later, place), result, here, *starts, dtype=x.dtype) if any(place) else here

    def unless_outside(last: int, fill: Array, found: Array, start: Array) -> Array:
        return np.where((start < 0) | (start > last), fill, found)

    for fill in fills_of(equation):
        for start, last in zip(starts, room, strict=True):
            result = run.each(partial(unless_outside, last, fill), result, start, dtype=x.dtype)
    return result
