"""The function of JAX for one of NumPy: that of the same name, unless it has another meaning or lowers badly."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from tensorlab.frontends.python.routines.names import TRACED

_MAX_COPIES = 256


def _solve(a: Array, b: Array) -> tuple[Array, Array]:
    columns = jnp.expand_dims(b, -1) if b.ndim == 1 else b
    stack = jnp.broadcast_shapes(a.shape[:-2], columns.shape[:-2])
    a, columns = (jnp.broadcast_to(x, stack + x.shape[-2:]).astype(jnp.result_type(x, 1.0)) for x in (a, columns))
    lu, _, order = lax.linalg.lu(a)
    columns = jnp.take_along_axis(columns, order[..., None], -2, mode="promise_in_bounds")
    columns = lax.linalg.triangular_solve(lu, columns, left_side=True, lower=True, unit_diagonal=True)
    columns = lax.linalg.triangular_solve(lu, columns, left_side=True)
    return columns.squeeze(-1) if b.ndim == 1 else columns, ~_on_diagonal(lu == 0)


def _inv(a: Array) -> tuple[Array, Array]:
    return _solve(a, jnp.eye(a.shape[-1], dtype=a.dtype))


def _matrix_power(a: Array, n: int) -> tuple[Array, Array | bool]:
    a, is_regular = _inv(a) if n < 0 else (a, True)
    return jnp.linalg.matrix_power(a, abs(n)), is_regular


def _cholesky(a: Array, *, upper: bool = False) -> tuple[Array, Array]:
    """NumPy reads one triangle. Where the matrix is not positive definite, StableHLO gives NaN."""
    factor = jnp.linalg.cholesky(a, upper=upper, symmetrize_input=False)
    return factor, ~_on_diagonal(jnp.isnan(factor)) | jnp.isnan(a).any()


def _on_diagonal(marks: Array) -> Array:
    return (marks & jnp.eye(marks.shape[-1], dtype=bool)).any()


def _running(function: Callable[..., Array], a: Array, axis: int = 0, dtype: Any = None) -> Array:
    a = a.astype(dtype or a.dtype)
    return function(a.astype(np.uint8) if a.dtype == bool else a, axis % a.ndim)


def _sliding(function: Callable[..., Array], default: str, a: Array, v: Array, mode: str | None = None) -> Array:
    """JAX would multiply integers as floats."""
    dtype = jnp.result_type(a, v)
    summed = np.int64 if dtype.kind == "b" else dtype
    return function(*jnp.atleast_1d(a, v), mode or default, preferred_element_type=summed)


def _insert(arr: Array, obj: Any, values: Array, axis: int | None = None) -> tuple[Array, Array | bool]:
    size = jnp.size(arr, axis)
    return jnp.insert(arr, obj, values, axis), (abs(obj) <= size).all() if isinstance(obj, Array) else True


def _average(a: Array, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> tuple[Array, Array]:
    average, total = jnp.average(a, axis, weights, returned=True, keepdims=keepdims)
    return average, (total != 0).all() | (weights is None)


def _spread(function: Callable[..., Array], a: Array, *how: Any, **options: Any) -> Array:
    """For `var` and `std`. With no degrees of freedom left, NumPy divides by zero, but JAX gives NaN."""
    named = dict(zip(("axis", "dtype", "out", "ddof", "keepdims"), how, strict=False)) | options
    plain = {name: x for name, x in named.items() if name not in ("ddof", "correction")}
    result = function(a, **named)
    return result if len(plain) == len(named) else jnp.where(jnp.isnan(result), function(a, **plain) * np.inf, result)


def _cov(
    m: Array,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    **options: Any,
) -> tuple[Array, Array]:
    """NumPy takes a negative number of degrees of freedom for zero, and divides by that."""
    result = jnp.cov(m, y, rowvar, bias, ddof, fweights, aweights, **options)
    ones = jnp.ones(jnp.atleast_1d(m).shape[-1 if rowvar else 0])
    f, a = (ones if each is None else each for each in (fweights, aweights))
    if ddof is not None:
        total = (f * a).sum()
        result = jnp.where(total < ddof * (f * a * a).sum() / total, result * -np.inf, result)
    return result, (jnp.minimum(f, a) >= 0).all()


def _reciprocal(x: Array) -> Array:
    """What NumPy makes of an integer zero depends on the processor, so it is asked."""
    if x.dtype.kind in "fc":
        return jnp.reciprocal(x)
    with np.errstate(all="ignore"):
        (of_zero,) = np.reciprocal(np.zeros(1, x.dtype))
    return jnp.where(x == 0, of_zero, jnp.reciprocal(x).astype(of_zero.dtype))


def _repeat(a: Array, repeats: Any, axis: int | None = None) -> Array:
    return jnp.repeat(a, np.array(repeats) if isinstance(repeats, list | tuple) else repeats, axis)


def _pad(array: Array, pad_width: Any, mode: Any = "constant", **options: Any) -> Array:
    """JAX makes ops for each copy of the array in the padding."""
    if mode in ("wrap", "reflect", "symmetric"):
        for size, widths in zip(jnp.shape(array), np.broadcast_to(pad_width, (jnp.ndim(array), 2)), strict=True):
            if int(widths.max()) > _MAX_COPIES * size:
                raise ValueError(f"the padding would repeat the array over {_MAX_COPIES} times")
    return jnp.pad(array, pad_width, mode, **options)


_CORRECTED: dict[object, Callable[..., Any]] = {
    np.add.accumulate: lambda a, axis=0, dtype=None: jnp.cumsum(a, axis, dtype),
    np.multiply.accumulate: lambda a, axis=0, dtype=None: jnp.cumprod(a, axis, dtype),
    np.maximum.accumulate: partial(_running, lax.cummax),
    np.minimum.accumulate: partial(_running, lax.cummin),
    np.linalg.cholesky: _cholesky,
    np.average: _average,
    np.insert: _insert,
    np.linalg.matrix_power: _matrix_power,
    np.convolve: partial(_sliding, jnp.convolve, "full"),
    np.correlate: partial(_sliding, jnp.correlate, "valid"),
    np.cov: _cov,
    np.std: partial(_spread, jnp.std),
    np.var: partial(_spread, jnp.var),
    np.reciprocal: _reciprocal,
    np.repeat: _repeat,
    np.pad: _pad,
    np.partition: lambda a, kth, axis=-1: jnp.sort(a, axis),  # What is sorted is partitioned at every place.
    np.argpartition: lambda a, kth, axis=-1: jnp.argsort(a, axis),
    np.linalg.inv: _inv,
    np.linalg.solve: _solve,
}

FAILURES: dict[object, str] = {
    np.average: "ZeroDivisionError('Weights sum to zero')",
    np.cov: "ValueError('weights cannot be negative')",
    np.insert: "IndexError('an index is out of bounds')",
    np.linalg.cholesky: "np.linalg.LinAlgError('Matrix is not positive definite')",
    **dict.fromkeys(
        [np.linalg.inv, np.linalg.matrix_power, np.linalg.solve], "np.linalg.LinAlgError('Singular matrix')"
    ),
}
"""What NumPy raises for some elements. The counterpart also returns whether they are not those."""


def counterpart_of(function: object) -> Callable[..., Any]:
    return _CORRECTED.get(function) or attrgetter(TRACED[function])(jnp)
