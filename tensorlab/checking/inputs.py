"""Whole sets of arguments to try: the examples, variations of them, random ones, extremes, or every one there is."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from tensorlab.backends.arguments import convert
from tensorlab.backends.program import array_dims, check_size
from tensorlab.checking.arrays import dims_of, is_integer, static_shape, times, unit_roundoff
from tensorlab.checking.hints import Hints
from tensorlab.checking.observation import Arguments, Subject
from tensorlab.checking.values import FLOAT_STYLES, RandomValues, Shape, is_mask, is_matrix, width_of, wrapped
from tensorlab.ir import MemRefType, RunError, ShapedType, Type, UnsupportedError
from tensorlab.ir.loading import uninterrupted
from tensorlab.ir.machine import Array

if TYPE_CHECKING:
    from tensorlab.checking.sizes import OpenSizes

MAX_EXHAUSTIVE_BITS = 16
GIVE_INPUTS = "Give some with inputs=, or --run in a magic."

_SIZES = (3, 2, 5, 1, 4, 8, 7, 16, 0, 17, 33, 65, 130)
_USUAL_ELEMENTS, _MAX_ELEMENTS = 5000, 1 << 19
"""Of an array whose sizes are open."""
_MANY_ARRAYS = 8
"""With more arguments than this, the program is taken for a network, and they for its weights."""


class Draw(NamedTuple):
    args: Arguments
    edgy: bool = False
    is_large: bool = False
    """Whether its open sizes are meant to be, so that a run may take its time."""


class Generator:
    """Draws arguments of these types for some programs. Those in `fixed` keep their values."""

    def __init__(
        self,
        types: Sequence[Type],
        subjects: Sequence[Subject],
        strict: bool = False,
        seed: int = 0,
        fixed: Mapping[int, Array] | None = None,
    ) -> None:
        types = [_of_numbers(type) for type in types]
        self.types, self.fixed, self.rng = types, fixed or {}, np.random.default_rng(seed)
        self.free = [at for at in range(len(types)) if at not in self.fixed]
        for type in (types[at] for at in self.free):
            if type.scalar.storage is None:
                raise UnsupportedError(f"cannot make up values of type {type}. {GIVE_INPUTS}")
            if isinstance(type, ShapedType) and type.is_static:
                check_size(type.static_shape, np.dtype(np.float64))
        self.hints = Hints(types, subjects)
        self.values = RandomValues(self.hints, strict, self.rng)
        self.examples = examples_of(subjects, types) | dict(self.fixed)
        floats = [at for at in self.free if not is_integer(types[at])]
        self.weights = _weights(subjects[0], floats) if subjects else []
        data = (at for at in self.free if at in self.examples and at not in self.weights)
        self.masks = [at for at in data if is_mask(self.examples[at]) and at not in self.hints.tables]
        self.attention_masks = [at for at in self.masks if self.hints.has_exponential and self.examples[at].ndim > 1]
        """These are always masks. Another array of zeros and ones may only stand in for any numbers."""
        self.floats = [at for at in floats if at not in self.attention_masks]
        self.gives_floats = any(subject.gives_floats for subject in subjects)
        self.drawn = 0
        stated = self._dims()
        self.static_shapes = None if any(None in dims for dims in stated) else cast(list[Shape], stated)
        self.open_sizes = _open_sizes(subjects[0], types, stated) if subjects and self.static_shapes is None else None

    @property
    def has_examples(self) -> bool:
        return any(at in self.examples for at in self.free)

    def first(self) -> Arguments:
        """The examples, as far as there are any."""
        if not self.has_examples:
            return self.ordinary()
        return self.ordinary("columns", only=[at for at in self.free if at not in self.examples])

    def opening(self) -> Iterator[Draw]:
        """One trial of each kind. Even a program that is too large for more gets these."""
        yield Draw(usual := self.first())
        if self.open_sizes:
            yield Draw(self._with_sizes(self.open_sizes.distinct()))
        if self.has_examples:
            yield Draw(usual := self.near(usual))
        elif len(self.floats) > 1 and any(is_matrix(np.shape(usual[at])) for at in self.floats):
            for style in "rows", "columns":
                yield Draw(usual := self.ordinary(style, only=self.weights or self.floats, like=usual))
        data = [at for at in self.floats if at not in self.weights]
        if matrices := [at for at in self.weights if is_matrix(np.shape(usual[at]))]:
            yield Draw(_scaled(usual, dict.fromkeys(matrices, 16)), edgy=True)
        if data:
            yield Draw(_scaled(usual, dict.fromkeys(data, 64)), edgy=True)
        if data and self.gives_floats:  # Tiny values tie even in 64 bits, which makes an argmax arbitrary.
            yield Draw(_scaled(usual, {at: unit_roundoff(self.types[at].dtype) ** 1.2 for at in data}), edgy=True)
        for number in self.hints.specials[:2] if data else ():
            spoilt = {at: self.values.spoilt(usual[at], number) for at in data}
            yield Draw(tuple(spoilt.get(at, arg) for at, arg in enumerate(usual)), edgy=True)
        for shapes in self._reaching_shapes():
            yield Draw(self._with_sizes(shapes), is_large=True)

    def ordinary(self, style: str | None = None, only: Sequence[int] | None = None, like: Arguments = ()) -> Arguments:
        """The first few are each in one style, starting with the tamest. Later ones mix the styles.

        If `only` some are drawn, the others are the examples, or else as in the arguments `like`.
        """
        turn, self.drawn = self.drawn, self.drawn + 1
        kept = dict(enumerate(like)) if like else self.fixed if only is None else self.examples
        shapes = self._shapes(_SIZES[turn % len(_SIZES)], alike=turn < len(_SIZES) or self.rng.random() < 0.6)
        shapes = [np.shape(kept[at]) if at in kept else shape for at, shape in enumerate(shapes)]
        args = dict(kept)
        for at in self.free if only is None else only:
            own = turn if turn < 16 or turn % 2 else int(self.rng.integers(8))
            if style and at in self.floats:
                own = FLOAT_STYLES.index(style if at in (self.weights or self.floats) else "normal")
            args[at] = self._ordinary(at, own, shapes)
        return tuple(args[at] for at in range(len(self.types)))

    def _ordinary(self, at: int, style: int, shapes: Sequence[Shape]) -> Array:
        if at in self.attention_masks:
            return self.values.near_mask(self.examples[at])
        if at in self.hints.tables and (at in self.examples or self.drawn <= 4 or self.rng.random() < 0.75):
            return self.values.indices(self.types[at].scalar, shapes[at], self.hints.tables[at])
        return self.values.ordinary(self.types[at], shapes[at], style, shapes)

    def edgy(self) -> Arguments:
        shapes = self._shapes(self.values.pick(_SIZES), alike=True)
        return self._completed({at: self._edgy(at, shapes) for at in self.free})

    def _edgy(self, at: int, shapes: Sequence[Shape]) -> Array:
        # A model is not meant for tokens that it does not have.
        if (at in self.hints.tables and at in self.examples) or at in self.attention_masks:
            return self._ordinary(at, 0, shapes)
        return self.values.edgy(self.types[at], shapes[at], shapes)

    def near(self, args: Arguments) -> Arguments:
        """Floats move a little, and masks and indices are drawn anew. Other integers may be sizes, so they stay."""
        near = list(args)
        for at in self.free:
            if at in self.masks:
                near[at] = self.values.near_mask(self.examples[at])
            elif at in self.floats:
                near[at] = (self.values.near_weights if at in self.weights else self.values.near_data)(args[at])
            elif at in self.hints.tables:
                near[at] = self.values.indices(self.types[at].scalar, np.shape(args[at]), self.hints.tables[at])
        return tuple(near)

    def varied(self, args: Arguments, edgy: bool) -> Arguments:
        """Keeps the sizes and most integers of arguments that were valid, so that they come to respect the accesses.

        Weights that come from examples stay near them, since random ones tend to give NaN.
        """
        shapes, chosen = [np.shape(arg) for arg in args], self.values.pick(self.free)
        varied = list(args)
        for at in self.free:
            if at in self.weights and at in self.examples:
                varied[at] = self.values.near_weights(self.examples[at])
            elif edgy and (at == chosen or at in self.floats):
                varied[at] = self._edgy(at, shapes)
            elif at == chosen or at in self.floats or at in self.hints.tables:
                varied[at] = self._ordinary(at, int(self.rng.integers(8)), shapes)
        return tuple(varied)

    def _completed(self, drawn: Mapping[int, Array]) -> Arguments:
        return tuple(self.fixed[at] if at in self.fixed else drawn[at] for at in range(len(self.types)))

    # Every input.

    def count_of_all(self) -> int | None:
        """How many sets of arguments there are, if they are few enough to try them all."""
        if self.static_shapes is None:
            return None
        bits = sum(width_of(self.types[at].scalar) * math.prod(self.static_shapes[at]) for at in self.free)
        return 1 << bits if bits <= MAX_EXHAUSTIVE_BITS else None

    def every(self, count: int) -> Iterator[Arguments]:
        """In an order that covers the range evenly, should there not be time for all."""
        numbers, columns = self.rng.permutation(count), []
        for type in (self.types[at] for at in self.free):
            shape, width = static_shape(type), width_of(type.scalar)
            digits = numbers[:, None] >> width * np.arange(math.prod(shape)) & (1 << width) - 1
            numbers = numbers >> width * math.prod(shape)
            column = digits.astype(f"u{type.dtype.itemsize}").reshape(count, *shape)
            columns.append(wrapped(column, type.scalar) if is_integer(type) else column.view(type.dtype))
        for row in zip(*columns, strict=True) if columns else [()]:
            args = self._completed(dict(zip(self.free, row, strict=True))) if self.fixed else row
            if self.values.strict or all(np.isfinite(args[at]).all() for at in self.floats):
                yield args

    # Sizes that are left open. They are often meant to be equal, to each other or to one that is stated.

    def _dims(self, rank: int = 1) -> list[tuple[int | None, ...]]:
        dims = [(None,) * rank if each is None else each for each in map(dims_of, self.types)]
        return [np.shape(self.fixed[at]) if at in self.fixed else each for at, each in enumerate(dims)]

    def _shapes(self, size: int, alike: bool) -> list[Shape]:
        if self.static_shapes is not None:
            return self.static_shapes
        pick, tiles = self.values.pick, [limit for limit in self.hints.limits if limit <= 1024]
        known = [*self.hints.extents, *(size for arg in self.fixed.values() for size in np.shape(arg))]
        if known and self.rng.random() < (0.75 if self.fixed else 0.25):
            size = pick(known) if self.fixed else min(pick(known), 64)
        elif tiles and self.drawn > len(_SIZES) and self.rng.random() < 0.25:
            size = pick(tiles) * pick((1, 1, 2)) + pick((-1, 0, 1))
        shapes = []
        for dims in self._dims(pick((1, 2, 2, 0, 3))):
            most = round(_USUAL_ELEMENTS ** (1 / max(1, dims.count(None))))
            shapes.append(tuple(min(size if alike else pick(_SIZES), most) if n is None else n for n in dims))
        return self._fitted(shapes)

    def _fitted(self, shapes: list[Shape]) -> list[Shape]:
        return self.open_sizes.fitted(shapes) if self.open_sizes else shapes

    def _reaching_shapes(self) -> Iterator[list[Shape]]:
        """Just past the largest numbers in the programs: along the first open axes, the last, and all."""
        if self.static_shapes is not None:
            return
        every = self._dims()
        most_open = max(dims.count(None) for dims in every)
        for size in [limit + 1 for limit in sorted({*self.hints.limits[-2:], *self.hints.extents[-1:]}) if limit >= 8]:
            for axis in [None] if size**most_open <= _USUAL_ELEMENTS or most_open == 1 else [0, -1, None]:
                shapes = self._fitted([_reaching(dims, size, axis) for dims in every])
                if max(math.prod(shapes[at]) for at, dims in enumerate(every) if None in dims) <= _MAX_ELEMENTS:
                    yield shapes

    def _with_sizes(self, shapes: Sequence[Shape]) -> Arguments:
        """A scalar integer is taken for the largest of the open sizes."""
        pairs = zip(shapes, self._dims(), strict=True)
        largest = max(size for shape, dims in pairs for size, dim in zip(shape, dims, strict=True) if dim is None)
        drawn = {at: self._ordinary(at, 0, shapes) for at in self.free}
        sizes = [at for at in self.free if not shapes[at] and is_integer(self.types[at])]
        return self._completed(drawn | {at: wrapped(largest, self.types[at].scalar) for at in sizes})


def _open_sizes(subject: Subject, types: Sequence[Type], stated: Sequence[Sequence[int | None]]) -> OpenSizes | None:
    """Only structured ops tell how sizes are related."""
    if None in map(dims_of, types) or not any(op.name.startswith("linalg.") for op in subject.module.walk()):
        return None
    with uninterrupted():
        from tensorlab.checking.sizes import OpenSizes  # It loads whole dialects.

    return OpenSizes(subject.module, subject.signature.name, stated)


def _of_numbers(type: Type) -> Type:
    """A memref of vectors is passed as an array of their lanes."""
    is_of_vectors = isinstance(type, MemRefType) and type.element.lanes
    return MemRefType(array_dims(type), type.scalar.scalar) if is_of_vectors else type


def _reaching(dims: Sequence[int | None], size: int, axis: int | None) -> Shape:
    open_axes = [at for at, dim in enumerate(dims) if dim is None]
    long = open_axes if axis is None or not open_axes else [open_axes[axis]]
    return tuple(size if at in long else _SIZES[0] if dim is None else dim for at, dim in enumerate(dims))


def _scaled(args: Arguments, factors: Mapping[int, float]) -> Arguments:
    return tuple(times(arg, factors[at]) if at in factors else arg for at, arg in enumerate(args))


def examples_of(subjects: Sequence[Subject], types: Sequence[Type]) -> dict[int, Array]:
    """By position, the arrays that either program was imported with, where they still fit."""
    found: dict[int, Array] = {}
    for subject in reversed(subjects):
        examples = subject.module.metadata.get("examples", ()) if subject.signature.name == "main" else ()
        for at, example in enumerate(examples if len(examples) == len(types) else ()):
            if example is not None and not (hasattr(example, "is_deleted") and example.is_deleted()):
                try:
                    found[at] = np.asarray(convert(example, types[at]))[()]
                except RunError:  # A pass has changed the argument's type.
                    continue
    return found


def _weights(subject: Subject, floats: Sequence[int]) -> list[int]:
    """Those that come in a pytree with others, or failing that, in a long list of which the last is the input."""
    if trees := subject.signature.trees:
        counts = [child.num_leaves for child in trees[0].children()]
        grouped = [count > 1 for count in counts for _ in range(count)]
        if any(grouped):
            return [at for at in floats if grouped[at]]
    return [at for at in floats if at != len(subject.inputs) - 1] if len(floats) > _MANY_ARRAYS else []
