"""Finding the place of a number among others, and counting."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlab.frontends.python.routines.definitions.joining import Array, along


def sort_in_place(a: Array, axis: int = -1, kind: object = None) -> None:
    a[...] = np.sort(a, axis)


def searchsorted(a: Array, v: Array, side: str = "left") -> Array:
    """Each round halves the range of every search, so they all take the same path."""
    keys = np.asarray(v)
    places, size = np.zeros(keys.shape, np.int64), len(a)
    while size > 0:
        half = (size + 1) // 2
        _advance(places, a, keys, half, side)
        size -= half
    return places[()]


def _advance(places: Array, a: Array, keys: Array, half: int, side: str) -> None:
    for element in np.ndindex(keys.shape):
        x, key = a[places[element] + half - 1], keys[element]
        is_before = (x <= key) | (key != key) if side == "right" else (x < key) | ((key != key) & (x == x))
        places[element] += half * is_before


def digitize(x: Array, bins: Array, right: bool = False) -> Array:
    falls = (bins[1:] < bins[:-1]).any()
    if falls and (bins[1:] > bins[:-1]).any():
        raise ValueError("bins must be monotonically increasing or decreasing")
    places = np.searchsorted(np.where(falls, bins[::-1], bins), x, "left" if right else "right")
    return np.where(falls, len(bins) - places, places)[()]


def interp(x: Array, xp: Array, fp: Array, left: Any = None, right: Any = None, *, dtype: Any = None) -> Any:
    if len(xp) == 0 or len(xp) != len(fp):
        raise ValueError("fp and xp must have the same length, and not be empty")
    keys, knots, values = np.asarray(x, np.float64), np.asarray(xp, np.float64), np.asarray(fp, dtype)
    places, result = np.asarray(np.searchsorted(knots, keys, "right")), np.empty(keys.shape, dtype)
    for element in np.ndindex(keys.shape):
        key, low, high = keys[element], np.maximum(places[element] - 1, 0), np.minimum(places[element], len(xp) - 1)
        slope = (values[high] - values[low]) / (knots[high] - knots[low])
        y = slope * (key - knots[low]) + values[low]
        y = y if y == y else slope * (key - knots[high]) + values[high]  # An infinity may be at one end only.
        y = values[low] if (key == knots[low]) | ((values[low] == values[high]) & (y != y)) else y
        y = dtype.type(values[0] if left is None else left) if key < knots[0] else y
        y = dtype.type(values[-1] if right is None else right) if key > knots[-1] else y
        result[element] = y if key == key else key
    return result[()]


def bincount(x: Array, weights: Array = None, minlength: Any = 0, *, dtype: Any = None) -> Array:
    low, high = np.int64(0), np.int64(minlength - 1)
    for term in range(len(x)):
        low, high = np.minimum(low, np.int64(x[term])), np.maximum(high, np.int64(x[term]))
    if low < 0 or minlength < 0:
        raise ValueError("'list' argument must have no negative elements")
    if weights is not None and len(weights) != len(x):
        raise ValueError("The weights and list don't have the same length.")
    counts = np.zeros(high + 1, dtype)
    for term in range(len(x)):
        counts[np.int64(x[term])] += 1 if weights is None else weights[term]
    return counts


def histogram(
    a: Array, bins: Any = 10, range: Any = None, density: Any = None, weights: Array = None, dtype: Any = None
) -> tuple[Array, Array]:
    if a.dtype.kind == "c":
        raise TypeError("a histogram needs real numbers")
    if weights is not None and weights.shape != a.shape:
        raise ValueError("weights should have the same shape as a.")
    a, edges = along(a, None)[0], np.array(bins) if np.ndim(bins) else _even_edges(a, bins, range)
    if (edges[1:] < edges[:-1]).any():
        raise ValueError("`bins` must increase monotonically, when an array")
    counts = np.zeros(len(edges) - 1, np.int64 if weights is None else np.result_type(weights.dtype, np.int64))
    _count(counts, a, edges, None if weights is None else along(weights, None)[0], is_even=not np.ndim(bins))
    return (counts / (edges[1:] - edges[:-1]) / counts.sum() if density else counts).astype(dtype), edges


def _even_edges(a: Array, bins: int, ends: Any) -> Array:
    if ends is not None:
        low, high = ends
    elif a.size:
        low, high = a.min(), a.max()
    else:
        low, high = a.dtype.type(0), a.dtype.type(1)
    if bins < 1 or not (np.isfinite(low) and np.isfinite(high) and low <= high):
        raise ValueError("a histogram needs at least one bin, and a finite range")
    dtype, margin = (a.dtype.type(0) + 0.0 + low + high).dtype, 0.5 if low == high else 0.0
    return np.linspace(low - margin, high + margin, bins + 1, dtype=dtype)


def _count(counts: Array, a: Array, edges: Array, weights: Array, is_even: bool) -> None:
    """Where the edges are even, a division finds the bin or its neighbour."""
    low, high, last = edges[0], edges[-1], len(counts) - 1
    places: Array = None if is_even else np.searchsorted(edges, a, "right")
    scale = len(counts) / (np.float64(high) - np.float64(low))
    for term in range(len(a)):
        x = a[term]
        if (x >= low) & (x <= high):
            if places is None:
                at = np.int64(np.fmin((np.float64(x) - np.float64(low)) * scale, last))
                at = at - (x < edges[at]) + (x >= edges[at + 1])
            else:
                at = places[term] - 1
            counts[np.minimum(at, last)] += 1 if weights is None else weights[term]
