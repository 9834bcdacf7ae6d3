"""The time that a search has left."""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter

from tensorlab.checking.progress import Progress
from tensorlab.ir import Error


class OutOfTimeError(Error):
    """Work was stopped between two of its steps."""


class Budget(Progress):
    """Long work reports its progress between steps, so that is where it is stopped."""

    def __init__(self, seconds: float, shown: Progress, clock: Callable[[], float] = perf_counter) -> None:
        self.seconds, self._shown, self._clock, self._start = seconds, shown, clock, clock()
        self.reserve = 0.0
        """The time that is kept for what must come after the work in hand."""
        self.headline = ""

    @property
    def spent(self) -> float:
        return self._clock() - self._start

    @property
    def left(self) -> float:
        return self.seconds - self.spent

    def show(self, task: str) -> None:
        self._shown.report(f"{self.headline}{task}", self.spent / self.seconds)

    def report(self, task: str, done: float | None = None) -> None:
        if self.left <= self.reserve:
            raise OutOfTimeError("the time ran out.")
        self.show(task)
