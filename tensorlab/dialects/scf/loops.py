"""Loops that run one iteration after another: `for` and `while`."""

from __future__ import annotations

from collections.abc import Callable

from tensorlab.dialects._integers import choose, integers
from tensorlab.dialects._regions import (
    loop_body,
    parse_assignments,
    parse_iter_args,
    parse_range,
    show_assignments,
    show_iter_args,
    verify_carried,
    verify_takes,
    verify_yields,
    yielded_types,
)
from tensorlab.dialects.scf.dialect import YIELD, scf
from tensorlab.ir import Machine, Op, Type, Value, Values, VerifyError, index, listed, types_of
from tensorlab.ir.machine import Array
from tensorlab.ir.region_flow import FOR_LOOP, REGION_FLOW, WHILE_LOOP
from tensorlab.syntax import Custom, Draft, Parser, Printer


def _parse_for(parser: Parser, draft: Draft) -> None:
    if parser.accept("unsigned"):
        draft.attrs["unsignedCmp"] = True
    first = parser.position + 2
    variable, bounds = parse_range(parser)
    carries, inits = parse_iter_args(parser)
    type = parser.type() if parser.accept(":") else index
    parser.check_types(bounds, [type] * 3, first)
    draft.all_operands, draft.all_results = bounds + inits, [*types_of(carries)]
    draft.regions = [parser.region([Value(type, variable), *carries], YIELD)]
    parser.attributes_into(draft)


def _show_for(printer: Printer, op: Op) -> str:
    variable, (start, stop, step) = op.body.args[0], map(printer.value, op.operands[:3])
    text = f"{'unsigned ' * ('unsignedCmp' in op.attrs)}{printer.value(variable)} = {start} to {stop} step {step}"
    text += show_iter_args(printer, op)
    if variable.type is not index:
        text += f" : {variable.type}"
    return f"{text} {printer.region(op.regions[0], args=False)}{printer.attr_dict(op, ['unsignedCmp'])}"


def _verify_for(op: Op) -> None:
    types = types_of(op.operands)
    if not types[0] is types[1] is types[2]:
        raise VerifyError(f"needs one type for its bounds and its step, but has {listed(types[:3])}.")
    verify_carried(op, op.operands[3:])
    verify_takes(op.body, types[2:], "its body")
    verify_yields(op.body, types[3:], "its body")


def counted_loop(
    machine: Machine, start: Array, stop: Array, step: Array, body: Callable[..., Values], carries: Values
) -> Values:
    """`machine.loop`, for any step. A backend that carries on after undefined behaviour skips the loop, and so ends."""
    stuck = step <= 0
    machine.undefined_if(stuck, "needs a positive step, not {}.", step)
    stop, step = choose(machine.xp, stuck, start, stop), choose(machine.xp, stuck, step.dtype.type(1), step)
    return machine.loop(start, stop, step, body, carries)


def loop_reading(op: Op) -> Callable[[Array], Array]:
    """How an `scf.for` reads its bounds and its step."""
    ints = integers(op.operands[0].type)
    return ints.unsigned if "unsignedCmp" in op.attrs else ints.signed


def _for(machine: Machine, op: Op, start: Array, stop: Array, step: Array, *inits: Array) -> Values:
    body, ints, read = loop_body(machine, op), integers(op.operands[0].type), loop_reading(op)
    start, stop, step = read(start), read(stop), read(step)
    if start.dtype == ints.dtype:
        return counted_loop(machine, start, stop, step, body, inits)
    return counted_loop(machine, start, stop, step, lambda i, *rest: body(ints.wrap(i), *rest), inits)


scf.op(
    "for",
    "Counts from a lower bound up to an upper one, by a positive step, carrying values from one iteration to the next.",
    operands={**dict.fromkeys(["lowerBound", "upperBound", "step"], "signless | index"), "initArgs*": "any"},
    results={"results*": "any"},
    attrs={"unsignedCmp": "flag"},
    regions={"region": YIELD},
    traits="loop recursive may_trap implicit_terminator typed_regions",
    syntax=Custom(_parse_for, _show_for),
    infer=lambda op: types_of(op.operands[3:]),
    verify=_verify_for,
    run=_for,
    safe=lambda op, start, stop, step, *inits: step is not None and bool(loop_reading(op)(step) > 0),
)
REGION_FLOW[scf.ops["for"]] = FOR_LOOP


def _parse_while(parser: Parser, draft: Draft) -> None:
    names, inits = parse_assignments(parser) if parser.peek() == "(" else ([], [])
    parser.expect(":")
    draft.all_operands, draft.all_results = inits, parser.signature_of(inits)
    draft.regions = [parser.region(list(map(Value, types_of(inits), names)))]
    parser.expect("do")
    draft.regions.append(parser.region())


def _show_while(printer: Printer, op: Op) -> str:
    before, after = op.regions
    text = f"{show_assignments(printer, before.entry.args, op.operands)} " if op.operands else ""
    return f"{text}: {printer.signature(op)} {printer.region(before, args=False)} do {printer.region(after)}"


def _infer_while(op: Op) -> tuple[Type, ...] | None:
    types = yielded_types(op)
    return types and types[1:]


def _verify_while(op: Op) -> None:
    before, after = (region.entry for region in op.regions)
    carried, given, forwarded = types_of(op.operands), types_of(op.results), types_of(before.terminator.operands[1:])
    verify_takes(before, carried, "its first region")
    if forwarded != given:
        message = f"gives {listed(given)}, but its condition passes on {listed(forwarded)}."
        raise VerifyError(message, before.terminator.location)
    verify_takes(after, given, "its do region")
    verify_yields(after, carried, "its do region")


def _while(machine: Machine, op: Op, *inits: Array) -> Values:
    """The first region may have effects, which a loop's test may not. So the loop carries that region's answer."""
    before, after = op.regions

    def iteration(_: Array, *forwarded: Array) -> Values:
        return machine.region(before, *machine.region(after, *forwarded))

    return machine.repeat(lambda proceed, *_: proceed, iteration, machine.region(before, *inits))[1:]


scf.op(
    "while",
    "Runs its two regions in turn, until the condition that ends the first one fails.",
    operands={"inits*": "any"},
    results={"results*": "any"},
    regions={"before": "scf.condition", "after": YIELD},
    traits="loop recursive may_trap typed_regions",  # It may never end.
    syntax=[Custom(_parse_while, _show_while), "attr-dict-with-keyword"],
    infer=_infer_while,
    verify=_verify_while,
    run=_while,
)
REGION_FLOW[scf.ops["while"]] = WHILE_LOOP
scf.op(
    "condition",
    "Passes values to the do region of an `scf.while` if the condition holds, and otherwise out of the loop.",
    operands={"condition": "i1", "args*": "any"},
    traits="returns pure",
    parents=["scf.while"],
    syntax="`(` $condition `)` attr-dict ($args^ `:` type($args))?",
)
