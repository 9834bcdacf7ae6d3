"""Evenly spaced numbers, and grids of them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

Array = Any


def _steps(counts: Array, step: Any, start: Any) -> Array:
    """The product is rounded before the sum, as NumPy's is: a maximum that changes nothing keeps the two apart."""
    product = counts * step
    return (np.maximum(product, -1 - abs(product)) if product.dtype.kind == "f" else product) + start


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Array:
    """Of floats."""
    if stop is None:
        start, stop = 0, start
    count, first = max(math.ceil((stop - start) / step), 0), dtype.type(start)
    return _steps(np.arange(count, dtype=dtype), dtype.type(start + step) - first, first).astype(dtype)


def linspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True, *, dtype: Any = None) -> Array:
    if num < 0:
        raise ValueError("Number of samples must be non-negative")
    distance = np.asarray(stop * 1.0 - start)
    counts = np.multiply.outer(np.arange(num, dtype=distance.dtype), np.ones_like(distance))
    numbers = _steps(counts, distance / max(num - 1 if endpoint else num, 1), start)
    if endpoint and num > 1:
        numbers[-1] = stop
    return (np.floor(numbers) if dtype.kind in ("i", "u") else numbers).astype(dtype)


def meshgrid(*xi: Array, indexing: str = "xy") -> tuple[Array, ...]:
    shape: tuple[int, ...] = ()
    for x in xi:
        shape = (*shape, np.size(x))
    grids: tuple[Array, ...] = ()
    for axis, x in enumerate(xi):
        grid = np.empty(shape, x.dtype)
        np.moveaxis(grid, axis, -1)[...] = x if x.ndim == 1 else x.flatten()
        grids = (*grids, grid.swapaxes(0, 1) if indexing == "xy" and len(xi) > 1 else grid)
    return grids


def open_mesh(*args: Array) -> tuple[Array, ...]:
    lines = [np.flatnonzero(line) if line.dtype == np.bool_ else line for line in args]
    return tuple(np.expand_dims(line, [x for x in range(len(args)) if x != at]) for at, line in enumerate(lines))
