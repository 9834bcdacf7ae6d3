"""The chart of a function's live memory, op by op."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.analysis.lifetimes import Lifetimes, Moment, amount
from tensorlab.view import markup
from tensorlab.view.graph.groups import title_of
from tensorlab.view.graph.picture import Picture
from tensorlab.view.palette import KINDS, MUTED, kind_of
from tensorlab.view.reports import charts
from tensorlab.view.reports.base import View, view_of
from tensorlab.view.reports.programs import ProgramView

_LEFT, _TOP, _WIDTH, _HEIGHT = 64, 22, 660, 170
_MOST_BARS, _MOST_LABELS, _LABEL_WIDTH, _WIDEST_BAR = 330, 55, 24, 44
_ARGUMENTS = "#c9ced6"


@view_of.register(Lifetimes)
class LifetimesView(View):
    def __init__(self, lifetimes: Lifetimes) -> None:
        self.lifetimes = lifetimes
        self.highest = max(lifetimes.moments, key=lambda moment: moment.live)

    def picture(self) -> Picture:
        return ProgramView(self.lifetimes.function).picture()

    def text(self) -> str:
        lifetimes = self.lifetimes
        saved = f", and fusion saves {amount(lifetimes.saved)}" if lifetimes.saved else ""
        return (
            f"At most {amount(lifetimes.peak)} is live, at {_label(self.highest)}."
            f" The ops read and write {amount(lifetimes.traffic)}{saved}."
        )

    def html(self) -> str:
        return (
            markup.heading(f"Live memory of @{self.lifetimes.function.symbol}", markup.muted(self.text()))
            + markup.image("The live memory at each op", self._chart())
            + markup.note(
                "Each bar is an op, in program order and in its diagram's colour. The grey part is arguments."
            )
        )

    def _chart(self) -> str:
        moments, ticks = _thinned(self.lifetimes.moments), charts.round_ticks(max(self.lifetimes.peak, 6))
        step, scale, bottom = min(_WIDTH / len(moments), _WIDEST_BAR), _HEIGHT / ticks[-1], _TOP + _HEIGHT
        has_labels, parts = len(self.lifetimes.moments) <= _MOST_LABELS, []
        for tick in ticks:
            y = bottom - tick * scale
            parts.append(f'<path d="M{_LEFT} {y:.1f}h{step * len(moments):.0f}" stroke="{MUTED}" opacity="0.3"/>')
            parts.append(f'<text x="{_LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{amount(tick)}</text>')
        for at, moment in enumerate(moments):
            left, middle = _LEFT + at * step, _LEFT + (at + 0.5) * step
            for size, colour in (moment.live, KINDS[kind_of(moment.op)].line), (moment.arguments, _ARGUMENTS):
                box = f'y="{bottom - size * scale:.1f}" width="{0.88 * step:.1f}" height="{size * scale:.1f}"'
                parts.append(f'<rect x="{left + 0.06 * step:.1f}" {box} fill="{colour}"/>')
            if has_labels:
                place = f"translate({middle + 3:.1f} {bottom + 8}) rotate(-50)"
                title = charts.label(title_of(moment.op), _LABEL_WIDTH)
                parts.append(f'<text transform="{place}" text-anchor="end">{title}</text>')
            if moment is self.highest:
                place = f'x="{middle:.1f}" y="{bottom - moment.live * scale - 5:.1f}"'
                parts.append(f'<text {place} text-anchor="middle" font-weight="bold">{amount(moment.live)}</text>')
        return charts.svg(parts, _LEFT + step * len(moments) + 30, bottom + (118 if has_labels else 8), font_size=11)


def _thinned(moments: Sequence[Moment]) -> list[Moment]:
    """In a long function, the highest of each few ops stands for them, so that no peak is lost."""
    each = -(-len(moments) // _MOST_BARS)
    return [max(moments[at : at + each], key=lambda moment: moment.live) for at in range(0, len(moments), each)]


def _label(moment: Moment) -> str:
    op = moment.op
    return f"%{op.results[0].name} = {op.name}" if op.results and op.results[0].is_named else op.name
