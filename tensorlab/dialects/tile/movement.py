"""The ops that move elements: between global memory and tiles, between spaces, and within a tile."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.tile.dialect import SOURCE, TileType, tile, tile_type
from tensorlab.dialects.tile.producers import (
    VALID,
    VALID_ATTRS,
    VALID_OPERANDS,
    made_type,
    producer,
    valid_shape,
    verify_valid,
)
from tensorlab.dialects.tile.values import Tile, read, sizes
from tensorlab.ir import Machine, MemRefType, Op, ShapedType, counted, listed, require, single_number
from tensorlab.ir.machine import Array

# Global memory.


def _verify_window(op: Op, whole: ShapedType, part: TileType) -> None:
    require(whole.element is part.element and whole.rank == part.rank, f"cannot pair {whole} with {part}.")
    given = len(op["offsets"])
    require(given == whole.rank, f"needs {counted(whole.rank, 'offset')} for {whole}, not {given}.")


def _verify_load(op: Op, made: TileType) -> None:
    _verify_window(op, shaped(op["source"]), made)
    verify_valid(op, made)


def _positions(machine: Machine, shape: Sequence[int], valid: Array) -> tuple[Array, ...]:
    """An index for a whole tile, in which the padding stands for the nearest element that holds data."""
    xp = np if isinstance(valid, np.ndarray) else machine.xp
    return tuple(xp.ix_(*(xp.minimum(np.arange(size), valid[axis] - 1) for axis, size in enumerate(shape))))


def _elements(machine: Machine, array: Array, where: Array) -> Array:
    """A constant of NumPy's takes no traced index."""
    return (array if machine.xp is np else machine.xp.asarray(array))[where]


def _window(machine: Machine, whole: Array, offsets: Sequence[Array], shape: Sequence[int], valid: Array) -> Array:
    for axis, (dim, offset) in enumerate(zip(whole.shape, offsets, strict=True)):
        message = f"takes {{}} from {{}} on, out of bounds of dimension {axis} of the shape {whole.shape}."
        machine.undefined_if((offset < 0) | (offset > dim - valid[axis]), message, valid[axis], offset)
    return tuple([offset + each for offset, each in zip(offsets, _positions(machine, shape, valid), strict=True)])


@producer(
    "load",
    ["$source `[` $offsets `]`", VALID],
    _verify_load,
    operands={"source": "ranked-tensor | ranked-memref", "offsets*": "index", **VALID_OPERANDS},
    attrs=VALID_ATTRS,
)
def _load(machine: Machine, op: Op, source: Array, *operands: Array) -> Tile:
    "A tile from these offsets of a tensor or a memref. Only its `valid` shape is read, by default all of it."
    made = made_type(op)
    valid = valid_shape(machine, op, operands[made.rank :])
    where = _window(machine, source, operands[: made.rank], made.shape, valid)
    if 0 in source.shape:  # In a loop that will not run.
        return Tile(np.zeros(made.shape, source.dtype), valid)
    if isinstance(op["source"].type, MemRefType):
        return Tile(machine.load_at(source, where), valid)
    return Tile(_elements(machine, source, where), valid)


def _store(machine: Machine, op: Op, source: Array, target: Array, *offsets: Array) -> None:
    data, valid = read(machine, source, tile_type(op["source"]))
    where = _window(machine, target, offsets, data.shape, valid)
    if 0 not in target.shape:
        machine.store_at(target, _elements(machine, data, _positions(machine, data.shape, valid)), where)


tile.op(
    "store",
    "Writes the valid part of a tile at these offsets of a memref.",
    operands={"source": SOURCE, "memref": "ranked-memref", "offsets*": "index"},
    effects={"source": "read", "memref": "write"},
    syntax="$source `,` $memref `[` $offsets `]` attr-dict `:` type($memref)",
    verify=lambda op: _verify_window(op, shaped(op["memref"]), tile_type(op["source"])),
    run=_store,
)


# On the chip.


def _verify_full(op: Op, made: TileType) -> None:
    value = op.attrs["value"]
    is_number = single_number(value) is not None and getattr(value, "type", None) is made.element
    require(is_number, f"needs one number of type {made.element}, not {value!r}.")
    verify_valid(op, made)


