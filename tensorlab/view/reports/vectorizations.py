"""What became of each loop, as a table."""

from __future__ import annotations

from tensorlab.conversions.vectorize_loops.report import FORMS, Outcome, Vectorization
from tensorlab.view import markup
from tensorlab.view.palette import INK, KINDS, RULE
from tensorlab.view.reports.base import View, view_of

_COLOURS = {"axis": "elementwise", "dot_general": "contraction", "gather": "memory", "scatter": "memory"}
_COLOURS |= dict.fromkeys(["reduce", "scan", "segments"], "reduction")
"""As the ops that it became have in a diagram."""


@view_of.register(Vectorization)
class VectorizationView(View):
    def __init__(self, report: Vectorization) -> None:
        self.report = report

    def text(self) -> str:
        return repr(self.report)

    def html(self) -> str:
        loops = self.report.loops
        kept = markup.muted(f"{sum(bool(outcome.obstacle) for outcome in loops)} of {len(loops)} kept")
        width = max((2 * outcome.depth + len(outcome.loop) for outcome in loops), default=0)
        rows, remark = "".join(_row(x, width) for x in loops), self.report.remark
        return markup.heading(f"The loops of @{self.report.function}", kept) + rows + (remark and markup.note(remark))


def _row(outcome: Outcome, width: int) -> str:
    chips = [_chip(FORMS[form], _COLOURS.get(form, "layout")) for form in outcome.forms]
    if outcome.obstacle:
        chips += _chip("kept in part" if chips else "kept", "control"), markup.muted(outcome.obstacle)
    # An untrusted notebook loses a width in `ch`. A character is about 0.6 em wide.
    head = f"{markup.MONOSPACE};white-space:pre-wrap;flex-shrink:0;width:{0.6 * (min(width, 48) + 2):.1f}em"
    return markup.div(
        f"display:flex;align-items:baseline;padding:2px 0;border-top:1px solid {RULE}",
        markup.div(head, markup.escape("  " * outcome.depth + outcome.loop)),
        markup.div("min-width:0", *chips or [markup.muted(outcome.words)]),
    )


def _chip(text: str, kind: str) -> str:
    style = f"display:inline-block;margin-right:6px;padding:0 6px;border-radius:4px;color:{INK}"
    return markup.span(f"{style};background-color:{KINDS[kind].fill}", text)
