"""How many statements a nest may run."""

from __future__ import annotations

from collections.abc import Iterator

from tensorlab.loops.arithmetic import MIN, alternatives, sure_loads, unwrapped
from tensorlab.loops.bounds import Intervals, interval
from tensorlab.loops.expressions import Load
from tensorlab.loops.statements import Body, Loop, Statement, Store

_LONGEST_AXIS = 1 << 24
"""A guess, for an array whose size is known only at run time."""


def most_statements(statement: Statement, known: Intervals = ()) -> int:
    """About the most that it runs, whatever the data. The body of a `while` counts once."""
    if isinstance(statement, Loop):
        return _most_iterations(statement, known) * most_in_an_iteration(statement, known)
    return 1 + sum(most_statements(inner, known) for body in statement.bodies for inner in body)


def most_in_an_iteration(loop: Loop, known: Intervals) -> int:
    inside = (*known, (loop.var, (interval(loop.start, known)[0], interval(loop.stop, known)[1])))
    return 1 + sum(most_statements(statement, inside) for statement in loop.body)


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
    """Those that every run of the body uses: outside all branches and choices, and all loops that may be empty."""
    for statement in body:
        yield from sure_loads(statement.expressions)
        if isinstance(statement, Store):
            yield statement.target
        elif isinstance(statement, Loop) and statement.trip_count:
            yield from _elements(statement.body)
