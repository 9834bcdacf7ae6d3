"""Sparse forward dataflow: one fact for each SSA value, carried from definitions to uses until none changes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Generic, NamedTuple, TypeVar

from tensorlab.analysis.dataflow import settle
from tensorlab.ir import Module, Op, Value
from tensorlab.ir.dominance import blocks_in_order
from tensorlab.ir.effects import function_run_by
from tensorlab.ir.region_flow import carries_of, is_branch

F = TypeVar("F")

_MAX_STEPS = 200_000
"""Calls within calls can multiply without limit, so beyond this the calls of a function share one frame."""


@dataclass(eq=False)
class Frame(Generic[F]):
    """A function as one call sees it. A recursive call shares the frame that it comes back to."""

    function: Op
    facts: dict[Value, F] = field(default_factory=dict)
    """A value has none until something reaches it."""
    ops: list[Op] = field(default_factory=list)
    readers: dict[Value, list[int]] = field(default_factory=lambda: defaultdict(list))
    """The positions of the steps that read each value."""

    def define(self, values: Sequence[Value], facts: Sequence[F]) -> list[int]:
        """Gives the steps that have to be visited again."""
        readers = []
        for value, fact in zip(values, facts, strict=True):
            if value not in self.facts or self.facts[value] is not fact:
                self.facts[value] = fact
                readers += self.readers[value]
        return readers


class _Compute(NamedTuple, Generic[F]):
    """The op makes these values itself: its results, or arguments of its blocks."""

    frame: Frame[F]
    op: Op
    values: Sequence[Value]


class _Copy(NamedTuple, Generic[F]):
    """The op, which is a loop, a branch or a call, hands a value on under another name."""

    frame: Frame[F]
    op: Op
    source: Value
    target_frame: Frame[F]
    target: Value
    cycle: int | None


_Feeds = dict[Op, list[tuple[Op, Value, Value]]]
"""For a loop or a terminator: the op whose carry it feeds, the operand, and what that becomes."""


class Analysis(NamedTuple, Generic[F]):
    """What ops make of facts. A `Sequence[F]` holds the facts of the op's operands."""

    results: Callable[[Op, Sequence[F]], Sequence[F]]
    made_up: Callable[[Op, Sequence[F]], F]
    """The fact for a value that an op with regions supplies itself, such as the counter of a loop."""
    merged: Callable[[Op, Value, F, F, int | None], F]
    """`merged(op, value, old, new, cycle)`, where paths meet. It gives `old` itself if `new` adds nothing.

    `cycle` is a number for the edge if that goes back, around a loop or a recursion, and otherwise `None`.
    """
    enters: Callable[[Op], bool] = lambda call: True


def propagate(module: Module, roots: Mapping[Op, Sequence[F]], analysis: Analysis[F]) -> list[Frame[F]]:
    """Follows facts from the arguments of these functions through regions, blocks and calls."""
    steps = _Steps[F](module, analysis.enters)
    for function, facts in roots.items():
        steps.add_root(Frame(function, dict(zip(function.body.args, facts, strict=True))))
    settle(range(len(steps.all)), lambda position: _visit(steps.all[position], analysis))
    return steps.frames


def _visit(step: _Compute[F] | _Copy[F], analysis: Analysis[F]) -> Sequence[int]:
    known = step.frame.facts
    if isinstance(step, _Copy):
        if step.source not in known:
            return ()
        fact, there = known[step.source], step.target_frame.facts
        if step.target in there:
            fact = analysis.merged(step.op, step.target, there[step.target], fact, step.cycle)
        return step.target_frame.define([step.target], [fact])
    if not all(value in known for value in step.op.operands):
        return ()
    given = [known[value] for value in step.op.operands]
    if step.values is step.op.results:
        return step.frame.define(step.values, analysis.results(step.op, given))
    return step.frame.define(step.values, [analysis.made_up(step.op, given)] * len(step.values))


def _is_plain(function: Op) -> bool:
    """Whether it has a body, and gives its results in no way but by returning them."""
    ends = [block.terminator for block in function.blocks]
    return bool(ends) and all(end.successors or "returns" in end.decl.traits for end in ends)


