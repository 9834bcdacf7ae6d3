"""`affine.if`: the branch whose condition is an integer set."""

from __future__ import annotations

from functools import reduce
from operator import and_

import numpy as np

from tensorlab.dialects._regions import RESULTS, run_if, verify_if, yielded_types
from tensorlab.dialects.affine.bindings import bindings_of
from tensorlab.dialects.affine.dialect import SET, YIELD, affine, verify_inputs
from tensorlab.dialects.affine.evaluation import divides_safely, evaluate
from tensorlab.dialects.affine.scopes import verify_roles
from tensorlab.dialects.affine.text import parse_applied, show_applied
from tensorlab.ir import Machine, Op, Values
from tensorlab.ir.machine import Array
from tensorlab.ir.region_flow import BRANCH, REGION_FLOW
from tensorlab.syntax import Custom, Draft, Parser


def _parse_condition(parser: Parser, draft: Draft) -> None:
    draft.attrs["condition"], operands = parse_applied(parser, SET)
    draft.all_operands = list(operands)


def _verify(op: Op) -> None:
    verify_inputs(op, "operands", op["condition"])
    verify_if(op)


def _run(machine: Machine, op: Op, *inputs: Array) -> Values:
    condition = op["condition"]
    pairs = zip(evaluate(machine, condition, inputs), condition.equalities, strict=True)
    holds = reduce(and_, [value == 0 if is_equality else value >= 0 for value, is_equality in pairs], np.True_)
    return run_if(machine, op, holds)


affine.op(
    "if",
    "Runs its first region if its operands are a point of the set, and otherwise its second, if it has one.",
    operands={"operands*": "index"},
    results={"results*": "any"},
    attrs={"condition": SET},
    regions={"thenRegion": YIELD, "elseRegion?": YIELD},
    traits="recursive may_trap implicit_terminator scoped",
    syntax=[
        Custom(_parse_condition, lambda printer, op: show_applied(printer, *bindings_of(op)), ["condition"]),
        RESULTS,
        "$thenRegion (`else` $elseRegion^)? attr-dict",
    ],
    infer=yielded_types,
    verify=_verify,
    verify_in=verify_roles,
    run=_run,
    safe=divides_safely,
)
REGION_FLOW[affine.ops["if"]] = BRANCH
