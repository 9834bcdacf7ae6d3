"""Steps that regroup a loop's iterations and keep their order, so that no dependence can forbid them."""

from __future__ import annotations

from collections.abc import Iterator

from tensorlab.dialects.loop.dialect import PARALLEL, UNROLL, VECTORIZE
from tensorlab.ir import ScheduleError
from tensorlab.loops import Body, Choice, Expr, Facts, If, Loop, Statement, as_expr
from tensorlab.loops.arithmetic import MAX, MIN, alternatives, ceildiv, floordiv, maximum, minimum, mod, solved, times
from tensorlab.loops.bounds import extreme
from tensorlab.loops.exactness import with_safe_length
from tensorlab.loops.facts import constraints_of
from tensorlab.loops.rewriting import Copier
from tensorlab.loops.statements import writes_of
from tensorlab.scheduling.draft import Draft, copied, derived, label_of, unmarked, whole_number
from tensorlab.scheduling.ranges import (
    ONE,
    ZERO,
    from_zero,
    hazards,
    linearised,
    natural,
    parts_of,
    sums_in,
    tightened,
    unit_stepped,
)
from tensorlab.scheduling.steps.distribution import perfect_nest


def split(draft: Draft, loop: str, factor: int | None = None, *, nparts: int | None = None, shift: int = 0) -> Draft:
    """Splits the loop `i` into `i_outer` around `i_inner`. The last tile is shorter if it must be.

    If the loop's start depends on an outer loop, as it does after skewing, tiles begin at multiples of the factor, so
    that they line up.

    Args:
        factor: The number of iterations of the inner loop.
        nparts: Instead of a factor, the number of iterations of the outer loop.
        shift: Makes the first tile shorter by this many iterations.
    """
    old, shift = draft.loop(loop), whole_number(shift, "shift", 0)
    if (factor is None) == (nparts is None):
        raise ScheduleError("give either a factor or nparts=.")
    facts = draft.facts(old)
    is_aligned = nparts is None and old.step is ONE and bool(old.start.values & facts.counters) and not old.start.reads
    whole = old if is_aligned else from_zero(with_safe_length(old, facts))
    if nparts is None:
        most = whole_number(factor, "the factor")
        size = as_expr(most if is_aligned else max(1, min(most, (whole.stop + shift).number or most)))
        count = parts_of(whole.stop + shift, size)
    else:
        count = as_expr(whole_number(nparts, "nparts"))
        size = ceildiv(whole.stop + shift, count)
    outer, inner = unmarked(derived(whole, "outer"), VECTORIZE, UNROLL), unmarked(derived(whole, "inner"), PARALLEL)
    starts = [floordiv(each + shift, size) for each in alternatives(whole.start, MAX)] if is_aligned else [ZERO]
    outer = outer.replace(start=maximum(*starts), stop=count)
    first = times(outer.var, size) - shift
    inner = inner.replace(
        start=maximum(0, whole.start - first) if shift or is_aligned else ZERO,
        stop=minimum(size, whole.stop - first),
        body=Copier({whole.var: first + inner.var}).body(whole.body),
    )
    return draft.replaced(old, [outer.replace(body=(tightened(inner, facts.inside(outer)),))], simplified=True)


def merge(draft: Draft, outer: str, inner: str) -> Draft:
    """Makes `i` and the loop `j` directly inside it into one loop, `i_j`. Their marks are dropped.

    The length of `j` must not depend on `i`. Statements between the two loops are treated as in `reorder`.
    """
    if draft.loop(inner) in draft.siblings(draft.loop(outer)) and inner != outer:
        raise ScheduleError(f"'{inner}' is beside '{outer}', and not inside it. fuse joins such loops.")
    draft, band = perfect_nest(draft, [outer, inner])
    if band != [draft.loop(outer), draft.loop(inner)]:
        raise ScheduleError(f"'{inner}' is not the next loop inside '{outer}'.", band[0].location)
    first = from_zero(with_safe_length(band[0], facts := draft.facts(band[0])))
    assert isinstance(first.body[0], Loop)
    second = from_zero(with_safe_length(first.body[0], facts.inside(first)))
    if first.variable in second.stop.values:
        raise ScheduleError(f"the length of '{inner}', {second.stop}, depends on '{outer}'.", second.location)
    merged, width = derived(first, second.variable.name or "loop"), natural(second.stop, facts)
    body = Copier({first.var: floordiv(merged.var, width), second.var: mod(merged.var, width)}).body(second.body)
    merged = merged.replace(stop=times(natural(first.stop, facts), width), body=body, marks={}, no_deps=())
    return draft.replaced(band[0], [merged.replace(label=f"{first.label}_{second.label}")], simplified=True)


