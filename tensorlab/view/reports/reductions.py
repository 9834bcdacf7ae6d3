"""The view of a reduced program: its text, how the pipeline goes wrong on it, and the report."""

from __future__ import annotations

from tensorlab.checking import Reduction
from tensorlab.ir import counted
from tensorlab.view import markup
from tensorlab.view.reports.base import view_of
from tensorlab.view.reports.programs import ProgramView
from tensorlab.view.reports.texts import listing_html, listing_text
from tensorlab.view.reports.verdicts import HEIGHT, TEXT_SIZE, UNSURE, WIDTH, WRONG, Section, VerdictView, banner
from tensorlab.view.text.listing import shortened

_ERROR_LINES = 12


@view_of.register(Reduction)
class ReductionView(ProgramView):
    def __init__(self, reduction: Reduction) -> None:
        super().__init__(reduction)
        self.reduction, self.title = reduction, "Reduced" if reduction.is_complete else "Interrupted"

    def text(self) -> str:
        sections = [section.text() for section in self._evidence()]
        return "\n".join([f"{self.title}: {self._summary()}", super().text(), *sections])

    def html(self) -> str:
        sign, colour = ("✗", WRONG) if self.reduction.is_complete else ("?", UNSURE)
        report = self.reduction.report
        shown = markup.code("padding:8px 10px;user-select:all", markup.escape(report))
        offer = markup.details(markup.muted("The bug report, which is also .report"), _panel(shown))
        return (
            banner(sign, self.title, self._summary(), colour)
            + super().html()
            + "".join(section.html() for section in self._evidence())
            + markup.div("margin-top:8px", offer if len(report) <= TEXT_SIZE else markup.note("See also .report."))
        )

    def _summary(self) -> str:
        reduction = self.reduction
        size = f"from {counted(reduction.original_size, 'op')} to {len(self.ops):,}"
        names = shortened(", ".join(step.spelling for step in reduction.pipeline), WIDTH)
        if not self.ops:
            return f"{size}. The pipeline fails even on an empty module, so the program is not the cause: {names}."
        if reduction.error is not None:
            return f"{size}. The pipeline fails: {names}."
        cause = names or f"the {reduction.options.backend} backend"
        return f"{size}. The result is changed by {cause}."

    def _evidence(self) -> list[Section]:
        if (verdict := self.reduction.verdict) is not None:
            listing = ProgramView(verdict.after).lines
            after = Section("After", listing_text(listing).splitlines(), listing_html(listing, TEXT_SIZE, HEIGHT))
            return [after, *VerdictView(verdict).evidence()]
        lines = [shortened(line, WIDTH) for line in str(self.reduction.error).split("\n")[:_ERROR_LINES]]
        return [Section("Error", lines, _panel(markup.code("padding:8px 10px", markup.escape("\n".join(lines)))))]


def _panel(content: str) -> str:
    return markup.scrolling(content, HEIGHT, markup.PANEL)
