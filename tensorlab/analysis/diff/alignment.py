"""Lining up two sequences in close to linear time, however much they differ."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence

Pair = tuple[int, int]

_ANCHOR_LENGTH = 4  # One item that moved far must not be taken for a fixed point.
_MAX_EDITS = 48


def align(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Pair]:
    """The positions in `a` and `b` of a long common subsequence.

    As in patience diff, runs that occur once on each side are paired first. Myers' algorithm fills in the rest.
    """
    left, right = _shared(a, b, range(len(a)), range(len(b)))
    anchors = [(left[i], right[j]) for i, j in _anchors([a[i] for i in left], [b[j] for j in right])]
    pairs = list(anchors)
    for gap in gaps(anchors, len(a), len(b)):
        left, right = _shared(a, b, *gap)
        pairs += [(left[i], right[j]) for i, j in _myers([a[i] for i in left], [b[j] for j in right])]
    return sorted(pairs)


def gaps(pairs: Iterable[Pair], a_length: int, b_length: int) -> Iterator[tuple[range, range]]:
    """The stretches between pairs in which both sides have items left."""
    a_start = b_start = 0
    for i, j in *pairs, (a_length, b_length):
        if i > a_start and j > b_start:
            yield range(a_start, i), range(b_start, j)
        a_start, b_start = i + 1, j + 1


def _shared(a: Sequence[Hashable], b: Sequence[Hashable], left: range, right: range) -> tuple[list[int], list[int]]:
    """The positions of the items that the other side has too."""
    both = {a[i] for i in left} & {b[j] for j in right}
    return [i for i in left if a[i] in both], [j for j in right if b[j] in both]


def _anchors(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Pair]:
    def unique_runs(items: Sequence[Hashable]) -> dict[Hashable, int]:
        runs = list(zip(*(items[start:] for start in range(_ANCHOR_LENGTH)), strict=False))
        counts = Counter(runs)
        return {run: position for position, run in enumerate(runs) if counts[run] == 1}

    in_b = unique_runs(b)
    return _longest_increasing([(i, in_b[run]) for run, i in unique_runs(a).items() if run in in_b])


def _longest_increasing(pairs: list[Pair]) -> list[Pair]:
    """The most pairs that are in order on the second side too."""
    ends: list[int] = []
    lengths = []
    for _, j in pairs:
        length = bisect_left(ends, j)
        ends[length : length + 1] = [j]
        lengths.append(length)
    chosen: list[Pair] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(chosen) - 1:
            chosen.append(pair)
    return chosen[::-1]


def _myers(a: Sequence[Hashable], b: Sequence[Hashable]) -> Iterator[Pair]:
    """Exact up to `_MAX_EDITS` edits. After so many it keeps the path that got furthest, and starts again there."""
    i = j = 0
    while i < len(a) and j < len(b):
        runs, i, j = _furthest_path(a, b, i, j)
        for start_a, start_b, length in runs:
            yield from zip(range(start_a, start_a + length), range(start_b, start_b + length), strict=True)


_Runs = tuple[tuple[int, int, int], ...]


def _furthest_path(a: Sequence[Hashable], b: Sequence[Hashable], i: int, j: int) -> tuple[_Runs, int, int]:
    """The runs of equal items along the best path from `(i, j)`, and where it ends."""
    reached: dict[int, tuple[int, _Runs]] = {}
    starts: dict[int, tuple[int, _Runs]] = {i - j: (i, ())}  # By diagonal, which is `i - j`.
    for _ in range(_MAX_EDITS):
        reached, following = {}, dict[int, tuple[int, _Runs]]()
        for diagonal, (start, runs) in starts.items():
            end = start
            while end < len(a) and end - diagonal < len(b) and a[end] == b[end - diagonal]:
                end += 1
            if end > start:
                runs = (*runs, (start, start - diagonal, end - start))
            if end >= len(a) and end - diagonal >= len(b):
                return runs, len(a), len(b)
            reached[diagonal] = end, runs
            for neighbour, position in (diagonal + 1, end + 1), (diagonal - 1, end):
                inside = position <= len(a) and position - neighbour <= len(b)
                if inside and (neighbour not in following or position > following[neighbour][0]):
                    following[neighbour] = position, runs
        starts = following
    best = max(reached, key=lambda diagonal: 2 * reached[diagonal][0] - diagonal)
    end, runs = reached[best]
    return runs, end, end - best
