"""What a program takes from a library: `loop.routine`, whose loops come scheduled, and `loop.sort`."""

from __future__ import annotations

from tensorlab.dialects._regions import run_body
from tensorlab.dialects.loop.dialect import loop
from tensorlab.ir import (
    FloatType,
    Machine,
    MemRefType,
    Op,
    TypeConstraint,
    Values,
    f32,
    f64,
    i32,
    i64,
    require,
    types_of,
)
from tensorlab.ir.machine import Memref
from tensorlab.ir.region_flow import ONCE, REGION_FLOW

loop.op(
    "routine",
    "Runs loops that are already scheduled, such as those of a factorisation. A schedule sees one statement.",
    attrs={"name": "string"},
    regions={"loops": None},
    traits="recursive no_terminator transparent",
    syntax="$name attr-dict-with-keyword $loops",
    verify=lambda op: require(not op.body.args, "needs a region without arguments."),
    run=run_body,
)
REGION_FLOW[loop.ops["routine"]] = ONCE


def _verify_sort(op: Op) -> None:
    require(len(set(types_of(op.operands))) == 1, "needs one or more columns, all of one type.")
    is_float = isinstance(op.operands[0].type.scalar, FloatType)
    require(len(op.operands) == 1 or not is_float, "sorts floats only as a single column.")


def _sort(machine: Machine, op: Op, *memories: Memref) -> Values:
    machine.fail_if(len({memory.shape for memory in memories}) > 1, "needs columns of one length.")
    if memories[0].shape[0]:
        columns = [machine.load_at(memory, (slice(None),)) for memory in memories]
        order = machine.xp.lexsort(columns[::-1])
        for memory, column in zip(memories, columns, strict=True):
            machine.store_at(memory, column[order], (slice(None),))
    return ()


_COLUMN = TypeConstraint(
    "a memref of i32, i64, f32 or f64 with one dimension and no layout",
    lambda type: (
        isinstance(type, MemRefType)
        and type.element in (i32, i64, f32, f64)
        and len(type.dims or ()) == 1
        and not type.layout
    ),
)

loop.op(
    "sort",
    "Sorts a table of signed integers in place, by the first column in which two rows differ, or one column of "
    "floats as NumPy's stable sort does. Native code uses a merge sort whose steps are bitonic networks on "
    "vectors, and gives 16,384 rows or more to the threads.",
    operands={"columns*": _COLUMN},
    effects={"columns": "read write"},
    syntax="$columns attr-dict `:` type($columns)",
    verify=_verify_sort,
    run=_sort,
)
