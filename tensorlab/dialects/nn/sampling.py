"""The ops that change an image's resolution: pools, interpolation and grid sampling."""

from __future__ import annotations

from tensorlab.dialects._scalars.row import Term
from tensorlab.dialects.nn.attributes import INTEGERS, SWITCH, Keyword
from tensorlab.dialects.nn.checks import has_layout, has_shape, index_type, per_axis, same_dtype, spelled, stated
from tensorlab.dialects.nn.dialect import FLOAT, IMAGES, declare, nn_op
from tensorlab.dialects.nn.products import Window, windows
from tensorlab.ir import Op, TensorType, require

_X = {"x": FLOAT}
_POOL = {"kernel": INTEGERS, "stride?": INTEGERS, "padding": (INTEGERS, 0), "ceil_mode": (SWITCH, False)}
_MAX_POOL = {**_POOL, "dilation": (INTEGERS, 1), "with_indices": (SWITCH, False)}
_AVG_POOL = {**_POOL, "count_include_pad": (SWITCH, True)}
_FILTERS = Keyword(["nearest", "linear", "cubic", "lanczos3"])
_CUBIC = -0.75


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


declare(
    "avg_pool",
    """The mean of each window.

    The stride defaults to the kernel. As in PyTorch, `ceil_mode` drops a last window that starts past the input, unless
    the type of the result, or of `g` in the backward op, is written with that window. A window of only padding gives 0.
    """,
    _X,
    pooled,
    _AVG_POOL,
    traits="pure reduction",
)


@nn_op("max_pool", _X, _MAX_POOL, results="y indices?", traits="pure reduction")
def _max_pool(op: Op, x: TensorType) -> list[TensorType]:
    """The maximum of each window. With `with_indices`, also where in its plane the first maximum lies.

    The stride and `ceil_mode` are as for `avg_pool`. A window of only padding gives -inf, and the index -1.
    """
    y = pooled(op, x)
    return [y, index_type(op, y, 1)] if op["with_indices"] else [y]


@nn_op("adaptive_avg_pool", _X, {"output_size": INTEGERS}, traits="pure reduction")
def adaptive_avg_pool(op: Op, x: TensorType) -> TensorType:
    """The means of as many bins as `output_size` says, which may overlap."""
    return x.with_shape((*x.shape[:2], *per_axis(op, "output_size", len(_spatial_sizes(x)))))


def near_tap(distance: Term) -> Term:
    """The weight that the cubic filter gives to a pixel that is at most 1 away."""
    return ((_CUBIC + 2) * distance - (_CUBIC + 3)) * distance * distance + 1


def far_tap(distance: Term) -> Term:
    """The same for a pixel that is between 1 and 2 away."""
    return _CUBIC * (((distance - 5) * distance + 8) * distance - 4)


@nn_op("interpolate", _X, {"size": INTEGERS, "mode": (_FILTERS, "nearest"), "align_corners": (SWITCH, True)})
def interpolate(op: Op, x: TensorType) -> TensorType:
    """Resamples the spatial dimensions to `size`."""
    return x.with_shape((*x.shape[:2], *per_axis(op, "size", len(_spatial_sizes(x)))))


@nn_op(
    "grid_sample",
    {"x": IMAGES, "grid": IMAGES},
    {
        "mode": (Keyword(["nearest", "bilinear", "bicubic"]), "bilinear"),
        "padding_mode": (Keyword(["zeros", "border", "reflection"]), "zeros"),
        "align_corners": (SWITCH, False),
    },
)
def _grid_sample(op: Op, x: TensorType, grid: TensorType) -> TensorType:
    """Reads x [N, C, H, W] at the points of grid [N, Ho, Wo, 2], each an (x, y) between -1 and 1."""
    same_dtype(x=x, grid=grid)
    _spatial_sizes(x)
    has_shape("a grid", grid, (x.shape[0], *grid.shape[1:3], 2), "an (x, y) for each image and output position")
    return x.with_shape((*x.shape[:2], *grid.shape[1:3]))
