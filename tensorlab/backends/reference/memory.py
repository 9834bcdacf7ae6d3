"""Memory on the `reference` backend, with what it takes to notice its misuse."""

from __future__ import annotations

from typing import Any, Literal
from weakref import WeakSet

import numpy as np

from tensorlab.ir.layouts import Descriptor
from tensorlab.ir.machine import Array

Home = Literal["caller", "heap", "stack", "global"]


class Buffer:
    """A memref. The `array` and `unset` of a view are NumPy's views of those of its allocation."""

    __slots__ = (
        "__weakref__",
        "_base",
        "_descriptor",
        "_start",
        "_views",
        "array",
        "capacity",
        "changed",
        "dtype",
        "first_uses",
        "freed",
        "home",
        "read_only",
        "shape",
        "unset",
    )

    def __init__(self, array: Array, home: Home = "caller", *, unset: bool = False, read_only: bool = False) -> None:
        self.array, self.shape, self.dtype, self.capacity = array, array.shape, array.dtype, array.size
        self.home, self.read_only = home, read_only
        self.changed = self.freed = False
        """Only an allocation keeps track of whether it has changed."""
        self.first_uses: dict[int, Array] = {}
        """For each depth of parallel loops, which iteration first used each element, and how. `races` keeps them."""
        self.unset: Array = np.ones(array.shape, bool) if unset else None
        """Which elements were never written, unless none is."""
        self._base: Buffer | None = None
        self._views: WeakSet[Buffer] | None = None
        self._descriptor: Descriptor | None = None
        self._start = 0
        """The element of the allocation from which the descriptor counts."""

    @property
    def allocation(self) -> Buffer:
        return self._base or self

    @property
    def descriptor(self) -> Descriptor:
        return self._descriptor or Descriptor.dense(self.shape)

    def viewed(self, descriptor: Descriptor, is_part: bool = False) -> Buffer:
        sizes, strides, offset = descriptor
        exact = Descriptor(tuple(map(int, sizes)), tuple(map(int, strides)), int(offset))
        return self.allocation._view(exact, self.dtype, self._start, self.capacity)

    def retyped(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Buffer:
        descriptor = Descriptor.dense(shape)
        return self.allocation._view(descriptor, dtype, self._start + self.descriptor.offset, descriptor.length)

    def _view(self, descriptor: Descriptor, dtype: np.dtype[Any], start: int, capacity: int) -> Buffer:
        view = Buffer(np.empty(0, dtype), self.home, read_only=self.read_only)
        view._base, view._descriptor, view._start = self, descriptor, start
        view.shape, view.capacity = descriptor.sizes, capacity
        if self.freed:
            view.release()
            return view
        self.array = np.asarray(self.array, order="C")  # A constant may have been held as a broadcast.
        view.array = view.over(self.array, None if dtype == self.dtype else dtype)
        if self.unset is not None:  # An element of several bytes has a flag for each.
            width = min(8, dtype.itemsize // self.dtype.itemsize)
            view.unset = view.over(self.unset, np.dtype(bool if width == 1 else f"u{width}"))
        self._views = self._views or WeakSet()
        self._views.add(view)
        return view

    def over(self, cells: Array, dtype: np.dtype[Any] | None = None) -> Array:
        """This memref's part of an array that has a cell for each element of the allocation."""
        if self._base is None:
            return cells
        sizes, strides, offset = self.descriptor
        dtype = cells.dtype if dtype is None else dtype
        if 0 in sizes or not self.capacity:
            return np.zeros(sizes, dtype)
        unit = cells.itemsize * self.dtype.itemsize // self._base.dtype.itemsize
        steps = [stride * unit * (size > 1) for size, stride in zip(sizes, strides, strict=True)]
        raw = cells.reshape(-1).view(np.uint8)
        return np.ndarray(sizes, dtype, raw, self._start * cells.itemsize + offset * unit, steps)

    def snapshot(self) -> Buffer:
        """A copy that the run does not change."""
        copy = Buffer(np.empty(0, self.dtype) if self.freed else self.array.copy(), self.home)
        copy.unset = None if self.unset is None else self.unset.astype(bool)
        if self.freed:
            copy.release()
        return copy

    def release(self) -> None:
        for each in self, *(self._views or ()):
            each.freed, each.array, each.unset, each.first_uses = True, None, None, {}
