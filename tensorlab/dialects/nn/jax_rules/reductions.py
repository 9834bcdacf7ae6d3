"""The rules for reductions, searches and scans."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects.nn.checks import axis_of
from tensorlab.dialects.nn.jax_rules.registry import is_float, rule, widened, with_nans
from tensorlab.ir import Op
from tensorlab.ir.machine import Array


def _sum(x: Array, axis: int | None) -> Array:
    return jnp.sum(x, axis, x.dtype)


def _mean(x: Array, axis: int | None) -> Array:
    count = x.size if axis is None else x.shape[axis]
    if is_float(x):
        return _sum(x, axis) / count
    # No dtype holds every sum of integers, so each is held as its quotient and its remainder by the count.
    wide = np.dtype(f"{x.dtype.kind}{max(4, x.dtype.itemsize)}").type

    def add(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
        carry = (a[1] >= wide(count) - b[1]).astype(wide)
        return a[0] + b[0] + carry, a[1] + b[1] - carry * wide(count)

    axes = range(x.ndim) if axis is None else [axis % x.ndim]
    floor, remainder = lax.reduce(jnp.divmod(x.astype(wide), wide(count)), (wide(0), wide(0)), add, axes)
    return floor + ((floor < 0) & (remainder > 0)).astype(wide)


def _extreme(function: Callable[..., Array], x: Array, axis: int | None) -> Array:
    return with_nans(function(x, axis), x, partial(jnp.any, axis=axis))


def _reduce(function: Callable[..., Array], op: Op, x: Array) -> Array:
    return function(widened(x), op["dim"]).astype(x.dtype).reshape(op["y"].type.shape)


_REDUCTIONS: dict[str, Callable[..., Array]] = {
    "sum": _sum,
    "mean": _mean,
    "prod": lambda x, axis: jnp.prod(x, axis, x.dtype),
    "max": partial(_extreme, jnp.max),
    "min": partial(_extreme, jnp.min),
    "max_abs": lambda x, axis: _extreme(jnp.max, jnp.abs(x), axis),
}
for _name, _function in _REDUCTIONS.items():
    rule(_name)(partial(_reduce, _function))


def _first(search: Callable[..., Array], op: Op, x: Array) -> Array:
    axis = axis_of(op, x.ndim)
    return jnp.expand_dims(search(x, axis, op.results[-1].type.dtype), axis)


def _with_indices(search: Callable[..., Array], op: Op, x: Array) -> tuple[Array, Array]:
    indices = _first(search, op, x)
    return jnp.take_along_axis(x, indices, op["dim"], mode="clip"), indices


for _name, _search in ("max", lax.argmax), ("min", lax.argmin):
    rule(f"arg{_name}")(partial(_first, _search))
    rule(f"{_name}_with_indices")(partial(_with_indices, _search))


def _top(op: Op, x: Array) -> Array:
    if is_float(x):  # XLA orders floats by their bits, in which zeros differ and a NaN may be the smallest.
        x = lax.stop_gradient(jnp.where(x == 0, 0, jnp.where(jnp.isnan(x), np.nan, x)))
    return jnp.moveaxis(lax.top_k(jnp.moveaxis(x, op["dim"], -1), op["k"])[1], -1, op["dim"])


rule("topk")(lambda op, x: jnp.take_along_axis(x, _top(op, x), op["dim"], mode="clip"))
rule("argtopk")(lambda op, x: _top(op, x).astype(op["y"].type.dtype))


@rule("cumsum", "cumprod", "cummin", "cummax")
def _scan(op: Op, x: Array) -> Array:
    return getattr(lax, op.name.removeprefix("nn."))(widened(x), axis_of(op, x.ndim)).astype(x.dtype)
