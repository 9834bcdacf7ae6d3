"""For each NaN element of an array, what made it, and how that passes through one op.

A *cause* is a positive number. A *shadow* has the cause of each element of an array, and 0 where that is no NaN.
Most arrays have a single cause for all their NaNs, and then the shadow is only that number.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from tensorlab.backends.reference.poison import bare
from tensorlab.ir.machine import Array

Shadow = Array
Probe = Callable[[Sequence[Array]], Array]
"""One result of an op, from other operands than it had."""

_MOST_PROBES = 8


def nans_in(data: Array) -> Array | None:
    """Which elements are NaN, or `None` if none is."""
    data = bare(data)
    if not isinstance(data, np.ndarray | np.generic | float):
        return None
    mask = np.asarray(data != data)
    return mask if (mask.any() if mask.ndim else mask) else None


def spread(shadow: Shadow, data: Array) -> Array:
    """A shadow with the shape of its array."""
    return np.where(data != data, shadow, 0) if type(shadow) is int else shadow


def causes_in(shadows: Iterable[Shadow]) -> set[int]:
    found: set[int] = set()
    for shadow in shadows:
        found.update([shadow] if type(shadow) is int else np.unique(shadow).tolist())
    return found - {0}


class Causes:
    """A cause is either made by one run of an op, or is a union of earlier ones: a NaN plus a NaN has both."""

    def __init__(self) -> None:
        self._parts: list[frozenset[int]] = [frozenset()]
        self._unions: dict[frozenset[int], int] = {frozenset(): 0}

    def new(self) -> int:
        self._parts.append(frozenset())
        return len(self._parts) - 1

    def union(self, causes: Iterable[int]) -> int:
        parts = frozenset(causes) - {0}
        if len(parts) == 1:
            return min(parts)
        if parts not in self._unions:
            self._unions[parts] = len(self._parts)
            self._parts.append(parts)
        return self._unions[parts]

    def behind(self, causes: Collection[int]) -> set[int]:
        """These, and all that they are unions of."""
        found, waiting = set(causes), list(causes)
        for cause in waiting:
            waiting += (new := self._parts[cause] - found)
            found |= new
        return found

    def merged(self, first: Array, second: Array) -> Array:
        """The union, element by element."""
        first, second = np.broadcast_arrays(first, second)
        merged = np.array(np.maximum(first, second), np.int64)
        if (both := (first != second) & (first > 0) & (second > 0)).any():
            size = len(self._parts)
            pairs, at = np.unique(first[both].astype(np.int64) * size + second[both], return_inverse=True)
            merged[both] = np.array([self.union(divmod(pair, size)) for pair in pairs.tolist()])[at]
        return merged

    def moved(self, probe: Probe, operands: Sequence[Array], shadows: Sequence[Shadow]) -> Array:
        """Through an op that only moves elements. Each probe tells one bit of which cause went where."""
        causes = np.array([0, *sorted(causes_in(shadows))])
        codes = [np.searchsorted(causes, shadow) for shadow in shadows]
        arrived = 0
        for bit in range((len(causes) - 1).bit_length()):
            result = probe([_only(x, code >> bit & 1 == 1) for x, code in zip(operands, codes, strict=True)])
            arrived += (result != result).astype(np.int64) << bit
        return causes[arrived]

    def computed(self, probe: Probe, operands: Sequence[Array], shadows: Sequence[Shadow]) -> Array:
        """Through any other op, which runs again with the NaNs of one cause at a time, or of a few if they are many."""
        causes, shadow = sorted(causes_in(shadows)), 0
        for some in np.array_split(causes, min(len(causes), _MOST_PROBES)):
            result = probe([_only(x, np.isin(each, some)) for x, each in zip(operands, shadows, strict=True)])
            shadow = self.merged(shadow, np.where(result != result, self.union(some.tolist()), 0))
        return shadow


def has_infinity(data: Array) -> bool:
    return isinstance(data, np.ndarray | np.generic) and not (np.isfinite(data) | (data != data)).all()


def _only(data: Array, kept: Array) -> Array:
    """With 1 in place of the NaNs that are not kept, and of infinities, which would make new ones."""
    if not isinstance(data, np.ndarray | np.generic) or (is_finite := np.isfinite(data)).all():
        return data
    return np.where(is_finite | (kept & (data != data)), data, np.ones((), data.dtype))[()]
