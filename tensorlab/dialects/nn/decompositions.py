"""What softmax, the norms, attention and grid sampling are made of, in simpler `nn` ops."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.typing import NDArray

from tensorlab.dialects.nn.sampling import far_tap, near_tap
from tensorlab.dialects.nn.tensors import Parts, Tensor
from tensorlab.ir import Builder, Op, Value


def _softmax(op: Parts) -> list[Tensor]:
    (x,) = op.widened("x")
    shifted = x - x.max(op.dim)
    powers = shifted.exp()
    y = shifted - powers.sum(op.dim).log() if op.log else powers / powers.sum(op.dim)
    return [y, y]


def _normalised(x: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    rstd = ((x * x).mean(-1) + eps).rsqrt()
    return x * rstd, rstd


def _layer_norm(op: Parts) -> list[Tensor]:
    x, gamma, beta = op.widened("x", "gamma", "beta")
    mean = x.mean(-1)
    y, rstd = _normalised(x - mean, op.eps)
    return [y * gamma if beta is None else y * gamma + beta, mean, rstd]


def _rms_norm(op: Parts) -> list[Tensor]:
    x, gamma = op.widened("x", "gamma")
    y, rstd = _normalised(x, op.eps)
    return [y * gamma, rstd]


def _group_norm(op: Parts) -> list[Tensor]:
    x, gamma, beta = op.widened("x", "gamma", "beta")
    batch, channels, *rest = x.shape
    rows = x.reshape((batch, op.groups, channels // op.groups * math.prod(rest)))
    mean = rows.mean(-1)
    y, rstd = _normalised(rows - mean, op.eps)
    y, per_channel = y.reshape(x.shape), (1, channels, *[1] * len(rest))
    y = y if gamma is None else y * gamma.reshape(per_channel)
    y = y if beta is None else y + beta.reshape(per_channel)
    return [y, mean.reshape((batch, op.groups)), rstd.reshape((batch, op.groups))]


def causal_mask(queries: int, keys: int) -> NDArray[np.bool_]:
    return np.triu(np.ones((1, 1, queries, keys), bool), 1 + keys - queries)


def attention_scores(op: Parts) -> Tensor:
    q, k, bias = op.widened("q", "k", "bias")
    scores: Tensor = q @ k.mT * (max(q.shape[3], 1) ** -0.5 if op.scale is None else op.scale)
    if op.softcap is not None:
        scores = (scores / op.softcap).tanh() * op.softcap
    if op.mask is not None:
        scores = scores.where(op.mask, -math.inf)
    if op.causal:
        scores = scores.where(causal_mask(q.shape[2], k.shape[2]), -math.inf)
    return scores if bias is None else scores + bias


def _attention(op: Parts) -> list[Tensor]:
    queries, keys = op.q.shape[2], op.k.shape[2]
    if not keys:
        return [op.y.full(0)]
    (v,), scores = op.widened("v"), attention_scores(op)
    if op.mask is None and op.bias is None and not (op.causal and queries > keys):
        return [scores.softmax() @ v]
    is_blind = scores.max(-1) == -math.inf  # Such a row gives 0. Its scores go too, or its gradient would be NaN.
    return [scores.where(is_blind, 0).softmax().where(is_blind, 0) @ v]


def _padded(op: Parts, place: Tensor, size: int) -> Tensor:
    """Brings a coordinate into the image, unless what lies outside counts as zero."""
    if op.padding_mode == "zeros":
        return place
    low, span = (0, size - 1) if op.align_corners else (-0.5, size)
    if op.padding_mode == "reflection" and span:
        place = -abs((place - low) % (2 * span) - span) + (span + low)
    return place.where(place <= 0, 0).where(place >= size - 1, size - 1)


def _taps(op: Parts, unit: Tensor, size: int) -> list[tuple[Tensor, Tensor, Tensor]]:
    """Along one axis, for each pixel that a point reads: its index, whether that is in the image, and its weight."""
    place = (unit + 1) * ((size - 1) / 2) if op.align_corners else (unit + 1) * (size / 2) - 0.5
    place = place if op.mode == "bicubic" else _padded(op, place, size)
    below = place.floor()
    t = place - below
    if op.mode == "nearest":
        taps = [(place.round(), place.full(1))]
    elif op.mode == "bilinear":
        taps = [(below, 1 - t), (below + 1, t)]
    else:
        near, far = [*map(near_tap, (t, 1 - t))], [*map(far_tap, (t + 1, 2 - t))]
        taps = [(_padded(op, below + (at - 1), size), each) for at, each in enumerate([far[0], *near, far[1]])]
    return [(at.cast("i32").clamp(0, size - 1), (at >= 0) & (at < size), weight) for at, weight in taps]


def _grid_sample(op: Parts) -> list[Tensor]:
    x, grid = op.widened("x", "grid")
    (batch, channels, height, width), points = x.shape, grid.shape[1] * grid.shape[2]
    planes, grid = x.reshape((batch, channels, height * width)), grid.reshape((batch, 1, points, 2))
    rows, columns, terms = _taps(op, grid[..., 1], height), _taps(op, grid[..., 0], width), []
    for (row, has_row, down), (column, has_column, across) in product(rows, columns):
        pixels = planes.gather((row * width + column).expand((batch, channels, points)), dim=2)
        terms.append(pixels.where(~(has_row & has_column), 0) * (down * across))  # A weight of 0 would not hide a NaN.
    return [sum(terms[1:], terms[0]).reshape(op.y.shape)]


Decompositions = dict[str, Callable[[Parts], list[Tensor]]]
DECOMPOSITIONS: Decompositions = {
    "nn.softmax": _softmax,
    "nn.layer_norm": _layer_norm,
    "nn.rms_norm": _rms_norm,
    "nn.group_norm": _group_norm,
    "nn.attention": _attention,
    "nn.grid_sample": _grid_sample,
}


def decompose(op: Op, builder: Builder, table: Decompositions = DECOMPOSITIONS) -> list[Value]:
    """Adds the op's parts, and gives the values that stand for its results."""
    results = table[op.name](Parts(op, builder))
    return [new.astype(old.type.scalar).value for new, old in zip(results, op.results, strict=True)]
