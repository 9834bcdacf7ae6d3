"""A gradient's tapes, as a table with a bar for each."""

from __future__ import annotations

from tensorlab.analysis.lifetimes import amount
from tensorlab.autodiff.report import Row, TapeReport
from tensorlab.view import markup
from tensorlab.view.palette import MUTED
from tensorlab.view.reports.base import View, view_of

_WIDEST_BAR, _HEIGHT = 240, 420


@view_of.register(TapeReport)
class TapeView(View):
    def __init__(self, report: TapeReport) -> None:
        self.report = report
        self.largest = max([row.bytes or 1 for row in report.rows], default=1)

    def text(self) -> str:
        return repr(self.report)

    def html(self) -> str:
        rows = markup.table(map(self._cells, self.report.rows))
        return markup.heading(self.text().partition("\n")[0]) + markup.scrolling(rows, _HEIGHT)

    def _cells(self, row: Row) -> list[str]:
        width = max(1, round(_WIDEST_BAR * (row.bytes or 0) / self.largest))
        return [
            markup.div(markup.MONOSPACE, markup.escape(row.name)),
            markup.div(markup.MONOSPACE, markup.escape(row.type)),
            markup.div("text-align:right", "" if row.bytes is None else amount(row.bytes)),
            markup.div(f"width:{width}px;height:10px;background-color:{MUTED}") if row.bytes else "",
        ]
