"""Heuristics for any loop: walk along rows, and use the lanes and the threads."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import partial

from tensorlab.dialects.loop.dialect import PARALLEL, UNROLL, VECTORIZE
from tensorlab.ir import ScheduleError
from tensorlab.loops import Declare, Effect, Loop, walk
from tensorlab.loops.costs import MAX_STRIDE, is_math
from tensorlab.loops.statements import loops_in, parts_in
from tensorlab.scheduling.auto import estimates
from tensorlab.scheduling.auto.estimates import elements, is_in_row, is_innermost, iterations, jumps, stride, work
from tensorlab.scheduling.draft import Draft, label_of
from tensorlab.scheduling.legality import carried_dependence
from tensorlab.scheduling.plans import Plan
from tensorlab.scheduling.steps import distribution, marks, ordering, splitting

_SHORT = 4
"""A loop with no more iterations than this is unrolled, so that the one around it can take the lanes."""
_MAX_UNROLLED = 256
_SIDE_BY_SIDE = 4
_ENOUGH_ITERATIONS = 8
"""With fewer iterations, threads would be idle, so a loop further in is better if it has the work."""


def _is_in_lanes(draft: Draft, loop: Loop) -> bool:
    return any(VECTORIZE in each.marks for each in (*loops_in(draft.around(loop)), loop))


def unroll(plan: Plan) -> Plan:
    for label in reversed(plan.draft.loops):
        loop = plan.draft.loop(label)
        size = math.prod(each.trip_count or 1 for each in loops_in(walk([loop]))) * len(list(walk(loop.body)))
        is_short = 1 <= (loop.trip_count or 0) <= _SHORT and size <= _MAX_UNROLLED
        if is_short and is_innermost(loop) and not loop.marks and loops_in(plan.draft.around(loop)):
            plan = plan.then(marks.unroll, label)
    return plan


def interchange(plan: Plan, may_cut: bool = True) -> Plan:
    """Makes innermost the loop along which the fewest accesses jump. To cross other statements, it must cut loops."""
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
            and (may_cut or all(len(outer.body) == 1 for outer in nest[at:-1]))
        ]
        for best in sorted(better, key=lambda each: (jumps(touched, each), -nest.index(each))):
            with suppress(ScheduleError):
                plan = plan.then(ordering.reorder, *map(label_of, [*nest[nest.index(best) + 1 :], best]))
                break
    return plan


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
    is_costly = any(map(is_math, parts_in(loop.body)))
    strides = [stride(element, loop) for element in touched]
    return is_costly or sum(each > MAX_STRIDE for each in strides) <= sum(0 < each <= MAX_STRIDE for each in strides)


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
    label, found = label_of(loop), carried_dependence(plan.draft, loop)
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


def interleave(plan: Plan) -> Plan:
    """Runs the recurrences of several rows side by side, since each step of one must wait for the step before."""
    for label in plan.draft.loops:
        draft = plan.draft
        if (loop := draft.loops.get(label)) is None or loop.marks or not is_innermost(loop):
            continue
        if not (around := estimates.loops_around(draft, loop)) or (rows := around[-1]).marks:
            continue
        is_steady = all(map(rows.is_invariant, loop.expressions)) and not any(x.bodies for x in loop.body)
        is_long = min(iterations(draft, rows), iterations(draft, loop)) >= 4 * _SIDE_BY_SIDE
        if not (is_steady and is_long and carried_dependence(draft, loop)):
            continue
        if not carried_dependence(draft, rows, reductions=False):
            with suppress(ScheduleError):
                cut = plan.then(splitting.split, label_of(rows), _SIDE_BY_SIDE)
                inner = cut.draft.halves(draft)[1]
                plan = cut.then(ordering.reorder, label, inner).then(marks.unroll, inner)
    return plan


def parallelize(plan: Plan) -> Plan:
    """Gives the threads the outermost loop of each nest that has enough work."""

    def visit(plan: Plan, label: str) -> Plan:
        draft, loop = plan.draft, plan.draft.loop(label)
        amount, count = work(draft, loop), iterations(draft, loop)
        if amount < estimates.WORTH_THREADS or PARALLEL in loop.marks or UNROLL in loop.marks:
            return plan
        inner = [each for each in loops_in(walk(loop.body)) if loops_in(draft.around(each))[-1] is loop]
        for each in inner if count < _ENOUGH_ITERATIONS else ():
            is_the_bulk = work(draft, each) >= max(0.9 * amount / count, 4 * estimates.WORTH_THREADS)
            is_better = is_the_bulk and iterations(draft, each) >= _ENOUGH_ITERATIONS
            if is_better and (deeper := visit(plan, label_of(each))) is not plan:
                return deeper
        if estimates.suits_threads(draft, loop):
            return plan.then(marks.parallelize, label)
        for each in inner:
            plan = visit(plan, label_of(each))
        return plan

    for label in [label for label, loop in plan.draft.loops.items() if not loops_in(plan.draft.around(loop))]:
        plan = visit(plan, label)
    return plan
