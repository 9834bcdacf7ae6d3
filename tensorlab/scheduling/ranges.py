"""New ranges for loops: from zero, of constant length, or for a nest whose loops have changed places."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from tensorlab.ir import ScheduleError, Value
from tensorlab.loops import Expr, Facts, If, Loop, Sum, as_expr
from tensorlab.loops.arithmetic import (
    MAX,
    MIN,
    all_of,
    alternatives,
    ceildiv,
    compare,
    constant_divisor,
    floordiv,
    is_speculatable,
    maximum,
    minimum,
    solved,
    times,
)
from tensorlab.loops.bounds import GREATEST, interval
from tensorlab.loops.exactness import safe_alternatives
from tensorlab.loops.expressions import wrapped
from tensorlab.loops.rewriting import Copier
from tensorlab.loops.simplifying import simplify_expr

ZERO, ONE = as_expr(0), as_expr(1)
_MAX_INEQUALITIES = 400


def hazards(expressions: Iterable[Expr]) -> set[Expr]:
    """The innermost parts that might fail, such as `n // m` or `ptr[i]`."""
    risky = {part for expr in expressions for part in expr.walk() if not is_speculatable(part)}
    return {part for part in risky if risky.isdisjoint(part.parts)}


def sums_in(expr: Expr) -> list[Expr]:
    """The parts that are taken not to overflow."""
    return [part for part in expr.walk() if isinstance(part, Sum)]


def from_zero(loop: Loop) -> Loop:
    """The same loop, with a variable that counts its iterations."""
    if loop.start is ZERO and loop.step is ONE:
        return loop
    body = Copier({loop.var: loop.start + times(loop.var, loop.step)}).body(loop.body)
    return loop.replace(start=ZERO, stop=parts_of(loop.stop - loop.start, loop.step), step=ONE, body=body)


def unit_stepped(loop: Loop) -> Loop:
    return loop if loop.step is ONE else from_zero(loop)


def require_unit_step(loops: Iterable[Loop]) -> None:
    if strided := next((loop for loop in loops if loop.step is not ONE), None):
        raise ScheduleError(f"'{strided.label}' has the step {strided.step}, and not 1.", strided.location)


def parts_of(length: Expr, size: Expr | int) -> Expr:
    """How many parts of a size cover a length. A `min` stays outermost, where `affine.for` can hold it."""
    if as_expr(size) is ONE:
        return length
    lengths = alternatives(length, MIN)

    def count(each: Expr) -> Expr:
        """The side of a `min` that does not count may be the greatest integer, as a limit that is never reached."""
        may_be_huge = len(lengths) > 1 and interval(each)[1] >= GREATEST
        return floordiv(each - 1, size) + 1 if may_be_huge and as_expr(size).number else ceildiv(each, size)

    return minimum(*map(count, lengths))


def is_within(at: Expr, start: Expr | int, stop: Expr) -> Expr:
    lower = [compare("sge", at, each) for each in alternatives(as_expr(start), MAX)]
    return all_of([*lower, *(compare("slt", at, each) for each in alternatives(stop, MIN))])


def natural(size: Expr, facts: Facts) -> Expr:
    return simplify_expr(size if facts.proves(size) else maximum(0, size), facts)


def window(start: Expr, stop: Expr) -> tuple[Expr, Expr]:
    """The start and the length of a range that covers this one. The length is a constant if it can be."""
    pairs = product(alternatives(start, MAX), alternatives(stop, MIN))
    # If one end wraps around and the other does not, the range is empty or endless.
    fixed = [(low, max(0, length)) for low, high in pairs if (length := wrapped(high - low).number) is not None]
    if not fixed:
        return start, stop - start
    low, size = min(fixed, key=lambda pair: pair[1])
    return low, as_expr(size)


def full_range(loop: Loop) -> Loop:
    """The loop over a range of constant length that covers its own, such as the whole of a tile that is cut short."""
    loop = loop if loop.trip_count is not None else unit_stepped(loop)
    start, size = window(loop.start, loop.stop)
    if size.number is None:
        message = f"'{loop.label}' runs from {loop.start} to {loop.stop}, which is no constant length. Split it first."
        raise ScheduleError(message, loop.location)
    return loop.replace(start=start, stop=start + size)


def with_constant_trip_count(loop: Loop) -> Loop:
    """The same iterations, in a loop of constant length whose body is guarded."""
    if loop.trip_count is not None:
        return loop
    loop = unit_stepped(loop)
    guard = If(is_within(loop.var, loop.start, loop.stop), loop.body, location=loop.location)
    return full_range(loop).replace(body=(guard,))


def inequalities(loop: Loop) -> list[Expr]:
    """What is not negative on any iteration."""
    return [loop.var - loop.start, loop.stop - 1 - loop.var]


def linearised(expr: Expr, variables: frozenset[Value]) -> Iterator[Expr]:
    """Inequalities that together say `expr >= 0`, without `min` and, where it can go, the division of a variable."""
    for each in alternatives(expr, MIN):
        for term, scale in each.linear.terms.items():
            if abs(scale) == 1 and (divisor := constant_divisor(term)) and term.values & variables:
                rest = (each - term * scale) * divisor + (divisor - 1) * (scale < 0)
                yield from linearised(rest + term.parts[0] * scale, variables)
                break
        else:
            yield each


def bounded(loops: Sequence[Loop], domain: Iterable[Expr], facts: Facts) -> list[Loop]:
    """The loops, outermost first, with bounds that scan the points where nothing in `domain` is negative.

    This is Fourier-Motzkin elimination: a loop takes the inequalities on its variable, and leaves their consequences.
    """
    variables = frozenset(loop.variable for loop in loops)
    left = [each for expr in domain for each in linearised(expr, variables)]
    levels: list[dict[Expr, tuple[int, Expr]]] = []
    for loop in reversed(loops):
        mine = [each for each in left if loop.variable in each.values]
        bounds = {each: found for each in mine if (found := solved(each, loop.var))}
        lower, upper = ([each for each in bounds if sign * bounds[each][0] > 0] for sign in (1, -1))
        if len(bounds) < len(set(mine)) or not lower or not upper or len(lower) * len(upper) > _MAX_INEQUALITIES:
            raise ScheduleError(f"the bounds of the loops are not affine in '{loop.label}'.", loop.location)
        implied = [low * -bounds[high][0] + high * bounds[low][0] for low, high in product(lower, upper)]
        left = [each for each in left if each not in bounds] + [each for each in implied if not each.reads]
        levels.insert(0, bounds)
    placed = []
    for loop, bounds in zip(loops, levels, strict=True):
        start, stop = (
            pick(*_tightest([bound for scale, bound in bounds.values() if scale * sign > 0], sign, facts))
            for pick, sign in ((maximum, 1), (minimum, -1))
        )
        placed.append(loop.replace(start=start, stop=stop))
        facts = facts.inside(placed[-1])
    return placed


def tightened(loop: Loop, facts: Facts) -> Loop:
    """Without the sides of a `max` or a `min` in its bounds that never count."""
    start = maximum(*_tightest(safe_alternatives(loop.start, MAX, facts), 1, facts))
    return loop.replace(start=start, stop=minimum(*_tightest(safe_alternatives(loop.stop, MIN, facts), -1, facts)))


def _tightest(bounds: Sequence[Expr], sign: int, facts: Facts) -> list[Expr]:
    """Those that may be the greatest, or with a `sign` of -1 the least. Of two equal ones, the simpler stays."""
    kept = list(dict.fromkeys(bounds))
    for bound in sorted(kept, key=lambda each: (each.depth + len(each.values), bounds.index(each)), reverse=True):
        if any(other is not bound and facts.proves((other - bound) * sign) for other in kept):
            kept.remove(bound)
    return kept
