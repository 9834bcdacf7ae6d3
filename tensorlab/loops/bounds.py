"""The least and the greatest value of an index, as numbers or as expressions.

What an op does to bounds is stated once, in `BOUNDS`. The result of an op without a row may be any index.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from tensorlab.ir import IntegerType, Interface, op_decl
from tensorlab.loops.arithmetic import MAX, MIN, alternatives, compare, is_speculatable, maximum, minimum
from tensorlab.loops.expressions import Apply, Choice, Expr, Size, Wrapped, total
from tensorlab.loops.rewriting import with_parts
from tensorlab.loops.statements import Loop

LEAST, GREATEST = -(1 << 63), (1 << 63) - 1
MAX_SIZE = 1 << 40
"""No memory holds a longer axis."""

Interval = tuple[int, int]
"""Both ends are included."""
Intervals = tuple[tuple[Expr, Interval], ...]
"""Those that some terms are known to have, such as the variables of the loops around."""
Varies = Callable[[Expr], bool]
ANY_INDEX: Interval = LEAST, GREATEST


class Case(NamedTuple):
    """A value that an op may give. If there is a condition, it gives this value where that equals `holds`."""

    value: Expr
    condition: Expr | None = None
    holds: bool = True


class Bounds(NamedTuple):
    """What an op does to bounds, in unbounded integers. An interval that leaves 64 bits is discarded afterwards."""

    interval: Callable[..., Interval] = lambda *operands: ANY_INDEX
    """That of the result, from those of the operands."""
    inequalities: Callable[..., Sequence[Expr]] = lambda result, *operands: ()
    """What is never negative."""
    cases: Callable[..., Sequence[Case]] = lambda *operands: ()
    """If it chooses: all that it may give."""
    rises_with: Callable[..., bool] = lambda *operands: False
    """Whether the result never falls when an operand that is no constant rises."""
    prefers: int = 0
    """1 if it gives the greatest of its cases, and -1 if the least."""


def _extremum(pick: Callable[[int, int], int], sign: int) -> Bounds:
    return Bounds(
        interval=lambda a, b: (pick(a[0], b[0]), pick(a[1], b[1])),
        inequalities=lambda result, a, b: [(result - a) * sign, (result - b) * sign],
        cases=lambda a, b: [Case(a), Case(b)],
        rises_with=lambda a, b: True,
        prefers=sign,
    )


def _quotient(sign: int) -> Bounds:
    """It rounds down if the sign is 1, and up if -1."""

    def interval(a: Interval, b: Interval) -> Interval:
        if b[0] == b[1] > 0:
            return sign * (sign * a[0] // b[0]), sign * (sign * a[1] // b[0])
        return -_magnitude(a), _magnitude(a)

    def inequalities(result: Expr, a: Expr, b: Expr) -> list[Expr]:
        if not b.number:
            return []
        remainder = (a - result * b.number) * (sign if b.number > 0 else -sign)
        return [remainder, abs(b.number) - 1 - remainder]

    return Bounds(interval, inequalities, rises_with=lambda a, b: (b.number or 0) > 0)


def _magnitude(a: Interval) -> int:
    return max(-a[0], a[1])


def _product(a: Interval, b: Interval) -> Interval:
    corners = [x * y for x in a for y in b]
    return min(corners), max(corners)


def _within_interval(result: Expr, *operands: Expr) -> list[Expr]:
    low, high = interval(result)
    return [result - low, high - result] if high < GREATEST else []


BOUNDS: Interface[Bounds] = Interface("bounds")

_SELECT = Bounds(
    interval=lambda condition, a, b: (min(a[0], b[0]), max(a[1], b[1])),
    cases=lambda condition, a, b: [Case(a, condition), Case(b, condition, False)],
)
for _name, _row in {
    MIN: _extremum(min, -1),
    MAX: _extremum(max, 1),
    "arith.select": _SELECT,
    "arith.muli": Bounds(_product),
    "arith.floordivsi": _quotient(1),
    "arith.ceildivsi": _quotient(-1),
    "arith.remsi": Bounds(lambda a, b: (-max(_magnitude(b) - 1, 0), max(_magnitude(b) - 1, 0)), _within_interval),
    # The operand of a cast is no index, so its interval is all of its type.
    "arith.index_cast": Bounds(lambda a: a),
    "arith.index_castui": Bounds(lambda a: (0, a[1] - a[0]), _within_interval),
    "loop.wrap": Bounds(
        interval=lambda at, size: at if at[0] >= 0 else (min(at[0] + size[0], 0), max(at[1], size[1] - 1)),
        cases=lambda at, size: [Case(at, compare("sge", at, 0)), Case(at + size, compare("slt", at, 0))],
    ),
}.items():
    BOUNDS[op_decl(_name)] = _row

_SIZE, _UNKNOWN = Bounds(lambda: (0, MAX_SIZE), lambda size: [size]), Bounds()


def bounds_of(term: Expr) -> Bounds:
    """The row for a term. Its functions take the term's `parts`."""
    if isinstance(term, Apply):
        return BOUNDS.get(term.decl) or _UNKNOWN
    return _SELECT if isinstance(term, Choice) else _SIZE if isinstance(term, Size) else _UNKNOWN