@producer(
    "full", ["`(` $value `)`", VALID], _verify_full, operands=VALID_OPERANDS, attrs={"value": "constant", **VALID_ATTRS}
)
def _full(machine: Machine, op: Op, *valid: Array) -> Tile:
    """A tile with one number all over it."""
    made = made_type(op)
    return Tile(machine.xp.full(made.shape, op["value"], made.element.dtype), valid_shape(machine, op, valid))


def _require_moves(op: Op, made: TileType, fits: bool, keeps_space: bool = True) -> None:
    source = tile_type(op["source"])
    require(fits and source.element is made.element, f"cannot turn {source} into {made}.")
    require(not keeps_space or source.space == made.space, "stays in one space: use tile.copy to change it.")


def _verify_copy(op: Op, made: TileType) -> None:
    _require_moves(op, made, tile_type(op["source"]).shape == made.shape, keeps_space=False)


@producer("copy", ["$source"], _verify_copy, in_place=["source"])
def _copy(machine: Machine, op: Op, source: Tile) -> Tile:
    """The same tile, in any space."""
    return source


def _verify_transpose(op: Op, made: TileType) -> None:
    shape, dims = tile_type(op["source"]).shape, op["dims"]
    require(sorted(dims) == list(range(len(shape))), f"needs an order of its {len(shape)} axes, not {listed(dims)}.")
    _require_moves(op, made, tuple(shape[dim] for dim in dims) == made.shape)


@producer("transpose", ["$source `dims` ` ` $dims"], _verify_transpose, attrs={"dims": "i64s"}, traits="layout")
def _transpose(machine: Machine, op: Op, source: Tile) -> Tile:
    """Reorders a tile's axes: axis i of the result is axis `dims[i]` of the operand."""
    return Tile(source.data.transpose(op["dims"]), sizes(machine, [source.valid[dim] for dim in op["dims"]]))


def _long_axes(shape: Sequence[int]) -> dict[int, int]:
    return {axis: size for axis, size in enumerate(shape) if size > 1}


def _verify_reshape(op: Op, made: TileType) -> None:
    before, after = ([*_long_axes(type.shape).values()] for type in (tile_type(op["source"]), made))
    _require_moves(op, made, before == after)


@producer("reshape", ["$source"], _verify_reshape, traits="layout", in_place=["source"])
def _reshape(machine: Machine, op: Op, source: Tile) -> Tile:
    """Adds or drops axes of size 1."""
    shape, valid = made_type(op).shape, (source.valid[axis] for axis in _long_axes(source.data.shape))
    return Tile(source.data.reshape(shape), sizes(machine, [next(valid) if size > 1 else 1 for size in shape]))


def _verify_broadcast(op: Op, made: TileType) -> None:
    shape, dims = tile_type(op["source"]).shape, op["dims"]
    is_placed = len(set(dims)) == len(dims) == len(shape) and all(0 <= dim < made.rank for dim in dims)
    require(is_placed, f"needs a different axis of {made} for each of its operand's, not {listed(dims)}.")
    _require_moves(op, made, all(size in (1, made.shape[dim]) for size, dim in zip(shape, dims, strict=True)))
    verify_valid(op, made)


@producer(
    "broadcast",
    ["$source `dims` ` ` $dims", VALID],
    _verify_broadcast,
    operands={"source": SOURCE, **VALID_OPERANDS},
    attrs={"dims": "i64s", **VALID_ATTRS},
    traits="layout",
)
def _broadcast(machine: Machine, op: Op, source: Tile, *operands: Array) -> Tile:
    """Repeats a tile to fill a larger one; `dims` says where each of its axes goes."""
    shape, dims, valid = made_type(op).shape, op["dims"], valid_shape(machine, op, operands)
    for axis in _long_axes(source.data.shape):
        given, wanted = source.valid[axis], valid[dims[axis]]
        machine.undefined_if(given < wanted, f"needs {{}} valid along axis {axis}, and has {{}}.", wanted, given)
    ordered = source.data.transpose(sorted(range(len(dims)), key=dims.__getitem__))
    spread = ordered[tuple(slice(None) if axis in dims else None for axis in range(len(shape)))]
    return Tile(machine.xp.broadcast_to(spread, shape), valid)
