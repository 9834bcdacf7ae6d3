"""The rules for pools, interpolation and grid sampling."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects.nn.checks import per_axis
from tensorlab.dialects.nn.jax_rules.registry import along, rule, widened, with_nans
from tensorlab.dialects.nn.sampling import far_tap, near_tap, pool_windows, pooled
from tensorlab.ir import Op
from tensorlab.ir.machine import Array

Taps = list[tuple[Array, Array]]
"""A filter: each position that it reads, with its weight."""


def _slide(op: Op, shape: tuple[int, ...], operands: Any, start: Any, combine: Callable[..., Any]) -> Any:
    """Reduces each window. What `ceil_mode` lets overhang is more padding at the end."""
    slides, edges = pool_windows(op, len(shape)), [(0, 0), (0, 0)]
    for size, count, each in zip(shape[2:], pooled(op, op["x"].type).static_shape[2:], slides, strict=True):
        overhang = (count - 1) * each.stride + each.reach - size - each.padding
        edges.append((each.padding, max(overhang, 0) if op["ceil_mode"] else each.padding))
    kernel, stride, _, dilation = ((1, 1, *column) for column in zip(*slides, strict=True))
    return lax.reduce_window(operands, start, combine, kernel, stride, edges, window_dilation=dilation)


@rule("avg_pool")
def _avg_pool(op: Op, x: Array) -> Array:
    wide, divisor = widened(x), np.ones([1] * x.ndim)
    total = _slide(op, x.shape, wide, wide.dtype.type(0), lax.add)
    for axis, window in enumerate(pool_windows(op, x.ndim), 2):
        starts = np.arange(total.shape[axis]) * window.stride - window.padding
        margin = window.padding if op["count_include_pad"] else 0
        counts = np.minimum(starts + window.kernel, x.shape[axis] + margin) - np.maximum(starts, -margin)
        divisor = divisor * along(counts[:1] if np.ptp(counts) == 0 else counts, axis, x.ndim).clip(1)
    return (total / divisor.astype(wide.dtype)).astype(x.dtype)


def _ranks(x: Array) -> Array:
    """Integers in the order of these floats, with NaN on top. Unlike a stopped gradient, they survive lowering."""
    whole = np.dtype(f"i{x.dtype.itemsize}")
    bits, top = lax.bitcast_convert_type(x, whole), whole.type(np.iinfo(whole).max)
    return jnp.where(jnp.isnan(x), top, jnp.where(bits < 0, -(bits & top), bits))


def _earlier_maximum(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
    (x, i), (y, j) = a, b
    keeps = (x > y) | ((x == y) & (i < j))
    return jnp.where(keeps, x, y), jnp.where(keeps, i, j)


def _places_of_maxima(op: Op, x: Array) -> Array:
    """A window that holds nothing but padding gets -1."""
    ranks = _ranks(x)
    places = jnp.broadcast_to(lax.iota(np.int32, math.prod(x.shape[2:])).reshape(x.shape[2:]), x.shape)
    padding = ranks.dtype.type(np.iinfo(ranks.dtype).min), np.int32(-1)
    return _slide(op, x.shape, (ranks, places), padding, _earlier_maximum)[1]


def planes(x: Array) -> Array:
    return x.reshape(*x.shape[:2], math.prod(x.shape[2:]))


@rule("max_pool")
def _max_pool(op: Op, x: Array) -> list[Array]:
    """One element may win many windows, and its gradient is then summed in working precision."""
    indices, wide = _places_of_maxima(op, x), widened(x)
    if max(per_axis(op, "dilation", x.ndim - 2)) == 1:
        y = _slide(op, x.shape, wide, wide.dtype.type(-np.inf), lax.max).astype(x.dtype)
        y = with_nans(y, x, lambda mask: _slide(op, x.shape, mask, np.False_, lax.bitwise_or))
    else:  # JAX cannot differentiate the maximum of a dilated window.
        y = jnp.take_along_axis(planes(wide), planes(indices).clip(0), 2, mode="clip").reshape(indices.shape)
        y = jnp.where(indices < 0, -np.inf, y).astype(x.dtype)
    return [y, indices.astype(op["indices"].type.dtype)] if op["with_indices"] else [y]


@rule("adaptive_avg_pool")
def _adaptive_avg_pool(op: Op, x: Array) -> Array:
    y, counts = widened(x), per_axis(op, "output_size", x.ndim - 2)
    if all(size % count == 0 for size, count in zip(x.shape[2:], counts, strict=True)):
        split = [each for size, count in zip(x.shape[2:], counts, strict=True) for each in (count, size // count)]
        return y.reshape(*x.shape[:2], *split).mean(range(3, 2 + len(split), 2)).astype(x.dtype)
    for axis, count in enumerate(counts, 2):
        bins, size = np.arange(count)[:, None], x.shape[axis]
        starts, ends = bins * size // count, -(-(bins + 1) * size // count)
        places = starts + np.arange((ends - starts).max())
        read = jnp.take(jnp.moveaxis(y, axis, -1), places.astype(np.int32), -1, mode="clip")
        y = jnp.moveaxis(jnp.sum(read, -1, where=places < ends) / (ends - starts)[:, 0].astype(y.dtype), -1, axis)
    return y.astype(x.dtype)


def linear_taps(source: Array) -> Taps:
    below = source.__array_namespace__().floor(source)
    return [(below, 1 - (source - below)), (below + 1, source - below)]


def _cubic_taps(source: Array) -> Taps:
    (below, rest), (above, t) = linear_taps(source)
    return [(below - 1, far_tap(1 + t)), (below, near_tap(t)), (above, near_tap(rest)), (above + 1, far_tap(1 + rest))]


def _lanczos_taps(source: Array, size: int) -> Taps:
    places = np.floor(source) + np.arange(-2, 4)[:, None]
    weights = np.sinc(source - places) * np.sinc((source - places) / 3) * ((places >= 0) & (places < size))
    return list(zip(places, weights / weights.sum(0), strict=True))


@rule("interpolate")
def _interpolate(op: Op, x: Array) -> Array:
    y, mode = widened(x), op["mode"]
    for axis, count in enumerate(per_axis(op, "size", x.ndim - 2), 2):
        size, steps = x.shape[axis], np.arange(count)
        if mode == "nearest":
            is_whole = count % size == 0
            places = (steps * size // count).astype(np.int32)
            y = jnp.repeat(y, count // size, axis) if is_whole else jnp.take(y, places, axis, mode="clip")
            continue
        source = steps * (size - 1) / max(count - 1, 1) if op["align_corners"] else (steps + 0.5) * size / count - 0.5
        filters = {"linear": linear_taps, "cubic": _cubic_taps}
        taps = filters[mode](source) if mode in filters else _lanczos_taps(source, size)
        y = sum(
            jnp.take(y, at.astype(np.int32), axis, mode="clip") * along(weight.astype(y.dtype), axis, y.ndim)
            for at, weight in taps
        )
    return y.astype(x.dtype)


def read_between(images: Array, rows: Taps, columns: Taps) -> Array:
    """Filters images [N, C, H, W] at points [N, ...], which gives [N, C, ...]. Outside an image there are zeros."""
    (count, channels, height, width), points = images.shape, rows[0][0].shape[1:]
    flat, total = images.reshape(count, channels, height * width), 0
    for (row, down), (column, across) in itertools.product(rows, columns):
        is_inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        places = (row.astype(np.int32) * width + column.astype(np.int32)).reshape(count, 1, math.prod(points))
        read = jnp.take_along_axis(flat, places, 2, mode="clip").reshape(count, channels, *points)
        total += jnp.where(is_inside[:, None], read, 0) * (down * across)[:, None]
    return total


def _padded(op: Op, place: Array, size: int) -> Array:
    """Where a position outside the image reads from."""
    if op["padding_mode"] == "zeros":
        return place
    if op["padding_mode"] == "reflection" and size > 1:
        low, span = (0.0, size - 1) if op["align_corners"] else (-0.5, size)
        place = low + span - jnp.abs((place - low) % (2 * span) - span)
    return jnp.where(place <= 0, 0, jnp.where(place >= size - 1, size - 1, place))


def _grid_taps(op: Op, coordinate: Array, size: int) -> Taps:
    source = (coordinate + 1) / 2 * (size - 1) if op["align_corners"] else ((coordinate + 1) * size - 1) / 2
    if op["mode"] == "bicubic":
        return [(jnp.round(_padded(op, at, size)), weight) for at, weight in _cubic_taps(source)]
    source = _padded(op, source, size)
    return linear_taps(source) if op["mode"] == "bilinear" else [(jnp.round(source), jnp.ones_like(source))]


@rule("grid_sample")
def _grid_sample(op: Op, x: Array, grid: Array) -> Array:
    across, down = jnp.unstack(widened(grid), axis=-1)
    y = read_between(widened(x), _grid_taps(op, down, x.shape[2]), _grid_taps(op, across, x.shape[3]))
    return y.astype(x.dtype)
