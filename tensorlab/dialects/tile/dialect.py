"""The dialect itself, its memory spaces, and its two types."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NoReturn

from tensorlab.ir import Dialect, RunError, Type, TypeConstraint, Value, VerifyError, limits, require, suggestion
from tensorlab.ir.display import as_type

tile = Dialect(
    "tile",
    """Blocks of a tensor in on-chip memory, with explicit loads, stores and addresses.

    `!tile.tile<16x16xf32, vec>` is a value, and `!tile.memref<16x16xf32, vec>` is storage for one. A tile's valid shape
    is the corner that holds data. It is known at run time, and its sizes are at least 1. The rest is padding, which
    never affects a result.

    An op that makes a tile ends either with `: type`, and returns a value, or with `into %storage`. Its operands may be
    values or storage.

    The spaces and their default capacities are `vec` (192 KiB), `mat` (512 KiB), `left` and `right` (64 KiB each),
    `acc` (128 KiB), `bias` (1 KiB), and `scale`, `left_scale` and `right_scale` (4 KiB each).

    Storage is bytes, so two tiles at one address overwrite each other. An op may write over its own input only at
    exactly the same address, with elements of the same size, and only if it is a `map`, a `copy`, a `reshape`, or a
    `matmul` that writes over the tile that it adds. Any other overlap within an op, an access out of bounds, and valid
    shapes that disagree raise `RunError`.
    """,
)

SPACES = {
    "vec": 192 << 10,
    "mat": 512 << 10,
    "left": 64 << 10,
    "right": 64 << 10,
    "acc": 128 << 10,
    "bias": 1 << 10,
    **dict.fromkeys(["scale", "left_scale", "right_scale"], 4 << 10),
}
"""Each on-chip space, and the bytes that it holds unless a pass is told otherwise. Global memory is a `memref`."""

_ELEMENTS = ("i1", "i8", "i16", "i32", "i64", "ui8", "ui16", "ui32", "ui64", "f16", "bf16", "f32", "f64")
_PARAMETERS = re.compile(r"\s*((?:\d{1,9}x)*)(\w+)\s*,\s*(\w+)\s*")
_MAX_RANK = 16


def is_element(type: Type) -> bool:
    """Whether a tile can hold numbers of this type."""
    return str(type) in _ELEMENTS


@dataclass(frozen=True, eq=False, repr=False)
class TileType(Type):
    """`!tile.tile<16x32xf32, vec>` is a value. `!tile.memref<16x32xf32, vec>` refers to storage for one."""

    shape: tuple[int, ...]
    element: Type
    space: str
    is_memref: bool = False

    def spell(self) -> str:
        dims = "".join(f"{size}x" for size in self.shape)
        return f"!tile.{'memref' if self.is_memref else 'tile'}<{dims}{self.element}, {self.space}>"

    @property
    def rank(self) -> int:
        return len(self.shape)

    @cached_property
    def _as_value(self) -> TileType:
        return replace(self, is_memref=False)

    @property
    def as_value(self) -> TileType:
        return self._as_value if self.is_memref else self

    @cached_property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.element.dtype.itemsize


def tile_type(value: Value) -> TileType:
    assert isinstance(value.type, TileType)
    return value.type


def is_tile(value: Value) -> bool:
    return isinstance(value.type, TileType) and not value.type.is_memref


def is_memref(value: Value) -> bool:
    return isinstance(value.type, TileType) and value.type.is_memref


TILE = TypeConstraint("a !tile.tile", lambda type: isinstance(type, TileType) and not type.is_memref)
MEMREF = TypeConstraint("a !tile.memref", lambda type: isinstance(type, TileType) and type.is_memref)
SOURCE = TILE | MEMREF
"""An op reads a tile as a value, or from its storage."""


def _read_type(text: str, is_memref: bool) -> Type:
    if not (match := _PARAMETERS.fullmatch(text)):
        raise VerifyError("a tile's type has a fixed shape, an element type and a space, as in <16x32xf32, vec>.")
    shape, element, space = tuple(map(int, match[1].split("x")[:-1])), match[2], match[3]
    require(0 not in shape and len(shape) <= _MAX_RANK, f"a tile has at most {_MAX_RANK} dimensions, none of size 0.")
    require(element in _ELEMENTS, f"a tile holds {', '.join(_ELEMENTS)}, and not {element}.")
    require(space in SPACES, f"unknown space '{space}'.{suggestion(space, SPACES) or f' They are {list(SPACES)}.'}")
    type = TileType(shape, as_type(element), space, is_memref)
    require(type.bytes <= limits.MAX_ALLOCATION_BYTES, f"a tile of {type.bytes:,} bytes is too large.")
    return type


def _stay_on_chip(*_: object) -> NoReturn:
    raise RunError("cannot pass a tile between Python and the chip. Use a memref, with tile.load and tile.store.")


tile.from_python = tile.to_python = _stay_on_chip
tile.type_readers.update(tile=partial(_read_type, is_memref=False), memref=partial(_read_type, is_memref=True))