def separate_tail(draft: Draft, loop: str | None = None, *, choices: bool = False) -> Draft:
    """Cuts the first and last iterations off a loop, so that the others need no `if` and have no short tile.

    The parts that are cut off `i` are `i_head` and `i_tail`, unless they are a single iteration.

    Args:
        loop: By default, every loop.
        choices: Whether to remove the test of an `a if test else b` too.
    """
    for label in list(draft.loops) if loop is None else [label_of(draft.loop(loop))]:
        if old := draft.loops.get(label):
            whole = unit_stepped(old)
            wanted = [
                each for edge in _edges(whole.body, [], whole, choices) for each in linearised(edge, whole.var.values)
            ]
            safe = [each for each in wanted if not each.reads and hazards([each]) <= hazards(whole.expressions)]
            bounds = [found for each in safe if (found := solved(each, whole.var))]
            bounds = [(scale, bound) for scale, bound in bounds if _can_bound(bound, whole, draft.facts(old))]
            start = maximum(whole.start, *[bound for scale, bound in bounds if scale > 0])
            stop = minimum(whole.stop, *[bound for scale, bound in bounds if scale < 0])
            draft = _in_three(draft, old, whole, start, stop) if bounds else draft
    return draft


def _can_bound(bound: Expr, loop: Loop, facts: Facts) -> bool:
    """`i <= m` is no `i < m + 1` if `m` may be the greatest integer. The loop's own limits are not that large."""
    own = loop.start.values | loop.stop.values | facts.counters
    return bound.values <= own or all(map(facts.fits, sums_in(bound)))


def _edges(body: Body, inside: list[Loop], loop: Loop, choices: bool) -> Iterator[Expr]:
    """What must not be negative for each guard in the body to hold, and for each tile in it to be whole."""
    for statement in body:
        tests = [part.condition for part in (statement, *statement.parts * choices) if isinstance(part, If | Choice)]
        wanted = [each.expr for test in tests for each in constraints_of(test)[0] if not each.is_equality]
        if isinstance(statement, Loop):
            for bound, name, sign in (statement.start, MAX, -1), (statement.stop, MIN, 1):
                usual, *others = sorted(alternatives(bound, name), key=lambda each: loop.variable in each.values)
                wanted += [(other - usual) * sign for other in others]
        yield from (worst for each in wanted if (worst := extreme(each, inside, -1)))
        for inner in statement.bodies:
            yield from _edges(inner, [*inside, statement] if isinstance(statement, Loop) else inside, loop, choices)


def peel(draft: Draft, loop: str, at: int | str) -> Draft:
    """Takes out the iteration in which the loop's variable equals `at`: a number, or an outer loop's variable.

    The iterations of `i` before it become `i_head`, and those after it `i_tail`. The loop's step must be 1.
    """
    old = draft.loop(loop)
    if isinstance(at, str) and draft.loop(at) not in draft.around(old):
        raise ScheduleError(f"'{at}' is not around '{loop}'.", old.location)
    if old.step.number != 1:
        raise ScheduleError(f"'{loop}' has the step {old.step}, and only a loop with the step 1 can be peeled.")
    value = draft.loop(at).var if isinstance(at, str) else as_expr(whole_number(at, "at", -(1 << 30)))
    return _in_three(draft, old, old, maximum(old.start, value), minimum(old.stop, value + 1))


def part_of(loop: Loop, suffix: str, start: Expr, stop: Expr) -> Loop:
    """A copy for some of the iterations."""
    new = derived(loop, suffix)
    return new.replace(start=start, stop=stop, body=copied(loop.body, Copier({loop.var: new.var}, fresh=True)))


def _in_three(draft: Draft, old: Loop, loop: Loop, start: Expr, stop: Expr) -> Draft:
    head = part_of(loop, "head", loop.start, minimum(loop.stop, start))
    tail = part_of(loop, "tail", maximum(start, stop), loop.stop)
    pieces: list[Statement] = []
    for piece in head, loop.replace(start=start, stop=stop), tail:
        piece = tightened(piece, draft.facts(old))
        pieces += Copier({piece.var: piece.start}).body(piece.body) if piece.trip_count == 1 else [piece]
    return draft.replaced(old, _tightened(tuple(pieces), draft.facts(old)), simplified=True)


def _tightened(body: Body, facts: Facts) -> Body:
    facts = facts.despite(writes_of(body))
    return tuple(facts.descend(tightened(x, facts) if isinstance(x, Loop) else x, _tightened) for x in body)
