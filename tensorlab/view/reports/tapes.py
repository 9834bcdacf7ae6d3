"""A gradient's tapes, as a table with a bar for each."""

from __future__ import annotations

from tensorlab.analysis.lifetimes import amount
from tensorlab.autodiff.report import Row, TapeReport
from tensorlab.view import markup
from tensorlab.view.palette import MUTED, RULE
from tensorlab.view.reports.base import View, view_of

_WIDEST_BAR = 240


@view_of.register(TapeReport)
class TapeView(View):
    def __init__(self, report: TapeReport) -> None:
        self.report = report
        self.largest = max([row.bytes or 1 for row in report.rows], default=1)

    def text(self) -> str:
        return repr(self.report)

    def html(self) -> str:
        return markup.heading(self.text().partition("\n")[0]) + "".join(map(self._row, self.report.rows))

    def _row(self, row: Row) -> str:
        width = max(1, round(_WIDEST_BAR * (row.bytes or 0) / self.largest))
        return markup.div(
            f"display:flex;align-items:center;gap:12px;padding:2px 0;border-top:1px solid {RULE}",
            markup.div(f"{markup.MONOSPACE};width:110px", markup.escape(row.name)),
            markup.div(f"{markup.MONOSPACE};width:220px", markup.escape(row.type)),
            markup.div("width:80px;text-align:right", "" if row.bytes is None else amount(row.bytes)),
            markup.div(f"width:{width}px;height:10px;background-color:{MUTED}") if row.bytes else "",
        )
