"""Heuristics for any loop: walk along rows, join producers to their users, and use the lanes and the threads."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import partial

from tensorlab.dialects.loop.dialect import PARALLEL, UNROLL, VECTORIZE
from tensorlab.ir import ScheduleError
from tensorlab.loops import Declare, Effect, Loop, declared_in, walk
from tensorlab.loops.statements import parts_in
from tensorlab.scheduling.auto import estimates
from tensorlab.scheduling.auto.estimates import elements, is_in_row, is_innermost, iterations, jumps, work
from tensorlab.scheduling.draft import Draft, label_of
from tensorlab.scheduling.legality import obstacle
from tensorlab.scheduling.plans import Plan
from tensorlab.scheduling.ranges import loops_in
from tensorlab.scheduling.steps import distribution, marks, ordering, splitting

_SHORT = 4
"""A loop with no more iterations than this is unrolled, so that the one around it can take the lanes."""
_MAX_UNROLLED = 256
_WORTH_THREADS = 40_000
"""The work that pays for waking the threads."""
_ENOUGH_ITERATIONS = 8
"""With fewer iterations, threads would be idle, so a loop further in is better if it has the work."""


def _is_in_lanes(draft: Draft, loop: Loop) -> bool:
    return any(VECTORIZE in each.marks for each in (*loops_in(draft.around(loop)), loop))


def _is_scheduled(loop: Loop) -> bool:
    return any(VECTORIZE in each.marks or PARALLEL in each.marks for each in loops_in(walk([loop])))


def unroll(plan: Plan) -> Plan:
    for label in reversed(plan.draft.loops):
        loop = plan.draft.loop(label)
        size = math.prod(each.trip_count or 1 for each in loops_in(walk([loop]))) * len(list(walk(loop.body)))
        is_short = 1 <= (loop.trip_count or 0) <= _SHORT and size <= _MAX_UNROLLED
        if is_short and is_innermost(loop) and not loop.marks and loops_in(plan.draft.around(loop)):
            plan = plan.then(marks.unroll, label)
    return plan


def interchange(plan: Plan) -> Plan:
    """Makes innermost the loop along which the fewest accesses jump."""
    for label in plan.draft.loops:
        draft = plan.draft
        if (loop := draft.loops.get(label)) is None or loop.marks or not is_innermost(loop):
            continue
        nest, touched = [*estimates.loops_around(draft, loop), loop], elements(loop)
        better = [
            each
            for at, each in enumerate(nest)
            if jumps(touched, each) < jumps(touched, loop)
            and any(is_in_row(element, each) for element in touched)
            and iterations(draft, each) > _SHORT
            and not any(inner.marks or inner.start.reads or inner.stop.reads for inner in nest[at:])
        ]
        for best in sorted(better, key=lambda each: (jumps(touched, each), -nest.index(each))):
            with suppress(ScheduleError):
                plan = plan.then(ordering.reorder, *map(label_of, [*nest[nest.index(best) + 1 :], best]))
                break
    return plan


def fuse(plan: Plan) -> Plan:
    """Joins a loop to the next if that uses what it writes, unless the two then lose their independence."""
    for label in plan.draft.loops:
        while label in plan.draft.loops and (fused := _fused_with_next(plan, label)):
            plan = fused
    return plan


def _fused_with_next(plan: Plan, label: str) -> Plan | None:
    first = plan.draft.loop(label)
    body = plan.draft.siblings(first)
    second = next((each for each in body[body.index(first) + 1 :] if not isinstance(each, Declare)), None)
    if not isinstance(second, Loop) or first.writes.isdisjoint(second.touches):
        return None
    if is_innermost(first) != is_innermost(second) or first.marks or _is_scheduled(first) or _is_scheduled(second):
        return None
    with suppress(ScheduleError):
        fused = plan.then(distribution.fuse, label, label_of(second))
        if not obstacle(fused.draft, fused.draft.loop(label)):
            return fused
    return None


def vectorize(plan: Plan) -> Plan:
    for label in plan.draft.loops:
        if (loop := plan.draft.loops.get(label)) and _suits_lanes(plan.draft, loop):
            plan = _vectorized(plan, [label]) or _vectorized_in_parts(plan, loop) or plan
    return plan


def _suits_lanes(draft: Draft, loop: Loop) -> bool:
    if UNROLL in loop.marks or not is_innermost(loop) or _is_in_lanes(draft, loop) or iterations(draft, loop) < _SHORT:
        return False
    touched = elements(loop)
    if any(isinstance(each, Effect) and not each.has_trait("asserts") for each in walk(loop.body)):
        return False
    is_costly = any(map(estimates.is_math, parts_in(loop.body)))
    return is_costly or jumps(touched, loop) <= sum(is_in_row(element, loop) for element in touched)


def _vectorized(plan: Plan, labels: list[str]) -> Plan | None:
    """With as many of these loops in lanes as can be, if any can."""
    marked = plan
    for label in labels:
        if _suits_lanes(marked.draft, marked.draft.loop(label)):
            with suppress(ScheduleError):
                marked = marked.then(marks.vectorize, label)
    return None if marked is plan else marked


def _vectorized_in_parts(plan: Plan, loop: Loop) -> Plan | None:
    """Frees part of a loop from what it carries: by taking out a pivot's iteration, or by cutting off a recurrence."""
    label, found = label_of(loop), obstacle(plan.draft, loop)
    ends = [end.indices or () for end in (found.source, found.target)] if found else [(), ()]
    pairs = [{a, b} for a, b in zip(*ends, strict=False)]
    pivots = [each for each in loops_in(plan.draft.around(loop)) if {each.var, loop.var} in pairs]
    cuts = [label_of(each) for each in loop.body if not isinstance(each, Declare)][1:] * (len(loop.body) <= _SHORT)
    peels = [partial(plan.then, splitting.peel, label, label_of(each)) for each in pivots]
    for step in [*peels, *(partial(plan.then, distribution.fission, label, before=each) for each in cuts)]:
        with suppress(ScheduleError):
            cut = step()
            parts = [each for each in cut.draft.loops if each == label or each not in plan.draft.loops]
            if marked := _vectorized(cut, parts):
                return marked
    return None


