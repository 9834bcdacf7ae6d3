"""Where a loop listens for Ctrl-C: often enough to answer soon, and never where it would slow an inner loop."""

from __future__ import annotations

from collections.abc import Iterator

from tensorlab.backends.native.context import Context
from tensorlab.loops import Body, Load, Loop, Statement, Store
from tensorlab.loops.arithmetic import MIN, alternatives, unwrapped
from tensorlab.loops.bounds import Intervals, interval

_BRIEF = 1 << 28
"""This many statements are over too soon to be worth interrupting."""
_HEAVY = 1 << 16
"""An iteration of this many statements does not notice one more."""
_LONGEST_AXIS = 1 << 24
"""A guess, for an array whose size is known only at run time."""


def is_long(c: Context, loop: Loop) -> bool:
    return _work(loop, c.facts.intervals) > _BRIEF


def is_heavy(c: Context, loop: Loop) -> bool:
    return _iteration_work(loop, c.facts.intervals) > _HEAVY


def stretch_of(c: Context, loop: Loop) -> int:
    """How many iterations are brief, as a power of two that whole vectors fill."""
    return 1 << max(8, (_BRIEF // _iteration_work(loop, c.facts.intervals)).bit_length() - 3)


def _work(statement: Statement, known: Intervals) -> int:
    """About the most statements that it runs. A `while` listens for itself."""
    if isinstance(statement, Loop):
        return _most_iterations(statement, known) * _iteration_work(statement, known)
    return 1 + sum(_work(inner, known) for body in statement.bodies for inner in body)


def _iteration_work(loop: Loop, known: Intervals) -> int:
    inside = (*known, (loop.var, (interval(loop.start, known)[0], interval(loop.stop, known)[1])))
    return 1 + sum(_work(statement, inside) for statement in loop.body)


def _most_iterations(loop: Loop, known: Intervals) -> int:
    """A loop that walks along an array fails before it gets further than the array's end."""
    if loop.trip_count is not None:
        return loop.trip_count
    lengths = [
        interval(stop - loop.start, known)[1] // (loop.step.number or 1) for stop in alternatives(loop.stop, MIN)
    ]
    for element in _elements(loop.body):
        for index, size in zip(element.indices, element.buffer.shape, strict=True):
            scale, rest = unwrapped(index).along(loop.var)
            if scale and loop.variable not in rest.values:
                lengths.append(size.number or _LONGEST_AXIS)
    return max(1, min(lengths))


def _elements(body: Body) -> Iterator[Load]:
    """Those that are used outside all branches."""
    for statement in body:
        yield from (part for part in statement.parts if isinstance(part, Load))
        if isinstance(statement, Store):
            yield statement.target
        elif isinstance(statement, Loop):
            yield from _elements(statement.body)
