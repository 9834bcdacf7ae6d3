"""One formula for all the elements of a large tensor, where expanding it would give each element its own.

A tensor is a function from an index to one term. An index has an array of coordinates for each axis, which says for
every element of the result at once where it reads. Two reads are one unknown only if they always go to the same place.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache

import numpy as np

from tensorlab.checking.proofs.jaxprs.interpreter import Interpreter
from tensorlab.checking.proofs.jaxprs.steps import Function, is_known, numbered
from tensorlab.checking.proofs.symbolic import array_of, terms_of
from tensorlab.checking.proofs.terms import DType, Term, unknown
from tensorlab.checking.proofs.work import spend
from tensorlab.ir.machine import Array

Index = tuple[Hashable, ...]

_READ = 8
_NUMBERS_PER_UNIT = 500
"""The work of one read, and of NumPy's on element numbers."""
_FEW_VALUES = 3


class Formula:
    """A tensor whose elements are found only when they are asked for."""

    def __init__(self, shape: Sequence[int], dtype: DType, element: Callable[[Index], Array]) -> None:
        self.shape, self.dtype, self.element = tuple(shape), dtype, cache(element)
        self.ndim, self.size = len(shape), math.prod(shape)


class _MixedError(Exception):
    """Some elements have another formula than the rest, as at the edge of a padded tensor."""

    def __init__(self, which: Array) -> None:
        self.which = which


class Elements(Interpreter):
    """In an index, the array for each axis is given by its number in `self._arrays`."""

    def __init__(self, is_strict: bool) -> None:
        super().__init__(is_strict)
        self._arrays: list[Array] = []
        self._numbers: dict[Hashable, int] = {}
        self.constants: dict[Term, Array] = {}
        """The values behind each unknown that was read from a constant."""

    def unknowns(self, name: Hashable, shape: Sequence[int], dtype: DType) -> Formula:
        """Its terms are named `(name, index)`."""
        return Formula(shape, dtype, lambda index: array_of(unknown((name, index), dtype), dtype))

    def terms(self, *tensors: Array) -> Iterator[tuple[Term, ...]]:
        """Of tensors of one shape: their formulas, for each group of elements that share them."""
        groups: list[Sequence[Array]] = [np.indices(tensors[0].shape, sparse=True)] if tensors[0].size else []
        while groups:
            coordinates = groups.pop()
            try:
                index = tuple(map(self._number, coordinates))
                yield tuple(terms_of(self.read(x, index)).item() for x in tensors)
            except _MixedError as mixed:
                which, *coordinates = np.broadcast_arrays(mixed.which, *coordinates)
                spend(which.size // _NUMBERS_PER_UNIT)
                groups += [tuple(axis[chosen] for axis in coordinates) for chosen in (~which, which)]

    def _number(self, array: Array) -> int:
        """Equal arrays get one number. An axis along which nothing changes is kept at a length of one."""
        spend((array := np.asarray(array)).size // _NUMBERS_PER_UNIT)
        for axis in np.flatnonzero(np.array(array.shape) > 1):
            if (first := array.take([0], axis)).tobytes() == array.take([1], axis).tobytes() and (array == first).all():
                array = first
        array = array.reshape(()) if array.size == 1 else array
        number = self._numbers.setdefault((array.shape, array.dtype, array.tobytes()), len(self._arrays))
        if number == len(self._arrays):
            self._arrays.append(array)
        return number

    def _at(self, array: Array, index: Index) -> Array:
        return np.asarray(array[tuple(self._arrays[number] for number in index)])  # type: ignore[call-overload]

    def read(self, x: Array, index: Index) -> Array:
        """A constant with many values, such as a weight, is as good as unknown. One like a mask makes groups."""
        spend(_READ)
        if not is_known(x):
            return x.element(index)
        values = self._at(x, index)
        bits = values.view(f"u{values.itemsize}")
        if (is_like_first := bits == bits.flat[0]).all():
            return values.flat[0]
        if not (is_finite := np.isfinite(values)).all():
            raise _MixedError(is_finite if is_finite.any() else is_like_first)
        if len(np.unique(bits)) <= _FEW_VALUES:
            raise _MixedError(is_like_first)
        self.constants[term := unknown(("constant", self._number(bits)), x.dtype)] = values
        return array_of(term, x.dtype)

    def each(self, function: Function, *operands: Array, dtype: DType) -> Array:
        if all(map(is_known, operands)):
            return function(*operands)
        shape, zero = np.broadcast_shapes(*(x.shape for x in operands)), self._number(0)

        def narrowed(x: Array, index: Index) -> Index:
            axes = zip(x.shape, shape[len(shape) - x.ndim :], index[len(shape) - x.ndim :], strict=True)
            return tuple(at if size == whole else zero for size, whole, at in axes)

        return Formula(shape, dtype, lambda index: function(*(self.read(x, narrowed(x, index)) for x in operands)))

    def move(self, function: Function, *operands: Array) -> Array:
        if all(map(is_known, operands)):
            return super().move(function, *operands)
        starts = np.cumsum([0, *(x.size for x in operands)])
        spend(int(starts[-1]) // _NUMBERS_PER_UNIT)
        numbers = np.asarray(function(*numbered(*operands)))

        def element(index: Index) -> Array:
            found = self._at(numbers, index)
            source = int(np.searchsorted(starts, found.min(), "right")) - 1
            if found.max() >= starts[source + 1]:
                raise _MixedError(found < starts[source + 1])
            x = operands[source]
            return self.read(
                x, tuple(map(self._number, np.unravel_index(found - starts[source], x.shape)) if x.ndim else ())
            )

        return Formula(numbers.shape, operands[0].dtype, element)

    def fold(self, function: Function, x: Array, dtype: DType) -> Array:
        def element(index: Index) -> Array:
            return function(*(self.read(x, (self._number(at), *index)) for at in range(x.shape[0])))

        return Formula(x.shape[1:], dtype, element)
