"""Ops that allocate and free memory."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from tensorlab.dialects._functions import declare_return
from tensorlab.dialects._regions import RESULTS, verify_body, yielded_types
from tensorlab.dialects._shaped import known_shape, verify_sizes, with_sizes
from tensorlab.dialects.memref.descriptors import verify_same_memory
from tensorlab.dialects.memref.dialect import memref, memref_type, verify_alignment
from tensorlab.ir import Context, Machine, MemRefType, Op, Values, counted, require
from tensorlab.ir.layouts import Descriptor, has_identity_layout, placed
from tensorlab.ir.machine import Array, Memref
from tensorlab.ir.memory_access import ALLOCATION
from tensorlab.ir.region_flow import BRANCH, REGION_FLOW


def allocated(
    machine: Machine, type: MemRefType, shape: Sequence[int], symbols: Sequence[int] = (), scoped: bool = False
) -> Memref:
    """New memory with the type's layout."""
    if type.layout is None or (descriptor := placed(type, shape, symbols)).is_dense:
        return machine.allocate(shape, type.element, scoped)
    memory = machine.allocate([descriptor.length], type.element, scoped)
    return machine.view(memory, descriptor.of_lanes(type.element.lanes))


def _verify_allocation(op: Op) -> None:
    type = memref_type(op.result)
    verify_alignment(op)
    verify_sizes(type, op["dynamicSizes"])
    given, wanted = len(op["symbolOperands"]), getattr(type.layout, "symbols", 0)
    require(given == wanted, f"needs {counted(wanted, 'symbol')} for the layout of {type}, but has {given}.")


def _verify_scope(op: Op, context: Context) -> None:
    is_scoped = any(each.decl.traits & {"function", "unknown"} or each.decl is _scope for each in context.ancestors)
    require(is_scoped, "must be inside a function, whose return frees the memory.")


def _allocate(machine: Machine, op: Op, *operands: Array, scoped: bool) -> Memref:
    type = memref_type(op.result)
    shape = known_shape(machine, with_sizes(type.shape, operands), type)
    symbols = [int(machine.concrete(each)) for each in operands[type.shape.count(None) :]]
    return allocated(machine, type, shape, symbols, scoped)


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


def _verify_realloc(op: Op) -> None:
    verify_alignment(op)
    for type in verify_same_memory(op):
        require(
            type.rank == 1 and has_identity_layout(type), f"needs one dimension and the default layout, not {type}."
        )
    verify_sizes(memref_type(op.result), op.operands[1:])


def _realloc(machine: Machine, op: Op, source: Memref, *sizes: Array) -> Memref:
    type = memref_type(op.result)
    result = machine.allocate(known_shape(machine, with_sizes(type.shape, sizes), type), type.element)
    kept = Descriptor.dense([min(source.shape[0], result.shape[0]), *type.element.lanes])
    machine.store(machine.view(result, kept), machine.load(machine.view(source, kept)))
    machine.free(source)
    return result


memref.op(
    "realloc",
    "New memory of another length that starts with a memref's elements. The old memory is freed.",
    operands={"source": "ranked-memref", "dynamicResultSize?": "index"},
    results={"result": "ranked-memref"},
    attrs={"alignment?": "i64"},
    effects={"source": "read free", "result": "allocate"},
    syntax="$source (`(` $dynamicResultSize^ `)`)? attr-dict `:` type($source) `to` type($result)",
    verify=_verify_realloc,
    run=_realloc,
)


def _run_scope(machine: Machine, op: Op) -> Values:
    with machine.frame():
        return machine.region(op.regions[0])


_scope = memref.op(
    "alloca_scope",
    "Runs its region once, and then frees the memory that `memref.alloca` gave there.",
    results={"results*": "any"},
    regions={"bodyRegion": "memref.alloca_scope.return"},
    traits="recursive implicit_terminator",
    syntax=[RESULTS, "$bodyRegion attr-dict"],
    infer=yielded_types,
    verify=verify_body,
    run=_run_scope,
)
REGION_FLOW[_scope] = BRANCH
declare_return(memref, "alloca_scope.return", "Gives the results of the scope.", "alloca_scope")
