"""Diagonals and triangles."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any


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


def eye(N: int, M: int | None = None, k: int = 0, dtype: Any = None) -> Array:
    if N < 0 or (M is not None and M < 0):
        raise ValueError("negative dimensions are not allowed")
    return np.equal.outer(np.arange(N) + k, np.arange(N if M is None else M)).astype(dtype)


def identity(n: int, dtype: Any = None) -> Array:
    return eye(n, dtype=dtype)


def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = None) -> Array:
    return np.greater_equal.outer(np.arange(N) + k, np.arange(N if M is None else M)).astype(dtype)


def tril(m: Array, k: int = 0) -> Array:
    return np.where(tri(m.shape[-2:][0], m.shape[-1], k, bool), m, m.dtype.type(0))


def triu(m: Array, k: int = 0) -> Array:
    return np.where(tri(m.shape[-2:][0], m.shape[-1], k - 1, bool), m.dtype.type(0), m)
