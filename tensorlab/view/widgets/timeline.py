"""A trace as a row of positions, each of which has a program and a picture of the change that led to it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, lru_cache
from numbers import Integral
from typing import Any, NamedTuple

from tensorlab.analysis.diff import diff
from tensorlab.ir import Error, Module, counted, suggestion
from tensorlab.ir.limits import without_collection
from tensorlab.rewrite import Step, Trace
from tensorlab.rewrite.replay import ReplayError
from tensorlab.scheduling.schedule import ScheduleStep
from tensorlab.view import markup
from tensorlab.view.reports.base import View, view_of
from tensorlab.view.reports.changes import DiffView, RewriteView, lay_out_together, size_of
from tensorlab.view.reports.programs import ProgramView
from tensorlab.view.reports.standings import standing_of
from tensorlab.view.reports.traces import TraceView
from tensorlab.view.reports.verdicts import VerdictView
from tensorlab.view.text.listing import shortened
from tensorlab.view.widgets.base import describe

_TEXT_SIZE = 120_000
_NAME_WIDTH = 200
_TOO_LARGE = "the program is too large to be drawn around every rewrite. The stepper in a notebook draws any of them."


class Position(NamedTuple):
    """Stands for `trace.steps[step].rewrites[rewrite]`. `None` means all of them together."""

    step: int | None = None
    rewrite: int | None = None


class _Change(NamedTuple):
    """What a position shows, before it is laid out."""

    notice: str
    view: View

    def html(self) -> str:
        return self.notice + (self.view.sides(_TEXT_SIZE) if isinstance(self.view, DiffView) else self.view.html())


class Timeline:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        # One rewrite's after is the next one's before, and rebuilding it means running the pass.
        self._at = lru_cache(maxsize=4)(Step.at)
        self._drawn = lru_cache(maxsize=32)(self._html)

    def positions(self) -> Iterator[Position]:
        """The whole pipeline, then each step followed by its rewrites."""
        yield Position()
        for number, step in enumerate(self.trace.steps):
            yield Position(number)
            yield from (Position(number, rewrite) for rewrite in range(len(step._rules)))

    def locate(self, given: object) -> Position:
        """From `(step, rewrite)` or a step alone. A step may be named, and a negative index counts from the end."""
        parts = given if isinstance(given, tuple | list) else (given, None)
        if len(parts) != 2 or (parts[0] is None and parts[1] is not None):
            raise Error(f"a position is a step, or a pair of a step and a rewrite, not {given!r}.")
        step, rewrite = parts
        if step is None:
            return Position()
        names = [each.name for each in self.trace.steps]
        if isinstance(step, str):
            if step not in names:
                raise Error(f"the trace has no step '{step}'.{suggestion(step, names)}")
            step = names.index(step)
        step = _index(step, len(names), "the trace", "step")
        if rewrite is None:
            return Position(step)
        return Position(step, _index(rewrite, len(self.trace.steps[step].rewrites), f"'{names[step]}'", "rewrite"))

    def sides(self, position: Position) -> tuple[Module, Module]:
        """The program before and after the change."""
        if position.step is None:
            return self.trace.before, self.trace.module
        step = self.trace.steps[position.step]
        if position.rewrite is None:
            return step.before, step.after
        return self._at(step, position.rewrite), self._at(step, position.rewrite + 1)

    def outline(self) -> dict[str, Any]:
        """What `stepper.js` needs to lay out its controls, and to name any position without asking."""
        size, failure = cache(size_of), self.trace.failure
        return {
            "before": size(self.trace.before),
            "after": size(self.trace.module),
            "steps": [_outline_of(step, size) for step in self.trace.steps],
            "failure": failure and {"name": label(failure.name), "error": describe(failure.error)},
        }

    @cached_property
    def view(self) -> View:
        """The static view of the trace. A widget shows it first, and then its diff again."""
        return view_of(self.trace)

    def html(self, position: Position) -> str:
        """Where the program around a rewrite cannot be rebuilt, the ops that it removed and added are still known."""
        try:
            return self._drawn(position)
        except ReplayError as error:
            return self._recorded(position, error.message).html()

    def html_of_rewrites(self, positions: Iterable[Position], most_ops: int) -> Iterator[str]:
        """Each costs as much as its whole program, so after `most_ops` in all, they are shown without the program."""
        changes, size = [], cache(size_of)
        for position in positions:
            assert position.step is not None
            most_ops -= size(self.trace.steps[position.step].before)
            try:
                changes.append(self._change(position) if most_ops >= 0 else self._recorded(position, _TOO_LARGE))
            except ReplayError as error:
                changes.append(self._recorded(position, error.message))
        lay_out_together(change.view for change in changes)
        yield from map(_Change.html, changes)

    def _html(self, position: Position) -> str:
        if position.step is not None and self.trace.steps[position.step].error:
            return self._findings(position)
        with without_collection():
            return self._findings(position) + self._change(position).html()

    def _findings(self, position: Position) -> str:
        """A counterexample is shown with the step that it is for."""
        if position.step is None:
            return "" if self.trace.verdict is None else VerdictView(self.trace.verdict).headline()
        step = self.trace.steps[position.step]
        if position.rewrite is not None or not (standing := standing_of(step)):
            return ""
        return VerdictView(step.verdict).html() if standing.status == "differ" else standing.html()

    def _change(self, position: Position) -> _Change:
        before, after = self.sides(position)
        is_whole = before is self.trace.before and after is self.trace.module
        view = self.view.whole if is_whole and isinstance(self.view, TraceView) else DiffView(diff(before, after))
        if view.diff:
            return _Change("", view)
        if position.rewrite is not None:
            return _Change(markup.note("This rewrite left an equal program."), self._rewrite_view(position))
        return _Change(markup.note("The program is as it was."), ProgramView(after))

    def _recorded(self, position: Position, reason: str) -> _Change:
        notice = markup.escape(f"Only the recorded rewrite is shown: {shortened(reason, 1000)}")
        return _Change(f'<div class="tl-notice" role="status">{notice}</div>', self._rewrite_view(position))

    def _rewrite_view(self, position: Position) -> RewriteView:
        assert position.step is not None and position.rewrite is not None
        return RewriteView(self.trace.steps[position.step].rewrites[position.rewrite])


def label(name: str) -> str:
    return markup.encodable(shortened(name, _NAME_WIDTH))


def _outline_of(step: Step, size: Callable[[Module], int]) -> dict[str, Any]:
    rules: dict[str, int] = {}
    rewrites = [rules.setdefault(rule, len(rules)) for rule in step._rules]
    standing = standing_of(step)
    if isinstance(step, ScheduleStep):  # Counting its ops would write its IR.
        change: dict[str, object] = {"idle": not rewrites}
    else:
        change = {"idle": step.after is step.before, "before": size(step.before), "after": size(step.after)}
    return {
        "name": label(step.spelling),
        "standing": standing and {"status": standing.status, "text": f"{standing.sign} {standing.word}"},
        "known": not step.error,
        **change,
        "seconds": step.seconds,
        "rules": list(map(label, rules)),
        "rewrites": rewrites,
    }


def _index(given: object, length: int, owner: str, noun: str) -> int:
    if not isinstance(given, Integral) or not -length <= int(given) < length:
        raise Error(f"{owner} has {counted(length, noun)}, so there is no {noun} {given!r}. They count from 0.")
    return int(given) % length
