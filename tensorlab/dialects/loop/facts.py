"""Ops that tell passes something about a program, and Python's rule for negative indices."""

from __future__ import annotations

from tensorlab.dialects._integers import choose
from tensorlab.dialects.loop.dialect import loop
from tensorlab.ir import Machine, Op
from tensorlab.ir.machine import Array


def _assume(machine: Machine, op: Op, holds: Array) -> None:
    machine.undefined_if(~holds, "assumes something that does not hold.")


loop.op(
    "assume",
    "Lets passes take a condition for granted from here on. A run in which it is false fails.",
    operands={"condition": "i1"},
    traits="assumes",
    syntax="$condition attr-dict",
    run=_assume,
)
loop.op(
    "unbound",
    "Gives its condition, and hides it from the analysis of bounds, so that what it guards is not shrunk.",
    operands={"condition": "i1"},
    results={"result": "i1"},
    traits="pure",
    syntax="$condition attr-dict",
    run=lambda machine, op, condition: condition,
)
loop.op(
    "no_deps",
    "Promises that the loop directly around it carries no dependence on a memref, whatever its subscripts say.",
    operands={"target": "ranked-memref"},
    effects={"target": "write"},  # So that no pass moves it or removes it.
    parents=["affine.for", "scf.for", "flow.for"],
    syntax="$target attr-dict `:` type($target)",
    run=lambda machine, op, target: machine.disjoint(target),
)
loop.op(
    "wrap",
    "A subscript as Python reads it: a negative one counts back from the size.",
    operands={"index": "index", "size": "index"},
    results={"result": "index"},
    traits="pure",
    syntax="$index `,` $size attr-dict",
    run=lambda machine, op, index, size: choose(machine.xp, index < 0, index + size, index),
)
