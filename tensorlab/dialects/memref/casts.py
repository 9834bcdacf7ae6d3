"""Ops that give the same memref with another type, or with a promise about it."""

from __future__ import annotations

from tensorlab.dialects._shaped import declare_cast, knows_as_much, misfit_if, verify_cast
from tensorlab.dialects.memref.descriptors import descriptor_in, require_layout
from tensorlab.dialects.memref.dialect import memref, memref_type, verify_alignment
from tensorlab.ir import Machine, MemRefType, Op, compatible, compatible_shapes, listed, require, types_of
from tensorlab.ir.affine import Dim
from tensorlab.ir.layouts import descriptor_of
from tensorlab.ir.machine import Array, Memref
from tensorlab.ir.memory_access import VIEW, IndexMap, Indices


def is_castable(source: MemRefType, dest: MemRefType) -> bool:
    if not compatible(source, dest) or source.space is not dest.space:
        return False
    if not (source.is_ranked and dest.is_ranked):
        return source.is_ranked or dest.is_ranked
    first, second = descriptor_of(source), descriptor_of(dest)
    return source.layout is dest.layout or bool(first and second and first.fits(second))


def only_forgets(source: MemRefType, dest: MemRefType) -> bool:
    """Whether a cast from the one type to the other cannot fail."""
    if not knows_as_much(source, dest) or not dest.is_ranked or source.layout is dest.layout:
        return knows_as_much(source, dest)
    first, second = descriptor_of(source), descriptor_of(dest)
    if not (first and second and dest.layout):
        return False
    return all(
        b in (None, a) for a, b in zip((first.offset, *first.strides), (second.offset, *second.strides), strict=True)
    )


def _verify_cast(op: Op) -> None:
    source, dest = memref_type(op.operands[0]), memref_type(op.result)
    verify_cast(op)
    require(source.space is dest.space, f"cannot cast {source} to {dest}, which is in another memory space.")
    require(source.is_ranked or dest.is_ranked, "needs its operand or its result to have a known rank.")
    require(is_castable(source, dest), f"cannot cast {source} to {dest}, which has other strides or another offset.")


def _cast(machine: Machine, op: Op, source: Memref) -> Memref:
    type = memref_type(op.result)
    found = descriptor_in(source, type)
    misfit_if(
        machine, not compatible_shapes(found.sizes, type.dims), f"casts a value of shape {found.sizes} to {type}."
    )
    require_layout(machine, found, type)
    return source


def _is_safe(op: Op, source: Array) -> bool:
    return only_forgets(memref_type(op["source"]), memref_type(op.result))


_decl = declare_cast(memref, "memory", _verify_cast, _cast, _is_safe)


def _verify_space_cast(op: Op) -> None:
    source, dest = memref_type(op["source"]), memref_type(op.result)
    is_alike = MemRefType(source.dims, source.element, source.layout, dest.space) is dest
    require(is_alike, f"cannot cast {source} to {dest}: only the memory space may change.")


memref.op(
    "memory_space_cast",
    "The same memory, with a type that puts it in another memory space.",
    operands={"source": "memref"},
    results={"dest": "memref"},
    traits="pure cast",
    syntax=_decl.syntax,
    verify=_verify_space_cast,
    run=lambda machine, op, source: source,
)
memref.op(
    "assume_alignment",
    "The same memref, with the promise that its address is a multiple of so many bytes.",
    operands={"memref": "memref"},
    results={"result": "memref"},
    attrs={"alignment": "i32"},
    traits="pure same_type",
    syntax="$memref `,` $alignment attr-dict `:` type($memref)",
    verify=verify_alignment,
    run=lambda machine, op, source: source,
)


def _same_indices(op: Op, sizes: Indices, operands: Indices) -> IndexMap:
    return IndexMap(sizes, [*map(Dim, range(len(sizes)))])


for _name in "cast", "memory_space_cast", "assume_alignment":
    VIEW[memref.ops[_name]] = _same_indices


def _verify_distinct(op: Op) -> None:
    require(op.operands, "needs at least one memref.")
    given, taken = types_of(op.results), types_of(op.operands)
    require(given == taken, f"gives {listed(taken)}, but is written as giving {listed(given)}.")


memref.op(
    "distinct_objects",
    "The same memrefs, with the promise that no two of them share memory.",
    operands={"memrefs*": "memref"},
    results={"results*": "memref"},
    traits="pure",
    syntax="$memrefs attr-dict `:` type($memrefs)",
    infer=lambda op: types_of(op.operands),
    verify=_verify_distinct,
    run=lambda machine, op, *memrefs: memrefs,
)
