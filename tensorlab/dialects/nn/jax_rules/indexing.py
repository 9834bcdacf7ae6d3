"""The rules for ops that read or update elements at given indices.

Many updates may add to one element, and so may the gradients of many reads. Both are done in working precision.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects.nn.checks import axis_of
from tensorlab.dialects.nn.jax_rules.registry import rule, widened
from tensorlab.ir import Op
from tensorlab.ir.machine import Array

Place = Callable[[Op, Array, Array], tuple[Any, ...]]
"""`place(op, x, indices)` gives the subscript that an op that reads shares with the op that updates."""

_METHODS = {"assign": "set", "add": "add", "mul": "multiply", "min": "min", "max": "max"}


def _slices(op: Op, x: Array, indices: Array) -> tuple[Any, ...]:
    return *[slice(None)] * axis_of(op, x.ndim), indices


def _elements(op: Op, x: Array, indices: Array) -> tuple[Any, ...]:
    axis = axis_of(op, x.ndim)
    return tuple(
        indices if each == axis else lax.broadcasted_iota(np.int32, indices.shape, each) for each in range(x.ndim)
    )


def _coordinates(op: Op, x: Array, indices: Array) -> tuple[Any, ...]:
    return tuple(jnp.unstack(indices, axis=-1))


def _read(place: Place, op: Op, x: Array, indices: Array) -> Array:
    if not x.size:
        return jnp.zeros(op["y"].type.shape, x.dtype)
    return widened(x).at[place(op, x, _wide(indices))].get(mode="clip", wrap_negative_indices=False).astype(x.dtype)


def _update(place: Place, op: Op, x: Array, indices: Array, value: Array) -> Array:
    if not x.size:
        return x
    method = _METHODS[op["update"]]
    if x.dtype == bool:
        method = {"add": "max", "multiply": "min"}.get(method, method)
    update = getattr(widened(x).at[place(op, x, _wide(indices))], method)
    return update(widened(value), unique_indices=op["update"] != "add", wrap_negative_indices=False).astype(x.dtype)


def _wide(indices: Array) -> Array:
    return indices.astype(np.int32) if indices.dtype.itemsize < 4 else indices


for _reads, _updates, _place in [
    ("select", "select_assign", _slices),
    ("gather", "scatter", _elements),
    ("gather_nd", "scatter_nd", _coordinates),
]:
    rule(_reads)(partial(_read, _place))
    rule(_updates)(partial(_update, _place))


@rule("embedding")
def _embedding(op: Op, w: Array, indices: Array) -> Array:
    return jnp.take(widened(w), _wide(indices), 0, mode="clip").astype(w.dtype)
