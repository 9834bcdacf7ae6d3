"""Picking elements, by their subscripts or by their rank."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlab.frontends.python.routines.definitions.joining import Array, along

# By subscripts.


def take(a: Array, indices: Array, axis: int | None = None, *, mode: str = "raise") -> Any:
    source, at = along(a, axis)
    places = np.asarray(indices, np.int64)
    if mode == "wrap":
        places = places % source.shape[at]
    elif mode == "clip":
        places = np.clip(places, 0, source.shape[at] - 1)
    key: tuple[Array, ...] = (places,)
    for _ in source.shape[:at]:
        key = (slice(None), *key)
    picked = source[key]
    return np.array(picked) if places.ndim == 0 < np.ndim(picked) else picked


def _key_along(a: Array, indices: Array, axis: int) -> tuple[Array, ...]:
    key: tuple[Array, ...] = ()
    for at, size in enumerate(a.shape):
        key = (*key, indices if at == axis else np.expand_dims(np.arange(size), tuple(range(1, a.ndim - at))))
    return key


def take_along_axis(arr: Array, indices: Array, axis: int | None = -1) -> Array:
    source, at = along(arr, axis)
    return source[_key_along(source, indices, at)]


def put_along_axis(arr: Array, indices: Array, values: Array, axis: int) -> None:
    arr[_key_along(arr, indices, axis % arr.ndim)] = values


def copyto(dst: Array, src: Array, *, where: Array = None) -> None:
    dst[...] = src if where is None else np.where(where, src, dst)


def nan_to_num(x: Array, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    result = np.array(x) if copy else np.asarray(x)
    if result.dtype.kind == "c":
        result.real, result.imag = _finite(result.real, nan, posinf, neginf), _finite(result.imag, nan, posinf, neginf)
    elif result.dtype.kind == "f":
        result[...] = _finite(result, nan, posinf, neginf)
    return result[()]


def _finite(x: Array, nan: Any, posinf: Any, neginf: Any) -> Array:
    limits = np.finfo(x.dtype)
    high, low = limits.max if posinf is None else posinf, limits.min if neginf is None else neginf
    return np.where(x != x, nan, np.where(x == np.inf, high, np.where(x == -np.inf, low, x)))


def flatnonzero(a: Array) -> Array:
    return np.nonzero(along(a, None)[0])[0]


def argwhere(a: Array) -> Array:
    return np.stack(np.nonzero(a), 1)


def compress(condition: Array, a: Array, axis: int | None = None) -> Array:
    return take(a, flatnonzero(condition), axis)


def extract(condition: Array, arr: Array) -> Array:
    return take(arr, flatnonzero(condition))


def unravel_index(indices: Array, shape: Any) -> tuple[Array, ...]:
    rest = np.asarray(indices, np.int64)
    key: tuple[Array, ...] = ()
    for size in (shape if np.ndim(shape) else (shape,))[::-1]:
        key, rest = (rest % size, *key), rest // size
    if np.atleast_1d(rest).any():
        raise ValueError("an index is out of bounds for an array of that shape")
    return key


# By rank.


def unique(
    ar: Array, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Array | tuple[Array, ...]:
    x = along(ar, None)[0]
    order: Array = np.argsort(x) if return_index or return_inverse else None
    ordered, is_first = np.sort(x) if order is None else x[order], np.ones(len(x), bool)
    is_first[1:] = (ordered[1:] != ordered[:-1]) & (ordered[:-1] == ordered[:-1])  # All NaNs count as one.
    results: tuple[Array, ...] = (ordered[is_first],)
    if return_index:
        results = (*results, order[is_first])
    if return_inverse:
        inverse = np.zeros(len(x), np.int64)
        inverse[order] = np.cumsum(is_first) - 1
        results = (*results, inverse.reshape(ar.shape))
    if return_counts:
        results = (*results, np.diff(flatnonzero(is_first), append=len(x)))
    return results if len(results) > 1 else results[0]


def _ordered(a: Array, axis: int | None) -> Array:
    """Sorted along that axis, which comes first. A NaN comes last."""
    source, at = along(a, axis)
    return np.moveaxis(np.sort(np.moveaxis(source, at, -1)), -1, 0)


def median(a: Array, axis: int | None = None, *, dtype: Any = None) -> Any:
    x = _ordered(a, axis)
    middle = x[max(len(x) - 1, 0) // 2 : len(x) // 2 + 1].mean(0)
    return np.where(np.isnan(x[-1:]).any(0), np.nan, middle).astype(dtype)[()]


def quantile(a: Array, q: Array, axis: int | None = None, *, dtype: Any = None) -> Any:
    x, fraction = _ordered(a, axis), np.asarray(q, np.float64)
    if not np.atleast_1d((fraction >= 0) & (fraction <= 1)).all():
        raise ValueError("Quantiles must be in the range [0, 1]")
    place = fraction * (len(x) - 1)
    below = np.floor(place).astype(np.int64)
    low, high = x[below], x[np.minimum(below + 1, len(x) - 1)]
    share = np.multiply.outer(place - below, np.ones(x.shape[1:]))
    between = np.where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))
    return np.where(np.isnan(x[-1]), np.nan, between).astype(dtype)[()]


def percentile(a: Array, q: Array, axis: int | None = None, *, dtype: Any = None) -> Any:
    return quantile(a, q / 100, axis, dtype=dtype)
