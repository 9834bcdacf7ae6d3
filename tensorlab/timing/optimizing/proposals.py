"""What to try next: the change that may save the most time, by the profile and by how like changes have done."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod

from tensorlab.timing.optimizing.alternatives import OPENING, Alternative
from tensorlab.timing.optimizing.candidates import Candidate, Change, Move, kind_in
from tensorlab.timing.optimizing.results import Attempt
from tensorlab.timing.optimizing.shares import shares_of
from tensorlab.timing.profiles import Profile

_LEAST_SHARE = 0.05
"""Of the time. Less cannot show a gain beyond the noise."""
_LEAST_HOPE = 0.001
_PROMISE_OF_UNDOING = 0.01
"""Of a change to the whole model. It has won, but before the later ones."""
_NEAR_MISS, _WORTH_JOINING = 1.01, 1.05


class Proposer:
    def __init__(self, alternatives: Sequence[Alternative]) -> None:
        self.alternatives = alternatives
        self._tried: set[Change] = set()
        self._best: Candidate | None = None
        self._shares: dict[Change, float] = {}
        """The changes that the best allows, with the part of the time that each concerns."""
        self._waiting: list[Change] = []
        self._near_misses: dict[Change, float] = {}
        """Those that seemed a little faster than the best, and by how much."""
        self._local_speedups: dict[Change, float] = {}
        """Of the layers that were changed, leaving out the rest of the model."""

    def opening(self) -> list[Move]:
        named = {each.name: each for each in self.alternatives if not each.own}
        own = [Change(each) for each in self.alternatives if each.own]
        return [(change,) for change in own + [Change(named[name], where) for name, where in OPENING if name in named]]

    def next(self, best: Candidate, profile: Profile | None) -> Move | None:
        if best is not self._best:
            self._best, self._shares = best, dict(self._changes(best, profile))
            self._waiting = [change for change in self._shares if change not in self._tried]
        if len(misses := self._near_misses) > 1 and prod(misses.values()) > _WORTH_JOINING:
            self._near_misses = {}
            return tuple(sorted(misses, key=misses.__getitem__))  # Of two at one site, the better has the last word.
        self._waiting = sorted((x for x in self._waiting if self._hope(x) >= _LEAST_HOPE), key=self._hope, reverse=True)
        return (self._waiting.pop(0),) if self._waiting else None

    def learn(self, move: Move, attempt: Attempt) -> None:
        if attempt.status == "kept":
            self._near_misses = {}
            self._tried.update(change._replace(is_on=not change.is_on) for change in move)
        if len(move) > 1:
            return
        self._tried.add(change := move[0])
        if attempt.speedup and (share := self._shares.get(change)):
            self._local_speedups[change] = share / max(share + 1 / attempt.speedup - 1, share / 2)
        if attempt.speedup and attempt.speedup > _NEAR_MISS and attempt.status != "kept":
            self._near_misses[change] = attempt.speedup

    def _changes(self, best: Candidate, profile: Profile | None) -> Iterator[tuple[Change, float]]:
        """Adds each alternative where it is not, also where an earlier one is, and takes it away where it is."""
        found = {m: shares_of(m, profile) for m in {best.reaching[each] for each in self.alternatives if each.kinds}}
        needed = {name for each in best.acting for name in each.needs}
        known: dict[str, float] = {}
        for each in self.alternatives:
            known |= found[best.reaching[each]] if each.kinds else {}
            places = [pair for pair in known.items() if kind_in(pair[0]) in each.kinds] if each.kinds else [("", 1.0)]
            for where, share in places:
                change = Change(each, where, not best.acts(each, where))
                if share >= _LEAST_SHARE and (change.is_on or each.name not in needed):
                    yield change, share

    def _hope(self, change: Change) -> float:
        """The part of the time that it may save. How it did on all sites of a kind tells how it will do on one."""
        promise = change.alternative.promise if change.is_on or change.where else _PROMISE_OF_UNDOING
        local = self._local_speedups.get(change._replace(where=kind_in(change.where)), 1)
        return self._shares[change] * promise * local**2
