"""Assertions that stand in for the accesses that a clean-up drops, so that a bad subscript is still an error."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import reduce

from tensorlab.loops import Body, Expr, Statement, walk
from tensorlab.loops.checks import Requirement, preconditions, with_checks
from tensorlab.loops.cleanup.steps import Cleanup, Steps


def keeping_errors(*cleanups: Cleanup) -> Cleanup:
    """The clean-ups, after a check of each precondition that they would take away and that is not proved."""

    def cleaned(body: Body, steps: Steps) -> Body:
        return reduce(lambda body, cleanup: cleanup(body, steps), cleanups, body)

    def run(body: Body, steps: Steps) -> Body:
        before, after = set(walk(body)), set(walk(cleaned(body, Steps())))
        lost = _conditions(before - after) - _conditions(after - before)

        def requirements(statement: Statement) -> Iterator[Requirement]:
            return (each for each in preconditions(statement) if statement not in after and each.condition in lost)

        checked = with_checks(body, requirements) if lost else body
        return cleaned(checked, steps) if checked == body or steps.take("check-bounds") else body

    return run


def _conditions(statements: set[Statement]) -> Counter[Expr]:
    return Counter(claim.condition for statement in statements for claim in preconditions(statement))
