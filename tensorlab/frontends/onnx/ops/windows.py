"""The ops that slide a window: convolutions, pools and their inverses."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlab.frontends.networks import windows
from tensorlab.frontends.networks.indexing import scatter, take
from tensorlab.frontends.networks.staged import Staged
from tensorlab.frontends.networks.windows import Edges
from tensorlab.frontends.onnx.table import Node, row
from tensorlab.ir import UnsupportedError, VerifyError, require

Sizes = list[int]


def _sliding(
    sizes: Sequence[int],
    kernel_shape: Sizes,
    auto_pad: str = "NOTSET",
    pads: Sizes | None = None,
    strides: Sizes | None = None,
    dilations: Sizes | None = None,
) -> tuple[Edges, Sizes, Sizes, Sizes]:
    """The edges, the kernel, the stride and the dilation, as the pools take them."""
    rank = len(kernel_shape)
    strides, dilations, pads = strides or [1] * rank, dilations or [1] * rank, pads or [0] * 2 * rank
    if not len(sizes) == len(strides) == len(dilations) == len(pads) / 2 == rank or min(strides, default=0) < 1:
        raise VerifyError(f"its kernel, strides, dilations and pads do not suit the spatial sizes {list(sizes)}.")
    edges: Edges = [(0, 0)] * rank if auto_pad == "VALID" else list(zip(pads[:rank], pads[rank:], strict=True))
    if auto_pad.startswith("SAME"):
        edges = windows.same_edges(sizes, kernel_shape, strides, dilations, auto_pad == "SAME_UPPER")
    return edges, kernel_shape, strides, dilations


@row("MaxPool")
def _max_pool(
    node: Node, x: Staged, *, ceil_mode: int = 0, storage_order: int = 0, **window: Any
) -> tuple[Staged, ...]:
    y, *indices = windows.max_pool(x, *_sliding(x.shape[2:], **window), bool(ceil_mode), node.outputs > 1)
    if not indices:
        return (y,)
    # An index counts through the whole tensor, and through each plane by rows or by columns.
    places, plane = indices[0].astype(np.int64), math.prod(x.shape[2:])
    if storage_order:
        places = take(x.graph.constant(np.arange(plane).reshape(x.shape[2:], order="F").ravel()), places, 0)
    return y, places + np.arange(0, x.size, plane).reshape(x.shape[:2] + (1,) * (x.ndim - 2))


@row("AveragePool")
def _average_pool(node: Node, x: Staged, *, count_include_pad: int, ceil_mode: int = 0, **window: Any) -> Staged:
    """What `ceil_mode` lets overhang is not counted, as in PyTorch and ONNX Runtime. ONNX's reference counts it."""
    edges, _, _, dilations = slide = _sliding(x.shape[2:], **window)
    overhangs = ceil_mode and np.greater(windows.for_ceil_mode(x, *slide), edges).any()
    if overhangs and count_include_pad and max(dilations) > 1:
        # Only a pool without dilation can be PyTorch's, whose reading then decides.
        raise UnsupportedError("runtimes differ on how much of a dilated window that overhangs is counted.")
    return windows.avg_pool(x, *slide, bool(ceil_mode), bool(count_include_pad))


@row("LpPool")
def _lp_pool(node: Node, x: Staged, *, p: int, ceil_mode: int = 0, **window: Any) -> Staged:
    require(p > 0, f"its p must be positive, not {p}.")
    edges, *slide = _sliding(x.shape[2:], **window)
    edges = windows.for_ceil_mode(x, edges, *slide) if ceil_mode else edges
    return (windows.sum_pool(windows.pad(abs(x.widened()) ** p, edges), *slide) ** (1 / p)).astype(x.dtype)


@row("GlobalAveragePool")
def _global_average_pool(node: Node, x: Staged) -> Staged:
    return x.apply("adaptive_avg_pool", 1) if 3 <= x.ndim <= 5 else x.reduce("mean", range(2, x.ndim), keepdims=True)


@row("GlobalMaxPool")
def _global_max_pool(node: Node, x: Staged) -> Staged:
    return x.reduce("max", range(2, x.ndim), keepdims=True)


@row("GlobalLpPool")
def _global_lp_pool(node: Node, x: Staged, *, p: int) -> Staged:
    require(p > 0, f"its p must be positive, not {p}.")
    return ((abs(x.widened()) ** p).reduce("sum", range(2, x.ndim), keepdims=True) ** (1 / p)).astype(x.dtype)


