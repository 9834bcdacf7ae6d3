"""Constraints, their witnesses, and the regions that rely on them.

A constraint is an assertion: it fails where it stands. Its witness only ties the code that relies on
it to a place below it.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlab.dialects._functions import RETURN_SYNTAX
from tensorlab.dialects._regions import (
    RESULTS,
    verify_yields,
)
from tensorlab.dialects.shape.dialect import ANY_SHAPE, WITNESS, shape, typed
from tensorlab.dialects.shape.shapes import are_equal, broadcast
from tensorlab.dialects.shape.values import as_extents, every, fields_for, spelled, surface
from tensorlab.ir import Machine, Op, Values, require, types_of
from tensorlab.ir.region_flow import FIXED_BRANCH, REGION_FLOW


def _cstr_broadcastable(machine: Machine, op: Op, *values: Any) -> Any:
    surface(machine, values)
    shapes = list(map(as_extents, values))
    message, details = spelled(f"fails: the shapes {fields_for(shapes)} cannot be broadcast together.", *shapes)
    machine.fail_if(broadcast(machine.xp, shapes)[1], message, *details)
    return np.True_


def _cstr_eq(machine: Machine, op: Op, *values: Any) -> Any:
    surface(machine, values)
    shapes = list(map(as_extents, values))
    message, details = spelled(f"fails: the shapes {fields_for(shapes)} are not equal.", *shapes)
    machine.fail_if(~are_equal(shapes), message, *details)
    return np.True_


def _cstr_require(machine: Machine, op: Op, holds: Any) -> Any:
    machine.fail_if(~holds, "fails: {}", op["msg"])
    return np.True_


shape.op(
    "cstr_broadcastable",
    "Asserts that the shapes can be broadcast together.",
    operands={"shapes*": ANY_SHAPE},
    results={"result": WITNESS},
    syntax=typed("shapes", result=None),
    verify=lambda op: require(len(op.operands) >= 2, "needs at least two shapes."),
    run=_cstr_broadcastable,
)
shape.op(
    "cstr_eq",
    "Asserts that the shapes are all the same.",
    operands={"shapes*": ANY_SHAPE},
    results={"result": WITNESS},
    syntax=typed("shapes", result=None),
    run=_cstr_eq,
)
shape.op(
    "cstr_require",
    "Asserts a condition, with a message for when it fails.",
    operands={"pred": "i1"},
    results={"result": WITNESS},
    attrs={"msg": "string"},
    syntax="$pred `,` $msg attr-dict",
    run=_cstr_require,
)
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


def _assuming(machine: Machine, op: Op, witness: Any) -> Values:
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
shape.op(
    "assuming_yield",
    "Ends the region of a `shape.assuming`, with its results.",
    operands={"operands*": "any"},
    traits="returns pure",
    parents=["shape.assuming"],
    syntax=RETURN_SYNTAX,
)
