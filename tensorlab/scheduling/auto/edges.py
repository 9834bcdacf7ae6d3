"""Cuts the ends off a row whose elements are tested for their place, as those of a padded array are."""

from __future__ import annotations

from tensorlab.loops import Choice, Loop
from tensorlab.loops.facts import constraints_of
from tensorlab.loops.statements import parts_in
from tensorlab.scheduling.auto.estimates import is_innermost, iterations
from tensorlab.scheduling.plans import Plan
from tensorlab.scheduling.steps import splitting

_LONG = 64
"""In a shorter row, the ends would cost more than the tests."""


def separate_edges(plan: Plan) -> Plan:
    for label in plan.draft.loops:
        loop = plan.draft.loops.get(label)
        if loop and not loop.marks and is_innermost(loop) and (loop.trip_count or 0) >= _LONG and _tests_place(loop):
            cut = plan.then(splitting.separate_tail, label, choices=True)
            middle = cut.draft.loops.get(label) if cut.draft is not plan.draft else None
            plan = cut if middle and 2 * iterations(cut.draft, middle) > iterations(plan.draft, loop) else plan
    return plan


def _tests_place(loop: Loop) -> bool:
    tests = [part.condition for part in parts_in(loop.body) if isinstance(part, Choice)]
    slacks = [each.expr for test in tests for each in constraints_of(test)[0] if not each.is_equality]
    return any(loop.variable in each.values and not each.reads for each in slacks)
