"""The one dataflow solver. It knows nothing of the program but the order in which its steps may run.

That order is a `Flow`, whose steps are any hashable objects: ops, statements, or nodes of Python's syntax tree.

    flow = step                 one thing that happens
         | [flow, ...]          one after another
         | OneOf([flow, ...])   exactly one of them
         | Repeat(head, flow)   the step `head`, and then the flow and `head` again, any number of times
         | Jump([step, ...])    goes on at one of these steps, or nowhere if there is none

A flow becomes a graph, and states go along its edges until none changes. A loop keeps its state while the loop around
it goes round, so the time does not grow exponentially with nesting.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from heapq import heappop, heappush
from operator import or_
from typing import Generic, NamedTuple, TypeAlias, TypeVar

S = TypeVar("S")
T = TypeVar("T")

Step: TypeAlias = Hashable
Flow: TypeAlias = "Step | Sequence[Flow] | OneOf | Repeat | Jump"


@dataclass(frozen=True)
class OneOf:
    arms: Sequence[Flow]


@dataclass(frozen=True)
class Repeat:
    head: Step
    body: Flow


@dataclass(frozen=True)
class Jump:
    targets: Sequence[Step]


class Point(NamedTuple):
    """A step that names a place in a node, such as the end of a loop, to jump to or to ask about."""

    node: Hashable
    place: Hashable


@dataclass(frozen=True)
class Solution(Generic[S]):
    """The state on each side of each step, in the program's order whichever way the analysis went.

    A step that stands in several places has the join of its states. One that a forward analysis never reaches has none.
    """

    before: dict[Step, S]
    after: dict[Step, S]


def settle(pending: Iterable[int], visit: Callable[[int], Iterable[int]]) -> None:
    """The worklist. A visit gives the positions to visit because of it, and the earliest always goes first."""
    waiting = set(pending)
    heap = sorted(waiting)
    while heap:
        waiting.remove(position := heappop(heap))
        for following in visit(position):
            if following not in waiting:
                waiting.add(following)
                heappush(heap, following)


def forward(flow: Flow, start: S, transfer: Callable[[Step, S], S], join: Callable[[S, S], S]) -> Solution[S]:
    """`transfer(step, before)` gives the state after a step, and `join` the state where two paths meet.

    States are compared with `==`, and neither function may change one. Joins must not rise for ever.
    """
    graph = _Graph(flow)
    return Solution(*_solve(graph.steps, graph.edges, [0], start, transfer, join))


def backward(flow: Flow, end: S, transfer: Callable[[Step, S], S], join: Callable[[S, S], S]) -> Solution[S]:
    """`transfer(step, after)` gives the state before a step. What never gets to the end starts from `end` too."""
    graph = _Graph(flow)
    last = len(graph.steps) - 1
    edges = [(last - target, last - source) for source, target in graph.edges]
    after, before = _solve(graph.steps[::-1], edges, range(last + 1), end, transfer, join)
    return Solution(before, after)


class Touches(NamedTuple, Generic[T]):
    """What a step may read, and what it then surely overwrites."""

    reads: Set[T] = frozenset()
    writes: Set[T] = frozenset()


def live(flow: Flow, touches: Mapping[Step, Touches[T]], end: Set[T] = frozenset()) -> Solution[frozenset[T]]:
    """Liveness: the variables whose contents may still be read. Steps that are not in `touches` touch nothing."""

    def transfer(step: Step, after: frozenset[T]) -> frozenset[T]:
        if (touched := touches.get(step)) is None:
            return after
        kept = after if after.isdisjoint(touched.writes) else after.difference(touched.writes)
        return kept if kept.issuperset(touched.reads) else kept.union(touched.reads)

    return backward(flow, frozenset(end), transfer, or_)


START, END = Point(None, "start"), Point(None, "end")
"""Every flow is put between these two steps, which no transfer function sees."""


class _Graph:
    """The steps in the order of the text, and the edges between their positions."""

    def __init__(self, flow: Flow) -> None:
        self.steps: list[Step] = []
        self.edges: list[tuple[int, int]] = []
        self._jumps: dict[Step, list[int]] = defaultdict(list)
        self._add([START, flow, END], [])
        if self._jumps:
            self.edges += [(source, at) for at, step in enumerate(self.steps) for source in self._jumps.get(step, ())]

    def _add(self, flow: Flow, sources: list[int]) -> list[int]:
        """Puts the flow after these steps, and gives the steps with which it may end."""
        match flow:
            case list():
                for part in flow:
                    sources = self._add(part, sources)
                return sources
            case OneOf(arms):
                return list(dict.fromkeys(end for arm in arms for end in self._add(arm, sources)))
            case Repeat(head, body):
                (at,) = self._add(head, sources)
                self.edges += [(end, at) for end in self._add(body, [at])]
                return [at]
            case Jump(targets):
                for target in targets:
                    self._jumps[target] += sources
                return []
        at = len(self.steps)
        self.steps.append(flow)
        for source in sources:
            self.edges.append((source, at))
        return [at]


def _solve(
    steps: Sequence[Step],
    edges: Iterable[tuple[int, int]],
    origins: Iterable[int],
    first: S,
    transfer: Callable[[Step, S], S],
    join: Callable[[S, S], S],
) -> tuple[dict[Step, S], dict[Step, S]]:
    """The states going into each step and coming out. Each origin that nothing has reached yet starts from `first`."""
    successors: list[list[int]] = [[] for _ in steps]
    entries = [0] * len(steps)
    for source, target in edges:
        successors[source].append(target)
        entries[target] += 1
    entering: dict[int, S] = {}
    leaving: dict[int, S] = {}

    def visit(at: int) -> list[int]:
        step, changed = steps[at], []
        state = leaving[at] = entering[at] if step is START or step is END else transfer(step, entering[at])
        for target in successors[at]:
            if target not in entering:
                entering[target] = state
            elif (new := state if entries[target] == 1 else join(entering[target], state)) != entering[target]:
                entering[target] = new
            else:
                continue
            changed.append(target)
        return changed

    for origin in origins:
        if origin not in entering:
            entering[origin] = first
            entries[origin] += 1
            settle([origin], visit)

    def by_step(states: dict[int, S]) -> dict[Step, S]:
        found: dict[Step, S] = {}
        for at, state in states.items():
            found[steps[at]] = join(found[steps[at]], state) if steps[at] in found else state
        return found

    return by_step(entering), by_step(leaving)
