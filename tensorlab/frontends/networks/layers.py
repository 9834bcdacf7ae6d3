"""The layers that every framework has, in the `nn` ops that a person would write for them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from tensorlab.frontends.networks.staged import Staged, broadcast_shapes, promoted, where


def matmul(a: Staged, b: Staged) -> Staged:
    """NumPy's `matmul`. A product with a matrix of weights is a linear layer."""
    if 1 in (a.ndim, b.ndim):
        product = matmul(a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b)
        return product.squeeze(*[-2] * (a.ndim == 1), *[-1] * (b.ndim == 1))
    if not a.is_native:
        return a.traced(jax.numpy.matmul, b)
    if b.ndim == 2 and a.is_float and (a.ndim > 2 or a.graph.data(b) is not None):
        return linear(a, b)
    rank = max(a.ndim, b.ndim)
    return a.with_rank(rank).apply("matmul", b.with_rank(rank))


def linear(x: Staged, w: Staged, bias: Staged | None = None) -> Staged:
    """`x @ w + bias`, with w as [in, out] and a bias that broadcasts."""
    if not (x.is_float and w.ndim == 2):
        return matmul(x, w) if bias is None else matmul(x, w) + bias
    if bias is None or bias.shape == w.shape[1:]:
        return x.apply("linear", w, bias)
    return x.apply("linear", w) + bias


def sigmoid(x: Staged) -> Staged:
    if x.is_known:
        return x.traced(jax.nn.sigmoid)
    made: Staged = x.graph.stablehlo("logistic", x)
    return made


def relu(x: Staged) -> Staged:
    return x.apply("leaky_relu", 0.0) if x.is_float else where(x < 0, 0, x)


def softplus(x: Staged) -> Staged:
    """Spelled so that neither it nor its derivative overflows."""
    is_positive = x > 0
    return where(is_positive, x, 0) + where(is_positive, -x, x).apply("exp").apply("log1p")


def scaled(x: Staged, gamma: Staged | None, beta: Staged | None) -> Staged:
    x = x if gamma is None else x * gamma
    return x if beta is None else x + beta


def batch_norm(x: Staged, gamma: Staged | None, beta: Staged | None, mean: Staged, var: Staged, eps: float) -> Staged:
    """With given statistics: a scale and a shift for each channel, which is axis 1."""
    scale = scaled((var.widened() + eps).rsqrt(), gamma, None)
    shift = -(mean * scale) if beta is None else beta - mean * scale
    return (x * scale.along(1, x.ndim) + shift.along(1, x.ndim)).astype(x.dtype)


def moments(x: Staged, axes: Sequence[int]) -> tuple[Staged, Staged]:
    """The mean and the biased variance, in working precision. The axes stay, with size 1."""
    mean = x.widened().reduce("mean", axes, keepdims=True)
    return mean, ((x - mean) ** 2).reduce("mean", axes, keepdims=True)


def normalise(op: str, x: Staged, axis: int, gamma: Staged | None, beta: Staged | None, eps: float) -> list[Staged]:
    """`layer_norm` or `rms_norm` over the axes from this one on. Gives y, then the op's statistics."""
    outer, inner = x.shape[: x.axis(axis)], x.shape[x.axis(axis) :]
    if any(each is not None and broadcast_shapes(each.shape, inner) != inner for each in (gamma, beta)):
        y, *statistics = normalise(op, x, axis, None, None, eps)
        return [scaled(y, gamma, beta).astype(x.dtype), *statistics]
    given = [x.graph.constant(1, x.dtype) if gamma is None else gamma, *([] if beta is None else [beta])]
    rows, vectors = x.reshape([*outer, math.prod(inner)]), [each.expand(inner).reshape([-1]) for each in given]
    y, *statistics = x.graph.nn(op, rows, *vectors, eps=eps, all_results=True)
    return [y.reshape(x.shape), *(each.reshape(outer + (1,) * len(inner)) for each in statistics)]


def split_heads(x: Staged, count: int) -> Staged:
    """From [batch, length, heads * depth] to [batch, heads, length, depth], unless it is that already."""
    return x if x.ndim == 4 else x.reshape([*x.shape[:2], count, -1]).moveaxis(2, 1)


def join_heads(y: Staged) -> Staged:
    return y.moveaxis(1, 2).reshape([y.shape[0], y.shape[2], -1])


def attention(
    q: Staged, k: Staged, v: Staged, mask: Staged | None = None, is_causal: bool = False, **attrs: Any
) -> Staged:
    """On [..., heads, length, depth]. Keys and values may have fewer heads, each shared by a group of queries.

    A boolean mask is true where a query may look, and any other is added to the scores. `is_causal` aligns at the
    first key. `attrs` are `scale` and `softcap`.
    """
    if min(q.ndim, k.ndim, v.ndim) > 2:
        k, v = (_shared(each, q.shape[-3]) for each in (k, v))
    batch, queries, keys = broadcast_shapes(q.shape[:-2], k.shape[:-2], v.shape[:-2]), q.shape[-2], k.shape[-2]
    visible, bias = (mask, None) if mask is None or mask.dtype == bool else (None, mask.astype(q.dtype))
    if is_causal:
        triangle = q.graph.constant(np.tri(queries, keys, dtype=bool))
        visible = triangle if visible is None else visible & triangle
    if bias is not None and bias.is_known and not bias.unexpanded().held.any():
        bias = None
    if visible is not None and visible.is_known:
        seen = visible.unexpanded().held
        attrs["causal"] = bool(not seen.all() and (seen == np.tri(queries, keys, keys - queries, dtype=bool)).all())
        visible = None if attrs["causal"] or seen.all() else visible

    def in_4d(x: Staged, is_whole: bool = False) -> Staged:
        x = x.expand((*batch, *x.shape[-2:])) if is_whole else x.unexpanded().with_rank(len(batch) + 2)
        if x.ndim > 4:
            x = x.expand((*batch[:-1], *x.shape[-3:])).reshape((math.prod(batch[:-1]), *x.shape[-3:]))
        return x.with_rank(4)

    hidden, bias = None if visible is None else ~in_4d(visible), None if bias is None else in_4d(bias)
    y: Staged = q.graph.nn("attention", *(in_4d(each, True) for each in promoted(q, k, v)), hidden, bias, **attrs)
    return y.reshape((*batch, queries, v.shape[-1]))


def _shared(x: Staged, heads: int) -> Staged:
    *batch, own, length, depth = x.shape
    if own in (1, heads) or heads % own:
        return x
    return x.unsqueeze(-3).expand((*batch, own, heads // own, length, depth)).reshape((*batch, heads, length, depth))
