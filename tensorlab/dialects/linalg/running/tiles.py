"""A box of points of a structured op, and the elements that a map picks for them."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from tensorlab.dialects._shaped import is_known
from tensorlab.dialects.linalg.structure import loops_in
from tensorlab.ir.affine import Dim
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.machine import Array


class Window(NamedTuple):
    """The elements `operand[where]`. As lanes, with an axis for each loop, they have the `shape`."""

    where: tuple[Array, ...]
    shape: tuple[int, ...]
    loops: list[int] | None
    """The loop that each slice runs along. `None` if `where` is made of arrays, which give lanes as they are."""

    def to_lanes(self, elements: Array) -> Array:
        return elements if self.loops is None else elements.transpose(np.argsort(self.loops)).reshape(self.shape)

    def from_lanes(self, lanes: Array) -> Array:
        if self.loops is None:
            return lanes
        in_order = sorted(self.loops)
        return lanes.reshape([self.shape[loop] for loop in in_order]).transpose([*map(in_order.index, self.loops)])

    def covers(self, shape: tuple[int, ...]) -> bool:
        """Whether `operand[where]` is all the elements in their order."""
        is_forward = self.loops is not None and all(each.step > 0 for each in self.where if isinstance(each, slice))
        return is_forward and math.prod(self.shape) == math.prod(shape)


class Tile(NamedTuple):
    starts: tuple[Array, ...]
    lengths: tuple[int, ...]

    def part(self, loop: int, start: Array, length: int) -> Tile:
        starts, lengths = list(self.starts), list(self.lengths)
        starts[loop], lengths[loop] = start, length
        return Tile(tuple(starts), tuple(lengths))

    def shape_along(self, loops: frozenset[int] | set[int]) -> tuple[int, ...]:
        return tuple([length if loop in loops else 1 for loop, length in enumerate(self.lengths)])

    def counter(self, xp: Any, loop: int) -> Array:
        if self.lengths[loop] == 1:
            return self.starts[loop]
        return self.starts[loop] + xp.arange(self.lengths[loop], dtype=np.int64).reshape(self.shape_along({loop}))

    def window(self, xp: Any, map: AffineMap) -> Window:
        """Made of slices if it can be, since those cost NumPy nothing, and XLA little."""
        moving = [[loop for loop in loops_in(subscript) if self.lengths[loop] > 1] for subscript in map.results]
        loops = [loop for each in moving for loop in each]
        shape, where = self.shape_along(set(loops)), []
        for subscript, own in zip(map.results, moving, strict=True):
            first, linear = np.int64(0) + subscript.evaluate(self.starts), own and subscript.linear()
            is_alone = len(own) == 1 == loops.count(own[0])  # One loop moves it, and no other subscript.
            if not own:
                where.append(first)
            elif linear and is_alone and is_known(first) and (step := linear.terms.get(Dim(own[0]))):
                stop = int(first) + step * self.lengths[own[0]]
                where.append(slice(int(first), stop if stop >= 0 else None, step))
            else:
                counters = [
                    self.counter(xp, loop) if loop in loops else start for loop, start in enumerate(self.starts)
                ]
                return Window(map.evaluate(*counters), shape, None)
        return Window(tuple(where), shape, loops)
