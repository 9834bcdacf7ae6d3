"""The widget that steps through a trace's passes, and through the single rewrites inside each."""

from __future__ import annotations

from typing import Any

import traitlets

from tensorlab.analysis.diff import Diff
from tensorlab.ir import Error, Module
from tensorlab.rewrite import Rewrite, Step, Trace
from tensorlab.view import bundle_of, view_of
from tensorlab.view.widgets.base import Widget, script, styles
from tensorlab.view.widgets.timeline import Position, Timeline


class Stepper(Widget):
    """Shows the changes of a trace one at a time: the whole pipeline, then each pass followed by its rewrites.

    The left and right keys move by one position, up and down by one pass, and Home and End to the ends. In a pass that
    used several rules, a rule's button goes to its next rewrite. The stepper of a step has that step alone. A diff or a
    rewrite is a single change, so it has no controls.

    `position` can be read, set, linked and observed. `(None, None)` is the whole pipeline, `(i, None)` or `i` is
    `trace.steps[i]`, and `(i, j)` is that step's `rewrites[j]`, although the caption counts from 1. In place of `i`, a
    name means the first step that has it.

    Pictures are drawn on demand, and the last 32 are kept. A single rewrite is rebuilt by running its pass again. If
    the pass now does something else, as when a rule reads a variable that has changed, the stepper says so, and shows
    only the ops that the recorded rewrite removed and added.
    """

    _esm = script("stepper.js")
    _css = styles("stepper.css")

    position = traitlets.Any(Position(), help="(step, rewrite): indices, with None for all of them.").tag(sync=True)
    _outline = traitlets.Any(None).tag(sync=True)

    def __init__(self, subject: Trace | Step | Rewrite | Diff, position: object = None) -> None:
        if isinstance(subject, Step):
            self._timeline: Timeline | None = Timeline(Trace(subject.before, subject.after, (subject,)))
            position = 0 if position is None else position
        else:
            self._timeline = Timeline(subject) if isinstance(subject, Trace) else None
        super().__init__(subject, position=self._locate(position), _outline=self._timeline and self._timeline.outline())

    def go_to(self, step: int | str | None, rewrite: int | None = None) -> Stepper:
        """Sets `position` and gives the stepper back, so that a cell can end in `trace.widget().go_to("cse", 3)`."""
        self.position = step, rewrite
        return self

    @property
    def module(self) -> Module:
        """The program after the change that is shown."""
        if self._timeline:
            return self._timeline.sides(self.position)[1]
        if isinstance(self.subject, Diff):
            return self.subject.after
        raise Error("a rewrite does not know the module around it. The widget of its trace or its step does.")

    @property
    def step(self) -> Step | None:
        """The step that is shown, or that the rewrite belongs to."""
        number: int | None = self.position.step
        return self._timeline.trace.steps[number] if self._timeline and number is not None else None

    @property
    def rewrite(self) -> Rewrite | None:
        """The single rewrite that is shown."""
        number: int | None = self.position.rewrite
        if self.step and number is not None:
            return self.step.rewrites[number]
        return self.subject if isinstance(self.subject, Rewrite) else None

    def still(self) -> dict[str, str]:
        """Opened at a step or a rewrite, it leaves the picture of that."""
        return bundle_of(self.rewrite or self.step or (self._timeline.view if self._timeline else self.subject))

    def answer_change(self, position: object) -> str:
        return self._timeline.html(self._locate(position)) if self._timeline else view_of(self.subject).html()

    @traitlets.validate("position")
    def _check_position(self, proposal: Any) -> Position:
        return self._locate(proposal["value"])

    def _locate(self, given: object) -> Position:
        if self._timeline:
            return self._timeline.locate(given)
        if given not in (None, (None, None), [None, None]):
            raise Error(f"a {type(self.subject).__name__} is a single change, and has no steps.")
        return Position()
