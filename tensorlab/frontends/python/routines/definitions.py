"""Functions of NumPy as kernels, which are read as a user's helpers are.

A trace cannot give these: they write to an argument, give a view, or have a size that depends on the data. NumPy has
checked their arguments in a rehearsal, and `dtype` is that of its result.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

Array = Any

# Ranges.


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Array:
    """Of floats."""
    if stop is None:
        start, stop = 0, start
    start = np.float64(start)
    numbers = start + np.arange(max(math.ceil((stop - start) / step), 0)) * ((start + step) - start)
    return numbers.astype(dtype)


def linspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True, *, dtype: Any = None) -> Array:
    if num < 0:
        raise ValueError("Number of samples must be non-negative")
    start, stop = np.float64(start), np.float64(stop)
    if np.ndim(start) or np.ndim(stop):
        counts = np.multiply.outer(np.arange(num), np.ones_like(stop - start))
    else:
        counts = np.arange(num)
    numbers = counts * ((stop - start) / max(num - 1 if endpoint else num, 1)) + start
    if endpoint and num > 1:
        numbers[-1] = stop
    return (np.floor(numbers) if dtype.kind in ("i", "u") else numbers).astype(dtype)


# Diagonals.


def diag(v: Array, k: int = 0) -> Array:
    if v.ndim == 1:
        result = np.zeros((len(v) + abs(k), len(v) + abs(k)), v.dtype)
        np.diagonal(result, k)[:] = v
    else:
        result = np.diagonal(v, k)
    return result


def trace(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return np.diagonal(a, offset, axis1, axis2).sum(-1, dtype)


def fill_diagonal(a: Array, val: Array) -> None:
    for _ in a.shape[1:]:
        a = np.diagonal(a)
    if np.ndim(val):
        values = np.array(val).flatten()
        for element in range(len(a) if len(values) else 0):
            a[element] = values[element % len(values)]
    else:
        a[:] = val


# Counting.


def bincount(x: Array, weights: Array = None, minlength: Any = 0, *, dtype: Any = None) -> Array:
    low, high = np.int64(0), np.int64(minlength - 1)
    for term in range(len(x)):
        low, high = np.minimum(low, np.int64(x[term])), np.maximum(high, np.int64(x[term]))
    if low < 0 or minlength < 0:
        raise ValueError("'list' argument must have no negative elements")
    counts = np.zeros(high + 1, dtype)
    if weights is not None and len(weights) != len(x):
        raise ValueError("The weights and list don't have the same length.")
    for term in range(len(x)):
        counts[np.int64(x[term])] += 1 if weights is None else weights[term]
    return counts


# Others.


def sort_in_place(a: Array, axis: int = -1, kind: object = None) -> None:
    a[...] = np.sort(a, axis)


def accumulate(ufunc: np.ufunc, array: Array, axis: int = 0, dtype: Any = None) -> Array:
    result = array.astype(dtype)
    lines = np.moveaxis(result, axis, 0)
    for term in range(1, len(lines)):
        lines[term] = ufunc(lines[term - 1], lines[term])
    return result


def reduce(ufunc: np.ufunc, array: Array, axis: int = 0, dtype: Any = None) -> Any:
    lines = np.moveaxis(array, axis, 0)
    total = np.array(lines[0], dtype)
    for term in range(1, len(lines)):
        total[...] = ufunc(total, lines[term])
    return total[()]


DEFINITIONS: dict[object, Any] = {
    np.arange: arange,
    np.bincount: bincount,
    np.diag: diag,
    np.fill_diagonal: fill_diagonal,
    np.linspace: linspace,
    np.ndarray.sort: sort_in_place,
    np.trace: trace,
}
FOR_CHANGING_SIZES: dict[object, Any] = {}
"""These take the place of a trace where an operand is a slice such as `x[:i]`."""
FOR_ANY_METHOD: dict[str, Any] = {"accumulate": accumulate, "reduce": reduce}
"""Of a ufunc."""
