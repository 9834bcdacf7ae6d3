"""When two floating-point results count as the same.

The second program's error may be a few times the first's. In a wide type that factor is large, since digits are cheap
there: the rule is that it keeps three quarters of the digits that the first program has right.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np

from tensorlab.checking.arrays import computable, distance, is_inexact, unit_roundoff
from tensorlab.ir.machine import Array
from tensorlab.ir.types import finfo

_DIGITS_KEPT, _DIGITS_KEPT_AT_EDGES = 3 / 4, 1 / 3
"""Equal and extreme values make rounding errors add up. They are there to find gross faults, so they get more room."""
_LEAST_FACTOR = 4
_NEAR_ZERO = 256
"""An element that is far smaller than its neighbours may be off by one part in this many, without a closer look."""
_SAMPLE, _MAX_TERMS = 32, 4096
_CLEAR_EXCESS, _CLEAR_SHARE = 8, 0.01


@dataclass(frozen=True, eq=False)
class Mismatch:
    """An output that differs, and the index of its worst element, unless it differs as a whole."""

    name: str
    expected: Array
    got: Array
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


Errors = Mapping[str, Array]
"""For each element of the first program's outputs: how far it is from the truth, or might have been."""


def error_of_sum(unit: float, terms: float) -> float:
    """The usual relative error, in whatever order it is made. Narrow floats are summed in f32."""
    return max(unit, math.sqrt(terms) * min(unit, 2**-24) / 2)


@dataclass(frozen=True)
class Tolerance:
    """With `rtol`, an element may be off by that much of its own size plus that of its array. With `atol`, the test is
    NumPy's `allclose`."""

    strict: bool = False
    rtol: float | None = None
    atol: float | None = None
    terms: float = 1
    """Of the first program's longest sum."""

    @property
    def is_fixed(self) -> bool:
        """Whether the first program's accuracy plays no part."""
        return self.rtol == 0 or self.atol is not None

    def compare(
        self,
        expected: Mapping[str, Array],
        got: Mapping[str, Array],
        errors: Errors | None = None,
        *,
        edgy: bool = False,
        pooled: bool = True,
    ) -> Comparison:
        """Without `errors`, the first program is taken to be right to its last digit, which can only be stricter.

        If `pooled`, each element's neighbours count as further samples of its error. That saves runs.
        """
        worst, compared, excused = (0.0, 0.0), 0, 0
        for name in {**expected, **got}:
            a, b = expected.get(name), got.get(name)
            if a is None or b is None or getattr(a, "shape", ()) != getattr(b, "shape", ()):
                return Comparison(Mismatch(name, a, b), np.inf)
            error = errors.get(name) if errors else None
            if is_inexact(a) and is_inexact(b):
                each = self._floats(name, a, b, error, _DIGITS_KEPT_AT_EDGES if edgy else _DIGITS_KEPT, pooled)
            else:
                each = _exactly(name, a, b, error)
            if each.mismatch:
                return each
            worst = max(worst, (each.error, each.tolerance))
            compared, excused = compared + each.compared, excused + each.excused
        return Comparison(None, *worst, compared, excused)

    def differ(self, expected: Array, got: Array, edgy: bool = False) -> bool:
        return self.compare({"": expected}, {"": got}, edgy=edgy).mismatch is not None

    def _floats(self, name: str, a: Array, b: Array, error: Array, digits: float, pooled: bool) -> Comparison:
        if not a.size:
            return Comparison(None)
        unit, terms = unit_roundoff(a.dtype), min(self.terms, _MAX_TERMS) if pooled else 1
        least = self.rtol if self.rtol is not None else max(error_of_sum(unit, terms) ** digits, _LEAST_FACTOR * unit)
        if _are_identical(a, b):
            return Comparison(None, 0, least, int(np.count_nonzero(a == a)))
        if a.size == 1 and 0 < (apart := abs(a.item() - b.item())) <= least * abs(a.item()) < np.inf:
            return Comparison(None, apart / abs(a.item()), least, 1)  # The common case of an exhaustive check, quickly.
        with np.errstate(all="ignore"):
            return self._elementwise(name, a, b, error, least, digits, pooled)

    def _elementwise(
        self, name: str, a: Array, b: Array, error: Array, least: float, digits: float, pooled: bool
    ) -> Comparison:
        gap, size = distance(a, b), np.asarray(np.abs(computable(a)))
        scale = np.maximum(size, _typical(size))
        relative = np.asarray(gap / scale)
        is_close = (worst := float(relative.max())) <= least and (pooled or (gap <= size / _NEAR_ZERO).all())
        if is_close and self.atol is None and not self.strict:  # The common case, in few passes.
            return Comparison(None, worst, least, a.size)
        allowed = self._allowed(size, scale, least, pooled) + (_flushed(a.dtype) if least else 0)
        excused: Array = np.False_
        if error is not None:
            error = np.asarray(np.maximum(error, _typical(error)) if pooled else error, scale.dtype)
            factor = np.fmax((scale / error) ** (1 - digits), _LEAST_FACTOR) if self.rtol is None else _LEAST_FACTOR
            excused = (error > scale / 8) & (gap > allowed)
            allowed = np.fmax(allowed, np.where(error > 0, factor * error, 0))
        wrong = ~(gap <= allowed)
        if not np.isfinite(size.sum()):  # An infinity must be kept, unless it came of rounding.
            is_wanted = self.strict or (a == a) & (error is None or error == 0)
            wrong = np.where(np.isfinite(size), wrong, (gap > 0) & is_wanted)
        for x, y in [(a.real, b.real), (a.imag, b.imag)] if self.strict else ():
            wrong = wrong | ((x == 0) & (y == 0) & (np.signbit(x) != np.signbit(y))) | (gap == np.inf)
        count = int(np.count_nonzero(wrong))
        relative[np.isnan(relative) | (~wrong if count else excused)] = -1
        at = np.unravel_index(np.argmax(np.where(wrong, relative, -2) if count else relative), gap.shape)
        figures = max(float(relative[at]), 0), float(allowed[at] / scale[at]) if 0 < scale[at] < np.inf else least
        if count:
            is_clear = np.count_nonzero(gap > _CLEAR_EXCESS * allowed) >= _CLEAR_SHARE * gap.size
            error = np.inf if gap[at] == np.inf else figures[0]
            return Comparison(Mismatch(name, a, b, tuple(map(int, at)), count, bool(is_clear)), error, figures[1])
        unknown = int(np.count_nonzero(excused))
        return Comparison(None, *figures, int(np.count_nonzero(a == a)) - unknown, unknown)

    def _allowed(self, size: Array, scale: Array, least: float, pooled: bool) -> Array:
        """Whatever the first program's error is."""
        if self.atol is not None:
            return least * size + self.atol
        if self.rtol is not None:
            return least * (size + np.maximum(_typical(size), _median(size.ravel(), 0)[0]))
        # A sum that comes out near zero has the error of its neighbours. But a wrong element may look the same.
        return least * scale if pooled else np.maximum(least * size, np.minimum(least * scale, size / _NEAR_ZERO))


