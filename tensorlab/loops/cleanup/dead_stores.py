"""Removing the statements that `liveness` does not need."""

from __future__ import annotations

from collections.abc import Set

from tensorlab.loops import Body, Buffer, If, Loop, Statement, declared_in
from tensorlab.loops.arithmetic import negation
from tensorlab.loops.cleanup.liveness import Liveness
from tensorlab.loops.cleanup.steps import Steps
from tensorlab.loops.dataflow import Block, Cursor, rebuilt
from tensorlab.loops.statements import writes_of


def remove_dead_stores(body: Body, steps: Steps) -> Body:
    """Removes the stores that are overwritten or never read, and the locals, loops and branches that then do nothing.

    The dead stores of one nest may feed each other, so they go in one step. Readers go before their writers.
    """
    liveness = Liveness(block := Block(body), writes_of(body) - declared_in(body))
    parts = []
    for cursor in reversed(block.cursors):
        old, new = (cursor.statement,), _needed([cursor], liveness)
        parts.append(new if new != old and steps.take("dead-store") else old)
    return tuple(statement for part in reversed(parts) for statement in part)


def sliced(body: Body, outputs: Set[Buffer]) -> tuple[Body, frozenset[Buffer]]:
    """The statements that give these buffers their final contents, and the buffers that are live before them.

    An assertion stays as long as it guards a statement that does.
    """
    liveness = Liveness(block := Block(body), outputs, is_slice=True)
    return _needed(block.cursors, liveness), liveness.inputs


def _needed(cursors: list[Cursor], liveness: Liveness) -> Body:
    def change(cursor: Cursor, statement: Statement) -> Body:
        if not liveness.needs(cursor):
            return ()
        if isinstance(statement, If) and not statement.then and liveness.is_slice:
            return (statement.replace(condition=negation(statement.condition), then=statement.otherwise, otherwise=()),)
        if isinstance(statement, Loop):
            return (statement.replace(no_deps=tuple(each for each in statement.no_deps if each in statement.writes)),)
        return (statement,)

    return rebuilt(cursors, change)
