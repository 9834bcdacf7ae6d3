"""Going along an axis, from one element to the next."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlab.frontends.python.routines.definitions.joining import Array, along, concatenate


def accumulate(ufunc: np.ufunc, array: Array, axis: int | None = 0, dtype: Any = None) -> Array:
    source, at = along(array, axis)
    result = source.astype(dtype)
    lines = result.swapaxes(0, at)
    for term in range(1, len(lines)):
        lines[term] = ufunc(lines[term - 1], lines[term])
    return result


def cumsum(a: Array, axis: int | None = None, dtype: Any = None) -> Array:
    return accumulate(np.add, a, axis, dtype)


def cumprod(a: Array, axis: int | None = None, dtype: Any = None) -> Array:
    return accumulate(np.multiply, a, axis, dtype)


def reduce(ufunc: np.ufunc, array: Array, axis: int | None = 0, dtype: Any = None) -> Any:
    source, at = along(array, axis)
    lines = np.moveaxis(source, at, 0)
    if len(lines) == 0 and ufunc.identity is None:
        raise ValueError("zero-size array to reduction operation which has no identity")
    total = np.full(lines.shape[1:], 0 if ufunc.identity is None else np.array(ufunc.identity).astype(dtype), dtype)
    if len(lines):
        total[...] = lines[0]
    for term in range(1, len(lines)):
        total[...] = ufunc(total, lines[term])
    return total[()]


def reduceat(ufunc: np.ufunc, array: Array, indices: Array, axis: int = 0, dtype: Any = None) -> Array:
    if (indices < 0).any():
        raise IndexError("an index is out of bounds")
    result = np.take(array, indices, axis).astype(dtype)
    lines, totals = array.swapaxes(0, axis), result.swapaxes(0, axis)
    for element in range(len(indices)):
        stop = int(indices[element + 1]) if element + 1 < len(indices) else len(lines)
        for term in range(int(indices[element]) + 1, stop):
            totals[element] = ufunc(totals[element], lines[term])
    return result


def diff(a: Array, n: int = 1, axis: int = -1, prepend: Array = None, append: Array = None, dtype: Any = None) -> Array:
    if prepend is not None:
        a = concatenate((_end(a, axis, prepend, dtype), a), axis, dtype=dtype)
    if append is not None:
        a = concatenate((a, _end(a, axis, append, dtype)), axis, dtype=dtype)
    for _ in tuple(range(n)):
        lines = a.swapaxes(axis, -1)
        a = (np.not_equal if a.dtype == np.bool_ else np.subtract)(lines[..., 1:], lines[..., :-1]).swapaxes(axis, -1)
    return a


def trapezoid(y: Array, x: Array = None, dx: Any = 1.0, axis: int = -1) -> Any:
    lines = np.moveaxis(y, axis, -1)
    if x is not None:
        dx = np.diff(x if x.ndim == 1 else np.moveaxis(x, axis, -1))
    return (dx * (lines[..., 1:] + lines[..., :-1]) / 2.0).sum(-1)


def _end(a: Array, axis: int, given: Array, dtype: Any) -> Array:
    axis %= a.ndim
    return given if np.ndim(given) else np.full((*a.shape[:axis], 1, *a.shape[axis + 1 :]), given, dtype)
