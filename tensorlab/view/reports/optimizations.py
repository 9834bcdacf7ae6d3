"""The view of `optimize`: what was tried, what each choice gained, and which layers still cost most."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.ir import counted
from tensorlab.timing.optimizing.results import Attempt, Optimization
from tensorlab.timing.results import duration, times
from tensorlab.view import markup
from tensorlab.view.palette import MUTED
from tensorlab.view.reports import charts
from tensorlab.view.reports.base import view_of
from tensorlab.view.reports.profiles import ProfileView
from tensorlab.view.reports.traces import TraceView
from tensorlab.view.reports.verdicts import RIGHT, UNSURE, WIDTH, WRONG, banner
from tensorlab.view.text.listing import shortened

_NAMES, _PLOT, _FIGURES, _ROW, _LETTERS = 430, 300, 170, 20, 68
_FAULTS = "failed", "different results"


@view_of.register(Optimization)
class OptimizationView(TraceView):
    def __init__(self, found: Optimization) -> None:
        super().__init__(found)
        self.found = found

    def text(self) -> str:
        """What wins depends on the machine, so this leaves it out."""
        return f"Searched for a faster pipeline on {self.found.arguments}. print() gives it, and .choices says why."

    def html(self) -> str:
        found = self.found
        effort = f"{counted(len(found.attempts), 'attempt')} in {duration(found.seconds)}. {found.ending}"
        faults = [shortened(repr(each), WIDTH) for each in found.attempts if each.status in _FAULTS]
        caption = "A bar is the whole model's speed: longer is faster. Each attempt changes the best so far, the line."
        return (
            self._headline()
            + _section("What was tried", f"{found.device}, {found.arguments}. {effort}")
            + (markup.image("The speed of each attempt", chart(found.attempts)) + markup.note(caption))
            * bool(found.attempts)
            + "".join(map(markup.note, faults))
            + (self._choices() if found.steps else "")
            + ("" if found.profile is None else _section("What still costs most") + ProfileView(found.profile).costs())
        )

    def _headline(self) -> str:
        found = self.found
        if not found.steps:
            return banner("=", "Nothing faster was found", "The result is the original.", UNSURE)
        medians = " → ".join(duration(each.median) for each in found.timings.entries) if found.timings else ""
        agreement = f"The results agree in {counted(found.verdict.trials, 'trial')}."
        return banner("✓", f"{times(found.speedup)} as fast", f"{medians}{medians and '. '}{agreement}", RIGHT)

    def _choices(self) -> str:
        def row(choice: Attempt) -> str:
            gain = markup.div(f"width:52px;flex-shrink:0;font-weight:600;color:{RIGHT}", times(choice.speedup or 1))
            name = markup.span(f"{markup.MONOSPACE};font-weight:600;overflow-wrap:anywhere", _brief(choice.change))
            return markup.div("display:flex;margin:2px 0", gain, markup.div("", name, markup.note(choice.reason)))

        style = f"{markup.PANEL};padding:6px 10px;margin:4px 0;white-space:pre-wrap;overflow-wrap:anywhere"
        return (
            _section("What each choice gained")
            + "".join(map(row, self.found.choices))
            + _section("The pipeline", "tl.apply replays it with no search.")
            + markup.code(style, markup.escape(str(self.found)))
            + markup.details("Its steps", self._table())
        )


def _section(title: str, remark: str = "") -> str:
    return markup.div("margin-top:12px", markup.heading(title, markup.muted(remark)))


def _brief(change: str) -> str:
    return change.replace("stablehlo-", "")


def chart(attempts: Sequence[Attempt]) -> str:
    """A row for each attempt, under one for the original. The best so far is a staircase through them."""
    rows, bests = [("the original", 1.0, "", MUTED)], [1.0]
    for each in attempts:
        speed = bests[-1] * (each.speedup or (1 if each.status == "same program" else 0))
        colour = RIGHT if each.status == "kept" else WRONG if each.status in _FAULTS else MUTED
        rows.append((_brief(each.change), speed, each.outcome, colour))
        bests.append(speed if each.status == "kept" else bests[-1])
    scale = _PLOT / max(speed for _, speed, _, _ in rows)
    parts = [_row(at * _ROW, name, scale * speed, *rest) for at, (name, speed, *rest) in enumerate(rows)]
    stairs = "".join(f"H{_NAMES + scale * best:.1f}v{_ROW}" for best in bests)
    parts.append(f'<path d="M{_NAMES + scale:.1f} 0{stairs}" fill="none" stroke="{RIGHT}" stroke-width="1.5"/>')
    return charts.svg(parts, _NAMES + _PLOT + _FIGURES, _ROW * len(rows))


def _row(top: int, name: str, width: float, remark: str, colour: str) -> str:
    style = f'y="{top + 14}" fill="{colour}"' + ' font-weight="600"' * (colour == RIGHT)
    paint = f'fill="{colour}" fill-opacity="{0.75 if colour == RIGHT else 0.35}"'
    return (
        f'<text x="{_NAMES - 8}" {style} text-anchor="end">{charts.label(name, _LETTERS)}</text>'
        f'<rect x="{_NAMES}" y="{top + 4}" width="{width:.1f}" height="12" {paint}/>'
        f'<text x="{_NAMES + _PLOT + 12}" {style}>{charts.label(remark)}</text>'
    )
