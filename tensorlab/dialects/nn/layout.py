"""The ops that move elements by a fixed plan: reshapes, permutations, slices and joins."""

from __future__ import annotations

import math
from functools import partial

from tensorlab.dialects.nn.attributes import INT, INTEGERS, RANGES
from tensorlab.dialects.nn.checks import at_least, axis_of, has_shape, integers, resized, same_dtype, spelled
from tensorlab.dialects.nn.dialect import ANY, nn_op
from tensorlab.ir import Machine, Op, TensorType, counted, require
from tensorlab.ir.machine import Array

_layout = partial(nn_op, traits="pure layout")
_X = {"x": ANY}


def axes_of(op: Op, rank: int) -> tuple[int, ...]:
    """The attribute `axes`, counted from the front."""
    axes = integers(op, "axes")
    is_valid = all(-rank <= axis < rank for axis in axes) and len({axis % rank for axis in axes}) == len(axes)
    require(is_valid, f"needs distinct axes of a tensor with {counted(rank, 'dimension')}, not {spelled(axes)}.")
    return tuple(axis % rank for axis in axes)


def positions(op: Op, shape: tuple[int, ...]) -> list[range]:
    """For each dimension, the positions that the op's range picks. A negative step walks [start, end) backwards."""
    spans = op["ranges"]
    require(len(spans) <= len(shape), f"has {counted(len(spans), 'range')} for the shape {spelled(shape)}.")
    require(all(span.step for span in spans), "has a range whose step is 0.")
    picked = [range(size)[span.start : span.stop][:: span.step] for span, size in zip(spans, shape, strict=False)]
    return picked + [range(size) for size in shape[len(spans) :]]


def _verify_reshape(op: Op) -> None:
    x, y = op["x"].type, op["y"].type
    same_dtype(x=x, y=y)
    sizes = f"that has {counted(x.size, 'element')}, not {y.size:,}"
    require(x.size == y.size, f"cannot make {spelled(y.shape)} of {spelled(x.shape)}: {sizes}.")


@_layout("reshape", _X, {"shape?": INTEGERS}, verify=_verify_reshape)
def _reshape(op: Op, x: TensorType) -> TensorType | None:
    """The same elements, in row-major order, in the result's shape. One size in `shape` may be -1."""
    if op["shape"] is None:
        return None
    shape = integers(op, "shape")
    known = math.prod(size for size in shape if size != -1)
    require(shape.count(-1) <= 1 and min(shape, default=0) >= -1, f"can work out one size only: {spelled(shape)}.")
    is_whole = -1 not in shape or (known and x.size % known == 0)
    require(is_whole, f"cannot make {spelled(shape)} of the {counted(x.size, 'element')} of {spelled(x.shape)}.")
    return x.with_shape(x.size // known if size == -1 else size for size in shape)


def _verify_expand(op: Op) -> None:
    x, y = op["x"].type, op["y"].type
    same_dtype(x=x, y=y)
    stretches = x.rank <= y.rank and all(m in (1, n) for m, n in zip(x.shape[::-1], y.shape[::-1], strict=False))
    require(stretches, f"cannot stretch {spelled(x.shape)} to {spelled(y.shape)}: only a size of 1 stretches.")


@nn_op("expand", _X, {"shape?": INTEGERS}, traits="pure broadcast", verify=_verify_expand)
def _expand(op: Op, x: TensorType) -> TensorType | None:
    """Stretches dimensions of size 1, and adds leading ones, to reach the result's shape."""
    if op["shape"] is None:
        return None
    require(min(integers(op, "shape"), default=0) >= 0, f"has a negative size in {spelled(integers(op, 'shape'))}.")
    return x.with_shape(integers(op, "shape"))


def _permuted(machine: Machine, op: Op, x: Array) -> Array:
    """In NumPy this is a view, so a weight that is also used transposed is not copied."""
    return x.transpose(axes_of(op, x.ndim))


@_layout("permute", _X, {"axes": INTEGERS}, traits="pure layout no_fold", run=_permuted)
def _permute(op: Op, x: TensorType) -> TensorType:
    """Dimension i of the result is dimension axes[i] of x."""
    axes = axes_of(op, x.rank)
    require(len(axes) == x.rank, f"needs each of the {x.rank} axes of {spelled(x.shape)} once, not {spelled(axes)}.")
    return x.with_shape(x.shape[axis] for axis in axes)


@_layout("flip", _X, {"axes": INTEGERS})
def _flip(op: Op, x: TensorType) -> TensorType:
    """Reverses these axes."""
    axes_of(op, x.rank)
    return x


@_layout("unfold", _X, {"dim": INT, "size": INT, "step": (INT, 1)})
def _unfold(op: Op, x: TensorType) -> TensorType:
    """Sliding windows along one dimension. The window is a new last axis."""
    axis, size = axis_of(op, x.rank), at_least(op, "size", 1)
    windows = max(0, (x.static_shape[axis] - size) // at_least(op, "step", 1) + 1)
    return x.with_shape((*resized(x, axis, windows).shape, size))


@_layout("slice", _X, {"ranges": RANGES}, ranges=["ranges"])
def _slice(op: Op, x: TensorType) -> TensorType:
    """What a range in each dimension picks. A negative step walks [start, end) backwards."""
    return x.with_shape(map(len, positions(op, x.static_shape)))


@_layout("slice_assign", {"x": ANY, "value": ANY}, {"ranges": RANGES}, ranges=["ranges"])
def _slice_assign(op: Op, x: TensorType, value: TensorType) -> TensorType:
    """x, with the value in place of what the ranges pick."""
    same_dtype(x=x, value=value)
    has_shape("a value", value, _slice(op, x).shape, "which is what its ranges pick")
    return x


@_layout("repeat", _X, {"dim": INT, "times": INT})
def _repeat(op: Op, x: TensorType) -> TensorType:
    """Tiles x along one dimension: abab, not aabb."""
    axis = axis_of(op, x.rank)
    return resized(x, axis, x.static_shape[axis] * at_least(op, "times", 0))


@_layout("cat", {"tensors*": ANY}, {"dim": INT})
def _cat(op: Op, tensors: list[TensorType]) -> TensorType:
    """Joins tensors along an existing dimension."""
    require(tensors, "needs at least one tensor.")
    first, axis = tensors[0], axis_of(op, tensors[0].rank)
    same_dtype(**{f"tensor {number}": each for number, each in enumerate(tensors)})
    for each in tensors:
        agrees = each.rank == first.rank and resized(each, axis, 0) is resized(first, axis, 0)
        require(
            agrees, f"cannot join {spelled(first.shape)} and {spelled(each.shape)}: only dimension {axis} may differ."
        )
    return resized(first, axis, sum(each.static_shape[axis] for each in tensors))
