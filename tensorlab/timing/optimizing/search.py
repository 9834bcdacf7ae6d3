"""The search: one change at a time to the best plan so far, the most promising first."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from statistics import median
from typing import Generic, NamedTuple, Protocol, TypeVar

from tensorlab.ir import Error, Module, UnsupportedError
from tensorlab.timing.optimizing.alternatives import OPENING, Alternative, Stage
from tensorlab.timing.optimizing.budget import Budget, OutOfTimeError
from tensorlab.timing.optimizing.candidates import Candidate, Change, Plan, built, kind_in
from tensorlab.timing.optimizing.duels import Timeable, duel, judged
from tensorlab.timing.optimizing.results import Attempt, gain_of
from tensorlab.timing.optimizing.shares import shares_of
from tensorlab.timing.profiles import Profile
from tensorlab.timing.results import Timing, times

R = TypeVar("R", bound=Timeable)
Move = tuple[Change, ...]

_LEAST_SHARE = 0.05
"""Of the time. Less cannot show a gain beyond the noise."""
_LEAST_HOPE = 0.002
_NEAR_MISS, _WORTH_JOINING = 1.01, 1.05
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
        self.module, self.stages, self.lab, self.budget = module, stages, lab, budget
        self.alternatives = [*dict.fromkeys(stage for stage in stages if isinstance(stage, Alternative))]
        self.best = Best(built(module, stages, Plan()), lab.original)
        self.attempts: list[Attempt] = []
        self.profile: Profile | None = None
        """Of the best, if it has been made."""
        self.ending = "Nothing was left to try."
        self._start_up = budget.spent
        """About as long as the longest step that cannot be cut short, which is compiling."""
        self._duel_seconds = self._profile_seconds = 0.0
        self._durations: list[float] = []
        self._seen = {self.best.candidate.key}
        self._tried: set[Change] = set()
        self._near_misses: dict[Change, float] = {}
        """Those that seemed a little faster than the best, and by how much."""
        self._local_speedups: dict[Change, float] = {}

    @property
    def result(self) -> Module:
        return self.module if self.best.runner is self.lab.original else self.best.candidate.module

    def run(self) -> None:
        """An interrupt leaves the best so far."""
        try:
            try:
                for move in self._moves():
                    self._try(move)
            except OutOfTimeError:
                self.ending = "The time ran out."
            self._confirm()
            self._make_profile(reserve=self._start_up / 4)
        except KeyboardInterrupt:
            self.ending = "It was interrupted."

    # What to try.

    def _moves(self) -> Iterator[Move]:
        named = {each.name: each for each in self.alternatives if not each.own}
        yield from ((Change(each),) for each in self.alternatives if each.own)
        yield from ((Change(named[name], where),) for name, where in OPENING if name in named)
        self._make_profile(reserve=self._start_up + self._duel_seconds)
        profile, best = self.profile, None
        while True:
            if best is not self.best:
                best, shares = self.best, self._shares(profile)
                changes = [*self._changes(shares)]
            if len(misses := self._near_misses) > 1 and prod(misses.values()) > _WORTH_JOINING:
                self._near_misses = {}
                yield tuple(sorted(misses, key=misses.__getitem__))  # Of two at one site, the better has the last word.
                continue
            hope = partial(self._hope, shares=shares)
            if not (changes := sorted((x for x in changes if hope(x) >= _LEAST_HOPE), key=hope, reverse=True)):
                return
            change, count = changes.pop(0), len(self.attempts)
            yield (change,)
            if len(self.attempts) > count and (speedup := self.attempts[-1].speedup) and ":" not in change.where:
                share = shares[change.alternative][change.where]
                self._local_speedups[change] = share / max(share + 1 / speedup - 1, share / 2)

    def _shares(self, profile: Profile | None) -> dict[Alternative, dict[str, float]]:
        """Where each alternative might act. That includes the sites that earlier ones have taken from it."""
        reaching = self.best.candidate.reaching
        found = {module: shares_of(module, profile) for module in {reaching[x] for x in self.alternatives if x.kinds}}
        known: dict[str, float] = {}
        shares = {}
        for each in self.alternatives:
            known |= found[reaching[each]] if each.kinds else {}
            places = {where: share for where, share in known.items() if kind_in(where) in each.kinds}
            shares[each] = places if each.kinds else {"": 1.0}
        return shares

    def _changes(self, shares: dict[Alternative, dict[str, float]]) -> Iterator[Change]:
        """Adds each alternative where it is not, and takes it away where it is."""
        best = self.best.candidate
        needed = {name for each in best.acting for name in each.needs}
        for each in self.alternatives:
            for where, share in shares[each].items():
                change = Change(each, where, not best.acts(each, where))
                if share >= _LEAST_SHARE and change not in self._tried and (change.is_on or each.name not in needed):
                    yield change

    def _hope(self, change: Change, shares: dict[Alternative, dict[str, float]]) -> float:
        """The part of the time that it may save. How it did on all sites of a kind tells how it will do on one."""
        promise = change.alternative.promise if change.is_on or change.where else 0.01
        local = self._local_speedups.get(change._replace(where=kind_in(change.where)), 1)
        return shares[change.alternative][change.where] * promise * local**3

    def _completed(self, move: Move) -> Iterator[Change]:
        """With what each change needs, and without the earlier alternatives that would take its sites first."""
        for change in move:
            if change.is_on:
                alternative, position = change.alternative, self.alternatives.index(change.alternative)
                yield from (Change(each) for each in self.alternatives if each.name in alternative.needs)
                rivals = (each for each in self.alternatives[:position] if set(each.kinds) & set(alternative.kinds))
                yield from (Change(each, change.where, False) for each in rivals)
            yield change

    # Trying it.

    def _try(self, move: Move) -> None:
        budget, best = self.budget, self.best.candidate
        budget.reserve = self._start_up + 2 * self._duel_seconds + self._profile_seconds
        if self._durations and budget.left - budget.reserve < median(self._durations) / 2:
            raise OutOfTimeError("the time ran out.")
        name, start = ", ".join(map(str, move)), budget.spent
        budget.headline = f"{times(gain_of(self.attempts))} so far. Trying {name}. "
        budget.report("Rewriting")
        attempt = Attempt(name, " ".join(dict.fromkeys(map(_reason, move))), "failed")
        try:
            candidate = built(self.module, self.stages, best.plan.changed(self._completed(move)), best)
            is_idle = all(change.is_on and not candidate.acts(*change[:2]) for change in move)
            if is_idle and (change := move[0]).alternative.own and change not in self._tried:
                self._tried.add(change)
                self.attempts.append(replace(attempt, status="no change"))
            if is_idle or candidate.key in self._seen:
                return
            self._seen.add(candidate.key)
            attempt = replace(attempt, change=name + _side_effects(move, best, candidate))
            self._race(move, attempt, candidate, self.lab.checked(candidate.module))
        except OutOfTimeError:
            self.attempts.append(replace(attempt, status="out of time"))
            raise
        except DifferenceError as error:
            self.attempts.append(replace(attempt, status="different results", problem=error.message))
        except Error as error:
            if not any(change.alternative.own for change in move):
                _warn_if_ours(name, error)
            self.attempts.append(replace(attempt, problem=error.message))
        self._tried.update(move if len(move) == 1 else ())
        self._durations.append(budget.spent - start)

    def _race(self, move: Move, attempt: Attempt, candidate: Candidate, runner: R) -> None:
        timings = self._duel(self.best.runner, runner, self._duel_seconds)
        speed = judged(timings[1], timings[0])
        attempt = replace(attempt, status="kept" if speed.status == "faster" else speed.status, speedup=speed.speedup)
        if attempt.status == "kept":
            best = Best(candidate, runner, timings if self.best.runner is self.lab.original else None)
            self.best, self.profile, self.attempts = best, None, [*self.attempts, attempt]
            self._near_misses = {}
            self._tried.update(change._replace(is_on=not change.is_on) for change in move)
            return
        self.attempts.append(attempt)
        if len(move) == 1 and speed.speedup and speed.speedup > _NEAR_MISS:
            self._near_misses[move[0]] = speed.speedup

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
        if (judged(*reversed(self.best.timings)).speedup or 0) <= 1:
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
