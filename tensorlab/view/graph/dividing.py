"""Dividing a long row of ops and groups, so that any one group can be taken in at a glance.

What repeats, as the layers of a network do, is shown once and then counted. The rest is cut where few values cross.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import numpy as np

from tensorlab.ir import Op, counted
from tensorlab.ir.scopes import is_function
from tensorlab.ir.uses import is_private
from tensorlab.view.graph.groups import Group, Member, first_op, name_without_numbers, task_of, title_of
from tensorlab.view.graph.likeness import Likeness
from tensorlab.view.palette import kind_of

WIDEST = 20
"""The most members that a group is left with."""

_PARTS = 10
_FEWEST_REPEATED = 3
_FEWEST_STACKED, _FEW_SUBLAYERS = 4, 4
_PERIODS_TRIED = 8
_COMPUTING = ("elementwise", "contraction", "reduction", "memory")


class _Repeat(NamedTuple):
    start: int
    length: int
    period: int


class Divider:
    """Turns of a repetition share a stack only if they compute the same, and `mark` gives the same for them."""

    def __init__(self, likeness: Likeness, mark: Callable[[Member], Hashable]) -> None:
        self.likeness, self.mark = likeness, mark
        self.flow = flow = likeness.flow
        positions = flow.positions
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
            group.members = self._divided(group.members) if group.members[WIDEST:] else self._with_stacks(group.members)

    def _with_stacks(self, members: list[Member]) -> list[Member]:
        """Even in a short row, many large layers of one name are stacked, which leaves room to open the first."""
        found: list[Member] = []
        for name, each in groupby(members, lambda each: _is_large_layer(each) and name_without_numbers(each)):
            run = list(each)
            found += self._stacked(run) if name is not False and len(run) >= _FEWEST_STACKED else run
        return found

    def _divided(self, members: list[Member]) -> list[Member]:
        if len(members) <= WIDEST:
            return members
        if _are_blocks(members):
            return self._cut(members)
        if any(isinstance(each, Group) and each.kind == "scope" for each in members):
            members = self._with_runs(members)
            # Only scopes are compared, since a pass such as cse leaves the loose ops of the first layer unlike others.
            names = [
                name_without_numbers(each) if isinstance(each, Group) and each.kind == "scope" else ""
                for each in members
            ]
        else:
            names = list(map(name_without_numbers, members))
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
            pattern = names[start : start + period]
            earlier = [start - cut for cut in reversed(_further_turns(names[:start][::-1], pattern[::-1]))]
            later = [end + cut for cut in _further_turns(names[end:], pattern)]
            cuts = [*earlier, *range(start, end + 1, period), *later]
            start, end = cuts[0], cuts[-1]
            turns = [
                Group("turn", f"repeat {turn} of {len(cuts) - 1:,}", self._divided(members[first:last]))
                for turn, (first, last) in enumerate(pairwise(cuts), 1)
            ]
        above = self._with_repeats(members[:start], names[:start], shortest)
        below = self._with_repeats(members[end:], names[end:], shortest)
        return [*above, *self._stacked(turns), *below]

    def _stacked(self, turns: list[Member]) -> list[Member]:
        """Each kind of turn is shown once, and the neighbours that are like it go in a stack."""
        forms, varying = self.likeness.compare(turns)
        self.likeness.mark_odd(turns, forms)
        shown: dict[Hashable, Member] = {}
        found: list[Member] = []
        for kind, pairs in groupby(zip(turns, forms, strict=True), lambda pair: (pair[1], self.mark(pair[0]))):
            run = [turn for turn, _ in pairs]
            if kind not in shown or len(run) == 1 or isinstance(run[0], Op) or run[0].difference:
                found.append(run.pop(0))
                shown[kind] = found[-1] if run else shown.get(kind, found[-1])
            if len(run) > 1 or (run and _is_turn(run[0])):
                stack = Group("repeats", _stack_title(run, shown[kind], found[-1]), self._cut(run))
                stack.remark = f"other {' and '.join(varying)} in each" if varying else ""
                run = [stack]
            found += run
        return found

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
        ops = [first_op(member) for member in reversed(members)]
        telling = [op for op in ops if kind_of(op) in _COMPUTING or op.regions] or ops
        return self.flow.rarest(dict.fromkeys(map(task_of, telling)), 2)


def _stack_title(turns: list[Member], model: Member, above: Member) -> str:
    first, last = title_of(turns[0]), title_of(turns[-1])
    if first == last or _is_turn(model):
        return f"{len(turns):,} more like {'it' if model is above else title_of(model).partition(' of ')[0]}"
    return f"{first} … {last}" + f", like {title_of(model)}" * (model is not above)


def _is_large_layer(member: Member) -> bool:
    return isinstance(member, Group) and member.kind == "scope" and len(list(member.groups())) > _FEW_SUBLAYERS


def _is_turn(member: Member) -> bool:
    return isinstance(member, Group) and member.kind == "turn"


def _is_helper(member: Member) -> bool:
    return is_private(first_op(member))


def _are_blocks(members: list[Member]) -> bool:
    return isinstance(members[0], Group) and members[0].kind in ("block", "region")


def _further_turns(names: list[str], pattern: list[str]) -> list[int]:
    """Where turns end, if a repetition goes on after an odd turn: one that has at least half of the usual names."""
    period, ends = len(pattern), [0]
    while True:
        at = ends[-1]
        starts = (start for start in range(at, at + 2 * period + 1) if names[start : start + period] == pattern)
        start = next(starts, None)
        if start is None or (start > at and 2 * (Counter(names[at:start]) & Counter(pattern)).total() < period):
            return ends[1:]
        ends += [start, start + period] if start > at else [start + period]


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