def _are_identical(a: Array, b: Array) -> bool:
    """Bit for bit. The last few elements save a copy of large arrays that are not."""
    if a.dtype != b.dtype or (a.size > _MAX_TERMS and a.flat[-_SAMPLE:].tobytes() != b.flat[-_SAMPLE:].tobytes()):
        return False
    return bool(a.tobytes() == b.tobytes())


@cache
def _flushed(dtype: np.dtype[Any]) -> float:
    """XLA flushes the numbers below f32's smallest normal one to zero. Narrower types lose digits sooner."""
    info = finfo(dtype)
    return max(2 * float(info.smallest_subnormal), min(float(info.tiny), 1e-37))


def _exactly(name: str, expected: Array, got: Array, error: Array) -> Comparison:
    """An integer is excused where rounding changes it, as it may an argmax."""
    if isinstance(expected, np.generic) and expected == got:
        return Comparison(None, compared=1)
    differs = np.asarray(expected) != np.asarray(got)
    wrong = differs if error is None else differs & (error == 0)
    if not wrong.any():
        excused = int(np.count_nonzero(differs))
        return Comparison(None, 0, 0, differs.size - excused if hasattr(expected, "dtype") else 1, excused)
    at, count = tuple(map(int, np.argwhere(wrong)[0])), int(wrong.sum())
    a, b = (np.asarray(each)[at] for each in (expected, got))
    error = abs(int(a) - int(b)) / max(abs(int(a)), 1) if np.asarray([a, b]).dtype.kind in "biu" else 1
    return Comparison(Mismatch(name, expected, got, at, count, count >= _CLEAR_SHARE * wrong.size), error)


def _typical(sizes: Array) -> Array:
    """For each element, the typical size along whichever of its axes has the smallest. A small row stays small."""
    along = [
        _median(sizes, axis) if length >= _SAMPLE // 2 else _finite(sizes).max(axis, keepdims=True)
        for axis, length in enumerate(sizes.shape)
        if length >= 4
    ]
    return reduce(np.minimum, along) if along else np.zeros((), sizes.dtype)


def _finite(sizes: Array) -> Array:
    return np.where(sizes < np.inf, sizes, 0)


@cache
def _sampled(length: int) -> Array:
    return np.unique(np.linspace(0, length - 1, _SAMPLE).astype(int))


def _median(sizes: Array, axis: int) -> Array:
    """Of a sample, without its zeros. The huge value of a mask counts once."""
    sample = np.sort(_finite(sizes.take(_sampled(sizes.shape[axis]), axis)).swapaxes(axis, -1))
    is_new = sample > 0
    is_new[..., 1:] &= sample[..., 1:] > sample[..., :-1]
    ranks = is_new.cumsum(-1, np.int8)
    return np.where(2 * ranks >= ranks[..., -1:], sample, np.inf).min(-1, keepdims=True).swapaxes(axis, -1)
