"""The view of a pipeline's run: what a check found, a line for each pass, and the program before and after."""

from __future__ import annotations

import html
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby, islice

from tensorlab.analysis.diff import diff
from tensorlab.checking.stepwise import is_foreign
from tensorlab.ir import Module, counted
from tensorlab.rewrite import Step, Trace
from tensorlab.timing.results import duration
from tensorlab.view import markup
from tensorlab.view.graph.picture import Picture
from tensorlab.view.palette import KINDS, MUTED, RULE, translucent
from tensorlab.view.reports.base import View, view_of
from tensorlab.view.reports.blames import BlameView
from tensorlab.view.reports.changes import DiffView, lay_out_together, size_change, size_of
from tensorlab.view.reports.misses import misses_html, misses_text
from tensorlab.view.reports.programs import ProgramView
from tensorlab.view.reports.standings import Standing, standing_of
from tensorlab.view.reports.verdicts import WIDTH, WRONG, VerdictView, banner
from tensorlab.view.text.listing import shortened

_MAX_STEPS, _MAX_FOREIGN_STEPS = 40, 200
_MAX_OPS_IN_STEP_DIFFS = 40_000
_MAX_STEP_DIFFS = 6
_MAX_EXPLAINED = 6
_STEP_DIFFS_SIZE = 200_000
_ROW = f"display:flex;align-items:center;padding:2px 0;border-bottom:1px solid {RULE}"
_DIALECT = re.compile(r"\b[a-z_]+\.(?=\w+\()")


@view_of.register
def _one_step(step: Step) -> View:
    return TraceView(Trace(step.before, step.after, (step,), step.verdict))


