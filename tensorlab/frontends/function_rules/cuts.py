"""The parts of a graph that might compute a function: a root, and all that lies between it and a few arguments."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from tensorlab.dialects.stablehlo.reductions import reduction_of
from tensorlab.frontends.function_rules.graph import Node, Sort

T = TypeVar("T")

_MAX_CUTS, _MAX_NODES = 2000, 400
_SPARE = Counter({"reduction": 2, "element-wise function": 1})
"""The landmarks whose number depends on the spelling, as where a mean is taken again for the variance."""
_LAYOUT = frozenset(["copy", "convert", "broadcast_in_dim", "reshape", "transpose", "constant", "init", "iota"])
_ARITHMETIC = frozenset("add subtract negate multiply divide square fma power sqrt rsqrt".split())  # noqa: SIM905
_CHOICES = frozenset(["select", "compare", "not", "and", "or", "maximum", "minimum", "clamp"])


def landmark(node: Node) -> str | None:
    """The kind of its op, if every spelling of a function has about as many of that kind."""
    assert node.op
    if node.name in _LAYOUT | _ARITHMETIC | _CHOICES:
        return None
    if node.name == "reduce":
        kind = reduction_of(node.op)
        return None if kind and kind.ufunc == "maximum" else "reduction"
    return "element-wise function" if "elementwise" in node.op.decl.traits else node.name


class Cut(NamedTuple):
    root: Node
    arguments: tuple[Node, ...]
    cone: tuple[Node, ...]
    """The nodes above the arguments."""


def cut_between(root: Node, arguments: list[Node]) -> Cut:
    cone = {root: None} if root.op else {}
    for node in (waiting := [*cone]):
        waiting += (new := [each for each in dict.fromkeys(node.inputs) if each.op and each not in cone])
        cone.update(dict.fromkeys(new))
    return Cut(root, tuple(arguments), tuple(cone))


def arithmetic_in(cut: Cut) -> Counter[str]:
    return Counter(node.name for node in cut.cone if not node.is_constant and node.name not in _LAYOUT)


def landmarks_in(cut: Cut) -> Counter[str]:
    return Counter(kind for node in cut.cone if not node.is_constant and (kind := landmark(node)))


class _State(NamedTuple):
    """The nodes that are still to be decided, and what the cut may still take in. That keeps it near its root."""

    frontier: frozenset[Node]
    sorts: tuple[Sort, ...]
    landmarks: tuple[str, ...]


class Cuts:
    """Those with about the ops of a pattern, and at most one argument for each of these sorts."""

    def __init__(self, pattern: Cut, sorts: Sequence[Sort]) -> None:
        counts = landmarks_in(pattern)
        self._sorts = tuple(sorts)
        self._landmarks = tuple(kind for kind, count in counts.items() for _ in range(count + _SPARE[kind]))
        self._ops = 2 * arithmetic_in(pattern).total() + 4
        self._dead_ends: dict[_State, int] = {}
        """With the most ops that were left to spend there. Many choices of arguments lead to the same one."""

    def at(self, root: Node) -> Iterator[Cut]:
        start = _State(frozenset(), self._sorts, self._landmarks)
        return islice(self._taking_in(root, start, self._ops, Cut(root, (), ())), _MAX_CUTS)

    def _completions(self, state: _State, ops: int, cut: Cut) -> Iterator[Cut]:
        """The latest node of the frontier becomes an argument or is taken in, so each is decided once."""
        if not state.frontier:
            yield from [cut] * self._is_complete(state)
        elif self._dead_ends.get(state, -1) < ops and (state.sorts or all(x.is_constant for x in state.frontier)):
            node = max(state.frontier, key=lambda node: node.position)
            rest, is_dead_end = state._replace(frontier=state.frontier - {node}), True
            for found in chain(self._stopping_at(node, rest, ops, cut), self._taking_in(node, rest, ops, cut)):
                is_dead_end = False
                yield found
            if is_dead_end:
                self._dead_ends[state] = ops

    def _stopping_at(self, node: Node, state: _State, ops: int, cut: Cut) -> Iterator[Cut]:
        if node.sort in state.sorts:
            state = state._replace(sorts=_without(state.sorts, node.sort))
            yield from self._completions(state, ops, cut._replace(arguments=(node, *cut.arguments)))

    def _taking_in(self, node: Node, state: _State, ops: int, cut: Cut) -> Iterator[Cut]:
        if not node.op or len(cut.cone) > _MAX_NODES:
            return
        is_free = node.is_constant or node.name in _LAYOUT
        kind = None if is_free else landmark(node)
        if is_free or (ops and (kind is None or kind in state.landmarks)):
            landmarks = _without(state.landmarks, kind) if kind else state.landmarks
            state = _State(state.frontier.union(node.inputs), state.sorts, landmarks)
            yield from self._completions(state, ops - (not is_free), cut._replace(cone=(*cut.cone, node)))

    def _is_complete(self, state: _State) -> bool:
        """It has each sort and each kind of landmark, and the full number of those that no spelling changes."""
        taken = Counter([*self._sorts, *self._landmarks]) - Counter([*state.sorts, *state.landmarks])
        return taken.keys() == {*self._sorts, *self._landmarks} and _SPARE.keys() >= set(state.landmarks)


def _without(items: tuple[T, ...], item: T) -> tuple[T, ...]:
    at = items.index(item)
    return items[:at] + items[at + 1 :]


def cut_around(root: Node, landmarks: Counter[str]) -> Cut | None:
    """The least that has these landmarks, between values of the program, however many those are."""
    frontier, arguments, cone = {root}, list[Node](), list[Node]()
    while frontier and len(cone) < _MAX_NODES:
        frontier.remove(node := max(frontier, key=lambda node: node.position))
        kind = landmark(node) if node.op else None
        if node.op and (not node.is_in_program or kind in landmarks or (landmarks and not kind)):
            landmarks = landmarks - Counter([kind] if kind else [])
            cone.append(node)
            frontier.update(each for each in node.inputs if not each.is_constant)
        else:
            arguments.insert(0, node)
    return None if landmarks or frontier else Cut(root, tuple(arguments), tuple(cone))
