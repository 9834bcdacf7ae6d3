"""The loops that `break` and `continue` act on: `for`, which may count down, and `loop`, which only an exit ends."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import repeat

import numpy as np

from tensorlab.dialects._regions import parse_iter_args, parse_range, show_iter_args, verify_carried, verify_takes
from tensorlab.dialects.flow.dialect import flow
from tensorlab.dialects.flow.exits import BREAK, CONTINUE, RETURN, Leaving, run_region, verify_region
from tensorlab.ir import Machine, Op, Value, Values, index, types_of
from tensorlab.ir.machine import Array
from tensorlab.ir.region_flow import FOR_LOOP, OUTSIDE, REGION_FLOW
from tensorlab.syntax import Custom, Draft, Parser, Printer

_FOR = replace(FOR_LOOP, catches={BREAK: OUTSIDE, CONTINUE: 0}, passes=[RETURN])


def _parse_body(parser: Parser, draft: Draft, counters: Iterable[Value] = (), bounds: Iterable[Value] = ()) -> None:
    carries, inits = parse_iter_args(parser)
    draft.all_operands, draft.all_results = [*bounds, *inits], [*types_of(carries)]
    draft.regions = [parser.region([*counters, *carries])]


def _show_body(printer: Printer, op: Op) -> str:
    return f"{show_iter_args(printer, op)} {printer.region(op.regions[0], args=False)}".lstrip()


def _parse_for(parser: Parser, draft: Draft) -> None:
    first = parser.position + 2
    variable, bounds = parse_range(parser)
    parser.check_types(bounds, [index] * 3, first)
    _parse_body(parser, draft, [Value(index, variable)], bounds)


def _show_for(printer: Printer, op: Op) -> str:
    variable, start, stop, step = map(printer.value, (op.body.args[0], *op.operands[:3]))
    return f"{variable} = {start} to {stop} step {step} {_show_body(printer, op)}"


def _verify(op: Op) -> None:
    carried = types_of(op["inits"])
    verify_carried(op, op["inits"])
    verify_region(op, op.regions[0], "its body")
    verify_takes(op.body, (index, *carried) if op.name == "flow.for" else carried, "its body")


def _run(machine: Machine, op: Op, counters: Iterable[Values], carries: Values) -> Values:
    for counter in counters:
        try:
            carries = run_region(machine, op.regions[0], *counter, *carries)
        except Leaving as leaving:
            if leaving.name == RETURN:
                raise
            carries = leaving.values
            if leaving.name == BREAK:
                break
    return carries


def _for(machine: Machine, op: Op, start: Array, stop: Array, step: Array, *inits: Array) -> Values:
    machine.undefined_if(step == 0, "has the step 0.")
    return _run(machine, op, ((np.int64(i),) for i in range(start, stop, step)), inits)


flow.op(
    "for",
    "Counts up or down as Python's `range` does, carrying values along, unless an exit leaves it.",
    operands={**dict.fromkeys(["start", "stop", "step"], "index"), "inits*": "any"},
    results={"results*": "any"},
    regions={"region": None},
    traits="loop",
    syntax=[Custom(_parse_for, _show_for), "attr-dict"],
    infer=lambda op: types_of(op["inits"]),
    verify=_verify,
    run=_for,
)
REGION_FLOW[flow.ops["for"]] = _FOR
flow.op(
    "loop",
    "Repeats its body, carrying values from one iteration to the next, until an exit leaves it.",
    operands={"inits*": "any"},
    results={"results*": "any"},
    regions={"region": None},
    traits="loop",
    syntax=[Custom(_parse_body, _show_body), "attr-dict"],
    infer=lambda op: types_of(op["inits"]),
    verify=_verify,
    run=lambda machine, op, *inits: _run(machine, op, repeat(()), inits),
)
REGION_FLOW[flow.ops["loop"]] = replace(_FOR, successors=lambda op, place: [0])
