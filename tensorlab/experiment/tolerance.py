"""When two floating-point results count as the same."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from tensorlab.ir import ComplexType, FloatType, Module


@dataclass(frozen=True, eq=False)
class Mismatch:
    """An output that differs, and the index of its worst element, unless it differs as a whole."""

    name: str
    expected: Any
    got: Any
    index: tuple[int, ...] | None = None
    count: int = 1


class Comparison(NamedTuple):
    mismatch: Mismatch | None
    error: float = 0
    """The largest difference, relative to the magnitude of the expected values."""
    compared: int = 0
    """How many elements were evidence. A NaN is none."""


def is_inexact(array: Any) -> bool:
    return hasattr(array, "dtype") and array.dtype.kind not in "biuOSU"


def widened(array: Any) -> Any:
    return np.asarray(array, np.complex128 if array.dtype.kind == "c" else np.float64)


def precision_of(module: Module, others: Iterable[Any] = ()) -> float:
    """The rounding unit of the coarsest float that the program uses."""
    scalars = {value.type.scalar for op in module.walk() for value in (*op.operands, *op.results)}.union(others)
    floats = [each for each in scalars if isinstance(each, FloatType | ComplexType) and each.storage is not None]
    return max((float(ml_dtypes.finfo(each.dtype).eps) for each in floats), default=float(np.finfo(np.float64).eps))


class Tolerance:
    """An element may be off by `rtol` times its own magnitude plus the typical magnitude of its output.

    Rounding errors follow the sizes of the terms of a sum, and not that of the sum, which may be near
    zero. The typical magnitude stands in for those. With `atol`, it is NumPy's `allclose` instead.
    """

    def __init__(self, epsilon: float, terms: int, strict: bool, rtol: float | None, atol: float | None) -> None:
        self.epsilon, self.strict, self.atol = epsilon, strict, atol
        # Two thirds of the digits, and fewer for a very long sum.
        self.rtol = epsilon ** (2 / 3) * max(1, math.sqrt(terms) / 64) if rtol is None else rtol
        self.edge_rtol = max(self.rtol, epsilon ** (1 / 3) / 4) if rtol is None else rtol
        """Equal and extreme values make rounding errors add up. They are there to find gross faults."""
        self._typical: dict[str, float] = {}

    def learn(self, outputs: Mapping[str, Any]) -> None:
        """Notes the smallest typical magnitude that each output has on ordinary inputs."""
        for name, output in outputs.items():
            if is_inexact(output) and (typical := _typical(np.abs(widened(output)))):
                self._typical[name] = min(typical, self._typical.get(name, math.inf))

    def compare(
        self, expected: Mapping[str, Any], got: Mapping[str, Any], edgy: bool, slack: Mapping[str, Any] | None = None
    ) -> Comparison:
        """`slack` is a further allowance for each element of some outputs."""
        error, compared = 0.0, 0
        for name in {**expected, **got}:
            a, b = expected.get(name), got.get(name)
            if a is None or b is None or np.shape(a) != np.shape(b):
                return Comparison(Mismatch(name, a, b))
            if is_inexact(a) and is_inexact(b):
                each = self._floats(name, a, b, self.edge_rtol if edgy else self.rtol, (slack or {}).get(name, 0))
            else:
                each = _exactly(name, a, b)
            if each.mismatch:
                return each
            error, compared = max(error, each.error), compared + each.compared
        return Comparison(None, error, compared)

    def _floats(self, name: str, expected: Any, got: Any, rtol: float, slack: Any) -> Comparison:
        if expected.dtype == got.dtype and expected.tobytes() == got.tobytes():
            return Comparison(None, 0, int(np.count_nonzero(expected == expected)))
        with np.errstate(all="ignore"):
            a, b = widened(expected), widened(got)
            sizes, gaps, is_nan = np.abs(a), np.abs(a - b), np.isnan(a)
            scale = sizes + max(_typical(sizes), self._typical.get(name, 0))
            allowed = rtol * scale + slack if self.atol is None else rtol * sizes + self.atol
            # XLA flushes the numbers below the smallest normal one to zero, and NumPy does not.
            allowed = allowed + (float(ml_dtypes.finfo(expected.dtype).tiny) if rtol else 0)
            right = np.where(np.isfinite(a), gaps <= allowed, a == b)
            right |= is_nan & np.isnan(b) if self.strict else is_nan
            if self.strict:
                right &= ~((a == 0) & (b == 0) & (np.signbit(a.real) != np.signbit(b.real)))
            errors = np.nan_to_num(np.where(np.isfinite(a) & (gaps != 0), gaps / scale, 0), nan=np.inf, posinf=np.inf)
        if right.all():
            return Comparison(None, float(errors.max(initial=0)), int(a.size - is_nan.sum()))
        worst = np.unravel_index(np.argmax(np.where(right, -1, errors)), a.shape)
        return Comparison(Mismatch(name, expected, got, tuple(map(int, worst)), int((~right).sum())))


def _exactly(name: str, expected: Any, got: Any) -> Comparison:
    wrong = np.asarray(expected) != np.asarray(got)
    if not wrong.any():
        return Comparison(None, 0, max(1, wrong.size))
    return Comparison(Mismatch(name, expected, got, tuple(map(int, np.argwhere(wrong)[0])), int(wrong.sum())))


def _typical(sizes: Any) -> float:
    """The median, which a few huge values, such as those of a mask, do not move. Zeros do not count."""
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.quantile(sizes, 0.5, method="lower")) if sizes.size > 1 else float(sizes.sum())
