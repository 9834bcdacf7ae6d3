"""The rules for matrix products, linear layers, convolutions and attention."""

from __future__ import annotations

import math

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects.nn.checks import per_axis
from tensorlab.dialects.nn.jax_rules.norms import normalised
from tensorlab.dialects.nn.jax_rules.registry import along, rule, scalar, stretched, widened
from tensorlab.dialects.nn.jax_rules.sampling import linear_taps, read_between
from tensorlab.dialects.nn.products import windows
from tensorlab.dialects.stablehlo.jax_rules.contractions import convolve
from tensorlab.dialects.stablehlo.windows import Window
from tensorlab.ir import Op
from tensorlab.ir.machine import Array

rule("matmul")(lambda op, a, b: jnp.matmul(a, b))


@rule("cross")
def _cross(op: Op, a: Array, b: Array) -> Array:
    shape = op["y"].type.shape
    return jnp.cross(stretched(a, shape), stretched(b, shape), axis=op["dim"])


def _biased(y: Array, bias: Array | None, axis: int) -> Array:
    return y if bias is None else y + stretched(along(bias, axis, y.ndim), y.shape)


@rule("linear")
def _linear(op: Op, x: Array, w: Array, bias: Array | None) -> Array:
    return _biased(x @ w, bias, x.ndim - 1)


@rule("conv")
def _conv(op: Op, x: Array, w: Array, bias: Array | None = None) -> Array:
    _, stride, padding, dilation = zip(*windows(op, w.shape[2:]), strict=True)
    edges = [(each, each) for each in padding]
    y = lax.conv_general_dilated(x, w, stride, edges, rhs_dilation=dilation, feature_group_count=op["groups"])
    return _biased(y, bias, 1)


@rule("conv_transpose")
def _conv_transpose(op: Op, x: Array, w: Array, bias: Array | None) -> Array:
    """A convolution of x, spread out by the stride, with the kernel turned round."""
    groups, (channels, made, *kernel) = op["groups"], w.shape
    slides, extras = windows(op, tuple(kernel)), per_axis(op, "padding_out", len(kernel), 0)
    turned = jnp.flip(w, range(2, w.ndim)).reshape(groups, channels // groups, made, *kernel).swapaxes(1, 2)
    edges = [each.reach - 1 - each.padding for each in slides]
    padding = [(edge, edge + extra) for edge, extra in zip(edges, extras, strict=True)]
    spreads, dilations = [each.stride for each in slides], [each.dilation for each in slides]
    window = Window(kernel, [1] * len(kernel), padding, spreads, dilations)
    turned = turned.reshape(groups * made, channels // groups, *kernel)
    y = convolve(x, turned, window, lax.conv_dimension_numbers(x.shape, turned.shape, None), feature_group_count=groups)
    return _biased(y, bias, 1)


@rule("deform_conv")
def _deform_conv(op: Op, x: Array, offset: Array, w: Array, mask: Array | None, bias: Array | None) -> Array:
    """Reads every tap of every window, as one image for each offset group, and multiplies that by the weights."""
    (batch, channels, *plane), kernel, out = x.shape, w.shape[2:], offset.shape[2:]
    images, groups = batch * op["offset_groups"], op["weight_groups"]
    moves, taps = widened(offset).reshape(images, *kernel, 2, *out), []
    for axis, window in enumerate(windows(op, kernel)):
        within = along(np.arange(window.kernel) * window.dilation, axis, 4)
        usual = within + along(np.arange(out[axis]) * window.stride - window.padding, 2 + axis, 4)
        taps.append(linear_taps(usual.astype(moves.dtype) + moves[:, :, :, axis]))
    read = read_between(widened(x).reshape(images, channels // op["offset_groups"], *plane), *taps)
    if mask is not None:
        read *= mask.reshape(images, 1, *kernel, *out)
    depth = math.prod(w.shape[1:])
    columns = read.astype(x.dtype).reshape(batch, groups, depth, *out)
    y = jnp.einsum("ngkhw,gok->ngohw", columns, w.reshape(groups, len(w) // groups, depth))
    return _biased(y.reshape(batch, len(w), *out), bias, 1)


@rule("attention")
def _attention(op: Op, q: Array, k: Array, v: Array, mask: Array | None, bias: Array | None) -> Array:
    scores = jnp.einsum("bhqd,bhkd->bhqk", q, k, preferred_element_type=widened(q).dtype)
    scores *= 1 / math.sqrt(q.shape[3] or 1) if op["scale"] is None else scalar(op, "scale", scores)
    if op["softcap"] is not None:
        scores = scalar(op, "softcap", scores) * jnp.tanh(scores / scalar(op, "softcap", scores))
    queries, keys = scores.shape[2:]
    if mask is not None:
        scores = jnp.where(mask, -np.inf, scores)
    if op["causal"]:
        is_later = lax.iota(np.int32, keys) > lax.iota(np.int32, queries)[:, None] + (keys - queries)
        scores = jnp.where(is_later[None, None], -np.inf, scores)
    if bias is not None:
        scores += widened(bias)
    may_hide_all = mask is not None or bias is not None or (op["causal"] and queries > keys)
    return normalised(scores, 3, may_hide_all).astype(v.dtype) @ v
