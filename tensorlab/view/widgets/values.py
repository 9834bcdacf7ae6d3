"""A small summary of what each value of a run held."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorlab.backends.reference.memory import Buffer
from tensorlab.backends.reference.poison import Poison
from tensorlab.ir import Error, Value
from tensorlab.ir.machine import Array

_MAP_SHAPE = 16, 32


@dataclass(slots=True)
class Summary:
    """What a value held, over all the times that it was computed. Complex numbers count by their magnitude."""

    runs: int = 0
    count: int = 0
    """How many elements there were."""
    nans: int = 0
    """How many of them were NaN."""
    infinities: int = 0
    """How many were infinite."""
    undefined: int = 0
    """Elements that are poison, or memory that was never written. They count as nothing else."""
    low: float = math.inf
    """The least finite element."""
    high: float = -math.inf
    total: float = 0
    """Like `low` and `high`, of the finite elements."""
    sample: Any = None
    """A small matrix for a heat map: of the first run that had a NaN, or else of the first."""
    sampled_run: int = 0
    shape: tuple[int, ...] = ()
    """That of the sampled run."""

    @property
    def finite(self) -> int:
        return self.count - self.nans - self.infinities - self.undefined

    def covers(self, part: Summary) -> bool:
        """Whether `part` may be of some of the same runs."""
        is_within = self.low <= part.low and part.high <= self.high
        return is_within and part.nans <= self.nans and part.infinities <= self.infinities

    def add(self, array: Any, undefined: Any = None) -> bool:
        """Takes in one more run, and says whether it has a NaN."""
        self.runs += 1
        self.count += array.size
        nans_before, known = self.nans, array
        if undefined is not None:
            undefined = np.broadcast_to(undefined, array.shape)
            known = array[~undefined]
            self.undefined += array.size - known.size
        if known.size == 1 and math.isfinite(number := known.item()):  # Scalar loops make millions of these.
            self.low, self.high, self.total = min(self.low, number), max(self.high, number), self.total + number
        elif known.size:
            self._add_many(known)
        if self.runs == 1 or nans_before == 0 < self.nans:
            self.sample = _shrunk(array if undefined is None else np.where(undefined, 0, array))
            self.sampled_run, self.shape = self.runs, array.shape
        return self.nans > nans_before

    def _add_many(self, array: Any) -> None:
        if not (is_finite := np.isfinite(array)).all():
            nans = int(np.isnan(array).sum())
            self.nans += nans
            self.infinities += array.size - int(is_finite.sum()) - nans
            array = array[is_finite]
        if array.size:
            self.low, self.high = min(self.low, array.min().item()), max(self.high, array.max().item())
            with np.errstate(over="ignore", invalid="ignore"):
                self.total += float(array.sum(dtype=np.float64))


def _shrunk(array: Any) -> Any:
    """The last axis across and the others down. A cell has its block's most extreme element, so no NaN is lost."""
    if not array.size:
        return None
    array = array.squeeze()
    matrix = array.reshape(-1, array.shape[-1] if array.ndim else 1)
    if matrix.shape[0] <= _MAP_SHAPE[0] and matrix.shape[1] <= _MAP_SHAPE[1]:
        return matrix.copy()
    high = low = matrix
    for axis, most in enumerate(_MAP_SHAPE):
        if (size := matrix.shape[axis]) > most:
            starts = np.arange(most) * size // most
            high, low = np.maximum.reduceat(high, starts, axis), np.minimum.reduceat(low, starts, axis)
    return np.where(high >= -low.astype(float), high, low)


def _as_numbers(data: Any) -> Any:
    """An array of one of NumPy's own real types, or `None` for what is no array, such as a token."""
    if not isinstance(data, np.ndarray | np.generic | int | float):
        return None
    array = np.asarray(data)
    if array.dtype.kind == "b":
        return array.view(np.uint8)
    if array.dtype.kind == "c":
        return np.where(np.isnan(array), np.nan, np.abs(array))
    if array.dtype.kind in "iu" or array.dtype in (np.float32, np.float64):
        return array
    return array.astype(np.float32) if np.can_cast(array.dtype, np.float32) else None


def _held(data: Array) -> tuple[Array, Array | None]:
    """The elements of a running program's value, and which of them are undefined."""
    if type(data) is Buffer:
        return data.array, data.unset
    return (data.value, data.mask) if type(data) is Poison else (data, None)


def contents(data: Array) -> Array:
    """A copy for the user, in which undefined elements are masked."""
    if isinstance(data, tuple | list):
        return tuple(map(contents, data))
    if type(data) is Buffer and data.freed:
        raise Error("this memory was freed before the run ended.")
    data, undefined = _held(data)
    if undefined is not None and np.any(undefined):
        return np.ma.array(data, mask=np.broadcast_to(undefined, np.shape(data)), copy=True)
    return data.copy() if isinstance(data, np.ndarray) else data


class Summaries:
    """Those of a run that is going on. Memory keeps changing, so it is summarised when the run is over."""

    def __init__(self) -> None:
        self._summaries: dict[Value, Summary] = {}
        self._buffers: dict[Value, Buffer] = {}

    def add(self, values: Sequence[Value], arrays: Sequence[Array]) -> bool:
        """Says whether any has a NaN."""
        has_nan = False
        for value, data in zip(values, arrays, strict=True):
            if type(data) is Buffer:
                self._buffers[value] = data
            else:
                has_nan |= self._add(value, data)
        return has_nan

    def close(self) -> dict[Value, Summary]:
        while self._buffers:
            self._add(*self._buffers.popitem())
        return self._summaries

    def _add(self, value: Value, data: Array) -> bool:
        data, undefined = _held(data)
        if (array := _as_numbers(data)) is None:
            return False
        if value not in self._summaries:
            self._summaries[value] = Summary()
        return self._summaries[value].add(array, undefined)
