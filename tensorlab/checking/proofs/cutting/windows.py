"""Proves that one node may stand for another, from the few ops above them. What lies further up is unknown."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from functools import partial

import ml_dtypes
import numpy as np

from tensorlab.backends.program import Program, Step, array_dims, holds_numbers
from tensorlab.backends.reference.machine import Hooks, Reference
from tensorlab.checking.proofs.cutting.nodes import Node, Range, upwards
from tensorlab.checking.proofs.cutting.samples import Samples, some_shape
from tensorlab.checking.proofs.execution.meanings import narrows
from tensorlab.checking.proofs.jaxprs import run_jax_rule
from tensorlab.checking.proofs.jaxprs.elements import Elements
from tensorlab.checking.proofs.reals.extended import Extended, is_float, sure_to_be
from tensorlab.checking.proofs.refinement import unequal
from tensorlab.checking.proofs.solving.solver import Solver
from tensorlab.checking.proofs.solving.sweeping import Pair
from tensorlab.checking.proofs.symbolic import elementwise
from tensorlab.checking.proofs.terms import Term, difference, subterms
from tensorlab.checking.proofs.work import MAX_WORK, LimitError, limited, spend
from tensorlab.ir import MemRefType, Op, RunError, UnsupportedError, Value, Values
from tensorlab.ir.machine import Array

MAX_OPS = 600
_NEAR = 4
_OPENINGS = (0, True), (_NEAR, True), (1, False), (2, False), (4, False), (8, False)
"""How far a window is opened into what both programs share, and whether only from leaf to leaf, as a mean to x."""
_EFFORT, _MAX_TERMS = 3_000_000, 40
"""What the solver may be given for one window."""


class Window:
    """The ops above two nodes, as far as the `leaves`."""

    def __init__(self, a: Node, b: Node, depth: int, only_related: bool) -> None:
        self.a, self.b, opened = a, b, set[Node]()

        def is_leaf(node: Node) -> bool:
            is_open = not node.is_shared or node in opened or node.range is Range.INFINITE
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
        leaves = [(numbers[x], x if x.is_constant else (x.type, x.range, x.is_argument)) for x in self.leaves]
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


class _Faults(Reference):
    """Keeps the conditions under which the ops of a window go wrong."""

    def __init__(self, program: Program, function: Op, conditions: list[Array]) -> None:
        super().__init__(program, Hooks())
        self.function, self.conditions = function, conditions

    def fail_if(self, condition: Array, message: str, *details: object) -> None:
        self.conditions.append(condition)

    undefined_if = poison_if = fail_if


class Windows:
    def __init__(self, samples: Samples, has_poison: bool, elements: type[Elements]) -> None:
        self.samples, self.has_poison, self.elements = samples, has_poison, elements
        self.count = 0
        """How many proofs have been used."""
        self.trusts_unknowns = False
        """Whether one of those took a loop's variable, or what is in memory, to hold no mask."""
        self._outcomes: dict[Hashable, bool | None] = {}

    def prove(self, a: Node, b: Node, is_result: bool) -> bool:
        """If `is_result`, nothing uses the nodes, so `b` may be anything where `a` is not finite."""
        is_result = is_result and self.samples.has_a_number(a)
        for opening in _OPENINGS:
            if len((window := Window(a, b, *opening)).ops) > MAX_OPS:
                break
            unknowns = [leaf for leaf in window.leaves if not leaf.is_constant] + [a, b] * (not is_result)
            is_strict = self.samples.is_strict or any(
                x.range is Range.INFINITE or self.samples.has_infinity(x) for x in unknowns
            )
            if (key := (window.form, is_result, is_strict)) not in self._outcomes:
                self._outcomes[key] = self._attempt(window, is_result, is_strict)
            if (outcome := self._outcomes[key]) is None:
                break
            if outcome:
                self.count += 1
                self.trusts_unknowns |= not is_strict and any(x.is_float and not x.is_plain for x in window.leaves)
                return True
        return False

    def _attempt(self, window: Window, is_result: bool, is_strict: bool) -> bool | None:
        """`None` if a wider window would not help."""
        solver = Solver(is_strict, effort=_EFFORT)
        try:
            with limited():
                if self._is_fit(window) and self._holds(window, is_result, solver):
                    return True
            is_hopeless = solver.left < _EFFORT // 2
        except (UnsupportedError, RunError, RecursionError):
            is_hopeless = True
        spend(MAX_WORK // (6 if is_hopeless else 200))  # Failures must end, whatever the size of the programs.
        return None if is_hopeless else False

    def _is_fit(self, window: Window) -> bool:
        types = [node.type for node in window.nodes]
        if not all(holds_numbers(type) and not isinstance(type, MemRefType) for type in types):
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

    def _holds(self, window: Window, is_result: bool, solver: Solver) -> bool:
        elements, values, faults = self.elements(solver.is_strict), dict[Node, Array](), list[Array]()
        for number, leaf in enumerate(window.leaves):
            if leaf.is_constant and (known := self.samples.of(leaf)) is None:
                return False
            values[leaf] = (
                known if leaf.is_constant else elements.unknowns(number, some_shape(leaf.type), leaf.type.dtype)
            )
        for node, op in window.ops:
            scope = {value: values[each] for value, each in node.inputs.items()}
            values[node] = self._results(op, scope, elements, faults if node in window.second else [])[node.at]
        with np.errstate(all="ignore"):
            if any(solver.may_hold(terms) for condition in faults for terms in elements.terms(condition)):
                return False
            pairs = [(a, b) for a, b in elements.terms(values[window.a], values[window.b])]
            if any(_are_far_apart(*map(solver.guess, pair)) for pair in pairs):
                return False
        if solver.is_strict:
            _refuse_if_large(pair for pair in pairs if pair[0] is not pair[1] and is_float(pair[0]))
            return _are_equal(pairs, solver)
        if not is_result and any(_poles(a) != _poles(b) for a, b in pairs):
            return False
        # Before the end, neither side may leave a domain that the other keeps.
        directions = [pairs] if is_result else [pairs, [(b, a) for a, b in pairs]]
        keeps_nan = all(_keeps_nan(window, *pair) for each in directions for pair in each)
        return keeps_nan and all(_are_equal(each, solver) for each in directions)

    def _results(self, op: Op, scope: dict[Value, Array], elements: Elements, faults: list[Array]) -> Values:
        operands, step = [scope[value] for value in op.operands], Step(op)
        if narrows(op) and not elements.is_strict:
            dtype = op.result.type.dtype
            return (elements.each(partial(elementwise, "narrow", dtype=dtype), *operands, dtype=dtype),)
        machine = _Faults(self.samples.program, self.samples.function, faults)
        return step.results(run_jax_rule(machine, op, step.jax, operands, scope, elements))


def _are_equal(pairs: list[Pair], solver: Solver) -> bool:
    _refuse_if_large(left := unequal(pairs, solver))
    return not any(solver.may_hold([difference(*pair)]) for pair in left)


def _refuse_if_large(pairs: Iterable[Pair]) -> None:
    if any(len([*subterms(pair)]) > _MAX_TERMS for pair in pairs):
        raise LimitError("the solver would get too many terms.")


def _are_far_apart(a: Term, b: Term) -> bool:
    """Of two constants. That saves looking for a proof."""
    x, y = float(a.value), float(b.value)
    return abs(x - y) > (abs(x) + abs(y) + 1) * (math.sqrt(ml_dtypes.finfo(a.dtype).eps) if is_float(a) else 0)


def _poles(root: Term) -> set[Term]:
    """The parts that may be infinite. A later op can make a number of an infinity, but not of a NaN in its place."""
    terms = subterms([(extended := Extended()).simplified(root)])
    return {term for term in terms if term.op in ("inverse", "log") and term not in extended.real}


def _keeps_nan(window: Window, a: Term, b: Term) -> bool:
    """Whether the first is NaN as soon as the second reads one. If so, the leaves may be taken for real numbers."""
    doubtful = {number for number, leaf in enumerate(window.leaves) if leaf.range > Range.REAL}
    read = {term for term in subterms([b]) if term.op == "input" and term.value[0] in doubtful}
    return a is b or read <= sure_to_be(Extended().simplified(a), finite=False)
