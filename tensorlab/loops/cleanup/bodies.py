"""Walking the statements that a clean-up may change, and finding the buffers that they name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from tensorlab.loops import Body, Buffer, Effect, Facts, Loop, Scope, Statement, Whole, declared_in, walk
from tensorlab.loops.dataflow import accesses
from tensorlab.loops.statements import writes_of


def with_facts(body: Body, facts: Facts) -> Iterator[tuple[Statement, Facts]]:
    for statement in body:
        yield statement, facts
        facts = facts.after(statement)


def descend(statement: Statement, facts: Facts, change: Callable[[Body, Facts], Body]) -> Statement:
    """Changes the bodies of a statement, except of a scope such as `loop.matmul`, which stands for its nest."""
    return statement if isinstance(statement, Scope) else facts.descend(statement, change)


def used_whole(body: Iterable[Statement]) -> set[Buffer]:
    """The buffers that some op needs just as they are."""
    inside = list(walk(body))
    parts = (part for each in inside for expr in each.expressions for part in accesses(expr))
    results = (each.results for each in inside if isinstance(each, Effect))
    return {part.buffer for part in parts if isinstance(part, Whole)}.union(*results)


def pinned(body: Body) -> set[Buffer]:
    """The buffers that must keep their shape: those used whole, in a scope, or in a promise about dependences."""
    promised = (each.no_deps for each in walk(body) if isinstance(each, Loop))
    return used_whole(body).union(*promised, *(x.touches for x in walk(body) if isinstance(x, Scope)))


def changed_by(body: Body) -> frozenset[Buffer]:
    """What is written, and what is declared, since that has no contents outside."""
    return declared_in(body) | writes_of(body)
