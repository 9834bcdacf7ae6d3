"""The dialect itself, and the ops that read, write and copy memory."""

from __future__ import annotations

from tensorlab.dialects._shaped import (
    declare_queries,
    misfit_if,
    shaped,
    verify_element,
    verify_indices,
)
from tensorlab.ir import Dialect, Machine, MemRefType, Op, Value, compatible, require
from tensorlab.ir.machine import Memref
from tensorlab.ir.memory_access import MEMORY_ACCESS, MemoryAccess

memref = Dialect(
    "memref",
    """Arrays that can be written to, and the memory that holds them.

    It has all of MLIR's ops but `dma_start`, `dma_wait` and `prefetch`.

    A *view*, such as the result of `subview`, `transpose`, a reshape or a cast, is a memref that shares another's
    memory. Views run on every backend. Schedules and gradients follow them to the element that is really touched, so
    they are right for views that overlap.

    A subscript outside a view raises `RunError`, even if it is inside the allocation. So does a view that reaches
    outside its source, though a scheduled program keeps only the test of each subscript.

    For an argument with a layout, such as `strided<[?, 1], offset: ?>`, pass an ordinary array of its shape. Its
    elements are laid out as the type says, and as densely as it allows; passes assume the same in a function that
    nothing calls. A layout that puts two elements of an argument or an allocation in one place is refused.

    Native code, schedules and gradients raise `UnsupportedError` for a memref that is chosen at run time. A loop may
    carry a memref that it passes on unchanged, as loops do after bufferization.
    """,
)
memref.is_partial = True
declare_queries(memref)


def memref_type(value: Value) -> MemRefType:
    assert isinstance(value.type, MemRefType)
    return value.type


def verify_alignment(op: Op) -> None:
    number = op["alignment"]
    require(number is None or (number > 0 and number.bit_count() == 1), f"is aligned to {number}, not a power of two.")


_HINTS, _USUAL_HINTS = {"nontemporal": "bool", "alignment?": "i64"}, {"nontemporal": False}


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
    defaults=_USUAL_HINTS,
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
    defaults=_USUAL_HINTS,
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
