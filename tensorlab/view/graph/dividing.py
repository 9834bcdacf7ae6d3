"""Dividing a long row of ops and groups, so that any one group can be taken in at a glance.

What repeats, as the layers of a network do, is shown once and then counted. The rest is cut where few values cross.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import numpy as np

from tensorlab.ir import Op, counted
from tensorlab.ir.uses import is_private
from tensorlab.view.graph.dataflow import Dataflow
from tensorlab.view.graph.groups import Group, Member, first_op, is_function, title_of
from tensorlab.view.palette import kind_of

WIDEST = 20
"""The most members that a group is left with."""

_PARTS = 10
_FEWEST_REPEATED = 3
_PERIODS_TRIED = 8
_COMPUTING = ("elementwise", "contraction", "reduction", "memory")
_NUMBER = re.compile(r"\d+")


class _Repeat(NamedTuple):
    start: int
    length: int
    period: int


def likeness(member: Member) -> str:
    """Equal for `Dense_0` and `Dense_7`."""
    return member.name if isinstance(member, Op) else _NUMBER.sub("", member.title)


class Divider:
    """Turns of a repetition share a stack only if `mark` gives the same for them."""

    def __init__(self, flow: Dataflow, mark: Callable[[Member], Hashable]) -> None:
        self.flow, self.mark, positions = flow, mark, flow.positions
        changes = [0] * (len(positions) + 1)
        for op in flow.ops:
            for result in op.results:
                if users := flow.uses.users(result):
                    changes[positions[op] + 1] += 1
                    changes[positions[users[-1]] + 1] -= 1
        self._crossing = list(accumulate(changes))
        """For each op, how many values are defined above it and used in it or below."""

    def divide(self, group: Group) -> None:
        for member in group.members:
            if isinstance(member, Group):
                self.divide(member)
        helpers: list[Member] = [each for each in group.members if group.kind == "program" and _is_helper(each)]
        if 1 < len(helpers) < len(group.members):
            public = self._divided([member for member in group.members if not _is_helper(member)])
            group.members = [*public, Group("run", counted(len(helpers), "private function"), self._divided(helpers))]
        else:
            group.members = self._divided(group.members)

    def _divided(self, members: list[Member]) -> list[Member]:
        if len(members) <= WIDEST:
            return members
        if _are_blocks(members):
            return self._cut(members)
        if any(isinstance(each, Group) and each.kind == "scope" for each in members):
            members = self._with_runs(members)
            # Only scopes are compared, since a pass such as cse leaves the loose ops of the first layer unlike others.
            names = [likeness(each) if isinstance(each, Group) and each.kind == "scope" else "" for each in members]
        else:
            names = list(map(likeness, members))
        return self._cut(self._with_repeats(members, names, len(members) // 4) if len(members) > WIDEST else members)

    def _cost_of_cut(self, before: Member) -> int:
        return self._crossing[self.flow.positions[first_op(before)]]

    def _with_repeats(self, members: list[Member], names: list[str], shortest: int) -> list[Member]:
        repeat = _longest_repeat(names) if len(members) >= shortest else None
        if repeat is None or repeat.length < shortest:
            return members
        start, length, period = repeat
        times, slack = divmod(length, period)
        start = min(range(start, start + slack + 1), key=lambda start: self._cost_of_cut(members[start + period]))
        end = start + times * period
        turns = members[start:end]
        if period > 1:
            turns = [
                Group(
                    "turn", f"repeat {turn + 1} of {times:,}", self._divided(turns[turn * period : (turn + 1) * period])
                )
                for turn in range(times)
            ]
        stacked = [member for _, run in groupby(turns, self.mark) for member in self._stacked(list(run))]
        above = self._with_repeats(members[:start], names[:start], shortest)
        below = self._with_repeats(members[end:], names[end:], shortest)
        return [*above, *stacked, *below]

    def _stacked(self, turns: list[Member]) -> list[Member]:
        if len(turns) <= 2:
            return turns
        title = f"{title_of(turns[1])} … {title_of(turns[-1])}"
        if title_of(turns[1]) == title_of(turns[-1]) or (isinstance(turns[0], Group) and turns[0].kind == "turn"):
            title = f"{len(turns) - 1:,} more like it"
        return [turns[0], Group("repeats", title, self._cut(turns[1:]))]

    def _with_runs(self, members: list[Member]) -> list[Member]:
        """The loose ops between two scopes become one group."""
        found: list[Member] = []
        for is_loose, each in groupby(members, lambda each: isinstance(each, Op) and bool(each.results)):
            run = list(each)
            if is_loose and len(run) > 1:
                found.append(Group("run", self._gist(run), self._divided(run)))
            else:
                found += run
        return found

    def _cut(self, members: list[Member]) -> list[Member]:
        if len(members) <= WIDEST:
            return members
        parts = min(_PARTS, -(-len(members) // _PARTS))
        leeway = len(members) // parts // 4
        cuts = [
            min(
                range(even - leeway, even + leeway + 1),
                key=lambda cut: (self._cost_of_cut(members[cut]), abs(cut - even)),
            )
            for even in (len(members) * part // parts for part in range(1, parts))
        ]
        return [self._part(members[start:end]) for start, end in pairwise([0, *cuts, len(members)])]

    def _part(self, members: list[Member]) -> Group:
        """Named for the groups at its ends, or else for the values there and for what it does."""
        named = [each for each in members if isinstance(each, Group) and (not each.op or is_function(each.op))]
        named = [each for each in named if each.kind in ("scope", "op", "block")] or named
        if named:
            ends = [named[0].title.partition(" … ")[0], named[-1].title.rpartition(" … ")[2]]
            return Group("run", " … ".join(dict.fromkeys(ends)), self._cut(members))
        values = [op.results[0] for op in map(first_op, members) if op.results]
        span = " … ".join(self.flow.listing.names[value] for value in values[:1] + values[1:][-1:])
        return Group("run", ": ".join(filter(None, [span, self._gist(members)])), self._cut(members))

    def _gist(self, members: list[Member]) -> str:
        """The ops that the rest of the program has least of tell the most, as `tanh` does of a GELU."""
        ops = [first_op(member) for member in reversed(members)]
        names = dict.fromkeys(map(title_of, [op for op in ops if kind_of(op) in _COMPUTING or op.regions] or ops))
        return ", ".join(sorted(names, key=self._commonness.__getitem__)[:2]) + ", …" * (len(names) > 2)

    @cached_property
    def _commonness(self) -> Counter[str]:
        return Counter(map(title_of, self.flow.ops))


def _is_helper(member: Member) -> bool:
    return is_private(first_op(member))


def _are_blocks(members: list[Member]) -> bool:
    return isinstance(members[0], Group) and members[0].kind in ("block", "region")


def _longest_repeat(names: list[str]) -> _Repeat | None:
    """The stretch with the most items that equal the item one period before them."""
    numbers: dict[str, int] = {}
    keys = [numbers.setdefault(name, len(numbers)) for name in names]
    distances: Counter[int] = Counter()
    for width in 1, 4, 16:  # A period shows as the distance between equal windows that are rare within it.
        last: dict[Hashable, int] = {}
        for position, window in enumerate(zip(*(keys[skip:] for skip in range(width)), strict=False)):
            if window in last:
                distances[position - last[window]] += 1
            last[window] = position
    found, array = [], np.array(keys)
    for period, _ in distances.most_common(_PERIODS_TRIED):
        breaks = np.flatnonzero(np.concatenate([[True], array[period:] != array[:-period], [True]]))
        best = int(np.diff(breaks).argmax())
        length = int(breaks[best + 1] - breaks[best]) - 1 + period
        if length >= max(2 * period, period + _FEWEST_REPEATED):
            found.append(_Repeat(int(breaks[best]), length, period))
    return max(found, key=lambda repeat: repeat.length - repeat.period, default=None)
