"""The loop whose iterations may run in any order, and the reductions that gather its results."""

from __future__ import annotations

from functools import partial

from tensorlab.dialects._regions import run_grid, verify_takes, verify_yields
from tensorlab.dialects.scf.dialect import scf
from tensorlab.dialects.scf.loops import counted_loop
from tensorlab.ir import (
    Context,
    Machine,
    Op,
    Value,
    Values,
    VerifyError,
    constant_of,
    counted,
    index,
    listed,
    require,
    single_number,
    types_of,
)
from tensorlab.ir.machine import Array
from tensorlab.ir.types import spell_results
from tensorlab.syntax import Custom, Draft, Parser, Printer

_RANGE = {"=": "lowerBound", "to": "upperBound", "step": "step"}
"""Each group of operands, by the word that comes before it."""


def _parse(parser: Parser, draft: Draft) -> None:
    variables = [Value(index, name) for name in parser.bracketed("(", parser.new_name, ")")]
    for keyword, group in _RANGE.items():
        parser.expect(keyword)
        start, values = parser.position, parser.bracketed("(", parser.operand, ")")
        if len(values) != len(variables):
            parser.fail(f"expected one value for each of {counted(len(variables), 'variable')}.", start)
        parser.check_types(values, [index] * len(values), start)
        draft.operands[group] = values
    inits = parser.bracketed("(", parser.operand, ")") if parser.accept("init") else []
    start, types = parser.position, parser.result_types() if parser.accept("->") else []
    parser.check_types(inits, types, start)
    draft.operands["initVals"], draft.all_results = inits, types
    draft.regions = [parser.region(variables, "scf.reduce")]


def _show(printer: Printer, op: Op) -> str:
    parts = [f"({printer.values(op.body.args)})"]
    parts += [f"{keyword} ({printer.values(op[group])})" for keyword, group in _RANGE.items()]
    if op.results:
        parts.append(f"init ({printer.values(op['initVals'])}) -> {spell_results(types_of(op.results))}")
    return " ".join([*parts, printer.region(op.regions[0], args=False)])


def _verify(op: Op) -> None:
    starts, stops, steps, inits = op.decl.operand_groups(op)
    require(len(starts) == len(stops) == len(steps), "needs as many lower bounds as upper bounds and steps.")
    require(steps, "needs at least one variable.")
    verify_takes(op.body, types_of(steps), "its body")
    given, end = types_of(op.results), op.body.terminator
    require(
        given == types_of(inits), f"starts from {listed(types_of(inits))}, but is written as giving {listed(given)}."
    )
    if (reduced := types_of(end.operands)) != given:
        raise VerifyError(f"gives {listed(given)}, but its body reduces {listed(reduced)}.", end.location)


def _verify_steps(op: Op, context: Context) -> None:
    for step in op["step"]:
        number = single_number(constant_of(context.owners.get(step)))
        require(number is None or number > 0, f"needs a positive step, not {number}.")


def _run(machine: Machine, op: Op, *operands: Array) -> Values:
    rank = len(op.body.args)
    ranges = [operands[axis : 3 * rank : rank] for axis in range(rank)]
    return run_grid(
        machine, op, partial(counted_loop, machine), ranges, op.body.terminator.regions, operands[3 * rank :]
    )


def _has_positive_steps(op: Op, *constants: Array) -> bool:
    rank = len(op.body.args)
    return all(step is not None and step > 0 for step in constants[2 * rank : 3 * rank])


scf.op(
    "parallel",
    "Runs its body for each point of a grid, in any order, and combines the values that the iterations reduce.",
    operands={"lowerBound*": "index", "upperBound*": "index", "step*": "index", "initVals*": "any"},
    results={"results*": "any"},
    regions={"region": "scf.reduce"},
    traits="parallel recursive may_trap implicit_terminator",
    syntax=[Custom(_parse, _show), "attr-dict"],
    infer=lambda op: types_of(op["initVals"]),
    verify=_verify,
    verify_in=_verify_steps,
    run=_run,
    safe=_has_positive_steps,
)


def _verify_reduce(op: Op) -> None:
    values, regions = op.operands, op.regions
    require(len(values) == len(regions), f"has {counted(len(values), 'operand')}, but regions for {len(regions)}.")
    for value, region in zip(values, regions, strict=True):
        verify_takes(region.entry, [value.type] * 2, f"the region for its {value.type}")
        verify_yields(region.entry, [value.type], f"the region for its {value.type}")


scf.op(
    "reduce",
    "Ends an iteration of an `scf.parallel`, with a region for each operand that says how two such values combine.",
    operands={"operands*": "any"},
    regions={"reductions*": "scf.reduce.return"},
    traits="returns recursive",
    parents=["scf.parallel"],
    syntax="(`(` $operands^ `:` type($operands) `)`)? $reductions attr-dict",
    verify=_verify_reduce,
)
scf.op(
    "reduce.return",
    "Gives the combination of two values in an `scf.reduce`.",
    operands={"result": "any"},
    traits="returns pure",
    parents=["scf.reduce"],
    syntax="$result attr-dict `:` type($result)",
)
