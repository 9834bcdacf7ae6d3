"""Heuristics for loops that all carry dependences: a stencil's steps, sweeps in place, and tables of subproblems."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress

from tensorlab.analysis.processor import thread_count
from tensorlab.dialects.loop.dialect import PARALLEL
from tensorlab.ir import FloatType, ScheduleError
from tensorlab.loops import Buffer, Declare, Effect, Loop, While, declared_in
from tensorlab.loops.costs import size_in_bytes
from tensorlab.loops.polyhedral import is_flow
from tensorlab.loops.statements import loops_in
from tensorlab.scheduling import pluto
from tensorlab.scheduling.auto.estimates import WORTH_THREADS, elements, is_innermost, iterations, suits_threads, work
from tensorlab.scheduling.draft import Draft, label_of
from tensorlab.scheduling.legality import carried_dependence
from tensorlab.scheduling.plans import Plan
from tensorlab.scheduling.steps import distribution, inlining, ordering, splitting, storage, waves

_STRIP = 16
"""How many rows run side by side, each a little behind the one above."""
_MAX_STATEMENTS = 64
"""All pairs of a loop's accesses are looked at, so this keeps the heuristics linear."""
_MAX_FUSED = 4
_REUSE = 8
"""The work for each byte that pays for passing a table from one processor's cache to another's."""
_MAX_TABLE_BYTES = 256 << 20
"""A table that is stored by diagonals takes up to twice the memory."""
_CACHE_BYTES = 32 << 10, 512 << 10
"""What a tile should fit in: the first-level cache if its rows are single elements, and otherwise the second."""


def skew(plan: Plan) -> Plan:
    """Goes through rows by diagonals, whose elements need not wait for each other as those of a row must."""
    for label in plan.draft.loops:
        if (rows := plan.draft.loops.get(label)) and _is_sweep(plan.draft, rows):
            with suppress(ScheduleError):
                flat = _with_one_loop(plan, label)
                if lag := _lag(flat.draft, band := pluto.band_at(flat.draft, label, 2)):
                    plan = (lag == 1 and _by_diagonals(flat, band)) or _in_strips(flat, band, lag) or plan
    return plan


def _is_sweep(draft: Draft, rows: Loop) -> bool:
    """Whether it carries a dependence, and has nothing in it but flat loops, of which one does too."""
    body = [each for each in rows.body if not isinstance(each, Declare)]
    loops = loops_in(body)
    if not _is_plain(rows) or not 0 < len(loops) == len(body) <= _MAX_FUSED or loops != loops_in(rows.inner):
        return False
    is_long = all(iterations(draft, each) >= 2 * _STRIP and not each.marks for each in (rows, *loops))
    return is_long and any(_is_recurrence(draft, each) for each in loops) and bool(carried_dependence(draft, rows))


def _is_recurrence(draft: Draft, loop: Loop) -> bool:
    """Whether iterations need those a fixed distance before them, and not just a pivot."""
    return any(each.buffer.shape and each.distance(loop) for each in draft.model.carried_by(loop, is_flow))


def _is_plain(loop: Loop) -> bool:
    is_small = len(loop.inner) <= _MAX_STATEMENTS
    return is_small and not loop.marks and not any(isinstance(each, Effect | While) for each in loop.inner)


def _with_one_loop(plan: Plan, label: str) -> Plan:
    first, *others = map(label_of, loops_in(plan.draft.loop(label).body))
    for other in others:
        plan = pluto.fused(plan, first, other)
    return plan.then(inlining.drop_temporaries) if len(plan.draft.loop(label).body) > 1 else plan


def _lag(draft: Draft, band: Sequence[Loop]) -> int:
    """How far each row must run behind the one above, or 0 if no distance will do."""
    (hyperplanes,) = pluto.hyperplanes_of(draft, [band])
    if len(hyperplanes) < 2:
        return 0
    # Each dependence advances along one of the two, and so along their sum.
    down, along = map(sum, zip(*[each.coefficients for each in hyperplanes], strict=True))
    return max(down, 0) if along == 1 else 0


def _in_strips(plan: Plan, band: Sequence[Loop], lag: int) -> Plan | None:
    """Integers take no longer to compute than to pass from one row to the next, so only floats gain."""
    if not any(isinstance(each.element, FloatType) and each.shape for each in band[0].writes):
        return None
    cut = plan.then(splitting.split, label_of(band[0]), _STRIP)
    inner = [cut.draft.halves(plan.draft)[1], label_of(band[1])]
    return cut.then(ordering.permute, inner, ordering.Remapping.of(lambda i, j: (lag * i + j, i), inner))


