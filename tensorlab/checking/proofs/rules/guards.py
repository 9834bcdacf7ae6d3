"""Which constants a rule's guard admits. The guard is Python, which runs on unknown numbers as a meaning does."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from tensorlab.checking.proofs.execution.cases import Case, Impossible, all_cases
from tensorlab.checking.proofs.refinement import any_value
from tensorlab.checking.proofs.solving.solver import Solver
from tensorlab.checking.proofs.symbolic import told_by
from tensorlab.checking.proofs.terms import Term as Formula
from tensorlab.checking.proofs.terms import all_of, any_of
from tensorlab.checking.proofs.work import limited
from tensorlab.checking.rule_check import rewritten_once
from tensorlab.ir import Module, UnsupportedError
from tensorlab.ir.machine import Array
from tensorlab.rewrite.rules import Function, PatternRule
from tensorlab.rewrite.terms import Call, Constant, Term, Variable

T = TypeVar("T")


def for_any_values(rule: PatternRule, pattern: Call) -> PatternRule:
    """The rule without its guard, and with variables in place of its constants."""

    def general(term: Term) -> Any:
        if isinstance(term, Call) and term.args:
            return replace(term, args=tuple(map(general, term.args)))
        return Variable(term.name) if isinstance(term, Constant) else term

    return replace(rule, patterns=(general(pattern),), guard=())


class Guard:
    """On one instance of a pattern, whose first `count` arguments are the constants."""

    def __init__(self, rule: PatternRule, pattern: Call, instance: Module, count: int, is_strict: bool) -> None:
        self.conditions, self.solver = rule.guard, Solver(is_strict)
        args = instance["main"].body.args[:count]
        self.constants = {arg.name: any_value(at, arg.type, ()) for at, arg in enumerate(args)}
        self.matches: list[dict[str, object]] = []
        names = tuple({name for condition in rule.guard for name in condition.parameters})
        probe = Function(lambda **bound: self.matches.append(bound), names)
        rewritten_once(instance, replace(for_any_values(rule, pattern), replacement=probe))

    def precondition(self) -> Formula:
        return any_of(self._in_each_case(lambda case: all_of(case.facts)))

    def admitted(self) -> list[list[Array]]:
        """Every choice of the constants."""
        return [*self._in_each_case(lambda case: [x.dtype.type(int(x)) for x in self.constants.values()])]

    def _in_each_case(self, result: Callable[[Case], T]) -> Iterator[T]:
        with limited(), np.errstate(all="ignore"):
            for case in all_cases(self.solver) if self.matches else ():
                with told_by(case.value_of), suppress(Impossible):
                    if all(map(self._holds, self.conditions)):
                        yield result(case)
                if case.is_one_of_too_many:
                    raise UnsupportedError("they are too many")

    def _holds(self, condition: Function) -> bool:
        bound: dict[Any, object] = {**self.matches[0], **self.constants}
        if "builder" in condition.parameters:
            raise UnsupportedError("the guard may look at them through its builder")
        try:
            return bool(condition.python(**{name: bound[name] for name in condition.parameters}))
        except (TypeError, AttributeError, ValueError, OverflowError) as error:
            raise UnsupportedError(f"the guard needs their values: {error}") from error
