"""Ops that take a memref apart into its allocation, offset, sizes and strides, and that make one from those."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from operator import or_

import numpy as np

from tensorlab.dialects._boxes import BOX_ATTRS, BOX_OPERANDS, LISTS, verify_lists
from tensorlab.dialects._mixed import mixed_list, static_entries
from tensorlab.dialects._shaped import known_shape, misfit_if, verify_sizes, with_sizes
from tensorlab.dialects.memref.dialect import memref, memref_type
from tensorlab.ir import Machine, MemRefType, Op, Type, UnsupportedError, Value, Values, i8, index, require
from tensorlab.ir.affine import AffineExpr, Dim, as_expr
from tensorlab.ir.layouts import Descriptor, descriptor_of, has_identity_layout
from tensorlab.ir.machine import Array, Memref
from tensorlab.ir.memory_access import VIEW, IndexMap, Indices


def strided(type: MemRefType) -> Descriptor:
    """What the type says of a layout that must be strided."""
    descriptor = descriptor_of(type)
    require(descriptor, f"needs a strided layout, which {type} does not have.")
    assert descriptor
    return descriptor


def verify_same_memory(op: Op) -> tuple[MemRefType, MemRefType]:
    """Gives the types of the first operand and of the result."""
    source, result = memref_type(op.operands[0]), memref_type(op.result)
    require(source.space is result.space, f"cannot view {source} as {result}, which is in another memory space.")
    require(source.element is result.element, f"cannot view {source} as {result}, which has other elements.")
    return source, result


def descriptor_in(memory: Memref, type: Type) -> Descriptor:
    """That of a running memref, in units of its elements, even if those are vectors."""
    descriptor: Descriptor = memory.descriptor
    return descriptor.of_vectors(type.scalar.lanes)


def require_layout(machine: Machine, found: Descriptor, type: MemRefType) -> None:
    if type.is_ranked and 0 not in found.sizes and (stated := descriptor_of(type)):
        fields = ", ".join("{}" for _ in found.strides)
        message = f"gives the strides [{fields}] and the offset {{}}, which {type} does not have."
        machine.undefined_if(reduce(or_, found.contradictions(stated), False), message, *found.strides, found.offset)


def viewed(machine: Machine, op: Op, source: Memref, descriptor: Descriptor, is_part: bool = False) -> Memref:
    """The result of an op that views its first operand."""
    type = memref_type(op.result)
    require_layout(machine, descriptor, type)
    return machine.view(source, descriptor.of_lanes(type.element.lanes), is_part)


# `reinterpret_cast`


def _stated(op: Op, operands: Sequence[Array] | None = None) -> Descriptor:
    """With these for the operands after the source, or else with `None`."""
    entries = sum((static_entries(op, name) for name in LISTS), ())
    offset, *rest = entries if operands is None else with_sizes(entries, operands)
    return Descriptor(tuple(rest[: len(rest) // 2]), tuple(rest[len(rest) // 2 :]), offset)


def _verify_reinterpret(op: Op) -> None:
    _, result = verify_same_memory(op)
    verify_lists(op, (1, result.rank, result.rank), result)
    stated, typed = _stated(op), strided(result)
    rows = zip(LISTS, ([stated.offset], *stated[:2]), ([typed.offset], *typed[:2]), strict=True)
    for name, given, wanted in rows:
        fits = all(number in (None, entry) for entry, number in zip(given, wanted, strict=True))
        require(fits, f"is given other {name} than those of {result}.")


_BASE = Descriptor((), ())
"""How MLIR names an allocation in order to free it. An empty allocation has this view too."""


def _base_of(machine: Machine, op: Op, source: Memref) -> Memref:
    return machine.view(source, _BASE.of_lanes(op["source"].type.scalar.lanes), is_part=True)


def _reinterpret(machine: Machine, op: Op, source: Memref, *operands: Array) -> Memref:
    if (type := memref_type(op["source"])).is_ranked and not descriptor_of(type):
        raise UnsupportedError(f"takes {type}, whose layout is not strided, so it cannot run.")
    if _stated(op) == _BASE:
        return _base_of(machine, op, source)
    stated = _stated(op, operands)
    return viewed(machine, op, source, stated._replace(sizes=known_shape(machine, stated.sizes, op.result.type)))


def _in_row(stated: Descriptor, length: AffineExpr) -> IndexMap:
    ends = stated.offset, stated.position([size - 1 for size in stated.sizes])
    position = stated.position([*map(Dim, range(len(stated.sizes)))])
    return IndexMap([*map(as_expr, stated.sizes)], [as_expr(position)], [(as_expr(end), length) for end in ends])


def _reinterpreted_indices(op: Op, sizes: Indices, operands: Indices) -> IndexMap:
    return IndexMap([], [as_expr(0)], []) if _stated(op) == _BASE else _in_row(_stated(op, operands), sizes[0])


_decl = memref.op(
    "reinterpret_cast",
    "A view of a memref's allocation at this offset, and with these sizes and strides, whatever the memref's own are.",
    operands={"source": "memref", **BOX_OPERANDS},
    results={"result": "ranked-memref"},
    attrs=BOX_ATTRS,
    traits="may_trap reinterprets",
    syntax=[
        "$source `to` `offset` `` `:`",
        mixed_list("offsets"),
        "`,` `sizes` `` `:`",
        mixed_list("sizes"),
        "`,` `strides` `` `:`",
        mixed_list("strides"),
        "attr-dict `:` type($source) `to` type($result)",
    ],
    verify=_verify_reinterpret,
    run=_reinterpret,
)
VIEW[_decl] = _reinterpreted_indices


# `view`


def _verify_view(op: Op) -> None:
    source, result = memref_type(op["source"]), memref_type(op.result)
    require(source.rank == 1 and source.element is i8, f"needs a row of i8 to view, not {source}.")
    for type in source, result:
        require(has_identity_layout(type), f"needs the default layout, which {type} does not have.")
    require(source.space is result.space, f"cannot view {source} as {result}, which is in another memory space.")
    verify_sizes(result, op["sizes"])


def _view(machine: Machine, op: Op, source: Memref, shift: Array, *sizes: Array) -> Memref:
    type, (length,) = memref_type(op.result), source.shape
    shape = known_shape(machine, with_sizes(type.shape, sizes), type)
    count = math.prod(shape + type.element.lanes) * type.dtype.itemsize
    misfit_if(machine, count > length, f"takes {count} bytes, and there are only {length}.")
    outside = (shift < 0) | (shift > length - count)
    machine.undefined_if(outside, f"takes {count} bytes from byte {{}} on, and there are only {length}.", shift)
    row = machine.view(source, Descriptor.dense([count], source.descriptor.offset + shift), is_part=True)
    return machine.retype(row, shape, type.element)


def _retyped_indices(op: Op, sizes: Indices, operands: Indices) -> IndexMap:
    """The source counts as a row of the result's elements."""
    type = memref_type(op.result)
    stated = Descriptor.dense([*map(as_expr, with_sizes(type.shape, operands[1:]))], operands[0] // type.dtype.itemsize)
    return _in_row(stated, sizes[0])


_decl = memref.op(
    "view",
    """The bytes of a memref from some byte on, as a memref of any shape and type of element.

    Native code, schedules and gradients accept it only on bytes that the function allocates and views as one type of
    element. There, the view cannot be returned.
    """,
    operands={"source": "ranked-memref", "byte_shift": "index", "sizes*": "index"},
    results={"result": "ranked-memref"},
    traits="may_trap",
    syntax="$source `[` $byte_shift `]` `` `[` $sizes `]` attr-dict `:` type($source) `to` type($result)",
    verify=_verify_view,
    run=_view,
)
VIEW[_decl] = _retyped_indices


# Questions.


def _metadata_types(op: Op) -> list[Type]:
    type = memref_type(op["source"])
    return [MemRefType((), type.element, None, type.space), *[index] * (1 + 2 * type.rank)]


def _verify_metadata(op: Op) -> None:
    strided(memref_type(op["source"]))
    base, wanted = op["base_buffer"].type, _metadata_types(op)[0]
    require(base is wanted, f"gives {wanted} first, and not {base}.")


def metadata(found: Descriptor, source: Value) -> list[Array]:
    """The offset, the sizes and the strides. The type decides a stride that is never taken."""
    own, stated = ([each.offset, *each.sizes, *each.strides] for each in (found, strided(memref_type(source))))
    return [actual if number is None else number for actual, number in zip(own, stated, strict=True)]


def _extract_metadata(machine: Machine, op: Op, source: Memref) -> Values:
    numbers = metadata(descriptor_in(source, op["source"].type), op["source"])
    return _base_of(machine, op, source), *(np.int64(0) + number for number in numbers)


memref.op(
    "extract_strided_metadata",
    "The start of a memref's allocation, and then its offset, its sizes and its strides.",
    operands={"source": "ranked-memref"},
    results={"base_buffer": "ranked-memref", "offset": "index", "sizes*": "index", "strides*": "index"},
    traits="pure",
    syntax="$source `:` type($source) `->` type(results) attr-dict",
    infer=_metadata_types,
    verify=_verify_metadata,
    run=_extract_metadata,
)
memref.op(
    "extract_aligned_pointer_as_index",
    "The address of a memref's allocation. Two memrefs have the same one only if they are views of the same memory.",
    operands={"source": "memref"},
    results={"aligned_pointer": "index"},
    traits="pure",
    syntax="$source `:` type($source) `->` type($aligned_pointer) attr-dict",
    run=lambda machine, op, source: np.int64(machine.address(source)),
)
