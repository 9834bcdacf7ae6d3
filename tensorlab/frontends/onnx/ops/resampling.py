"""Reading an image between its pixels."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates

from tensorlab.frontends.networks.resizing import resample
from tensorlab.frontends.networks.staged import Staged, promoted, where
from tensorlab.frontends.onnx.ops.quantized import saturated
from tensorlab.frontends.onnx.table import Node, row
from tensorlab.ir import UnsupportedError, VerifyError, require
from tensorlab.ir.machine import Array

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _sources(transformation: str, size: int, count: int, scale: float, start: float = 0, end: float = 1) -> Array:
    """Where along an axis of this size each of `count` results is read."""
    steps = np.arange(count)
    centres = (steps + 0.5) / scale - 0.5
    match transformation:
        case "half_pixel":
            return centres
        case "pytorch_half_pixel":
            return centres * (count > 1)
        case "half_pixel_symmetric":
            return centres + (size - count / scale) / 2
        case "tf_half_pixel_for_nn":
            return centres + 0.5
        case "asymmetric":
            return steps / scale
        case "align_corners":
            return steps * (size - 1) / max(count - 1, 1)
        case "tf_crop_and_resize":
            return (start + (end - start) * (steps / (count - 1) if count > 1 else steps + 0.5)) * (size - 1)
    raise UnsupportedError(f"there is no coordinate transformation '{transformation}'.")


def _counts_and_scales(before: Array, scales: Staged | None, sizes: Staged | None, policy: str) -> tuple[Array, Array]:
    given = scales if sizes is None or not sizes.size else sizes
    if given is None or given.shape != before.shape:
        raise VerifyError(f"it needs a scale or a size for each of {len(before)} axes.")
    if given is scales:
        factors = given.known("the scales").astype(np.float32)
        require(((factors > 0) & np.isfinite(factors)).all(), f"its scales must be positive, not {factors.tolist()}.")
        return (factors * before.astype(np.float32)).astype(int), factors.astype(float)
    after = given.known("the size")
    require((after > 0).all(), f"its sizes must be positive, not {after.tolist()}.")
    require(before.all(), "it has no elements to read.")
    if policy == "stretch":
        return after, after / before
    require(policy in ("not_larger", "not_smaller"), f"there is no policy '{policy}'.")
    factor = (min if policy == "not_larger" else max)(after / before)
    return (factor * before + 0.5).astype(int), np.full(len(before), factor)


def _interpolated(x: Staged, sources: dict[int, Array], mode: str) -> Staged | None:
    """`nn.interpolate`, if it reads the same positions."""
    if not (sources and x.is_float and 3 <= x.ndim <= 5 and min(sources) >= 2):
        return None

    def agrees(size: int, at: Array, corners: bool) -> bool:
        usual = _sources("align_corners" if corners else "half_pixel", size, len(at), len(at) / size)
        return np.allclose(at, np.arange(len(at)) * size // len(at) if mode == "nearest" else usual, 0, 1e-6)

    for corners in True, False:
        if all(agrees(x.shape[axis], at, corners) for axis, at in sources.items()):
            size = [len(sources[axis]) if axis in sources else x.shape[axis] for axis in range(2, x.ndim)]
            return x.apply("interpolate", size, mode, corners)
    return None


@row("Resize")
def _resize(
    node: Node,
    x: Staged,
    roi: Staged | None = None,
    scales: Staged | None = None,
    sizes: Staged | None = None,
    *,
    mode: str,
    coordinate_transformation_mode: str = "asymmetric",
    nearest_mode: str = "floor",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
    antialias: int = 0,
    axes: list[int] | None = None,
    keep_aspect_ratio_policy: str = "stretch",
) -> Staged:
    require(mode in ("nearest", "linear", "cubic"), f"there is no mode '{mode}'.")
    require(mode == "nearest" or x.dtype != bool, "it cannot interpolate booleans.")
    require(nearest_mode in _ROUNDINGS, f"there is no nearest_mode '{nearest_mode}'.")
    axes, crops = [*map(x.axis, axes or range(x.ndim))], coordinate_transformation_mode == "tf_crop_and_resize"
    counts, factors = _counts_and_scales(np.take(x.shape, axes), scales, sizes, keep_aspect_ratio_policy)
    require(not crops or roi is None or roi.size == 2 * len(axes), "its region needs a start and an end for each axis.")
    spans = roi.known("the region").reshape(2, -1).T if crops and roi is not None else [()] * len(axes)
    sources, stretches, outside = {}, {}, np.False_
    for axis, count, scale, span in zip(axes, counts, factors, spans, strict=True):
        if scale == 1 and not crops:
            continue
        at = _sources(coordinate_transformation_mode, x.shape[axis], count, scale, *span)
        if crops:
            outside = outside | ((at < 0) | (at > x.shape[axis] - 1)).reshape(-1, *[1] * (x.ndim - axis - 1))
        if mode == "nearest":  # A scale is exact only to single precision, and so is a tie.
            at = _ROUNDINGS[nearest_mode](at.astype(np.float32)).clip(0, x.shape[axis] - 1)
        if not np.array_equal(at, np.arange(x.shape[axis])):
            sources[axis], stretches[axis] = at, max(1, 1 / scale) if antialias else 1
    is_usual = set(stretches.values()) == {1} and (mode != "cubic" or (cubic_coeff_a, exclude_outside) == (-0.75, 0))
    if not is_usual or (y := _interpolated(x, sources, mode)) is None:
        y = x if mode == "nearest" else x.widened() if x.is_float else x.astype(np.float64)
        for axis, at in sources.items():
            y = resample(y, axis, at, mode, cubic_coeff_a, stretches[axis], clamps=not exclude_outside)
        y = saturated(y.apply("round"), x.dtype) if y.is_float and not x.is_float else y.astype(x.dtype)
    return where(node.graph.constant(outside), node.graph.constant(extrapolation_value, x.dtype), y)


@row("Upsample")
def _upsample(node: Node, x: Staged, scales: Any, *, mode: str) -> Staged:
    return _resize(node, x, None, x.graph.constant(scales), mode="linear" if mode == "bilinear" else mode)


def _sample_volume(x: Array, grid: Array, is_nearest: bool, padding: str, aligns_corners: bool) -> Array:
    """`nn.grid_sample` has only two spatial dimensions."""
    sizes = np.array(x.shape[2:], grid.dtype)
    low, span = (0, sizes - 1) if aligns_corners else (-0.5, sizes)
    at = (grid[..., ::-1] + 1) / 2 * span + low
    if padding == "reflection":
        at = low + span - abs((at - low) % np.maximum(2 * span, 1) - span)
    at = at if padding == "zeros" else at.clip(0, sizes - 1)
    read = partial(map_coordinates, order=0 if is_nearest else 1)
    return jax.vmap(jax.vmap(read, (0, None)))(x, jnp.unstack(at.round() if is_nearest else at, axis=-1))


@row("GridSample")
def _grid_sample(node: Node, x: Staged, grid: Staged, *, mode: str, padding_mode: str, align_corners: int) -> Staged:
    require(0 not in x.shape[2:], "it cannot sample an empty image.")
    mode, wide = {"linear": "bilinear", "cubic": "bicubic"}.get(mode, mode), promoted(x, grid)
    if x.ndim == grid.ndim == 5 and (grid.shape[0], grid.shape[-1]) == (x.shape[0], 3) and mode != "bicubic":
        options = {"is_nearest": mode == "nearest", "padding": padding_mode, "aligns_corners": bool(align_corners)}
        y = wide[0].widened().traced(_sample_volume, wide[1].widened(), **options)
    else:
        y = wide[0].apply("grid_sample", wide[1], mode, padding_mode, bool(align_corners))
    return y.astype(x.dtype)
