"""The backward rules of the backward ops, which let a gradient be differentiated again.

Each of those ops is linear in its g, and the transpose of that is the forward op. `h` is the gradient that arrives.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import compress

from tensorlab.autodiff.graphs.rules import Forward, Gradients, Rule, summed_to, with_size
from tensorlab.dialects.nn.backward import forward_of, wanted
from tensorlab.dialects.nn.decompositions import Decompositions
from tensorlab.dialects.nn.tensors import Parts, Tensor, only_along


def _forward_again(op: Forward, h: Tensor) -> Gradients:
    return [None, h.apply(forward_of(op.name), **op.attrs)]


def _avg_pool(op: Forward, h: Tensor) -> Gradients:
    """g may have last windows that hold only padding, and their mean is 0."""
    y = h.avg_pool(**op.attrs)
    for axis, size in enumerate(op.g.shape):
        y = with_size(y, axis, size)
    return [None, y]


def _max_pool(op: Forward, h: Tensor) -> Gradients:
    """A window of nothing but padding has the index -1."""
    planes, places = (each.reshape((*each.shape[:2], math.prod(each.shape[2:]))) for each in (h, op.indices))
    return [None, planes.gather(places.where(places < 0, 0), 2).where(places < 0, 0).reshape(op.g.shape)]


def _gelu_curvature(op: Forward, x: Tensor) -> Tensor:
    if not op.approximate:
        return (x * x * -0.5).exp() * (2 - x * x) / math.sqrt(2 * math.pi)
    gain, cubic = math.sqrt(2 / math.pi), 0.044715
    t, slope = ((x * x * cubic + 1) * x * gain).tanh(), (x * x * (3 * cubic) + 1) * gain
    return (1 - t * t) * (slope + x * x * (3 * cubic * gain) - x * t * slope * slope)


def _silu_curvature(op: Forward, x: Tensor) -> Tensor:
    t = (x / 2).tanh()
    return (1 - t * t) * (2 - x * t) / 4


def _elu_curvature(op: Forward, x: Tensor) -> Tensor:
    below: Tensor = (x / op.alpha).exp() / op.alpha if op.continuous else x.exp() * op.alpha
    return below.where(x > 0, 0)


def _activation(curvature: Callable[[Forward, Tensor], Tensor] | None) -> Rule:
    return lambda op, h: [
        None if curvature is None else h * op.g * curvature(op, op.x),
        op.x.apply(op.name, h, **op.attrs),
    ]


_RULES: dict[str, Rule] = {
    "linear_backward_x": lambda op, h: [h.linear_backward_weight(op.g), h.linear(op.w)],
    "linear_backward_weight": lambda op, h: [h.linear_backward_x(op.g), op.x.linear(h)],
    "linear_backward_bias": lambda op, h: h.expand(op.g.shape),
    "conv_backward_x": lambda op, h: [None, h.conv_backward_weight(op.w, op.g, **op.attrs), h.conv(op.w, **op.attrs)],
    "conv_backward_weight": lambda op, h: [op.x.conv_backward_x(h, op.g, **op.attrs), None, op.x.conv(h, **op.attrs)],
    "conv_backward_bias": lambda op, h: [None, None, _along(h, 1, op.g).expand(op.g.shape)],
    "embedding_backward": lambda op, h: [None, h.embedding(op.indices)],
    "avg_pool_backward": _avg_pool,
    "adaptive_avg_pool_backward": _forward_again,
    "interpolate_backward": _forward_again,
    "max_pool_backward": _max_pool,
    "gelu_backward": _activation(_gelu_curvature),
    "silu_backward": _activation(_silu_curvature),
    "elu_backward": _activation(_elu_curvature),
    "leaky_relu_backward": _activation(None),
}
RULES = {f"nn.{name}": rule for name, rule in _RULES.items()}

# The others are differentiated through their parts.


def _along(vector: Tensor, axis: int, like: Tensor) -> Tensor:
    return vector.reshaped(tuple(vector.type.size if at == axis else 1 for at in range(like.ndim)))


def _summed_along(x: Tensor, axis: int) -> Tensor:
    return summed_to(x, only_along(axis, x.shape)).reshaped((x.shape[axis],))


def _softmax_parts(op: Parts) -> list[Tensor]:
    y, g = op.widened("working", "g")
    return [g - y.exp() * g.sum(op.dim) if op.log else y * (g - (g * y).sum(op.dim))]


def _norm_parts(op: Parts) -> list[Tensor]:
    x, gamma, g, rstd = op.widened("x", "gamma", "g", "rstd")
    is_centred, is_grouped = op.name != "rms_norm_backward", op.name == "group_norm_backward"
    axis, rows = 1 if is_grouped else x.ndim - 1, x.shape
    if is_grouped:
        rows = (*rstd.shape, math.prod(x.shape[1:]) // op.groups)
    rstd, unit = rstd.reshaped((*rows[:-1], 1)), x.reshaped(rows)
    unit = (unit - op.mean.astype(x.dtype).reshaped(rstd.shape) if is_centred else unit) * rstd
    scaled = (g if gamma is None else g * _along(gamma, axis, g)).reshaped(rows)
    dx = ((scaled - scaled.mean(-1) if is_centred else scaled) - unit * (scaled * unit).mean(-1)) * rstd
    gradients = dx.reshaped(x.shape), _summed_along(g * unit.reshaped(x.shape), axis), _summed_along(g, axis)
    return list(compress(gradients, wanted(op.op)))


def _prelu_parts(op: Parts) -> list[Tensor]:
    x, g, alpha = op.widened("x", "g", "alpha")
    slopes = _along(alpha, 1, x)
    gradients = g.where(x <= 0, g * slopes), summed_to((g * x).where(x >= 0, 0), slopes.shape).reshaped(alpha.shape)
    return list(compress(gradients, wanted(op.op)))


PARTS: Decompositions = {
    "nn.softmax_backward": _softmax_parts,
    "nn.layer_norm_backward": _norm_parts,
    "nn.rms_norm_backward": _norm_parts,
    "nn.group_norm_backward": _norm_parts,
    "nn.prelu_backward": _prelu_parts,
}
