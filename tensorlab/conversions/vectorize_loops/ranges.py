"""The constant ranges that loops stay within. An axis needs one, since a tensor's shape is fixed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import inf, isfinite

from tensorlab.ir import Value
from tensorlab.loops import (
    Apply,
    Buffer,
    Declare,
    Expr,
    Load,
    Loop,
    Size,
    Statement,
    Store,
    Var,
    While,
    bounds,
    declared_in,
)
from tensorlab.loops.arithmetic import MAX, MIN, alternatives, sure_loads, unwrapped
from tensorlab.loops.expressions import wrapped

Ranges = Mapping[Value, range]
"""For the variables of the loops around, where that is known."""

_MAX_ITERATIONS = 1 << 40
_MAX_MASKED_ITERATIONS = 1 << 26
"""A loop that may stop long before this is better left to do so."""


def interval(expr: Expr, ranges: Ranges) -> tuple[float, float]:
    """The least and the greatest value that an index may have. An end is infinite if it is no guide to the values.

    So it is with one that comes only from a type: a loop up to an `i16` is rarely anywhere near that long.
    """
    data = [part for part in expr.walk() if isinstance(part, Size) or _is_cast(part)]
    known = [(Var(value), (each[0], each[-1])) for value, each in ranges.items() if each and value in expr.values]
    low, high = bounds.interval(expr, (*known, *[(each, bounds.ANY_INDEX) for each in data]))
    far = _MAX_ITERATIONS if high - low > _MAX_ITERATIONS else inf
    return low if low > -far else -inf, high if high < far else inf


def _is_cast(expr: Expr) -> bool:
    return isinstance(expr, Apply) and "cast" in expr.decl.traits


def longest(loop: Loop, ranges: Ranges) -> float:
    """The most by which the loop's stop may exceed its start."""
    starts, stops = alternatives(loop.start, MAX), alternatives(loop.stop, MIN)
    lengths = [stop - start for start in starts for stop in stops]
    # If the stop of `range(k, k + 3)` wraps around, the loop is only shorter.
    lengths += [flat for each in lengths if ((flat := wrapped(each)).number or 0) > 0]
    return min(interval(each, ranges)[1] for each in lengths)


def hull(loop: Loop, ranges: Ranges) -> range | None:
    """A range that holds every iteration on which the loop does something.

    Where the bounds do not tell, the subscripts may: an iteration that reads `x[i]` has an `i` below the size of `x`.
    """
    if loop.step.number != 1:
        return None
    low, high = interval(loop.start, ranges)[0], interval(loop.stop, ranges)[1]
    if loop.start.number is not None and loop.stop.number is not None:
        return range(loop.start.number, loop.stop.number) if high - low <= _MAX_ITERATIONS else None
    if not isfinite(high - low) and not any(is_element_of_array(part) for part in loop.start.walk()):
        private = declared_in(loop.body)
        allowed = [
            _allowed(leaf, loop) for leaf in leaves(loop) if not (isinstance(leaf, Store) and leaf.buffer in private)
        ]
        if not allowed:
            return range(0)
        low, high = max(low, min(first for first, _ in allowed)), min(high, max(stop for _, stop in allowed))
    return range(int(low), int(high)) if isfinite(high - low) and high - low <= _MAX_MASKED_ITERATIONS else None


def within(loop: Loop, ranges: Ranges) -> Ranges:
    """What is known in the loop's body."""
    known = hull(loop, ranges)
    return {**ranges, loop.variable: known} if known else ranges


def inner_loops(statement: Statement, ranges: Ranges) -> Iterator[tuple[Loop, range | None]]:
    """Each loop inside, with its hull."""
    ranges = within(statement, ranges) if isinstance(statement, Loop) else ranges
    for inner in (inner for body in statement.bodies for inner in body):
        if isinstance(inner, Loop):
            yield inner, hull(inner, ranges)
        yield from inner_loops(inner, ranges)


def is_element_of_array(expr: Expr) -> bool:
    return isinstance(expr, Load) and bool(expr.indices)


def leaves(statement: Statement) -> list[Statement]:
    """The statements that do something, and are moved as a whole."""
    if isinstance(statement, While) or not (statement.bodies or isinstance(statement, Declare)):
        return [statement]
    return [leaf for body in statement.bodies for inner in body for leaf in leaves(inner)]


def subscripts(leaf: Statement) -> Iterator[tuple[Buffer, Expr, int]]:
    """Those that the statement is sure to use, each with the size of its dimension."""
    expressions = [] if leaf.bodies else [*leaf.expressions, *([leaf.target] if isinstance(leaf, Store) else [])]
    for element in sure_loads(expressions):
        pairs = zip(element.indices, element.buffer.shape, strict=True)
        yield from ((element.buffer, at, size.number) for at, size in pairs if size.number is not None)


def _allowed(leaf: Statement, loop: Loop) -> tuple[float, float]:
    low, high = -inf, inf
    for _, at, size in subscripts(leaf):
        if (offset := (unwrapped(at) - loop.var).number) is not None:
            low, high = max(low, (0 if unwrapped(at) is at else -size) - offset), min(high, size - offset)
    return low, high
