"""Sending the accesses of one buffer somewhere else."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from tensorlab.ir import ScheduleError
from tensorlab.loops import Body, Buffer, Effect, Expr, Load, Loop, Statement, Store, walk
from tensorlab.loops.rewriting import Copier
from tensorlab.loops.statements import buffers_in


class _Redirection(Copier):
    def __init__(self, old: Buffer, move: Callable[[Load], Expr]) -> None:
        super().__init__()
        self.old, self.move = old, move

    def _rebound(self, expr: Expr) -> Expr:
        return self.move(expr) if isinstance(expr, Load) and expr.buffer is self.old else super()._rebound(expr)

    def statement(self, statement: Statement) -> Statement:
        statement = super().statement(statement)
        if isinstance(statement, Store) and statement.buffer is self.old:
            target = self.move(statement.target)
            assert isinstance(target, Load)
            return statement.replace(buffer=target.buffer, indices=target.indices)
        if isinstance(statement, Loop):
            return statement.replace(no_deps=tuple(each for each in statement.no_deps if each is not self.old))
        return statement


def redirected(body: Iterable[Statement], old: Buffer, move: Callable[[Load], Expr]) -> Body:
    """The body with `move(element)` for each element of `old` that it reads or writes. Promises about `old` lapse."""
    body = tuple(body)
    for statement in walk(body):
        if old in buffers_in(statement.expressions) or (isinstance(statement, Effect) and old in statement.results):
            message = f"'{old}' is used as a whole, by {statement.label or 'a declaration'}, and not by element."
            raise ScheduleError(message, statement.location)
    return _Redirection(old, move).body(body)


def reshaped(buffer: Buffer, shape: Iterable[Expr]) -> Buffer:
    return replace(buffer, shape=tuple(shape), declared=None)


def uses(statements: Sequence[Statement]) -> frozenset[Buffer]:
    wholes = buffers_in(expr for statement in walk(statements) for expr in statement.expressions)
    return frozenset(wholes).union(*[statement.reads | statement.writes for statement in statements])
