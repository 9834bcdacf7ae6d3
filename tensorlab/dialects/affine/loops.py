"""`affine.for`: the loop whose bounds are maps."""

from __future__ import annotations

import numpy as np

from tensorlab.dialects._regions import (
    loop_body,
    parse_iter_args,
    show_iter_args,
    verify_carried,
    verify_takes,
    verify_yields,
)
from tensorlab.dialects.affine.bindings import Binding, bindings_of
from tensorlab.dialects.affine.dialect import MAP, YIELD, affine, verify_inputs
from tensorlab.dialects.affine.evaluation import divides_safely, evaluate, largest, smallest
from tensorlab.dialects.affine.scopes import verify_roles
from tensorlab.dialects.affine.text import parse_applied, parse_index, show_applied
from tensorlab.ir import Machine, Op, Value, Values, index, require, types_of
from tensorlab.ir.affine import Constant, Symbol
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.machine import Array
from tensorlab.ir.region_flow import FOR_LOOP, REGION_FLOW
from tensorlab.syntax import Custom, Draft, Parser, Printer

_ONE_SYMBOL = AffineMap(0, 1, (Symbol(0),))


def _parse_bound(parser: Parser, keyword: str) -> Binding:
    has_keyword, start = parser.accept(keyword), parser.position
    if parser.peek().startswith("%"):
        return Binding(_ONE_SYMBOL, (parse_index(parser),))
    if parser.peek() == "-" or parser.peek()[:1].isdigit():
        return Binding(AffineMap(0, 0, (Constant(parser.integer()),)), ())
    bound = parse_applied(parser, MAP)
    if len(bound.function.results) > 1 and not has_keyword:
        parser.fail(f"a bound with several results needs '{keyword}' before it.", start)
    return bound


def _show_bound(printer: Printer, bound: Binding, keyword: str) -> str:
    function = bound.function
    if function is _ONE_SYMBOL:
        return printer.values(bound.operands)
    if len(function.results) != 1:
        return f"{keyword} {show_applied(printer, bound)}"
    return show_applied(printer, bound) if function.inputs or function.results[0].depth else str(function.results[0])


def _parse(parser: Parser, draft: Draft) -> None:
    variable = Value(index, parser.new_name())
    parser.stated_location()
    for word, side, keyword in ("=", "lower", "max"), ("to", "upper", "min"):
        parser.expect(word)
        draft.attrs[f"{side}BoundMap"], operands = _parse_bound(parser, keyword)
        draft.operands[f"{side}BoundOperands"] = list(operands)
    draft.attrs["step"] = parser.number(index) if parser.accept("step") else 1
    carries, draft.operands["inits"] = parse_iter_args(parser)
    draft.all_results, draft.regions = [*types_of(carries)], [parser.region([variable, *carries], YIELD)]


def _show(printer: Printer, op: Op) -> str:
    variable, (lower, upper) = op.body.args[0], bindings_of(op)
    text = f"{printer.value(variable)} = {_show_bound(printer, lower, 'max')} to {_show_bound(printer, upper, 'min')}"
    if op["step"] != 1:
        text += f" step {op['step']}"
    return f"{text}{show_iter_args(printer, op)} {printer.region(op.regions[0], args=False)}"


def _verify(op: Op) -> None:
    for side in "lower", "upper":
        verify_inputs(op, f"{side}BoundOperands", op[f"{side}BoundMap"])
        require(op[f"{side}BoundMap"].results, f"needs at least one result in the map of its {side} bound.")
    require(op["step"] > 0, f"needs a positive step, not {op['step']}.")
    carried = types_of(op["inits"])
    verify_carried(op, op["inits"])
    verify_takes(op.body, (index, *carried), "its body")
    verify_yields(op.body, carried, "its body")


def _run(machine: Machine, op: Op, *operands: Array) -> Values:
    lower, upper = op["lowerBoundMap"], op["upperBoundMap"]
    start = largest(machine, evaluate(machine, lower, operands))
    stop = smallest(machine, evaluate(machine, upper, operands[lower.inputs :]))
    inits = operands[lower.inputs + upper.inputs :]
    return machine.loop(start, stop, np.int64(op["step"]), loop_body(machine, op), inits)


affine.op(
    "for",
    "Counts from the largest result of one map up to the smallest of another, carrying values along.",
    operands={"lowerBoundOperands*": "index", "upperBoundOperands*": "index", "inits*": "any"},
    results={"results*": "any"},
    attrs={"lowerBoundMap": MAP, "upperBoundMap": MAP, "step": "index"},
    regions={"region": YIELD},
    traits="loop recursive may_trap implicit_terminator scoped typed_regions",
    syntax=[Custom(_parse, _show, ["lowerBoundMap", "upperBoundMap", "step"]), "attr-dict"],
    infer=lambda op: types_of(op["inits"]),
    verify=_verify,
    verify_in=verify_roles,
    run=_run,
    safe=divides_safely,
)
REGION_FLOW[affine.ops["for"]] = FOR_LOOP
