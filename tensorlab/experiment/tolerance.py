"""When two floating-point results count as the same.

The second program's error may be a few times the first's. In a wide type that factor is large, since digits are cheap
there: the rule is that it keeps three quarters of the digits that the first program has right.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

_DIGITS_KEPT, _DIGITS_KEPT_AT_EDGES = 3 / 4, 1 / 3
"""Equal and extreme values make rounding errors add up. They are there to find gross faults, so they get more room."""
_LEAST_FACTOR = 4
_SAMPLE = 32
_CLEAR_EXCESS, _CLEAR_SHARE = 8, 0.01


@dataclass(frozen=True, eq=False)
class Mismatch:
    """An output that differs, and the index of its worst element, unless it differs as a whole."""

    name: str
    expected: Any
    got: Any
    index: tuple[int, ...] | None = None
    count: int = 1
    is_clear: bool = True
    """Whether so many elements are so far off that it cannot be bad luck."""


class Comparison(NamedTuple):
    mismatch: Mismatch | None
    error: float = 0
    """The largest difference, relative to the size of the expected values."""
    tolerance: float = 0
    """What was allowed there."""
    compared: int = 0
    """How many elements were evidence. A NaN is none."""
    excused: int = 0
    """How many differ where the first program has no digit right."""


class Accuracy(NamedTuple):
    """What is known of one of the first program's outputs."""

    truth: Any
    error: Any
    """For each element, how far the program is from the truth, or might have been."""


def is_inexact(array: Any) -> bool:
    return hasattr(array, "dtype") and array.dtype.kind not in "biuOSU"


def widened(array: Any) -> Any:
    return np.asarray(array, np.complex128 if array.dtype.kind == "c" else np.float64)


@cache
def unit_roundoff(dtype: np.dtype[Any]) -> float:
    return float(ml_dtypes.finfo(dtype).eps) / 2


def distance(a: Any, b: Any) -> Any:
    """For each element. Two NaNs are at 0. Unequal integers, or a NaN and a number, are infinitely far apart."""
    if not (is_inexact(a) and is_inexact(b)):
        return np.where(np.asarray(a) == np.asarray(b), 0, np.inf)
    with np.errstate(all="ignore"):
        gap = np.asarray(np.abs(np.subtract(*(x if x.dtype.char in "fdFD" else widened(x) for x in (a, b)))))
        if np.isnan(gap.sum()):
            gap = np.where(np.isnan(gap), np.where((a == b) | ((a != a) & (b != b)), 0, np.inf), gap)
    return gap


