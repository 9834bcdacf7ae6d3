"""Assertions against undefined behaviour, for backends that would carry on past it.

`requirements` says what each statement needs, and `hoisting` takes what the facts do not prove out of the loops.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from tensorlab.loops import Body, Facts, If, Loop, Statement, While, walk
from tensorlab.loops.checks.hoisting import Check, hoisted, only_checks
from tensorlab.loops.checks.requirements import (
    Requirement,
    Requirements,
    assumptions,
    checked_ops,
    is_in_bounds,
    preconditions,
)


def with_checks(body: Body, requirements: Requirements) -> Body:
    """The statements, with an assertion for each requirement that is not proved. No proof rests on an assumption."""
    return _checked(body, Facts(), requirements, is_outermost=True)[0] if _requires(body, requirements) else body


def _requires(body: Body, requirements: Requirements) -> bool:
    return any(True for statement in walk(body) for _ in requirements(statement))


def _checked(body: Body, facts: Facts, requirements: Requirements, is_outermost: bool = False) -> tuple[Body, Facts]:
    """Also gives what is known at the end."""
    done: list[Statement] = []
    for statement in body:
        if isinstance(statement, Loop) and not _requires((statement,), requirements):
            done.append(statement)
        elif isinstance(statement, While):
            before, tested = _checked(statement.before, facts.at(statement), requirements)
            last, tested = _assertions(requirements(statement), tested)
            inside = _checked(statement.body, tested.given(statement.condition), requirements)[0]
            done.append(statement.replace(before=(*before, *last), body=inside))
        else:
            own, facts = _assertions(requirements(statement), facts)
            if isinstance(statement, Loop):
                inside = _checked(statement.body, facts.inside(statement), requirements)[0]
                done += *own, *hoisted(statement.replace(body=inside), facts, is_outermost)
            else:
                new = facts.descend(statement, lambda each, known: _checked(each, known, requirements, is_outermost)[0])
                done += *own, new
        facts = facts if statement.has_trait("assumes") else facts.after(statement)
    return tuple(done), facts


def _assertions(requirements: Iterable[Requirement], facts: Facts) -> tuple[Body, Facts]:
    done: list[Statement] = []
    for condition, message, location, guards in requirements:
        if not reduce(Facts.given, guards, facts).implies(condition):
            check: Statement = Check.asserting(condition, message, location)
            for guard in reversed(guards):
                check = If(guard, (check,), location=location)
            done.append(check)
            facts = facts if guards else facts.given(condition)
    return tuple(done), facts
