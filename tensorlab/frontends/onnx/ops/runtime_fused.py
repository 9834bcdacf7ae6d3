"""The fused layers that ONNX Runtime's optimiser writes, in the domain `com.microsoft`.

They have no schemas in `onnx`, so each row has its own defaults.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlab.frontends.networks.indexing import scatter, take
from tensorlab.frontends.networks.layers import attention, join_heads, linear, matmul, normalise, sigmoid, split_heads
from tensorlab.frontends.networks.staged import Staged, concatenate, where
from tensorlab.frontends.networks.windows import pad
from tensorlab.frontends.onnx.table import OPS, Node, require_rank, row
from tensorlab.ir import UnsupportedError, require

_HIDDEN = -10000.0
"""What is added to the score of a key that is padding."""


def _plus(x: Staged, bias: Staged | None) -> Staged:
    return x if bias is None else x + bias


OPS["com.microsoft.Gelu"] = lambda node, x: node.call("Gelu", x)
OPS["com.microsoft.BiasGelu"] = lambda node, x, bias: node.call("Gelu", x + bias)
OPS["com.microsoft.FastGelu"] = lambda node, x, bias=None: node.call("Gelu", _plus(x, bias), approximate="tanh")
OPS["com.microsoft.QuickGelu"] = lambda node, x, alpha=1.702: x.silu() if alpha == 1 else x * sigmoid(x * alpha)


@row("com.microsoft.FusedMatMul")
def _fused_product(node: Node, a: Staged, b: Staged, *, alpha: float = 1, **switches: int) -> Staged:
    if switches.get("transBatchA") or switches.get("transBatchB"):
        raise UnsupportedError("it transposes a batch dimension, which is not supported.")
    return matmul(a.mT if switches.get("transA") else a, b.mT if switches.get("transB") else b) * alpha


# Norms.


@row("SimplifiedLayerNormalization")
def _rms_norm(
    node: Node, x: Staged, gamma: Staged, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Any:
    return node.call("RMSNormalization", x, gamma, axis=axis, epsilon=epsilon)


@row("com.microsoft.SkipLayerNormalization")
def _skip_layer_norm(
    node: Node, x: Staged, skip: Staged, gamma: Staged, beta: Any = None, bias: Any = None, *, epsilon: float = 1e-12
) -> tuple[Staged, ...]:
    total = _plus(x, bias) + skip
    return *normalise("layer_norm", total, -1, gamma, beta, epsilon), total


@row("com.microsoft.SkipSimplifiedLayerNormalization")
def _skip_rms_norm(
    node: Node, x: Staged, skip: Staged, gamma: Staged, bias: Staged | None = None, *, epsilon: float = 1e-12
) -> tuple[Staged, ...]:
    total = _plus(x, bias) + skip
    y, rstd = normalise("rms_norm", total, -1, gamma, None, epsilon)
    return y, x.graph.full(rstd.shape, 0, rstd.dtype), rstd, total


@row("com.microsoft.EmbedLayerNormalization")
def _embed(
    node: Node,
    ids: Staged,
    segments: Staged | None,
    by_id: Staged,
    by_place: Staged,
    by_segment: Staged,
    gamma: Staged,
    beta: Staged,
    mask: Staged | None = None,
    places: Staged | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> tuple[Staged, ...]:
    """Gives the normalised sum of the embeddings, the length of each sequence, and the sum."""
    total = take(by_id, ids, 0) + (by_place[: ids.shape[1]] if places is None else take(by_place, places, 0))
    total = total if segments is None else total + take(by_segment, segments, 0)
    lengths = ids.graph.full(ids.shape[:1], 0, np.int32) if mask is None else mask.reduce("sum", [1])
    return normalise("layer_norm", total, -1, gamma, beta, epsilon)[0], lengths, total


# Attention.


def _parts(x: Staged, sizes: list[int], axis: int = -1) -> list[Staged]:
    return [x.narrow(axis, end - size, end) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]


def _attend(
    q: Staged,
    k: Staged,
    v: Staged,
    padding: Staged | None,
    bias: Staged | None,
    *,
    unidirectional: int = 0,
    scale: float = 0,
    mask_filter_value: float = _HIDDEN,
    **others: Any,
) -> Staged:
    """The padding is the number of keys in each sequence, or a mask that is 0 where a key is hidden."""
    if unknown := [name for name, value in others.items() if value]:
        raise UnsupportedError(f"its attribute {unknown[0]!r} is not supported.")
    graph, queries, keys = q.graph, q.shape[2], k.shape[2]
    if padding is not None:
        if padding.ndim > 3 or padding.shape[0] != q.shape[0]:
            raise UnsupportedError(f"a mask of shape {list(padding.shape)} is not supported.")
        seen = padding[:, None] > np.arange(keys) if padding.ndim == 1 else padding > 0
        hidden = where(seen.reshape([q.shape[0], 1, -1, keys]), graph.constant(0, q.dtype), mask_filter_value)
        bias = _plus(hidden, bias)
    if unidirectional:
        earlier = graph.constant(np.tri(queries, keys, keys - queries, dtype=bool))
        bias = earlier if bias is None else where(earlier, bias, -np.inf)
    return join_heads(attention(q, k, v, bias, scale=scale or None))


@row("com.microsoft.Attention")
def _self_attention(
    node: Node,
    x: Staged,
    w: Staged,
    bias: Staged | None = None,
    padding: Staged | None = None,
    past: Staged | None = None,
    scores: Staged | None = None,
    *,
    num_heads: int,
    qkv_hidden_sizes: list[int] | None = None,
    **options: Any,
) -> tuple[Staged, ...]:
    sizes = qkv_hidden_sizes or [w.shape[1] // 3] * 3
    q, k, v = (split_heads(each, num_heads) for each in _parts(linear(x, w, bias), sizes))
    k, v = (k, v) if past is None else (concatenate([past[0], k], 2), concatenate([past[1], v], 2))
    y = _attend(q, k, v, padding, scores, **options)
    return (y, concatenate([k[None], v[None]])) if node.outputs > 1 else (y,)


@row("com.microsoft.MultiHeadAttention")
def _multi_head_attention(
    node: Node,
    q: Staged,
    k: Staged | None = None,
    v: Staged | None = None,
    bias: Staged | None = None,
    padding: Staged | None = None,
    scores: Staged | None = None,
    past_k: Any = None,
    past_v: Any = None,
    *,
    num_heads: int,
    **options: Any,
) -> tuple[Staged, ...]:
    if k is None or v is None:
        raise UnsupportedError("its form with packed operands is not supported.")
    q, k, v = (split_heads(each, num_heads) if bias is None else each for each in (q, k, v))
    if bias is not None:  # Keys and values that already have heads also have their bias.
        biases = _parts(bias, [q.shape[2], q.shape[2], bias.size - 2 * q.shape[2]])
        q, k, v = (x if x.ndim == 4 else split_heads(x + b, num_heads) for x, b in zip((q, k, v), biases, strict=True))
    k, v = (k, v) if past_k is None else (concatenate([past_k, k], 2), concatenate([past_v, v], 2))
    return _attend(q, k, v, padding, scores, **options), k, v


@row("com.microsoft.RotaryEmbedding")
def _rotate(
    node: Node,
    x: Staged,
    places: Staged,
    cos: Staged,
    sin: Staged,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1,
) -> Any:
    """One place stands for the first of a run."""
    require_rank(2, cos=cos, sin=sin)
    require(x.ndim in (3, 4), f"it needs an input of the rank 3 or 4, not {x.ndim}.")
    places = places.reshape([1, 1]) + np.arange(x.shape[-2]) if places.size == 1 else places
    heads = x.shape[1] if x.ndim == 4 else num_heads or x.shape[2] // (2 * cos.shape[1])
    options = {"interleaved": interleaved, "num_heads": heads, "rotary_embedding_dim": 2 * cos.shape[1]}
    places = places.astype(np.int64).expand([x.shape[0], x.shape[-2]])
    return node.call("RotaryEmbedding", x, cos, sin, places, **options)


@row("com.microsoft.GroupQueryAttention")
def _grouped_attention(
    node: Node,
    q: Staged,
    k: Any,
    v: Any,
    past_k: Staged | None,
    past_v: Staged | None,
    last: Staged,
    total: Any,
    cos: Any = None,
    sin: Any = None,
    *others: Staged | None,
    num_heads: int,
    kv_num_heads: int,
    scale: float = 0,
    softcap: float = 0,
    local_window_size: int = -1,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
) -> tuple[Staged, ...]:
    """`last` is the place of each sequence's last key. The new keys end there, or in a first prompt begin at 0."""
    if any(each is not None for each in others):
        raise UnsupportedError("its inputs after the tables of sines are not supported.")
    require_rank(3, query=q)
    counts, total, length = [num_heads, kv_num_heads, kv_num_heads], node.number(total, "the total length"), q.shape[1]
    q, k, v = _parts(split_heads(q, sum(counts)), counts, 1) if k is None else map(split_heads, (q, k, v), counts)
    last = last.reshape([-1, 1, 1, 1])
    places = (q.graph.constant(0) if length == total else last + 1 - length) + np.arange(length).reshape(1, 1, -1, 1)
    if do_rotary:
        q, k = (_rotate(node, x, places[:, 0, :, 0], cos, sin, interleaved=rotary_interleaved) for x in (q, k))

    def cached(past: Staged | None, new: Staged) -> Staged:
        past = new[:, :, :0] if past is None else past
        require_rank(4, past=past)
        if length == total >= past.shape[2]:
            return new
        return scatter(pad(past, [(0, max(total - past.shape[2], 0)), (0, 0)]), places.expand(new.shape), new, 2)

    k, v = cached(past_k, k), cached(past_v, v)
    ages = places - np.arange(k.shape[2])
    seen = (ages >= 0) & (last >= np.arange(k.shape[2]))
    seen = seen & (ages < local_window_size) if local_window_size > 0 else seen
    return join_heads(attention(q, k, v, seen, scale=scale or None, softcap=softcap or None)), k, v
