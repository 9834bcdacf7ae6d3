"""Building the loops over a root's tiles, and the tile of any tensor that the root needs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tensorlab.dialects.affine.dialect import YIELD
from tensorlab.dialects.stablehlo.contractions import paired_dimensions
from tensorlab.dialects.tile.dialect import TileType, tile_type
from tensorlab.dialects.tile.producers import valid_parts
from tensorlab.ir import Op, Type, Value, bf16, constant_of, f16, f32, index, number_attr, single_number
from tensorlab.ir.affine import AffineMap, Dim, as_expr
from tensorlab.rewrite import Rewriter
from tensorlab.transforms.tiles import fusion
from tensorlab.transforms.tiles.fusion import shape_of


class Sizes(NamedTuple):
    """Of a tile: along its last two axes, and along an axis that is summed over."""

    rows: int
    columns: int
    depth: int


class Span(NamedTuple):
    """One axis of a tile within its tensor."""

    offset: Value | int
    size: int
    valid: Value | int


UNIT = Span(0, 1, 1)
Window = tuple[Span, ...]
Carried = Sequence[Value]


class Place(NamedTuple):
    """Where a tensor's elements are: in a tensor or a memref, from these offsets on, along these axes."""

    whole: Value
    offsets: Sequence[Value | int]
    axes: Sequence[int]


def _shape(window: Sequence[Span]) -> tuple[int, ...]:
    return tuple(span.size for span in window)


