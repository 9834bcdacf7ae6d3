"""The `nn-fold-chains` pass: a layer takes in the linear op that follows it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorlab.dialects._scalars.row import Term
from tensorlab.dialects.nn.products import Window, windows
from tensorlab.dialects.nn.tensors import Parts, Tensor, only_along
from tensorlab.ir import Module
from tensorlab.passes.nn.graph import both_ways, data_of, graph_rule, sole, unshaped
from tensorlab.rewrite import Log, rewrite_greedily


def fold_chains(module: Module, log: Log) -> Module:
    """Merges linear layers or convolutions in a row, and folds a scale or a shift for each channel into their weights.

    It does so only where that takes fewer multiplications. Constant weights are merged at once, so only the new layer
    counts. Other weights are merged by ops in the graph, and those count too.

    Convolutions with groups are not merged.
    """
    return rewrite_greedily(module, [_merge_linear, _merge_conv, _fold_scale, _fold_shift], log)


class _Weights:
    """Some tensors: as NumPy arrays if all are constants. Both kinds have the operators that merging needs."""

    def __init__(self, *tensors: Term) -> None:
        self.dtype = next(each.dtype for each in tensors if each is not None)
        data = [data_of(unshaped(each)) if isinstance(each, Tensor) else each for each in tensors]
        self.are_known = all((each is None) == (array is None) for each, array in zip(tensors, data, strict=True))
        self._pairs = list(zip(tensors, data, strict=True))

    @property
    def items(self) -> list[Term]:
        """Constants are copied in 64 bits, so this is asked only once merging is seen to pay."""
        if not self.are_known:
            return [each for each, _ in self._pairs]
        return [None if each is None else np.asarray(array, float).reshape(each.shape) for each, array in self._pairs]

    def pays(self, before: int, after: int, merging: int) -> bool:
        return after + (0 if self.are_known else merging) < before

    def layer(self, name: str, x: Tensor, *weights: Term, **attrs: Any) -> Tensor:
        rounded = (each.astype(self.dtype) if isinstance(each, np.ndarray) else each for each in weights)
        layer: Tensor = x.apply(name, *rounded, **attrs)
        return layer


def _plus(a: Term, b: Term) -> Term:
    return b if a is None else a if b is None else a + b


@graph_rule("linear")
def _merge_linear(second: Parts) -> Tensor | None:
    if (first := sole(second.x, "linear")) is None:
        return None
    (taken, middle), made, rows = first.w.shape, second.w.shape[1], math.prod(first.x.shape[:-1])
    weights = _Weights(first.w, first.bias, second.w, second.bias)
    if not weights.pays(rows * middle * (taken + made), rows * taken * made, taken * middle * made):
        return None
    w1, b1, w2, b2 = weights.items
    carried = None if b1 is None else (b1.reshape((1, middle)) @ w2).reshape((made,))
    return weights.layer("linear", first.x, w1 @ w2, _plus(carried, b2))


@graph_rule("conv")
def _merge_conv(second: Parts) -> Tensor | None:
    first = sole(second.x, "conv")
    if first is None or (first.groups, second.groups) != (1, 1):
        return None
    inner, outer = (windows(each.op, each.w.shape[2:]) for each in (first, second))
    # Zeros around the middle tensor are zeros around x only if the first layer maps each zero to one zero.
    keeps_zeros = first.bias is None and all(each[:3] == (1, 1, 0) for each in inner)
    if any(each.padding for each in outer) and not keeps_zeros:
        return None
    kernel = [a.reach + (b.reach - 1) * a.stride for a, b in zip(inner, outer, strict=True)]
    (middle, taken, *_), made = first.w.shape, second.w.shape[0]
    before = first.y.type.size * math.prod(first.w.shape[1:]) + second.y.type.size * math.prod(second.w.shape[1:])
    weights = _Weights(first.w, first.bias, second.w, second.bias)
    merging = second.w.type.size * math.prod(first.w.shape[1:])
    if not weights.pays(before, second.y.type.size * taken * math.prod(kernel), merging):
        return None
    w1, b1, w2, b2 = weights.items
    carried = None
    if b1 is not None:
        taps = w2.reshape((made, middle, math.prod(w2.shape[2:])))
        carried = (b1.reshape((1, 1, middle)) @ taps).sum(2).reshape((made,))
    stride = [a.stride * b.stride for a, b in zip(inner, outer, strict=True)]
    padding = [a.padding + b.padding for a, b in zip(inner, outer, strict=True)]
    merged = _composed(w1, w2, inner, outer, kernel)
    return weights.layer("conv", first.x, merged, _plus(carried, b2), stride=stride, padding=padding)


def _composed(w1: Term, w2: Term, inner: list[Window], outer: list[Window], kernel: list[int]) -> Term:
    """Each tap of the second kernel adds a copy of the first, which is what a transposed convolution does."""
    steps = [a.stride * b.dilation for a, b in zip(inner, outer, strict=True)]
    if isinstance(w1, Tensor):
        return w2.conv_transpose(w1, stride=steps, dilation=[each.dilation for each in inner])
    merged = np.zeros((w2.shape[0], w1.shape[1], *kernel))
    for tap in np.ndindex(w2.shape[2:]):
        spans = [slice(at * by, at * by + a.reach, a.dilation) for at, by, a in zip(tap, steps, inner, strict=True)]
        merged[:, :, *spans] += np.tensordot(w2[:, :, *tap], w1, 1)
    return merged


def _layer_and_channels(op: Parts) -> tuple[Parts | None, Term]:
    """A layer that a binary op follows, and its other operand as a vector with an element for each channel."""
    for a, b in [(op.a, None)] if op.b is None else both_ways(op):
        if layer := sole(a, "linear", "conv"):
            axis = 1 if layer.name == "conv" else a.ndim - 1
            if b is None:
                return layer, np.full(a.shape[axis], op.scalar, a.dtype)
            if b.shape == only_along(axis, a.shape):
                return layer, unshaped(b)
    return None, None


@graph_rule("mul", "div")
def _fold_scale(op: Parts) -> Tensor | None:
    layer, scale = _layer_and_channels(op)
    if layer is None:
        return None
    weights = _Weights(layer.w, layer.bias, scale)
    if not weights.pays(op.y.type.size, 0, layer.w.type.size):
        return None
    w, bias, scale = weights.items
    scale = _flat(scale)
    with np.errstate(all="ignore"):
        scale = scale if op.name == "mul" else 1 / scale
        w = w * (scale if layer.name == "linear" else scale.reshape((len(scale), *[1] * (w.ndim - 1))))
        bias = None if bias is None else bias * scale
    if weights.are_known and not np.isfinite(w.astype(weights.dtype)).all():
        return None
    return weights.layer(layer.name, layer.x, w, bias, **layer.attrs)


@graph_rule("add", "sub")
def _fold_shift(op: Parts) -> Tensor | None:
    layer, shift = _layer_and_channels(op)
    if layer is None:
        return None
    weights = _Weights(layer.bias, shift)
    bias, shift = weights.items
    bias = _plus(bias, _flat(shift) if op.name == "add" else -_flat(shift))
    return weights.layer(layer.name, layer.x, layer.w, bias, **layer.attrs)


def _flat(x: Term) -> Term:
    return x if x.ndim == 1 else x.reshape((math.prod(x.shape),))
