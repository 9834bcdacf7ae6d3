"""Finding two iterations of a parallel loop that conflict, while the `reference` backend runs them in order."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from weakref import proxy

import numpy as np

from tensorlab.backends.evaluator import Evaluator
from tensorlab.backends.faults import UndefinedError, blame
from tensorlab.backends.reference.memory import Buffer
from tensorlab.backends.reference.poison import bare
from tensorlab.dialects._reductions import KINDS
from tensorlab.ir import Op, Value, Values, index, listed
from tensorlab.ir.machine import Array

# What an iteration does to an element. Several may share it if they all do the same, and that is not to write.
_VERBS = ["writes", "reads", "atomically updates", *(f"reduces with '{kind}' into" for kind in KINDS)]
WRITE, READ, ATOMIC = 0, 1, 2
_REDUCE = {kind: action for action, kind in enumerate(KINDS, 3)}
_ACTIONS = len(_VERBS)
_clock = count(_ACTIONS, _ACTIONS)
"""Gives each iteration a time, with room to add an action. It never goes back, so old records need no clearing."""


class Watch:
    """One run of one parallel loop."""

    def __init__(self, loop: Op, depth: int, marked: bool) -> None:
        self.loop, self.depth, self.marked = loop, depth, marked
        self.counters = loop.body.args[:1] if marked else [arg for arg in loop.body.args if arg.type is index]
        self.start = self.now = next(_clock)
        self.points: dict[int, Values] = {}
        """The counters of each iteration so far, by its time."""
        self.disjoint: set[Buffer] = set()
        """The memory of which no two iterations may share an element, even to reduce into it."""
        self.changed: dict[int, int] = {}
        """For a carried value that is no reduction, the iteration that has changed it."""

    def touch(self, memref: Buffer, where: Array, action: int) -> tuple[tuple[int, ...], int] | None:
        """Records a use of `elements[where]`. If that conflicts, gives an element and its first use instead."""
        if (first := memref.first_uses.get(self.depth)) is None:
            if self.depth not in (base := memref.allocation).first_uses:
                base.first_uses[self.depth] = np.zeros(base.shape, np.int64)
            first = memref.first_uses[self.depth] = memref.over(base.first_uses[self.depth])
        now, found = self.now, first[where]
        if type(found) is not np.ndarray:
            if (found := int(found)) < self.start:
                first[where] = now + action
            elif found < now:
                return (where, found) if action == WRITE or found % _ACTIONS != action else None
            elif found != now + action:
                first[where] = now + WRITE
            return None
        is_new, differs = found < self.start, found % _ACTIONS != action
        if (conflicts := ~is_new & (found < now) & (differs | (action == WRITE))).any():
            element = np.unravel_index(np.arange(first.size).reshape(first.shape)[where][conflicts][0], first.shape)
            return element, int(first[element])
        first[where] = np.where(is_new, now + action, np.where(differs, now + WRITE, found))
        return None

    def race(self, does: str, earlier: int, did: str) -> UndefinedError:
        def iteration(at: int) -> str:
            pairs = zip(self.counters, self.points[at - at % _ACTIONS], strict=True)
            return "the iteration " + listed(f"{_spelled(counter, 'counter')} = {number}" for counter, number in pairs)

        loop = f"a marked '{self.loop.name}'" if self.marked else f"an '{self.loop.name}'"
        both = f"{does} in {iteration(self.now)} of {loop}, and {iteration(earlier)} {did} it"
        return UndefinedError(f"{both}. That is a race: the two may run in any order, or at once.")


class Races:
    """What the parallel loops of one machine have touched."""

    def __init__(self, machine: Evaluator) -> None:
        self.machine: Evaluator = proxy(machine)  # A cycle would keep a run's values alive after it.
        self.watches: list[Watch] = []
        """The loops around the running op."""
        self.loaded: dict[Op, tuple[Buffer, Array]] = {}
        """For the store that ends an update, the element that its load has read."""
        self.is_atomic = False
        """Whether the running op's accesses are."""

    def watched(self, body: Callable[..., Values], marked: bool) -> Callable[..., Values]:
        """The body of the running op, with each call as one iteration."""
        loop, watches = self.machine.op, self.watches
        watch = Watch(loop, len(watches), marked)
        overwritten = self.machine.program.updates.overwritten(loop) if marked else []

        def iteration(*args: Array) -> Values:
            watch.now = next(_clock)
            watch.points[watch.now] = args[: len(watch.counters)]
            watches.append(watch)
            try:
                results = body(*args)
            finally:
                watches.pop()
            for at in overwritten:
                if _differ(args[1 + at], results[at]) and watch.changed.setdefault(at, watch.now) < watch.now:
                    does = f"carries {_spelled(loop.body.args[1 + at], 'a value')}, which is no reduction. It changes"
                    raise watch.race(does, watch.changed[at], "changes")
            return results

        return iteration

    def promise(self, memref: Buffer) -> None:
        """The running op says that the iterations of the loop directly around it are apart in this memory."""
        if self.machine.op in (watch := self.watches[-1]).loop.body.ops:
            watch.disjoint.add(memref.allocation)

    def read(self, memref: Buffer, where: Array) -> None:
        op = self.machine.op
        if update := self.machine.program.updates.of.get(op):
            self.loaded[update.store] = memref, where
        else:
            self._touch(memref, where, READ)

    def write(self, memref: Buffer, where: Array) -> None:
        op = self.machine.op
        if (loaded := self.loaded.pop(op, None)) is None:
            self._touch(memref, where, WRITE)
            return
        kind, load, _ = self.machine.program.updates.of[op]
        if loaded == (memref, where):
            self._touch(memref, where, _REDUCE[kind], needs_mark=load is not op)
        else:
            self._touch(*loaded, READ, user=load)
            self._touch(memref, where, WRITE)

    def _touch(
        self, memref: Buffer, where: Array, action: int, needs_mark: bool = False, user: Op | None = None
    ) -> None:
        """A load and a store count as a reduction only under a mark: MLIR's parallel loops have no such rule."""
        if memref.read_only:
            return
        action = ATOMIC if self.is_atomic else action
        for watch in self.watches:
            is_write = action > READ and ((needs_mark and not watch.marked) or memref.allocation in watch.disjoint)
            counted = WRITE if is_write else action
            if conflict := watch.touch(memref, where, counted):
                self._report(watch, user or self.machine.op, memref, counted, *conflict)

    def _report(self, watch: Watch, op: Op, memref: Buffer, action: int, element: Array, earlier: int) -> None:
        names = [_spelled(value, "a memref") for value in op.operands if self.machine.env.get(value) is memref]
        does = f"{_VERBS[action]} the element {[*map(int, element)]} of {names[0] if names else 'a memref'}"
        raise blame(op, watch.race(does, earlier, _VERBS[earlier % _ACTIONS]))


def _spelled(value: Value, otherwise: str) -> str:
    return f"%{value.name}" if value.name else otherwise


def _differ(old: Array, new: Array) -> bool:
    """By their bits, so that a NaN equals itself."""
    return bool(bare(old).tobytes() != bare(new).tobytes())
