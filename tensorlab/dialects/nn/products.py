"""Sums of products: matrix products, linear layers, convolutions and attention."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from tensorlab.dialects.nn.attributes import INT, INTEGERS, SCALAR, SWITCH
from tensorlab.dialects.nn.checks import (
    at_least,
    axis_of,
    broadcast,
    has_layout,
    has_shape,
    per_axis,
    same_dtype,
    spelled,
    stretches_to,
)
from tensorlab.dialects.nn.dialect import FLOAT, IMAGES, MATRIX, NUMERIC, VECTOR, nn_op, tensor
from tensorlab.ir import Op, TensorType, require

_contraction = partial(nn_op, traits="pure contraction")
_SLIDING = {"stride": (INTEGERS, 1), "padding": (INTEGERS, 0), "dilation": (INTEGERS, 1)}
_CONV_ATTRS, _CONV_OPERANDS = {**_SLIDING, "groups": (INT, 1)}, {"x": FLOAT, "w": FLOAT, "bias?": VECTOR}
DEFORM_OPERANDS = {"x": IMAGES, "offset": IMAGES, "w": IMAGES, "mask?": IMAGES, "bias?": VECTOR}


class Window(NamedTuple):
    """How a kernel slides along one spatial axis."""

    kernel: int
    stride: int
    padding: int
    dilation: int

    @property
    def reach(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    def count(self, size: int, rounds_up: bool = False) -> int:
        """How many places it takes on an axis of this size."""
        room = size + 2 * self.padding - self.reach + (self.stride - 1) * rounds_up
        padded = f"{size + 2 * self.padding} with padding" if self.padding else size
        require(room >= 0, f"has a kernel that spans {self.reach}, over a dimension of only {padded}.")
        return room // self.stride + 1


def windows(op: Op, kernel: tuple[int, ...]) -> list[Window]:
    """A pool's stride is its kernel, unless it has another."""
    count = len(kernel)
    require(min(kernel) > 0, f"has an empty kernel, of shape {spelled(kernel)}.")
    stride = kernel if op["stride"] is None else per_axis(op, "stride", count)
    dilation = per_axis(op, "dilation", count) if "dilation" in op.decl.attrs else (1,) * count
    return list(map(Window, kernel, stride, per_axis(op, "padding", count, 0), dilation))


@_contraction("matmul", {"a": NUMERIC, "b": NUMERIC})
def _matmul(op: Op, a: TensorType, b: TensorType) -> TensorType:
    """The matrix product. Batch dimensions broadcast."""
    same_dtype(a=a, b=b)
    has_layout("a", a, "[..., rows, columns]", 2)
    has_layout("b", b, "[..., rows, columns]", 2)
    (*left, rows, inner), (*right, other, columns) = a.static_shape, b.static_shape
    product = f"{spelled(a.shape)} by {spelled(b.shape)}"
    require(inner == other, f"cannot multiply {product}: {inner} columns do not match {other} rows.")
    return a.with_shape((*broadcast(left, right, "batch dimensions"), rows, columns))


@nn_op("cross", {"a": NUMERIC, "b": NUMERIC}, {"dim": (INT, -1)})
def _cross(op: Op, a: TensorType, b: TensorType) -> TensorType:
    """The cross product of vectors along `dim`."""
    same_dtype(a=a, b=b)
    shape, axis = broadcast(a.static_shape, b.static_shape), axis_of(op, a.rank)
    sizes = f"{a.shape[axis]} and {b.shape[axis]}"
    require(a.shape[axis] == b.shape[axis] == 3, f"needs vectors of size 3 along dimension {axis}, not {sizes}.")
    return a.with_shape(shape)


@_contraction("linear", {"x": FLOAT, "w": MATRIX, "bias?": VECTOR})
def linear(op: Op, x: TensorType, w: TensorType, bias: TensorType | None = None) -> TensorType:
    """x @ w + bias, with w as [in, out]."""
    same_dtype(x=x, w=w, bias=bias)
    has_layout("x", x, "[..., in]", 1)
    hint = " That is the transpose of PyTorch's weight." if x.shape[-1] == w.shape[1] else ""
    found = f"x has {x.shape[-1]} features and w is {spelled(w.shape)}"
    require(x.shape[-1] == w.shape[0], f"needs w as [in, out], but {found}.{hint}")
    has_shape("a bias", bias, w.shape[1:], "one for each output feature")
    return x.with_shape((*x.shape[:-1], w.shape[1]))


def _check_convolution(x: TensorType, w: TensorType, bias: TensorType | None, weights: str) -> None:
    same_dtype(x=x, w=w, bias=bias)
    has_layout("x", x, "[batch, channels] and 1 to 3 spatial dimensions", 3, 5)
    has_layout("w", w, f"{weights} and a kernel size for each of the {x.rank - 2} spatial dimensions", x.rank, x.rank)


