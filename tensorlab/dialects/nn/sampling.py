"""The ops that change an image's resolution: pools, interpolation and grid sampling."""

from __future__ import annotations

from tensorlab.dialects.nn.attributes import INTEGERS, SWITCH, Keyword
from tensorlab.dialects.nn.checks import has_layout, has_shape, index_type, per_axis, same_dtype, spelled, stated
from tensorlab.dialects.nn.dialect import FLOAT, IMAGES, declare
from tensorlab.dialects.nn.products import Window, windows
from tensorlab.ir import Op, TensorType, require


def _spatial_sizes(x: TensorType) -> tuple[int, ...]:
    has_layout("x", x, "[batch, channels] and 1 to 3 spatial dimensions", 3, 5)
    require(0 not in x.shape[2:], f"has nothing to read in x of shape {spelled(x.shape)}.")
    return x.static_shape[2:]


def pool_windows(op: Op, rank: int) -> list[Window]:
    return windows(op, per_axis(op, "kernel", rank - 2))


def pooled(op: Op, x: TensorType) -> TensorType:
    """`ceil_mode` drops a last window that starts past the input, unless the result is written with such windows."""
    axes = list(zip(_spatial_sizes(x), pool_windows(op, x.rank), strict=True))
    counts = tuple(window.count(size, op["ceil_mode"]) for size, window in axes)
    written = op["g"].type if op.name.endswith("_backward") else stated(op)
    if op["ceil_mode"] and not (written and written.shape[2:] == counts):
        rows = zip(counts, axes, strict=True)
        counts = tuple(count - ((count - 1) * each.stride >= each.padding + size) for count, (size, each) in rows)
    return x.with_shape((*x.shape[:2], *counts))


def _max_pool(op: Op, x: TensorType) -> list[TensorType]:
    y = pooled(op, x)
    return [y, index_type(op, y, 1)] if op["with_indices"] else [y]


def adaptive_avg_pool(op: Op, x: TensorType) -> TensorType:
    return x.with_shape((*x.shape[:2], *per_axis(op, "output_size", len(_spatial_sizes(x)))))


def interpolate(op: Op, x: TensorType) -> TensorType:
    return x.with_shape((*x.shape[:2], *per_axis(op, "size", len(_spatial_sizes(x)))))


def _grid_sample(op: Op, x: TensorType, grid: TensorType) -> TensorType:
    same_dtype(x=x, grid=grid)
    _spatial_sizes(x)
    has_shape("a grid", grid, (x.shape[0], *grid.shape[1:3], 2), "an (x, y) for each image and output position")
    return x.with_shape((*x.shape[:2], *grid.shape[1:3]))


_POOL = {"kernel": INTEGERS, "stride?": INTEGERS, "padding": (INTEGERS, 0), "ceil_mode": (SWITCH, False)}
AVG_POOL_ATTRS = {**_POOL, "count_include_pad": (SWITCH, True)}
MAX_POOL_ATTRS = {**_POOL, "dilation": (INTEGERS, 1), "with_indices": (SWITCH, False)}
ADAPTIVE_ATTRS = {"output_size": INTEGERS}
INTERPOLATE_ATTRS = {
    "size": INTEGERS,
    "mode": (Keyword(["nearest", "linear", "cubic", "lanczos3"]), "nearest"),
    "align_corners": (SWITCH, True),
}

_X = {"x": FLOAT}
declare("avg_pool", "The mean of each window.", _X, pooled, AVG_POOL_ATTRS, traits="pure reduction")
declare(
    "max_pool",
    "The maximum of each window. With `with_indices`, also where in its plane the first maximum lies.",
    _X,
    _max_pool,
    MAX_POOL_ATTRS,
    results="y indices?",
    traits="pure reduction",
)
declare(
    "adaptive_avg_pool",
    "The means of as many bins as `output_size` says, which may overlap.",
    _X,
    adaptive_avg_pool,
    ADAPTIVE_ATTRS,
    traits="pure reduction",
)
declare("interpolate", "Resamples the spatial dimensions to `size`.", _X, interpolate, INTERPOLATE_ATTRS)
declare(
    "grid_sample",
    "Reads x [N, C, H, W] at the points of grid [N, Ho, Wo, 2], each an (x, y) between -1 and 1.",
    {"x": IMAGES, "grid": IMAGES},
    _grid_sample,
    {
        "mode": (Keyword(["nearest", "bilinear", "bicubic"]), "bilinear"),
        "padding_mode": (Keyword(["zeros", "border", "reflection"]), "zeros"),
        "align_corners": (SWITCH, False),
    },
)
