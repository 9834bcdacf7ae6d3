"""The `nn-recognize` pass. Each rule starts at the last of an op's parts, and peels the others off one by one.

A norm is first recognised bare, with a gamma of ones. It then takes in the scale and the shift that follow it.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorlab.dialects.nn.decompositions import Parts, causal_mask
from tensorlab.dialects.nn.tensors import Tensor
from tensorlab.ir import Module
from tensorlab.passes.nn.graph import Graph, both_ways, graph_rule
from tensorlab.rewrite import Log, rewrite_greedily

_NORMS = ("layer_norm", "rms_norm", "group_norm")


def recognize(module: Module, log: Log) -> Module:
    """Replaces the parts of a softmax, a layer, RMS or group norm, or attention, by that one op."""
    rules = [_softmax, _log_softmax, _norm, _group_norm, _norm_scale, _norm_shift, _attention]
    return rewrite_greedily(module, rules, log)


def _reduces(graph: Graph, y: Tensor, name: str, axis: int | None = None) -> tuple[Any, int]:
    """What this tensor is a reduction of, and along which axis. `None` if it is no such thing."""
    made = graph.made_by(y, name)
    if made is None or (made.dim is None and made.x.ndim != 1):
        return None, 0
    found = (made.dim or 0) % made.x.ndim
    return (made.x, found) if axis is None or axis % made.x.ndim == found else (None, 0)


def _quotients(graph: Graph, op: Parts) -> list[tuple[Tensor, Tensor]]:
    """The ways to read an op as a division."""
    if op.op.name == "nn.div":
        return list(both_ways(op))
    return [(a, inverse.x) for a, b in both_ways(op) if (inverse := graph.made_by(b, "recip"))]


# Softmax.


def _unshifted(graph: Graph, x: Tensor, axis: int) -> Tensor:
    for a, b in both_ways(graph.made_by(x, "sub")):
        source, _ = _reduces(graph, b, "max", axis)
        if source is not None and graph.same(source, a):
            return a
    return x


@graph_rule("div", "mul")
def _softmax(graph: Graph, op: Parts) -> Any:
    for top, bottom in _quotients(graph, op):
        (summed, axis), powers = _reduces(graph, bottom, "sum"), graph.made_by(top, "exp")
        if powers and summed is not None and summed.shape[axis] and graph.same(summed, top):
            return _unshifted(graph, powers.x, axis).softmax(axis)
    return None


@graph_rule("sub")
def _log_softmax(graph: Graph, op: Parts) -> Any:
    logarithm = graph.made_by(op.b, "log")
    summed, axis = _reduces(graph, logarithm.x, "sum") if logarithm else (None, 0)
    powers = graph.made_by(summed, "exp")
    is_found = powers and powers.x.shape[axis] and graph.same(powers.x, op.a)
    return _unshifted(graph, op.a, axis).softmax(axis, log=True) if is_found else None


# Norms.


def _averaged(graph: Graph, y: Tensor) -> Any:
    """What this tensor is the mean of, along the last axis."""
    if (quotient := graph.made_by(y, "div")) and quotient.b is None:
        x, _ = _reduces(graph, quotient.a, "sum", -1)
        return x if x is not None and x.shape[-1] == quotient.scalar else None
    return _reduces(graph, y, "mean", -1)[0]


def _is_square(graph: Graph, square: Tensor | None, x: Tensor) -> bool:
    if power := graph.made_by(square, "pow"):
        return bool(power.scalar == 2) and graph.same(power.a, x)
    return any(graph.same(a, x) and graph.same(b, x) for a, b in both_ways(graph.made_by(square, "mul")))


def _under_root(graph: Graph, op: Parts) -> list[tuple[Tensor, Tensor]]:
    """The ways to read an op as `x / sqrt(y)`."""
    found = [(a, root.x) for a, b in _quotients(graph, op) if (root := graph.made_by(b, "sqrt"))]
    for a, b in both_ways(op if op.op.name == "nn.mul" else None):
        if root := graph.made_by(b, "rsqrt"):
            found.append((a, root.x))
        elif (power := graph.made_by(b, "pow")) and power.scalar == -0.5:
            found.append((a, power.a))
    return found


@graph_rule("div", "mul")
def _norm(graph: Graph, op: Parts) -> Any:
    for x, variance in _under_root(graph, op):
        padded = graph.made_by(variance, "add")
        variance, eps = (padded.a, padded.scalar) if padded and padded.b is None else (variance, 0.0)
        if _is_square(graph, _averaged(graph, variance), x):
            ones = x.full(1, x.shape[-1:])
            for a, b in both_ways(graph.made_by(x, "sub")):
                if (source := _averaged(graph, b)) is not None and graph.same(source, a):
                    return a.layer_norm(ones, eps=eps)
            return x.rms_norm(ones, eps=eps)
    return None


def _is_bare(graph: Graph, norm: Parts) -> bool:
    ones = graph.made_by(norm.gamma, "full")
    return (norm.gamma is None or bool(ones and ones.value == 1)) and _lacks_shift(norm)


def _lacks_shift(norm: Parts) -> bool:
    return norm.op.name == "nn.rms_norm" or norm.beta is None


@graph_rule("reshape")
def _group_norm(graph: Graph, op: Parts) -> Any:
    """A bare layer norm of `[batch, groups, rest]`."""
    norm, shape = graph.sole(op.x, "layer_norm"), op.y.shape
    rows = graph.made_by(norm.x, "reshape") if norm and _is_bare(graph, norm) else None
    if not (norm and rows and rows.x.shape == shape and len(shape) > 1 and op.x.ndim == 3):
        return None
    batch, groups, _ = op.x.shape
    is_grouping = batch == shape[0] and groups and shape[1] % groups == 0
    return rows.x.group_norm(groups=groups, eps=norm.eps) if is_grouping else None


def _per_feature(graph: Graph, norm: Parts | None, x: Tensor) -> Tensor | None:
    """This tensor as a vector, if it has an element for each feature of the norm."""
    if norm is None:
        return None
    axis = 1 if norm.op.name == "nn.group_norm" else norm.x.ndim - 1
    shape = tuple(size if at == axis else 1 for at, size in enumerate(norm.x.shape))
    return graph.unshaped(x).reshaped((shape[axis],)) if x.shape == shape else None


@graph_rule("mul")
def _norm_scale(graph: Graph, op: Parts) -> Any:
    for a, b in both_ways(op):
        norm = graph.sole(a, *_NORMS)
        if norm and _is_bare(graph, norm) and (gamma := _per_feature(graph, norm, b)) is not None:
            return norm.x.apply(norm.op.name.removeprefix("nn."), gamma, **norm.attrs)
    return None


@graph_rule("add")
def _norm_shift(graph: Graph, op: Parts) -> Any:
    for a, b in both_ways(op):
        norm = graph.sole(a, "layer_norm", "group_norm")
        if norm and _lacks_shift(norm) and (beta := _per_feature(graph, norm, b)) is not None:
            return norm.x.apply(norm.op.name.removeprefix("nn."), norm.gamma, beta, **norm.attrs)
    return None


# Attention.


def _scores_behind(graph: Graph, weights: Tensor) -> Any:
    """What the weights are the softmax of, through the guard that gives 0 for a row in which all is hidden."""
    guard = graph.sole(weights, "where")
    softmax = graph.sole(guard.x if guard else weights, "softmax")
    if softmax is None or softmax.log or softmax.dim % weights.ndim != weights.ndim - 1:
        return None
    if guard is None:
        return softmax.x
    inner, test = graph.made_by(softmax.x, "where"), graph.made_by(guard.mask, "eq")
    if not (inner and test and guard.scalar == inner.scalar == 0 and test.scalar == -math.inf):
        return None
    source, _ = _reduces(graph, test.a, "max", -1)
    return (
        inner.x if source is not None and graph.same(source, inner.x) and graph.same(inner.mask, guard.mask) else None
    )


def _unscaled(graph: Graph, x: Tensor) -> tuple[Tensor, float]:
    made = graph.made_by(x, "mul", "div")
    if made is None or not made.scalar:
        return x, 1.0
    return made.a, made.scalar if made.op.name == "nn.mul" else 1 / made.scalar


def _attention_parts(graph: Graph, scores: Tensor) -> dict[str, Any] | None:
    """For scores to which no bias was added."""
    parts: dict[str, Any] = {}
    shape = scores.shape
    while (hidden := graph.made_by(scores, "where")) and hidden.scalar == -math.inf:
        data, causal = graph.data(graph.unshaped(hidden.mask)), causal_mask(*shape[-2:])[0, 0]
        is_causal = hidden.mask.shape[-2:] == shape[-2:] and data is not None and np.size(data) == causal.size
        if is_causal and np.array_equal(np.reshape(data, causal.shape), causal):
            parts["causal"] = True
        else:
            parts["mask"] = parts["mask"] | hidden.mask if "mask" in parts else hidden.mask
        scores = hidden.x
    scores, scale = _unscaled(graph, scores)
    if cap := graph.made_by(scores, "tanh"):
        (scores, inverse), parts["softcap"] = _unscaled(graph, cap.x), scale
        if scale <= 0:
            return None
        scores, scale = _unscaled(graph, scores)
        scale *= 1 if math.isclose(inverse * parts["softcap"], 1) else inverse * parts["softcap"]
    product = graph.made_by(scores, "matmul")
    if product is None or scores.shape != shape:
        return None
    swap, order = graph.made_by(product.b, "permute"), (*range(scores.ndim - 2), scores.ndim - 1, scores.ndim - 2)
    is_default = product.a.shape[-1] and math.isclose(scale, product.a.shape[-1] ** -0.5)
    k = swap.x if swap and swap.axes == order else product.b.mT
    return {**parts, "q": product.a, "k": k, "scale": None if is_default else scale}


@graph_rule("matmul")
def _attention(graph: Graph, op: Parts) -> Any:
    scores = _scores_behind(graph, op.a) if op.a.ndim <= 4 else None
    if scores is None:
        return None
    for unbiased, bias in [(scores, None), *both_ways(graph.made_by(scores, "add"))]:
        parts = _attention_parts(graph, unbiased) if unbiased.shape == scores.shape else None
        if parts and parts["q"].shape[:-2] == parts["k"].shape[:-2] == op.b.shape[:-2]:
            parts = {name: _lifted(part) for name, part in {**parts, "v": op.b, "bias": bias}.items()}
            return parts.pop("q").attention(**parts).reshaped(op.y.shape)
    return None


def _lifted(part: Any) -> Any:
    return part.reshaped((1,) * (4 - part.ndim) + part.shape) if isinstance(part, Tensor) else part
