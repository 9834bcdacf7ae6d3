"""Constraints, their witnesses, and the regions that rely on them.

A constraint is an assertion: it fails where it stands. Its witness only ties the code that relies on
it to a place below it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tensorlab.dialects._functions import declare_return
from tensorlab.dialects._regions import RESULTS, verify_yields
from tensorlab.dialects.shape.declaring import SHAPES, declare
from tensorlab.dialects.shape.dialect import WITNESS, shape
from tensorlab.dialects.shape.shapes import are_equal, broadcast
from tensorlab.dialects.shape.values import Computation, Extents, as_extents, every, fields_for, spelled
from tensorlab.ir import Machine, Op, Values, i1, require, types_of
from tensorlab.ir.machine import Array
from tensorlab.ir.region_flow import FIXED_BRANCH, REGION_FLOW


def _witness(c: Computation, fails: Array, shapes: Sequence[Extents], fault: str) -> Array:
    message, details = spelled(f"fails: the shapes {fields_for(shapes)} {fault}.", *shapes)
    c.machine.fail_if(fails, message, *details)
    return np.True_


def _verify_two_shapes(op: Op) -> None:
    require(len(op.operands) >= 2, "needs at least two shapes.")


@declare("cstr_broadcastable", SHAPES, {"result": WITNESS}, traits="", verify=_verify_two_shapes)
def _cstr_broadcastable(c: Computation, *values: Array) -> Array:
    """Asserts that the shapes can be broadcast together."""
    shapes = list(map(as_extents, values))
    return _witness(c, broadcast(c.xp, shapes)[1], shapes, "cannot be broadcast together")


@declare("cstr_eq", SHAPES, {"result": WITNESS}, traits="")
def _cstr_eq(c: Computation, *values: Array) -> Array:
    """Asserts that the shapes are all the same."""
    shapes = list(map(as_extents, values))
    return _witness(c, ~are_equal(shapes), shapes, "are not equal")


@declare(
    "cstr_require",
    {"pred": i1},
    {"result": WITNESS},
    traits="",
    attrs={"msg": "string"},
    syntax="$pred `,` $msg attr-dict",
)
def _cstr_require(c: Computation, holds: Array) -> Array:
    """Asserts a condition, with a message for when it fails."""
    c.machine.fail_if(~holds, "fails: {}", c.op["msg"])
    return np.True_


shape.op(
    "assuming_all",
    "The witness that all these witnesses hold.",
    operands={"inputs*": WITNESS},
    results={"result": WITNESS},
    traits="pure",
    syntax="$inputs attr-dict",
    verify=lambda op: require(op.operands, "needs at least one witness."),
    run=lambda machine, op, *witnesses: every(witnesses),
)


def _verify_assuming(op: Op) -> None:
    require(not op.body.args, "needs its region to take no arguments.")
    verify_yields(op.body, types_of(op.results), "its region")


def _assuming(machine: Machine, op: Op, witness: Array) -> Values:
    machine.fail_if(np.False_ == witness, "relies on a witness that is false.")
    return machine.region(op.regions[0])


shape.op(
    "assuming",
    "Runs its region, which may rely on the witness.",
    operands={"witness": WITNESS},
    results={"results*": "any"},
    regions={"doRegion": "shape.assuming_yield"},
    traits="recursive may_trap implicit_terminator",
    syntax=["$witness", RESULTS, "$doRegion attr-dict"],
    infer=lambda op: types_of(op.body.terminator.operands),
    verify=_verify_assuming,
    run=_assuming,
)
REGION_FLOW[shape.ops["assuming"]] = FIXED_BRANCH
declare_return(shape, "assuming_yield", "Ends the region of a `shape.assuming`, with its results.", "assuming")
