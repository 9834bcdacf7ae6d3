"""The elements that one access touches on all lanes: a slice where it can be, and else a gather or a scatter."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tensorlab.conversions.vectorize_loops.ranges import interval
from tensorlab.conversions.vectorize_loops.tensors import (
    Array,
    Axes,
    Axis,
    axes_in,
    hlo,
    padded,
    reduced_into,
    reshaped,
    shape_of,
    sizes_of,
    sliced,
)
from tensorlab.conversions.vectorize_loops.work import Work
from tensorlab.loops import Expr, Load, as_expr


class Side(NamedTuple):
    """One dimension of the box that holds the elements."""

    start: Expr
    span: int
    axis: Axis | None = None
    """What runs along the dimension, in steps of `stride`."""
    stride: int = 1
    subscript: Expr | None = None
    """Set where no axis just runs along it. The box then spans the dimension, and this picks from it."""


class Window:
    def __init__(
        self, work: Work, access: Load, value: Callable[[Expr], Array], guarded: Axes, is_written: bool = False
    ) -> None:
        """`value` computes a subscript on all lanes. Along the `guarded` axes, it may leave the buffer."""
        self.work, self.access, self.value, self.guarded, self.is_written = work, access, value, guarded, is_written
        self.whole: Expr = self.work.memory.tensor(access.buffer)[()]
        self.element = self.whole.type.scalar
        self.sides = [self._side(dim) for dim in range(len(access.indices))]

    @property
    def kept(self) -> list[Side]:
        return [side for side in self.sides if side.axis or side.subscript]

    @property
    def along(self) -> Axes:
        return tuple(side.axis for side in self.sides if side.axis)

    @property
    def picked(self) -> list[int]:
        """The positions, among the kept sides, of those that have a subscript."""
        return [dim for dim, side in enumerate(self.kept) if side.subscript]

    def _side(self, dim: int) -> Side:
        indices, size = self.access.indices, shape_of(self.whole)[dim]
        at = indices[dim]
        if not (moving := axes_in(self.work.axes, at)):
            return Side(at if at.number is None else as_expr(min(max(at.number, 0), size - 1)), 1)
        axis = moving[0]
        stride, rest = at.along(axis.var)
        start = rest + stride * axis.range[0 if stride > 0 else -1]
        span = abs(stride) * (len(axis.range) - 1) + 1
        is_shared = axes_in([axis], *indices[:dim], *indices[dim + 1 :])
        if not (axes_in(moving, start) or is_shared or (self.is_written and abs(stride) > 1)):
            low, high = interval(start, self.work.ranges)
            if start.number is None:  # XLA shifts a box that sticks out, so it must be sure not to.
                fits = (low >= 0 and high + span <= size) or (span <= size and axis not in self.guarded)
            else:
                fits = low >= 0 and high + span <= size if self.is_written else -span < low < size
            if fits:
                return Side(start, span, axis, stride)
        return Side(as_expr(0), size, subscript=at)

    def _starts(self) -> list[Expr]:
        return [self.value(side.start).tensor for side in self.sides]

    def _box(self) -> Expr:
        """With a dimension for each of the kept sides. Where it sticks out of the buffer, it holds zeros."""
        shape, spans = shape_of(self.whole), [side.span for side in self.sides]
        low = [max(0, -(side.start.number or 0)) for side in self.sides]
        high = [max(0, (side.start.number or 0) + side.span - n) for side, n in zip(self.sides, shape, strict=True)]
        inside = [span - before - after for span, before, after in zip(spans, low, high, strict=True)]
        if any(side.start.number is None for side in self.sides):
            box = hlo(
                "dynamic_slice", self.whole, *self._starts(), shape=inside, element=self.element, slice_sizes=inside
            )
        else:
            firsts = [max(0, side.start.number or 0) for side in self.sides]
            box = sliced(self.whole, [range(first, first + n) for first, n in zip(firsts, inside, strict=True)])
        box = sliced(padded(box, 0, low, high), [range(0, side.span, abs(side.stride)) for side in self.sides])
        kept = [n for n, side in zip(shape_of(box), self.sides, strict=True) if side.axis or side.subscript]
        return self._mirrored(reshaped(box, kept))

    def _mirrored(self, box: Expr) -> Expr:
        backwards = [dim for dim, side in enumerate(self.kept) if side.stride < 0]
        return hlo("reverse", box, dimensions=backwards) if backwards else box

    def _positions(self, mask: Array | None = None) -> tuple[Expr, Axes]:
        """An index vector for each lane of some axes. Where the mask does not hold, it is out of bounds."""
        first, *others = (self.value(side.subscript) for side in self.kept if side.subscript)
        columns = [self.work.where(mask, first, -1), *others]
        axes = self.work.joined(*(column.axes for column in columns))
        if not others:
            return columns[0].over(axes), axes
        tensors = [reshaped(column.over(axes), (*sizes_of(axes), 1)) for column in columns]
        return hlo("concatenate", *tensors, shape=(*sizes_of(axes), len(columns)), dimension=len(axes)), axes

    def read(self) -> Array:
        if not self.picked:
            return Array(self._box(), self.along)
        self.work.forms.add("gather")
        positions, axes = self._positions()
        box, result = self._box(), (*axes, *self.along)
        numbers = {
            "offset_dims": list(range(len(axes), len(result))),
            "collapsed_slice_dims": self.picked,
            "start_index_map": self.picked,
            "index_vector_dim": len(axes),
        }
        sizes = [1 if dim in self.picked else size for dim, size in enumerate(shape_of(box))]
        gather = partial(hlo, "gather", dimension_numbers=numbers, slice_sizes=sizes)
        return Array(gather(box, positions, shape=sizes_of(result), element=self.element), result)

    def written(self, value: Array, mask: Array | None, kind: str | None) -> Expr:
        """The whole buffer, once the value is stored or combined into it on the lanes where the mask holds."""
        box = self._scattered(value, mask, kind) if self.picked else self._updated(value, mask, kind)
        box = reshaped(self._mirrored(box), [side.span for side in self.sides])
        if shape_of(box) == shape_of(self.whole):
            return box
        shape = shape_of(self.whole)
        return hlo("dynamic_update_slice", self.whole, box, *self._starts(), shape=shape, element=self.element)

    def _updated(self, value: Array, mask: Array | None, kind: str | None) -> Expr:
        new = value.over(self.along)
        new = reduced_into(kind, self._box(), new) if kind else new
        return hlo("select", mask.over(self.along), new, self._box()) if mask else new

    def _scattered(self, value: Array, mask: Array | None, kind: str | None) -> Expr:
        self.work.forms.add("scatter")
        if mask and (torn := set(mask.axes) & set(self.along)):  # A scatter drops a window whole, or not at all.
            for dim, side in enumerate(self.sides):
                if side.axis in torn:
                    self.sides[dim] = Side(as_expr(0), shape_of(self.whole)[dim], subscript=self.access.indices[dim])
        positions, axes = self._positions(mask)
        box, lanes = self._box(), (*axes, *self.along)
        numbers = {
            "update_window_dims": list(range(len(axes), len(lanes))),
            "inserted_window_dims": self.picked,
            "scatter_dims_to_operand_dims": self.picked,
            "index_vector_dim": len(axes),
        }
        args = box, positions, value.over(lanes)
        return self.work.combine("scatter", args, shape_of(box), kind, scatter_dimension_numbers=numbers)
