"""The parallel loop that tiling makes, in which each iteration may fill a slice of some shared tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tensorlab.dialects._boxes import box
from tensorlab.dialects._mixed import (
    Entry,
    entries,
    parse_entries,
    show_entries,
    split_entries,
    static_entries,
    verify_entries,
)
from tensorlab.dialects._regions import parse_assignments, show_assignments, verify_carried, verify_takes
from tensorlab.dialects._shaped import with_sizes
from tensorlab.dialects.scf.dialect import YIELD, scf
from tensorlab.dialects.scf.loops import counted_loop
from tensorlab.dialects.tensor.slices import PARALLEL_INSERT, insert_slice
from tensorlab.ir import (
    ArrayAttr,
    Block,
    Builder,
    Context,
    DialectAttr,
    Machine,
    Op,
    OpaqueAttr,
    Region,
    UnsupportedError,
    Value,
    Values,
    VerifyError,
    counted,
    index,
    listed,
    require,
    substitute,
    types_of,
)
from tensorlab.ir.machine import Array
from tensorlab.rewrite import rule
from tensorlab.syntax import Custom, Draft, Parser, Printer

_END = "scf.forall.in_parallel"
_RANGE = {
    "=": ("dynamicLowerBound", "staticLowerBound"),
    "to": ("dynamicUpperBound", "staticUpperBound"),
    "step": ("dynamicStep", "staticStep"),
}
"""The operands and the attribute of each list, by the word that comes before it."""


def ranges_of(op: Op) -> list[tuple[Entry, ...]]:
    """The start, the stop and the step of each variable."""
    return [*zip(*(entries(op, *names) for names in _RANGE.values()), strict=True)]


def insertions_of(op: Op) -> tuple[Op, ...]:
    """The `tensor.parallel_insert_slice` ops that end each iteration."""
    ops = op.body.terminator.body.ops
    for each in ops:
        if each.decl is not PARALLEL_INSERT:
            raise UnsupportedError(f"ends with '{each.name}', which tensorlab does not know.", each.location)
    return ops


# Text.


def _parse_list(parser: Parser, rank: int) -> list[Entry]:
    start, given = parser.position, parse_entries(parser, "()")
    if len(given) != rank:
        parser.fail(f"expected one value for each of {counted(rank, 'variable')}.", start)
    values, _ = split_entries(given)
    parser.check_types(values, [index] * len(values), start)
    return given


def _parse(parser: Parser, draft: Draft) -> None:
    variables = [Value(index, name) for name in parser.bracketed("(", parser.new_name, ")")]
    rank, lists = len(variables), list[Sequence[Entry]]()
    if parser.accept("in"):
        lists += [0] * rank, _parse_list(parser, rank), [1] * rank
    else:
        for keyword in _RANGE:
            parser.expect(keyword)
            lists.append(_parse_list(parser, rank))
    for (group, attr), given in zip(_RANGE.values(), lists, strict=True):
        draft.operands[group], draft.attrs[attr] = split_entries(given)
    names, outputs = parse_assignments(parser) if parser.accept("shared_outs") else ([], [])
    start, types = parser.position, parser.result_types() if parser.accept("->") else []
    parser.check_types(outputs, types, start)
    draft.operands["outputs"], draft.all_results = outputs, types
    region = parser.region([*variables, *map(Value, types, names)], _END)
    *ops, end = region.blocks[-1].ops
    if end.name == _END and not end.regions:  # It was left out of the text.
        whole = region.blocks[-1].with_ops([*ops, end.replace(regions=[Region((Block(),))])])
        region = region.with_blocks([*region.blocks[:-1], whole])
    draft.regions = [region]


def _show(printer: Printer, op: Op) -> str:
    lists = {keyword: entries(op, *names) for keyword, names in _RANGE.items()}
    rank, (*ops, end) = len(lists["to"]), op.body.ops
    if lists["="] == [0] * rank and lists["step"] == [1] * rank:
        lists = {"in": lists["to"]}
    parts = [f"({printer.values(op.body.args[:rank])})"]
    parts += [f"{keyword} {show_entries(printer, each, '()')}" for keyword, each in lists.items()]
    if op.results:
        assignments = show_assignments(printer, op.body.args[rank:], op["outputs"])
        parts.append(f"shared_outs{assignments} -> ({printer.types(op.results)})")
    body = op.body if end.body.ops or end.attrs else op.body.with_ops(ops)
    return " ".join([*parts, printer.region(Region((body,)), args=False)])


# Checks.


def _verify_mapping(mapping: ArrayAttr, rank: int) -> None:
    """It names a kind of processor for each variable, and may add a mask of those that take part."""
    for each in mapping.items:
        require(isinstance(each, OpaqueAttr | DialectAttr), f"maps a variable to {each}, which is not a processor.")
    masks = sum(str(each).startswith("#gpu.mask") for each in mapping.items)
    require(masks < 2, "can have only one mask in its mapping.")
    require(len(mapping.items) - masks == rank, f"needs its mapping to cover {counted(rank, 'variable')}.")


def _verify(op: Op) -> None:
    rank = len(op["staticUpperBound"])
    for group, attr in _RANGE.values():
        require(len(op[attr]) == rank, "needs as many lower bounds as upper bounds and steps.")
        verify_entries(op, group, attr)
    verify_carried(op, op["outputs"])
    verify_takes(op.body, [*[index] * rank, *types_of(op.results)], "its body")
    if isinstance(mapping := op.attrs.get("mapping"), ArrayAttr) and mapping.items:
        _verify_mapping(mapping, rank)


def _verify_end(op: Op, context: Context) -> None:
    require(len(op.regions[0].blocks) == 1 and not op.body.args, "needs one block, without arguments.")
    for each in op.body.ops:
        require(each.decl is PARALLEL_INSERT or "unknown" in each.decl.traits, f"cannot hold '{each.name}'.")
        if each.decl is PARALLEL_INSERT and each["dest"] not in context.parent.body.args:
            raise VerifyError("can only insert into one of its loop's shared_outs.", each.location)


# Meaning.


class _Writers:
    """Which iteration has written each element of a shared tensor."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.points: list[Values] = []
        self.numbers = np.full(shape, -1)

    def add(self, machine: Machine, point: Values, lists: Sequence[Sequence[Array]]) -> None:
        if self.points[-1:] != [point]:
            self.points.append(point)
        place = np.ix_(*(offset + stride * np.arange(size) for offset, size, stride in zip(*lists, strict=True)))
        found, now = np.asarray(self.numbers[place]), len(self.points) - 1
        for earlier in found[(found >= 0) & (found < now)][:1]:
            both = " and ".join(listed(map(int, each)) for each in (self.points[earlier], point))
            race = "That is a race: the two may run in any order, or at once."
            machine.undefined_if(True, f"inserts slices that overlap in the iterations {both}. {race}")
        self.numbers[place] = now


