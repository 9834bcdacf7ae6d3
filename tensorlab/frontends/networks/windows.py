"""Padding, and the convolutions and pools whose padding differs between the two ends of an axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import lax

from tensorlab.frontends.networks.indexing import take
from tensorlab.frontends.networks.staged import Staged, where
from tensorlab.ir import VerifyError

Edges = Sequence[tuple[int, int]]
"""What to add before and after each of the last axes. A negative number crops."""


def pad(x: Staged, edges: Edges, mode: str = "constant", value: Any = 0) -> Staged:
    """The modes are NumPy's: `constant`, `reflect`, `edge` and `wrap`."""
    edges = [(0, 0)] * (x.ndim - len(edges)) + [(int(low), int(high)) for low, high in edges]
    if not any(low or high for low, high in edges):
        return x
    if mode == "constant":
        fill = x.graph.constant(value, x.dtype).reshape(())
        return x.traced(lax.pad, fill, padding_config=tuple((low, high, 0) for low, high in edges))
    for axis, (low, high) in enumerate(edges):
        if mode == "wrap":  # It alone crops first.
            x, low, high = x.narrow(axis, max(-low, 0), min(high, 0) or None), max(low, 0), max(high, 0)
        if not x.shape[axis] and (low or high):
            raise VerifyError(f"the mode '{mode}' cannot pad an empty axis.")
        places = np.pad(np.arange(x.shape[axis]), (max(low, 0), max(high, 0)), mode)  # type: ignore[call-overload]
        x = take(x, x.graph.constant(places[max(-low, 0) : len(places) + min(high, 0)], np.int32), axis)
    return x


def same_edges(
    sizes: Sequence[int], kernel: Sequence[int], stride: Sequence[int], dilation: Sequence[int], upper: bool = True
) -> Edges:
    """The padding that leaves `ceil(size / stride)` windows. An odd total puts more at the `upper` or lower end."""
    rows = zip(sizes, kernel, stride, dilation, strict=True)
    totals = [max(0, (size - 1) // step * step + (taps - 1) * gap + 1 - size) for size, taps, step, gap in rows]
    return [(total // 2, total - total // 2)[:: 1 if upper else -1] for total in totals]  # type: ignore[misc]


def _is_even(edges: Edges) -> bool:
    return all(low == high >= 0 for low, high in edges)


def conv(x: Staged, w: Staged, bias: Staged | None, edges: Edges, **attrs: Any) -> Staged:
    """`attrs` are `stride`, `dilation` and `groups`."""
    x, padding = (x, [low for low, _ in edges]) if _is_even(edges) else (pad(x, edges), [0])
    y: Staged = x.conv(w, bias, **_brief(padding=padding, **attrs))
    return y


def conv_transpose(x: Staged, w: Staged, bias: Staged | None, edges: Edges, **attrs: Any) -> Staged:
    """The edges are cut from the result. A negative one at the upper end extends it, as `padding_out` does."""
    if min(low for low, _ in edges) < 0:
        grown = pad(conv_transpose(x, w, None, [(0, 0)] * len(edges), **attrs), [(-low, -high) for low, high in edges])
        return grown if bias is None else grown + bias.along(1, x.ndim)
    padding, extra = [low for low, _ in edges], [max(low - high, 0) for low, high in edges]
    y: Staged = x.conv_transpose(w, bias, **_brief(padding=padding, padding_out=extra, **attrs))
    return y[(..., *(slice(min(low - high, 0) or None) for low, high in edges))]


def for_ceil_mode(x: Staged, edges: Edges, kernel: Sequence[int], stride: Sequence[int], gaps: Sequence[int]) -> Edges:
    """With room for a last window that overhangs, unless that would start past the input."""
    grown = []
    for size, (low, high), taps, step, gap in zip(x.shape[2:], edges, kernel, stride, gaps, strict=True):
        reach = (taps - 1) * gap + 1
        start = -(-(size + low + high - reach) // step) * step
        start -= step * (start >= size + low)
        grown.append((low, start + reach - size - low))
    return grown


def max_pool(
    x: Staged,
    edges: Edges,
    kernel: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool = False,
    with_indices: bool = False,
) -> list[Staged]:
    """The maxima and, if wanted, where in its plane each lies, as `int32`."""
    wide = x if x.is_float else x.astype(np.float32 if x.dtype.itemsize < 4 else np.float64)
    attrs = _brief(kernel=kernel, stride=stride, dilation=dilation, with_indices=with_indices, all_results=True)
    if _is_even(edges):
        y, *indices = wide.max_pool(**_brief(padding=[low for low, _ in edges]), ceil_mode=bool(ceil_mode), **attrs)
        return [y.astype(x.dtype), *indices]
    edges = for_ceil_mode(x, edges, kernel, stride, dilation) if ceil_mode else edges
    y, *indices = pad(wide, edges, value=-np.inf).max_pool(**attrs)
    places = pad(x.graph.constant(np.arange(np.prod(x.shape[2:])).reshape(x.shape[2:]), np.int32), edges, "edge")
    return [y.astype(x.dtype), *(take(places.reshape([-1]), where(each < 0, 0, each), 0) for each in indices)]


def avg_pool(
    x: Staged,
    edges: Edges,
    kernel: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Staged:
    if _is_even(edges) and max(dilation) == 1:
        attrs = _brief(kernel=kernel, stride=stride, padding=[low for low, _ in edges])
        y: Staged = x.avg_pool(**attrs, ceil_mode=bool(ceil_mode), count_include_pad=bool(count_include_pad))
        return y
    grown = for_ceil_mode(x, edges, kernel, stride, dilation) if ceil_mode else edges
    counted = pad(x.graph.full((1, 1, *x.shape[2:]), 1, np.float32), edges, value=count_include_pad)
    counted = pad(counted, [(0, more - high) for (_, high), (_, more) in zip(edges, grown, strict=True)])
    sums, counts = (sum_pool(each, kernel, stride, dilation) for each in (pad(x.widened(), grown), counted))
    return (sums / counts).astype(x.dtype)


def sum_pool(x: Staged, kernel: Sequence[int], stride: Sequence[int], dilation: Sequence[int]) -> Staged:
    """The sum of each window, with no padding."""
    for axis, (taps, step, gap) in enumerate(zip(kernel, stride, dilation, strict=True), 2):
        x = x.unfold(axis, (taps - 1) * gap + 1, step)[..., ::gap].reduce("sum", [-1])
    return x


def _brief(**attrs: Any) -> dict[str, Any]:
    """One number stands for a list of equal ones."""
    return {
        name: int(value[0]) if isinstance(value, Sequence) and len(set(value)) == 1 else value
        for name, value in attrs.items()
    }
