"""The loads and stores that processors have: plain, masked, compressed and indexed. And `type_cast`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from tensorlab.dialects._integers import integers
from tensorlab.dialects._lanes import Lanes, contiguous, read_lanes, write_lanes
from tensorlab.dialects._shaped import shaped, verify_indices
from tensorlab.dialects.memref.dialect import memref_type, verify_alignment
from tensorlab.dialects.vector.dialect import (
    MASK,
    ROWS,
    VECTOR,
    declare,
    vector,
    vectors,
    verify_same_element,
)
from tensorlab.dialects.vector.masks import MASKABLE, Maskable, mask_around, select
from tensorlab.dialects.vector.transfers import BASE, written_types
from tensorlab.ir import (
    IndexType,
    IntegerType,
    Machine,
    MemRefType,
    Op,
    Type,
    UnsupportedError,
    VectorType,
    i1,
    require,
)
from tensorlab.ir.layouts import Descriptor, descriptor_of
from tensorlab.ir.machine import Array

_ALIGNED = {"alignment?": "i64"}
_AT = "$base `[` $indices `]`"


# Whole vectors.


def _verify_plain(op: Op, moved: Type) -> None:
    base = memref_type(op["base"])
    verify_alignment(op)
    verify_indices(base, op["indices"])
    if isinstance(base.element, VectorType):
        require(moved is base.element, f"moves one element of {base}, which is not {moved}.")
    else:
        verify_same_element(base, moved)
        require(len(moved.lanes) <= base.rank, f"needs {base} to have at least as many dimensions as {moved}.")
    is_one_lane = math.prod(moved.lanes) == 1 and not moved.is_scalable
    require(is_one_lane or _has_unit_stride(base), f"needs a stride of 1 in the last dimension of {base}.")


def _has_unit_stride(type: MemRefType) -> bool:
    descriptor = descriptor_of(type)
    return descriptor is not None and descriptor.strides[-1:] in ((), (1,))


def _load(machine: Machine, op: Op, base: Array, *starts: Array) -> Array:
    return read_lanes(machine, op["base"].type, base, contiguous(base, starts, op.result.type.lanes))


def _store(machine: Machine, op: Op, value: Array, base: Array, *starts: Array) -> list[Array]:
    return write_lanes(machine, op["base"].type, base, contiguous(base, starts, value.shape), value)


_HINTS = {"attrs": {"nontemporal": "bool", **_ALIGNED}, "defaults": {"nontemporal": False}}

declare(
    "load",
    "Reads a vector along the last dimensions of a memref.",
    "",
    operands={"base": "ranked-memref", "indices*": "index"},
    results={"result": VECTOR},
    effects={"base": "read"},
    syntax=f"{_AT} attr-dict `:` type($base) `,` type($result)",
    verify=lambda op: _verify_plain(op, op.result.type),
    run=_load,
    **_HINTS,
)
declare(
    "store",
    "Writes a vector along the last dimensions of a memref.",
    "",
    operands={"valueToStore": VECTOR, "base": "ranked-memref", "indices*": "index"},
    effects={"base": "write"},
    syntax=f"$valueToStore `,` {_AT} attr-dict `:` type($base) `,` type($valueToStore)",
    verify=lambda op: _verify_plain(op, op["valueToStore"].type),
    run=_store,
    **_HINTS,
)


# The lanes that a mask sets. A load and a store make a pair, which share the rule for where each lane lies.

Placing = Callable[..., Lanes]
"""`placing(machine, op, base, starts, *operands)`, for the operands up to the mask."""


def _in_place(machine: Machine, op: Op, base: Array, starts: Sequence[Array], mask: Array) -> Lanes:
    return contiguous(base, starts, mask.shape)._replace(active=mask)


def _packed(machine: Machine, op: Op, base: Array, starts: Sequence[Array], mask: Array) -> Lanes:
    if mask.ndim > 1 or not starts:
        raise UnsupportedError("has a meaning only for a 1-d vector, in a memref of at least one dimension.")
    return Lanes(mask.shape, (*starts[:-1], starts[-1] + machine.xp.cumsum(mask, dtype=np.int64) - 1), mask)


def _indexed(machine: Machine, op: Op, base: Array, starts: Sequence[Array], offsets: Array, mask: Array) -> Lanes:
    """An offset counts elements in row-major order, so it may lead into another row if the two adjoin in memory."""
    if not starts:
        raise UnsupportedError("has a meaning only for a base of at least one dimension.")
    active, type = mask if mask_around() is None else mask & mask_around(), op.operands[len(starts) + 1].type
    offsets = select(machine, active, offsets, type.dtype.type(0))
    subscripts = [*starts[:-1], starts[-1] + integers(type).signed(offsets).astype(np.int64)]
    sizes, strides, _ = base.descriptor if isinstance(op["base"].type, MemRefType) else Descriptor.dense(base.shape)
    for axis in reversed(range(1, len(starts))) if all(sizes) else ():
        carry = subscripts[axis] // sizes[axis] * (strides[axis - 1] == strides[axis] * sizes[axis])
        subscripts[axis - 1 : axis + 1] = subscripts[axis - 1] + carry, subscripts[axis] - carry * sizes[axis]
    return Lanes(mask.shape, tuple(subscripts), active)


def _move(placing: Placing, move: Callable[..., Array], machine: Machine, op: Op, base: Array, *rest: Array) -> Array:
    rank = shaped(op["base"]).rank
    return move(machine, op["base"].type, base, placing(machine, op, base, rest[:rank], *rest[rank:-1]), rest[-1])


def _verify_masked(op: Op) -> None:
    base, moved = shaped(op["base"]), op.operands[-1].type
    verify_alignment(op)
    verify_same_element(base, moved)
    verify_indices(base, op.operands[1 : len(op.decl.operand_groups(op)[1]) + 1])
    for value in op.operands[base.rank + 1 : -1]:
        require(value.type.lanes == moved.lanes, f"needs {value.type} to have the shape of {moved}.")


_FIXED_MASK = vectors("a vector of i1 that is not scalable", lambda type: MASK.accepts(type) and not type.scalable)
_OFFSETS = vectors("a vector of integers", lambda type: type.rank and isinstance(type.element, IntegerType | IndexType))

for _load_name, _store_name, _where, _placing, _mask in [
    ("maskedload", "maskedstore", "each at its own place", _in_place, MASK),
    ("expandload", "compressstore", "which lie one after another in memory", _packed, _FIXED_MASK),
]:
    _operands = {"base": "ranked-memref", "indices*": "index", "mask": _mask}
    _types = "attr-dict `:` type($base) `,` type($mask) `,`"
    declare(
        _load_name,
        f"Reads the lanes that a mask sets, {_where}. The others take a pass-through value.",
        "",
        operands={**_operands, "pass_thru": ROWS},
        results={"result": ROWS},
        attrs=_ALIGNED,
        effects={"base": "read"},
        syntax=f"{_AT} `,` $mask `,` $pass_thru {_types} type($pass_thru) `into` type($result)",
        infer=lambda op: op["pass_thru"].type,
        verify=_verify_masked,
        run=partial(_move, _placing, read_lanes),
    )
    declare(
        _store_name,
        f"Writes the lanes that a mask sets, {_where}.",
        "",
        operands={**_operands, "valueToStore": ROWS},
        attrs=_ALIGNED,
        effects={"base": "write"},
        syntax=f"{_AT} `,` $mask `,` $valueToStore {_types} type($valueToStore)",
        verify=_verify_masked,
        run=partial(_move, _placing, write_lanes),
    )

_INDEXED = {"base": BASE, "offsets*": "index", "indices": _OFFSETS, "mask": MASK}
_INDEXED_AT = "$base `[` $offsets `]` `[` $indices `]` `,` $mask `,`"
_INDEXED_TYPES = "attr-dict `:` type($base) `,` type($indices) `,` type($mask) `,`"

_decl = declare(
    "gather",
    "Reads the lanes that a mask sets, each at its own offset from an element. The others take a pass-through value.",
    "tensor_or_memref maskable",
    operands={**_INDEXED, "pass_thru": ROWS},
    results={"result": ROWS},
    attrs=_ALIGNED,
    effects={"base": "read"},
    syntax=f"{_INDEXED_AT} $pass_thru {_INDEXED_TYPES} type($pass_thru) `into` type($result)",
    infer=lambda op: op["pass_thru"].type,
    verify=_verify_masked,
    run=partial(_move, _indexed, read_lanes),
)
MASKABLE[_decl] = Maskable(lambda op: op["indices"].type.with_scalar(i1))
declare(
    "scatter",
    "Writes the lanes that a mask sets, each at its own offset from an element.",
    "tensor_or_memref",
    operands={**_INDEXED, "valueToStore": ROWS},
    results={"result?": "ranked-tensor"},
    attrs=_ALIGNED,
    effects={"base": "write"},
    syntax=f"{_INDEXED_AT} $valueToStore {_INDEXED_TYPES} type($valueToStore) (`->` type($result)^)?",
    infer=written_types,
    verify=_verify_masked,
    run=partial(_move, _indexed, write_lanes),
)


def _verify_type_cast(op: Op) -> None:
    source, result = memref_type(op["memref"]), memref_type(op.result)
    require(source.is_static, f"needs a memref of static shape, not {source}.")
    for type in source, result:
        require(descriptor_of(type) == descriptor_of(replace(type, layout=None)), f"needs {type} to be dense.")
    require(source.space is result.space, f"cannot cast {source} to {result}, which is in another memory space.")
    verify_same_element(source.element, result.element)
    is_same = source.shape + source.element.lanes == result.shape + result.element.lanes
    require(is_same, f"needs {source} and {result} to have the same dimensions, counting those of their elements.")


vector.op(
    "type_cast",
    "The same memory, with more or fewer of its last dimensions taken for those of a vector.",
    operands={"memref": "ranked-memref"},
    results={"result": "ranked-memref"},
    traits="pure",
    syntax="$memref attr-dict `:` type($memref) `to` type($result)",
    verify=_verify_type_cast,
    run=lambda machine, op, memory: memory,
)
