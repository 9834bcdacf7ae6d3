"""Memory on the `jax` backend: variables that hold arrays, and views that read and replace parts of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.ir.layouts import Descriptor
from tensorlab.ir.machine import Array


class Cell:
    """A memref: a variable that holds an array. Each store gives it a new one."""

    def __init__(self, value: Array, *, read_only: bool = False) -> None:
        self.value, self.shape, self.dtype = value, value.shape, value.dtype
        self.read_only, self.changed = read_only, False

    @property
    def allocation(self) -> Cell:
        return self

    @property
    def capacity(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def descriptor(self) -> Descriptor:
        return Descriptor.dense(self.shape)

    def viewed(self, descriptor: Descriptor, is_part: bool = False) -> Cell:
        return _Window(self, descriptor, self.shape if is_part else None)

    def retyped(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Cell:
        return _Retyped(self, shape, dtype)

    def element(self, indices: Sequence[Array]) -> Cell:
        """A view of one element, which may be a vector."""
        own, rank = self.descriptor, len(indices)
        return self.viewed(Descriptor(own.sizes[rank:], own.strides[rank:], own.position(indices)))


class _View(Cell):
    """Its value is made from that of its source, and is put back there."""

    def __init__(self, source: Cell, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.source, self.shape, self.dtype, self.read_only = source, shape, dtype, source.read_only

    @property
    def allocation(self) -> Cell:
        return self.source.allocation


class _Retyped(_View):
    """Bytes, seen as other elements."""

    @property
    def value(self) -> Array:
        raw = jnp.asarray(self.source.value)
        return (raw != 0 if self.dtype == bool else raw.view(self.dtype)).reshape(self.shape)

    @value.setter
    def value(self, value: Array) -> None:
        self.source.value = value.reshape(-1).view(self.source.dtype)


class _Box(NamedTuple):
    """For each axis of a dense array of the shape `grid`, so many elements in such steps."""

    grid: tuple[int, ...]
    counts: list[int]
    steps: list[int]
    order: list[int]
    """The axes as the view runs through them."""

    def starts(self, offset: Array) -> list[Array]:
        """The lowest corner, given the position of the view's first element."""
        rows = zip(self.grid, Descriptor.dense(self.grid).strides, self.counts, self.steps, strict=True)
        return [offset // stride % size + min(0, (count - 1) * step) for size, stride, count, step in rows]

    @property
    def spans(self) -> list[int]:
        return [(count - 1) * abs(step) + 1 for count, step in zip(self.counts, self.steps, strict=True)]


def _box_in(grid: tuple[int, ...], view: Descriptor) -> _Box | None:
    """The view as a box, if each of its strides moves along one axis of the grid."""
    units = Descriptor.dense(grid).strides
    box = _Box(grid, [1] * len(grid), [1] * len(grid), [])
    for size, stride in zip(view.sizes, view.strides, strict=True):
        if size == 1:
            continue
        axis = next((at for at, unit in enumerate(units) if unit <= abs(stride) < unit * grid[at]), None)
        if axis is None or stride % units[axis]:
            return None
        step = int(stride) // units[axis]
        if axis not in box.order:
            box.order.append(axis)
        elif box.order[-1] != axis or box.steps[axis] != size * step:  # Otherwise it splits the dimension before.
            return None
        box.counts[axis], box.steps[axis] = box.counts[axis] * size, step
    box.order.extend(axis for axis in range(len(grid)) if axis not in box.order)
    return box if all(span <= size for span, size in zip(box.spans, grid, strict=True)) else None


class _Window(_View):
    """The elements that a descriptor picks. XLA does far better with a slice than with an array of positions."""

    def __init__(self, source: Cell, descriptor: Descriptor, grid: tuple[int, ...] | None) -> None:
        """`grid` is a shape of the source in which no row of the view runs over into the next, if one is known."""
        super().__init__(source, descriptor.sizes, source.dtype)
        self.descriptor, self.grid = descriptor, grid

    @property
    def capacity(self) -> int:
        return self.source.capacity

    def viewed(self, descriptor: Descriptor, is_part: bool = False) -> Cell:
        own = self.descriptor
        is_whole = not _is_traced(own.offset, *own.strides) and own.is_dense and own.length == self.capacity
        return _Window(self.source, descriptor, (self.shape if is_whole else self.grid) if is_part else None)

    @cached_property
    def _box(self) -> _Box | None:
        view = self.descriptor
        if _is_traced(*view.strides):
            return None
        if self.grid is not None and (box := _box_in(self.grid, view)):
            return box
        if not _is_traced(view.offset) and (box := _box_in(self.source.shape, view)):
            ends = zip(box.starts(view.offset), box.spans, box.grid, strict=True)
            if all(0 <= start <= size - span for start, span, size in ends):
                return box
        return _box_in((self.capacity,), view)

    @property
    def value(self) -> Array:
        if 0 in self.shape or not self.capacity:
            return np.zeros(self.shape, self.dtype)
        whole = jnp.asarray(self.source.value)
        if (box := self._box) is None:
            return whole.reshape(-1).at[self.descriptor.positions()].get(mode="clip")
        span = _slice(whole.reshape(box.grid), box.starts(self.descriptor.offset), box.spans)
        part = lax.slice(span, [0] * span.ndim, span.shape, [*map(abs, box.steps)])
        return _mirrored(part, box).transpose(box.order).reshape(self.shape)

    @value.setter
    def value(self, value: Array) -> None:
        if 0 in self.shape or not self.capacity:
            return
        whole = jnp.asarray(self.source.value)
        if (box := self._box) is None:
            new = whole.reshape(-1).at[self.descriptor.positions()].set(value)
        else:
            grid, starts = whole.reshape(box.grid), box.starts(self.descriptor.offset)
            ordered = value.reshape([box.counts[axis] for axis in box.order])
            part = _mirrored(ordered.transpose([*map(box.order.index, range(grid.ndim))]), box)
            if box.spans != box.counts:
                picks = tuple(slice(None, None, abs(step)) for step in box.steps)
                part = _slice(grid, starts, box.spans).at[picks].set(part)
            new = lax.dynamic_update_slice(grid, part, starts, allow_negative_indices=False)
        self.source.value = new.reshape(whole.shape)


def _slice(array: Array, starts: list[Array], sizes: list[int]) -> Array:
    return lax.dynamic_slice(array, starts, sizes, allow_negative_indices=False)


def _mirrored(part: Array, box: _Box) -> Array:
    return lax.rev(part, [axis for axis, step in enumerate(box.steps) if step < 0])


def _is_traced(*numbers: Array) -> bool:
    return any(isinstance(number, jax.Array) for number in numbers)
