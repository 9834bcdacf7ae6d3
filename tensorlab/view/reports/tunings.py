"""The view of a search: its space as a map of times, and its finalists."""

from __future__ import annotations

import math
from collections import Counter

from tensorlab.ir import counted
from tensorlab.timing.results import duration, times
from tensorlab.timing.tuning import Candidate, Tuning, spelled
from tensorlab.view import markup
from tensorlab.view.palette import CHANGES, MUTED, WASH, translucent
from tensorlab.view.reports.base import View, view_of
from tensorlab.view.reports.timings import chart_html

_MOST_REASONS = 5
_CELL = "margin:1px -16px 1px 0;padding:3px 10px;min-width:64px;text-align:center;border-radius:4px"


@view_of.register(Tuning)
class TuningView(View):
    def __init__(self, tuning: Tuning) -> None:
        self.tuning = tuning

    def _summary(self) -> str:
        counts = sorted(Counter(each.status for each in self.tuning.candidates).items(), reverse=True)
        return f"{counted(len(self.tuning.candidates), 'candidate')}: {', '.join(f'{n} {x}' for x, n in counts)}."

    def _reasons(self) -> list[str]:
        firsts: dict[str, Candidate] = {}
        for each in self.tuning.candidates:
            firsts.setdefault(each.reason.partition("\n")[0], each)
        return [f"{each.name} ({each.status}): {reason}" for reason, each in firsts.items() if reason][:_MOST_REASONS]

    def text(self) -> str:
        return "\n".join([f"Tuned {', '.join(self.tuning.space)}. {self._summary()}", *self._reasons()])

    def html(self) -> str:
        tuning, verdict = self.tuning, ""
        if tuning.finalists:
            sentence = tuning.speed.sentence() if tuning.speed else f"Interrupted. So far, {tuning.winner.name} leads."
            verdict = markup.div("margin:2px 0 6px 0;font-weight:600", markup.escape(sentence))
        caption = (
            f"Each cell has a call's time in the first round, and its speed-up over the baseline's"
            f" {duration(tuning.baseline_seconds)}. The greener, the faster. The winner is outlined."
        )
        return (
            markup.heading("Tuning", markup.muted(self._summary()))
            + verdict
            + markup.scrolling(self._map(), 420)
            + markup.note(caption)
            + "".join(map(markup.note, self._reasons()))
            + (markup.div("margin-top:8px", "The fastest, timed again side by side:") if tuning.timings else "")
            + (chart_html(tuning.timings) if tuning.timings else "")
        )

    def _map(self) -> str:
        """A column for each value of the last parameter, and a row for each choice of the others."""
        *others, last = self.tuning.space
        values, candidates = self.tuning.space[last], self.tuning.candidates
        timed = [each.seconds for each in candidates if each.status == "timed"] or [1.0]
        heads = [markup.div(f"{_CELL};color:{MUTED}", markup.escape(f"{last}={spelled(each)}")) for each in values]
        rows = [["" for _ in others] + heads]
        for at in range(0, len(candidates), len(values)):
            titles = [markup.muted(f"{name}={spelled(candidates[at].parameters[name])}") for name in others]
            rows.append(
                titles + [self._cell(each, min(timed), max(timed)) for each in candidates[at : at + len(values)]]
            )
        return markup.table(rows)

    def _cell(self, candidate: Candidate, fastest: float, slowest: float) -> str:
        if candidate.status != "timed":
            return markup.div(f"{_CELL};color:{MUTED};background-color:{WASH}", candidate.status)
        # The scale spans a factor of two at least, so that noise does not look like a difference.
        share = 1 - math.log(candidate.seconds / fastest) / math.log(max(slowest / fastest, 2))
        style = f"{_CELL};background-color:{translucent(CHANGES['added'].line, round(0.06 + 0.5 * share, 2))}"
        style += ";font-weight:600;outline:2px solid;outline-offset:-2px" * (candidate is self.tuning.winner)
        speedup = times(self.tuning.baseline_seconds / candidate.seconds)
        return markup.div(style, markup.escape(f"{duration(candidate.seconds)} · {speedup}"))
