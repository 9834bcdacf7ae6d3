"""New arrays from parts of others."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any


def along(a: Array, axis: int | None) -> tuple[Array, int]:
    """An array and one of its axes. Without an axis, NumPy flattens the array."""
    a = np.atleast_1d(a)
    return (a.flatten() if axis is None and a.ndim > 1 else a), 0 if axis is None else axis % a.ndim


def _resized(a: Array, axis: int, size: int, dtype: Any) -> Array:
    return np.empty((*a.shape[:axis], size, *a.shape[axis + 1 :]), dtype)


def concatenate(arrays: Any, axis: int | None = 0, *, dtype: Any = None) -> Array:
    parts: tuple[Array, ...] = ()
    size = 0
    for each in (*arrays,):
        part, at = along(each, axis)
        parts, size = (*parts, part.swapaxes(0, at)), size + part.shape[at]
    result, start = _resized(part, at, size, dtype), 0
    for part in parts:
        if part.shape[1:] != parts[0].shape[1:]:
            raise ValueError("all the input array dimensions except for the concatenation axis must match exactly")
        result.swapaxes(0, at)[start : start + len(part)] = part
        start += len(part)
    return result


def append(arr: Array, values: Array, axis: int | None = None, *, dtype: Any = None) -> Array:
    return concatenate((arr, values), axis, dtype=dtype)


def hstack(tup: Any, *, dtype: Any = None) -> Array:
    return concatenate(tup, int(np.ndim(tup[0]) > 1), dtype=dtype)


def _with_axis(arrays: Any, rank: int, axis: int) -> tuple[Array, ...]:
    """Those of a lower rank get this axis."""
    parts: tuple[Array, ...] = ()
    for each in (*arrays,):
        parts = (*parts, np.expand_dims(each, axis) if np.ndim(each) < rank else each)
    return parts


def stack(arrays: Any, axis: int = 0, *, dtype: Any = None) -> Array:
    return concatenate(_with_axis(arrays, np.ndim(arrays[0]) + 1, axis), axis, dtype=dtype)


def vstack(tup: Any, *, dtype: Any = None) -> Array:
    return concatenate(_with_axis(_with_axis(tup, 1, 0), 2, 0), 0, dtype=dtype)


def column_stack(tup: Any, *, dtype: Any = None) -> Array:
    return concatenate(_with_axis(_with_axis(tup, 1, 0), 2, 1), 1, dtype=dtype)


def roll(a: Array, shift: Any, axis: Any = None) -> Array:
    if np.ndim(axis):
        for at, each in enumerate(axis):
            a = _rolled(a, shift[at % len(shift)] if np.ndim(shift) else shift, each)
    else:
        a = _rolled(a, np.sum(shift) if np.ndim(shift) else shift, axis)
    return a


def _rolled(a: Array, shift: int, axis: int | None) -> Array:
    source, at = along(a, axis)
    result, size = np.empty_like(source), source.shape[at]
    old, new, count = source.swapaxes(0, at), result.swapaxes(0, at), int(shift) % max(size, 1)
    new[count:] = old[: size - count]
    new[:count] = old[size - count :]
    return result if result.ndim == a.ndim else result.reshape(a.shape)


def repeat(a: Array, repeats: Any, axis: int | None = None) -> Array:
    source, at = along(a, axis)
    old, counts = source.swapaxes(0, at), np.zeros(source.shape[at], np.int64) + np.asarray(repeats)
    if len(counts) != len(old) or (counts < 0).any():
        raise ValueError("repeats must have a count for each element, and none that is negative")
    result = _resized(source, at, counts.sum() if np.ndim(repeats) else len(old) * repeats, source.dtype)
    new, start = result.swapaxes(0, at), 0
    for element in range(len(old)):
        for term in range(counts[element] if np.ndim(repeats) else repeats):
            new[(start if np.ndim(repeats) else element * repeats) + term] = old[element]
        start += int(counts[element])
    return result


def tile(A: Array, reps: Any) -> Array:
    counts, result = reps if np.ndim(reps) else (reps,), np.array(A)
    for axis, count in enumerate(counts[::-1]):
        result = _tiled(result if axis < result.ndim else result[None], -1 - axis, count)
    return result


def _tiled(a: Array, axis: int, count: int) -> Array:
    old, result = a.swapaxes(0, axis), _resized(a, axis % a.ndim, a.shape[axis] * count, a.dtype)
    for term in range(count):
        for element in range(len(old)):
            result.swapaxes(0, axis)[term * len(old) + element] = old[element]
    return result


def pad(array: Array, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Array:
    shape: tuple[int, ...] = ()
    inside: tuple[slice, ...] = ()
    for axis, size in enumerate(array.shape):
        before, after = _ends(pad_width, axis)
        if before < 0 or after < 0:
            raise ValueError("index can't contain negative values")
        shape, inside = (*shape, before + size + after), (*inside, slice(before, before + size))
    result = np.zeros(shape, array.dtype)
    result[inside] = array
    for axis, size in enumerate(array.shape):
        lines, (before, after) = result.swapaxes(0, axis), _ends(pad_width, axis)
        for side, (start, count) in enumerate([(0, before), (before + size, after)]):
            for element in range(start, start + count):
                if mode == "constant":
                    lines[element] = _ends(constant_values, axis)[side]
                else:
                    lines[element] = lines[before + _source(element - before, size, mode)]
    return result


def _ends(given: Any, axis: int) -> tuple[Any, Any]:
    """From one number, a pair, or a pair for each axis."""
    pair = given[axis % len(given)] if np.ndim(given) > 1 else given
    return (pair[0], pair[-1]) if np.ndim(pair) else (pair, pair)


def _source(at: int, size: int, mode: str) -> int:
    """The subscript whose element the padding has at this one."""
    if mode == "edge":
        source = min(max(at, 0), size - 1)
    elif mode == "wrap":
        source = at % size
    else:
        period = 2 * size if mode == "symmetric" else max(2 * size - 2, 1)
        source = min(at % period, period - (mode == "symmetric") - at % period)
    return source