class Nest:
    """`inlined(value)` gives the op to compute it by, or else `place_of(value)` says where to load it from."""

    def __init__(
        self, builder: Rewriter, sizes: Sizes, inlined: Callable[[Value], Op | None], place_of: Callable[[Value], Place]
    ) -> None:
        self.builder, self.sizes, self.inlined, self.place_of = builder, sizes, inlined, place_of
        self.known: dict[Any, Value] = {}
        """The tiles and the constants that are in scope."""

    def fill(self, target: Place, value: Value) -> None:
        """Adds the loops that write each tile of the value."""

        def store(window: Window, _: Carried) -> Carried:
            spans = self._within(target, window)
            tile = self._reshaped(self.tile(value, window), _shape(spans))
            self.builder.tile.store(tile, target.whole, *self._offsets(spans))
            return ()

        self._loops(shape_of(value), self._tile_shape(value), "ijlmn", store)

    def _tile_shape(self, value: Value) -> list[int]:
        rank, op = len(shape_of(value)), self.inlined(value)
        if op and op.name == fusion.DOT:
            rows, columns = (len(fusion.free_axes(op, side)) for side in (0, 1))
            batch = [1] * (rank - rows - columns)
            return [*batch, *_ending(rows, self.sizes.rows), *_ending(columns, self.sizes.columns)]
        return [self.sizes.rows] if rank == 1 else _ending(rank, self.sizes.rows, self.sizes.columns)

    def _loops(
        self,
        dims: Sequence[int],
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
        if dim <= size:
            return self._loops(dims, sizes, names, body, inits, (*window, Span(0, dim, dim)))

        def trip(offset: Value, *carries: Value) -> Carried:
            left = AffineMap(1, 0, (as_expr(size), dim - Dim(0)))
            valid = builder.affine.min(offset, map=left, name=f"{offset.name}_valid") if dim % size else size
            return [*self._loops(dims, sizes, names, body, carries, (*window, Span(offset, size, valid)))]

        outside, self.known = self.known, dict(self.known)
        args = [Value(index, names[len(window) % len(names)]), *(Value(init.type, "total") for init in inits)]
        region, self.known = builder.region(args, trip, YIELD), outside
        bounds = {"lowerBoundMap": AffineMap(0, 0, (as_expr(0),)), "upperBoundMap": AffineMap(0, 0, (as_expr(dim),))}
        results: Carried = builder.affine.for_([], [], [*inits], step=size, region=region, **bounds)
        return results

    # Global memory.

    def _index(self, number: Value | int) -> Value:
        if isinstance(number, int) and number not in self.known:
            self.known[number] = self.builder.arith.constant(value=number_attr(number, index), name=f"c{number}")
        return self.known[number] if isinstance(number, int) else number

    def _offsets(self, spans: Sequence[Span]) -> list[Value]:
        return [self._index(span.offset) for span in spans]

    def _within(self, place: Place, window: Window) -> list[Span]:
        spans = [dict(zip(place.axes, window, strict=True)).get(axis, UNIT) for axis in range(len(place.offsets))]
        return [span._replace(offset=self._sum(span.offset, at)) for span, at in zip(spans, place.offsets, strict=True)]

    def _sum(self, a: Value | int, b: Value | int) -> Value | int:
        return self.builder.arith.addi(self._index(a), self._index(b)) if a != 0 and b != 0 else a or b

    def _load(self, value: Value, window: Window, space: str) -> Value:
        place = self.place_of(value)
        spans, name = self._within(place, window), _name(value) or _name(place.whole)
        inputs = [place.whole, self._offsets(spans)]
        tile = self._sized("load", inputs, spans, value.type.scalar, space, name=name and f"{name}_tile")
        return self._reshaped(tile, _shape(window))

    # Tiles.

    def _make(self, name: str, /, groups: Sequence[Any], type: TileType, **parts: Any) -> Value:
        parts["name"] = parts.get("name") or name
        (made,) = self.builder.build(f"tile.{name}", *groups, results=type, **parts)
        assert isinstance(made, Value)
        return made

    def _sized(
        self, op: str, groups: Sequence[Any], window: Sequence[Span], element: Type, space: str, **parts: Any
    ) -> Value:
        """A tile from an op that states its valid shape."""
        valid, attrs = valid_parts([span.valid for span in window], _shape(window))
        return self._make(op, [*groups, valid], TileType(_shape(window), element, space), **attrs, **parts)

    def _reshaped(self, tile: Value, shape: tuple[int, ...]) -> Value:
        type = replace(tile_type(tile), shape=shape)
        return tile if type is tile.type else self._make("reshape", [tile], type)

    def _transposed(self, tile: Value, dims: Sequence[int]) -> Value:
        type = replace(tile_type(tile), shape=tuple(tile_type(tile).shape[dim] for dim in dims))
        return tile if list(dims) == sorted(dims) else self._make("transpose", [tile], type, dims=dims)

    def _moved(self, tile: Value, space: str | None) -> Value:
        type = replace(tile_type(tile), space=space or tile_type(tile).space)
        return tile if type is tile.type else self._make("copy", [tile], type, name=tile.name)

    def _map(self, function: str, inputs: Sequence[Value], element: Type, **parts: Any) -> Value:
        parts["name"] = parts.get("name") or function.partition(".")[2]
        type = replace(tile_type(inputs[0]), element=element)
        attrs = parts.pop("attrs", {})
        made = self._make("map", [[*inputs]], type, function=function, **parts)
        self.builder.ops[-1] = self.builder.ops[-1].replace(attrs=attrs)
        return made

    def tile(self, value: Value, window: Window, space: str | None = None) -> Value:
        """The part of a tensor in this window. Without a space, it is in whichever it was made."""
        if (key := (value, window, space)) not in self.known:
            self.known[key] = self._moved(self._compute(value, window, space), space)
        return self.known[key]

    def _compute(self, value: Value, window: Window, space: str | None) -> Value:
        if (number := self._splat(value)) is not None:
            element = value.type.scalar
            return self._sized("full", [], window, element, space or "vec", value=number_attr(number, element))
        if (op := self.inlined(value)) is None:
            return self._load(value, window, space or "vec")
        source = op.operands[0]
        match op.name:
            case fusion.BROADCAST:
                return self._broadcast(source, op["broadcast_dimensions"], window, space)
            case fusion.TRANSPOSE:
                inner = tuple(window[op["permutation"].index(axis)] for axis in range(len(window)))
                return self._transposed(self.tile(source, inner, space), op["permutation"])
            case fusion.RESHAPE:
                spans = (span for span, dim in zip(window, shape_of(value), strict=True) if dim > 1)
                inner = tuple(next(spans) if dim > 1 else UNIT for dim in shape_of(source))
                return self._reshaped(self.tile(source, inner, space), _shape(window))
            case fusion.REDUCE:
                return self._reduce(op, window)
            case fusion.DOT:
                return self._product(op, window)
        inputs = [self._broadcast(each, range(len(shape_of(each))), window, "vec") for each in op.operands]
        attrs = {name: attr for name, attr in op.attrs.entries if name in op.decl.attrs}
        return self._map(op.name, inputs, value.type.scalar, attrs=attrs, name=_name(value))

    def _splat(self, value: Value) -> Any:
        while (op := self.builder.definition(value)) and op.name == fusion.BROADCAST:
            value = op.operands[0]
        return single_number(constant_of(op))

    def _broadcast(self, source: Value, dims: Sequence[int], window: Window, space: str | None) -> Value:
        if self._splat(source) is not None:
            return self.tile(source, window, space)
        inner = tuple(window[dim] if size > 1 else UNIT for dim, size in zip(dims, shape_of(source), strict=True))
        tile = self.tile(source, inner, space)
        if math.prod(_shape(inner)) == math.prod(_shape(window)) and list(dims) == sorted(dims):
            return self._reshaped(tile, _shape(window))
        return self._sized("broadcast", [tile], window, source.type.scalar, tile_type(tile).space, dims=[*dims])

    def _reduce(self, op: Op, window: Window) -> Value:
        (source, init), axes, combiner = op.operands, sorted(op["dimensions"]), str(fusion.combiner_of(op))
        kind, element = fusion.COMBINERS[combiner], source.type.scalar

        def step(reduced: Window, totals: Carried) -> Carried:
            kept, gone = iter(window), iter(reduced)
            inner = tuple(next(gone if axis in axes else kept) for axis in range(len(shape_of(source))))
            tile = self.tile(source, inner, "vec")
            part = self._make("reduce", [tile], tile_type(totals[0]), kind=kind, axes=axes, name=f"tile_{kind}")
            return [self._map(combiner, [totals[0], part], element)]

        # Each reduction in a nest adds an axis to its tiles, which must not outgrow the chip.
        depth = max(1, min(self.sizes.depth, math.prod(self.sizes) // math.prod(_shape(window))))
        sizes = _ending(len(axes), 1 if window else self.sizes.rows, depth)
        start = self._broadcast(init, (), window, "vec")
        return self._loops([shape_of(source)[axis] for axis in axes], sizes, "kpq", step, [start])[0]

    def _product(self, op: Op, window: Window) -> Value:
        batched, summed = paired_dimensions(op, "batching"), paired_dimensions(op, "contracting")
        free, element = [fusion.free_axes(op, side) for side in (0, 1)], op.result.type.scalar
        batch, rest = window[: len(batched[0])], window[len(batched[0]) :]
        outer = rest[: len(free[0])], rest[len(free[0]) :]
        rows, columns = (spans[-1] if spans else UNIT for spans in outer)

        def matrix(side: int, inner: Window) -> Value:
            spans = dict(zip([*batched[side], *free[side], *summed[side]], [*batch, *outer[side], *inner], strict=True))
            tile = self.tile(op.operands[side], tuple(spans[axis] for axis in sorted(spans)), ("left", "right")[side])
            axes = [(free[side] or [None])[-1], (summed[side] or [None])[-1]][:: -1 if side else 1]
            shape = tuple(1 if axis is None else spans[axis].size for axis in axes)
            if axes[0] is None or axes[1] is None or axes[0] < axes[1]:
                return self._reshaped(tile, shape)
            return self._transposed(self._reshaped(tile, shape[::-1]), [1, 0])

        def step(inner: Window, totals: Carried) -> Carried:
            factors = [matrix(side, inner) for side in (0, 1)]
            return [self._make("matmul", [*factors, [*totals]], tile_type(totals[0]), name="product")]

        wide = f32 if element in (f16, bf16) else element  # Rounding after every tile would add up.
        zero = self._sized("full", [], [rows, columns], wide, "acc", value=number_attr(0, wide), name="zero")
        dims = [shape_of(op["lhs"])[axis] for axis in summed[0]]
        (total,) = self._loops(dims, _ending(len(dims), self.sizes.depth), "kpq", step, [zero])
        if wide is not element:
            total = self._map("stablehlo.convert", [self._moved(total, "vec")], element)
        return self._reshaped(total, _shape(window))


def _ending(count: int, *last: int) -> list[int]:
    """So many sizes, which are 1 except for the last few."""
    return [*[1] * count, *last][len(last) :]


def _name(value: Value) -> str | None:
    return str(value.name).removesuffix("_buffer") if value.is_named else None
