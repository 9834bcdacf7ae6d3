"""Moving the declaration of a local into the innermost loop or branch that needs it."""

from __future__ import annotations

from dataclasses import replace

from tensorlab.loops import Body, Buffer, Declare, Facts, If, Loop, Statement
from tensorlab.loops.cleanup.bodies import descend, named_by, pinned, with_facts
from tensorlab.loops.cleanup.must_write import reads_old
from tensorlab.loops.cleanup.steps import Steps


def sink_buffers(body: Body, steps: Steps) -> Body:
    def visit(body: Body, facts: Facts) -> Body:
        statements, known = list(body), [each for _, each in with_facts(body, facts)]
        users: dict[Buffer, list[int]] = {}
        for at, statement in enumerate(body):
            for buffer in named_by((statement,)):
                users.setdefault(buffer, []).append(at)
        moved = set()
        for declare in body:
            if isinstance(declare, Declare) and not declare.reads and len(users.get(declare.buffer, ())) == 1:
                (at,) = users[declare.buffer]
                if (host := _declaring(statements[at], declare, known[at])) and steps.take("sink-buffer"):
                    statements[at] = host
                    moved.add(declare)
        return tuple(descend(each, known[at], visit) for at, each in enumerate(statements) if each not in moved)

    return visit(body, Facts())


def _declaring(statement: Statement, declare: Declare, facts: Facts) -> Statement | None:
    """The only statement that uses a local, with the declaration inside it."""
    buffer = declare.buffer
    if not isinstance(statement, Loop | If):
        return None
    sides = [name for name in statement.BODIES if buffer in named_by(getattr(statement, name))]
    heading = replace(statement, **dict.fromkeys(statement.BODIES, ()))  # type: ignore[arg-type]
    if len(sides) != 1 or buffer in named_by((heading,)):
        return None
    if isinstance(statement, Loop) and (
        buffer in pinned([statement]) or reads_old(statement.body, buffer, facts.inside(statement))
    ):
        return None
    return statement.replace(**{sides[0]: (declare, *getattr(statement, sides[0]))})