@row("MaxUnpool")
def _max_unpool(node: Node, x: Staged, indices: Staged, shape: Any = None, **window: Any) -> Staged:
    edges, kernel, strides, _ = _sliding(x.shape[2:], **window)
    axes = zip(x.shape[2:], edges, kernel, strides, strict=True)
    least = [*x.shape[:2], *((size - 1) * step + taps - sum(edge) for size, edge, taps, step in axes)]
    shape = least if shape is None else node.ints(shape, "the shape")
    zeros = x.graph.full([math.prod(shape)], 0, x.dtype)
    return scatter(zeros, indices.reshape([x.size]), x.reshape([x.size]), 0).reshape(shape)


@row("Col2Im")
def _columns_to_image(node: Node, x: Staged, image: Any, block: Any, **window: Any) -> Staged:
    image = node.ints(image, "the image's shape")
    edges, kernel, strides, dilations = _sliding(image, node.ints(block, "the block's shape"), **window)
    # Each element is added at the pixel that the opposite op would have read it from.
    padded = [size + sum(edge) for size, edge in zip(image, edges, strict=True)]
    reach = [(taps - 1) * gap + 1 for taps, gap in zip(kernel, dilations, strict=True)]
    require(np.less_equal(reach, padded).all(), f"a block that spans {reach} does not fit in {padded}.")
    pixels = np.lib.stride_tricks.sliding_window_view(np.arange(math.prod(padded)).reshape(padded), reach)
    pixels = pixels[tuple(slice(None, None, step) for step in strides + dilations)].reshape(-1, math.prod(kernel)).T
    columns = x.reshape([x.shape[0], -1, pixels.size])
    zeros = x.graph.full([*columns.shape[:2], math.prod(padded)], 0, x.dtype)
    y = zeros.apply("select_assign", x.graph.constant(pixels.ravel()), columns, 2)
    return windows.pad(y.reshape([*columns.shape[:2], *padded]), [(-low, -high) for low, high in edges])


@row("Conv")
def _conv(
    node: Node,
    x: Staged,
    w: Staged,
    bias: Staged | None = None,
    *,
    group: int,
    kernel_shape: Sizes | None = None,
    **window: Any,
) -> Staged:
    edges, _, strides, dilations = _sliding(x.shape[2:], list(w.shape[2:]), **window)
    return windows.conv(x, w, bias, edges, stride=strides, dilation=dilations, groups=group)


@row("ConvTranspose")
def _conv_transpose(
    node: Node,
    x: Staged,
    w: Staged,
    bias: Staged | None = None,
    *,
    group: int,
    auto_pad: str,
    kernel_shape: Sizes | None = None,
    output_padding: Sizes | None = None,
    output_shape: Sizes | None = None,
    **window: Any,
) -> Staged:
    edges, kernel, strides, dilations = _sliding(x.shape[2:], list(w.shape[2:]), **window)
    sizes, extra = np.array(x.shape[2:]), np.array(output_padding or [0] * len(kernel))
    if output_shape or auto_pad.startswith("SAME"):
        whole = (sizes - 1) * strides + extra + (np.array(kernel) - 1) * dilations + 1
        cuts = whole - (output_shape[-len(kernel) :] if output_shape else sizes * strides)
        lows = np.maximum(cuts // 2 if auto_pad == "SAME_UPPER" else cuts - cuts // 2, 0)
        edges = list(zip(lows, cuts - lows, strict=True))
    edges = [(int(low), int(high - more)) for (low, high), more in zip(edges, extra, strict=True)]
    return windows.conv_transpose(x, w, bias, edges, stride=strides, dilation=dilations, groups=group)


@row("DeformConv")
def _deform_conv(
    node: Node,
    x: Staged,
    w: Staged,
    offset: Staged,
    bias: Staged | None = None,
    mask: Staged | None = None,
    *,
    group: int,
    offset_group: int,
    kernel_shape: Sizes | None = None,
    **window: Any,
) -> Staged:
    edges, _, strides, dilations = _sliding(x.shape[2:], list(w.shape[2:]), **window)
    attrs = {"stride": strides, "dilation": dilations, "weight_groups": group, "offset_groups": offset_group}
    y: Staged = windows.pad(x, edges).deform_conv(offset, w, mask, bias, **attrs)
    return y
