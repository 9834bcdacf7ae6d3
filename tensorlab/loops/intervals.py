"""The least and the greatest value of an index, from the ranges of its terms."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from tensorlab.ir import IntegerType
from tensorlab.loops.arithmetic import args_of
from tensorlab.loops.expressions import Choice, Expr, Size, Wrapped

LEAST, GREATEST = -(1 << 63), (1 << 63) - 1
MAX_SIZE = 1 << 40
"""No memory holds a longer axis."""

Interval = tuple[int, int]


class Counter(NamedTuple):
    """A loop's variable."""

    var: Expr
    start: Expr
    interval: Interval


@lru_cache(maxsize=8192)
def interval(expr: Expr, counters: tuple[Counter, ...] = ()) -> Interval:
    """That of a sum is worked out without wrapping, and so tells whether the sum fits in 64 bits."""
    terms, offset = expr.linear
    if expr not in terms:
        ends = [sorted(scale * end for end in interval(term, counters)) for term, scale in terms.items()]
        return offset + sum(low for low, _ in ends), offset + sum(high for _, high in ends)
    low, high = _unwrapped(expr, counters)
    return (low, high) if low >= LEAST and high <= GREATEST else (LEAST, GREATEST)


def _unwrapped(term: Expr, counters: tuple[Counter, ...]) -> Interval:
    def of(parts: tuple[Expr, ...]) -> list[Interval]:
        return [interval(part, counters) for part in parts]

    if isinstance(term, Size):
        return 0, MAX_SIZE
    if isinstance(term, Wrapped):
        return interval(term.exact, counters)
    for name, pick in ("arith.minsi", min), ("arith.maxsi", max):
        if sides := args_of(term, name):
            lows, highs = zip(*of(sides), strict=True)
            return pick(lows), pick(highs)
    if sides := term.parts if isinstance(term, Choice) else args_of(term, "arith.select"):
        lows, highs = zip(*of(sides[1:]), strict=True)
        return min(lows), max(highs)
    if sides := args_of(term, "arith.muli"):
        left, right = of(sides)
        corners = [a * b for a in left for b in right]
        return min(corners), max(corners)
    if sides := args_of(term, "loop.wrap"):
        (low, high), (shortest, longest) = of(sides)
        return (low, high) if low >= 0 else (min(low + shortest, 0), max(high, longest - 1))
    if sides := args_of(term, "arith.floordivsi") or args_of(term, "arith.ceildivsi"):
        (low, high), divisor = interval(sides[0], counters), sides[1].number or 0
        return (low // divisor, -(-high // divisor)) if divisor > 0 else (-max(-low, high), max(-low, high))
    if (sides := args_of(term, "arith.remsi")) and (divisor := abs(sides[1].number or 0)):
        return 1 - divisor, divisor - 1
    if (sides := args_of(term, "arith.index_cast")) and isinstance(type := sides[0].type, IntegerType):
        return -(1 << type.width - 1), (1 << type.width - 1) - 1
    if (sides := args_of(term, "arith.index_castui")) and isinstance(type := sides[0].type, IntegerType):
        return 0, (1 << type.width) - 1
    return next((each.interval for each in counters if each.var is term), (LEAST, GREATEST))
