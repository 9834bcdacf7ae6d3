"""Refusing a step because of a dependence, with two iterations that show it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from tensorlab.dialects.loop.dialect import PARALLEL, VECTORIZE
from tensorlab.ir import ScheduleError
from tensorlab.loops import Expr, Loop
from tensorlab.loops.polyhedral import Access, Dependence, Iteration
from tensorlab.scheduling.draft import Draft

Time = Callable[[Access], Sequence[Expr | int]]
"""When an access would run after a step. Times are compared lexicographically."""


def broken(
    dependence: Dependence, consequence: str, pair: tuple[Iteration, Iteration] | None = None, hint: str = ""
) -> ScheduleError:
    kind = dependence.kind.replace(" ", "-")
    message = f"it would break a {kind} dependence on '{dependence.buffer}': {dependence.describe(pair)}. {consequence}"
    return ScheduleError(message + hint, dependence.target.statement.location)


def refuse_any(dependences: Iterable[Dependence]) -> None:
    """For dependences whose two ends would all change places."""
    for dependence in dependences:
        if not dependence.commutes:
            raise broken(dependence, "The second would come first.")


def require_order(dependences: Iterable[Dependence], time: Time) -> None:
    for each in dependences:
        if not each.commutes:
            times = time(each.source), time(each.target)
            length = min(map(len, times))
            if pair := each.reversed_by(times[0][:length], times[1][:length]):
                raise broken(each, "The second would come first.", pair)


def obstacle(draft: Draft, loop: Loop, reductions: bool = True) -> Dependence | None:
    """A dependence that keeps the loop's trips from running at once."""
    return next((each for each in draft.dependences.carried_by(loop) if not (reductions and each.commutes)), None)


def require_independent(draft: Draft, loop: Loop, reductions: bool = True) -> None:
    if found := obstacle(draft, loop, reductions):
        subscripts = [*(found.source.indices or ()), *(found.target.indices or ())]
        hint = f" If the data rule that out, promise it with no_deps=['{found.buffer}']."
        consequence = f"These are different trips of '{loop.label}', which would run at once."
        raise broken(found, consequence, hint=hint * any(each.reads for each in subscripts))


def require_marks_hold(before: Draft, after: Draft) -> None:
    """A step may not leave a dependence on a loop that is marked to run its trips at once."""
    for label, loop in after.loops.items():
        if (PARALLEL in loop.marks or VECTORIZE in loop.marks) and loop is not before.loops.get(label):
            require_independent(after, loop)
