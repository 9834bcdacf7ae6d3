"""Arguments to try: ordinary random ones, values at the edges, or every one there is."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from tensorlab import ir
from tensorlab.backends.program import check_size
from tensorlab.experiment.observation import Arguments
from tensorlab.ir import ComplexType, FloatType, IndexType, IntegerType, Module, ShapedType, Type, UnsupportedError

MAX_EXHAUSTIVE_BITS = 16

_SIZES = (3, 2, 5, 1, 4, 8, 7, 16, 0, 17, 33, 65, 130)
_INTEGER_MOODS = ("index", "any index", "small", "index", "sorted", "full", "sparse", "medium")
_FLOAT_MOODS = ("normal", "scaled", "positive", "normal", "negative", "scaled", "wide", "narrow")
_FLOAT_EDGES = (
    0.0,
    1.0,
    -1.0,
    0.5,
    -0.5,
    2.0,
    -2.0,
    1.5,
    -1.5,
    2.5,
    -2.5,
    3.0,
    1e-3,
    -1e-3,
    20.0,
    -20.0,
    1000.0,
    -1000.0,
)
_MAX_CONSTANTS = 64


class Generator:
    """Draws arguments of these types, guided by the sizes and the constants that the programs mention."""

    def __init__(self, types: Sequence[Type], modules: Sequence[Module], strict: bool, seed: int) -> None:
        self.types, self.strict, self.rng = types, strict, np.random.default_rng(seed)
        for type in types:
            if type.scalar.storage is None:
                raise UnsupportedError(f"cannot make up values of type {type}. Give some with inputs=.")
            if isinstance(type, ShapedType) and type.is_static:
                check_size(type.static_shape, np.dtype(np.float64))
        ops = [op for module in modules for op in module.walk()]
        shaped = [type for type in types if isinstance(type, ShapedType)]
        shaped += [value.type for op in ops for value in op.results if isinstance(value.type, ir.MemRefType)]
        self.extents = sorted({size for type in shaped for size in type.dims or () if size})
        numbers = (ir.single_number(attr) for op in ops for _, attr in op.attrs.items())
        self.constants = [n for n in dict.fromkeys(numbers) if isinstance(n, int | float) and math.isfinite(n)]
        del self.constants[_MAX_CONSTANTS:]
        self.tiles = [number for number in self.constants if isinstance(number, int) and 2 <= number <= 1024]
        """Numbers that may be the size of a tile, around which an open size is worth trying."""
        if any(map(_makes_a_float_whole, ops)):
            self.constants += [300.5, 70000.5, 5e9]  # A float beyond each width of integer.
        self.drawn = 0

    # Whole sets of arguments.

    def ordinary(self) -> Arguments:
        """The first few are each in one mood, starting with the tamest. Later ones mix the moods."""
        turn, self.drawn = self.drawn, self.drawn + 1
        shapes = self._shapes(_SIZES[turn % len(_SIZES)], alike=turn < len(_SIZES) or self.rng.random() < 0.6)
        moods = [turn if turn < 16 or turn % 2 else int(self.rng.integers(8)) for _ in shapes]
        return tuple(self._ordinary(*each, shapes) for each in zip(self.types, shapes, moods, strict=True))

    def edgy(self) -> Arguments:
        shapes = self._shapes(self._pick(_SIZES), alike=True)
        return tuple(self._edgy(type, shape, shapes) for type, shape in zip(self.types, shapes, strict=True))

    def varied(self, args: Arguments, edgy: bool) -> Arguments:
        """Arguments near some that were valid: this is how sizes and indices come to respect a program's accesses."""
        shapes, chosen = [np.shape(arg) for arg in args], self.rng.integers(len(args))
        varied = list(args)
        for at, (type, shape) in enumerate(zip(self.types, shapes, strict=True)):
            if at == chosen or not _is_integer(type):
                mood = int(self.rng.integers(8))
                varied[at] = self._edgy(type, shape, shapes) if edgy else self._ordinary(type, shape, mood, shapes)
        return tuple(varied)

    def count_of_all(self) -> int | None:
        """How many sets of arguments there are, if they are few enough to try them all."""
        if not all(type.is_static for type in self.types if isinstance(type, ShapedType)):
            return None
        bits = sum(_width(type.scalar) * (type.size if isinstance(type, ShapedType) else 1) for type in self.types)
        return 1 << bits if bits <= MAX_EXHAUSTIVE_BITS else None

    def every(self, count: int) -> Iterator[Arguments]:
        """In an order that covers the range evenly, should there not be time for all."""
        numbers, columns = self.rng.permutation(count), []
        for type in self.types:
            shape, width = type.static_shape if isinstance(type, ShapedType) else (), _width(type.scalar)
            digits = numbers[:, None] >> width * np.arange(math.prod(shape)) & (1 << width) - 1
            numbers = numbers >> width * math.prod(shape)
            column = digits.astype(f"u{type.dtype.itemsize}").reshape(count, *shape)
            columns.append(_wrapped(column, type.scalar) if _is_integer(type) else column.view(type.dtype))
        rows = zip(*columns, strict=True) if columns else [()]
        floats = [at for at, type in enumerate(self.types) if not _is_integer(type) and not self.strict]
        return (row for row in rows if all(np.isfinite(row[at]).all() for at in floats))

    # One argument.

    def _pick(self, options: Sequence[Any]) -> Any:
        return options[int(self.rng.integers(len(options)))]

    def _shapes(self, size: int, alike: bool) -> list[tuple[int, ...]]:
        """Sizes that are left open are often meant to be equal, to each other or to one that is stated."""
        rank = self._pick((1, 2, 2, 0, 3))
        if self.extents and self.rng.random() < 0.25:
            size = min(self._pick(self.extents), 64)
        elif self.tiles and self.drawn > len(_SIZES) and self.rng.random() < 0.25:
            size = self._pick(self.tiles) * self._pick((1, 1, 2)) + self._pick((-1, 0, 1))
        shapes = []
        for type in self.types:
            dims = ((None,) * rank if type.dims is None else type.dims) if isinstance(type, ShapedType) else ()
            most = round(5000 ** (1 / max(1, dims.count(None))))
            shapes.append(tuple(min(size if alike else self._pick(_SIZES), most) if n is None else n for n in dims))
        return shapes

    def _ordinary(self, type: Type, shape: tuple[int, ...], mood: int, shapes: Sequence[tuple[int, ...]]) -> Any:
        if _is_integer(type):
            return self._integers(type.scalar, shape, _INTEGER_MOODS[mood % 8], shapes)
        parts = [self._floats(shape, _FLOAT_MOODS[mood % 8]) for _ in range(1 + isinstance(type.scalar, ComplexType))]
        return self._as_floats(parts, type)

    def _floats(self, shape: tuple[int, ...], mood: str) -> Any:
        normal = self.rng.standard_normal(shape)
        if mood == "scaled":  # As a network's weights are, so that a deep one does not saturate.
            return normal / math.sqrt(max(1, math.prod(shape[:-1]))) if len(shape) > 1 else 1 + normal / 8
        if mood in ("positive", "negative"):
            return (0.05 + np.abs(normal)) * (1 if mood == "positive" else -1)
        return normal * {"normal": 1, "wide": 8, "narrow": 0.1}[mood]

    def _as_floats(self, parts: Sequence[Any], type: Type) -> Any:
        with np.errstate(all="ignore"):
            array = np.array(parts[0], type.dtype)
            if len(parts) > 1:
                array.imag = parts[1]
            return (array if self.strict else np.where(np.isfinite(array), array, np.ones((), type.dtype)))[()]

    def _integers(self, scalar: Type, shape: tuple[int, ...], mood: str, shapes: Sequence[tuple[int, ...]]) -> Any:
        extents = [size for each in shapes for size in each if size > 1] + self.extents or [4]
        if scalar is ir.i1:
            return np.asarray(self.rng.random(shape) < {"sparse": 0.1, "full": 0.9}.get(mood, 0.5))[()]
        if mood == "full":
            return _wrapped(self.rng.integers(1 << 64, size=shape, dtype=np.uint64), scalar)
        bound = min(extents) if mood == "index" else self._pick(extents)
        low, high = {"small": (-8, 9), "medium": (-300, 301), "sparse": (0, 2)}.get(mood, (0, bound))
        if not shape and mood in ("index", "sorted") and self.rng.random() < 0.5:
            low, high = bound, bound + 1  # A scalar is as likely to be a size as an index.
        numbers = self.rng.integers(low, high, shape)
        return _wrapped(np.sort(numbers) if mood == "sorted" and shape else numbers, scalar)

    def _edgy(self, type: Type, shape: tuple[int, ...], shapes: Sequence[tuple[int, ...]]) -> Any:
        """All one edge value, a mixture of them, or ordinary values with a few edges among them."""
        edges, style = self._edges(type.scalar), self.rng.integers(4) if shape else 0
        if _is_integer(type) and self.rng.random() < 0.25:
            return self._ordinary(type, shape, int(self.rng.integers(8)), shapes)
        drawn = np.broadcast_to(edges[self.rng.integers(len(edges), size=shape if style else ())], shape)
        if style < 2:
            return drawn.copy()[()]
        ordinary = self._ordinary(type, shape, 0, shapes)
        return np.where(self.rng.random(shape) < (0.3 if style == 2 else 1 / max(1, math.prod(shape))), drawn, ordinary)

    def _edges(self, scalar: Type) -> Any:
        """Either the type's own edges, or the programs' constants and their neighbours."""
        own = not self.constants or self.rng.random() < 0.65
        if isinstance(scalar, IntegerType | IndexType):
            half = (1 << scalar.width) >> 1
            near = [sign * int(each) + by for each in self.constants for sign in (1, 1, -1) for by in (-1, 0, 1)]
            numbers = [0, 0, 1, -1, 2, -2, 3, half, half, half - 1, half + 1, half - 2, half >> 1, scalar.width]
            return np.array([scalar.wrap(number) for number in (numbers if own else near)], scalar.dtype)
        floats = (
            list(_FLOAT_EDGES) if own else [each * by for each in self.constants for by in (1, 1, -1, 1.01, 0.99, 2)]
        )
        if self.strict and own:
            info = ml_dtypes.finfo(scalar.dtype)
            floats += [-0.0, math.inf, -math.inf, math.nan] * 3 + [float(info.max), float(info.min), float(info.tiny)]
        parts = [floats, self.rng.permutation(floats)] if isinstance(scalar, ComplexType) else [floats]
        return self._as_floats(parts, scalar)


def _is_integer(type: Type) -> bool:
    return isinstance(type.scalar, IntegerType | IndexType)


def _makes_a_float_whole(op: ir.Op) -> bool:
    is_cast = "cast" in op.decl.traits and len(op.operands) == len(op.results) == 1
    return is_cast and isinstance(op.operands[0].type.scalar, FloatType) and _is_integer(op.result.type)


def _width(scalar: Type) -> int:
    return scalar.width if isinstance(scalar, IntegerType | IndexType | FloatType) else 64


def _wrapped(numbers: Any, scalar: Type) -> Any:
    """The low bits of these integers, as the type stores them."""
    if scalar is ir.i1:
        return (np.asarray(numbers) & 1).astype(bool)[()]
    spare = 8 * scalar.dtype.itemsize - _width(scalar)
    return np.asarray(np.asarray(numbers).astype(scalar.dtype) << spare >> spare)[()]
