"""Interactive views. Each is a Python class that answers questions, and a script of the same name that asks them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tensorlab.analysis.diff import Diff, diff
from tensorlab.checking import Blame, Verdict
from tensorlab.ir import Block, Error, Module, Op, Region, Value
from tensorlab.ir.loading import uninterrupted
from tensorlab.rewrite import Rewrite, Step, Trace
from tensorlab.timing import Comparison
from tensorlab.view.widgets.base import Widget


def widget_of(
    subject: object,
    *inputs: Any,
    entry: str | None = None,
    labels: Mapping[Any, Any] | None = None,
    combine: str = "sum",
) -> Widget:
    """What `subject.widget(*inputs)` gives."""
    if isinstance(subject, Module | Op | Region | Block | Value):
        with uninterrupted():
            from tensorlab.view.widgets.explorer import Explorer

        return Explorer(subject, *inputs, entry=entry, labels=labels, combine=combine)
    if not isinstance(subject, Trace | Step | Rewrite | Diff | Verdict | Blame | Comparison):
        raise Error(f"a {type(subject).__name__} has no widget. Programs, traces and diffs do.")
    if inputs or entry is not None:
        raise Error(f"the widget of a {type(subject).__name__} takes no inputs. That of a module does.")
    if labels is not None:
        raise Error(f"the widget of a {type(subject).__name__} takes no labels. That of a program does.")
    with uninterrupted():
        from tensorlab.view.widgets.stepper import Stepper

    if isinstance(subject, Verdict):
        return Stepper(diff(subject.before, subject.after))
    if isinstance(subject, Comparison):
        return Stepper(subject.diff)
    if isinstance(subject, Blame):
        return Stepper(subject.trace, _position_of(subject))
    return Stepper(subject, _position_of(subject.blame) if isinstance(subject, Trace) and subject.blame else None)


def _position_of(blame: Blame) -> tuple[int, int | None]:
    return blame.trace.steps.index(blame.step), blame.rewrite
