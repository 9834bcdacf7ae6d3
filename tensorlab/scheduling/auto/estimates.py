"""Guesses at what a loop costs, from its text alone."""

from __future__ import annotations

from collections.abc import Iterable

from tensorlab.dialects.loop.dialect import UNROLL, VECTORIZE
from tensorlab.ir import index
from tensorlab.loops import Apply, Expr, Load, Loop, Statement, While, declared_in, walk
from tensorlab.loops.arithmetic import unwrapped
from tensorlab.loops.bounds import extreme
from tensorlab.loops.statements import elements_in
from tensorlab.scheduling.draft import Draft
from tensorlab.scheduling.ranges import loops_in, window

_UNKNOWN_COUNT = 512
"""For a size that is known only at run time."""
_ROW_COUNT = 16
"""For a range that depends on data, such as a row of a sparse matrix."""
_MATH_COST, _VECTOR_GAIN = 20, 8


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
    parts = [part for part in statement.parts if part.type is not index]
    inside = sum(work(draft, inner) for body in statement.bodies for inner in body)
    if isinstance(statement, Loop):
        inside *= iterations(draft, statement) / (_VECTOR_GAIN if VECTORIZE in statement.marks else 1)
    return inside * (_ROW_COUNT if isinstance(statement, While) else 1) + sum(
        _MATH_COST if is_math(x) else 1 for x in parts
    )


def is_math(expr: Expr) -> bool:
    return isinstance(expr, Apply) and expr.name.startswith("math.") and expr.name != "math.absf"


def is_innermost(loop: Loop) -> bool:
    """Loops that are unrolled do not count."""
    inner = [each for each in walk(loop.body) if isinstance(each, Loop | While)]
    return all(isinstance(each, Loop) and UNROLL in each.marks and VECTORIZE not in each.marks for each in inner)


def elements(loop: Loop) -> set[Load]:
    """What a loop reads and writes of the arrays from outside it."""
    own = declared_in(loop.body)
    return {each for each in elements_in(loop.body) if each.indices and each.buffer not in own}


def is_in_row(element: Load, loop: Loop) -> bool:
    """Whether successive iterations touch successive elements, forwards or backwards."""
    *rows, last = element.indices
    scale, rest = unwrapped(last).along(loop.var)
    return abs(scale) == loop.step.number == 1 and not any(loop.variable in each.values for each in (*rows, rest))


def jumps(touched: Iterable[Load], loop: Loop) -> int:
    """How many of the elements move with the loop, and not along a row."""
    return sum(loop.variable in element.values and not is_in_row(element, loop) for element in touched)


def loops_around(draft: Draft, statement: Statement) -> list[Loop]:
    """From the outermost, as far out as there is nothing but loops."""
    around = draft.around(statement)
    return loops_in(around[max([at + 1 for at, x in enumerate(around) if not isinstance(x, Loop)], default=0) :])
