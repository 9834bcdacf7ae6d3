"""The search: one change at a time to the best plan so far, which is kept if it is right and faster."""

from __future__ import annotations

import gc
import warnings
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import Generic, NamedTuple, Protocol, TypeVar

from tensorlab.ir import Error, Module, UnsupportedError
from tensorlab.timing.optimizing.alternatives import Stage
from tensorlab.timing.optimizing.budget import Budget, OutOfTimeError
from tensorlab.timing.optimizing.candidates import Candidate, Change, Move, Plan, Recipe
from tensorlab.timing.optimizing.duels import Timeable, duel, judged
from tensorlab.timing.optimizing.proposals import Proposer
from tensorlab.timing.optimizing.results import Attempt, gain_of
from tensorlab.timing.profiles import Profile
from tensorlab.timing.results import Timing, times

R = TypeVar("R", bound=Timeable)
_DUEL_SHARE = 1 / 20
"""Of the budget."""


class DifferenceError(Error):
    """A candidate's results are not the original's."""


class Lab(Protocol[R]):
    """What the search needs of a device."""

    original: R

    def checked(self, module: Module) -> R:
        """Compiled, and found to give the original's results."""

    def profile(self, module: Module, runner: R) -> Profile: ...


class Best(NamedTuple, Generic[R]):
    candidate: Candidate
    runner: R
    timings: tuple[Timing, Timing] | None = None
    """Of the original and of this, if they have been timed side by side."""


class Search(Generic[R]):
    """Only the original, the best and the candidate in hand keep their code and their weights."""

    def __init__(self, module: Module, stages: Sequence[Stage], lab: Lab[R], budget: Budget) -> None:
        self.module, self.lab, self.budget = module, lab, budget
        self.recipe = Recipe(module, stages)
        self.proposer = Proposer(self.recipe.alternatives)
        self.best = Best(self.recipe.built(Plan()), lab.original)
        self.attempts: list[Attempt] = []
        self.profile: Profile | None = None
        """Of the best, if it has been made."""
        self.ending = "Nothing was left to try."
        self._start_up = budget.spent
        """About as long as the longest step that cannot be cut short, which is compiling."""
        self._duel_seconds = self._profile_seconds = 0.0
        self._durations: list[float] = []
        self._seen = {self.best.candidate.key}

    @property
    def result(self) -> Module:
        return self.module if self.best.runner is self.lab.original else self.best.candidate.module

    def run(self) -> None:
        """An interrupt leaves the best so far."""
        try:
            self._explore()
            self._confirm()
            self._make_profile(reserve=self._start_up / 4)
        except KeyboardInterrupt:
            self.ending = "It was interrupted."

    def _explore(self) -> None:
        try:
            for move in self.proposer.opening():
                self._try(move)
            self._make_profile(reserve=self._start_up + self._duel_seconds)
            profile = self.profile
            while proposed := self.proposer.next(self.best.candidate, profile):
                self._try(proposed)
        except OutOfTimeError:
            self.ending = "The time ran out."

    def _try(self, move: Move) -> None:
        budget, start, count = self.budget, self.budget.spent, len(self.attempts)
        budget.reserve = self._start_up + 2 * self._duel_seconds + self._profile_seconds
        if self._durations and budget.left - budget.reserve < median(self._durations) / 2:
            raise OutOfTimeError("the time ran out.")
        name = ", ".join(map(str, move))
        budget.headline = f"{times(gain_of(self.attempts))} so far. Trying {name}. "
        budget.report("Rewriting")
        attempt = Attempt(name, " ".join(dict.fromkeys(map(_reason, move))), "failed")
        is_own = any(change.alternative.own for change in move)
        try:
            self._challenge(move, attempt, is_own)
        except OutOfTimeError:
            self.attempts.append(replace(attempt, status="out of time"))
            raise
        except DifferenceError as error:
            self.attempts.append(replace(attempt, status="different results", problem=error.message))
        except Error as error:
            if not is_own:
                _warn_if_ours(name, error)
            self.attempts.append(replace(attempt, problem=error.message))
        if len(self.attempts) > count:
            self.proposer.learn(move, self.attempts[-1])
            gc.collect()  # Cycles in a loser's compiled code would keep its weights.
            self._durations.append(budget.spent - start)

    def _challenge(self, move: Move, attempt: Attempt, is_own: bool) -> None:
        """One of our alternatives that has nothing new to offer is not even listed."""
        best = self.best
        candidate = self.recipe.after(best.candidate, move)
        if all(change.is_on and not candidate.acts(change.alternative, change.where) for change in move):
            self.attempts += [replace(attempt, status="no change")] * is_own
            return
        if candidate.key in self._seen:
            return
        self._seen.add(candidate.key)
        runner = self.lab.checked(candidate.module)
        timings = self._duel(best.runner, runner, self._duel_seconds)
        speed, change = judged(*timings), attempt.change + _side_effects(move, best.candidate, candidate)
        attempt = replace(attempt, change=change, status=speed.status, speedup=speed.speedup)
        if speed.status == "faster":
            best = Best(candidate, runner, timings if best.runner is self.lab.original else None)
            attempt, self.profile = replace(attempt, status="kept"), None
        self.best, self.attempts = best, [*self.attempts, attempt]

    def _duel(self, old: R, new: R, reserve: float) -> tuple[Timing, Timing]:
        budget, start = self.budget, self.budget.spent
        budget.show("Timing")
        timings = duel(old, new, _DUEL_SHARE * budget.seconds, budget.left - reserve)
        if old is self.lab.original:
            self._duel_seconds = budget.spent - start
        return timings

    def _confirm(self) -> None:
        """Each choice won against the one before, perhaps by luck. So the last is timed afresh beside the original."""
        if (best := self.best).runner is self.lab.original:
            return
        self.budget.headline = "The result beside the original. "
        if self.budget.left > self._duel_seconds or not best.timings:
            self.best = best._replace(timings=self._duel(self.lab.original, best.runner, 0))
        assert self.best.timings
        if (judged(*self.best.timings).speedup or 0) <= 1:
            self.ending += " Timed afresh, the best was no faster than the original."
            attempts = [replace(x, status="within noise") if x.status == "kept" else x for x in self.attempts]
            self.best, self.profile, self.attempts = Best(best.candidate, self.lab.original), None, attempts

    def _make_profile(self, reserve: float) -> None:
        if self.profile is not None:
            return
        budget, start = self.budget, self.budget.spent
        budget.reserve, budget.headline = reserve, "Profiling. "
        try:
            self.profile = self.lab.profile(self.result, self.best.runner)
        except OutOfTimeError:
            return
        except Error as error:
            _warn_if_ours("the profile", error)
        self._profile_seconds = budget.spent - start


def _reason(change: Change) -> str:
    return change.alternative.reason if change.is_on else "What it replaced is faster here."


def _side_effects(move: Move, old: Candidate, new: Candidate) -> str:
    asked = {change.alternative for change in move}
    added = " and ".join(each.name for each in new.acting if each not in asked and each not in old.acting)
    removed = " and ".join(each.name for each in old.acting if each not in asked and each not in new.acting)
    return f"{added and ', with '}{added}{removed and ', in place of '}{removed}"


def _warn_if_ours(what: str, error: Error) -> None:
    """A minute's search is not thrown away for one fault, but neither is the fault hidden."""
    if not isinstance(error, UnsupportedError):
        warnings.warn(f"tl.optimize goes on without {what}, which should not fail: {error}", RuntimeWarning, 2)