def _by_diagonals(plan: Plan, band: Sequence[Loop]) -> Plan | None:
    """If the sweep fills local tables, they are stored by diagonals, so that each diagonal can take the lanes."""
    draft = plan.draft
    tables = {each for each in band[0].writes - declared_in(band[0].body) if each.shape}
    if not all(len(each.shape) == 2 and size_in_bytes(each) <= _MAX_TABLE_BYTES for each in tables):
        return None
    if any(x.buffer not in tables and all(loop.variable in x.values for loop in band) for x in elements(band[0])):
        return None  # Another matrix would be read by diagonals too.
    # Every nest that goes through a whole table must turn with it.
    nests: dict[tuple[str, ...], None] = {}
    for access in draft.model.touching(tables):
        subscripts = access.indices or ()
        moving = [x for x in loops_in(access.site.loops) if any(x.variable in at.values for at in subscripts)]
        if len(moving) > 1:
            if len(moving) > 2 or any((at - x.var).values for at, x in zip(subscripts, moving, strict=True)):
                return None
            nests[*map(label_of, moving)] = None
    short = int(iterations(draft, band[1]) <= iterations(draft, band[0]))
    with suppress(ScheduleError):
        for name in [name for name, buffer in draft.arrays.items() if buffer in tables]:
            plan = plan.then(storage.var_skew, name, 1 - short, by=short)
            plan = plan if short else plan.then(storage.var_reorder, name, [1, 0])
        for labels in map(list, nests):
            diagonals = ordering.Remapping.of(lambda *at: (at[0] + at[1], at[short]), labels)
            plan = plan.then(ordering.permute, labels, diagonals)
        return plan
    return None


def tile_in_waves(plan: Plan) -> Plan:
    """Tiles the outermost loop that it can, so that threads meet once for a wave of tiles and keep their data near."""
    for label in plan.draft.loops:
        if (time := plan.draft.loops.get(label)) and _is_time(plan.draft, time):
            with suppress(ScheduleError):
                plan = _in_waves(plan, time) or plan
    return plan


def _is_time(draft: Draft, time: Loop) -> bool:
    """Whether it is an outer loop with much work that must run in order, as a stencil's time steps must."""
    if is_innermost(time) or not _is_plain(time):
        return False
    if iterations(draft, time) < 4 or work(draft, time) < 16 * WORTH_THREADS:
        return False
    around = loops_in(draft.around(time))
    if any(PARALLEL in each.marks for each in (*around, *loops_in(time.inner))):
        return False
    return all(carried_dependence(draft, each) for each in (*around, time))


def _in_waves(plan: Plan, time: Loop) -> Plan | None:
    draft, nests = plan.draft, waves.nests_of(time)
    step_work = sum(work(draft, each) for each in time.body)
    if not nests or sum(work(draft, each) for each in nests) < 0.8 * step_work:
        return None
    rows = max(iterations(draft, each) for each in nests)
    if not any(carried_dependence(draft, each) for each in nests):
        plan = _with_edges_apart(plan, [each for each in loops_in(time.body) if each not in nests])
        size = _diamond_size(plan.draft, plan.draft.loop(time.label), rows, step_work / rows)
        return plan.then(waves.diamond, label_of(time), size) if size else None
    inside = [loop for each in nests for loop in loops_in(each.inner)]
    if work(draft, time) < _REUSE * sum(map(size_in_bytes, time.writes)):
        return None
    if rows < 4 * thread_count() or any(suits_threads(draft, each) for each in inside):
        return None
    width = -(-rows // (4 * thread_count()))
    height = max(1, round(WORTH_THREADS / (width * step_work / rows)))
    is_worthwhile = iterations(draft, time) >= 4 * height and waves.tiling_of(draft, time, is_diamond=False)
    return plan.then(waves.wavefront, label_of(time), [height, width]) if is_worthwhile else None


def _with_edges_apart(plan: Plan, edges: Sequence[Loop]) -> Plan:
    """One loop that sets both the first row and the last would have to be in two tiles."""
    for loop in edges:
        for statement in reversed([each for each in loop.body if each.label][1:]):
            plan = plan.then(distribution.fission, label_of(loop), before=label_of(statement))
    return plan


def _diamond_size(draft: Draft, time: Loop, rows: int, row_work: float) -> int | None:
    """Two for each thread, or more so that each fits the cache. It must last some steps, and be worth a thread."""
    nests = waves.nests_of(time)
    if not all(time.is_invariant(bound) for each in nests for bound in each.expressions):
        return None
    if any(x.buffer in time.writes and time.variable in x.values for x in elements(time)):
        return None  # Each step fills a new row, so there is nothing to keep in the cache.
    if not (tiling := waves.tiling_of(draft, time, is_diamond=True)):
        return None
    row_bytes = sum(_row_bytes(draft, nests).values())
    fitting = _CACHE_BYTES[not all(map(is_innermost, nests))] // max(row_bytes, 1)
    size = min(max(fitting, 8 * tiling.slope), -(-rows // (2 * thread_count())))
    is_worthwhile = size >= 4 * tiling.slope and size * size / (2 * tiling.slope) * row_work >= WORTH_THREADS / 2
    return size if is_worthwhile else None


def _row_bytes(draft: Draft, nests: list[Loop]) -> dict[Buffer, int]:
    """How much of each array a row touches."""
    return {
        element.buffer: element.buffer.element.dtype.itemsize
        * math.prod(iterations(draft, x) for x in loops_in(nest.inner) if x.variable in element.values)
        for nest in sorted(nests, key=lambda each: work(draft, each))
        for element in elements(nest)
        if nest.variable in element.values
    }
