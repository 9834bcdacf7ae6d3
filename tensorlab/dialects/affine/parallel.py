"""`affine.parallel`: a band of loops whose iterations may run in any order."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import TypeVar

import numpy as np

from tensorlab.dialects._regions import RESULTS, run_grid, verify_takes, verify_yields, yielded_types
from tensorlab.dialects.affine.bindings import Inputs, bindings_of
from tensorlab.dialects.affine.dialect import MAP, YIELD, affine, verify_inputs
from tensorlab.dialects.affine.evaluation import divides_safely, evaluate, largest, smallest
from tensorlab.dialects.affine.reductions import REDUCTIONS, Reduction, reductions_of
from tensorlab.dialects.affine.scopes import verify_roles
from tensorlab.dialects.affine.text import inline_reader, show_inline
from tensorlab.ir import (
    UNKNOWN,
    ArrayOf,
    Choice,
    Machine,
    Number,
    Op,
    Region,
    Type,
    Value,
    Values,
    array_of,
    counted,
    i32,
    i64,
    index,
    listed,
    number_attr,
    require,
    types_of,
)
from tensorlab.ir.affine import AffineExpr
from tensorlab.ir.attr_kinds import KindLike
from tensorlab.ir.machine import Array
from tensorlab.syntax import Custom, Draft, Parser, Printer

T = TypeVar("T")

_SIDES = ("=", "lower", "max"), ("to", "upper", "min")
_ATTRS: dict[str, KindLike] = {
    "reductions": ArrayOf(Choice(REDUCTIONS)),
    "lowerBoundsMap": MAP,
    "lowerBoundsGroups": "dense",
    "upperBoundsMap": MAP,
    "upperBoundsGroups": "dense",
    "steps": ArrayOf(Number(i64)),
}


def grouped(op: Op, side: str, results: Sequence[T]) -> list[Sequence[T]]:
    """One map holds the "lower" or "upper" bounds of all the loops. This splits its results by loop."""
    ends = accumulate(op[f"{side}BoundsGroups"].tolist(), initial=0)
    return [results[start:end] for start, end in pairwise(ends)]


def _parse_bounds(parser: Parser, draft: Draft, side: str, keyword: str) -> tuple[Value, ...]:
    inputs = Inputs()

    def group() -> list[AffineExpr]:
        read = inline_reader(parser, inputs)
        return parser.bracketed("(", read, ")") if parser.accept(keyword) else [read()]

    groups = parser.bracketed("(", group, ")")
    draft.attrs[f"{side}BoundsGroups"] = np.array([*map(len, groups)], np.int32)
    draft.attrs[f"{side}BoundsMap"], operands = inputs.map(expr for exprs in groups for expr in exprs)
    return operands


def _parse_range(parser: Parser, draft: Draft) -> list[Value]:
    variables = [Value(index, name) for name in parser.bracketed("(", parser.new_name, ")")]
    draft.all_operands = []
    for word, side, keyword in _SIDES:
        parser.expect(word)
        draft.all_operands += _parse_bounds(parser, draft, side, keyword)
    has_steps = parser.accept("step")
    draft.attrs["steps"] = parser.bracketed("(", lambda: parser.number(i64), ")") if has_steps else [1] * len(variables)
    return variables


def _parse(parser: Parser, draft: Draft) -> None:
    variables, reduces = _parse_range(parser, draft), parser.accept("reduce")
    draft.attrs["reductions"] = parser.bracketed("(", lambda: parser.choice(REDUCTIONS), ")") if reduces else []
    RESULTS.parse(parser, draft)
    draft.regions = [parser.region(variables, YIELD)]


def _show(printer: Printer, op: Op) -> str:
    parts = [f"({printer.values(op.body.args)})"]
    for (word, side, keyword), binding in zip(_SIDES, bindings_of(op), strict=True):
        groups = grouped(op, side, show_inline(printer, binding))
        parts += [word, listed(group[0] if len(group) == 1 else keyword + listed(group) for group in groups)]
    if set(op["steps"]) - {1}:
        parts += ["step", listed(op["steps"])]
    if op.results:
        parts += ["reduce", listed(f'"{kind}"' for kind in op["reductions"]), RESULTS.show(printer, op)]
    return " ".join([*parts, printer.region(op.regions[0], args=False)])


def _verify(op: Op) -> None:
    rank, steps, kinds = len(op.body.args), op["steps"], op["reductions"]
    for side in "lower", "upper":
        sizes = op.attrs[f"{side}BoundsGroups"].value
        require(sizes.dtype == i32.dtype, f"needs its {side}BoundsGroups to be of type i32.")
        require(sizes.shape == (rank,), f"has {counted(rank, 'variable')}, but {counted(sizes.size, f'{side} bound')}.")
        require((sizes > 0).all(), f"needs at least one expression in each {side} bound.")
        count = len(op[f"{side}BoundsMap"].results)
        require(sizes.sum() == count, f"has {counted(count, 'result')} in its {side}BoundsMap, not {sizes.sum()}.")
    verify_inputs(op, "mapOperands", op["lowerBoundsMap"], op["upperBoundsMap"])
    require(len(steps) == rank, f"has {counted(rank, 'variable')}, but {counted(len(steps), 'step')}.")
    require(all(step > 0 for step in steps), f"needs positive steps, not {listed(steps)}.")
    verify_takes(op.body, [index] * rank, "its body")
    verify_yields(op.body, types_of(op.results), "its body")
    given = counted(len(op.results), "result")
    require(len(kinds) == len(op.results), f"has {given}, but {counted(len(kinds), 'reduction')}.")
    for kind, type in zip(kinds, types_of(op.results), strict=True):
        reduction = REDUCTIONS[kind]
        need = f"needs {reduction.takes.description}" if reduction else "MLIR allows for no type"
        require(reduction and reduction.takes.accepts(type), f'cannot reduce {type} with "{kind}", which {need}.')


@lru_cache(maxsize=256)
def _combiner(reduction: Reduction, type: Type) -> Region:
    return reduction.region(type, YIELD, UNKNOWN)


def _run(machine: Machine, op: Op, *operands: Array) -> Values:
    lower, upper, steps, reductions = op["lowerBoundsMap"], op["upperBoundsMap"], op["steps"], reductions_of(op)
    starts = [largest(machine, group) for group in grouped(op, "lower", evaluate(machine, lower, operands))]
    limits = evaluate(machine, upper, operands[lower.inputs :])
    stops = [smallest(machine, group) for group in grouped(op, "upper", limits)]
    combiners = [_combiner(*pair) for pair in reductions]
    inits = tuple([array_of(number_attr(each.identity(type), type)) for each, type in reductions])
    return run_grid(
        machine, op, machine.loop, [*zip(starts, stops, map(np.int64, steps), strict=True)], combiners, inits
    )


affine.op(
    "parallel",
    """Runs its body for each point of a grid, in any order, and reduces the values that the iterations yield.

    The `reference` backend runs the iterations in order, and raises `RunError` if one writes an element that another
    reads or writes. It does the same for `scf.parallel`, and for a loop marked `loop.parallel` or `loop.vectorize`.

    Iterations may share an element if all reduce into it with one kind of `loop.reduce`. In a marked loop, a load, that
    operation and a store count as such a reduction too, and `loop.no_deps` forbids even this sharing. A number that a
    marked loop carries must be a reduction, or change in at most one iteration. `loop.no_deps` in a loop without a mark
    is not checked.
    """,
    operands={"mapOperands*": "index"},
    results={"results*": "any"},
    attrs=_ATTRS,
    regions={"region": YIELD},
    traits="parallel recursive may_trap implicit_terminator scoped",
    syntax=[Custom(_parse, _show, list(_ATTRS)), "attr-dict"],
    infer=yielded_types,
    verify=_verify,
    verify_in=verify_roles,
    run=_run,
    safe=divides_safely,
)
