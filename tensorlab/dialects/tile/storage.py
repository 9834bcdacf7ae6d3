"""On-chip memory, and references to the bytes of it that hold a tile."""

from __future__ import annotations

import numpy as np

from tensorlab.dialects.memref.dialect import memref_type
from tensorlab.dialects.tile.dialect import MEMREF, SPACES, tile, tile_type
from tensorlab.dialects.tile.values import Reference, new_memory
from tensorlab.ir import Machine, MemRefType, Op, StringAttr, Type, TypeConstraint, Value, i8, index, require
from tensorlab.ir.machine import Array, Memref


def memory_type(size: int, space: str) -> MemRefType:
    return MemRefType((size,), i8, None, StringAttr(space))


def _is_memory(type: Type) -> bool:
    return isinstance(type, MemRefType) and type.is_static and any(type is memory_type(type.size, s) for s in SPACES)


def extent_of(memory: Value) -> tuple[int, str]:
    """The size and the space of a `tile.memory`."""
    type = memref_type(memory)
    assert isinstance(type.space, StringAttr)
    return type.size, type.space.string


_MEMORY = TypeConstraint('bytes in an on-chip space, such as memref<1024xi8, "vec">', _is_memory)


def _verify_alloc(op: Op) -> None:
    type, address = tile_type(op.result), op["address"]
    require((op["memory"] is None) == (address is None), "needs both a memory and an address, or neither.")
    if address is not None:
        (size, space), width = extent_of(op["memory"]), type.element.dtype.itemsize
        require(space == type.space, f"cannot put {type} in the space {space}.")
        require(address % width == 0, f"needs an address that is a multiple of {width}, not {address}.")
        require(0 <= address <= size - type.bytes, f"takes {type.bytes} bytes at {address}, in a memory of {size}.")


def _alloc(machine: Machine, op: Op, *memories: Memref) -> Reference:
    type = tile_type(op.result)
    valid = machine.allocate([type.rank], index)
    machine.store(valid, np.array(type.shape, np.int64))
    return Reference(memories[0] if memories else new_memory(machine, type.bytes), np.int64(op["address"] or 0), valid)


def _offset(machine: Machine, op: Op, source: Reference, elements: Array) -> Reference:
    type, size = tile_type(op.result), source.memory.shape[0]
    width = type.element.dtype.itemsize
    first, last = -(source.address // width), (size - type.bytes - source.address) // width
    message = f"moves by {{}} elements from the address {{}}, out of a memory of {size} bytes."
    machine.undefined_if((elements < first) | (elements > last), message, elements, source.address)
    return source._replace(address=source.address + elements * width)


tile.op(
    "memory",
    "Bytes in an on-chip space, for tiles to be placed in. Each call of a function has its own.",
    results={"memory": _MEMORY},
    effects={"memory": "allocate"},
    syntax="attr-dict `:` type($memory)",
    run=lambda machine, op: new_memory(machine, extent_of(op.result)[0]),
)
tile.op(
    "alloc",
    "Storage for a tile: bytes of its own, or those at an address of a memory, which other tiles may overwrite.",
    operands={"memory?": _MEMORY},
    results={"memref": MEMREF},
    attrs={"address?": "i64"},
    effects={"memref": "allocate"},
    syntax="($memory^ `at` $address)? attr-dict `:` type($memref)",
    verify=_verify_alloc,
    run=_alloc,
)
tile.op(
    "offset",
    "The storage that starts this many elements further on. The two share their valid shape. The passes never let "
    "such storage share bytes with other tiles.",
    operands={"source": MEMREF, "elements": "index"},
    results={"memref": MEMREF},
    traits="may_trap no_fold",
    syntax="$source `[` $elements `]` attr-dict `:` type($memref)",
    infer=lambda op: op["source"].type,
    run=_offset,
)
