"""Random values for one argument: ordinary ones in several styles, ones near an example, and ones at the edges."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from tensorlab import ir
from tensorlab.checking.arrays import filled, is_inexact, is_integer, times, widened
from tensorlab.checking.hints import Hints
from tensorlab.ir import ComplexType, FloatType, IndexType, IntegerType, Type
from tensorlab.ir.machine import Array
from tensorlab.ir.types import finfo

T = TypeVar("T")
Shape = tuple[int, ...]

_INTEGER_STYLES = ("index", "any index", "small", "index", "sorted", "full", "sparse", "medium")
FLOAT_STYLES = ("normal", "columns", "positive", "rows", "negative", "normal", "wide", "narrow")
_FLOAT_EDGES = (0.0, *(sign * size for size in (1.0, 0.5, 2.0, 1.5, 2.5, 1e-3, 20.0, 1000.0) for sign in (1, -1)), 3.0)
_PERIOD = 262_147
"""A longer array repeats itself, which is far quicker. The length is prime, so it does so in step with no axis."""


class RandomValues:
    def __init__(self, hints: Hints, strict: bool, rng: np.random.Generator) -> None:
        self.hints, self.strict, self.rng = hints, strict, rng
        self._known_edges: dict[tuple[Type, bool], Array] = {}

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self.rng.random() * len(options))]

    def ordinary(self, type: Type, shape: Shape, style: int, shapes: Sequence[Shape]) -> Array:
        if is_integer(type):
            return self._integers(type.scalar, shape, _INTEGER_STYLES[style % 8], shapes)
        if type.dtype.char in "fd":  # They hold any such number.
            return filled(self._floats(shape, FLOAT_STYLES[style % 8]).astype(type.dtype), shape)
        parts = [self._floats(shape, FLOAT_STYLES[style % 8]) for _ in range(1 + isinstance(type.scalar, ComplexType))]
        return filled(self._as_floats(parts, type), shape)

    def _floats(self, shape: Shape, style: str) -> Array:
        normal = self._normal(shape)
        if style in ("columns", "rows"):  # As a network's weights are, so that a deep one neither saturates nor fades.
            fan_in = math.prod(shape[:-1]) if style == "columns" else math.prod(shape[1:]) / 2
            return normal / math.sqrt(max(1, fan_in)) if is_matrix(shape) else 1 + normal / 8
        if style in ("positive", "negative"):
            return (0.05 + np.abs(normal)) * (1 if style == "positive" else -1)
        return normal * {"normal": 1, "wide": 8, "narrow": 0.1}[style]

    def _normal(self, shape: Shape) -> Array:
        return self.rng.standard_normal(min(math.prod(shape), _PERIOD))

    def _as_floats(self, parts: Sequence[Array], type: Type) -> Array:
        with np.errstate(all="ignore"):
            array = np.array(parts[0], type.dtype)
            if len(parts) > 1:
                array.imag = parts[1]
            return array if self.strict else np.where(np.isfinite(array), array, np.ones((), type.dtype))

    def _integers(self, scalar: Type, shape: Shape, style: str, shapes: Sequence[Shape]) -> Array:
        extents = [size for each in shapes for size in each if size > 1] + self.hints.extents or [4]
        if scalar is ir.i1:
            return np.asarray(self.rng.random(shape) < {"sparse": 0.1, "full": 0.9}.get(style, 0.5))[()]
        if style == "full":
            return wrapped(self.rng.integers(1 << 64, size=shape, dtype=np.uint64), scalar)
        bound = min(extents) if style == "index" else self.pick(extents)
        low, high = {"small": (-8, 9), "medium": (-300, 301), "sparse": (0, 2)}.get(style, (0, bound))
        if not shape and style in ("index", "sorted") and self.rng.random() < 0.5:
            low, high = bound, bound + 1  # A scalar is as likely to be a size as an index.
        numbers = self.rng.integers(low, high, shape)
        return wrapped(np.sort(numbers) if style == "sorted" and shape else numbers, scalar)

    def indices(self, scalar: Type, shape: Shape, entries: int) -> Array:
        """From all over a table, and often from its two ends."""
        numbers = self.rng.integers(entries, size=shape)
        is_end = self.rng.random(shape) < 2 / max(8, math.prod(shape))
        return wrapped(np.where(is_end, numbers % 2 * (entries - 1), numbers), scalar)

    def near_weights(self, example: Array) -> Array:
        """They keep their signs, so a variance stays positive. Biases that start at zero do not stay there."""
        if is_matrix(example.shape) and _is_uniform(example):  # It only stands in for the real ones.
            return filled(self._floats(example.shape, "columns").astype(example.dtype), example.shape)
        noise = np.clip(self._normal(example.shape) / 8, -0.5, 0.5)
        if not (example.size and example.flat[0]) and not example.any():
            return filled(noise.astype(example.dtype), example.shape)
        return times(example, 1 + noise)

    def near_data(self, example: Array) -> Array:
        with np.errstate(all="ignore"):
            spread = _spread(example) / 2 or 1
            moved = example + filled((spread * self._normal(example.shape)).astype(example.dtype), example.shape)
            is_positive = example.dtype.kind != "c" and (example >= 0).all() and not _is_uniform(example)
            return np.asarray(np.abs(moved) if is_positive else moved, example.dtype)[()]

    def near_mask(self, example: Array) -> Array:
        """At least one element flips, but not a row's first that is set: attention to nothing has no right answer."""
        is_set = example != 0
        lots = np.where(is_set & (is_set.cumsum(-1) == 1), np.inf, self.rng.random(example.shape))
        return (is_set ^ (lots <= np.clip(lots.min(), 0.3, 1))).astype(example.dtype)

    def spoilt(self, array: Array, number: float) -> Array:
        """With the number in some place."""
        array = np.array(array)
        if array.size:
            array.flat[self.rng.integers(array.size)] = number
        return array[()]

    def edgy(self, type: Type, shape: Shape, shapes: Sequence[Shape]) -> Array:
        """All one edge value, a mixture of them, or ordinary values with a few edges among them."""
        edges, style = self._edges(type.scalar), self.pick(range(4)) if shape else 0
        if is_integer(type) and self.rng.random() < 0.25:
            return self.ordinary(type, shape, int(self.rng.integers(8)), shapes)
        if not style:
            return np.full(shape, self.pick(edges))[()]
        count = min(math.prod(shape), _PERIOD)
        drawn = edges[self.rng.integers(len(edges), size=count)]
        if style == 1:
            return filled(drawn, shape)
        is_edge = filled(self.rng.random(count) < (0.3 if style == 2 else 1 / max(1, count)), shape)
        return np.where(is_edge, filled(drawn, shape), self.ordinary(type, shape, 0, shapes))

    def _edges(self, scalar: Type) -> Array:
        """Either the type's own edges, or the programs' constants and their neighbours."""
        key = scalar, not self.hints.constants or self.rng.random() < 0.65
        if key not in self._known_edges or isinstance(scalar, ComplexType):  # Its parts are paired anew each time.
            self._known_edges[key] = self._listed_edges(*key)
        return self._known_edges[key]

    def _listed_edges(self, scalar: Type, own: bool) -> Array:
        constants = self.hints.constants
        if isinstance(scalar, IntegerType | IndexType):
            half = (1 << scalar.width) >> 1
            near = [sign * int(each) + by for each in constants for sign in (1, 1, -1) for by in (-1, 0, 1)]
            numbers = [0, 0, 1, -1, 2, -2, 3, half, half, half - 1, half + 1, half - 2, half >> 1, scalar.width]
            return np.array([scalar.wrap(number) for number in (numbers if own else near)], scalar.dtype)
        floats = list(_FLOAT_EDGES) if own else [each * by for each in constants for by in (1, 1, -1, 1.01, 0.99, 2)]
        if self.strict and own:
            info = finfo(scalar.dtype)
            floats += [-0.0, math.inf, -math.inf, math.nan] * 3 + [float(info.max), float(info.min), float(info.tiny)]
        parts = [floats, self.rng.permutation(floats)] if isinstance(scalar, ComplexType) else [floats]
        return np.append(self._as_floats(parts, scalar), np.array(self.hints.specials * own, scalar.dtype))


