"""The `nn-recognize` pass. Each rule starts at the last of an op's parts, and peels the others off one by one.

A norm is first recognised bare, with a gamma of ones. It then takes in the scale and the shift that follow it.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorlab.dialects.nn.decompositions import causal_mask
from tensorlab.dialects.nn.tensors import Parts, Tensor, only_along
from tensorlab.ir import Module
from tensorlab.passes.nn.activations import gelu, silu
from tensorlab.passes.nn.graph import both_ways, data_of, graph_rule, made_by, same, sole, unscaled, unshaped
from tensorlab.rewrite import Log, rewrite_greedily

_NORMS = ("layer_norm", "rms_norm", "group_norm")


def recognize(module: Module, log: Log) -> Module:
    """Replaces the parts of a softmax, a layer, RMS or group norm, GELU, SiLU or attention, by that one op.

    It finds log-softmax too. The one op can give a finite result where its parts overflow or give NaN.
    """
    return rewrite_greedily(module, RULES, log)


def _reduces(y: Tensor, name: str, axis: int | None = None) -> tuple[Tensor | None, int]:
    """What this tensor is a reduction of, and along which axis. `None` if it is no such thing."""
    made = made_by(y, name)
    if made is None or (made.dim is None and made.x.ndim != 1):
        return None, 0
    found = (made.dim or 0) % made.x.ndim
    return (made.x, found) if axis is None or axis % made.x.ndim == found else (None, 0)


def _quotients(op: Parts) -> list[tuple[Tensor, Tensor]]:
    """The ways to read an op as a division."""
    if op.name == "div":
        return list(both_ways(op))
    return [(a, inverse.x) for a, b in both_ways(op) if (inverse := made_by(b, "recip"))]


# Softmax.


def _unshifted(x: Tensor, axis: int) -> Tensor:
    for a, b in both_ways(made_by(x, "sub")):
        source, _ = _reduces(b, "max", axis)
        if same(source, a):
            return a
    return x


@graph_rule("div", "mul")
def _softmax(op: Parts) -> Tensor | None:
    for top, bottom in _quotients(op):
        (summed, axis), powers = _reduces(bottom, "sum"), made_by(top, "exp")
        if powers and summed is not None and summed.shape[axis] and same(summed, top):
            return _unshifted(powers.x, axis).softmax(axis)
    return None


@graph_rule("sub")
def _log_softmax(op: Parts) -> Tensor | None:
    logarithm = made_by(op.b, "log")
    summed, axis = _reduces(logarithm.x, "sum") if logarithm else (None, 0)
    powers = made_by(summed, "exp")
    is_found = powers and powers.x.shape[axis] and same(powers.x, op.a)
    return _unshifted(op.a, axis).softmax(axis, log=True) if is_found else None


# Norms.


def _averaged(y: Tensor) -> Tensor | None:
    """What this tensor is the mean of, along the last axis."""
    if (quotient := made_by(y, "div")) and quotient.b is None:
        x, _ = _reduces(quotient.a, "sum", -1)
        return x if x is not None and x.shape[-1] == quotient.scalar else None
    return _reduces(y, "mean", -1)[0]


def _is_square(square: Tensor | None, x: Tensor) -> bool:
    if power := made_by(square, "pow"):
        return bool(power.scalar == 2) and same(power.a, x)
    return any(same(a, x) and same(b, x) for a, b in both_ways(made_by(square, "mul")))


def _under_root(op: Parts) -> list[tuple[Tensor, Tensor]]:
    """The ways to read an op as `x / sqrt(y)`."""
    found = [(a, root.x) for a, b in _quotients(op) if (root := made_by(b, "sqrt"))]
    for a, b in both_ways(op if op.name == "mul" else None):
        if root := made_by(b, "rsqrt"):
            found.append((a, root.x))
        elif (power := made_by(b, "pow")) and power.scalar == -0.5:
            found.append((a, power.a))
    return found


@graph_rule("div", "mul")
def _norm(op: Parts) -> Tensor | None:
    for x, variance in _under_root(op):
        padded = made_by(variance, "add")
        variance, eps = (padded.a, padded.scalar) if padded and padded.b is None else (variance, 0.0)
        if _is_square(_averaged(variance), x):
            ones = x.full(1, x.shape[-1:])
            for a, b in both_ways(made_by(x, "sub")):
                if same(_averaged(b), a):
                    return a.layer_norm(ones, eps=eps)
            return x.rms_norm(ones, eps=eps)
    return None


def _is_bare(norm: Parts) -> bool:
    ones = made_by(norm.gamma, "full")
    return (norm.gamma is None or bool(ones and ones.value == 1)) and _lacks_shift(norm)


def _lacks_shift(norm: Parts) -> bool:
    return norm.name == "rms_norm" or norm.beta is None


@graph_rule("reshape")
def _group_norm(op: Parts) -> Tensor | None:
    """A bare layer norm of `[batch, groups, rest]`."""
    norm, shape = sole(op.x, "layer_norm"), op.y.shape
    rows = made_by(norm.x, "reshape") if norm and _is_bare(norm) else None
    if not (norm and rows and rows.x.shape == shape and len(shape) > 1 and op.x.ndim == 3):
        return None
    batch, groups, _ = op.x.shape
    is_grouping = batch == shape[0] and groups and shape[1] % groups == 0
    return rows.x.group_norm(groups=groups, eps=norm.eps) if is_grouping else None


def _per_feature(norm: Parts, x: Tensor) -> Tensor | None:
    """This tensor as a vector, if it has an element for each feature of the norm."""
    axis = 1 if norm.name == "group_norm" else norm.x.ndim - 1
    shape = only_along(axis, norm.x.shape)
    return unshaped(x).reshaped((shape[axis],)) if x.shape == shape else None


@graph_rule("mul")
def _norm_scale(op: Parts) -> Any:
    for a, b in both_ways(op):
        norm = sole(a, *_NORMS)
        if norm and _is_bare(norm) and (gamma := _per_feature(norm, b)) is not None:
            return norm.x.apply(norm.name, gamma, **norm.attrs)
    return None


@graph_rule("add")
def _norm_shift(op: Parts) -> Any:
    for a, b in both_ways(op):
        norm = sole(a, "layer_norm", "group_norm")
        if norm and _lacks_shift(norm) and (beta := _per_feature(norm, b)) is not None:
            return norm.x.apply(norm.name, norm.gamma, beta, **norm.attrs)
    return None


# Attention.


def _scores_behind(weights: Tensor) -> Tensor | None:
    """What the weights are the softmax of, through the guard that gives 0 for a row in which all is hidden."""
    guard = sole(weights, "where")
    softmax = sole(guard.x if guard else weights, "softmax")
    if softmax is None or softmax.log or softmax.dim % weights.ndim != weights.ndim - 1:
        return None
    if guard is None:
        return softmax.x
    inner, test = made_by(softmax.x, "where"), made_by(guard.mask, "eq")
    if not (inner and test and guard.scalar == inner.scalar == 0 and test.scalar == -math.inf):
        return None
    source, _ = _reduces(test.a, "max", -1)
    return inner.x if same(source, inner.x) and same(inner.mask, guard.mask) else None


def _attention_parts(scores: Tensor) -> dict[str, Any] | None:
    """For scores to which no bias was added."""
    parts: dict[str, Any] = {}
    shape = scores.shape
    while (hidden := made_by(scores, "where")) and hidden.scalar == -math.inf:
        data, causal = data_of(unshaped(hidden.mask)), causal_mask(*shape[-2:])[0, 0]
        is_causal = hidden.mask.shape[-2:] == shape[-2:] and data is not None and np.size(data) == causal.size
        if is_causal and np.array_equal(np.reshape(data, causal.shape), causal):
            parts["causal"] = True
        else:
            parts["mask"] = parts["mask"] | hidden.mask if "mask" in parts else hidden.mask
        scores = hidden.x
    scores, scale = unscaled(scores)
    if cap := made_by(scores, "tanh"):
        (scores, inverse), parts["softcap"] = unscaled(cap.x), scale
        if scale <= 0:
            return None
        scores, scale = unscaled(scores)
        scale *= 1 if math.isclose(inverse * parts["softcap"], 1) else inverse * parts["softcap"]
    product = made_by(scores, "matmul")
    if product is None or scores.shape != shape:
        return None
    (q, first), (keys, second) = unscaled(product.a), unscaled(product.b)
    scale *= first * second
    is_default = q.shape[-1] and math.isclose(scale, q.shape[-1] ** -0.5, rel_tol=1e-9 if q.dtype == float else 3e-7)
    return {**parts, "q": q, "k": _transposed(keys), "scale": None if is_default else scale}


def _transposed(x: Tensor) -> Tensor:
    """With one permutation at most."""
    axes = [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2]
    while made := made_by(x, "permute"):
        x, axes = made.x, [made.axes[axis] % x.ndim for axis in axes]
    return x if axes == sorted(axes) else x.permute(axes)


@graph_rule("matmul")
def _attention(op: Parts) -> Any:
    scores = _scores_behind(op.a)
    return None if scores is None else attention_on(scores, op.b)


def attention_on(scores: Tensor, v: Tensor) -> Any:
    """`softmax(scores) @ v` as one op, if the scores are a product of queries and keys."""
    if scores.ndim > 4:
        return None
    for unbiased, bias in [(scores, None), *both_ways(made_by(scores, "add"))]:
        parts = _attention_parts(unbiased) if unbiased.shape == scores.shape else None
        if parts and parts["q"].shape[:-2] == parts["k"].shape[:-2] == v.shape[:-2]:
            parts = {name: _lifted(part) for name, part in {**parts, "v": v, "bias": bias}.items()}
            return parts.pop("q").attention(**parts).reshaped((*scores.shape[:-1], v.shape[-1]))
    return None


def _lifted(part: Any) -> Any:
    return part.reshaped((1,) * (4 - part.ndim) + part.shape) if isinstance(part, Tensor) else part


RULES = [_softmax, _log_softmax, _norm, _group_norm, _norm_scale, _norm_shift, gelu, silu, _attention]