class _Steps(Generic[F]):
    """The steps in the order of a run, with each callee in the place of its call."""

    def __init__(self, module: Module, enters: Callable[[Op], bool]) -> None:
        self.all: list[_Compute[F] | _Copy[F]] = []
        self.frames: list[Frame[F]] = []
        self._symbols, self._enters = module.symbols, enters
        self._active: dict[Op, Frame[F]] = {}
        self._latest: dict[Op, Frame[F]] = {}

    def add_root(self, root: Frame[F]) -> None:
        """With a stack of its own, since a chain of calls may be longer than Python's."""
        stack = [self._function(root)]
        while stack:
            if callee := next(stack[-1], None):
                stack.append(self._function(callee))
            else:
                stack.pop()

    def _function(self, frame: Frame[F]) -> Iterator[Frame[F]]:
        """Lists a frame's steps. It pauses to give the frame of each callee, whose steps come next."""
        self.frames.append(frame)
        self._active[frame.function] = self._latest[frame.function] = frame
        yield from self._inside(frame, frame.function, defaultdict(list))
        del self._active[frame.function]

    def _inside(self, frame: Frame[F], owner: Op, feeds: _Feeds) -> Iterator[Frame[F]]:
        for region in owner.regions:
            blocks = {block.label: block for block in region.blocks}
            for op in (op for block in blocks_in_order(region, owner) for op in block.ops):
                frame.ops.append(op)
                function = self._symbols.get(function_run_by(op) or "")
                if function and _is_plain(function) and self._enters(op):
                    yield from self._call(frame, op, function)
                    continue
                self._own_values(frame, op, feeds)
                for via, source, target in feeds.get(op, ()):
                    self._copy(frame, via, [source], frame, [target])
                for label, group in zip_longest(op.successors, op.decl.successor_operands(op)):
                    if group:
                        self._copy(frame, op, group, frame, blocks[label].args)
                    elif blocks[label].args:
                        self._add(_Compute(frame, op, blocks[label].args), op.operands)
                if op.regions:
                    yield from self._inside(frame, op, feeds)

    def _own_values(self, frame: Frame[F], op: Op, feeds: _Feeds) -> None:
        """Notes what feeds the op's carries, and lists the steps that give its other values."""
        carries = carries_of(op) if op.regions else []
        for feed in (feed for carry in carries for feed in carry.feeds):
            feeds[feed.op] += [(op, feed.value, name) for name in feed.names]
        carried = {name for carry in carries for name in carry.names}
        args = [arg for region in op.regions for block in region.blocks[:1] for arg in block.args]
        others = [value for value in (*args, *(op.results if carries else ())) if value not in carried]
        for values in filter(None, (others, () if carries else op.results)):
            self._add(_Compute(frame, op, values), op.operands)

    def _call(self, frame: Frame[F], call: Op, function: Op) -> Iterator[Frame[F]]:
        shared = (self._latest if len(self.all) > _MAX_STEPS else self._active).get(function)
        callee = shared or Frame(function)
        self._copy(frame, call, call.operands, callee, function.body.args, is_shared=bool(shared))
        if not shared:
            yield callee
        for end in (block.terminator for block in function.regions[0].blocks):
            if "returns" in end.decl.traits:
                self._copy(callee, call, end.operands, frame, call.results, is_shared=bool(shared))

    def _copy(
        self,
        frame: Frame[F],
        op: Op,
        sources: Sequence[Value],
        to: Frame[F],
        targets: Sequence[Value],
        is_shared: bool = False,
    ) -> None:
        for source, target in zip(sources, targets, strict=True):
            cycle = len(self.all) if is_shared or (to.readers[target] and not is_branch(op)) else None
            self._add(_Copy(frame, op, source, to, target, cycle), [source])

    def _add(self, step: _Compute[F] | _Copy[F], reads: Sequence[Value]) -> None:
        for value in reads:
            step.frame.readers[value].append(len(self.all))
        self.all.append(step)
