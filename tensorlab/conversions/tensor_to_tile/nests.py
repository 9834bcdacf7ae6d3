"""Building the nest of one root: the loops over its tiles, and the tile of each tensor that it needs."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tensorlab.conversions.tensor_to_tile.builder import (
    UNIT,
    Carried,
    Place,
    Sizes,
    TileBuilder,
    Window,
    shape_of,
)
from tensorlab.conversions.tensor_to_tile.extents import BROADCASTS, DOT, REDUCE, RESHAPES, TRANSPOSE, free_axes
from tensorlab.conversions.tensor_to_tile.fusion import tile_kind
from tensorlab.dialects._reductions import KINDS
from tensorlab.dialects.stablehlo.contractions import paired_dimensions
from tensorlab.dialects.tensor.sizes import Size
from tensorlab.dialects.tile.dialect import tile_type
from tensorlab.ir import Op, Value, bf16, constant_of, f16, f32, single_number
from tensorlab.ir.machine import Array


@dataclass
class FusedLoops:
    """Each tensor is either `computed` by an op, or loaded from one of the `places`."""

    tiles: TileBuilder
    sizes: Sizes
    computed: Mapping[Value, Op]
    places: Mapping[Value, Place]
    shapes: Mapping[Value, Sequence[Size]]
    storing: tuple[Place, Window] | None = None

    def fill(self, target: Place, value: Value) -> None:
        """Adds the loops that write each tile of the value."""

        def store(window: Window, _: Carried) -> Carried:
            self.storing = target, window
            self.tiles.store(self.tile(value, window), target, window)
            return ()

        self.tiles.loops(self.shapes[value], self._tile_shape(value), "ijlmn", store)

    def _tile_shape(self, value: Value) -> list[int]:
        rank, op = len(self.shapes[value]), self.computed.get(value)
        if op and op.name == DOT:
            rows, columns = (len(free_axes(op, side)) for side in (0, 1))
            batch = [1] * (rank - rows - columns)
            return [*batch, *_ending(rows, self.sizes.rows), *_ending(columns, self.sizes.columns)]
        return [self.sizes.rows] if rank == 1 else _ending(rank, self.sizes.rows, self.sizes.columns)

    def tile(self, value: Value, window: Window, space: str | None = None) -> Value:
        """The part of a tensor in this window. Without a space, it is in whichever it was made."""
        if (key := (value, window, space)) not in self.tiles.known:
            self.tiles.known[key] = self.tiles.moved(self._compute(value, window, space), space)
        return self.tiles.known[key]

    def _compute(self, value: Value, window: Window, space: str | None) -> Value:
        if (number := self._splat(value)) is not None:
            return self.tiles.full(number, window, value.type.scalar, space or "vec")
        if (op := self.computed.get(value)) is None:
            return self._load(value, window, space or "vec")
        source = op.operands[0]
        if op.name in BROADCASTS:
            return self._broadcast(source, op["broadcast_dimensions"], window, space)
        if op.name in RESHAPES:
            spans = (span for span, dim in zip(window, self.shapes[value], strict=True) if dim != 1)
            inner = tuple(UNIT if dim == 1 else next(spans) for dim in self.shapes[source])
            return self.tiles.reshaped(self.tile(source, inner, space), shape_of(window))
        if op.name == TRANSPOSE:
            inner = tuple(window[op["permutation"].index(axis)] for axis in range(len(window)))
            return self.tiles.transposed(self.tile(source, inner, space), op["permutation"])
        if op.name in (REDUCE, DOT):
            return self._reduce(op, window) if op.name == REDUCE else self._product(op, window)
        inputs = [self._broadcast(each, range(len(self.shapes[each])), window, "vec") for each in op.operands]
        attrs = {name: attr for name, attr in op.attrs.entries if name in op.decl.attrs}
        return self.tiles.map(op.name, inputs, value.type.scalar, _name(value), attrs)

    def _load(self, value: Value, window: Window, space: str) -> Value:
        """Of memory that the nest writes, only the very tile that is about to be stored is sure to be unchanged."""
        place = self.places[value]
        name = _name(value) or _name(place.whole)
        if place.snapshot and (place._replace(snapshot=None), window) != self.storing:
            place = place.snapshot
        return self.tiles.load(place, window, space, name and f"{name}_tile")

    def _splat(self, value: Value) -> Array:
        while (op := self.tiles.builder.definition(value)) and op.name in BROADCASTS:
            value = op.operands[0]
        return single_number(constant_of(op))

    def _broadcast(self, source: Value, dims: Sequence[int], window: Window, space: str | None) -> Value:
        if self._splat(source) is not None:
            return self.tile(source, window, space)
        inner = tuple(UNIT if size == 1 else window[dim] for dim, size in zip(dims, self.shapes[source], strict=True))
        tile = self.tile(source, inner, space)
        if math.prod(shape_of(inner)) == math.prod(shape_of(window)) and list(dims) == sorted(dims):
            return self.tiles.reshaped(tile, shape_of(window))
        return self.tiles.sized("broadcast", [tile], window, source.type.scalar, tile_type(tile).space, dims=[*dims])

    def _reduce(self, op: Op, window: Window) -> Value:
        (source, init), axes = op.operands, sorted(op["dimensions"])
        kind, shape = str(tile_kind(op)), self.shapes[source]

        def step(reduced: Window, totals: Carried) -> Carried:
            kept, gone = iter(window), iter(reduced)
            tile = self.tile(source, tuple(next(gone if axis in axes else kept) for axis in range(len(shape))), "vec")
            part = self.tiles.make("reduce", [tile], tile_type(totals[0]), f"tile_{kind}", kind=kind, axes=axes)
            return [self.tiles.map(KINDS[kind].stablehlo, [totals[0], part], source.type.scalar)]

        # Each reduction in a nest adds an axis to its tiles, which must not outgrow the chip.
        depth = max(1, min(self.sizes.depth, math.prod(self.sizes) // math.prod(shape_of(window))))
        sizes = _ending(len(axes), 1 if window else self.sizes.rows, depth)
        start = self._broadcast(init, (), window, "vec")
        return self.tiles.loops([shape[axis] for axis in axes], sizes, "kpq", step, [start])[0]

    def _product(self, op: Op, window: Window) -> Value:
        batched, summed = paired_dimensions(op, "batching"), paired_dimensions(op, "contracting")
        free, element = [free_axes(op, side) for side in (0, 1)], op.result.type.scalar
        batch, rest = window[: len(batched[0])], window[len(batched[0]) :]
        outer = rest[: len(free[0])], rest[len(free[0]) :]

        def matrix(side: int, inner: Window) -> Value:
            """Only the last free axis and the last contracted one are longer than 1. Either may be missing."""
            spans = dict(zip([*batched[side], *free[side], *summed[side]], [*batch, *outer[side], *inner], strict=True))
            tile = self.tile(op.operands[side], tuple(spans[axis] for axis in sorted(spans)), ("left", "right")[side])
            groups = (summed[side], free[side]) if side else (free[side], summed[side])
            shape = tuple(spans[axes[-1]].size if axes else 1 for axes in groups)
            if all(groups) and groups[0][-1] > groups[1][-1]:
                return self.tiles.transposed(self.tiles.reshaped(tile, shape[::-1]), [1, 0])
            return self.tiles.reshaped(tile, shape)

        def step(inner: Window, totals: Carried) -> Carried:
            factors = [matrix(side, inner) for side in (0, 1)]
            return [self.tiles.make("matmul", [*factors, [*totals]], tile_type(totals[0]), "product")]

        wide = f32 if element in (f16, bf16) else element  # Rounding after every tile would add up.
        zeros = self.tiles.full(0, [spans[-1] if spans else UNIT for spans in outer], wide, "acc")
        dims = [self.shapes[op["lhs"]][axis] for axis in summed[0]]
        (total,) = self.tiles.loops(dims, _ending(len(dims), self.sizes.depth), "kpq", step, [zeros])
        if wide is not element:
            total = self.tiles.map("stablehlo.convert", [self.tiles.moved(total, "vec")], element)
        return self.tiles.reshaped(total, shape_of(window))


def _ending(count: int, *last: int) -> list[int]:
    """So many sizes, which are 1 except for the last few."""
    return [*[1] * count, *last][len(last) :]


def _name(value: Value) -> str | None:
    return str(value.name).removesuffix("_buffer") if value.is_named else None
