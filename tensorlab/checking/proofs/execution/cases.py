"""Splitting a proof into cases, wherever a program needs to know a value that depends on its arguments.

Both programs run from the start in each case. A run that meets an open question takes one answer, and leaves a case
for each other answer that the solver cannot rule out.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

import numpy as np

from tensorlab.checking.proofs.solving.solver import Solver
from tensorlab.checking.proofs.terms import BOOL, FALSE, TRUE, Term, apply, constant, negation
from tensorlab.checking.proofs.work import LimitError

MAX_CASES = 300
_FEW, _MANY = 4, 66


class Impossible(BaseException):
    """No input of the case gets this far. It is not an `Exception`, which the evaluator would take for a fault."""


class Case:
    """The inputs for which all the `facts` hold."""

    def __init__(self, solver: Solver, answers: list[Term], pending: deque[list[Term]]) -> None:
        self.solver, self.facts = solver, list[Term]()
        self.doubt = ""
        """Why some inputs are in no case, if there are such."""
        self._given, self._answers, self._pending = iter(answers), list[Term](), pending
        self._known = {TRUE: TRUE, FALSE: FALSE}

    @property
    def is_one_of_too_many(self) -> bool:
        return bool(self.doubt) or len(self._pending) > MAX_CASES

    def rules_out(self, condition: Term) -> bool:
        """As far as is plain without the solver."""
        return self._known.get(condition) is FALSE

    def assume(self, condition: Term) -> None:
        if self.rules_out(condition):
            raise Impossible
        if condition not in self._known:
            self._known |= {condition: TRUE, negation(condition): FALSE}
            self.facts.append(condition)

    def value_of(self, term: Term) -> np.generic:
        """Of a boolean or an integer."""
        if term not in self._known:
            if (answer := next(self._given, None)) is None:
                answer, *others = self._possible(term)
                self._pending += ([*self._answers, other] for other in others)
            self._answers.append(answer)
            self.assume(_equal(term, answer))
            self._known[term] = answer
        value: np.generic = self._known[term].value
        return value

    def _possible(self, term: Term) -> list[Term]:
        """False comes first, so that a loop ends before it goes on."""
        values = self._those_that_fit(term, [FALSE, TRUE]) if term.dtype == BOOL else self._integers(term)
        if not values:
            raise Impossible
        return values

    def _those_that_fit(self, term: Term, values: list[Term]) -> list[Term]:
        return [value for value in values if self.solver.may_hold([*self.facts, _equal(term, value)])]

    def _integers(self, term: Term) -> list[Term]:
        """Of too many, a few small ones, which may still show a difference."""
        values: list[Term] = []
        while model := self.solver.satisfy([*self.facts, *(negation(_equal(term, value)) for value in values)]):
            values = sorted([*values, constant(model(term))], key=lambda value: value.value)
            if len(values) > _MANY and int(values[-1].value) - int(values[0].value) >= MAX_CASES:
                self.doubt = "a loop's length, a size or a subscript depends on the arguments, and has too many values."
                return self._those_that_fit(term, [constant(number, term.dtype) for number in range(_FEW)])
        return values


def _equal(term: Term, value: Term) -> Term:
    return term if value is TRUE else negation(term) if value is FALSE else apply("equal", term, value)


def all_cases(solver: Solver) -> Iterator[Case]:
    """Running a case adds to those that are left."""
    pending = deque[list[Term]]([[]])
    for _ in range(MAX_CASES):
        yield Case(solver, pending.popleft(), pending)
        if not pending:
            return
    raise LimitError(f"the programs' control flow depends on the arguments in more than {MAX_CASES} ways.")
