"""The checks, syntax, meanings and rules that the loops and branches of all dialects share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from tensorlab import ir
from tensorlab.ir import (
    Block,
    Machine,
    Op,
    Region,
    Type,
    Value,
    Values,
    VerifyError,
    counted,
    listed,
    require,
    types_of,
)
from tensorlab.ir.machine import Array
from tensorlab.ir.region_flow import carries_of, without_feeds, without_names
from tensorlab.rewrite import Rewriter
from tensorlab.syntax import Custom, Draft, Parser, Printer

# The marks which promise that a `for` loop's iterations are independent. `loop` owns them, but imports the loops.
PARALLEL = "loop.parallel"
"""The iterations may run on several threads: they depend on each other only through reductions."""
VECTORIZE = "loop.vectorize"
"""The iterations may run as the lanes of vector instructions, on the same terms."""


def yielded_types(op: Op) -> tuple[Type, ...] | None:
    """What the op's first block hands back, if it has got that far."""
    return types_of(op.body.terminator.operands) if op.regions[0].blocks and op.body.ops else None


def verify_takes(block: Block, types: Sequence[Type], what: str) -> None:
    if (taken := types_of(block.args)) != tuple(types):
        raise VerifyError(f"needs {what} to take {listed(types) if types else 'no arguments'}, not {listed(taken)}.")


def verify_yields(block: Block, types: Sequence[Type], what: str) -> None:
    end = block.terminator
    if (given := types_of(end.operands)) != tuple(types):
        raise VerifyError(f"needs {what} to yield {listed(types)}, not {listed(given)}.", end.location)


def verify_arm(op: Op, region: Region, what: str) -> None:
    """The region's block takes nothing, and yields the op's results."""
    verify_takes(region.entry, (), what)
    verify_yields(region.entry, types_of(op.results), what)


def verify_body(op: Op) -> None:
    verify_arm(op, op.regions[0], "its body")


def verify_if(op: Op, verify_arm: Callable[[Op, Region, str], None] = verify_arm) -> None:
    require(op.regions[1].blocks or not op.results, "gives results, so it needs an else region.")
    for region, what in zip(op.regions, ("its then region", "its else region"), strict=True):
        if region.blocks:
            verify_arm(op, region, what)


def verify_carried(op: Op, inits: Sequence[Value]) -> None:
    carried, given = types_of(inits), types_of(op.results)
    if given != carried:
        raise VerifyError(f"carries {listed(carried)}, but is written as giving {listed(given)}.")


def run_body(machine: Machine, op: Op, *operands: Array) -> Values:
    return machine.region(op.regions[0])


def run_if(machine: Machine, op: Op, condition: Array) -> Values:
    then, otherwise = op.regions
    skip = partial(machine.region, otherwise) if otherwise.blocks else tuple
    return machine.branch(condition, [skip, partial(machine.region, then)])


def loop_body(machine: Machine, op: Op) -> Callable[..., Values]:
    """Runs one iteration of an `affine.for` or an `scf.for`."""
    body = partial(machine.region, op.regions[0])
    return machine.independent(body, marked=True) if PARALLEL in op.attrs or VECTORIZE in op.attrs else body


def run_grid(
    machine: Machine,
    op: Op,
    loop: Callable[..., Values],
    ranges: Sequence[Sequence[Array]],
    combiners: Sequence[Region],
    inits: Values,
) -> Values:
    """A parallel loop as a nest of `loop(start, stop, step, body, carries)`, which is one of the orders it allows."""
    body = machine.independent(partial(machine.region, op.regions[0]))

    def nest(point: Values, totals: Values) -> Values:
        if len(point) == len(ranges):
            parts = zip(combiners, totals, body(*point), strict=True)
            return tuple([machine.region(combine, total, value)[0] for combine, total, value in parts])
        return loop(*ranges[len(point)], lambda i, *totals: nest((*point, i), totals), totals)

    return nest((), inits)


def parse_range(parser: Parser) -> tuple[str, list[Value]]:
    """`%i = %start to %stop step %step`: the new name, and the operands."""
    variable, bounds = parser.new_name(), []
    for keyword in "=", "to", "step":
        parser.expect(keyword)
        bounds.append(parser.operand())
    return variable, bounds


def parse_assignments(parser: Parser) -> tuple[list[str], list[Value]]:
    """`(%argument = %initial, ...)`: the new names, and the operands."""
    values = []

    def assignment() -> str:
        name = parser.new_name()
        parser.expect("=")
        values.append(parser.operand())
        return name

    return parser.bracketed("(", assignment, ")"), values


def parse_iter_args(parser: Parser) -> tuple[list[Value], list[Value]]:
    """`iter_args(%carry = %initial, ...) -> types`, if it is there: the body's new arguments, and the operands."""
    if not parser.accept("iter_args"):
        return [], []
    names, inits = parse_assignments(parser)
    parser.expect("->")
    start, types = parser.position, parser.result_types()
    if len(types) != len(inits):
        parser.fail(f"the loop carries {counted(len(inits), 'value')}, but has types for {len(types)}.", start)
    parser.check_types(inits, types, start)
    return [*map(Value, types, names)], inits


def show_assignments(printer: Printer, args: Sequence[Value], values: Sequence[Value]) -> str:
    return listed(f"{printer.value(arg)} = {printer.value(value)}" for arg, value in zip(args, values, strict=True))


def show_iter_args(printer: Printer, op: Op) -> str:
    """With a space before it, if the loop carries anything."""
    if not (count := len(op.results)):
        return ""
    assignments = show_assignments(printer, op.body.args[-count:], op.operands[-count:])
    return f" iter_args{assignments} -> ({printer.types(op.results)})"


def parse_results(parser: Parser, draft: Draft) -> None:
    draft.all_results = parser.result_types() if parser.accept("->") else []


def _show_results(printer: Printer, op: Op) -> str:
    return f"-> ({printer.types(op.results)})" if op.results else ""


RESULTS = Custom(parse_results, _show_results)
"""`-> (types)`, if there are any results."""


# Pieces of canonical rules.


def without_carries(op: Op, removed: Mapping[int, Value], builder: Rewriter) -> list[Value] | None:
    """Rebuilds the op without the carries at these positions, for each of which a value from outside then stands."""
    if not removed:
        return None
    carries, names, feeds = carries_of(op), {}, defaultdict(set)
    for position, value in removed.items():
        names.update(dict.fromkeys(carries[position].names, value))
        for feed in carries[position].feeds:
            feeds[feed.op].add(feed.position)
    new = op.map_ops(lambda inner: [without_feeds(inner, feeds[inner]) if inner in feeds else inner])
    new = without_names(without_feeds(new, feeds[op]), names)
    builder.add(ir.substitute(new, names) if op.body.args else new)
    return [names.get(result, result) for result in op.results]


def unused_results(op: Op, builder: Rewriter) -> list[Value] | None:
    unused = {position: Value(result.type) for position, result in enumerate(op.results) if not builder.uses(result)}
    return without_carries(op, unused, builder)


def empty_else(op: Op) -> Op | None:
    then, otherwise = op.regions
    is_empty = otherwise.blocks and len(otherwise.entry.ops) == 1 and not op.results
    return op.with_regions((then, Region())) if is_empty else None
