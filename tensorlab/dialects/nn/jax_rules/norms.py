"""The rules for softmax, the norms and the activations."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects.nn.jax_rules.registry import along, rule, scalar, widened
from tensorlab.ir import Op
from tensorlab.ir.machine import Array


def normalised(x: Array, axis: int, may_hide_all: bool = False) -> Array:
    """The softmax. With `may_hide_all`, a row of nothing but -inf gives zeros."""
    lowest = jnp.finfo(x.dtype).min if may_hide_all else -np.inf
    powers = jnp.exp(x - lax.stop_gradient(jnp.max(x, axis, keepdims=True, initial=lowest)))
    total = jnp.sum(powers, axis, keepdims=True)
    return powers / (jnp.where(total == 0, 1, total) if may_hide_all else total)


@rule("softmax")
def _softmax(op: Op, x: Array) -> tuple[Array, Array]:
    working = jax.nn.log_softmax(widened(x), op["dim"]) if op["log"] else normalised(widened(x), op["dim"])
    return working.astype(x.dtype), working


def grouped(op: Op, x: Array) -> Array:
    """A view in which each statistic is taken over the last axis."""
    if "groups" not in op.attrs:
        return x
    return x.reshape(len(x), op["groups"], math.prod(x.shape[1:]) // op["groups"])


def channel_axis(op: Op, x: Array) -> int:
    return 1 if "groups" in op.attrs else int(x.ndim - 1)


@rule("layer_norm", "rms_norm", "group_norm")
def _norm(op: Op, x: Array, gamma: Array | None, beta: Array | None = None) -> list[Array]:
    rows, saved = grouped(op, widened(x, gamma, beta)), []
    if op.name != "nn.rms_norm":
        saved.append(jnp.mean(rows, -1, keepdims=True))
        rows = rows - saved[0]
    saved.append(lax.rsqrt(jnp.mean(rows * rows, -1, keepdims=True) + scalar(op, "eps", rows)))
    y = (rows * saved[-1]).reshape(x.shape)
    if gamma is not None:
        y *= along(gamma.astype(y.dtype), channel_axis(op, x), x.ndim)
    if beta is not None:
        y += along(beta.astype(y.dtype), channel_axis(op, x), x.ndim)
    return [y.astype(x.dtype), *(each.reshape(op["rstd"].type.shape) for each in saved)]


def _silu(op: Op, x: Array) -> Array:
    """The sigmoid is spelled so that nothing overflows, even in the derivative of the ops that it lowers to."""
    small = jnp.exp(jnp.where(x >= 0, -x, x))
    return x * jnp.where(x >= 0, 1, small) / (1 + small)


def _leaky_relu(op: Op, x: Array) -> Array:
    return jnp.where(x < 0, scalar(op, "slope", x) * x if op["slope"] else 0, x)


def _elu(op: Op, x: Array) -> Array:
    alpha, negative = scalar(op, "alpha", x), jnp.where(x > 0, 0, x)
    return jnp.where(x > 0, x, alpha * jnp.expm1(negative / alpha if op["continuous"] else negative))


def _prelu(op: Op, x: Array, alpha: Array) -> Array:
    slopes = alpha.reshape(()) if alpha.size == 1 else along(alpha, 1, x.ndim)
    return jnp.where(x > 0, x, slopes.astype(x.dtype) * x)


def _rounded_once(function: Callable[..., Array], op: Op, x: Array, *others: Array) -> Array:
    return function(op, widened(x, *others), *others).astype(x.dtype)


_ACTIVATIONS: dict[str, Callable[..., Array]] = {
    "gelu": lambda op, x: jax.nn.gelu(x, op["approximate"]),
    "silu": _silu,
    "leaky_relu": _leaky_relu,
    "elu": _elu,
    "prelu": _prelu,
}
for _name, _function in _ACTIVATIONS.items():
    rule(_name)(partial(_rounded_once, _function))
