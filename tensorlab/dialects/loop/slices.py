"""The way between memory and tensors: `read_slice` and `write_slice` move a strided box of a memref."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tensorlab.dialects._boxes import (
    BOX_ATTRS,
    BOX_OPERANDS,
    BOX_SYNTAX,
    box_parts,
    boxed,
    checked_box,
    kept_axes,
    verify_box,
)
from tensorlab.dialects._mixed import static_entries
from tensorlab.dialects._shaped import is_known, misfit_if, shaped
from tensorlab.dialects.loop.dialect import loop
from tensorlab.ir import Builder, Machine, Op, ShapedType, TensorType, Value
from tensorlab.ir.machine import Array, Memref
from tensorlab.ir.memory_access import MEMORY_ACCESS, MemoryAccess

Entries = Sequence[int | Value]


def read_slice(b: Builder, memref: Value, box: Sequence[Entries], type: TensorType) -> Value:
    """Adds a `loop.read_slice`. The box is its offsets, its sizes and its strides."""
    return boxed(b, "loop.read_slice", [memref], type, *box)


def write_slice(b: Builder, value: Value, memref: Value, box: Sequence[Entries]) -> None:
    groups, attrs = box_parts(*box)
    b.loop.write_slice(value, memref, *groups, **attrs)


def _part(op: Op) -> ShapedType:
    return shaped(op.result if op.results else op["value"])


def slice_axes(op: Op) -> list[int]:
    """The axes of the op's memref that its tensor has."""
    return kept_axes(static_entries(op, "sizes"), _part(op).shape) or []


def is_whole(op: Op) -> bool:
    """Whether the op's tensor is evidently all of its memref."""
    whole, part = shaped(op["memref"]), _part(op)
    is_plain = not any(op["static_offsets"]) and set(op["static_strides"]) <= {1}
    return is_plain and whole.is_static and part.shape == whole.shape == tuple(op["static_sizes"])


def _locate(machine: Machine, op: Op, memory: Memref, operands: Sequence[Array]) -> tuple[Array, tuple[int, ...]]:
    """What indexes the memory for the op's tensor, or `None` if that is empty; and the tensor's shape."""
    offsets, sizes, strides = checked_box(machine, op, memory, operands)
    kept = slice_axes(op)
    rows = [(offsets[axis], sizes[axis], strides[axis]) for axis in kept]
    shape = tuple(size for _, size, _ in rows)
    if 0 in sizes or 0 in memory.shape:
        return None, shape
    if all(isinstance(each, int) or is_known(each) for row in rows for each in row) and all(row[2] for row in rows):
        # XLA does far better with slices than with arrays of indices.
        spans = [range(offset, offset + size * stride, stride) for offset, size, stride in rows]
        picks = [slice(span.start, span.stop if span.stop >= 0 else None, span.step) for span in spans]
    else:
        picks = machine.xp.ix_(*(offset + stride * np.arange(size) for offset, size, stride in rows))
    return tuple((dict(enumerate(offsets)) | dict(zip(kept, picks, strict=True))).values()), shape


def _read(machine: Machine, op: Op, memory: Memref, *operands: Array) -> Array:
    where, shape = _locate(machine, op, memory, operands)
    return np.zeros(shape, op.result.type.dtype) if where is None else machine.load_at(memory, where)


def _write(machine: Machine, op: Op, value: Array, memory: Memref, *operands: Array) -> None:
    where, shape = _locate(machine, op, memory, operands)
    misfit_if(machine, value.shape != shape, f"puts a value of shape {value.shape} into a slice of shape {shape}.")
    if where is not None:
        machine.store_at(memory, value, where)


loop.op(
    "read_slice",
    "The part of a memref at these offsets, sizes and strides, as a tensor, which may leave out dimensions of size 1.",
    operands={"memref": "ranked-memref", **BOX_OPERANDS},
    results={"result": "ranked-tensor"},
    attrs=BOX_ATTRS,
    effects={"memref": "read"},
    syntax=["$memref", *BOX_SYNTAX, "attr-dict `:` type($memref) `to` type($result)"],
    verify=lambda op: verify_box(op, shaped(op["memref"]), shaped(op.result)),
    run=_read,
)
MEMORY_ACCESS[loop.ops["read_slice"]] = MemoryAccess("load", covers=is_whole)
loop.op(
    "write_slice",
    "Writes a tensor to the part of a memref at these offsets, sizes and strides.",
    operands={"value": "ranked-tensor", "memref": "ranked-memref", **BOX_OPERANDS},
    attrs=BOX_ATTRS,
    effects={"memref": "write"},
    syntax=["$value `into` $memref", *BOX_SYNTAX, "attr-dict `:` type($value) `into` type($memref)"],
    verify=lambda op: verify_box(op, shaped(op["memref"]), shaped(op["value"])),
    run=_write,
)
MEMORY_ACCESS[loop.ops["write_slice"]] = MemoryAccess("store", covers=is_whole)
