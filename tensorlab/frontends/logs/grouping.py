"""Gathering the changes that one pass made to several ops into one step.

A nested pipeline runs all its passes on one function and then on the next, or on several at once. Each function is
right or wrong by itself, so any order will do that keeps the order of each one's own changes.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from tensorlab.frontends.logs.history import Change
from tensorlab.frontends.logs.outline import Place


def groups_of(changes: Sequence[Change]) -> Iterator[list[Change]]:
    """The changes of each step. A pass on the outermost module waits for all others, and they for it."""
    for (is_nested, _), run in groupby(changes, lambda change: (bool(change.place), change.round)):
        row = list(run)
        yield from _merged(row) if is_nested else ([change] for change in row)


def _merged(changes: Sequence[Change]) -> list[list[Change]]:
    groups: list[list[Change]] = []
    positions: dict[int, int] = {}
    latest, latest_inside = dict[Place, list[Change]](), dict[Place, list[Change]]()
    to_come = defaultdict[Place, Counter[str | None]](Counter)
    for change in changes:
        to_come[change.place][change.name] += 1
    for change in changes:
        around = [change.place[:depth] for depth in range(1, len(change.place) + 1)]
        earlier = filter(None, (latest_inside.get(change.place), *map(latest.get, around)))
        first = max((positions[id(group)] + 1 for group in earlier), default=0)
        # A pass that changed nothing may have gone unprinted, and so have no step yet.
        at = next((at for at in range(first, len(groups)) if to_come[change.place][groups[at][0].name]), len(groups))
        if at == len(groups) or groups[at][0].name != change.name:
            groups.insert(at, [])
            positions.update((id(groups[later]), later) for later in range(at, len(groups)))
        groups[at].append(change)
        latest[change.place] = groups[at]
        for place in around:
            if place not in latest_inside or positions[id(latest_inside[place])] < at:
                latest_inside[place] = groups[at]
        to_come[change.place][change.name] -= 1
    return groups