def parallelize(plan: Plan) -> Plan:
    """Gives the threads the outermost loop of each nest that has enough work."""

    def visit(plan: Plan, label: str) -> Plan:
        draft, loop = plan.draft, plan.draft.loop(label)
        amount, count = work(draft, loop), iterations(draft, loop)
        if amount < _WORTH_THREADS or PARALLEL in loop.marks or UNROLL in loop.marks:
            return plan
        inner = [each for each in loops_in(walk(loop.body)) if loops_in(draft.around(each))[-1] is loop]
        for each in inner if count < _ENOUGH_ITERATIONS else ():
            is_the_bulk = work(draft, each) >= max(0.9 * amount / count, 4 * _WORTH_THREADS)
            is_better = is_the_bulk and iterations(draft, each) >= _ENOUGH_ITERATIONS
            if is_better and (deeper := visit(plan, label_of(each))) is not plan:
                return deeper
        if count > 1 and _suits_threads(draft, loop, amount):
            return plan.then(marks.parallelize, label)
        for each in inner:
            plan = visit(plan, label_of(each))
        return plan

    for label in [label for label, loop in plan.draft.loops.items() if not loops_in(plan.draft.around(loop))]:
        plan = visit(plan, label)
    return plan


def _suits_threads(draft: Draft, loop: Loop, amount: float) -> bool:
    """Each thread needs a copy of what the iterations reduce into together, so that must be small beside the work."""
    if obstacle(draft, loop) or any(PARALLEL in each.marks for each in loops_in(walk(loop.body))):
        return False
    shared = {each.buffer for each in draft.model.carried_by(loop)} - declared_in(loop.body)
    sizes = [math.prod(math.inf if size.number is None else size.number for size in each.shape) for each in shared]
    return shared.isdisjoint(loop.reads) and 16 * sum(sizes) < amount
