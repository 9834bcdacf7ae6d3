"""Assertions against undefined behaviour, for backends that would carry on past it.

`requirements` says what each statement needs, and `hoisting` takes what the facts do not prove out of the loops.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial, reduce

from tensorlab.ir import Builder, Value, i1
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
    if not any(True for statement in walk(body) for _ in requirements(statement)):
        return body

    def checked(body: Body, facts: Facts, is_outermost: bool = False) -> tuple[Body, Facts]:
        """Also gives what is known at the end."""
        done: list[Statement] = []
        for statement in body:
            if isinstance(statement, While):
                before, tested = checked(statement.before, facts.at(statement))
                last, tested = _assertions(requirements(statement), tested)
                inside = checked(statement.body, tested.given(statement.condition))[0]
                done.append(statement.replace(before=(*before, *last), body=inside))
            else:
                own, facts = _assertions(requirements(statement), facts)
                stays_outermost = is_outermost and not isinstance(statement, Loop)
                new = facts.descend(statement, partial(checked_body, is_outermost=stays_outermost))
                done += *own, *(hoisted(new, facts, is_outermost) if isinstance(new, Loop) else [new])
            facts = facts if statement.has_trait("assumes") else facts.after(statement)
        return tuple(done), facts

    def checked_body(body: Body, facts: Facts, is_outermost: bool) -> Body:
        return checked(body, facts, is_outermost)[0]

    return checked_body(body, Facts(), is_outermost=True)


def _assertions(requirements: Iterable[Requirement], facts: Facts) -> tuple[Body, Facts]:
    done: list[Statement] = []
    for condition, message, location, guards in requirements:
        if not reduce(Facts.given, guards, facts).implies(condition):
            op = Builder(location).create("cf.assert", [Value(i1)], attrs={"msg": message})
            check: Statement = Check(op, (condition,), location=location)
            for guard in reversed(guards):
                check = If(guard, (check,), location=location)
            done.append(check)
            facts = facts if guards else facts.given(condition)
    return tuple(done), facts
Claim = Requirement  # TEMPORARY
