"""`linalg.pack` and `linalg.unpack`, which cut a tensor into tiles and put it together again."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from tensorlab.dialects._mixed import mixed_list, static_entries, verify_entries
from tensorlab.dialects._shaped import misfit_if, shaped, verify_element, with_sizes
from tensorlab.dialects.linalg.dialect import linalg
from tensorlab.ir import Machine, Op, Shape, ShapedType, VerifyError, compatible_shapes, counted, require
from tensorlab.ir.machine import Array


class Tiling(NamedTuple):
    """The packed tensor has a dimension for each of the plain one, which counts tiles, and then those of a tile."""

    rank: int
    """That of the plain tensor."""
    outer: tuple[int, ...]
    """The plain dimension that each of the first packed ones counts along."""
    inner: tuple[int, ...]
    """The plain dimension that each of a tile's runs along."""

    @staticmethod
    def of(op: Op, plain: ShapedType) -> Tiling:
        return Tiling(plain.rank, op["outer_dims_perm"] or tuple(range(plain.rank)), op["inner_dims_pos"])

    @property
    def groups(self) -> list[list[int]]:
        """For each plain dimension, the packed ones that it splits into."""
        both = self.outer + self.inner
        return [[axis for axis, each in enumerate(both) if each == plain] for plain in range(self.rank)]

    @property
    def split_order(self) -> list[int]:
        """The packed dimensions, in the order in which a reshape of the plain tensor gives them."""
        return [axis for group in self.groups for axis in group]

    @property
    def packed_order(self) -> list[int]:
        """The inverse of that."""
        return sorted(range(len(order := self.split_order)), key=order.__getitem__)

    def packed_shape(self, plain: Shape, tiles: Shape) -> Shape:
        counts = list(plain)
        for axis, tile in zip(self.inner, tiles, strict=True):
            counts[axis] = None if (size := plain[axis]) is None or tile is None else -(-size // tile)
        return (*[counts[axis] for axis in self.outer], *tiles)


def _verify_tiling(op: Op, plain: ShapedType, packed: ShapedType) -> None:
    verify_entries(op, "inner_tiles")
    (rank, outer, inner), tiles = Tiling.of(op, plain), static_entries(op, "inner_tiles")
    require(
        op.result.type is op["dest"].type, f"gives its {op['dest'].type}, but is written as giving {op.result.type}."
    )
    require(plain.element is packed.element, f"needs one type of element, but has {plain} and {packed}.")
    require(all(tile is None or tile > 0 for tile in tiles), "needs tiles of a positive size.")
    if len(set(inner)) != len(inner) or not set(inner) <= set(range(rank)):
        raise VerifyError(f"needs inner_dims_pos to be different dimensions of {plain}, not {list(inner)}.")
    require(
        sorted(outer) == list(range(rank)), f"needs outer_dims_perm to permute {rank} dimensions, not {list(outer)}."
    )
    require(len(tiles) == len(inner), f"tiles {counted(len(inner), 'dimension')}, but has sizes for {len(tiles)}.")
    wanted = Tiling(rank, outer, inner).packed_shape(plain.shape, tiles)
    if not compatible_shapes(wanted, packed.shape) or packed.shape[rank:] != tiles:
        raise VerifyError(f"needs the packed form of {plain} to be {packed.with_shape(wanted)}, not {packed}.")


def _verify_pack(op: Op) -> None:
    plain, packed = shaped(op["source"]), shaped(op["dest"])
    _verify_tiling(op, plain, packed)
    if op["padding_value"]:
        verify_element(plain, op["padding_value"])
        return
    for size, group in zip(plain.shape, Tiling.of(op, plain).groups, strict=True):
        divisor = packed.shape[group[-1]] or packed.shape[group[0]]
        require(not (size and divisor and size % divisor), f"needs a padding_value, as its tiles do not fill {plain}.")


def _checked_tiling(
    machine: Machine, op: Op, type: ShapedType, plain: Array, packed: Array, sizes: Sequence[Array]
) -> Tiling:
    tiling = Tiling.of(op, type)
    tiles = tuple([int(machine.concrete(tile)) for tile in with_sizes(static_entries(op, "inner_tiles"), sizes)])
    misfit_if(machine, min(tiles, default=1) <= 0, f"has tiles of the shape {tiles}, which must be positive.")
    wanted = tiling.packed_shape(plain.shape, tiles)
    misfit_if(machine, packed.shape != wanted, f"needs the shape {plain.shape} packed as {wanted}, not {packed.shape}.")
    return tiling


def _padded_shape(tiling: Tiling, packed: Sequence[int]) -> list[int]:
    return [math.prod(packed[axis] for axis in group) for group in tiling.groups]


def _pack(machine: Machine, op: Op, plain: Array, packed: Array, *others: Array) -> Array:
    padding = others[: op["padding_value"] is not None]
    tiling = _checked_tiling(machine, op, shaped(op["source"]), plain, packed, others[len(padding) :])
    widths = [(0, full - size) for full, size in zip(_padded_shape(tiling, packed.shape), plain.shape, strict=True)]
    is_short = any(high for _, high in widths)
    misfit_if(machine, is_short and not padding, f"has no padding_value, but its tiles do not fill {plain.shape}.")

    def pack(plain: Array, *value: Array) -> Array:
        full = machine.xp.pad(plain, widths, constant_values=value[0]) if is_short else plain
        return full.reshape([packed.shape[axis] for axis in tiling.split_order]).transpose(tiling.packed_order)

    return machine.derive(pack, plain, *padding)


def _unpack(machine: Machine, op: Op, packed: Array, plain: Array, *tiles: Array) -> Array:
    tiling = _checked_tiling(machine, op, shaped(op["dest"]), plain, packed, tiles)
    full, wanted = _padded_shape(tiling, packed.shape), tuple(map(slice, plain.shape))
    return machine.derive(lambda packed: packed.transpose(tiling.split_order).reshape(full)[wanted], packed)


_ATTRS = {"outer_dims_perm?": "i64s", "inner_dims_pos": "i64s", "static_inner_tiles": "i64s"}
_SYNTAX = [
    "(`outer_dims_perm` `=` $outer_dims_perm^)? `inner_dims_pos` `=` $inner_dims_pos `inner_tiles` `=`",
    mixed_list("inner_tiles"),
    "`into` $dest attr-dict `:` type($source) `->` type($dest)",
]

linalg.op(
    "pack",
    "Cuts some dimensions into tiles, which become the last dimensions. A padding value fills those at the edge.",
    operands={"source": "ranked-tensor", "dest": "ranked-tensor", "padding_value?": "any", "inner_tiles*": "index"},
    results={"result": "ranked-tensor"},
    attrs=_ATTRS,
    traits="may_trap tracks_poison layout",
    syntax=["$source (`padding_value` `(` $padding_value^ `:` type($padding_value) `)`)?", *_SYNTAX],
    infer=lambda op: op["dest"].type,
    verify=_verify_pack,
    run=_pack,
)
linalg.op(
    "unpack",
    "Puts the tiles of a packed tensor together again, and leaves out their padding.",
    operands={"source": "ranked-tensor", "dest": "ranked-tensor", "inner_tiles*": "index"},
    results={"result": "ranked-tensor"},
    attrs=_ATTRS,
    traits="may_trap tracks_poison layout",
    syntax=["$source", *_SYNTAX],
    infer=lambda op: op["dest"].type,
    verify=lambda op: _verify_tiling(op, shaped(op["dest"]), shaped(op["source"])),
    run=_unpack,
)
