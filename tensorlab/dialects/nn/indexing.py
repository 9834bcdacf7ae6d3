"""The ops that read or update elements at given indices. An index out of range is undefined."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tensorlab.dialects.nn.attributes import INT, Keyword
from tensorlab.dialects.nn.checks import axis_of, has_layout, has_shape, resized, same_dtype, spelled
from tensorlab.dialects.nn.dialect import ANY, INTEGER, MATRIX, declare, nn_op, tensor
from tensorlab.ir import Op, TensorType, require

_reading = partial(nn_op, traits="may_trap layout")
_DIM, _ADDS = {"dim": INT}, {"dim": INT, "update": (Keyword(["add"]), "add")}
_LISTED, _PLACED = {"x": ANY, "indices": tensor("i", 1)}, {"x": ANY, "indices": INTEGER}


@_reading("select", _LISTED, _DIM)
def _select(op: Op, x: TensorType, indices: TensorType) -> TensorType:
    """The slices of x at these indices of one dimension."""
    return resized(x, axis_of(op, x.rank), indices.size)


@_reading("gather", _PLACED, _DIM)
def _gather(op: Op, x: TensorType, indices: TensorType) -> TensorType:
    """For each index, the element of x at that position along one dimension."""
    axis = axis_of(op, x.rank)
    agrees = indices.rank == x.rank and resized(indices, axis, 0).shape == resized(x, axis, 0).shape
    shapes = f"x is {spelled(x.shape)} and the indices are {spelled(indices.shape)}"
    require(agrees, f"needs indices that match x in every dimension but {axis}, and {shapes}.")
    return x.with_shape(indices.shape)


@_reading("gather_nd", _PLACED)
def _gather_nd(op: Op, x: TensorType, indices: TensorType) -> TensorType:
    """The last axis of the indices addresses the first dimensions of x."""
    has_layout("indices", indices, "[..., K]", 1)
    *batch, depth = indices.static_shape
    require(1 <= depth <= x.rank, f"has indices of {depth} coordinates each, for x of shape {spelled(x.shape)}.")
    return x.with_shape((*batch, *x.shape[depth:]))


@_reading("embedding", {"w": MATRIX, "indices": INTEGER})
def embedding(op: Op, w: TensorType, indices: TensorType) -> TensorType:
    """The rows of w at these indices."""
    require(w.shape[0], "has no rows to look up.")
    return w.with_shape((*indices.shape, w.shape[1]))


def _update(
    read: Callable[..., TensorType], op: Op, x: TensorType, indices: TensorType, value: TensorType
) -> TensorType:
    same_dtype(x=x, value=value)
    has_shape("a value", value, read(op, x, indices).shape, "which is what its indices pick")
    return x


_UPDATES = [
    ("select_assign", "slices that `select`", _LISTED, _select),
    ("scatter", "elements that `gather`", _PLACED, _gather),
]
for _name, _what, _operands, _read in _UPDATES:
    _doc = f"Adds the value to the {_what} reads. Duplicates accumulate, and booleans are or-ed."
    declare(_name, _doc, {**_operands, "value": ANY}, partial(_update, _read), _ADDS, traits="may_trap")
declare(
    "scatter_nd",
    "Updates what `gather_nd` reads. Duplicate indices are defined only for `add`.",
    {**_PLACED, "values": ANY},
    partial(_update, _gather_nd),
    {"update": (Keyword(["assign", "add", "mul", "min", "max"]), "assign")},
    traits="may_trap",
)
