"""Rebuilding expressions and statements with some of their parts changed. What does not change is kept."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from tensorlab.ir import Value
from tensorlab.loops.arithmetic import applied, choice
from tensorlab.loops.expressions import Apply, Buffer, Choice, Expr, Load, Sum, Whole, Wrapped, total, wrapped
from tensorlab.loops.statements import Body, Declare, Effect, Loop, Statement, Store


def with_parts(expr: Expr, parts: tuple[Expr, ...]) -> Expr:
    """The same kind of expression over other parts, in its normal form."""
    if parts == expr.parts:
        return expr
    if isinstance(expr, Sum):
        found = total([(part, scale) for part, (_, scale) in zip(parts, expr.terms, strict=True)], expr.constant)
        return wrapped(found) if isinstance(expr, Wrapped) else found
    if isinstance(expr, Apply):
        return applied(expr.decl, parts, expr.type, expr.attrs, location=expr.location, hint=expr.hint)
    if isinstance(expr, Choice):
        return choice(*parts, location=expr.location, hint=expr.hint)
    assert isinstance(expr, Load)
    return replace(expr, indices=parts)


def transform(expr: Expr, change: Callable[[Expr], Expr], done: dict[Expr, Expr] | None = None) -> Expr:
    """Applies `change` to each distinct part, from the leaves up. What is in `done` is replaced outright."""
    done = {} if done is None else done
    if expr not in done:
        done[expr] = change(with_parts(expr, tuple([transform(part, change, done) for part in expr.parts])))
    return done[expr]


def substitute(expr: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    return transform(expr, lambda part: part, dict(replacements))


def with_expressions(statement: Statement, change: Callable[[Expr], Expr]) -> Statement:
    """The statement with `change` applied to each of its own expressions."""
    held = {name: getattr(statement, name) for name in statement.EXPRESSIONS}
    return statement.replace(
        **{name: tuple(map(change, old)) if isinstance(old, tuple) else change(old) for name, old in held.items()}
    )


def with_bodies(statement: Statement, change: Callable[[Body], Iterable[Statement]]) -> Statement:
    if not statement.BODIES:
        return statement
    return statement.replace(**{name: tuple(change(getattr(statement, name))) for name in statement.BODIES})


def expand(body: Iterable[Statement], change: Callable[[Statement], Iterable[Statement]]) -> Body:
    """Replaces each statement by those that `change` gives for it, from the innermost outwards."""
    return tuple(new for old in body for new in change(with_bodies(old, lambda inner: expand(inner, change))))


def splice(body: Iterable[Statement], old: Statement, new: Iterable[Statement]) -> Body:
    """The body with some statements in place of one, wherever that is."""
    new = tuple(new)
    parts = [new if each is old else [with_bodies(each, lambda inner: splice(inner, old, new))] for each in body]
    return tuple(each for part in parts for each in part)


class Copier:
    """Copies statements, with `replacements` for expressions such as a loop's `var`, and for whole buffers.

    A local whose shape changes is declared anew. If `fresh`, so are all locals, and loops get new variables.
    """

    def __init__(
        self,
        replacements: Mapping[Expr, Expr] | None = None,
        buffers: Mapping[Buffer, Buffer] | None = None,
        fresh: bool = False,
    ) -> None:
        self.replacements, self.buffers, self.fresh = dict(replacements or {}), dict(buffers or {}), fresh

    def expr(self, expr: Expr) -> Expr:
        return transform(expr, self._rebound, self.replacements)

    def _rebound(self, expr: Expr) -> Expr:
        if isinstance(expr, Load | Whole) and expr.buffer in self.buffers:
            return replace(expr, buffer=self.buffers[expr.buffer])
        return expr

    def _buffer(self, buffer: Buffer) -> Buffer:
        return self.buffers.get(buffer, buffer)

    def body(self, body: Iterable[Statement]) -> Body:
        return tuple([self.statement(statement) for statement in body])

    def statement(self, statement: Statement) -> Statement:
        match statement:
            case Declare(buffer):
                shape = tuple(map(self.expr, buffer.shape))
                if buffer not in self.buffers and (self.fresh or shape != buffer.shape):
                    self.buffers[buffer] = replace(buffer, shape=shape)
                statement = statement.replace(buffer=self._buffer(buffer))
            case Store(buffer):
                statement = statement.replace(buffer=self._buffer(buffer))
            case Effect():
                statement = statement.replace(results=tuple(map(self._buffer, statement.results)))
            case Loop(variable):
                new = statement.replace(no_deps=tuple(map(self._buffer, statement.no_deps)))
                if self.fresh:
                    new = new.replace(variable=Value(variable.type, variable.name))
                    self.replacements[statement.var] = new.var
                statement = new
        return with_expressions(with_bodies(statement, self.body), self.expr)
