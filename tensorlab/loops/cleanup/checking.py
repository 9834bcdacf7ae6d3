"""Assertions that stand in for the accesses that a clean-up drops, so that a bad subscript is still an error."""

from __future__ import annotations

from collections import Counter
from functools import reduce

from tensorlab.loops import Body, Expr, Statement, walk
from tensorlab.loops.checks import Requirement, preconditions, with_checks
from tensorlab.loops.cleanup.steps import Cleanup, Steps


def keeping_errors(*cleanups: Cleanup) -> Cleanup:
    """The clean-ups, after a check of each precondition that they would take away and that is not proved."""

    def cleaned(body: Body, steps: Steps) -> Body:
        return reduce(lambda body, cleanup: cleanup(body, steps), cleanups, body)

    def run(body: Body, steps: Steps) -> Body:
        result = cleaned(body, trial := Steps())
        before, after = set(walk(body)), set(walk(result))
        lost = _conditions(before - after) - _conditions(after - before)

        def requirements(statement: Statement) -> list[Requirement]:
            return [] if statement in after else [x for x in preconditions(statement) if x.condition in lost]

        checked = with_checks(body, requirements) if lost else body
        if checked != body:
            return cleaned(checked, steps) if steps.take("check-bounds") else body
        if steps.limit is not None:
            return cleaned(body, steps)
        steps.rules += trial.rules
        return result

    return run


def _conditions(statements: set[Statement]) -> Counter[Expr]:
    return Counter(each.condition for statement in statements for each in preconditions(statement))
