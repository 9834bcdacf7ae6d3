"""The dialect itself, and the ops that allocate, free, read, write and cast memory."""

from __future__ import annotations

from functools import partial

from tensorlab.dialects._shaped import (
    declare_cast,
    declare_queries,
    known_shape,
    misfit_if,
    shaped,
    verify_cast,
    verify_element,
    verify_indices,
    verify_sizes,
    with_sizes,
)
from tensorlab.ir import Context, Dialect, Machine, MemRefType, Op, Value, compatible, counted, require
from tensorlab.ir.affine import Dim
from tensorlab.ir.machine import Array, Memref
from tensorlab.ir.memory_access import ALLOCATION, MEMORY_ACCESS, VIEW, MemoryAccess

memref = Dialect("memref", "Arrays that can be written to, and the memory that holds them.")
memref.is_partial = True
declare_queries(memref)


def memref_type(value: Value) -> MemRefType:
    assert isinstance(value.type, MemRefType)
    return value.type


def verify_alignment(op: Op) -> None:
    number = op["alignment"]
    require(number is None or (number > 0 and number.bit_count() == 1), f"is aligned to {number}, not a power of two.")


def _verify_allocation(op: Op) -> None:
    type = memref_type(op.result)
    verify_alignment(op)
    verify_sizes(type, op["dynamicSizes"])
    given = len(op["symbolOperands"])
    wanted = getattr(type.layout, "symbols", given) if type.layout else 0
    require(given == wanted, f"needs {counted(wanted, 'symbol')} for the layout of {type}, but has {given}.")


def _verify_scope(op: Op, context: Context) -> None:
    is_scoped = any("function" in around.decl.traits for around in context.ancestors)
    require(is_scoped, "must be inside a function, whose return frees the memory.")


def _allocate(machine: Machine, op: Op, *sizes: Array, scoped: bool) -> Memref:
    type = shaped(op.result)
    return machine.allocate(known_shape(machine, with_sizes(type.shape, sizes), type), type.element, scoped)


for _name, _doc, _scoped in [
    ("alloc", "New memory, with undefined contents, that lasts until `memref.dealloc` frees it.", False),
    ("alloca", "New memory, with undefined contents, that lasts until the function returns.", True),
]:
    _decl = memref.op(
        _name,
        _doc,
        operands={"dynamicSizes*": "index", "symbolOperands*": "index"},
        results={"memref": "ranked-memref"},
        attrs={"alignment?": "i64"},
        effects={"memref": "allocate"},
        syntax="`(` $dynamicSizes `)` (`` `[` $symbolOperands^ `]`)? attr-dict `:` type($memref)",
        verify=_verify_allocation,
        verify_in=_verify_scope if _scoped else None,
        run=partial(_allocate, scoped=_scoped),
    )
    ALLOCATION[_decl] = "stack" if _scoped else "heap"

memref.op(
    "dealloc",
    "Frees the memory that a `memref.alloc` gave.",
    operands={"memref": "memref"},
    effects={"memref": "free"},
    syntax="$memref attr-dict `:` type($memref)",
    run=lambda machine, op, memory: machine.free(memory),
)

_HINTS = {"nontemporal?": "bool", "alignment?": "i64"}


def _verify_access(op: Op) -> None:
    type = shaped(op["memref"])
    verify_alignment(op)
    verify_indices(type, op["indices"])
    verify_element(type, op.result if op.results else op["value"])


memref.op(
    "load",
    "Reads one element.",
    operands={"memref": "ranked-memref", "indices*": "index"},
    results={"result": "any"},
    attrs=_HINTS,
    effects={"memref": "read"},
    syntax="$memref `[` $indices `]` attr-dict `:` type($memref)",
    infer=lambda op: op.operands[0].type.scalar,
    verify=_verify_access,
    run=lambda machine, op, memory, *indices: machine.load(memory, indices),
)
MEMORY_ACCESS[memref.ops["load"]] = MemoryAccess("load")
memref.op(
    "store",
    "Writes one element.",
    operands={"value": "any", "memref": "ranked-memref", "indices*": "index"},
    attrs=_HINTS,
    effects={"memref": "write"},
    syntax="$value `,` $memref `[` $indices `]` attr-dict `:` type($memref)",
    verify=_verify_access,
    run=lambda machine, op, value, memory, *indices: machine.store(memory, value, indices),
)
MEMORY_ACCESS[memref.ops["store"]] = MemoryAccess("store")


def _verify_copy(op: Op) -> None:
    source, target = op.operands[0].type, op.operands[1].type
    require(compatible(source, target), f"cannot copy {source} to {target}: their shapes and elements must agree.")


def _copy(machine: Machine, op: Op, source: Memref, target: Memref) -> None:
    misfit_if(machine, source.shape != target.shape, f"copies the shape {source.shape} to the shape {target.shape}.")
    machine.store(target, machine.load(source))


memref.op(
    "copy",
    "Copies all the elements of one memref to another of the same shape.",
    operands={"source": "memref", "target": "memref"},
    effects={"source": "read", "target": "write"},
    syntax="$source `,` $target attr-dict `:` type($source) `to` type($target)",
    verify=_verify_copy,
    run=_copy,
)


def _verify_cast(op: Op) -> None:
    source, dest = memref_type(op.operands[0]), memref_type(op.result)
    verify_cast(op)
    require(source.space is dest.space, f"cannot cast {source} to {dest}, which is in another memory space.")
    require(source.is_ranked or dest.is_ranked, "needs its operand or its result to have a known rank.")


_cast = declare_cast(memref, "memory", _verify_cast)
VIEW[_cast] = lambda op, sizes, operands: (sizes, [Dim(axis) for axis in range(len(sizes))])
