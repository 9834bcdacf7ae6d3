"""The view of the rewrite that is to blame, with a reproducer to paste into a cell."""

from __future__ import annotations

from functools import cached_property

from tensorlab.analysis.diff import diff
from tensorlab.checking import Blame
from tensorlab.ir import counted
from tensorlab.view import markup
from tensorlab.view.graph.picture import Picture
from tensorlab.view.reports.base import View, view_of
from tensorlab.view.reports.changes import DiffView, RewriteView, size_of
from tensorlab.view.reports.texts import excerpt_text
from tensorlab.view.reports.verdicts import HEIGHT, TEXT_SIZE, WIDTH, WRONG, Section, VerdictView, banner
from tensorlab.view.text.highlight import highlight, tokens_of
from tensorlab.view.text.listing import shortened


@view_of.register(Blame)
class BlameView(View):
    def __init__(self, blame: Blame) -> None:
        self.blame, self.example = blame, VerdictView(blame.example)

    @cached_property
    def _change(self) -> DiffView | RewriteView:
        step, rewrite = self.blame.step, self.blame.rewrite
        return DiffView(diff(step.before, step.after)) if rewrite is None else RewriteView(step.rewrites[rewrite])

    def picture(self) -> Picture:
        return self._change.picture()

    def text(self) -> str:
        change = excerpt_text(self._change.rows) if isinstance(self._change, RewriteView) else self._change.text()
        parts = [f"Blame: {self._culprit()}", self._place(), change, ""]
        return "\n".join([*parts, "Reproducer:", self.blame.cell, "", self.example.text()])

    def html(self) -> str:
        return self.headline() + self.evidence()

    def headline(self) -> str:
        hint = ".widget() opens the stepper there."
        return banner("✗", "Blame", self._culprit(), WRONG) + markup.note(f"{self._place()} {hint}")

    def evidence(self) -> str:
        """The change, the reproducer, and how that goes wrong."""
        remark = f"{counted(size_of(self.blame.reproducer), 'op')}. Paste it into a cell."
        lines = (highlight(tokens_of(line)) for line in self.blame.cell.split("\n"))  # Whole, however long.
        cell = markup.code("padding:8px 10px;user-select:all", "\n".join(lines))
        listing = markup.scrolling(cell, HEIGHT, markup.PANEL)
        return (
            self._change.sides(TEXT_SIZE)
            + Section("Reproducer", [], listing, remark).html()
            + markup.div("margin-top:10px", self.example.html())
        )

    def _culprit(self) -> str:
        rule, scope = (shortened(each, WIDTH) for each in (self.blame.rule, self.blame.scope))
        return f"{rule}, in {scope}" if scope else rule

    def _place(self) -> str:
        step, steps, rewrite = self.blame.step, self.blame.trace.steps, self.blame.rewrite
        place = f"step {steps.index(step) + 1} of {len(steps)}"
        if step.name != self.blame.rule:
            place += f" ({shortened(step.name, 80)})"
        if rewrite is not None:
            place += f", at rewrite {rewrite + 1:,} of {len(step.rewrites):,}"
        return f"The program goes wrong in {place}."
