"""Where a memref's elements lie in its allocation: what its type says of that, and what is known while it runs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorlab.ir.affine import AffineExpr, Binary, Constant, Dim, total
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.attributes import Attribute
from tensorlab.ir.errors import UnsupportedError
from tensorlab.ir.limits import MAX_ALLOCATION_BYTES
from tensorlab.ir.types import MemRefType, Shape


@dataclass(frozen=True, eq=False, repr=False)
class StridedLayout(Attribute):
    """`strided<[8, 1], offset: ?>`. `None` is a number that is known only at run time."""

    strides: Shape
    offset: int | None = 0

    @property
    def symbols(self) -> int:
        """How many numbers an allocation must be given."""
        return (self.offset, *self.strides).count(None)

    def spell(self) -> str:
        offset, *strides = ("?" if number is None else str(number) for number in (self.offset, *self.strides))
        return f"strided<[{', '.join(strides)}]{'' if self.offset == 0 else f', offset: {offset}'}>"


class Descriptor(NamedTuple):
    """The element at some indices is number `offset + sum(index * stride)` of the allocation.

    In the descriptor of a type, an entry is a number or `None`. In a run, the strides and the offset may be traced.
    """

    sizes: tuple[Any, ...]
    strides: tuple[Any, ...]
    offset: Any = 0

    @staticmethod
    def dense(sizes: Sequence[Any], offset: Any = 0, step: Any = 1) -> Descriptor:
        """Row after row, with the elements `step` apart."""
        strides = []
        for size in reversed(sizes):
            strides.append(step)
            step = times(step, size)
        return Descriptor(tuple(sizes), tuple(reversed(strides)), offset)

    def of_lanes(self, lanes: Sequence[int]) -> Descriptor:
        """In units of numbers, if each element is a vector of this shape."""
        count = math.prod(lanes)
        strides = *(stride * count for stride in self.strides), *Descriptor.dense(lanes).strides
        return Descriptor((*self.sizes, *lanes), strides, self.offset * count) if lanes else self

    def of_vectors(self, lanes: Sequence[int]) -> Descriptor:
        """The opposite of `of_lanes`."""
        count, rank = math.prod(lanes), len(self.sizes) - len(lanes)
        strides = tuple(stride // count for stride in self.strides[:rank])
        return Descriptor(self.sizes[:rank], strides, self.offset // count) if lanes else self

    def position(self, indices: Sequence[Any]) -> Any:
        """Of the element at these indices, or of the first one that starts with them."""
        position = self.offset
        for at, stride in zip(indices, self.strides, strict=False):
            distance = times(at, stride)
            position = None if position is None or distance is None else position + distance
        return position

    def positions(self) -> Any:
        """Of all the elements, in an array of their shape."""
        return self.position(np.indices(self.sizes, sparse=True)) + np.zeros(self.sizes, np.int32)

    def reach(self) -> tuple[Any, Any]:
        """The least and the greatest position, as floats, which cannot wrap around into bounds."""
        lengths = [(size - 1) * (stride * 1.0) for size, stride in zip(self.sizes, self.strides, strict=True)]
        middle, radius = self.offset + sum(lengths) / 2, sum(map(abs, lengths)) / 2
        return middle - radius, middle + radius

    @property
    def length(self) -> int:
        """How many elements the allocation needs."""
        return 0 if 0 in self.sizes else int(self.reach()[1]) + 1

    def fits(self, stated: Descriptor) -> bool:
        """Whether it has the strides and the offset of the other, where both know them."""
        return not any(self.contradictions(stated))

    def contradictions(self, stated: Descriptor) -> list[Any]:
        """For each number that both know, whether they differ. A stride that is never taken does not count."""
        rows = zip(self.strides, stated.strides, self.sizes, stated.sizes, strict=False)
        pairs = [(self.offset, stated.offset), *((a, b) for a, b, *sizes in rows if 1 not in sizes)]
        return [a != b for a, b in pairs if a is not None and b is not None]

    @property
    def is_dense(self) -> bool:
        return self.fits(Descriptor.dense(self.sizes))


def times(a: Any, b: Any) -> Any:
    """A product of which a factor may be unknown."""
    if a is None or b is None:
        return 0 if 0 in (a, b) else None
    return a * b


def descriptor_of(type: MemRefType) -> Descriptor | None:
    """What a ranked type says, unless its layout is not strided."""
    sizes, layout = type.shape, type.layout
    if layout is None:  # As in MLIR, nothing is known of the strides before an empty dimension.
        return Descriptor.dense([size or None for size in sizes])._replace(sizes=sizes)
    if isinstance(layout, StridedLayout):
        return Descriptor(sizes, layout.strides, layout.offset)
    if isinstance(layout, AffineMap) and layout.is_identity:
        return descriptor_of(MemRefType(sizes, type.element))
    if not isinstance(layout, AffineMap) or len(layout.results) != 1 or not _is_strided(layout.results[0]):
        return None

    def at(axis: int | None) -> AffineExpr:
        """The part of the position that is due to one dimension, or to none."""
        return total(_terms(layout.results[0], axis))

    offset, *strides = (
        each.number if isinstance(each, Constant) else None for each in map(at, [None, *range(type.rank)])
    )
    return Descriptor(sizes, tuple(strides), offset)


def _is_strided(expr: AffineExpr) -> bool:
    return all(part.operator in "+*" for part in expr.walk() if isinstance(part, Binary))


def _terms(expr: AffineExpr, axis: int | None) -> list[AffineExpr]:
    if expr.is_symbolic or isinstance(expr, Dim):
        own = expr.position if isinstance(expr, Dim) else None
        return [expr if own is None else Constant(1)] * (own == axis)
    assert isinstance(expr, Binary)
    if expr.operator == "*":
        return [term * expr.right for term in _terms(expr.left, axis)]
    return [inner for term in expr.terms for inner in _terms(term, axis)]


def has_identity_layout(type: MemRefType) -> bool:
    return type.layout in (None, StridedLayout(()), StridedLayout((1,)))


def placed(type: MemRefType, shape: Sequence[int], symbols: Sequence[int] = ()) -> Descriptor:
    """Where the elements of new memory lie. What the type and the symbols leave open is made as dense as it can be."""
    dense = Descriptor.dense(shape)
    if type.layout is None or 0 in shape:
        return dense
    if symbols:
        type = MemRefType(type.dims, type.element, _bound(type.layout, symbols))
    if (stated := descriptor_of(type)) is None:  # No op can tell where they lie, as long as they are apart.
        if not isinstance(layout := type.layout, AffineMap) or layout.symbols:
            raise UnsupportedError(f"the layout of {type} is neither strided nor fully known, so it cannot run.")
        _refuse_overlap(type, [np.broadcast_to(each, shape) for each in layout.evaluate(*np.indices(shape))])
        return dense
    if dense.fits(stated):
        return dense
    strides = [stride or 0 for stride in stated.strides]
    for axis in reversed(range(len(shape))):
        if stated.strides[axis] is None:
            strides[axis] = 1 + sum((size - 1) * abs(stride) for size, stride in zip(shape, strides, strict=True))
    before = -sum(min(0, (size - 1) * stride) for size, stride in zip(shape, strides, strict=True))
    found = Descriptor(tuple(shape), tuple(strides), before if stated.offset is None else stated.offset)
    if found.offset < before or found.length * type.dtype.itemsize > MAX_ALLOCATION_BYTES:
        raise UnsupportedError(f"the layout of {type} puts elements outside any memory that can be allocated.")
    steps = sorted((abs(stride), size) for size, stride in zip(shape, strides, strict=True) if size > 1)
    if any(stride <= sum(inner * (size - 1) for inner, size in steps[:at]) for at, (stride, _) in enumerate(steps)):
        _refuse_overlap(type, [found.positions()])
    return found


def _bound(layout: Attribute, symbols: Sequence[int]) -> Attribute:
    if isinstance(layout, AffineMap):
        dims = [*map(Dim, range(layout.dims))]
        return AffineMap(layout.dims, 0, tuple(expr.substitute(dims, symbols) for expr in layout.results))
    assert isinstance(layout, StridedLayout)
    rest = iter(symbols)
    offset, *strides = (next(rest) if number is None else number for number in (layout.offset, *layout.strides))
    return StridedLayout(tuple(strides), offset)


def _refuse_overlap(type: MemRefType, coordinates: Sequence[NDArray[np.int64]]) -> None:
    places = np.array([each.ravel() for each in coordinates] or [np.zeros(1, np.int64)])
    if np.unique(places, axis=1).size < places.size:
        raise UnsupportedError(f"the layout of {type} puts two elements in one place, which only a view can do.")
