"""The parts of a graph that might compute a function: a root, and all that lies between it and a few arguments."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from tensorlab.dialects.stablehlo.reductions import reduction_of
from tensorlab.frontends.function_rules.graph import Node
from tensorlab.ir import Type

_MAX_STEPS, _MAX_NODES = 20_000, 200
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


@dataclass(frozen=True)
class Budget:
    """What a cut may still take in. It keeps the search near the root."""

    arguments: Counter[Hashable]
    """By their sort."""
    landmarks: Counter[str]
    ops: int

    @staticmethod
    def like(pattern: Cut, sort: Callable[[Type], Hashable]) -> Budget:
        landmarks = landmarks_in(pattern)
        landmarks.update({kind: _SPARE[kind] for kind in landmarks})
        ops = arithmetic_in(pattern).total()
        return Budget(Counter(sort(node.type) for node in pattern.arguments), landmarks, 2 * ops + 4)


def arithmetic_in(cut: Cut) -> Counter[str]:
    return Counter(node.name for node in cut.cone if not node.is_constant and node.name not in _LAYOUT)


def landmarks_in(cut: Cut) -> Counter[str]:
    return Counter(kind for node in cut.cone if not node.is_constant and (kind := landmark(node)))


def cuts_at(root: Node, budget: Budget, sort: Callable[[Type], Hashable]) -> Iterator[Cut]:
    """The smallest come first. The latest open node becomes an argument or is taken in, so each is decided once."""
    wanted = budget.landmarks.keys()
    states = [(frozenset([root]), Cut(root, (), ()), budget)]
    for _ in range(_MAX_STEPS):
        if not states:
            return
        frontier, cut, budget = states.pop()
        if not frontier:
            if cut.arguments and budget.landmarks.keys() <= _SPARE.keys() and landmarks_in(cut).keys() == wanted:
                yield cut
            continue
        if not budget.arguments and not all(node.is_constant for node in frontier):
            continue
        node = max(frontier, key=lambda node: node.position)
        rest = frontier - {node}
        if node.op and (left := _after(budget, node)):
            states.append((rest.union(node.inputs), cut._replace(cone=(*cut.cone, node)), left))
        if node is not root and sort(node.type) in budget.arguments:
            left = replace(budget, arguments=budget.arguments - Counter([sort(node.type)]))
            states.append((rest, cut._replace(arguments=(node, *cut.arguments)), left))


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


def _after(budget: Budget, node: Node) -> Budget | None:
    if node.is_constant or node.name in _LAYOUT:
        return budget
    kind = landmark(node)
    if not budget.ops or (kind and kind not in budget.landmarks):
        return None
    return Budget(budget.arguments, budget.landmarks - Counter([kind]) if kind else budget.landmarks, budget.ops - 1)
