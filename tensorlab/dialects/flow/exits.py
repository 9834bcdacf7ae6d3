"""Leaving a region early: `break`, `continue` and `return`, the `if` that guards them and the `scope` that ends one."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from tensorlab.dialects._functions import RETURN_SYNTAX
from tensorlab.dialects._regions import RESULTS, verify_if, verify_takes, verify_yields
from tensorlab.dialects.flow.dialect import YIELD, flow
from tensorlab.ir import Context, Machine, Op, Region, Values, VerifyError, listed, op_decl, require, types_of
from tensorlab.ir.machine import Array
from tensorlab.ir.region_flow import BRANCH, OUTSIDE, REGION_FLOW, region_flow, target_of

BREAK, CONTINUE, RETURN = "flow.break", "flow.continue", "flow.return"
FOR, LOOP, IF, SCOPE = "flow.for", "flow.loop", "flow.if", "flow.scope"

EXITS = (BREAK, CONTINUE, RETURN)
"""The ops that these may pass through declare no effects, so no pass moves or removes one."""


def as_scf_if(op: Op) -> Op:
    """The `scf.if` that stands for a `flow.if` without exits."""
    regions = op.map_blocks(lambda block: block.ending_in(op_decl("scf.yield"))).regions
    return Op(op_decl("scf.if"), op.operands, op.results, op.attrs, regions, (), op.location)


class Leaving(BaseException):
    """Carries a running exit to its target. It is not an `Exception`, which the evaluator would take for a fault."""

    def __init__(self, name: str, values: Values) -> None:
        self.name, self.values = name, values


def run_region(machine: Machine, region: Region, *args: Array) -> Values:
    values = machine.region(region, *args)
    if region.blocks and (end := region.entry.terminator.name) != YIELD:
        raise Leaving(end, values)
    return values


def verify_region(op: Op, region: Region, what: str) -> None:
    """The region is one block, which exits or else yields the op's results."""
    require(len(region.blocks) == 1, f"takes one block in {what}, but has {len(region.blocks)}.")
    end = region.entry.terminator
    if end.name == YIELD:
        verify_yields(region.entry, types_of(op.results), what)
    elif end.name not in EXITS:
        raise VerifyError(f"needs {what} to end with flow.yield, break, continue or return.", end.location)


def _verify_exit(op: Op, context: Context) -> None:
    target = target_of(op, context.ancestors)
    if op.name not in region_flow(target).catches:
        rows = {name: REGION_FLOW[op_decl(name)] for name in (IF, FOR, LOOP, SCOPE)}
        wanted = " or ".join(name for name, row in rows.items() if op.name in row.catches)
        between = ", ".join(name for name, row in rows.items() if op.name in row.passes)
        raise VerifyError(f"must be inside {wanted} with only {between} in between, but is inside {target.name}.")
    given, taken = types_of(op.operands), types_of(target.results)
    require(given == taken, f"carries {listed(given)}, but its {target.name} needs {listed(taken)}.")


for _name, _doc in [
    (BREAK, "Leaves the innermost loop, with these values as its results."),
    (CONTINUE, "Ends an iteration of the innermost loop, carrying these values to the next."),
    (RETURN, "Leaves the innermost `flow.scope`, with these values as its results."),
]:
    flow.op(_name, _doc, operands={"values*": "any"}, traits="terminator", syntax=RETURN_SYNTAX, verify_in=_verify_exit)


def _verify_arm(op: Op, region: Region, what: str) -> None:
    verify_region(op, region, what)
    verify_takes(region.entry, (), what)


def _if(machine: Machine, op: Op, condition: Array) -> Values:
    return machine.branch(condition, [partial(run_region, machine, region) for region in reversed(op.regions)])


flow.op(
    "if",
    "Like `scf.if`, but a region may end with `flow.break`, `flow.continue` or `flow.return`.",
    operands={"condition": "i1"},
    results={"results*": "any"},
    regions={"thenRegion": None, "elseRegion?": None},
    syntax=["$condition", RESULTS, "$thenRegion (`else` $elseRegion^)? attr-dict"],
    verify=partial(verify_if, verify_arm=_verify_arm),
    run=_if,
)
REGION_FLOW[flow.ops["if"]] = replace(BRANCH, passes=EXITS)


def _scope(machine: Machine, op: Op) -> Values:
    try:
        return machine.region(op.regions[0])
    except Leaving as leaving:
        return leaving.values


flow.op(
    "scope",
    "Runs its region once, or until a `flow.return`: the body of a function that returns early.",
    results={"results*": "any"},
    regions={"region": None},
    syntax=[RESULTS, "$region attr-dict"],
    verify=lambda op: _verify_arm(op, op.regions[0], "its body"),
    run=_scope,
)
REGION_FLOW[flow.ops["scope"]] = replace(BRANCH, catches={RETURN: OUTSIDE})
