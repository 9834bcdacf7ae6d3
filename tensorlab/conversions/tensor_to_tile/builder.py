"""Building loops over the tiles of a tensor, and single ops on tiles."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tensorlab.dialects.tensor.sizes import Size
from tensorlab.dialects.tile.dialect import TileType, tile_type
from tensorlab.dialects.tile.producers import valid_parts
from tensorlab.ir import Type, Value, index, number_attr
from tensorlab.ir.affine import Dim, as_expr
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.rewrite import Rewriter


class Sizes(NamedTuple):
    """Of a tile: along its last two axes, and along an axis that is summed over."""

    rows: int
    columns: int
    depth: int


class Span(NamedTuple):
    """One axis of a tile within its tensor."""

    offset: Size
    size: int
    valid: Size


UNIT = Span(0, 1, 1)
Window = tuple[Span, ...]
Carried = Sequence[Value]


class Place(NamedTuple):
    """Where a tensor's elements are: in a tensor or a memref, from these offsets on, along these axes."""

    whole: Value
    offsets: list[Size]
    axes: list[int]
    snapshot: Place | None = None
    """Another place with the same elements, if the loops themselves may overwrite this one."""


def shape_of(window: Sequence[Span]) -> tuple[int, ...]:
    return tuple(span.size for span in window)


class TileBuilder:
    """It knows tiles, and nothing of the ops on tensors that they stand for."""

    def __init__(self, builder: Rewriter) -> None:
        self.builder = builder
        self.known: dict[Hashable, Value] = {}
        """The tiles and the constants that are in scope."""

    def loops(
        self,
        dims: Sequence[Size],
        sizes: Sequence[int],
        names: str,
        body: Callable[[Window, Carried], Carried],
        inits: Carried = (),
        window: Window = (),
    ) -> Carried:
        """An axis that one tile covers needs no loop. Where the tile does not divide it, the last is an edge tile."""
        if len(window) == len(dims):
            return body(window, inits)
        builder, dim, size = self.builder, dims[len(window)], sizes[len(window)]
        if isinstance(dim, int) and dim <= size:
            return self.loops(dims, sizes, names, body, inits, (*window, Span(0, dim, dim)))

        def iteration(offset: Value, *carries: Value) -> Carried:
            span = Span(offset, size, self._valid(offset, size, dim))
            return [*self.loops(dims, sizes, names, body, carries, (*window, span))]

        # A size that is computed inside another loop cannot bound an affine one.
        bounds = [self.index(0), dim, self.index(size)] if isinstance(dim, Value) else []
        outside, self.known = self.known, dict(self.known)
        args = [Value(index, names[len(window) % len(names)]), *(Value(init.type, "total") for init in inits)]
        region, self.known = builder.region(args, iteration, "scf.yield" if bounds else "affine.yield"), outside
        if isinstance(dim, Value):
            return builder.create("scf.for", [*bounds, *inits], regions=[region]).results
        maps = {"lowerBoundMap": AffineMap.constant(0), "upperBoundMap": AffineMap.constant(dim)}
        results: Carried = builder.affine.for_([], [], [*inits], step=size, region=region, **maps)
        return results

    def _valid(self, offset: Value, size: int, dim: Size) -> Size:
        builder, name = self.builder, f"{offset.name}_valid"
        valid: Size = size
        if isinstance(dim, Value) and size > 1:
            valid = builder.arith.minsi(builder.arith.subi(dim, offset), self.index(size), name=name)
        elif isinstance(dim, int) and dim % size:
            valid = builder.affine.min(offset, map=AffineMap(1, 0, (as_expr(size), dim - Dim(0))), name=name)
        return valid

    # Global memory.

    def index(self, number: Size) -> Value:
        if isinstance(number, int) and number not in self.known:
            self.known[number] = self.builder.arith.constant(value=number_attr(number, index), name=f"c{number}")
        return self.known[number] if isinstance(number, int) else number

    def _within(self, place: Place, window: Window) -> tuple[list[Value], list[Span]]:
        """The offsets and the spans of a window, along all the axes of the place."""
        spans = [dict(zip(place.axes, window, strict=True)).get(axis, UNIT) for axis in range(len(place.offsets))]
        return [self._sum(span.offset, start) for span, start in zip(spans, place.offsets, strict=True)], spans

    def _sum(self, a: Size, b: Size) -> Value:
        if a == 0 or b == 0:
            return self.index(a or b)
        return self.builder.create("arith.addi", [self.index(a), self.index(b)]).result

    def load(self, place: Place, window: Window, space: str, name: str | None) -> Value:
        offsets, spans = self._within(place, window)
        tile = self.sized("load", [place.whole, offsets], spans, place.whole.type.scalar, space, name=name)
        return self.reshaped(tile, shape_of(window))

    def store(self, tile: Value, place: Place, window: Window) -> None:
        offsets, spans = self._within(place, window)
        self.builder.tile.store(self.reshaped(tile, shape_of(spans)), place.whole, *offsets)

    # Tiles.

    def make(self, op: str, groups: Sequence[Any], type: TileType, name: str | None = None, **attrs: Any) -> Value:
        made: Value = self.builder.build(f"tile.{op}", *groups, results=type, name=name or op, **attrs)[0]
        return made

    def sized(
        self, op: str, groups: Sequence[Any], window: Sequence[Span], element: Type, space: str, **parts: Any
    ) -> Value:
        """A tile from an op that states its valid shape."""
        valid, attrs = valid_parts([span.valid for span in window], shape_of(window))
        return self.make(op, [*groups, valid], TileType(shape_of(window), element, space), **attrs, **parts)

    def full(self, number: float, window: Sequence[Span], element: Type, space: str) -> Value:
        name = "zeros" if number == 0 else None
        return self.sized("full", [], window, element, space, value=number_attr(number, element), name=name)

    def reshaped(self, tile: Value, shape: tuple[int, ...]) -> Value:
        type = replace(tile_type(tile), shape=shape)
        return tile if type is tile.type else self.make("reshape", [tile], type)

    def transposed(self, tile: Value, dims: Sequence[int]) -> Value:
        type = replace(tile_type(tile), shape=tuple(tile_type(tile).shape[dim] for dim in dims))
        return tile if list(dims) == sorted(dims) else self.make("transpose", [tile], type, dims=dims)

    def moved(self, tile: Value, space: str | None) -> Value:
        type = replace(tile_type(tile), space=space or tile_type(tile).space)
        return tile if type is tile.type else self.make("copy", [tile], type, tile.name)

    def map(
        self, op: str, inputs: Carried, element: Type, name: str | None = None, attrs: Mapping[str, Any] | None = None
    ) -> Value:
        type = replace(tile_type(inputs[0]), element=element)
        made = self.make("map", [[*inputs]], type, name or op.partition(".")[2], function=op)
        self.builder.ops[-1] = self.builder.ops[-1].replace(attrs=attrs)
        return made