@view_of.register(Trace)
class TraceView(View):
    def __init__(self, trace: Trace) -> None:
        before, after, steps = trace.before, trace.module, trace.steps
        self.is_foreign, self.failure = is_foreign(trace), trace.failure
        most = _MAX_FOREIGN_STEPS if self.is_foreign else _MAX_STEPS
        self.numbers = {step: number for number, step in enumerate(steps, 1)}
        self.standings = {step: standing for step in steps if (standing := standing_of(step))}
        wrong = [step for step in steps[most:] if step.verdict is not None and step.verdict.status == "differ"]
        self.after, self.steps = after, [*steps[:most], *wrong[:most]]
        self.verdict = None if trace.verdict is None else VerdictView(trace.verdict)
        self.blame = None if trace.blame is None else BlameView(trace.blame)
        self.guilty: Step | None = None if trace.blame is None else trace.blame.step
        self.more = f"{counted(rest, 'more step')} not listed." if (rest := len(steps) - len(self.steps)) else ""
        self.before = before

    @cached_property
    def sizes(self) -> dict[Module, int]:
        modules = {self.before, *(each for step in self.steps for each in (step.before, step.after))}
        return {module: size_of(module) for module in modules}

    @cached_property
    def whole(self) -> DiffView:
        return DiffView(diff(self.before, self.after))

    @cached_property
    def _result(self) -> ProgramView:
        return ProgramView(self.after)

    @cached_property
    def _explained(self) -> list[Step]:
        """The first few steps that matched nothing, or left something alone. Each says why."""
        return list(islice((step for step in self.steps if step.misses), _MAX_EXPLAINED))

    def picture(self) -> Picture:
        return self.whole.picture() if self.whole.diff else self._result.picture()

    def text(self) -> str:
        return self.findings() if self.blame else "\n".join(filter(None, [self.findings(), self.whole.text()]))

    def findings(self) -> str:
        """The text without the changes to the program."""
        failure = self.failure and not self.verdict and self.failure.error.message
        lines = [*map(self._step_text, self.steps), self.more, failure, *map(misses_text, self._explained)]
        top = self.blame or self.verdict
        return (f"{top.text()}\n\n" if top else "") + "\n".join(line for line in lines if line)

    def _step_text(self, step: Step) -> str:
        standing = self.standings.get(step)
        parts = filter(None, [self._outcome(step), standing and standing.text()])
        return f"{self._numbered(step, step.name)}: {', '.join(parts)}{' ✗ guilty' * (step is self.guilty)}"

    def _numbered(self, step: Step, name: str) -> str:
        """Another compiler's pipeline is long and repeats its passes."""
        return f"{self.numbers[step]}. {name}" if self.is_foreign and len(self.numbers) > 1 else name

    def html(self) -> str:
        if self.blame:
            whole = markup.details("What the whole pipeline changed", self.whole.sides())
            if self.verdict and self.verdict.growth:
                whole += markup.details("Where the error grows in the whole program", self.verdict.html())
            return self.blame.headline() + self._table() + self.blame.evidence() + whole
        top = (self.verdict.html() if self.verdict else "") + self._table()
        if not self.whole.diff:
            return top + markup.note("The program is as it was.") + self._result.html()
        each_step = self._each_step()  # First, since it lays out the graphs of the whole with its own.
        return top + self.whole.sides() + each_step

    def _table(self) -> str:
        rows: list[str] = []
        for idle, run in groupby(self.steps, self._is_folded):
            steps = list(run)
            rows += [self._idle_html(steps)] if idle and len(steps) > 1 else map(self._step_html, steps)
        table = markup.div(f"border-top:1px solid {RULE};margin:4px 0 8px 0", *rows)
        failure = banner("✗", "Failed", shortened(self.failure.error.message, WIDTH), WRONG) if self.failure else ""
        return table + markup.note(self.more) + failure + "".join(map(misses_html, self._explained))

    def _is_folded(self, step: Step) -> bool:
        standing = self.standings.get(step)
        return _is_idle(step) and step not in self._explained and (not standing or standing.status == "agree")

    def _outcome(self, step: Step) -> str:
        if step.after is step.before:
            return "" if step.error else "no change"
        before, after = self.sizes[step.before], self.sizes[step.after]
        return size_change(before, after) + (f" ({after - before:+,})" if after != before else "")

    def _idle_html(self, steps: Sequence[Step]) -> str:
        names = shortened(", ".join(dict.fromkeys(step.name for step in steps)), 80)
        summary = markup.muted(f"{len(steps)} passes changed nothing: {names}")
        return markup.div(_ROW + ";display:block", markup.details(summary, "".join(map(self._step_html, steps))))

    def _step_html(self, step: Step) -> str:
        """Its name, a bar as long as the program it leaves, its op count, time and verdict, and its busiest rules."""
        share = 100 * self.sizes[step.after] / max(1, *self.sizes.values())
        colour = translucent(MUTED, 0.4) if _is_idle(step) else KINDS["elementwise"].line
        bar = markup.div(f"width:{share:.1f}%;height:8px;border-radius:4px;background-color:{colour}")
        rules = Counter(rewrite.rule for rewrite in step.rewrites)
        busiest = [f"{number:,} \N{MULTIPLICATION SIGN} {_brief(rule)}" for rule, number in rules.most_common(3)]
        remark = counted(len(step.rewrites), "rewrite") if list(rules) == [step.name] else ", ".join(busiest)
        name, style = self._numbered(step, _brief(step.name)), f";color:{MUTED}" if _is_idle(step) else ""
        standing, tips = self.standings.get(step), [*rules]
        if standing and (standing.status == "inconclusive" or not remark):
            remark, tips = standing.remark, [standing.reason]
        if step is self.guilty:
            name, remark = f"✗ {name}", f"guilty{remark and '; '}{remark}"
            style = f";background-color:{translucent(WRONG, 0.13)}"
        is_timed = any(each.seconds for each in self.steps)  # A log has no times.
        return markup.div(
            _ROW + style,
            _cell(f"{markup.MONOSPACE};font-weight:600;width:{33 if self.is_foreign else 23}%", name, step.name),
            markup.div("width:10%;margin:0 14px;flex-shrink:0", bar),
            _cell(f"width:{20 if self.standings else 26}%", self._outcome(step)),
            _cell(f"width:56px;margin-right:16px;text-align:right;color:{MUTED}", duration(step.seconds)) * is_timed,
            _standing_cell(standing) if self.standings else "",
            _cell(f"flex:1;min-width:0;font-size:12px;color:{MUTED}", remark + ", …" * (len(rules) > 3), *tips),
        )

    def _each_step(self) -> str:
        """The diff of each step on its own, folded away."""
        steps = [step for step in self.steps if step.after is not step.before]
        if len(steps) < 2:
            return ""
        if len(steps) > _MAX_STEP_DIFFS or sum(self.sizes[step.before] for step in steps) > _MAX_OPS_IN_STEP_DIFFS:
            return markup.note("To see one step on its own, display the trace's .steps[k].")
        size = _STEP_DIFFS_SIZE // len(steps)
        shared = {self.before: self.whole.comparison.original}
        views = {step: DiffView(diff(step.before, step.after), shared.get(step.before)) for step in steps}
        lay_out_together([self.whole, *views.values()])
        folds = (
            markup.details(
                f'What <span style="{markup.MONOSPACE};font-weight:600">{_name(step)}</span> changed',
                view.sides(size) if view.diff else markup.note(view.text()),
            )
            for step, view in views.items()
        )
        return markup.div("margin-top:6px", *folds)


def _is_idle(step: Step) -> bool:
    return step.after is step.before


def _standing_cell(standing: Standing | None) -> str:
    if not standing:
        return _cell("width:116px", "")
    return _cell(f"width:116px;color:{standing.colour}", f"{standing.sign} {standing.word}", standing.reason)


def _name(step: Step) -> str:
    return markup.escape(_brief(step.name))


def _brief(rule: str) -> str:
    """A rule that is named by its pattern reads well without the dialects."""
    return shortened(_DIALECT.sub("", rule), 80)


def _cell(style: str, text: str, *in_full: str) -> str:
    """One line, whatever its length. Pointing at it shows more."""
    tip = html.escape(markup.encodable(shortened("\n".join(in_full or [text]), 600)))
    one_line = "white-space:nowrap;overflow:hidden;text-overflow:ellipsis;flex-shrink:0"
    return f'<div title="{tip}" style="{style};{one_line}">{markup.escape(text)}</div>'
