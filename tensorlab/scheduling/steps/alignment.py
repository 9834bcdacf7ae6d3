"""The step that gives two loops one range, so that they can be joined with one of them running behind."""

from __future__ import annotations

from tensorlab.ir import ScheduleError
from tensorlab.loops import Loop
from tensorlab.loops.arithmetic import maximum, minimum
from tensorlab.loops.simplifying import simplify
from tensorlab.scheduling.draft import Draft, whole_number
from tensorlab.scheduling.legality import require_order
from tensorlab.scheduling.ranges import require_unit_step
from tensorlab.scheduling.steps.distribution import neighbours
from tensorlab.scheduling.steps.splitting import part_of


def align(draft: Draft, first: str, second: str, shift: int = 0) -> Draft:
    """Trims two neighbouring loops to the same length, so that `fuse` runs the second `shift` iterations behind.

    The iterations that have no partner go before and after both, into `i_head` and `i_tail`. Both steps must be 1, and
    the fusion must be legal after the shift.
    """
    a, between, b = neighbours(draft, first, second)
    shift, facts = whole_number(shift, "shift", -(1 << 30)), draft.facts(a)
    require_unit_step([a, b])
    require_order(draft, {a: [a.var]}, {b: [b.var + shift]}, [None])
    start, stop = maximum(a.start, b.start + shift), minimum(a.stop, b.stop + shift)
    if facts.proves(start - stop):
        raise ScheduleError(f"with that shift, no iteration of '{second}' meets one of '{first}'.", b.location)
    lags: dict[Loop, int] = {a: 0, b: shift}
    heads = [part_of(x, "head", x.start, minimum(x.stop, start - lag)) for x, lag in lags.items()]
    middles = [x.replace(start=start - lag, stop=stop - lag) for x, lag in lags.items()]
    tails = [part_of(x, "tail", maximum(start, stop) - lag, x.stop) for x, lag in lags.items()]
    body, new = draft.siblings(a), (*between, *simplify(tuple(heads), facts), *middles, *simplify(tuple(tails), facts))
    return draft.with_siblings(a, (*body[: body.index(a)], *new, *body[body.index(b) + 1 :]))
