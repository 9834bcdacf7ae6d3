"""The view of a pipeline's run: a line for each pass, and the program before and after."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from tensorlab.analysis.diff import diff
from tensorlab.ir import Module, counted
from tensorlab.rewrite import Step
from tensorlab.view import markup
from tensorlab.view.changes import DiffView, size_change, size_of
from tensorlab.view.listing import shortened
from tensorlab.view.palette import KINDS, MUTED, RULE, translucent
from tensorlab.view.picture import Picture
from tensorlab.view.programs import ProgramView

_MAX_STEPS = 40
_MAX_OPS_IN_STEP_DIFFS = 40_000
_MAX_STEP_DIFFS = 6
_STEP_DIFFS_SIZE = 200_000


class TraceView:
    def __init__(self, before: Module, after: Module, steps: Sequence[Step]) -> None:
        self.after, self.steps = after, steps[:_MAX_STEPS]
        self.more = f"{counted(len(steps) - _MAX_STEPS, 'more step')} not listed." if len(steps) > _MAX_STEPS else ""
        self.whole = DiffView(diff(before, after))
        self.sizes = {module: size_of(module) for module in {before, *(step.after for step in self.steps)}}

    @cached_property
    def _result(self) -> ProgramView:
        return ProgramView(self.after)

    def picture(self) -> Picture:
        return self.whole.picture() if self.whole.diff else self._result.picture()

    def text(self) -> str:
        lines = [f"{step.name}: {self._outcome(step)}" for step in self.steps]
        return "\n".join(filter(None, [*lines, self.more, self.whole.text()]))

    def html(self) -> str:
        table = markup.div(f"border-top:1px solid {RULE};margin:4px 0 8px 0", *map(self._step_html, self.steps))
        table += markup.note(self.more)
        if not self.whole.diff:
            return table + markup.note("The program is as it was.") + self._result.html()
        return table + self.whole.sides() + self._each_step()

    def _outcome(self, step: Step) -> str:
        if step.after is step.before:
            return "no change"
        before, after = self.sizes[step.before], self.sizes[step.after]
        return size_change(before, after) + (f" ({after - before:+,})" if after != before else "")

    def _step_html(self, step: Step) -> str:
        """Its name, a bar as long as the program it leaves, its op count, and its busiest rules."""
        idle = step.after is step.before
        share = 100 * self.sizes[step.after] / max(1, *self.sizes.values())
        colour = translucent(MUTED, 0.4) if idle else KINDS["elementwise"].line
        bar = markup.div(f"width:{share:.1f}%;height:8px;border-radius:4px;background-color:{colour}")
        rules = Counter(rewrite.rule for rewrite in step.rewrites)
        busiest = ", ".join(f"{number:,} \N{MULTIPLICATION SIGN} {rule}" for rule, number in rules.most_common(3))
        remark = (
            counted(len(step.rewrites), "rewrite") if list(rules) == [step.name] else busiest + ", …" * (len(rules) > 3)
        )
        one_line = "white-space:nowrap;overflow:hidden;text-overflow:ellipsis;flex-shrink:0"
        return markup.div(
            f"display:flex;align-items:center;padding:2px 0;border-bottom:1px solid {RULE}"
            + (f";color:{MUTED}" if idle else ""),
            markup.div(f"{markup.MONOSPACE};font-weight:600;width:30%;{one_line}", _name(step)),
            markup.div("width:12%;margin:0 14px;flex-shrink:0", bar),
            markup.div(f"width:21%;{one_line}", markup.escape(self._outcome(step))),
            markup.div(f"flex:1;min-width:0;font-size:12px;{one_line}", markup.muted(shortened(remark, 200))),
        )

    def _each_step(self) -> str:
        """The diff of each step on its own, folded away."""
        steps = [step for step in self.steps if step.after is not step.before]
        if len(steps) < 2:
            return ""
        if len(steps) > _MAX_STEP_DIFFS or sum(self.sizes[step.before] for step in steps) > _MAX_OPS_IN_STEP_DIFFS:
            return markup.note("To see one step on its own, display tl.trace(module, pipeline).steps[k].")
        size = _STEP_DIFFS_SIZE // len(steps)
        folds = (
            markup.details(
                f'What <span style="{markup.MONOSPACE};font-weight:600">{_name(step)}</span> changed',
                view.sides(size)
                if (view := DiffView(diff(step.before, step.after))).diff
                else markup.note(view.text()),
            )
            for step in steps
        )
        return markup.div("margin-top:6px", *folds)


def _name(step: Step) -> str:
    return markup.escape(shortened(step.name, 120))
