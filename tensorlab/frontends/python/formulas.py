"""Remembering how an array's elements are computed, so that the loop that uses them can compute them itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from tensorlab.frontends.python.values import Buffer, Object, Size, View

Position: TypeAlias = Sequence[Any]
"""A `Size` for each axis. An axis that follows a mask has the position of one of the mask's true elements instead."""


class Mask(NamedTuple):
    view: View
    total: Size
    """How many of its elements are true."""


class Along(NamedTuple):
    """An axis, counted from the end, that has an element wherever a mask is true."""

    axis: int
    mask: Mask


class Elements(NamedTuple):
    """A way to get each element of an array."""

    at: Callable[[Position], Object]
    """Adds the ops for one."""
    aligned: frozenset[View] = frozenset()
    """The arrays that it reads at that very position."""
    scattered: frozenset[Buffer] = frozenset()
    """The memory that it reads elsewhere."""
    depth: int = 0
    """How many operations follow each other in it."""

    @property
    def buffers(self) -> frozenset[Buffer]:
        return self.scattered | {view.buffer for view in self.aligned}

    def moved(self, at: Callable[[Position], Object]) -> Elements:
        """One that asks this for other positions than it is given."""
        return Elements(at, scattered=self.buffers, depth=self.depth)


Formula = dict[Along | None, Elements]
"""An array's elements: under `None` by their plain positions, and under a mask by their positions in that."""


class Formulas:
    """What is remembered holds until its memory is written, or a loop begins, which may write it further down."""

    def __init__(self, loops: list[int]) -> None:
        self._loops = loops
        """When each loop around the present statement began."""
        self._formulas: dict[View, tuple[int, Formula]] = {}
        self._masks: dict[View, tuple[int, Mask]] = {}

    def holds(self, since: int, *buffers: Buffer) -> bool:
        changes = [*self._loops[-1:], *(time for buffer in buffers for time, _ in buffer.writes[-1:])]
        return all(time < since for time in changes)

    def note(self, view: View, formula: Formula, now: int) -> None:
        self._formulas[view] = now, formula

    def of(self, x: Object) -> Formula:
        since, formula = self._formulas.get(x, (0, {})) if isinstance(x, View) else (0, {})
        return {along: each for along, each in formula.items() if self.holds(since, x.buffer, *each.buffers)}

    def note_mask(self, mask: Mask, now: int) -> None:
        self._masks[mask.view] = now, mask

    def mask(self, view: View) -> Mask | None:
        since, mask = self._masks.get(view, (0, None))
        return mask if self.holds(since, view.buffer) else None
