"""Constants, shapes, and the ops that only move elements."""

from __future__ import annotations

import math
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from tensorlab.frontends.networks.indexing import from_front, take
from tensorlab.frontends.networks.staged import Staged, as_slice, broadcast_shapes, concatenate
from tensorlab.frontends.onnx.table import Node, row
from tensorlab.ir import UnsupportedError, VerifyError

_LONGEST_RANGE = 1 << 28


@row("Constant")
def _constant(node: Node, **spellings: Any) -> Staged:
    if len(spellings) != 1 or any("string" in name for name in spellings):
        raise UnsupportedError("it must hold one number or one tensor of numbers.")
    ((name, value),) = spellings.items()
    if isinstance(value, np.ndarray) and value.dtype.hasobject:
        raise UnsupportedError("it holds strings.")
    return node.graph.constant(value, np.float32 if "float" in name else np.int64 if "int" in name else None)


@row("ConstantOfShape")
def _constant_of_shape(node: Node, shape: Staged, value: Any = None) -> Staged:
    return node.graph.constant(np.float32(0) if value is None else value).reshape(()).expand(_sizes(node, shape))


def _sizes(node: Node, shape: Staged) -> tuple[int, ...]:
    if min(sizes := node.ints(shape, "the shape"), default=0) < 0:
        raise VerifyError(f"the shape {sizes} has a negative size.")
    return tuple(sizes)


@row("Range")
def _range(node: Node, start: Staged, limit: Staged, delta: Staged) -> Staged:
    first, last, step = (each.reshape(()).known("the range").item() for each in (start, limit, delta))
    if not (step and -math.inf < (last - first) / step < _LONGEST_RANGE):
        raise UnsupportedError(f"the range from {first} to {last} in steps of {step} is too long.")
    return node.graph.constant(first + np.arange(math.ceil((last - first) / step)) * step, start.dtype)


@row("Shape")
def _shape(node: Node, x: Staged, start: int = 0, end: int | None = None) -> Staged:
    return node.graph.constant(x.shape[start:end], np.int64)


@row("Size")
def _size(node: Node, x: Staged) -> Staged:
    return node.graph.constant(x.size, np.int64)


@row("Reshape")
def _reshape(node: Node, x: Staged, shape: Any, allowzero: int = 0) -> Staged:
    """A zero keeps the size that the axis has."""
    sizes = node.ints(shape, "the shape")
    return x.reshape(size if size or allowzero else x.length(axis) for axis, size in enumerate(sizes))


@row("Flatten")
def _flatten(node: Node, x: Staged, axis: int) -> Staged:
    return x.reshape([math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@row("Squeeze")
def _squeeze(node: Node, x: Staged, axes: Any = None) -> Staged:
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    return x.squeeze(*ones if axes is None else node.ints(axes, "the axes"))


@row("Unsqueeze")
def _unsqueeze(node: Node, x: Staged, axes: Any) -> Staged:
    try:
        return x.reshape(np.expand_dims(np.broadcast_to(False, x.shape), node.ints(axes, "the axes")).shape)
    except (ValueError, OverflowError) as error:
        raise VerifyError(f"cannot add axes to {list(x.shape)}: {error}.") from None


@row("Transpose")
def _transpose(node: Node, x: Staged, perm: list[int] | None = None) -> Staged:
    return x.permute(range(x.ndim)[::-1] if perm is None else perm)


@row("Expand")
def _expand(node: Node, x: Staged, shape: Staged) -> Staged:
    return x.expand(broadcast_shapes(x.shape, _sizes(node, shape)))


@row("Concat")
def _concat(node: Node, *parts: Staged, axis: int = 1) -> Staged:
    """PyTorch lets an empty vector stand for nothing, whatever the rank of the others."""
    return concatenate([each for each in parts if each.shape != (0,)] or parts, axis)


@row("Split")
def _split(node: Node, x: Staged, split: Any = None, *, axis: int = 0, num_outputs: int = 0) -> tuple[Staged, ...]:
    size, count = x.length(axis), num_outputs or node.outputs
    if split is None:
        ends = [min(size, at * math.ceil(size / count)) for at in range(count + 1)]
    elif (ends := [0, *accumulate(node.ints(split, "the parts' sizes"))])[-1] != size:
        raise VerifyError(f"cannot split {size} elements into parts of {ends[-1]} in all.")
    return tuple(x.narrow(axis, start, end) for start, end in pairwise(ends))


@row("Slice")
def _slice(node: Node, x: Staged, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Staged:
    starts, ends = node.ints(starts, "the start"), node.ints(ends, "the end")
    axes = range(len(starts)) if axes is None else node.ints(axes, "the axes")
    steps = [1] * len(starts) if steps is None else node.ints(steps, "the step")
    if not len(starts) == len(ends) == len(axes) == len(steps) or 0 in steps or not x.ndim:
        raise VerifyError("it needs a start, an end and a step other than 0 for each axis.")
    spans = [slice(None)] * x.ndim
    for axis, start, end, step in zip(map(x.axis, axes), starts, ends, steps, strict=True):
        size = x.shape[axis]  # Unlike Python's, a walk backwards from before the start has the first element.
        spans[axis] = as_slice(range(size)[max(start, -size) : end : step])
    return x[tuple(spans)]


@row("Gather")
def _gather(node: Node, x: Staged, indices: Staged, axis: int) -> Staged:
    return take(x, from_front(indices, x.length(axis)), axis)