@dataclass(frozen=True)
class Tolerance:
    """With `rtol`, an element may be off by that much of its own size plus that of its array. With `atol`, the test is
    NumPy's `allclose`."""

    strict: bool = False
    rtol: float | None = None
    atol: float | None = None

    @property
    def is_fixed(self) -> bool:
        """Whether the first program's accuracy plays no part."""
        return self.rtol == 0 or self.atol is not None

    def compare(
        self,
        expected: Mapping[str, Any],
        got: Mapping[str, Any],
        accuracies: Mapping[str, Accuracy] | None = None,
        *,
        edgy: bool = False,
        pooled: bool = True,
    ) -> Comparison:
        """Without `accuracies`, the first program is taken to be right to its last digit, which can only be stricter.

        If `pooled`, each element's neighbours count as further samples of its error. That saves runs.
        """
        worst, compared, excused = Comparison(None), 0, 0
        for name in {**expected, **got}:
            a, b = expected.get(name), got.get(name)
            if a is None or b is None or np.shape(a) != np.shape(b):
                return Comparison(Mismatch(name, a, b), np.inf)
            accuracy = accuracies.get(name) if accuracies else None
            if is_inexact(a) and is_inexact(b):
                each = self._floats(name, a, b, accuracy, _DIGITS_KEPT_AT_EDGES if edgy else _DIGITS_KEPT, pooled)
            else:
                each = _exactly(name, a, b, accuracy)
            if each.mismatch:
                return each
            worst = max(worst, each, key=lambda comparison: comparison[1:3])
            compared, excused = compared + each.compared, excused + each.excused
        return Comparison(None, worst.error, worst.tolerance, compared, excused)

    def _floats(self, name: str, a: Any, b: Any, accuracy: Accuracy | None, digits: float, pooled: bool) -> Comparison:
        unit = unit_roundoff(a.dtype)
        least = self.rtol if self.rtol is not None else max(unit**digits, _LEAST_FACTOR * unit)
        if a.dtype == b.dtype and a.tobytes() == b.tobytes():
            return Comparison(None, 0, least, int(np.count_nonzero(a == a)))
        if a.size == 1 and 0 < (apart := abs(a.item() - b.item())) <= least * abs(a.item()) < np.inf:
            return Comparison(None, apart / abs(a.item()), least, 1)  # The common case of an exhaustive check, quickly.
        with np.errstate(all="ignore"):
            gap, size = distance(a, b), np.asarray(np.abs(a if a.dtype.char in "fdFD" else widened(a)))
            scale = np.maximum(size, _typical(size))
            if self.atol is not None:
                allowed = least * size + self.atol
            elif self.rtol is not None:
                allowed = least * (size + np.maximum(_typical(size), _median(size.ravel(), 0)))
            else:  # A sum that comes out near zero has the error of its neighbours. A wrong element may look the same.
                allowed = least * scale if pooled else np.maximum(least * size, np.minimum(least * scale, size / 256))
            is_unknown = np.zeros((), bool)
            if accuracy:
                error = np.maximum(accuracy.error, _typical(accuracy.error)) if pooled else accuracy.error
                factor = np.fmax((scale / error) ** (1 - digits), _LEAST_FACTOR) if self.rtol is None else _LEAST_FACTOR
                is_unknown = (error > scale / 8) & (gap > allowed)
                allowed = np.fmax(allowed, factor * error)
            # XLA flushes the numbers below f32's smallest normal one to zero. Narrower types lose digits sooner.
            info = ml_dtypes.finfo(a.dtype)
            allowed = allowed + (max(2 * float(info.smallest_subnormal), min(float(info.tiny), 1e-37)) if least else 0)
            wrong = ~(gap <= allowed)
            if not np.isfinite(size.sum()):
                wrong = np.where(np.isfinite(size), wrong, self._are_apart(a, gap, accuracy))
            for x, y in [(a.real, b.real), (a.imag, b.imag)] if self.strict else ():
                wrong = wrong | ((x == 0) & (y == 0) & (np.signbit(x) != np.signbit(y))) | (gap == np.inf)
            count, relative = int(np.count_nonzero(wrong)), gap / np.where(scale > 0, scale, gap)
            counts = wrong if count else (gap > 0) & np.isfinite(size) & ~is_unknown
            at = np.unravel_index(np.argmax(np.where(counts, np.nan_to_num(relative, nan=np.inf), -1)), gap.shape)
            figures = float(relative[at]) if counts[at] and gap[at] else 0, float(allowed[at] / (scale[at] or 1))
            figures = tuple(np.nan_to_num(figures, nan=np.inf, posinf=np.inf).tolist()) if counts[at] else (0, least)
            if count:
                is_clear = np.count_nonzero(gap > _CLEAR_EXCESS * allowed) >= _CLEAR_SHARE * gap.size
                return Comparison(Mismatch(name, a, b, tuple(map(int, at)), count, bool(is_clear)), *figures)
            excused = int(np.count_nonzero(is_unknown))
        return Comparison(None, *figures, int(np.count_nonzero(a == a)) - excused, excused)

    def _are_apart(self, a: Any, gap: Any, accuracy: Accuracy | None) -> Any:
        """Where the first program gives an infinity or NaN."""
        if self.strict:
            return gap > 0
        return (gap > 0) & (a == a) & (accuracy.error == 0 if accuracy else True)


def _exactly(name: str, expected: Any, got: Any, accuracy: Accuracy | None) -> Comparison:
    """An integer is excused where rounding changes it, as it may an argmax."""
    differs = np.asarray(expected) != np.asarray(got)
    wrong = differs & (accuracy.error == 0) if accuracy else differs
    if not wrong.any():
        excused = int(np.count_nonzero(differs))
        return Comparison(None, 0, 0, differs.size - excused if hasattr(expected, "dtype") else 1, excused)
    at, count = tuple(map(int, np.argwhere(wrong)[0])), int(wrong.sum())
    a, b = (np.asarray(each)[at] for each in (expected, got))
    error = abs(int(a) - int(b)) / max(abs(int(a)), 1) if np.asarray([a, b]).dtype.kind in "biu" else 1
    return Comparison(Mismatch(name, expected, got, at, count, count >= _CLEAR_SHARE * wrong.size), error)


def _typical(sizes: Any) -> Any:
    """For each element, the typical size along whichever of its axes has the smallest. A small row stays small."""
    along = [
        _median(sizes, axis) if length >= _SAMPLE // 2 else np.nan_to_num(sizes, posinf=0).max(axis, keepdims=True)
        for axis, length in enumerate(np.shape(sizes))
        if length >= 4
    ]
    typical = along.pop() if along else np.zeros((), sizes.dtype)
    for each in along:
        typical = np.minimum(typical, each)
    return typical


def _median(sizes: Any, axis: int) -> Any:
    """Of a sample, without its zeros. The huge value of a mask counts once."""
    sample = np.sort(sizes.take(np.unique(np.linspace(0, sizes.shape[axis] - 1, _SAMPLE).astype(int)), axis), axis)
    is_new = np.diff(sample, axis=axis, prepend=0) > 0
    sample = np.sort(np.where(is_new & np.isfinite(sample), sample, np.inf), axis)
    middle = np.maximum(np.isfinite(sample).sum(axis, keepdims=True) - 1, 0) // 2
    return np.nan_to_num(np.take_along_axis(sample, middle, axis), posinf=0)
