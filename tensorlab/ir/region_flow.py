"""The interface of loops and branches: how control and values pass between an op and its regions."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tensorlab.ir.declaration import SEGMENTS
from tensorlab.ir.interfaces import Interface
from tensorlab.ir.nodes import Block, Op, Region
from tensorlab.ir.values import Value

OUTSIDE = -1
"""A place is a region, by its position, or this: the op's operands as a source, and its results as a target."""


class Handover(NamedTuple):
    """The last operands of each source become the last arguments, or the results, of each target."""

    sources: Sequence[int]
    targets: Sequence[int]


@dataclass(frozen=True)
class RegionFlow:
    successors: Callable[[Op, int], Sequence[int]]
    """The places to which control may go from a place. It passes straight through an empty region."""
    handovers: Callable[[Op], Sequence[Handover]] = lambda op: ()
    catches: Mapping[str, int] = field(default_factory=dict)
    """The early exits that end at this op, by name, with the place to which each leads."""
    passes: Collection[str] = ()
    """The early exits that go through this op to one further out."""
    own_results: int = 0
    """How many of its last results the op makes itself."""
    is_editable: bool = True
    """Whether a pass may add and remove carries, of any type."""


REGION_FLOW: Interface[RegionFlow] = Interface("region flow")

BRANCH = RegionFlow(
    lambda op, place: range(len(op.regions)) if place == OUTSIDE else [OUTSIDE],
    lambda op: [Handover(range(len(op.regions)), [OUTSIDE])],
)
"""Runs one of its regions once, and gives what that yields."""

FOR_LOOP = RegionFlow(lambda op, place: [0, OUTSIDE], lambda op: [Handover([OUTSIDE, 0], [0, OUTSIDE])])
"""Runs its region any number of times, each time on what the last one yielded."""

WHILE_LOOP = RegionFlow(
    lambda op, place: [1, OUTSIDE] if place == 0 else [0],
    lambda op: [Handover([OUTSIDE, 1], [0]), Handover([0], [1, OUTSIDE])],
)
"""Runs its two regions in turn, and may stop after the first."""

FIXED_BRANCH = replace(BRANCH, is_editable=False)

ONCE = RegionFlow(BRANCH.successors, is_editable=False)
"""Runs its region once, and nothing is known of what it gives."""

_ANY_ORDER = RegionFlow(lambda op, place: [*range(len(op.regions)), OUTSIDE], is_editable=False)


def region_flow(op: Op) -> RegionFlow:
    """An op without a row may run its regions in any order, any number of times, and has no carries."""
    return REGION_FLOW.get(op.decl) or (ONCE if "fused" in op.decl.traits else _ANY_ORDER)


def is_branch(op: Op) -> bool:
    """Whether the op is known to run at most one of its regions, once."""
    return region_flow(op).successors is BRANCH.successors


def exits_in(op: Op) -> Iterator[Op]:
    """The early exits inside an op that get as far as the op, whether they end there or go further."""
    flow = region_flow(op)
    if flow.catches or flow.passes:
        for inner in op.inner_ops:
            if inner.regions:
                yield from (each for each in exits_in(inner) if each.name in region_flow(inner).passes)
            elif inner.name in flow.catches or inner.name in flow.passes:
                yield inner


def target_of(terminator: Op, around: Sequence[Op]) -> Op:
    """The op that gets a terminator's operands, among those around it, of which the innermost is last."""
    return next(op for op in reversed(around) if terminator.name not in region_flow(op).passes)


class Feed(NamedTuple):
    """An operand of a loop or of a terminator, and the values that it may become."""

    op: Op
    position: int
    names: tuple[Value, ...]

    @property
    def value(self) -> Value:
        return self.op.operands[self.position]


class Carry(NamedTuple):
    """One variable of a loop or a branch. Its feeds assign it, and its names read it."""

    names: tuple[Value, ...]
    """Arguments of blocks, a result of the op, or both."""
    feeds: tuple[Feed, ...]


def carries_of(op: Op) -> list[Carry]:
    flow, carries = region_flow(op), []
    results = op.results[: len(op.results) - flow.own_results]
    for sources, targets in flow.handovers(op):
        names = {place: results if place == OUTSIDE else op.regions[place].entry.args for place in targets}
        if not (count := min(map(len, names.values()))):
            continue
        # Only an early exit gives the results of a loop that has no other way out.
        can_end = any(OUTSIDE in flow.successors(op, place) for place in range(len(op.regions)))
        usual = [place for place in targets if place != OUTSIDE or can_end]
        feeders = [(feeder, usual) for place in sources for feeder in _feeders(op, place)]
        for end in exits_in(op):
            if end.name in flow.catches:
                feeders.append((end, [OUTSIDE] if flow.catches[end.name] == OUTSIDE else usual))
        for at in range(-count, 0):
            feeds = (Feed(by, len(by.operands) + at, tuple(names[place][at] for place in to)) for by, to in feeders)
            carries.append(Carry(tuple(values[at] for values in names.values()), tuple(feeds)))
    return carries


def _feeders(op: Op, place: int) -> list[Op]:
    if place == OUTSIDE:
        return [op]
    return [block.terminator for block in op.regions[place].blocks if "returns" in block.terminator.decl.traits]


def with_last_operands(op: Op, operands: Sequence[Value]) -> Op:
    """The op with these operands, which differ from its own only in the last group, where its feeds are."""
    attrs = {}
    if op.decl.has_segments:
        *fixed, _ = map(len, op.decl.operand_groups(op))
        attrs[SEGMENTS] = [*fixed, len(operands) - sum(fixed)]
    return op.replace(operands=operands, attrs=attrs)


def without_feeds(op: Op, positions: Collection[int]) -> Op:
    kept = [value for at, value in enumerate(op.operands) if at not in positions]
    return with_last_operands(op, kept) if positions else op


def without_names(op: Op, names: Collection[Value]) -> Op:
    """The op without these among its results and the arguments of its blocks."""

    def kept(values: Iterable[Value]) -> tuple[Value, ...]:
        return tuple(value for value in values if value not in names)

    regions = [Region(tuple(Block(b.ops, kept(b.args), b.label) for b in region.blocks)) for region in op.regions]
    return op.replace(results=kept(op.results), regions=regions)
