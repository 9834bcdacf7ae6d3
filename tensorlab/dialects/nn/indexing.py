"""The ops that read or update elements at given indices. An index out of range is undefined."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tensorlab.dialects.nn.attributes import INT, Keyword
from tensorlab.dialects.nn.checks import axis_of, has_layout, has_shape, resized, same_dtype, spelled
from tensorlab.dialects.nn.dialect import ANY, INTEGER, MATRIX, declare, tensor
from tensorlab.ir import Op, TensorType, require


def _select(op: Op, x: TensorType, indices: TensorType) -> TensorType:
    return resized(x, axis_of(op, x.rank), indices.size)


def _gather(op: Op, x: TensorType, indices: TensorType) -> TensorType:
    axis = axis_of(op, x.rank)
    agrees = indices.rank == x.rank and resized(indices, axis, 0).shape == resized(x, axis, 0).shape
    shapes = f"x is {spelled(x.shape)} and the indices are {spelled(indices.shape)}"
    require(agrees, f"needs indices that match x in every dimension but {axis}, and {shapes}.")
    return x.with_shape(indices.shape)


def _gather_nd(op: Op, x: TensorType, indices: TensorType) -> TensorType:
    has_layout("indices", indices, "[..., K]", 1)
    *batch, depth = indices.static_shape
    require(1 <= depth <= x.rank, f"has indices of {depth} coordinates each, for x of shape {spelled(x.shape)}.")
    return x.with_shape((*batch, *x.shape[depth:]))


def _update(
    read: Callable[..., TensorType], op: Op, x: TensorType, indices: TensorType, value: TensorType
) -> TensorType:
    same_dtype(x=x, value=value)
    has_shape("a value", value, read(op, x, indices).shape, "which is what its indices pick")
    return x


def embedding(op: Op, w: TensorType, indices: TensorType) -> TensorType:
    require(w.shape[0], "has no rows to look up.")
    return w.with_shape((*indices.shape, w.shape[1]))


_DIM, _ADDS = {"dim": INT}, {"dim": INT, "update": (Keyword(["add"]), "add")}
_LISTED, _PLACED = {"x": ANY, "indices": tensor("i", 1)}, {"x": ANY, "indices": INTEGER}
_READS = [
    ("select", "The slices of x at these indices of one dimension.", _LISTED, _select, _DIM),
    ("gather", "For each index, the element of x at that position along one dimension.", _PLACED, _gather, _DIM),
    ("gather_nd", "The last axis of the indices addresses the first dimensions of x.", _PLACED, _gather_nd, {}),
    ("embedding", "The rows of w at these indices.", {"w": MATRIX, "indices": INTEGER}, embedding, {}),
]
for _row in _READS:
    declare(*_row, traits="may_trap layout")

declare(
    "select_assign",
    "Adds the value to the slices that `select` reads. Duplicates accumulate, and booleans are or-ed.",
    {**_LISTED, "value": ANY},
    partial(_update, _select),
    _ADDS,
    traits="may_trap",
)
declare(
    "scatter",
    "Adds the value to the elements that `gather` reads. Duplicates accumulate, and booleans are or-ed.",
    {**_PLACED, "value": ANY},
    partial(_update, _gather),
    _ADDS,
    traits="may_trap",
)
declare(
    "scatter_nd",
    "Updates what `gather_nd` reads. Duplicate indices are defined only for `add`.",
    {**_PLACED, "values": ANY},
    partial(_update, _gather_nd),
    {"update": (Keyword(["assign", "add", "mul", "min", "max"]), "assign")},
    traits="may_trap",
)
