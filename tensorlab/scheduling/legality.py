"""Refusing a step because of a dependence, with two iterations that show it."""

from __future__ import annotations

from tensorlab.dialects.loop.dialect import PARALLEL, VECTORIZE
from tensorlab.ir import ScheduleError
from tensorlab.loops import Loop
from tensorlab.loops.polyhedral import Dependence, is_ordered
from tensorlab.loops.polyhedral.dependences import Pair
from tensorlab.loops.polyhedral.model import Carriers, Times
from tensorlab.scheduling.draft import Draft


def broken(dependence: Dependence, consequence: str, pair: Pair | None = None) -> ScheduleError:
    kind = dependence.kind.replace(" ", "-")
    message = f"it would break a {kind} dependence on '{dependence.buffer}': {dependence.describe(pair)}. {consequence}"
    return ScheduleError(message, dependence.target.statement.location)


def require_order(draft: Draft, sources: Times, targets: Times, carriers: Carriers) -> None:
    """Refuses to run these statements at these times, if that reverses a dependence from one of them to another."""
    if found := draft.model.reversal(sources, targets, carriers):
        raise broken(found[0], "The second would come first.", found[1])


def carried_dependence(draft: Draft, loop: Loop, reductions: bool = True) -> Dependence | None:
    """One that keeps the loop's iterations from running at once. If `reductions` are allowed, those do not."""
    return next(draft.model.carried_by(loop, is_ordered if reductions else None), None)


def require_independent(draft: Draft, loop: Loop, reductions: bool = True) -> None:
    if found := carried_dependence(draft, loop, reductions):
        subscripts = [*(found.source.indices or ()), *(found.target.indices or ())]
        hint = f" If the data rule that out, promise it with no_deps=['{found.buffer}']."
        consequence = f"These are different iterations of '{loop.label}', which would run at once."
        raise broken(found, consequence + hint * any(each.reads for each in subscripts))


def require_marks_hold(before: Draft, after: Draft) -> None:
    """A step may not leave a dependence on a loop that is marked to run its iterations at once."""
    for loop in after.changed_loops(before):
        if PARALLEL in loop.marks or VECTORIZE in loop.marks:
            require_independent(after, loop)
