"""`gather` and `scatter`, which read and write windows at positions that a tensor of indices gives.

The two are mirror images. Each relates an operand, the indices, and a tensor of windows, which is
the result of a gather and the updates of a scatter.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from tensorlab.dialects.stablehlo.checks import (
    combined_elements,
    common_shape,
    require_dimensions,
    require_length,
    require_same_elements,
    require_slice_fits,
    shape_of,
    type_of,
    without,
)
from tensorlab.dialects.stablehlo.dialect import INDICES, RETURN, VALUE, stablehlo
from tensorlab.ir import Op, Record, TensorType, Type, Value, VerifyError, counted, require

IN_BOUNDS = "tensorlab.promise_in_bounds"
"""Marks an op that JAX was promised valid indices for. It changes only the gradient at an index that is not."""


class Indexing(NamedTuple):
    """The dimension numbers of either op, in the order in which its attribute lists them."""

    window: tuple[int, ...]
    """The dimensions of the windows tensor that run within one window."""
    collapsed: tuple[int, ...]
    """The operand's dimensions in which a window is one element thick, and which it leaves out."""
    operand_batch: tuple[int, ...]
    indices_batch: tuple[int, ...]
    """These two are paired: each entry of the batch indexes only its own part of the operand."""
    indexed: tuple[int, ...]
    """The operand's dimension for each entry of an index vector."""
    vector: int
    """The dimension of the indices along which an index vector lies. One past the last means single numbers."""

    @staticmethod
    def of(op: Op) -> Indexing:
        return Indexing(*_numbers_of(op).values())


def _numbers_of(op: Op) -> Any:
    return op["scatter_dimension_numbers" if op.name == "stablehlo.scatter" else "dimension_numbers"]


def _dimension_numbers(name: str, *lists: str) -> Record:
    fields = {**dict.fromkeys(lists, "i64s"), "index_vector_dim": "i64"}
    return stablehlo.attribute(Record(name, fields, {**dict.fromkeys(lists, ()), "index_vector_dim": 0}))


def _checked(op: Op, operand: Value, indices: Value) -> tuple[Indexing, tuple[int, ...]]:
    """The dimension numbers, and the shape in which the windows are arranged."""
    dims = Indexing.of(op)
    window, collapsed, operand_batch, indices_batch, indexed, _ = _numbers_of(op)
    shape, index_shape = shape_of(operand), shape_of(indices)
    require(0 <= dims.vector <= len(index_shape), f"has an index_vector_dim of {dims.vector} for {indices.type}.")
    arrangement = without(index_shape, [dims.vector])

    require_length(indexed, dims.indexed, (*index_shape, 1)[dims.vector], "number in an index vector")
    for name, dimensions in (collapsed, dims.collapsed), (indexed, dims.indexed):
        require_dimensions(
            f"'{name}' and '{operand_batch}'", dimensions + dims.operand_batch, len(shape), "the operand"
        )
    require_dimensions(f"'{indices_batch}'", dims.indices_batch, len(index_shape), "the tensor of indices")
    require_dimensions(f"'{window}'", dims.window, len(arrangement) + len(dims.window), "the tensor of windows")
    for name in window, collapsed, operand_batch:
        require(list(_numbers_of(op)[name]) == sorted(_numbers_of(op)[name]), f"needs '{name}' in increasing order.")
    if (covered := len(dims.window + dims.collapsed + dims.operand_batch)) != len(shape):
        raise VerifyError(
            f"needs '{window}', '{collapsed}' and '{operand_batch}' to add up to the operand's "
            f"{counted(len(shape), 'dimension')}, not to {covered}."
        )

    require(dims.vector not in dims.indices_batch, f"cannot have its index_vector_dim in '{indices_batch}'.")
    ours, theirs = [shape[dim] for dim in dims.operand_batch], [index_shape[dim] for dim in dims.indices_batch]
    require(ours == theirs, f"has batching dimensions of sizes {ours} in its operand, but {theirs} in its indices.")
    return dims, arrangement


def _infer_gather(op: Op) -> Type:
    dims, arrangement = _checked(op, op["operand"], op["start_indices"])
    sizes, left_out = op["slice_sizes"], dims.collapsed + dims.operand_batch
    require_slice_fits(sizes, op["operand"])
    for dim in left_out:
        require(sizes[dim] <= 1, f"leaves out dimension {dim}, so its slice size must be 1, not {sizes[dim]}.")
    shape = list(arrangement)
    for dim, size in zip(dims.window, without(sizes, left_out), strict=True):
        shape.insert(dim, size)
    return type_of(op["operand"]).with_shape(shape)


stablehlo.sized_op(
    "gather",
    """Reads a window at each index, clamped to lie inside the operand.

    The gradient of an index out of range goes to the window that was read, as for JAX's `mode="clip"`. If the op is
    marked `tensorlab.promise_in_bounds`, as an imported `x[i]` is, such an index sends no gradient.
    """,
    operands={"operand": VALUE, "start_indices": INDICES},
    results={"result": VALUE},
    attrs={
        "dimension_numbers": _dimension_numbers(
            "stablehlo.gather",
            "offset_dims",
            "collapsed_slice_dims",
            "operand_batching_dims",
            "start_indices_batching_dims",
            "start_index_map",
        ),
        "slice_sizes": "i64s",
        "indices_are_sorted": "bool",
    },
    defaults={"indices_are_sorted": False},
    traits="layout pure",
    infer=_infer_gather,
)


def _infer_scatter(op: Op) -> list[Type]:
    inputs, updates = op["inputs"], op["updates"]
    shape, windows = common_shape("inputs", inputs), common_shape("updates", updates)
    for input, update in zip(inputs, updates, strict=True):
        require_same_elements(input, update)
    dims, arrangement = _checked(op, inputs[0], op["scatter_indices"])
    if len(windows) != len(arrangement) + len(dims.window) or without(windows, dims.window) != arrangement:
        raise VerifyError(
            f"needs one window for each index: updates of sizes {list(arrangement)} besides "
            f"the window dimensions {list(dims.window)}, not {updates[0].type}."
        )
    for dim, whole in zip(dims.window, without(shape, dims.collapsed + dims.operand_batch), strict=True):
        require(windows[dim] <= whole, f"cannot fit dimension {dim} of {updates[0].type} into {inputs[0].type}.")
    return [TensorType(shape, element) for element in combined_elements(op, "update_computation", inputs)]


stablehlo.sized_op(
    "scatter",
    "Combines a window of updates into the input at each index, dropping those that do not fit.",
    operands={"inputs*": VALUE, "scatter_indices": INDICES, "updates*": VALUE},
    results={"results*": VALUE},
    attrs={
        "scatter_dimension_numbers": _dimension_numbers(
            "stablehlo.scatter",
            "update_window_dims",
            "inserted_window_dims",
            "input_batching_dims",
            "scatter_indices_batching_dims",
            "scatter_dims_to_operand_dims",
        ),
        "indices_are_sorted": "bool",
        "unique_indices": "bool",
    },
    defaults={"indices_are_sorted": False, "unique_indices": False},
    regions={"update_computation": RETURN},
    traits="recursive same_variadic_size",
    infer=_infer_scatter,
)
