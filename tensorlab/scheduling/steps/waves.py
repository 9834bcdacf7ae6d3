"""Steps that tile a loop together with the loops in its body, so that whole waves of tiles can run at once.

The loop is called time, and those in its body rows. Two hyperplanes that no dependence crosses backwards cut the plane
of time and rows into tiles. A tile at `(p, q)` then needs only those with a smaller `p + q`, which is its wave.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tensorlab.dialects.loop.dialect import PARALLEL, UNROLL, VECTORIZE
from tensorlab.ir import UNIT, ScheduleError
from tensorlab.loops import Buffer, Expr, If, Loop, Statement, as_expr, declared_in
from tensorlab.loops.arithmetic import all_of, compare, is_speculatable, maximum, minimum, solved
from tensorlab.loops.building import counter, nested
from tensorlab.loops.polyhedral import Dependence
from tensorlab.loops.polyhedral.hyperplanes import Problem, edges_of
from tensorlab.loops.simplifying import simplify_expr
from tensorlab.loops.statements import elements_in, loops_in
from tensorlab.scheduling.draft import Draft, derived, unmarked, whole_number
from tensorlab.scheduling.legality import broken
from tensorlab.scheduling.ranges import ONE, bounded, inequalities, require_unit_step, tightened
from tensorlab.scheduling.steps.distribution import with_locals_outside

MAX_SLOPE = 32


def wavefront(draft: Draft, loop: str, size: int | Sequence[int]) -> Draft:
    """Tiles `t` and the loops in its body into parallelograms. That suits an update in place, or a table.

    It finds the slope of the tiles and a shift for each nest in the body. The loop `t_wave` then goes through the
    diagonals of tiles, and `t_tile`, which is parallel, through the tiles of a diagonal. Edges are treated as in
    `diamond`.

    Args:
        size: The size of a tile along `t` and along the loops in its body, as in `(1, 64)`, or one size for both.
    """
    sizes = list(size) if isinstance(size, Sequence) else [size] * 2
    if len(sizes) != 2:
        raise ScheduleError(f"give one size, or one for '{loop}' and one for the loops in it, not {size!r}.")
    return _tiled(draft, loop, [whole_number(each, "a size") for each in sizes], is_diamond=False)


def diamond(draft: Draft, loop: str, size: int) -> Draft:
    """Tiles a stencil's time loop `t` and the loops in its body into diamonds that are `size` rows wide.

    A diamond takes its rows through many time steps while they are in the cache. The loop `t_wave` goes through the
    waves of diamonds, and `t_tile`, which is parallel, through the diamonds of a wave.

    The loops in the body must carry no dependence, and a time step may read only nearby rows. A statement that sets an
    edge, such as `a[0] = a[1]`, goes into the tile that holds its row. An edge that wraps around, such as
    `a[0] = a[-1]`, is refused.
    """
    return _tiled(draft, loop, [whole_number(size, "the size")] * 2, is_diamond=True)


class Tiling(NamedTuple):
    """A statement's row is its variable plus its shift. The hyperplanes are `slope * t + row`, and either `t` or,
    for diamonds, `slope * t - row + delay`."""

    slope: int
    shifts: Mapping[Statement, int]
    delays: Mapping[Statement, int]


def nests_of(time: Loop) -> list[Loop]:
    """The loops in its body that go through the rows, as the deepest do. Any other statement is taken for one row."""

    def axes(loop: Loop) -> set[tuple[Buffer, int]]:
        return {
            (x.buffer, n)
            for x in elements_in(loop.body)
            for n, at in enumerate(x.indices)
            if loop.variable in at.values
        }

    loops = [each for each in loops_in(time.body) if each.step is ONE and UNROLL not in each.marks]
    loops = [each for each in loops if _is_known_before(each, time)]
    deep = [each for each in loops if loops_in(each.inner)] or loops
    rows = set().union(*map(axes, deep))
    return [each for each in loops if each in deep or axes(each) & rows]


def _is_known_before(loop: Loop, time: Loop) -> bool:
    return all(is_speculatable(bound) and time.writes.isdisjoint(bound.reads) for bound in loop.expressions)


def tiling_of(draft: Draft, time: Loop, is_diamond: bool) -> Tiling | None:
    """The least slope that keeps the dependences, those between reductions too, if any does."""
    draft = with_locals_outside(draft, time)
    return _solved(time := draft.loop(time.label), _dependences(draft, time), is_diamond)


def _dependences(draft: Draft, time: Loop) -> list[Dependence]:
    return list(draft.model.dependences(time.body, time.body, [None, time, *nests_of(time)]))


def _refusal(draft: Draft, time: Loop, is_diamond: bool) -> ScheduleError:
    """Names the first dependence that no slope keeps together with those before it."""
    found = _dependences(draft, time)
    guilty = bisect_left(range(len(found)), True, key=lambda last: not _solved(time, found[: last + 1], is_diamond))
    return broken(found[guilty], f"With any slope up to {MAX_SLOPE}, a dependence would cross a tile backwards.")


def _solved(time: Loop, dependences: Sequence[Dependence], is_diamond: bool) -> Tiling | None:
    bands = {each: [time] for each in time.body} | {each: [time, each] for each in nests_of(time)}
    problem = Problem()
    slope, latest = problem.natural(), problem.natural()
    delays = {each: problem.natural() for each in bands}
    shifts = {each: problem.integer() for each in sorted(bands, key=lambda each: -len(bands[each]))}
    demands = [MAX_SLOPE - slope, slope - is_diamond, *(latest - each for each in delays.values())]
    for edge in edges_of(dependences, bands):
        ends = [len(bands[edge.source]), len(bands[edge.target])]
        shift, delay = (each[edge.target] - each[edge.source] for each in (shifts, delays))
        for direction, constant in [(ONE, shift), (-ONE, delay - shift)][: 1 + is_diamond]:
            demands += edge.keeping([slope, direction][: ends[0]], [slope, direction][: ends[1]], constant)
    values = problem.least(problem.where(demands), [slope, *shifts.values(), *delays.values()])
    if values is None:
        return None
    numbers = iter(values)
    return Tiling(next(numbers), dict(zip(shifts, numbers, strict=False)), dict(zip(delays, numbers, strict=True)))


def _tiled(draft: Draft, label: str, sizes: Sequence[int], is_diamond: bool) -> Draft:
    require_unit_step([draft.loop(label)])
    draft = with_locals_outside(draft, draft.loop(label))
    time, row = draft.loop(label), counter("row")
    if not (nests := nests_of(time)):
        raise ScheduleError(f"'{label}' has no loop in its body whose step is 1 and whose bounds are known before.")
    if not _is_known_before(time, time):
        raise ScheduleError(f"the bounds of '{label}' depend on data.", time.location)
    if not (tiling := tiling_of(draft, time, is_diamond)):
        raise _refusal(draft, time, is_diamond)
    slope, shifts, delays = tiling
    wave, tile = (derived(time, name).replace(marks={}, no_deps=()) for name in ("wave", "tile"))

    def in_tile(row: Expr, earliest: int, latest: int) -> list[Expr]:
        """What is not negative where a row is in the tile, for some delay in this range."""
        first, second = (wave.var - tile.var) * sizes[0], tile.var * sizes[1]
        rising, other = time.var * slope + row, time.var * slope - row if is_diamond else time.var
        ends = [other + latest - first, first + sizes[0] - 1 - other - earliest]
        return [*ends, rising - second, second + sizes[1] - 1 - rising]

    spans = [(x.start + shifts[x], x.stop + shifts[x]) for x in nests]
    spans += [(as_expr(shifts[x]), as_expr(shifts[x] + 1)) for x in time.body if x not in nests]
    facts, (starts, stops) = draft.facts(time), zip(*spans, strict=True)
    lowest, highest = (simplify_expr(x, facts.inside(time)) for x in (minimum(*starts), maximum(*stops)))
    rows = Loop(row.value, lowest, highest, ())
    domain = [*inequalities(time), *inequalities(rows), *in_tile(row, min(delays.values()), max(delays.values()))]
    wave, tile, steps, _ = bounded([wave, tile, time, rows], domain, facts)
    facts = facts.inside(wave).inside(tile).inside(steps)

    def clipped(each: Statement) -> Statement:
        if not isinstance(each, Loop) or each not in nests:
            tests = in_tile(as_expr(shifts[each]), delays[each], delays[each])
            return If(
                all_of(compare("sge", x, 0) for x in tests if not facts.proves(x)), (each,), location=each.location
            )
        limits = [solved(x, each.var) for x in in_tile(each.var + shifts[each], delays[each], delays[each])]
        start, stop = ([x[1] for x in limits if x and x[0] * sign > 0] for sign in (1, -1))
        each = each.replace(start=maximum(each.start, *start), stop=minimum(each.stop, *stop))
        return unmarked(tightened(each, facts), PARALLEL)

    # No two tiles of a wave touch one element, which spares the analysis and the backend from proving it again.
    written = [access.buffer for access in draft.model.inside(time.body) if access.writes and access.buffer.shape]
    apart = tuple(each for each in dict.fromkeys(written) if each not in declared_in(time.body))
    tile = tile.replace(marks={PARALLEL: UNIT}, no_deps=apart)
    return draft.replaced(
        time, nested([wave, tile, unmarked(steps, PARALLEL, UNROLL, VECTORIZE)], map(clipped, time.body))
    )
