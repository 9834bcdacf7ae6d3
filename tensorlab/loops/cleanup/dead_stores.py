"""Removing stores that are overwritten or never read, and locals that nothing needs."""

from __future__ import annotations

from collections import defaultdict
from functools import partial

from tensorlab.loops import Body, Buffer, Declare, Facts, Statement, Store, declared_in, walk
from tensorlab.loops.cleanup.bodies import descend, is_idle, pinned, with_facts
from tensorlab.loops.cleanup.must_write import REMEMBERED, Filling, fillings, reads_old
from tensorlab.loops.cleanup.steps import Steps
from tensorlab.loops.rewriting import expand


def remove_overwritten(body: Body, steps: Steps) -> Body:
    """Removes a store if each element that it writes is written again, or its local ends, before any read."""

    def visit(body: Body, facts: Facts, later: list[Filling], ending: frozenset[Buffer]) -> Body:
        """`later` is what will be overwritten after the body, and `ending` what will never be read."""
        ending |= {each.buffer for each in body if isinstance(each, Declare)}
        kept = []
        for statement, known in reversed(list(with_facts(body, facts))):
            if isinstance(statement, Store) and _is_dead(statement, known, later, ending) and steps.take("dead-store"):
                continue
            later = [each for each in later if statement.writes.isdisjoint(each.inputs)]
            read = statement.reads | (whole := pinned([statement]))
            new = descend(statement, known, partial(visit, later=_unread(later, read), ending=ending - read))
            if new is statement or not is_idle(new):
                kept.append(new)
            # To the statements before it, it is no read if it has written the element itself.
            updated = (read & new.writes) - whole - declared_in((new,))
            read -= {each for each in updated if not reads_old((new,), each, known)}
            later, ending = _unread([*later, *fillings(new)], read)[-REMEMBERED:], ending - read
        return tuple(kept[::-1])

    return visit(body, Facts(), [], frozenset())


def _unread(later: list[Filling], read: frozenset[Buffer]) -> list[Filling]:
    return [each for each in later if each.store.buffer not in read]


def _is_dead(store: Store, facts: Facts, later: list[Filling], ending: frozenset[Buffer]) -> bool:
    later = [each for each in later if store.buffer not in each.inputs]
    return store.buffer in ending or any(each.trip_for(store.target, facts) is not None for each in later)


def remove_unread(body: Body, steps: Steps) -> Body:
    """Removes the locals that feed nothing but each other, with their stores. They go in one step, for that reason."""
    while True:
        needed = _needed(body)
        unread = [each.buffer for each in walk(body) if isinstance(each, Declare) and each.buffer not in needed]
        if not unread or not steps.take("unread-buffers"):
            return body
        body = _without(body, frozenset(unread))


def _without(body: Body, buffers: frozenset[Buffer]) -> Body:
    def change(statement: Statement) -> Body:
        is_unread = isinstance(statement, Store | Declare) and statement.buffer in buffers
        return () if is_unread or is_idle(statement) else (statement,)

    return expand(body, change)


def _needed(body: Body) -> set[Buffer]:
    needed, own = pinned(body), declared_in(body)
    sources: dict[Buffer, set[Buffer]] = defaultdict(set)
    for statement in walk(body):
        reads = [buffer for expr in statement.expressions for buffer in expr.reads]
        if isinstance(statement, Store | Declare) and statement.buffer in own:
            sources[statement.buffer].update(reads)
        else:
            needed.update(reads)
    pending = list(needed)
    for buffer in pending:
        pending += sources[buffer] - needed
        needed |= sources[buffer]
    return needed
