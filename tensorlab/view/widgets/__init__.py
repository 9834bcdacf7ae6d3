"""Interactive views. Each is a Python class that answers questions, and a script of the same name that asks them."""

from __future__ import annotations

from typing import Any

from tensorlab.analysis.diff import Diff
from tensorlab.ir import Block, Error, Module, Op, Region, Value
from tensorlab.rewrite import Rewrite, Step, Trace
from tensorlab.view.widgets.base import Widget


def widget_of(subject: object, *inputs: Any) -> Widget:
    """What `subject.widget(*inputs)` gives."""
    if isinstance(subject, Module | Op | Region | Block | Value):
        from tensorlab.view.widgets.explorer import Explorer

        return Explorer(subject, *inputs)
    if not isinstance(subject, Trace | Step | Rewrite | Diff):
        raise Error(f"a {type(subject).__name__} has no widget. Programs, traces and diffs do.")
    if inputs:
        raise Error(f"the widget of a {type(subject).__name__} takes no inputs. That of a module does.")
    from tensorlab.view.widgets.stepper import Stepper

    return Stepper(subject)
