"""Delta debugging: trying an edit at all its sites at once, then at each half, and so on down to single sites."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace

from tensorlab import ir
from tensorlab.checking.progress import Progress
from tensorlab.checking.reducing.cases import Case, Edit
from tensorlab.checking.reducing.failures import Calls, Failure
from tensorlab.ir import counted
from tensorlab.ir.loading import uninterrupted
from tensorlab.rewrite import Pass

_COSTLY, _COSTLY_PER_OP = 10_000, 200
_SMALLEST_CHUNK = 3
"""But for single sites."""


class Search:
    """It ends when no edit helps, or when the attempts have cost `budget`, in steps of the reference backend."""

    def __init__(self, start: Case, failure: Failure, progress: Progress, budget: float = math.inf) -> None:
        self.best, self.failure, self.progress, self.budget = start, failure, progress, budget
        self.history = [replace(start)]
        """Copies, which lack what the edits have cached."""
        self.tried: set[Hashable] = {start.key}
        self.attempts, self._task, self._ops_at_first = 0, "Looking for the guilty ops", len(start.ops)

    @property
    def is_spent(self) -> bool:
        return self.failure.meter.spent > self.budget

    def attempt(self, candidate: Case, calls: Calls | None = None) -> bool:
        """Keeps the candidate if it fails too."""
        if self.is_spent or (calls is None and candidate.key in self.tried):
            return False
        self.tried.add(candidate.key)
        self.attempts += 1
        left = len(self.best.ops)
        done = 1 - math.log1p(left) / math.log1p(max(left, self._ops_at_first, 1))
        self.progress.report(f"{counted(left, 'op')} left at attempt {self.attempts:,}. {self._task}", done)
        if found := self.failure.shown_by(candidate, calls):
            self._keep(found)
        return found is not None

    def _keep(self, case: Case) -> None:
        self.best = case
        self.history.append(replace(case))
        self.tried.add(case.key)

    def reduce(self) -> None:
        with uninterrupted():
            from tensorlab.checking.reducing import edits  # They load whole dialects.

        for edit in edits.CHEAPENING:
            self.apply(edit, lambda: _is_costly(self.best))
        while True:
            self.settle(edits.COARSE)
            if not self.sweep(edits.FINE):
                return

    def settle(self, edits: Sequence[Edit]) -> None:
        while self.sweep(edits):
            pass

    def sweep(self, edits: Iterable[Edit]) -> bool:
        """Whether any of them helped."""
        before = self.best
        for edit in edits:
            self.apply(edit)
        return self.best is not before

    def apply(self, edit: Edit, is_wanted: Callable[[], bool] = lambda: True) -> None:
        """From the last sites: users go before what they use, and the sites still to come keep their places."""
        self._task, sites = edit.task, edit.sites(self.best) if is_wanted() and not self.is_spent else ()
        size = len(sites) if edit.in_chunks else 1
        while size:
            end = len(sites)
            while end > 0 and is_wanted() and not self.is_spent:
                start = max(0, end - size)
                if self._helps(edit, sites[start:end]):
                    sites = edit.sites(self.best)
                    start = min(start if edit.in_chunks else end, len(sites))  # The same site may shrink further.
                end = start
            half = min(size, len(sites)) // 2
            size = half if half >= _SMALLEST_CHUNK else int(size > 1)

    def _helps(self, edit: Edit, sites: Sequence[object]) -> bool:
        try:
            return any(map(self.attempt, edit.candidates(self.best, sites)))
        except ir.Error:  # The edit has broken a rule of the IR.
            return False

    def insist(self, failure: Failure, steps: tuple[Pass, ...]) -> None:
        """Asks more of a case. If the best does not meet that, the search goes on from an earlier one that does."""
        if failure is self.failure and steps == self.best.steps:
            return
        count = len(self.history)
        self.progress.report("Confirming the smallest program")
        for at in dict.fromkeys(max(0, count - 2**k) for k in range(count.bit_length() + 1)):
            if found := failure.shown_by(replace(self.history[at], steps=steps)):
                self.failure, self.tried, self.history = failure, set(), self.history[:at]
                self._keep(found)
                if at < count - 1:
                    self.reduce()
                return


def _is_costly(case: Case) -> bool:
    """Whether a run takes long for the size of the program. A long one may have been compiled."""
    return case.is_long or bool(case.trial and case.trial.cost > max(_COSTLY, _COSTLY_PER_OP * len(case.ops)))
