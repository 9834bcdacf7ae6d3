"""The chart of a function's live memory, op by op."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.analysis.lifetimes import Lifetimes, Moment, amount
from tensorlab.ir.scopes import scope_of, shared_path
from tensorlab.view import markup
from tensorlab.view.graph.groups import title_of
from tensorlab.view.graph.picture import Picture
from tensorlab.view.palette import KINDS, MUTED, kind_of, translucent
from tensorlab.view.reports import charts
from tensorlab.view.reports.base import View, view_of
from tensorlab.view.reports.programs import ProgramView

_LEFT, _TOP, _WIDTH, _HEIGHT = 64, 22, 660, 170
_MOST_BARS, _LABEL_WIDTH, _WIDEST_BAR = 330, 24, 44
_TITLE_GAP, _SLANTED_LETTER = 12, 5
_ARGUMENTS = translucent(MUTED, 0.3)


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
        weights = f", besides {amount(lifetimes.weights)} of weights" if lifetimes.weights else ""
        return (
            f"At most {amount(lifetimes.peak)} is live, at {_label(self.highest)}{weights}."
            f" The ops read and write {amount(lifetimes.traffic)}{saved}."
        )

    def html(self) -> str:
        is_thinned = len(self.lifetimes.moments) > _MOST_BARS
        bar = "the highest of a few neighbouring ops" if is_thinned else "an op"
        return (
            markup.heading(f"Live memory of @{self.lifetimes.function.symbol}", markup.muted(self.text()))
            + markup.image("The live memory at each op", self._chart())
            + markup.note(f"Each bar is {bar}, in program order and in its diagram's colour. Arguments are pale.")
        )

    def _chart(self) -> str:
        moments, ticks = _thinned(self.lifetimes.moments), charts.round_ticks(max(self.lifetimes.peak, 6))
        step, scale, bottom = min(_WIDTH / len(moments), _WIDEST_BAR), _HEIGHT / ticks[-1], _TOP + _HEIGHT
        titles, parts = _titles(moments, step), []
        for tick in ticks:
            y = bottom - tick * scale
            parts.append(f'<path d="M{_LEFT} {y:.1f}h{step * len(moments):.0f}" stroke="{MUTED}" opacity="0.3"/>')
            parts.append(f'<text x="{_LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{amount(tick)}</text>')
        for at, moment in enumerate(moments):
            left, middle = _LEFT + at * step, _LEFT + (at + 0.5) * step
            own = moment.arguments, moment.live, KINDS[kind_of(moment.op)].line
            for low, high, colour in (0, moment.arguments, _ARGUMENTS), own:
                box = f'y="{bottom - high * scale:.1f}" width="{0.88 * step:.1f}" height="{(high - low) * scale:.1f}"'
                parts.append(f'<rect x="{left + 0.06 * step:.1f}" {box} fill="{colour}"/>')
            if at in titles:
                place = f"translate({middle + 3:.1f} {bottom + 8}) rotate(-50)"
                title = charts.label(titles[at], _LABEL_WIDTH)
                parts.append(f'<text transform="{place}" text-anchor="end">{title}</text>')
            if moment is self.highest:
                place = f'x="{middle:.1f}" y="{bottom - moment.live * scale - 5:.1f}"'
                parts.append(f'<text {place} text-anchor="middle" font-weight="bold">{amount(moment.live)}</text>')
        below = 14 + _SLANTED_LETTER * min(max(map(len, titles.values()), default=0), _LABEL_WIDTH)
        return charts.svg(parts, _LEFT + step * len(moments) + 30, bottom + below, font_size=11)


def _titles(moments: Sequence[Moment], step: float) -> dict[int, str]:
    """What to write under which bar: each op's name if there is room, or else each layer's where it starts."""
    if step >= _TITLE_GAP:
        return {at: title_of(moment.op) for at, moment in enumerate(moments)}
    paths = [scope_of(moment.op) for moment in moments]
    depth = len(shared_path([path for path in paths if path]))
    titles, last, free = {}, "", 0.0
    for at, path in enumerate(paths):
        if len(path) > depth and path[depth] != last:
            last = path[depth]
            if at * step >= free:
                titles[at], free = last, at * step + _TITLE_GAP
    return titles


def _thinned(moments: Sequence[Moment]) -> list[Moment]:
    """In a long function, the highest of each few ops stands for them, so that no peak is lost."""
    each = -(-len(moments) // _MOST_BARS)
    return [max(moments[at : at + each], key=lambda moment: moment.live) for at in range(0, len(moments), each)]


def _label(moment: Moment) -> str:
    op = moment.op
    return f"%{op.results[0].name} = {op.name}" if op.results and op.results[0].is_named else op.name
