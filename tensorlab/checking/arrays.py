"""Arithmetic on the arrays of a check, which may be as large as a model's weights, and their types."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from tensorlab.ir import IndexType, IntegerType, ShapedType, Type
from tensorlab.ir.buffers import aligned_empty
from tensorlab.ir.machine import Array
from tensorlab.ir.types import finfo

_LARGE = 1 << 14


def is_integer(type: Type) -> bool:
    return isinstance(type.scalar, IntegerType | IndexType)


def dims_of(type: Type) -> tuple[int | None, ...] | None:
    """`None` if it has no rank."""
    return type.dims if isinstance(type, ShapedType) else ()


def static_shape(type: Type) -> tuple[int, ...]:
    return type.static_shape if isinstance(type, ShapedType) else ()


def static_size(type: Type) -> int:
    return type.size if isinstance(type, ShapedType) and type.is_static else 1


def on_host(value: Array) -> Array:
    return np.asarray(value)[()] if hasattr(value, "dtype") else value


def is_inexact(array: Array) -> bool:
    return hasattr(array, "dtype") and array.dtype.kind not in "biuOSU"


@cache
def unit_roundoff(dtype: np.dtype[Any]) -> float:
    return float(finfo(dtype).eps) / 2


def widened(array: Array) -> Array:
    dtype = np.complex128 if array.dtype.kind == "c" else np.float64
    if array.size < _LARGE or array.dtype == dtype:
        return np.asarray(array, dtype)
    wide = aligned_empty(array.shape, dtype)
    wide[...] = array
    return wide


def filled(elements: Array, shape: tuple[int, ...]) -> Array:
    """An array of that shape, in which the elements come over and over."""
    if elements.size == math.prod(shape):
        return elements.reshape(shape)[()]
    return np.full(shape, elements[0]) if elements.size == 1 else np.resize(elements, shape)


def times(array: Array, factors: Array) -> Array:
    """In the array's dtype. If there are fewer factors than elements, they are used over and over."""
    factors = np.asarray(factors).astype(array.dtype).ravel()
    with np.errstate(all="ignore"):
        if array.size < _LARGE:
            return array * (factors[0] if factors.size == 1 else filled(factors, array.shape))
        flat, product = array.reshape(-1), aligned_empty([array.size], array.dtype)
        factors = np.tile(factors, -(-_LARGE // factors.size))
        rows, rest = divmod(flat.size, factors.size)
        whole = flat.size - rest
        np.multiply(flat[:whole].reshape(rows, factors.size), factors, out=product[:whole].reshape(rows, factors.size))
        np.multiply(flat[whole:], factors[:rest], out=product[whole:])
    return product.reshape(array.shape)


def distance(a: Array, b: Array) -> Array:
    """For each element. Two NaNs are at 0. Unequal integers, or a NaN and a number, are infinitely far apart."""
    if not (is_inexact(a) and is_inexact(b)):
        return np.where(np.asarray(a) == np.asarray(b), 0, np.inf)
    with np.errstate(all="ignore"):
        gap = np.asarray(np.abs(np.subtract(computable(a), computable(b))))
        if np.isnan(gap.sum()):
            gap = np.where(np.isnan(gap), np.where((a == b) | ((a != a) & (b != b)), 0, np.inf), gap)
    return gap


def computable(array: Array) -> Array:
    """In at least 32 bits."""
    return array if array.dtype.char in "fdFD" else array.astype(np.float32)