def is_matrix(shape: Shape) -> bool:
    """Or of a higher rank. A vector that is shaped for broadcasting is none."""
    return sum(size > 1 for size in shape) > 1


def is_mask(example: Array) -> bool:
    """An array of zeros and ones. Floats that are all one are more likely to stand in for any data."""
    if not example.ndim or not example.size or example.flat[0] not in (0, 1):
        return False
    is_one = example == 1
    is_binary = is_one.any() and (is_one | (example == 0)).all()
    return bool(example.dtype == bool or (is_binary and not (is_inexact(example) and is_one.all())))


def _spread(array: Array) -> float:
    sample = widened(array.ravel()[:_PERIOD])
    return float(np.std(sample[np.isfinite(sample)])) if np.isfinite(sample).any() else 0


def _is_uniform(array: Array) -> bool:
    return bool(array.size and array.flat[0] == array.flat[-1] and (array == array.flat[0]).all())


def width_of(scalar: Type) -> int:
    return scalar.width if isinstance(scalar, IntegerType | IndexType | FloatType) else 64


def wrapped(numbers: Array, scalar: Type) -> Array:
    """The low bits of these integers, as the type stores them."""
    if scalar is ir.i1:
        return (np.asarray(numbers) & 1).astype(bool)[()]
    spare = 8 * scalar.dtype.itemsize - width_of(scalar)
    return np.asarray(np.asarray(numbers).astype(scalar.dtype) << spare >> spare)[()]
