"""Tokens: values without content, which make the order of effects a part of the data flow."""

from __future__ import annotations

from dataclasses import replace

from tensorlab.dialects._regions import RESULTS, verify_takes, verify_yields, yielded_types
from tensorlab.dialects.flow.dialect import YIELD, flow
from tensorlab.ir import Context, Op, TypeConstraint, has_only, require, types_of
from tensorlab.ir.region_flow import BRANCH, REGION_FLOW

PLAIN, READ, WRITE = (flow.type(name) for name in ("token", "read_token", "write_token"))

_TOKEN = TypeConstraint("a token", lambda type: type in (PLAIN, READ, WRITE))
_AFTER = "(`after` `(` $awaited^ `:` type($awaited) `)`)?"


def _verify_ordered(op: Op) -> None:
    verify_takes(op.body, (), "its body")
    verify_yields(op.body, types_of(op["results"]), "its body")


def _verify_token(op: Op, context: Context) -> None:
    only_reads = has_only(op, "read", "allocate", symbol=context.symbol)
    require(only_reads or op["done"].type is not READ, f"may do more than read, so it cannot give a {READ}.")


flow.op(
    "token",
    "A token that is done when all the awaited ones are.",
    operands={"awaited*": _TOKEN},
    results={"done": PLAIN},
    traits="pure no_fold",
    syntax=f"{_AFTER} attr-dict",
    run=lambda machine, op, *awaited: (),
)
flow.op(
    "ordered",
    "Runs its body after the awaited tokens, and gives what that yields, followed by a token of its own. Ops run "
    "in program order, which always respects their tokens. A body that may write cannot give a read token. No "
    "pass infers or removes tokens.",
    operands={"awaited*": _TOKEN},
    results={"results*": "any", "done": _TOKEN},
    regions={"region": YIELD},
    traits="recursive implicit_terminator",
    syntax=[_AFTER, RESULTS, "$region attr-dict"],
    infer=lambda op: (*(yielded_types(op) or ()), *(types_of(op.results[-1:]) or [PLAIN])),
    verify=_verify_ordered,
    verify_in=_verify_token,
    run=lambda machine, op, *awaited: (*machine.region(op.regions[0]), ()),
)
REGION_FLOW[flow.ops["ordered"]] = replace(BRANCH, own_results=1)
