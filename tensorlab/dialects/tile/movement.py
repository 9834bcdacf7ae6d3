"""The ops that move elements: between global memory and tiles, between spaces, and within a tile."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.tile.dialect import SOURCE, TileType, tile, tile_type
from tensorlab.dialects.tile.producers import (
    VALID,
    VALID_ATTRS,
    VALID_OPERANDS,
    declare_producer,
    made_type,
    valid_shape,
    verify_valid,
)
from tensorlab.dialects.tile.values import Tile, read, sizes
from tensorlab.ir import Machine, MemRefType, Op, ShapedType, counted, listed, require, single_number

# Global memory.


def _verify_window(op: Op, whole: ShapedType, part: TileType) -> None:
    require(whole.element is part.element and whole.rank == part.rank, f"cannot pair {whole} with {part}.")
    given = len(op["offsets"])
    require(given == whole.rank, f"needs {counted(whole.rank, 'offset')} for {whole}, not {given}.")


def _verify_load(op: Op, made: TileType) -> None:
    _verify_window(op, shaped(op["source"]), made)
    verify_valid(op, made)


def _positions(machine: Machine, shape: Sequence[int], valid: Any) -> tuple[Any, ...]:
    """An index for a whole tile, in which the padding stands for the nearest element that holds data."""
    xp = np if isinstance(valid, np.ndarray) else machine.xp
    return tuple(xp.ix_(*(xp.minimum(np.arange(size), valid[axis] - 1) for axis, size in enumerate(shape))))


def _window(machine: Machine, whole: Any, offsets: Sequence[Any], shape: Sequence[int], valid: Any) -> Any:
    for axis, (dim, offset) in enumerate(zip(whole.shape, offsets, strict=True)):
        message = f"takes {{}} from {{}} on, out of bounds of dimension {axis} of the shape {whole.shape}."
        machine.undefined_if((offset < 0) | (offset > dim - valid[axis]), message, valid[axis], offset)
    return tuple([offset + each for offset, each in zip(offsets, _positions(machine, shape, valid), strict=True)])


def _load(machine: Machine, op: Op, source: Any, *operands: Any) -> Tile:
    made = made_type(op)
    valid = valid_shape(machine, op, operands[made.rank :])
    where = _window(machine, source, operands[: made.rank], made.shape, valid)
    if 0 in source.shape:  # In a loop that will not run.
        return Tile(np.zeros(made.shape, source.dtype), valid)
    if isinstance(op["source"].type, MemRefType):
        return Tile(machine.load_at(source, where), valid)
    return Tile(machine.xp.asarray(source)[where], valid)


def _store(machine: Machine, op: Op, source: Any, target: Any, *offsets: Any) -> None:
    data, valid = read(machine, source, tile_type(op["source"]))
    where = _window(machine, target, offsets, data.shape, valid)
    if 0 not in target.shape:
        machine.store_at(target, machine.xp.asarray(data)[_positions(machine, data.shape, valid)], where)


declare_producer(
    "load",
    "A tile from these offsets of a tensor or a memref. At an edge, only its valid shape is read.",
    operands={"source": "ranked-tensor | ranked-memref", "offsets*": "index", **VALID_OPERANDS},
    attrs=VALID_ATTRS,
    syntax=["$source `[` $offsets `]`", VALID],
    verify=_verify_load,
    make=_load,
    reads=["source"],
)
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


def _full(machine: Machine, op: Op, *valid: Any) -> Tile:
    made = made_type(op)
    return Tile(machine.xp.full(made.shape, op["value"], made.element.dtype), valid_shape(machine, op, valid))


def _require_moves(op: Op, made: TileType, fits: bool) -> None:
    source = tile_type(op["source"])
    require(fits and source.element is made.element, f"cannot turn {source} into {made}.")
    require(op.name == "tile.copy" or source.space == made.space, "stays in one space: use tile.copy to change it.")


def _verify_transpose(op: Op, made: TileType) -> None:
    shape, dims = tile_type(op["source"]).shape, op["dims"]
    require(sorted(dims) == list(range(len(shape))), f"needs an order of its {len(shape)} axes, not {listed(dims)}.")
    _require_moves(op, made, tuple(shape[dim] for dim in dims) == made.shape)


def _transpose(machine: Machine, op: Op, source: Tile) -> Tile:
    return Tile(source.data.transpose(op["dims"]), sizes(machine, [source.valid[dim] for dim in op["dims"]]))


def _long_axes(shape: Sequence[int]) -> dict[int, int]:
    return {axis: size for axis, size in enumerate(shape) if size > 1}


def _verify_reshape(op: Op, made: TileType) -> None:
    _require_moves(
        op, made, [*_long_axes(tile_type(op["source"]).shape).values()] == [*_long_axes(made.shape).values()]
    )


def _reshape(machine: Machine, op: Op, source: Tile) -> Tile:
    shape, valid = made_type(op).shape, (source.valid[axis] for axis in _long_axes(source.data.shape))
    return Tile(source.data.reshape(shape), sizes(machine, [next(valid) if size > 1 else 1 for size in shape]))


def _verify_broadcast(op: Op, made: TileType) -> None:
    shape, dims = tile_type(op["source"]).shape, op["dims"]
    is_placed = len(set(dims)) == len(dims) == len(shape) and all(0 <= dim < made.rank for dim in dims)
    require(is_placed, f"needs a different axis of {made} for each of its operand's, not {listed(dims)}.")
    _require_moves(op, made, all(size in (1, made.shape[dim]) for size, dim in zip(shape, dims, strict=True)))
    verify_valid(op, made)


def _broadcast(machine: Machine, op: Op, source: Tile, *operands: Any) -> Tile:
    shape, dims, valid = made_type(op).shape, op["dims"], valid_shape(machine, op, operands)
    for axis in _long_axes(source.data.shape):
        given, wanted = source.valid[axis], valid[dims[axis]]
        machine.undefined_if(given < wanted, f"needs {{}} valid along axis {axis}, and has {{}}.", wanted, given)
    ordered = source.data.transpose(sorted(range(len(dims)), key=dims.__getitem__))
    spread = ordered[tuple(slice(None) if axis in dims else None for axis in range(len(shape)))]
    return Tile(machine.xp.broadcast_to(spread, shape), valid)


declare_producer(
    "full",
    "A tile with one number all over it.",
    operands=VALID_OPERANDS,
    attrs={"value": "constant", **VALID_ATTRS},
    syntax=["`(` $value `)`", VALID],
    verify=_verify_full,
    make=_full,
)
declare_producer(
    "copy",
    "The same tile, in any space.",
    operands={"source": SOURCE},
    syntax=["$source"],
    verify=lambda op, made: _require_moves(op, made, tile_type(op["source"]).shape == made.shape),
    make=lambda machine, op, source: source,
    in_place=["source"],
)
declare_producer(
    "transpose",
    "Reorders a tile's axes: axis i of the result is axis `dims[i]` of the operand.",
    operands={"source": SOURCE},
    attrs={"dims": "i64s"},
    traits="layout",
    syntax=["$source `dims` ` ` $dims"],
    verify=_verify_transpose,
    make=_transpose,
)
declare_producer(
    "reshape",
    "Adds or drops axes of size 1.",
    operands={"source": SOURCE},
    traits="layout",
    syntax=["$source"],
    verify=_verify_reshape,
    make=_reshape,
    in_place=["source"],
)
declare_producer(
    "broadcast",
    "Repeats a tile to fill a larger one; `dims` says where each of its axes goes.",
    operands={"source": SOURCE, **VALID_OPERANDS},
    attrs={"dims": "i64s", **VALID_ATTRS},
    traits="layout",
    syntax=["$source `dims` ` ` $dims", VALID],
    verify=_verify_broadcast,
    make=_broadcast,
)
