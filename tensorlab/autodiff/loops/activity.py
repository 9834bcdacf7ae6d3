"""Which buffers need a gradient: those that vary with a chosen argument, and that an output varies with."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache

from tensorlab.autodiff.loops import custom
from tensorlab.autodiff.loops.derivatives import is_flat
from tensorlab.ir import FloatType, UnsupportedError
from tensorlab.loops import Apply, Body, Buffer, Choice, Effect, Expr, Load, Statement, Store, declared_in
from tensorlab.loops.dataflow import Block, Cursor, Implication, spread


@lru_cache(maxsize=4096)
def sources(expr: Expr) -> frozenset[Buffer]:
    """The buffers that an expression varies with. No gradient passes through an integer or a condition."""
    if not isinstance(expr.type, FloatType):
        return frozenset()
    if isinstance(expr, Load):
        return frozenset([expr.buffer])
    if isinstance(expr, Choice) or (isinstance(expr, Apply) and not is_flat(expr)):
        return frozenset().union(*map(sources, expr.parts))
    return frozenset()


def active_buffers(body: Body, inputs: Sequence[Buffer], outputs: Iterable[Buffer]) -> frozenset[Buffer]:
    """The inputs themselves always count."""
    block = Block(body)
    needed = spread(block, outputs, lambda cursor: _flow(cursor)[::-1], backwards=True)
    active = (spread(block, inputs, _flow) & needed).union(inputs)
    for cursor in block.walk():
        if custom.is_range(cursor.statement) and not cursor.is_in_scope:  # It overrules the ranges inside it.
            _refuse_lost_scalars(cursor.statement, block, inputs, active)
    return active


def _flow(cursor: Cursor) -> Implication:
    """The floats that a statement computes from, and those that it computes."""
    if isinstance(statement := cursor.statement, Store):
        return sources(statement.value), statement.writes
    if isinstance(statement, Effect) or custom.is_range(statement):
        return _floats(statement.reads), _floats(statement.writes)
    return frozenset(), frozenset()


def _floats(buffers: frozenset[Buffer]) -> frozenset[Buffer]:
    return frozenset(each for each in buffers if isinstance(each.element, FloatType))


def _refuse_lost_scalars(scope: Statement, block: Block, inputs: Sequence[Buffer], active: frozenset[Buffer]) -> None:
    """The user's code cannot name a scalar's gradient. It can only add to those of the arrays behind the scalar."""
    if active.isdisjoint(scope.writes - declared_in([scope])):
        return
    supplied = custom.supplied(scope)
    lost = spread(block, inputs, lambda cursor: (_flow(cursor)[0] - supplied, _flow(cursor)[1] & active)) - supplied
    for marker in scope.bodies[0]:
        if isinstance(marker, Effect) and custom.is_scalar_marker(marker) and lost & sources(*marker.args):
            message = f"a custom gradient has none for {marker.op[custom.SCALAR]}, which its range reads."
            raise UnsupportedError(f"{message} Keep that in an array, and add to its gradient.", scope.location)
