"""Resizing an image by a filter that `nn.interpolate` lacks, or from other positions than it reads."""

from __future__ import annotations

import numpy as np

from tensorlab.frontends.networks.indexing import take
from tensorlab.frontends.networks.staged import Staged
from tensorlab.ir.machine import Array


def resample(
    x: Staged, axis: int, sources: Array, mode: str, cubic: float = -0.75, stretch: float = 1, clamps: bool = True
) -> Staged:
    """Reads one axis at known positions, which may lie between the elements.

    Args:
        mode: `nearest`, for positions that are already whole, `linear` or `cubic`.
        cubic: The parameter of the cubic filter.
        stretch: How much wider the filter is made, against aliasing.
        clamps: Whether a tap outside the image reads the edge. If not, it is left out and the others weigh more.
    """
    graph, size = x.graph, x.shape[axis]
    if mode == "nearest":
        return take(x, graph.constant(np.clip(sources, 0, size - 1), np.int32), axis)
    reach = int(np.ceil(stretch * (2 if mode == "cubic" else 1)))
    places = np.floor(sources)[:, None] + np.arange(1 - reach, reach + 1)
    weights = _filter(np.abs(places - np.asarray(sources)[:, None]) / stretch, mode, cubic)
    weights = weights if clamps else weights * ((places >= 0) & (places < size))
    weights = weights / np.where(total := weights.sum(1, keepdims=True), total, 1)
    axis, used = x.axis(axis), weights.any(0)
    taps = take(x, graph.constant(np.clip(places[:, used], 0, size - 1), np.int32), axis)
    taps = taps.widened() if x.is_float else taps.astype(np.float32)
    factors = weights[:, used].reshape(len(weights), -1, *[1] * (x.ndim - axis - 1))
    y: Staged = (taps * factors).reduce("sum", [axis + 1])
    return (y if x.is_float else y.apply("round")).astype(x.dtype)


def _filter(distance: Array, mode: str, a: float) -> Array:
    if mode == "linear":
        return np.maximum(1 - distance, 0)
    near, far = ((a + 2) * distance - (a + 3)) * distance**2 + 1, a * (((distance - 5) * distance + 8) * distance - 4)
    return np.select([distance <= 1, distance < 2], [near, far], 0)
