"""Moving the lanes of a vector to and from a tensor or a memref. Each op that does so only says where they lie."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from tensorlab.dialects.tensor.dialect import updated
from tensorlab.ir import Machine, MemRefType, Type, UnsupportedError
from tensorlab.ir.machine import Array


class Lanes(NamedTuple):
    """Where a vector lies in its base. The arrays broadcast to the vector's shape."""

    shape: tuple[int, ...]
    subscripts: tuple[Array, ...]
    """One for each dimension of the base's array."""
    active: Array = np.True_
    """A lane that is off touches nothing, and so may lie out of bounds."""


def lanes_along(base: Array, starts: Sequence[Array], shape: tuple[int, ...], axes: Sequence[int | None]) -> Lanes:
    """Each dimension of the vector runs along an axis of the base, or repeats one element if its axis is `None`."""
    subscripts = [*starts, *[np.int64(0)] * (len(base.shape) - len(starts))]
    for axis, counter in zip(axes, np.indices(shape, sparse=True), strict=True):
        if axis is not None:
            subscripts[axis] = subscripts[axis] + counter
    return Lanes(shape, tuple(subscripts))


def contiguous(base: Array, starts: Sequence[Array], shape: tuple[int, ...]) -> Lanes:
    """The vector runs along the last axes of the base."""
    rank = len(base.shape)
    if any(size > 1 for size in shape[: max(0, len(shape) - rank)]):
        raise UnsupportedError(f"moves the shape {shape}, which has more dimensions than its memory.")
    return lanes_along(base, starts, shape, [axis if axis >= 0 else None for axis in range(rank - len(shape), rank)])


def _check_bounds(machine: Machine, base: Array, lanes: Lanes, verb: str) -> None:
    xp, pairs = machine.xp, zip(lanes.subscripts, base.shape, strict=True)
    outside = lanes.active & reduce(or_, [(at < 0) | (at >= size) for at, size in pairs], np.False_)
    if xp is not np or outside.any():
        first = xp.argmax(xp.broadcast_to(outside, lanes.shape))
        place = [xp.broadcast_to(at, lanes.shape).reshape(-1)[first] for at in lanes.subscripts]
        message = f"{verb} [{', '.join(['{}'] * len(place))}], out of bounds of the shape {base.shape}."
        machine.undefined_if(outside, message, *place)


def _picked(lanes: Lanes) -> tuple[Array, tuple[Array, ...]]:
    """The active lanes and their subscripts. NumPy leaves the others out, so that no tool sees them as accesses."""
    active = np.broadcast_to(lanes.active, lanes.shape)
    return active, tuple([np.broadcast_to(at, lanes.shape)[active] for at in lanes.subscripts])


def read_lanes(machine: Machine, type: Type, base: Array, lanes: Lanes, padding: Array = None) -> Array:
    """The lanes that are off get the padding, which broadcasts. `type` is the base's."""
    xp, is_memref = machine.xp, isinstance(type, MemRefType)
    padding = type.dtype.type(0) if padding is None else padding
    _check_bounds(machine, base, lanes, "reads")
    if xp is not np:
        whole = xp.asarray(machine.load(base) if is_memref else base)
        values = whole.at[lanes.subscripts].get(mode="clip") if whole.size else padding
        return xp.broadcast_to(xp.where(lanes.active, values, padding), lanes.shape)
    active, where = _picked(lanes)
    values = machine.load_lanes(base, where) if is_memref else machine.derive(lambda base: base[where], base)
    return machine.derive(lambda new, old: updated(np, np.broadcast_to(old, lanes.shape), active, new), values, padding)


def write_lanes(machine: Machine, type: Type, base: Array, lanes: Lanes, value: Array) -> list[Array]:
    """Gives the op's results: the new tensor, or none for a memref."""
    is_memref = isinstance(type, MemRefType)
    _check_bounds(machine, base, lanes, "writes")
    if machine.xp is not np:
        whole = _scattered(machine, machine.load(base) if is_memref else base, lanes, value)
        if is_memref:
            machine.store(base, whole)
        return [] if is_memref else [whole]
    active, where = _picked(lanes)
    if not active.any():
        return [] if is_memref else [base]
    value = machine.derive(lambda value: np.asarray(value)[active].reshape(-1 if where else ()), value)
    if is_memref:
        machine.store_lanes(base, value, where)
        return []
    return [machine.derive(lambda base, value: updated(np, base, where, value), base, value)]


def _scattered(machine: Machine, whole: Array, lanes: Lanes, value: Array) -> Array:
    """Traced shapes are fixed, so a lane that is off is sent out of bounds, where JAX drops it."""
    xp = machine.xp
    if not whole.size:
        return whole
    first, *rest = (xp.broadcast_to(at, lanes.shape) for at in (xp.where(lanes.active, 0, 1), *lanes.subscripts))
    return xp.asarray(whole)[None].at[(first, *rest)].set(value, mode="drop")[0]
