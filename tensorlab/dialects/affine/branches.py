"""`affine.if`: the branch whose condition is an integer set."""

from __future__ import annotations

from functools import partial, reduce
from operator import and_
from typing import Any

import numpy as np

from tensorlab.dialects.affine.bindings import bindings_of
from tensorlab.dialects.affine.dialect import SET, YIELD, affine, verify_inputs
from tensorlab.dialects.affine.evaluation import divides_safely, evaluate
from tensorlab.dialects.affine.scopes import verify_roles
from tensorlab.dialects.affine.text import parse_applied, show_applied
from tensorlab.dialects.scf.dialect import RESULTS, verify_takes, verify_yields, yielded_types
from tensorlab.ir import Machine, Op, Values, require, types_of
from tensorlab.ir.region_flow import BRANCH, REGION_FLOW
from tensorlab.syntax import Custom, Draft, Parser


def _parse_condition(parser: Parser, draft: Draft) -> None:
    draft.attrs["condition"], operands = parse_applied(parser, SET)
    draft.all_operands = list(operands)


def _verify(op: Op) -> None:
    verify_inputs(op, "operands", op["condition"])
    require(op.regions[1].blocks or not op.results, "gives results, so it needs an else region.")
    for region, what in zip(op.regions, ("its then region", "its else region"), strict=True):
        for block in region.blocks:
            verify_takes(block, (), what)
            verify_yields(block, types_of(op.results), what)


def _run(machine: Machine, op: Op, *inputs: Any) -> Values:
    condition = op["condition"]
    pairs = zip(evaluate(machine, condition, inputs), condition.equalities, strict=True)
    holds = reduce(and_, [value == 0 if is_equality else value >= 0 for value, is_equality in pairs], np.True_)
    return machine.branch(holds, [partial(machine.region, region) for region in reversed(op.regions)])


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
    infer=lambda op: yielded_types(op.regions[0]),
    verify=_verify,
    verify_in=verify_roles,
    run=_run,
    safe=divides_safely,
)
REGION_FLOW[affine.ops["if"]] = BRANCH
