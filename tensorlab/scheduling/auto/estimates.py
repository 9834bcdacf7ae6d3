"""Guesses at what a loop costs, from its text alone."""

from __future__ import annotations

import math
from collections.abc import Iterable

from tensorlab.dialects.loop.dialect import PARALLEL, UNROLL, VECTORIZE
from tensorlab.loops import Load, Loop, Statement, Store, While, as_expr, declared_in, walk
from tensorlab.loops.arithmetic import times, unwrapped
from tensorlab.loops.bounds import extreme
from tensorlab.loops.costs import cost_of_parts, element_count
from tensorlab.loops.statements import buffers_in, elements_in, loops_in
from tensorlab.scheduling.draft import Draft
from tensorlab.scheduling.legality import carried_dependence
from tensorlab.scheduling.ranges import window

_UNKNOWN_COUNT = 512
"""For a size that is known only at run time."""
_ROW_COUNT = 16
"""For a range that depends on data, such as a row of a sparse matrix."""
VECTOR_GAIN = 8
"""For elements of 64 bits."""
WORTH_THREADS = 40_000
"""The work that pays for waking the threads."""


def iterations(draft: Draft, loop: Loop) -> int:
    """The most, if that is known."""
    if loop.trip_count is not None:
        return loop.trip_count
    length = extreme(window(loop.start, loop.stop)[1], loops_in(draft.around(loop)), 1)
    if length is not None and length.number is not None:
        return max(1, length.number // (loop.step.number or 1))
    return _ROW_COUNT if any(buffer.shape for buffer in loop.start.reads | loop.stop.reads) else _UNKNOWN_COUNT


def work(draft: Draft, statement: Statement) -> float:
    """In units of about one instruction."""
    inside = sum(work(draft, inner) for body in statement.bodies for inner in body)
    if isinstance(statement, Loop):
        inside *= iterations(draft, statement) / (_lanes(statement) if VECTORIZE in statement.marks else 1)
    wholes = buffers_in(statement.expressions)  # An op on a whole array, such as a sort, visits each element.
    visits = sum(math.prod(size.number or _UNKNOWN_COUNT for size in each.shape) for each in wholes)
    own = cost_of_parts(statement.parts) + isinstance(statement, Store) + visits
    return inside * (_ROW_COUNT if isinstance(statement, While) else 1) + own


def _lanes(loop: Loop) -> int:
    """Bytes gain no more than 16-bit elements do, since memory then sets the pace."""
    widest = max((each.element.dtype.itemsize for each in loop.touches if each.shape), default=8)
    return VECTOR_GAIN * 8 // max(2, min(widest, 8))


def is_scheduled(loop: Loop) -> bool:
    return any(VECTORIZE in each.marks or PARALLEL in each.marks for each in loops_in(walk([loop])))


def suits_threads(draft: Draft, loop: Loop) -> bool:
    """Each thread needs a copy of what the iterations reduce into together, so that must be small beside the work."""
    if (amount := work(draft, loop)) < WORTH_THREADS or iterations(draft, loop) < 2:
        return False
    if carried_dependence(draft, loop) or any(PARALLEL in each.marks for each in loops_in(walk(loop.body))):
        return False
    shared = {each.buffer for each in draft.model.carried_by(loop)} - declared_in(loop.body)
    return shared.isdisjoint(loop.reads) and 16 * sum(map(element_count, shared)) < amount


def is_innermost(loop: Loop) -> bool:
    """Loops that are unrolled do not count."""
    inner = [each for each in walk(loop.body) if isinstance(each, Loop | While)]
    return all(isinstance(each, Loop) and UNROLL in each.marks and VECTORIZE not in each.marks for each in inner)


def elements(loop: Loop) -> set[Load]:
    """What a loop reads and writes of the arrays from outside it."""
    own = declared_in(loop.body)
    return {each for each in elements_in(loop.body) if each.indices and each.buffer not in own}


def stride(element: Load, loop: Loop) -> float:
    """How many places apart the elements of successive iterations lie. Infinite, if that is not a constant."""
    position = as_expr(0)
    for at, size in zip(element.indices, element.buffer.shape, strict=True):
        position = times(position, size) + unwrapped(at)  # The quotient and the remainder of a reshape cancel here.
    scale, rest = position.along(loop.var)
    return math.inf if loop.variable in rest.values else scale and abs(scale) * (loop.step.number or math.inf)


def is_in_row(element: Load, loop: Loop) -> bool:
    """Whether successive iterations touch successive elements, forwards or backwards."""
    return stride(element, loop) == 1


def jumps(touched: Iterable[Load], loop: Loop) -> int:
    """How many of the elements move with the loop, and not along a row."""
    return sum(loop.variable in element.values and not is_in_row(element, loop) for element in touched)


def loops_around(draft: Draft, statement: Statement) -> list[Loop]:
    """From the outermost, as far out as there is nothing but loops."""
    around = draft.around(statement)
    return loops_in(around[max([at + 1 for at, x in enumerate(around) if not isinstance(x, Loop)], default=0) :])