def run_forall(insert: Callable[..., Array], machine: Machine, op: Op, *operands: Array) -> Values:
    """One iteration after another, which is one of the orders that the op allows. `insert` is as `insert_slice`."""
    flat = with_sizes(sum((static_entries(op, *names) for names in _RANGE.values()), ()), operands)
    bounds, rank = [np.int64(each) if isinstance(each, int) else each for each in flat], len(flat) // 3
    shared, inits = op.body.args[rank:], operands[len(operands) - len(op.results) :]
    body, insertions = machine.independent(partial(machine.region, op.regions[0])), insertions_of(op)
    writers = {arg: _Writers(init.shape) for arg, init in zip(shared, inits, strict=True) if machine.xp is np}

    def iteration(point: Values, outputs: Values) -> Values:
        body(*point, *outputs)
        tensors = dict(zip(shared, outputs, strict=True))
        for each in insertions:
            source, _, *given = map(machine.value_of, each.operands)
            dest = each["dest"]
            tensors[dest] = insert(machine, each, source, tensors[dest], *given, move=machine.derive)
            if writers:
                writers[dest].add(machine, point, box(each, given))
        return tuple(tensors.values())

    def nest(point: Values, outputs: Values) -> Values:
        if len(point) == rank:
            return iteration(point, outputs)
        start, stop, step = bounds[len(point) :: rank]
        return counted_loop(machine, start, stop, step, lambda i, *outputs: nest((*point, i), outputs), outputs)

    return nest((), inits)


scf.op(
    "forall",
    "Runs its body for each point of a grid, in any order. The iterations fill separate slices of its shared tensors.",
    operands={**{f"{group}*": "index" for group, _ in _RANGE.values()}, "outputs*": "ranked-tensor"},
    results={"results*": "any"},
    attrs={**{attr: "i64s" for _, attr in _RANGE.values()}, "mapping?": "array"},
    regions={"region": _END},
    traits="parallel recursive may_trap",
    syntax=[Custom(_parse, _show, [attr for _, attr in _RANGE.values()]), "attr-dict"],
    infer=lambda op: types_of(op["outputs"]),
    verify=_verify,
    run=partial(run_forall, insert_slice),
    safe=lambda op, *constants: not op.results and min(op["staticStep"], default=1) > 0,
)
scf.op(
    "forall.in_parallel",
    "Ends an iteration of an `scf.forall`, and holds what that inserts into the shared tensors.",
    regions={"region?": None},
    traits="returns pure no_terminator",
    parents=["scf.forall"],
    syntax=[
        Custom(
            lambda parser, draft: draft.regions.append(Region(parser.region().blocks or (Block(),))),
            lambda printer, op: printer.region(op.regions[0]),
        ),
        "attr-dict",
    ],
    verify_in=_verify_end,
)


def as_loops(op: Op, builder: Builder) -> Sequence[Value]:
    """A nest of `scf.for` that carries the shared tensors through `tensor.insert_slice`."""
    ranges = [[x if isinstance(x, Value) else builder.constant(x, index) for x in each] for each in ranges_of(op)]
    shared = op.body.args[len(ranges) :]

    def iteration(outputs: Sequence[Value]) -> Sequence[Value]:
        before, after = dict(zip(shared, outputs, strict=True)), dict(zip(shared, outputs, strict=True))
        for inner in op.body.ops[:-1]:
            builder.add(substitute(inner, before))
        for each in insertions_of(op):
            source, dest, *given = each.operands
            operands = [before.get(source, source), after[dest], *given]
            after[dest] = builder.create("tensor.insert_slice", operands, attrs=each.attrs).result
        return [*after.values()]

    def nest(depth: int, outputs: Sequence[Value]) -> Sequence[Value]:
        if depth == len(ranges):
            return iteration(outputs)
        args = [op.body.args[depth], *(Value(arg.type, arg.name) for arg in shared)]
        region = builder.region(args, lambda _, *carries: nest(depth + 1, carries), YIELD)
        return builder.create("scf.for", [*ranges[depth], *outputs], regions=[region]).results

    return nest(0, op["outputs"])


@rule("scf.forall")
def forall_as_loops(op: Op, builder: Builder) -> Sequence[Value] | None:
    """Statements have no form for shared tensors. Without any, the op stays, and is read as parallel loops."""
    return as_loops(op, builder) if op.results else None
