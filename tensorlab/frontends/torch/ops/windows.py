"""Padding, convolutions, pools and resampling."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from tensorlab.frontends.networks import windows
from tensorlab.frontends.networks.indexing import gather, take
from tensorlab.frontends.networks.resizing import resample
from tensorlab.frontends.networks.staged import Staged
from tensorlab.frontends.torch.ops.table import Result, op, ops

Sizes = Sequence[int]

_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@op("pad")
def _pad(x: Staged, amounts: Sizes, mode: str, value: float | None = None) -> Staged:
    """The amounts start with the last axis."""
    edges = list(zip(amounts[::2], amounts[1::2], strict=True))[::-1]
    return windows.pad(x, edges, _MODES[mode], value or 0)


op("constant_pad_nd")(lambda x, amounts, value: _pad(x, amounts, "constant", value))


def _each(numbers: Sizes, rank: int) -> list[int]:
    return [*numbers] * (rank // len(numbers))


def _even(padding: Sizes, rank: int) -> windows.Edges:
    return [(each, each) for each in _each(padding, rank)]


def _batched(rank: int, function: Callable[[Staged], Any], x: Staged) -> Any:
    """An image may come without a batch dimension."""
    return function(x) if x.ndim == rank + 2 else jax.tree.map(lambda each: each.squeeze(0), function(x[None]))


@op("conv1d conv2d conv3d", promotes=True)
def _conv(x: Staged, w: Staged, bias: Any, stride: Sizes, padding: Sizes | str, dilation: Sizes, groups: int) -> Any:
    rank = w.ndim - 2
    attrs: dict[str, Any] = {"stride": _each(stride, rank), "dilation": _each(dilation, rank)}
    if padding == "same":
        edges = windows.same_edges(x.shape[-rank:], w.shape[2:], **attrs)
    else:
        edges = _even([0] if isinstance(padding, str) else padding, rank)
    return _batched(rank, lambda x: windows.conv(x, w, bias, edges, groups=groups, **attrs), x)


@op("conv_transpose1d conv_transpose2d conv_transpose3d", promotes=True)
def _conv_transpose(
    x: Staged, w: Staged, bias: Any, stride: Sizes, padding: Sizes, extra: Sizes, groups: int, dilation: Sizes
) -> Any:
    rank = w.ndim - 2
    edges = [(cut, cut - more) for cut, more in zip(_each(padding, rank), _each(extra, rank), strict=True)]
    attrs = {"stride": _each(stride, rank), "dilation": _each(dilation, rank), "groups": groups}
    return _batched(rank, lambda x: windows.conv_transpose(x, w, bias, edges, **attrs), x)


@op("convolution _convolution", promotes=True)
def _convolution(x: Staged, w: Staged, bias: Any, stride: Sizes, padding: Sizes, dilation: Sizes, *rest: Any) -> Any:
    is_transposed, extra, groups, *_ = rest
    if is_transposed:
        return _conv_transpose(x, w, bias, stride, padding, extra, groups, dilation)
    return _conv(x, w, bias, stride, padding, dilation, groups)


def _max_pool(
    rank: int, with_indices: bool, x: Staged, kernel: Sizes, stride: Sizes, padding: Sizes, gaps: Sizes, ceil: bool
) -> Any:
    window = _even(padding, rank), _each(kernel, rank), _each(stride or kernel, rank), _each(gaps, rank)
    results = _batched(rank, lambda x: windows.max_pool(x, *window, ceil, with_indices), x)
    return results if with_indices else results[0]


def _avg_pool(
    rank: int,
    x: Staged,
    kernel: Sizes,
    stride: Sizes,
    padding: Sizes,
    ceil: bool,
    counts_pad: bool,
    divisor: Any = None,
) -> Any:
    edges, window = _even(padding, rank), (_each(kernel, rank), _each(stride or kernel, rank), [1] * rank)

    def pool(x: Staged) -> Staged:
        if divisor is None:
            return windows.avg_pool(x, edges, *window, ceil, counts_pad)
        grown = windows.for_ceil_mode(x, edges, *window) if ceil else edges
        return windows.sum_pool(windows.pad(x, grown), *window) / int(divisor)

    return _batched(rank, pool, x)


def _adaptive_avg_pool(rank: int, x: Staged, _: Sizes, *, y: Result) -> Any:
    return _batched(rank, lambda x: x.adaptive_avg_pool(y.shape[-rank:]), x) if x.size and all(y.shape) else y.full(0)


def _adaptive_max_pool(rank: int, x: Staged, _: Sizes, *, y: Result) -> list[Staged]:
    """Each bin is read into a row of its own. A short one repeats its last element."""
    places = np.zeros((), np.int64)
    for axis, (size, count) in enumerate(zip(x.shape[-rank:], y.shape[-rank:], strict=True)):
        bins = np.arange(count)[:, None]
        starts, ends = bins * size // count, -(-(bins + 1) * size // count)
        along = np.minimum(starts + np.arange((ends - starts).max()), ends - 1)
        places = places * size + np.expand_dims(along, [at for at in range(2 * rank) if at % rank != axis])
    rows = x.graph.constant(places.reshape(math.prod(y.shape[-rank:]), -1))
    read = take(x.reshape([*x.shape[:-rank], math.prod(x.shape[-rank:])]), rows, -1)
    maxima, columns = read.max_with_indices(-1)
    return [maxima.reshape(y.shape), gather(rows.expand(read.shape), columns, -1).reshape(y.shape)]


def _upsample(rank: int, mode: str, kind: str, x: Staged, _: Any, *rest: Any, y: Result) -> Staged:
    """The overloads end in a list of factors, or in one for each axis. A factor, if given, places the samples."""
    is_aligned, given = (False, rest) if mode == "nearest" else (rest[0], rest[1:])
    factors = given[0] if isinstance(given[0], Sequence) else _each(given, rank)
    axes = list(zip(x.shape[2:], y.shape[2:], factors, strict=True))
    is_even = is_aligned or all(not factor or size * factor == count for size, count, factor in axes)
    # PyTorch finds the nearest element in float32, which is exact only for some ratios.
    is_exact = mode != "nearest" or all(count % size == 0 and count // size in (1, 2, 4, 8) for size, count, _ in axes)
    if is_even and is_exact and not kind and x.is_float:
        corners = {} if mode == "nearest" else {"align_corners": is_aligned}
        return x if x.shape == y.shape else x.apply("interpolate", y.shape[2:], mode, **corners)
    for axis, (size, count, factor) in enumerate(axes, 2):
        step = (size - 1) / max(count - 1, 1) if is_aligned else 1 / factor if factor else size / count
        if mode == "nearest":
            sources = np.floor((np.arange(count, dtype=np.float32) + 0.5 * bool(kind)) * np.float32(step))
            x = resample(x, axis, sources, mode)
        elif kind:
            x = resample(x, axis, (np.arange(count) + 0.5) * step - 0.5, mode, -0.5, max(step, 1), clamps=False)
        else:
            x = resample(x, axis, np.arange(count) * step + (0 if is_aligned else (step - 1) / 2), mode)
    return x


for _rank, _linear in enumerate(["linear", "bilinear", "trilinear"], 1):
    ops(
        {
            f"reflection_pad{_rank}d": partial(_pad, mode="reflect"),
            f"replication_pad{_rank}d": partial(_pad, mode="replicate"),
            f"max_pool{_rank}d": partial(_max_pool, _rank, False),
            f"max_pool{_rank}d_with_indices": partial(_max_pool, _rank, True),
            f"avg_pool{_rank}d": partial(_avg_pool, _rank),
            f"adaptive_avg_pool{_rank}d _adaptive_avg_pool{_rank}d": partial(_adaptive_avg_pool, _rank),
            f"adaptive_max_pool{_rank}d": partial(_adaptive_max_pool, _rank),
            f"upsample_nearest{_rank}d": partial(_upsample, _rank, "nearest", ""),
            f"_upsample_nearest_exact{_rank}d": partial(_upsample, _rank, "nearest", "centred"),
            f"upsample_{_linear}{_rank}d": partial(_upsample, _rank, "linear", ""),
        }
    )
ops(
    {
        "upsample_bicubic2d": partial(_upsample, 2, "cubic", ""),
        "_upsample_bilinear2d_aa": partial(_upsample, 2, "linear", "antialiased"),
        "_upsample_bicubic2d_aa": partial(_upsample, 2, "cubic", "antialiased"),
    }
)


@op("grid_sampler grid_sampler_2d")
def _grid_sample(x: Staged, grid: Staged, mode: int, padding: int, is_aligned: bool) -> Any:
    names = ("bilinear", "nearest", "bicubic")[mode], ("zeros", "border", "reflection")[padding]
    return x.grid_sample(grid, *names, is_aligned) if x.ndim == 4 else NotImplemented