@lru_cache(maxsize=8192)
def interval(expr: Expr, known: Intervals = ()) -> Interval:
    """That of a sum is worked out without wrapping, and so tells whether the sum fits in 64 bits."""
    if isinstance(expr.type, IntegerType):
        return -(1 << expr.type.width - 1), (1 << expr.type.width - 1) - 1
    terms, offset = expr.linear
    if expr not in terms:
        ends = [sorted(scale * end for end in interval(term, known)) for term, scale in terms.items()]
        return offset + sum(low for low, _ in ends), offset + sum(high for _, high in ends)
    low, high = next((ends for term, ends in known if term is expr), None) or _unwrapped(expr, known)
    return (low, high) if low >= LEAST and high <= GREATEST else ANY_INDEX


def _unwrapped(term: Expr, known: Intervals) -> Interval:
    if isinstance(term, Wrapped):
        return interval(term.exact, known)
    if (row := bounds_of(term)) is _UNKNOWN:
        return ANY_INDEX
    operands = [interval(part, known) for part in term.parts]
    return row.interval(*[(max(low, LEAST), min(high, GREATEST)) for low, high in operands])


def last_value(loop: Loop) -> Expr:
    """What the loop's variable does not exceed."""
    count = loop.trip_count
    return loop.stop - 1 if count is None else loop.start + loop.step * (count - 1)


def extreme(
    expr: Expr, loops: Sequence[Loop], sign: int, *, varies: Varies = lambda term: False, by_cases: bool = False
) -> Expr | None:
    """A bound on an index over all iterations of some nested loops: from above if `sign` is 1, and from below if -1.

    Args:
        varies: Says which other terms the bound must do without.
        by_cases: Bound the whole sum for each side of a `min`, a `max` or a choice. Terms then cancel, as in
            `min(i + 3, n) - i`, and a side of a `min` may be unbounded. But the bound may be far from any value that
            occurs, and has new sums, which may overflow.
    """
    found: Expr | None = expr
    for loop in reversed(loops):  # The innermost goes first, since its bounds may cancel with the rest.
        found = found and _Bounder(partial(_changes_in, loop), by_cases, loop).of_sum(found, sign)
    return found and _Bounder(varies, by_cases).of_sum(found, sign)


def _changes_in(loop: Loop, term: Expr) -> bool:
    return loop.variable in term.values or not loop.writes.isdisjoint(term.reads)


class _Bounder(NamedTuple):
    """Finds bounds that do without the terms that vary, among them the variable of at most one loop."""

    varies: Varies
    by_cases: bool
    loop: Loop | None = None

    def of_sum(self, expr: Expr, sign: int) -> Expr | None:
        terms, offset = expr.linear
        if not any(map(self.varies, terms)):
            return expr
        for term, scale in terms.items() if self.by_cases else ():
            sides = [case.value for case in bounds_of(term).cases(*term.parts)] if self.varies(term) else []
            if sides and all(side in term.parts for side in sides):
                return self.of_cases(term, scale, [expr + (side - term) * scale for side in sides], sign)
        ends = [(end, scale) for term, scale in terms.items() if (end := self.of_term(term, sign * scale > 0))]
        return total(ends, offset) if len(ends) == len(terms) else None

    def of_cases(self, term: Expr, scale: int, sums: Sequence[Expr], sign: int) -> Expr | None:
        """Any one side bounds a `min` from above, but a `max` or a choice needs them all."""
        found = [bound for each in sums if (bound := self.of_sum(each, sign))]
        tightest, loosest = (minimum, maximum) if sign > 0 else (maximum, minimum)
        if bounds_of(term).prefers * scale * sign < 0:
            return tightest(*found) if found else None
        can_compute = not isinstance(term, Choice) or all(map(is_speculatable, found))
        return loosest(*found) if len(found) == len(sums) and can_compute else None

    def of_term(self, term: Expr, is_upper: bool) -> Expr | None:
        if not self.varies(term):
            return term
        if self.loop and term is self.loop.var:
            return last_value(self.loop) if is_upper else self.loop.start
        if not bounds_of(term).rises_with(*term.parts):
            return None
        parts = [bound for part in term.parts if (bound := self.of_sum(part, 1 if is_upper else -1))]
        if len(parts) < len(term.parts):
            return None
        # A `min` comes out of a quotient, so that its sides are cases too.
        firsts = alternatives(parts[0], MIN if is_upper else MAX) if self.by_cases else parts[:1]
        return (minimum if is_upper else maximum)(*[with_parts(term, (first, *parts[1:])) for first in firsts])
