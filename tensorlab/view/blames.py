"""The view of the rewrite that is to blame, with a reproducer to paste into a cell."""

from __future__ import annotations

from functools import cached_property

from tensorlab.analysis.diff import diff
from tensorlab.experiment import Blame
from tensorlab.ir import counted
from tensorlab.rewrite.registry import find_pass
from tensorlab.view import markup
from tensorlab.view.changes import DiffView, RewriteView, size_of
from tensorlab.view.listing import Line, Listing, shortened
from tensorlab.view.picture import Picture
from tensorlab.view.texts import excerpt_text, listing_html, listing_text
from tensorlab.view.verdicts import HEIGHT, TEXT_SIZE, WIDTH, WRONG, Section, VerdictView, banner

_REPRODUCER_LINES, _REPRODUCER_WIDTH = 150, 1000


class BlameView:
    def __init__(self, blame: Blame) -> None:
        self.blame, self.example = blame, VerdictView(blame.example)

    @cached_property
    def _change(self) -> DiffView | RewriteView:
        step, rewrite = self.blame.step, self.blame.rewrite
        return DiffView(diff(step.before, step.after)) if rewrite is None else RewriteView(step.rewrites[rewrite])

    def picture(self) -> Picture:
        return self._change.picture()

    def text(self) -> str:
        reproducer, _ = self._reproducer
        change = excerpt_text(self._change.rows) if isinstance(self._change, RewriteView) else self._change.text()
        parts = [f"Blame: {self._culprit()}", self._place(), change, ""]
        return "\n".join([*parts, "Reproducer:", listing_text(reproducer), "", self.example.text()])

    def html(self) -> str:
        return self.headline() + self.evidence()

    def headline(self) -> str:
        hint = ".widget() opens the stepper there."
        return banner("✗", "Blame", self._culprit(), WRONG) + markup.note(f"{self._place()} {hint}")

    def evidence(self) -> str:
        """The change, the reproducer, and how that goes wrong."""
        reproducer, advice = self._reproducer
        remark = f"{counted(size_of(self.blame.reproducer), 'op')}. {advice}"
        listing = markup.div("user-select:all", listing_html(reproducer, TEXT_SIZE, HEIGHT))
        return (
            self._change.sides(TEXT_SIZE)
            + Section("Reproducer", [], listing, remark).html()
            + markup.div("margin-top:10px", self.example.html())
        )

    def _culprit(self) -> str:
        return shortened(self.blame.rule, WIDTH)

    def _place(self) -> str:
        step, steps, rewrite = self.blame.step, self.blame.trace.steps, self.blame.rewrite
        place = f"step {steps.index(step) + 1} of {len(steps)}"
        if step.name != self.blame.rule:
            place += f" ({shortened(step.name, 80)})"
        if rewrite is not None:
            place += f", at rewrite {rewrite + 1:,} of {len(step.rewrites):,}"
        return f"The program goes wrong in {place}."

    @cached_property
    def _reproducer(self) -> tuple[list[Line], str]:
        """The lines of a cell, and what to do with them."""
        module, step = self.blame.reproducer, self.blame.step
        lines = str(module).splitlines()
        if len(lines) > _REPRODUCER_LINES or max(map(len, lines)) > _REPRODUCER_WIDTH:
            return Listing([module.op]).lines, "It is too large to paste; the module is .reproducer."
        check = "--check strict" if self.blame.example.floats == "strict" else "--check"
        if find_pass(step.name):
            options, advice = f"-p {step.spelling} {check}", "Paste it into a cell."
        elif step.name.isidentifier():
            options, advice = f"-p {step.name} {check}", f"Paste it into a cell, where {step.name} is a variable."
        else:
            options, advice = f" # add -p YOUR_VARIABLE {check}", "Paste it into a cell, and name the step's variable."
        return [Line(text, None) for text in (f"%%tensorir reproducer {options}", *lines)], advice
