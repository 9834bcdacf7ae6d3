"""Putting together again the layers that an exporter has spelled out."""

from __future__ import annotations

from tensorlab.dialects.nn.tensors import Parts, Tensor, only_along
from tensorlab.ir import Module
from tensorlab.passes.nn import recognition
from tensorlab.passes.nn.graph import both_ways, graph_rule, made_by, sole, unshaped
from tensorlab.rewrite import Log, rewrite_greedily


def tidied(module: Module) -> Module:
    return rewrite_greedily(module, [*recognition.RULES, _linear_bias, _safe_softmax, _batched_transpose], Log())


@graph_rule("add")
def _linear_bias(op: Parts) -> Tensor | None:
    for a, b in both_ways(op):
        linear = sole(a, "linear")
        is_vector = unshaped(b).ndim == 1 and b.shape == only_along(a.ndim - 1, a.shape)
        if linear and linear.bias is None and is_vector:
            return linear.x.linear(linear.w, unshaped(b))
    return None


@graph_rule("matmul")
def _safe_softmax(op: Parts) -> Tensor | None:
    """PyTorch zeroes the NaNs of a row in which all is hidden. `nn.attention` gives zeros there by itself."""
    guard = sole(op.a, "where")
    test = made_by(guard.mask, "is_nan") if guard and guard.scalar == 0 else None
    if guard and test and test.x.value is guard.x.value and (softmax := made_by(guard.x, "softmax")):
        is_last = not softmax.log and softmax.dim in (-1, op.a.ndim - 1)
        return recognition.attention_on(softmax.x, op.b) if is_last else None
    return None


@graph_rule("reshape")
def _batched_transpose(op: Parts) -> Tensor | None:
    """PyTorch merges the batch's axes to transpose the keys."""
    swap = sole(op.x, "permute")
    x = unshaped(swap.x) if swap and swap.axes == (0, 2, 1) else None
    if swap and x is not None and x.ndim > 3 and x.shape[-2:] == swap.x.shape[-2:]:
        return x.mT if op.y.shape == x.shape[:-2] + op.x.shape[-2:] else None
    return None
