"""What tiles are while a program runs, and how they go into and come out of the bytes of a memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensorlab.dialects.tile.dialect import TileType
from tensorlab.ir import Machine, i8
from tensorlab.ir.loading import uninterrupted
from tensorlab.ir.machine import Array, Memref


class Tile(NamedTuple):
    """Only the corner `data[:valid[0], :valid[1], ...]` holds data. The padding around it never affects a result."""

    data: Array
    valid: Array


class Reference(NamedTuple):
    """A tile's data are the bytes at `address` of a memory. Its valid shape is kept apart, as a register would be."""

    memory: Memref
    address: Array
    valid: Memref


def sizes(machine: Machine, numbers: Sequence[Array]) -> Array:
    """A valid shape. It stays in NumPy where it is known, which spares JAX the masks of full tiles."""
    is_known = all(isinstance(number, int | np.integer) for number in numbers)
    return (np if is_known else machine.xp).array(list(numbers), np.int64)


def padded(machine: Machine, tile: Tile, axis: int, filler: Array) -> Tile:
    """The tile with this in its padding along one axis."""
    size = tile.data.shape[axis]
    if size == 1 or (isinstance(tile.valid, np.ndarray) and tile.valid[axis] == size):
        return tile
    positions = np.arange(size).reshape(-1, *[1] * (tile.data.ndim - axis - 1))
    return tile._replace(data=machine.xp.where(positions < tile.valid[axis], tile.data, filler))


def repeated(machine: Machine, tile: Tile, axes: Sequence[int]) -> Tile:
    """The tile with copies of its data for padding, on which an op traps only if it does on the data too."""
    for axis in axes:
        tile = padded(machine, tile, axis, tile.data[(slice(None),) * axis + (slice(1),)])
    return tile


def new_memory(machine: Machine, size: int) -> Memref:
    """All its bits are set, so that reading it too early gives NaN or -1."""
    memory = machine.allocate([size], i8)
    machine.store(memory, np.int8(-1))
    return memory


def read(machine: Machine, source: Tile | Reference, type: TileType) -> Tile:
    if isinstance(source, Tile):
        return source
    if machine.xp is np:
        raw = machine.load_at(source.memory, slice(source.address, source.address + type.bytes))
    else:
        with uninterrupted():
            from tensorlab.dialects.tile.jax_rules import load_bytes

        raw = load_bytes(machine, source.memory, source.address, type.bytes)
    data = raw != 0 if type.element.dtype == bool else raw.view(type.element.dtype)
    return Tile(data.reshape(type.shape), machine.load(source.valid))


def write(machine: Machine, tile: Tile, target: Reference) -> None:
    if machine.xp is np:
        raw = tile.data.ravel().view(np.int8)
        machine.store_at(target.memory, raw, slice(target.address, target.address + raw.size))
    else:
        with uninterrupted():
            from tensorlab.dialects.tile.jax_rules import store_bytes

        store_bytes(machine, tile.data, target.memory, target.address)
    machine.store(target.valid, tile.valid)
