"""The views of a benchmark, and of a comparison of two programs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tensorlab.ir import counted
from tensorlab.timing.comparing import Comparison
from tensorlab.timing.results import RISK, Estimates, Speed, Timing, Timings, duration, times
from tensorlab.view import markup
from tensorlab.view.graph.picture import Picture
from tensorlab.view.palette import CHANGES, KINDS, MUTED, RULE
from tensorlab.view.reports import charts
from tensorlab.view.reports.base import View, view_of
from tensorlab.view.reports.changes import DiffView
from tensorlab.view.reports.verdicts import VerdictView
from tensorlab.view.text.listing import shortened

_COLOURS = {"faster": CHANGES["added"].line, "slower": CHANGES["removed"].line}
_NEUTRAL = KINDS["elementwise"].line
_PLOT, _ROW, _AXIS, _LETTER, _LONGEST_NAME = 520, 34, 24, 7.5, 28
_COLUMNS = ("", "median", "middle half", "compile", "flops", "transcendentals", "bytes accessed", "temporary bytes")


@view_of.register(Timings)
class TimingsView(View):
    def __init__(self, timings: Timings) -> None:
        self.timings = timings

    def text(self) -> str:
        verdicts = [speed.sentence(with_factor=False) for speed in self.timings.speeds.values()]
        return "\n".join([f"Timed {', '.join(self.timings)} on {self.timings.arguments}.", *verdicts])

    def html(self) -> str:
        timings = self.timings
        rounds = counted(len(timings.entries[0].samples), "round")
        caption = "Each dot is the time of a call in one round; the box holds the middle half, around the median."
        if any(map(_is_estimated, timings.entries)):
            caption += " The last four columns are XLA's estimates, which count the body of a loop once."
        if any(each.estimates == Estimates() for each in timings.entries):
            caption += " XLA has no estimates for a program that calls native code or a library."
        return (
            markup.heading("Timing", markup.muted(f"{timings.device}, {timings.arguments}, {rounds}"))
            + "".join(map(_verdict, timings.speeds.values()))
            + chart_html(timings)
            + _table(timings.entries)
            + markup.note(caption)
        )


@view_of.register(Comparison)
class ComparisonView(View):
    """Whether the programs agree comes first, since their speed means nothing otherwise."""

    def __init__(self, comparison: Comparison) -> None:
        self.verdict, self.diff = VerdictView(comparison.verdict), DiffView(comparison.diff)
        self.timings = TimingsView(comparison.timings) if comparison.timings else None
        self.obstacle = comparison.obstacle

    def picture(self) -> Picture:
        return self.diff.picture()

    def text(self) -> str:
        timings = self.timings.text() if self.timings else f"Not timed: {self.obstacle}"
        return "\n\n".join([self.verdict.text(), timings, self.diff.text()])

    def html(self) -> str:
        timings = self.timings.html() if self.timings else markup.heading("Not timed", markup.escape(self.obstacle))
        section = f"margin-top:10px;padding-top:6px;border-top:1px solid {RULE}"
        return self.verdict.html() + markup.div(section, timings) + markup.div(section, self.diff.html())


def _verdict(speed: Speed) -> str:
    style = f"font-weight:600;color:{_COLOURS.get(speed.status, 'inherit')}"
    remark = "Any gap between them is noise." if speed.status == "same program" else ""
    if speed.interval:
        is_slower = speed.status == "slower"
        low, high = sorted(1 / end if is_slower else end for end in speed.interval)
        remark = f"{1 - RISK:.0%} interval: {times(low)} to {times(high)} as {'slow' if is_slower else 'fast'}."
    return markup.div("margin:2px 0", markup.span(style, speed.sentence()), " ", markup.muted(remark))


def _is_estimated(timing: Timing) -> bool:
    return timing.estimates not in (None, Estimates())


def _table(entries: Sequence[Timing]) -> str:
    is_compiled = any(each.compile_seconds is not None for each in entries)
    width = len(_COLUMNS) if any(map(_is_estimated, entries)) else _COLUMNS.index("compile") + is_compiled

    def row(cells: Sequence[str], style: str) -> str:
        cell = "display:table-cell;white-space:nowrap;padding:1px 18px 1px 0;text-align:"
        boxes = [markup.div(cell + ("right" if at else "left"), markup.escape(x)) for at, x in enumerate(cells[:width])]
        return markup.div(f"display:table-row;{style}", *boxes)

    rows = [row(_COLUMNS, f"color:{MUTED}"), *(row(_cells(each), "") for each in entries)]
    return markup.div("overflow-x:auto", markup.div("display:table", *rows))


def _cells(timing: Timing) -> list[str]:
    spread = " to ".join(map(duration, np.quantile(timing.samples, [0.25, 0.75])))
    compiling = "" if timing.compile_seconds is None else duration(timing.compile_seconds)
    estimates = ["" if count is None else f"{count:,.0f}" for count in timing.estimates or Estimates()]
    return [timing.name, duration(timing.median), spread, compiling, *estimates]


def chart_html(timings: Timings) -> str:
    return markup.image("The time of each call", chart(timings))


def chart(timings: Timings) -> str:
    """An SVG with a row for each subject. Its axis starts at zero, so that a small gap looks small."""
    names = [shortened(name, _LONGEST_NAME) for name in timings]
    left, bottom = round(_LETTER * max(map(len, names))) + 14, _ROW * len(names)
    # One interrupted sample must not squeeze all the others against the edge.
    longest = max(min(max(each.samples), 1.5 * np.quantile(each.samples, 0.75)) for each in timings.entries)
    ticks = charts.round_ticks(longest)
    parts, speeds = [], timings.speeds
    for tick in ticks:
        x = left + _PLOT * tick / ticks[-1]
        parts.append(f'<path d="M{x:.1f} 2V{bottom}" stroke="{MUTED}" stroke-opacity="0.3"/>')
        parts.append(f'<text x="{x:.1f}" y="{bottom + 15}" text-anchor="middle">{duration(tick) if tick else 0}</text>')
    for at, (name, timing) in enumerate(zip(names, timings.entries, strict=True)):
        colour = _COLOURS.get(speeds[timing.name].status, _NEUTRAL) if at else _NEUTRAL
        parts.append(f'<g transform="translate({left} {_ROW * (at + 0.5)})">')
        parts.append(f'<text x="-10" y="4" text-anchor="end">{charts.label(name)}</text>')
        parts.append(_spread([_PLOT * sample / ticks[-1] for sample in timing.samples], colour) + "</g>")
    return charts.svg(parts, left + _PLOT + 70, bottom + _AXIS)


def _spread(places: Sequence[float], colour: str) -> str:
    """Dots go from top to bottom in the order of the rounds, which shows a drift."""
    low, middle, high = np.quantile(places, [0.25, 0.5, 0.75])
    shown = [(x, 18 * (at + 0.5) / len(places) - 9) for at, x in enumerate(places) if x <= _PLOT + 1]
    beyond = f'<text x="{_PLOT + 6}" y="4">{len(places) - len(shown)} more →</text>' if len(shown) < len(places) else ""
    return (
        f'<rect x="{low:.1f}" y="-11" width="{high - low:.1f}" height="22" fill="{colour}" fill-opacity="0.2"/>'
        + "".join(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2" fill="{colour}" fill-opacity="0.6"/>' for x, y in shown)
        + f'<path d="M{middle:.1f} -13v26" stroke="{colour}" stroke-width="2"/>{beyond}'
    )