@_contraction("conv", _CONV_OPERANDS, _CONV_ATTRS)
def conv(op: Op, x: TensorType, w: TensorType, bias: TensorType | None = None, grouping: str = "groups") -> TensorType:
    """Cross-correlates x [N, C, ...] with w [O, C / groups, ...], over 1 to 3 spatial dimensions."""
    _check_convolution(x, w, bias, "[out channels, in channels / groups]")
    (batch, channels, *sizes), (outputs, taken, *kernel) = x.static_shape, w.static_shape
    groups = at_least(op, grouping, 1)
    each = f" in each of {groups} groups" if groups > 1 else ""
    require(
        channels == taken * groups, f"has x with {channels} channels, but w {spelled(w.shape)} takes {taken}{each}."
    )
    require(outputs % groups == 0, f"cannot share {outputs} output channels among {groups} groups.")
    has_shape("a bias", bias, [outputs], "one for each output channel")
    return x.with_shape((batch, outputs, *map(Window.count, windows(op, tuple(kernel)), sizes)))


@_contraction("conv_transpose", _CONV_OPERANDS, {**_CONV_ATTRS, "padding_out": (INTEGERS, 0)})
def _conv_transpose(op: Op, x: TensorType, w: TensorType, bias: TensorType | None) -> TensorType:
    """The transpose of a convolution, with w as [C, O / groups, ...]."""
    _check_convolution(x, w, bias, "[in channels, out channels / groups]")
    (batch, channels, *sizes), (taken, made, *kernel) = x.static_shape, w.static_shape
    groups = at_least(op, "groups", 1)
    require(channels == taken, f"has x with {channels} channels, but w {spelled(w.shape)} takes {taken}.")
    require(channels % groups == 0, f"cannot share {channels} input channels among {groups} groups.")
    has_shape("a bias", bias, [made * groups], "one for each output channel")
    axes = zip(sizes, windows(op, tuple(kernel)), per_axis(op, "padding_out", len(sizes), 0), strict=True)
    grown = [(size - 1) * each.stride - 2 * each.padding + each.reach + extra for size, each, extra in axes]
    require(min(*sizes, *grown) > 0, f"would turn the spatial sizes {spelled(sizes)} into {spelled(grown)}.")
    return x.with_shape((batch, made * groups, *grown))


@_contraction("deform_conv", DEFORM_OPERANDS, {**_SLIDING, "weight_groups": (INT, 1), "offset_groups": (INT, 1)})
def deform_conv(
    op: Op, x: TensorType, offset: TensorType, w: TensorType, mask: TensorType | None, bias: TensorType | None
) -> TensorType:
    """A 2-D convolution whose taps move by (dy, dx) offsets, are read bilinearly, and are scaled by the mask."""
    same_dtype(x=x, offset=offset, mask=mask)
    y, groups = conv(op, x, w, bias, "weight_groups"), at_least(op, "offset_groups", 1)
    require(x.static_shape[1] % groups == 0, f"cannot share {x.shape[1]} channels among {groups} offset groups.")
    taps = groups * w.static_shape[2] * w.static_shape[3]
    has_shape("offsets", offset, (x.shape[0], 2 * taps, *y.shape[2:]), "a (dy, dx) for each tap and output position")
    has_shape("a mask", mask, (x.shape[0], taps, *y.shape[2:]), "a factor for each tap and output position")
    return y


@_contraction(
    "attention",
    {"q": IMAGES, "k": IMAGES, "v": IMAGES, "mask?": tensor("b", 4), "bias?": IMAGES},
    {"scale?": SCALAR, "softcap?": SCALAR, "causal": (SWITCH, False)},
)
def _attention(
    op: Op, q: TensorType, k: TensorType, v: TensorType, mask: TensorType | None, bias: TensorType | None
) -> TensorType:
    """softmax(q @ k.T * scale + bias) @ v, on [B, H, L, D]. A true mask hides, and `causal` aligns at the last key.

    A query for which every key is hidden gives 0.
    """
    same_dtype(q=q, k=k, v=v, bias=bias)
    (*heads, queries, depth), keys = q.static_shape, k.static_shape[2]
    has_shape("k", k, (*heads, keys, depth), "with the batch, heads and depth of q")
    has_shape("v", v, (*heads, keys, v.shape[3]), "with the batch, heads and length of k")
    stretches_to("the mask", mask, (*heads, queries, keys))
    stretches_to("the bias", bias, (*heads, queries, keys))
    require(op["softcap"] is None or op["softcap"] > 0, f"needs a positive softcap, not {op['softcap']}.")
    return q.with_shape((*heads, queries, v.shape[3]))
