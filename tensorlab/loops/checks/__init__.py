"""Assertions against undefined behaviour, for backends that would carry on past it.

`claims` says what each statement needs, `known` proves what it can, and `hoisting` takes the rest out of the loops.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorlab.ir import Builder, Value, i1
from tensorlab.loops import Body, Effect, If, Loop, Scope, Statement, While, walk
from tensorlab.loops.arithmetic import negation
from tensorlab.loops.checks.claims import Claim, Claims, assumptions, checked_ops, preconditions
from tensorlab.loops.checks.hoisting import Check, hoisted, only_checks
from tensorlab.loops.checks.known import Known


def with_checks(body: Body, claims: Claims) -> Body:
    """The statements, with an assertion for each claim that is not proved."""
    if not any(True for statement in walk(body) for _ in claims(statement)):
        return body
    return _checked(body, claims, Known(), is_outermost=True)[0]


def _checked(body: Body, claims: Claims, sure: Known, is_outermost: bool = False) -> tuple[Body, Known]:
    """Also gives what is known at the end."""
    done: list[Statement] = []
    for statement in body:
        if isinstance(statement, While):
            sure = sure.despite(statement.writes)
            before, tested = _checked(statement.before, claims, sure)
            last, tested = _assertions(claims(statement), tested)
            inside = _checked(statement.body, claims, tested.given(statement.condition))[0]
            done.append(statement.replace(before=(*before, *last), body=inside))
            continue
        own, sure = _assertions(claims(statement), sure)
        done += own
        match statement:
            case Loop():
                inside = _checked(statement.body, claims, sure.inside(statement))[0]
                done += hoisted(statement.replace(body=inside), sure, is_outermost)
            case If(condition, then, otherwise):
                then = _checked(then, claims, sure.given(condition), is_outermost)[0]
                otherwise = _checked(otherwise, claims, sure.given(negation(condition)), is_outermost)[0]
                done.append(statement.replace(then=then, otherwise=otherwise))
            case Scope():
                done.append(statement.replace(body=_checked(statement.body, claims, sure, is_outermost)[0]))
            case _:
                done.append(statement)
        if isinstance(statement, Effect) and statement.op.name == "cf.assert":
            sure = sure.given(statement.args[0])
        sure = sure.despite(statement.writes)
    return tuple(done), sure


def _assertions(claims: Iterator[Claim], sure: Known) -> tuple[Body, Known]:
    done: list[Statement] = []
    for condition, message, location, guards in claims:
        there = sure
        for guard in guards:
            there = there.given(guard)
        if not there.proves(condition):
            op = Builder(location).create("cf.assert", [Value(i1)], attrs={"msg": message})
            check: Statement = Check(op, (condition,), location=location)
            for guard in reversed(guards):
                check = If(guard, (check,), location=location)
            done.append(check)
            sure = sure if guards else sure.given(condition)
    return tuple(done), sure
