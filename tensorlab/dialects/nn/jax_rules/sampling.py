"""The rules for interpolation and grid sampling. A filter is a list of taps: a position, and its weight."""

from __future__ import annotations

import itertools
import math

import jax.numpy as jnp
import numpy as np

from tensorlab.dialects.nn.checks import per_axis
from tensorlab.dialects.nn.jax_rules.registry import Array, along, rule, widened
from tensorlab.ir import Op

Taps = list[tuple[Array, Array]]

_CUBIC_A = -0.75


def linear_taps(source: Array) -> Taps:
    below = source.__array_namespace__().floor(source)
    return [(below, 1 - (source - below)), (below + 1, source - below)]


def _cubic_taps(source: Array) -> Taps:
    def near(t: Array) -> Array:
        return ((_CUBIC_A + 2) * t - (_CUBIC_A + 3)) * t * t + 1

    def far(t: Array) -> Array:
        return _CUBIC_A * (((t - 5) * t + 8) * t - 4)

    (below, rest), (above, t) = linear_taps(source)
    return [(below - 1, far(1 + t)), (below, near(t)), (above, near(rest)), (above + 1, far(1 + rest))]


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
        taps = (
            {"linear": linear_taps, "cubic": _cubic_taps}[mode](source)
            if mode != "lanczos3"
            else _lanczos_taps(source, size)
        )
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
    return read_between(widened(x), _grid_taps(op, down, x.shape[2]), _grid_taps(op, across, x.shape[3])).astype(
        x.dtype
    )
