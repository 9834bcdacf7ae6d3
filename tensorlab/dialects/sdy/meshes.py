"""Meshes and shardings as plain values: which device holds which part of an array."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tensorlab.ir.attributes import quoted


@dataclass(frozen=True)
class Mesh:
    """A grid of devices with named axes. The devices are numbered from 0, in row-major order."""

    axes: tuple[tuple[str, int], ...]
    device_ids: tuple[int, ...] = ()
    """Another numbering, if there is one."""

    @cached_property
    def shape(self) -> dict[str, int]:
        return dict(self.axes)

    @property
    def size(self) -> int:
        return self.extent(self.shape)

    def extent(self, axes: Collection[str]) -> int:
        return math.prod(self.shape[axis] for axis in axes)

    def position(self, device: int, axes: Sequence[str]) -> int:
        """Where the device is among those that differ only along these axes, of which the first varies slowest."""
        coordinates = dict(zip(self.shape, np.unravel_index(device, tuple(self.shape.values())), strict=True))
        position = 0
        for axis in axes:
            position = position * self.shape[axis] + int(coordinates[axis])
        return position

    def groups(self, axes: Sequence[str]) -> list[list[int]]:
        """The devices that differ only along these axes, each group in the order of `position`."""
        grid = np.arange(self.size).reshape(tuple(self.shape.values()))
        grid = np.moveaxis(grid, [list(self.shape).index(axis) for axis in axes], range(-len(axes), 0))
        groups: list[list[int]] = grid.reshape(-1, self.extent(axes)).tolist()
        return groups


class Axis(NamedTuple):
    """An axis of a mesh, or a factor of one: `"x":(2)4` is the factor 4 that comes after a factor 2."""

    name: str
    factor: tuple[int, int] | None = None

    def __str__(self) -> str:
        return quoted(self.name) + (":({}){}".format(*self.factor) if self.factor else "")


class Split(NamedTuple):
    """The axes that one dimension is cut along, the slowest first. If it is open, the compiler may add more."""

    axes: tuple[Axis, ...] = ()
    is_open: bool = False
    priority: str = ""

    def __str__(self) -> str:
        return "{" + ", ".join([*map(str, self.axes), *"?" * self.is_open]) + "}" + self.priority

    def among(self, names: Collection[str]) -> tuple[str, ...]:
        return tuple(axis.name for axis in self.axes if axis.name in names)


class Sharding(NamedTuple):
    """How an array lies on a mesh. Along an axis that cuts no dimension, every device has a copy."""

    mesh: str
    dimensions: tuple[Split, ...]
    replicated: tuple[Axis, ...] = ()
    """The axes along which there must be copies."""
    unreduced: tuple[Axis, ...] = ()
    """The axes along which the devices hold terms, whose sum is the array."""

    @property
    def axes(self) -> list[Axis]:
        """All that it mentions."""
        return [*(axis for split in self.dimensions for axis in split.axes), *self.replicated, *self.unreduced]

    def summed(self, names: Collection[str]) -> tuple[str, ...]:
        return Split(self.unreduced).among(names)
