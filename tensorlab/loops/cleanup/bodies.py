"""Walking the statements that a clean-up may change, and finding the buffers that they name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from tensorlab.loops import Body, Buffer, Declare, Effect, Facts, If, Loop, Scope, Statement, While, declared_in, walk
from tensorlab.loops.statements import buffers_in


def with_facts(body: Body, facts: Facts) -> Iterator[tuple[Statement, Facts]]:
    for statement in body:
        yield statement, facts
        facts = facts.after(statement)


def descend(statement: Statement, facts: Facts, change: Callable[[Body, Facts], Body]) -> Statement:
    """Changes the bodies of a statement, each under the facts that hold in it.

    A scope such as `loop.matmul` keeps the nest that it stands for, and a `while` keeps what its condition reads.
    """
    match statement:
        case Loop():
            return statement.replace(body=change(statement.body, facts.inside(statement)))
        case If(condition, then, otherwise):
            then, otherwise = change(then, facts.given(condition)), change(otherwise, facts.given(condition, False))
            return statement.replace(then=then, otherwise=otherwise)
        case While():
            return statement.replace(body=change(statement.body, facts.despite(statement.writes)))
    return statement


def is_idle(statement: Statement) -> bool:
    """Whether it is a loop or a branch that does no more than declare locals."""
    inner = (each for body in statement.bodies for each in body)
    return isinstance(statement, Loop | If) and all(isinstance(each, Declare) for each in inner)


def pinned(body: Iterable[Statement]) -> set[Buffer]:
    """The buffers that are used otherwise than by plain loads and stores, and so must keep their shape."""
    found: set[Buffer] = set()
    for statement in walk(body):
        found.update(buffers_in(statement.expressions))
        match statement:
            case Loop():
                found.update(statement.no_deps)
            case Effect():
                found.update(statement.results)
            case Scope():
                found.update(statement.reads, statement.writes)
    return found


def named_by(body: Body) -> set[Buffer]:
    return pinned(body).union(*(each.reads | each.writes for each in body))


def changed_by(body: Body) -> frozenset[Buffer]:
    """What is written, and what is declared, since that has no contents outside."""
    return declared_in(body).union(*(each.writes for each in body))
