"""The values that cross the edge of a loop or a branch, in one form for all the dialects that have such ops."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from tensorlab.dialects.flow.exits import TARGETS, exits_in
from tensorlab.ir import Block, Op, Region, Value
from tensorlab.ir.declaration import SEGMENTS

LOOPS = ("scf.for", "affine.for", "flow.for", "flow.loop")
BRANCHES = ("scf.if", "scf.index_switch", "affine.if", "flow.if", "flow.scope", "flow.section", "flow.ordered")
WHILE = "scf.while"


class Carry(NamedTuple):
    """One variable. The operands in `feeds` assign it, and the values in `names` read it."""

    names: tuple[Value, ...]
    """The argument of a block, the result of the op, or both."""
    feeds: tuple[tuple[Op, int], ...]
    """Each is an op, which is the loop itself or a terminator, and the position of one of its operands."""


def carries_of(op: Op) -> list[Carry]:
    """None, for an op that is not one of the known loops and branches."""
    if op.name == WHILE:
        before, after = (region.entry for region in op.regions)
        entering = _carries(zip(before.args), [op, after.terminator])
        return entering + _carries(zip(after.args, op.results, strict=True), [before.terminator])
    if op.name not in (*LOOPS, *BRANCHES):
        return []
    ends = [region.entry.terminator for region in op.regions if region.blocks]
    ends = [end for end in ends if end.name not in TARGETS]
    ends += [end for end in exits_in(op) if op.name in TARGETS[end.name]]
    if op.name in LOOPS:
        args = op.body.args[len(op.body.args) - len(op.results) :]
        return _carries(zip(args, op.results, strict=True), [op, *ends])
    return _carries(zip(op["results"] if op.name == "flow.ordered" else op.results), ends)


def _carries(names: Iterable[tuple[Value, ...]], feeders: list[Op]) -> list[Carry]:
    """An op hands carries over in its last operands."""
    rows = list(names)
    return [Carry(row, tuple((op, len(op.operands) - len(rows) + at) for op in feeders)) for at, row in enumerate(rows)]


def without_operands(op: Op, positions: Collection[int]) -> Op:
    """The op without some of those operands through which it feeds carries."""
    if not positions:
        return op
    attrs = {}
    if op.decl.has_segments:
        *fixed, last = map(len, op.decl.operand_groups(op))
        attrs[SEGMENTS] = [*fixed, last - len(positions)]
    return op.replace(operands=[value for at, value in enumerate(op.operands) if at not in positions], attrs=attrs)


def without_names(op: Op, names: Collection[Value]) -> Op:
    """The op without these among its results and the arguments of its blocks."""

    def kept(values: Iterable[Value]) -> tuple[Value, ...]:
        return tuple(value for value in values if value not in names)

    regions = [Region(tuple(Block(b.ops, kept(b.args), b.label) for b in region.blocks)) for region in op.regions]
    return op.replace(results=kept(op.results), regions=regions)
