"""Making the statements that passes add: counting loops, nests of them, and variables with a first value."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from tensorlab.ir import UNKNOWN, Location, Value, index
from tensorlab.loops.expressions import Buffer, Expr, Var, as_expr
from tensorlab.loops.statements import Body, Declare, Loop, Statement, Store


def counter(name: str | None) -> Var:
    """A new variable for a loop."""
    return Var(Value(index, name))


@cache
def nth_counter(depth: int) -> Var:
    """One variable for all the loops at a depth, by which nests are compared."""
    return counter("check")


def nested(loops: Sequence[Loop], body: Iterable[Statement]) -> Body:
    """The loops, each inside the one before, around a body."""
    return (loops[0].replace(body=nested(loops[1:], body)),) if loops else tuple(body)


def counting(stops: Iterable[tuple[Var, Expr | int]], body: Iterable[Statement], location: Location = UNKNOWN) -> Body:
    """The body inside a loop for each variable, which counts from zero."""
    return nested([Loop(var.value, as_expr(0), as_expr(stop), (), location=location) for var, stop in stops], body)


def looped(stops: Iterable[tuple[Var, Expr | int]], statement: Statement) -> Statement:
    """The same for one statement, whose location the loops share."""
    return counting(stops, [statement], statement.location)[0]


def for_each(shape: Sequence[Expr], make: Callable[[tuple[Expr, ...]], Statement]) -> Statement:
    """A nest over all the subscripts of a shape."""
    at = tuple(counter("each") for _ in shape)
    return looped(zip(at, shape, strict=True), make(at))


def initialised(variable: Buffer, value: Expr, location: Location) -> Body:
    return Declare(variable), Store(variable, (), value, location=location)
