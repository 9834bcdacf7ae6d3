"""Views of memory: a buffer seen through an index map.

A cast, a slice, a transposed local and a cached tile are all one thing. No statement holds a view: an access to one
becomes an access to its buffer, so every analysis sees the element that is really touched.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from tensorlab.ir import MemRefType
from tensorlab.loops.expressions import Apply, Buffer, Expr, Load
from tensorlab.loops.rewriting import Copier
from tensorlab.loops.statements import Body, Statement, Store

Indices = Sequence[Expr]


@dataclass(frozen=True)
class View:
    """An array of this shape, whose element at some indices is `buffer[place(indices)]`."""

    buffer: Buffer
    shape: Indices
    place: Callable[[Indices], Indices] = tuple

    def reindexed(self, shape: Indices, place: Callable[[Indices], Indices]) -> View:
        """A view of this view."""
        return View(self.buffer, shape, lambda indices: self.place(place(indices)))


def reshaped(buffer: Buffer, shape: Iterable[Expr]) -> Buffer:
    """Another local like this one, which can hold its elements in another layout."""
    return replace(buffer, shape=tuple(shape), declared=None)


def redirected(body: Iterable[Statement], views: Mapping[Buffer, View]) -> Body:
    """The body in which each of these buffers has become a view of another.

    Its declaration and the promises about it go to the other. It must be used only by element.
    """
    return _Redirection(views).body(body)


class _Redirection(Copier):
    def __init__(self, views: Mapping[Buffer, View]) -> None:
        super().__init__(buffers={old: view.buffer for old, view in views.items()})
        self.views = views

    def _rebound(self, expr: Expr) -> Expr:
        if isinstance(expr, Load) and (view := self.views.get(expr.buffer)):
            return replace(expr, buffer=view.buffer, indices=tuple(view.place(expr.indices)))
        return super()._rebound(expr)

    def statement(self, statement: Statement) -> Statement:
        new = super().statement(statement)
        if isinstance(statement, Store) and isinstance(new, Store) and (view := self.views.get(statement.buffer)):
            return new.replace(indices=tuple(view.place(new.indices)))
        return new


def uncast(expr: Expr) -> Expr:
    """A memref without the casts around it, which change only what its type says."""
    while isinstance(expr, Apply) and isinstance(expr.type, MemRefType) and "cast" in expr.decl.traits:
        expr = expr.args[0]
    return expr
