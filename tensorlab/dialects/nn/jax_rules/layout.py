"""The rules for ops that move elements by a fixed plan."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects.nn.checks import axis_of
from tensorlab.dialects.nn.jax_rules.registry import rule, stretched, widened
from tensorlab.dialects.nn.layout import axes_of, positions
from tensorlab.ir import Op
from tensorlab.ir.machine import Array

rule("reshape")(lambda op, x: x.reshape(op["y"].type.shape))
rule("expand")(lambda op, x: stretched(x, op["y"].type.shape))
rule("permute")(lambda op, x: jnp.transpose(x, axes_of(op, x.ndim)))
rule("flip")(lambda op, x: jnp.flip(x, axes_of(op, x.ndim)))
rule("cat")(lambda op, tensors: jnp.concatenate(tensors, op["dim"]))


@rule("repeat")
def _repeat(op: Op, x: Array) -> Array:
    times = [op["times"] if axis == axis_of(op, x.ndim) else 1 for axis in range(x.ndim)]
    return jnp.tile(widened(x), times).astype(x.dtype)


@rule("unfold")
def _unfold(op: Op, x: Array) -> Array:
    axis, type = axis_of(op, x.ndim), op["y"].type
    if not type.size:
        return jnp.zeros(type.shape, x.dtype)
    places = op["step"] * lax.iota(np.int32, type.shape[axis])[:, None] + lax.iota(np.int32, op["size"])
    return jnp.moveaxis(jnp.take(widened(x), places, axis, mode="clip"), axis + 1, -1).astype(x.dtype)


def _ascending(op: Op, x: Array) -> tuple[list[range], list[int]]:
    """The positions in each dimension in increasing order, and the dimensions in which they are walked backwards."""
    picked = [span if span[1:] else range(span[0], span[0] + 1) for span in positions(op, x.shape)]
    backwards = [axis for axis, span in enumerate(picked) if span.step < 0]
    return [span[::-1] if span.step < 0 else span for span in picked], backwards


@rule("slice")
def _slice(op: Op, x: Array) -> Array:
    if not op["y"].type.size:
        return jnp.zeros(op["y"].type.shape, x.dtype)
    spans, backwards = _ascending(op, x)
    part = lax.slice(x, [span[0] for span in spans], [span[-1] + 1 for span in spans], [span.step for span in spans])
    return jnp.flip(part, backwards) if backwards else part


@rule("slice_assign")
def _slice_assign(op: Op, x: Array, value: Array) -> Array:
    if not value.size:
        return x
    spans, backwards = _ascending(op, x)
    value = jnp.flip(value, backwards) if backwards else value
    if all(span.step == 1 for span in spans):
        return lax.dynamic_update_slice(x, value, [span[0] for span in spans])
    gaps = [(span[0], size - span[-1] - 1, span.step - 1) for span, size in zip(spans, x.shape, strict=True)]
    is_picked = lax.pad(jnp.ones(value.shape, bool), False, gaps)
    return jnp.where(is_picked, lax.pad(value, x.dtype.type(0), gaps), x)
