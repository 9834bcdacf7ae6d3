"""The ops with which MLIR's deallocation passes decide, as the program runs, who frees what."""

from __future__ import annotations

from functools import partial, reduce
from operator import or_

import numpy as np

from tensorlab.dialects.bufferization.dialect import bufferization
from tensorlab.dialects.memref.allocation import allocated
from tensorlab.dialects.memref.casts import is_castable
from tensorlab.dialects.memref.dialect import memref_type
from tensorlab.ir import Machine, Op, Values, counted, i1, require
from tensorlab.ir.machine import Array, Memref


def _verify_clone(op: Op) -> None:
    source, result = memref_type(op["input"]), memref_type(op.result)
    require(source is result or is_castable(source, result), f"cannot copy {source} to a {result}.")


def _clone(machine: Machine, op: Op, source: Memref) -> Memref:
    type = memref_type(op.result)
    copy = allocated(machine, type, source.shape[: len(source.shape) - len(type.element.lanes)])
    machine.store(copy, machine.load(source))
    return copy


bufferization.op(
    "clone",
    "A copy of a memref, in new memory.",
    operands={"input": "memref"},
    results={"output": "memref"},
    effects={"input": "read", "output": "allocate"},
    syntax="$input attr-dict `:` type($input) `to` type($output)",
    verify=_verify_clone,
    run=_clone,
)


def _verify_dealloc(op: Op) -> None:
    wanted, given = len(op["memrefs"]), len(op["conditions"])
    require(wanted == given, f"needs {counted(wanted, 'condition')}, one for each memref to free, but has {given}.")


def _dealloc(machine: Machine, op: Op, *operands: Array) -> Values:
    count = len(op["memrefs"])
    memrefs, conditions, retained = operands[:count], operands[count : 2 * count], operands[2 * count :]

    def is_owned(memory: Memref) -> Array:
        pairs = zip(memrefs, conditions, strict=True)
        return reduce(or_, [owned for each, owned in pairs if each.allocation is memory.allocation], np.False_)

    def free(memory: Memref) -> Values:
        machine.free(memory)
        return ()

    kept = {memory.allocation for memory in retained}
    for memory in dict.fromkeys(each.allocation for each in memrefs if each.allocation not in kept):
        machine.branch(is_owned(memory), [tuple, partial(free, memory)])
    return tuple(map(is_owned, retained))


bufferization.op(
    "dealloc",
    "Frees each allocation whose condition holds, or else tells each retained memref that views it that it was spared.",
    operands={"memrefs*": "memref", "conditions*": "i1", "retained*": "memref"},
    results={"updatedConditions*": "i1"},
    effects={"memrefs": "free"},
    syntax="(` ` `(` $memrefs^ `:` type($memrefs) `)` `if` ` ` `(` $conditions `)`)?"
    " (`retain` ` ` `(` $retained^ `:` type($retained) `)`)? attr-dict",
    infer=lambda op: [i1] * len(op["retained"]),
    verify=_verify_dealloc,
    run=_dealloc,
)
