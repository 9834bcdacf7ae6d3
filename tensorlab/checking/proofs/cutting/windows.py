"""Proves that one node may replace another, from the few ops above them. What lies further up is unknown."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from enum import Enum, auto

import numpy as np

from tensorlab.backends.program import array_dims
from tensorlab.checking.proofs.cutting.equality import are_equal_exactly, are_equal_in_range, are_far_apart
from tensorlab.checking.proofs.cutting.evaluation import NodeEvaluator, RangeAnalysis, is_array
from tensorlab.checking.proofs.cutting.nodes import Node, upwards
from tensorlab.checking.proofs.cutting.samples import Samples, some_shape
from tensorlab.checking.proofs.jaxprs.elements import Elements
from tensorlab.checking.proofs.reals.extended import Extended, is_float
from tensorlab.checking.proofs.reals.ranges import Range, range_of_array
from tensorlab.checking.proofs.reals.regrouping import are_regrouped
from tensorlab.checking.proofs.solving.solver import Solver
from tensorlab.checking.proofs.solving.sweeping import Pair
from tensorlab.checking.proofs.terms import subterms
from tensorlab.checking.proofs.work import MAX_WORK, LimitError, limited, spend
from tensorlab.ir import RunError, UnsupportedError
from tensorlab.ir.machine import Array

MAX_OPS = 600
_NEAR = 4
_OPENINGS = (0, True), (_NEAR, True), (1, False), (2, False), (4, False), (8, False)
"""How far a window is opened into what both programs share, and whether only from leaf to leaf, as a mean to x."""
_EFFORT = 3_000_000
"""What the solver may spend on one window."""


class Window:
    """The ops above two nodes, as far as the `leaves`. A masked node is no leaf, so that its infinities are seen."""

    def __init__(self, a: Node, b: Node, depth: int, only_related: bool, is_masked: Callable[[Node], bool]) -> None:
        self.a, self.b, opened = a, b, set[Node]()

        def is_leaf(node: Node) -> bool:
            is_open = not node.is_shared or node in opened or is_masked(node)
            return node.op is None or node.is_constant or not is_open

        for _ in range(depth):
            leaves = {*filter(is_leaf, upwards([a, b], is_leaf))}
            opened |= {node for node in leaves if not only_related or _follows_from(node, leaves, _NEAR)}
        self.first, self.second = [*upwards([a], is_leaf)], [*upwards([b], is_leaf)]
        self.nodes = [*dict.fromkeys([*self.first, *self.second])]
        self.leaves = [*filter(is_leaf, self.nodes)]
        self.ops = [(node, node.op) for node in self.nodes if node.op and not is_leaf(node)]

    @property
    def form(self) -> Hashable:
        """Each layer of a model has the same."""
        numbers = {node: number for number, node in enumerate(self.nodes)}
        leaves = [(numbers[x], x if x.is_constant else (x.type, x.is_argument)) for x in self.leaves]
        ops = [(numbers[node], node.form, *map(numbers.get, node.operands)) for node, _ in self.ops]
        return numbers[self.a], numbers[self.b], *leaves, *ops

    def reads_no_more(self) -> bool:
        """Whether both go element by element, and each unknown of the second always affects the first.

        Then the second is poison only where the first is, and open sizes that suit the first suit the second.
        """
        if not all("elementwise" in op.decl.traits and not op.regions for _, op in self.ops):
            return False
        reached = {self.a}
        for node, op in reversed(self.ops):
            if node in reached:
                reached.update(node.operands[: 1 if "select" in op.decl.traits else None])
        return all(node.is_constant or node in reached for node in self.second if node in self.leaves)


def _follows_from(node: Node, others: set[Node], steps: int) -> bool:
    operands = [each for each in node.operands if steps and not each.is_constant]
    return any(each in others or _follows_from(each, others, steps - 1) for each in operands)


class _Outcome(Enum):
    PROVED = auto()
    PROVED_IN_RANGE = auto()
    """For the kinds of number that the range analysis says the leaves may hold."""
    FAILED = auto()
    HOPELESS = auto()
    """A wider window would not help."""


class Windows:
    def __init__(self, samples: Samples, ranges: RangeAnalysis, has_poison: bool, elements: type[Elements]) -> None:
        self.samples, self.ranges, self.has_poison, self.elements = samples, ranges, has_poison, elements
        self.count = 0
        """How many proofs have been used."""
        self.trusts_unknowns = False
        """Whether one of those took a loop's variable, or what is in memory, not to be infinite."""
        self.loose: set[Node] = set()
        """The nodes in whose place the second program may have a zero of the other sign."""
        self._outcomes: dict[Hashable, _Outcome] = {}

    def prove(self, a: Node, b: Node, is_result: bool) -> bool:
        """If `is_result`, nothing uses the nodes, so `b` may be anything where `a` is not finite."""
        is_result = is_result and self.samples.has_a_number(a)
        for opening in _OPENINGS:
            if len((window := Window(a, b, *opening, self.ranges.is_masked)).ops) > MAX_OPS:
                break
            if (key := (window.form, is_result, *map(self.ranges.of, window.leaves))) not in self._outcomes:
                self._outcomes[key] = self._attempt(window, is_result)
            if (outcome := self._outcomes[key]) is _Outcome.HOPELESS:
                break
            if outcome is not _Outcome.FAILED:
                self.count += 1
                has_unknowns = any(x.is_float and not x.is_plain for x in window.leaves)
                self.trusts_unknowns |= has_unknowns and outcome is _Outcome.PROVED_IN_RANGE
                self.loose.update([a] * (outcome is _Outcome.PROVED_IN_RANGE and a.is_float and not is_result))
                return True
        return False

    def _attempt(self, window: Window, is_result: bool) -> _Outcome:
        solver = Solver(self.samples.is_strict, effort=_EFFORT)
        try:
            with limited(), np.errstate(all="ignore"):
                if self._is_fit(window) and (outcome := self._decide(window, is_result, solver)) is not _Outcome.FAILED:
                    return outcome
            is_hopeless = solver.left < _EFFORT // 2
        except (UnsupportedError, RunError, RecursionError):
            is_hopeless = True
        spend(MAX_WORK // (6 if is_hopeless else 200))  # Failures must end, whatever the size of the programs.
        return _Outcome.HOPELESS if is_hopeless else _Outcome.FAILED

    def _is_fit(self, window: Window) -> bool:
        types = [node.type for node in window.nodes]
        if not all(map(is_array, window.nodes)):
            return False
        if open_dims := {dims for dims in map(array_dims, types) if dims is None or None in dims}:
            return (
                None not in open_dims
                and {*map(array_dims, types)} <= {(), array_dims(window.a.type)}
                and window.reads_no_more()
            )
        if self.has_poison and not all(node.is_argument or node.is_constant for node in window.leaves):
            return window.reads_no_more() and not any(node.may_fail for node, _ in window.ops if node in window.second)
        return True

    def _decide(self, window: Window, is_result: bool, solver: Solver) -> _Outcome:
        elements = self.elements(solver.is_strict)
        pairs = self._formulas(window, elements, solver)
        if pairs is None or any(are_far_apart(*map(solver.guess, pair)) for pair in pairs):
            return _Outcome.FAILED
        if solver.is_strict:
            return _Outcome.PROVED if are_equal_exactly(pairs, solver) else _Outcome.FAILED
        simplified = Extended(has_specials=True).simplified
        pairs = [(a, b) for a, b in pairs if a is not b and simplified(a) is not simplified(b)]
        if are_regrouped((simplified(a), simplified(b)) for a, b in pairs):
            return _Outcome.PROVED
        ranges = {term: range_of_array(values) for term, values in elements.constants.items()}
        for term in subterms([term for pair in pairs for term in pair], ranges):
            if term.op == "input":
                ranges[term] = self.ranges.of(window.leaves[term.value[0]]) if is_float(term) else Range.REAL
        try:
            return _Outcome.PROVED_IN_RANGE if are_equal_in_range(pairs, ranges, is_result, solver) else _Outcome.FAILED
        except LimitError:
            if all(np.isfinite(float(solver.guess(a).value)) for a, _ in pairs):
                raise
            return _Outcome.FAILED  # The guess overflowed, so it could not tell whether the window is too narrow.

    def _formulas(self, window: Window, elements: Elements, solver: Solver) -> list[Pair] | None:
        """Of the two nodes' elements, with the leaves as inputs. `None` if an op of the second may go wrong."""
        evaluator, values, faults = NodeEvaluator(self.samples, elements), dict[Node, Array](), list[Array]()
        for number, leaf in enumerate(window.leaves):
            shape, dtype = some_shape(leaf.type), leaf.type.dtype
            values[leaf] = self.samples.of(leaf) if leaf.is_constant else elements.unknowns(number, shape, dtype)
            if values[leaf] is None:
                return None
        for node, _ in window.ops:
            values[node] = evaluator.result_of(node, values)
            faults += evaluator.faults if node in window.second else []
        if any(solver.may_hold(terms) for condition in faults for terms in elements.terms(condition)):
            return None
        return [(a, b) for a, b in elements.terms(values[window.a], values[window.b])]
