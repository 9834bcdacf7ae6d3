"""Activations, products, norms and attention."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlab.frontends.networks import layers
from tensorlab.frontends.networks.staged import Staged, concatenate, where
from tensorlab.frontends.onnx.files import dtype_of
from tensorlab.frontends.onnx.table import OPS, Node, row
from tensorlab.ir import UnsupportedError


def _short(number: float) -> float:
    """Attributes are `float32`, in which 0.01 is 0.009999999776."""
    return float(str(np.float32(number)))


OPS.update(
    Relu=lambda node, x: layers.relu(x),
    LeakyRelu=lambda node, x, alpha: x.leaky_relu(_short(alpha)),
    Elu=lambda node, x, alpha: x.elu(_short(alpha)),
    Celu=lambda node, x, alpha: x.elu(_short(alpha), continuous=True),
    Selu=lambda node, x, alpha, gamma: x.elu(_short(alpha)) * gamma,
    Gelu=lambda node, x, approximate: x.gelu(approximate=approximate == "tanh"),
    Swish=lambda node, x, alpha: x.silu() if alpha == 1 else NotImplemented,
    Sigmoid=lambda node, x: layers.sigmoid(x),
    Softplus=lambda node, x: layers.softplus(x),
    MatMul=lambda node, a, b: layers.matmul(a, b),
)


@row("PRelu")
def _prelu(node: Node, x: Staged, slope: Staged) -> Staged:
    is_per_channel = x.ndim > 1 and slope.with_rank(x.ndim).shape == (1, x.shape[1]) + (1,) * (x.ndim - 2)
    if x.is_float and (slope.size == 1 or is_per_channel):
        return x.apply("prelu", slope.reshape([-1]))
    return where(x < 0, x * slope, x)


@row("Softmax", "LogSoftmax")
def _softmax(node: Node, x: Staged, axis: int) -> Staged:
    """Before opset 13, it is over all the axes from this one on."""
    rows, axis = (x, axis) if node.opset >= 13 or not x.size else (x.reshape([*x.shape[: x.axis(axis)], -1]), -1)
    y: Staged = rows.softmax(axis, log=node.op_type == "LogSoftmax") if x.size else x
    return y.reshape(x.shape)


@row("Dropout")
def _dropout(node: Node, x: Staged, ratio: Any = 0.5, training_mode: Any = None, seed: int = 0) -> tuple[Staged, ...]:
    is_training = training_mode is not None and training_mode.known("the training mode").any()
    if is_training and (ratio is None or node.known(ratio, "the ratio").any()):
        raise UnsupportedError("it drops elements at random. Export the model after model.eval().")
    return x, node.graph.full(x.shape, 1, bool if node.opset >= 10 else x.dtype)


@row("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Multinomial")
def _random(node: Node, *inputs: Any, **attributes: Any) -> Staged:
    raise UnsupportedError("it draws random numbers. Export the model with those as an input.")


@row("Gemm")
def _gemm(
    node: Node, a: Staged, b: Staged, c: Staged | None = None, *, alpha: float, beta: float, transA: int, transB: int
) -> Staged:
    a, b, c = a.mT if transA else a, b.mT if transB else b, c if beta else None
    if alpha == beta == 1:
        return layers.linear(a, b, c)
    y = layers.matmul(a, b) * alpha
    return (y if c is None else y + c * beta).astype(a.dtype)


@row("BatchNormalization")
def _batch_norm(
    node: Node, x: Staged, *weights: Staged, epsilon: float, momentum: float, training_mode: int = 0
) -> tuple[Staged, ...]:
    gamma, beta, mean, variance = weights
    if not training_mode:
        return (layers.batch_norm(x, gamma, beta, mean, variance, _short(epsilon)),)
    seen = [each.reshape([-1]) for each in layers.moments(x, [0, *range(2, x.ndim)])]
    pairs = zip((mean, variance), seen, strict=True)
    running = [(old * momentum + new * (1 - momentum)).astype(old.dtype) for old, new in pairs]
    return layers.batch_norm(x, gamma, beta, seen[0], seen[1], _short(epsilon)), *running


@row("LayerNormalization")
def _layer_norm(
    node: Node, x: Staged, gamma: Staged, beta: Staged | None = None, *, axis: int, epsilon: float, stash_type: int
) -> tuple[Staged, ...]:
    y, *statistics = layers.normalise("layer_norm", x, axis, gamma, beta, _short(epsilon))
    return y, *(each.astype(dtype_of(stash_type)) for each in statistics)


@row("RMSNormalization")
def _rms_norm(node: Node, x: Staged, gamma: Staged, axis: int, epsilon: float, stash_type: int) -> Staged:
    return layers.normalise("rms_norm", x, axis, gamma, None, _short(epsilon))[0].astype(gamma.dtype)


@row("InstanceNormalization")
def _instance_norm(node: Node, x: Staged, gamma: Staged, beta: Staged, epsilon: float) -> Any:
    return x.group_norm(gamma, beta, groups=gamma.size, eps=_short(epsilon))


@row("GroupNormalization")
def _group_norm(node: Node, x: Staged, *weights: Staged, epsilon: float, num_groups: int, stash_type: int = 1) -> Any:
    """Before opset 21, the scale and the shift are for each group."""
    if node.opset < 21 and x.ndim > 1 and num_groups > 0:
        weights = tuple(each[:, None].expand([each.size, x.shape[1] // each.size]).reshape([-1]) for each in weights)
    return x.group_norm(*weights, groups=num_groups, eps=_short(epsilon))


@row("Attention")
def _attention(
    node: Node,
    q: Staged,
    k: Staged,
    v: Staged,
    mask: Staged | None = None,
    past_key: Staged | None = None,
    past_value: Staged | None = None,
    lengths: Staged | None = None,
    *,
    is_causal: int,
    softcap: float,
    scale: float | None = None,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
) -> Any:
    """Its function body has the forms that `nn.attention` lacks."""
    is_packed, past = q.ndim == 3, 0 if past_key is None else past_key.shape[-2]
    if node.outputs > 3 or lengths is not None or (is_packed and min(q_num_heads, kv_num_heads) < 1):
        return NotImplemented
    if is_packed:
        q, k, v = map(layers.split_heads, (q, k, v), (q_num_heads, kv_num_heads, kv_num_heads))
    if past_key is not None and past_value is not None:
        k, v = concatenate([past_key, k], 2), concatenate([past_value, v], 2)
    if mask is not None and (not mask.ndim or mask.shape[-1] != k.shape[2] or mask.dtype.kind in "iu"):
        return NotImplemented
    if is_causal and past:
        visible = node.graph.constant(np.tri(q.shape[2], k.shape[2], past, dtype=bool))
        mask = visible if mask is None else mask & visible if mask.dtype == bool else where(visible, mask, -np.inf)
    y = layers.attention(q, k, v, mask, bool(is_causal and not past), scale=scale, softcap=softcap or None)
    return layers.join_heads(y) if is_packed else y, k, v
