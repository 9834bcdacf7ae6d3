"""The rules for reductions, searches and scans."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects.nn.checks import axis_of
from tensorlab.dialects.nn.jax_rules.registry import Array, is_float, rule, widened
from tensorlab.ir import Op


def _sum(x: Array, axis: int | None) -> Array:
    return jnp.sum(x, axis, x.dtype)


def _mean(x: Array, axis: int | None) -> Array:
    total, count = _sum(x, axis), x.size if axis is None else x.shape[axis]
    if is_float(x):
        return total / count
    wide = np.dtype(f"{x.dtype.kind}{max(4, x.dtype.itemsize)}")  # The count may not fit in a narrow integer.
    return lax.div(total.astype(wide), wide.type(count))


def _reduce(function: Callable[..., Array], op: Op, x: Array) -> Array:
    return function(widened(x), op["dim"]).astype(x.dtype).reshape(op["y"].type.shape)


for _name, _function in {
    "sum": _sum,
    "mean": _mean,
    "prod": lambda x, axis: jnp.prod(x, axis, x.dtype),
    "max": jnp.max,
    "min": jnp.min,
    "max_abs": lambda x, axis: jnp.max(jnp.abs(x), axis),
}.items():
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
