"""Writing an algorithm on memory with Python's own `for`, `with`, subscripts and operators, each of which adds ops.

for i in code.range("i", 0, n, 1, VECTORIZE):
    with code.when(x[i] > 0):
        y[i] -= 2 * x[i]
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partialmethod
from typing import Any

from tensorlab.conversions.building import generated
from tensorlab.conversions.stablehlo_to_linalg.elements import element
from tensorlab.conversions.stablehlo_to_linalg.scalars import converted, from_index, literal
from tensorlab.dialects._boxes import whole_box
from tensorlab.dialects._scalars.primitives import OnValues
from tensorlab.dialects.loop.dialect import PARALLEL
from tensorlab.dialects.loop.slices import read_slice, write_slice
from tensorlab.dialects.tensor.sizes import Size, sizes_of, stated_dims
from tensorlab.ir import UNIT, Block, ComplexType, FloatType, MemRefType, Region, TensorType, Type, Value, index
from tensorlab.rewrite import Rewriter

Number = Any
"""A `Scalar`, or a number of Python, which takes the type of what it meets."""

_WORTH_THREADS = 40_000


class Scalar:
    """A number that the program computes. Arithmetic on indices does not overflow."""

    def __init__(self, code: Code, value: Value) -> None:
        self.code, self.value, self.type = code, value, value.type

    def _binary(self, name: str, other: Number, is_reflected: bool = False) -> Number:
        operands = [self.value, self.code.value(other, self.type)][:: -1 if is_reflected else 1]
        if isinstance(self.type, ComplexType):
            return self.code.apply(f"complex.{name}", *operands)
        if isinstance(self.type, FloatType):
            return self.code.apply(f"arith.{name}f", *operands)
        return self.code.apply(f"arith.{name}i", *operands, overflowFlags=["nsw"])

    def _compare(self, relation: str, other: Number) -> Scalar:
        primitives = OnValues(self.code.builder, self.value, self.type)
        return Scalar(self.code, primitives.compare(relation, self.value, self.code.value(other, self.type)))

    __add__ = __radd__ = partialmethod(_binary, "add")
    __mul__ = __rmul__ = partialmethod(_binary, "mul")
    __sub__, __rsub__ = partialmethod(_binary, "sub"), partialmethod(_binary, "sub", is_reflected=True)
    __truediv__ = partialmethod(_binary, "div")
    __lt__, __gt__, equals = partialmethod(_compare, "lt"), partialmethod(_compare, "gt"), partialmethod(_compare, "eq")
    __ge__, differs_from = partialmethod(_compare, "ge"), partialmethod(_compare, "ne")

    def __neg__(self) -> Number:
        return self.code.apply("complex.neg" if isinstance(self.type, ComplexType) else "arith.negf", self)

    @property
    def parts(self) -> list[Scalar]:
        """The real part, and the imaginary one if the type has it."""
        is_complex = isinstance(self.type, ComplexType)
        return [self.code.apply(f"complex.{name}", self) for name in ("re", "im")] if is_complex else [self]

    def conjugate(self) -> Scalar:
        return self.code.apply("complex.conj", self) if isinstance(self.type, ComplexType) else self

    def astype(self, type: Type) -> Scalar:
        if self.type is index and type is not index:
            return Scalar(self.code, from_index(self.code.builder, self.value, type))
        return Scalar(self.code, converted(self.code.builder, self.value, type))


class Array:
    """A memref, or the part of one that has these first subscripts. A variable is an array without axes."""

    def __init__(self, code: Code, memref: Value, shape: Sequence[Number], first: Sequence[Number] = ()) -> None:
        self.code, self.memref, self.shape, self.first = code, memref, shape, first
        self.element = memref.type.scalar

    def part(self, at: Sequence[Number]) -> Array:
        return Array(self.code, self.memref, self.shape[len(at) :], [*self.first, *at])

    def _subscripts(self, at: Number) -> list[Value]:
        return [self.code.value(i) for i in (*self.first, *(at if isinstance(at, tuple) else [at]))]

    def __getitem__(self, at: Number) -> Number:
        return self.code.apply("memref.load", self.memref, *self._subscripts(at))

    def __setitem__(self, at: Number, x: Number) -> None:
        self.code.builder.memref.store(self.code.value(x, self.element), self.memref, self._subscripts(at))


class Code:
    def __init__(self, builder: Rewriter) -> None:
        self.builder = builder

    # Numbers.

    def value(self, x: Number | Value, type: Type = index) -> Value:
        return x.value if isinstance(x, Scalar) else x if isinstance(x, Value) else literal(self.builder, x, type)

    def apply(self, name: str, *operands: Number | Value, **attrs: object) -> Number:
        """Python's numbers take the type of the last operand that has one."""
        type = next((x.type for x in reversed(operands) if isinstance(x, Scalar | Value)), index)
        return Scalar(self, self.builder.create(name, [self.value(x, type) for x in operands], attrs=attrs).result)

    def min(self, a: Number, b: Number) -> Number:
        return min(a, b) if isinstance(a, int) and isinstance(b, int) else self.apply("arith.minsi", a, b)

    def clamped(self, at: Number, size: Number) -> Number:
        """A subscript that depends on data, in a form that is evidently in bounds, and so needs no check."""
        return self.min(self.apply("arith.maxsi", at, 0), size - 1)

    def where(self, condition: Scalar, a: Number, b: Number) -> Number:
        return self.apply("arith.select", condition, a, b if isinstance(a, Scalar) else self.value(b))

    # Memory.

    def array(self, name: str, element: Type, shape: Sequence[Number], gap: int = 0) -> Array:
        """Rows of a constant length may be followed by a gap of some elements."""
        type = MemRefType(stated_dims([*shape[:-1], shape[-1] + gap] if gap else shape), element)
        sizes = [size.value for size in shape if isinstance(size, Scalar)]
        make = self.builder.memref.alloc if shape else self.builder.memref.alloca
        return Array(self, make(sizes, [], results=type, name=name), shape)

    def variable(self, name: str, x: Number) -> Array:
        variable = self.array(name, (value := self.value(x)).type, [])
        variable[()] = value
        return variable

    # Tensors.

    def shape(self, x: Value) -> list[Number]:
        return [Scalar(self, size) if isinstance(size, Value) else size for size in sizes_of(self.builder, x)]

    def element(self, x: Value, at: Sequence[Number]) -> Number:
        return Scalar(self, element(self.builder, x, _sizes(at)))

    def generated(self, element: Type, shape: Sequence[Number], at: Callable[..., Scalar]) -> Value:
        """The tensor whose elements are `at(*subscripts)`."""
        type = TensorType(stated_dims(shape), element)
        return generated(
            self.builder, type, _sizes(shape), lambda i: at(*(Scalar(self, x) for x in i)).astype(element).value
        )

    def copy(self, name: str, x: Value, gap: int = 0) -> Array:
        array = self.array(name, x.type.scalar, self.shape(x), gap)
        write_slice(self.builder, x, array.memref, _box(array))
        return array

    def tensor(self, array: Array) -> Value:
        return read_slice(self.builder, array.memref, _box(array), TensorType(stated_dims(array.shape), array.element))

    # Control.

    @contextmanager
    def _region(self, args: Sequence[Value] = (), end: str | None = "scf.yield") -> Iterator[list[Region]]:
        """The list has the region afterwards."""
        made: list[Region] = []
        around, self.builder.ops = self.builder.ops, []
        yield made
        if end:
            self.builder.create(end)
        made.append(Region((Block(tuple(self.builder.ops), tuple(args)),)))
        self.builder.ops = around

    def range(self, name: str, start: Number, stop: Number, step: Number = 1, *marks: str) -> Iterator[Number]:
        """Python runs the body once, or not at all if the loop is evidently empty."""
        if isinstance(start, int) and isinstance(stop, int) and start >= stop:
            return
        bounds, counter = [self.value(each) for each in (start, stop, step)], Value(index, name)
        with self._region([counter]) as body:
            yield Scalar(self, counter)
        self.builder.create("scf.for", bounds, attrs=dict.fromkeys(marks, UNIT), regions=body, results=())

    def each(self, shape: Sequence[Number], *marks: str) -> Iterator[list[Number]]:
        """All the subscripts of a shape. The outermost loop gets the marks."""
        if not shape:
            yield []
        elif shape[0] == 1:
            yield from ([0, *rest] for rest in self.each(shape[1:], *marks))
        else:
            yield from ([i, *rest] for i in self.range("i", 0, shape[0], 1, *marks) for rest in self.each(shape[1:]))

    @contextmanager
    def when(self, condition: Scalar) -> Iterator[None]:
        with self._region() as then:
            yield
        self.builder.create("scf.if", [condition.value], regions=[*then, Region()], results=())

    @contextmanager
    def routine(self, name: str) -> Iterator[None]:
        with self._region(end=None) as body:
            yield
        self.builder.create("loop.routine", attrs={"name": name}, regions=body)


def threads_for(*factors: Number) -> list[str]:
    """The mark for a loop whose work, in instructions, is this product. An unknown size is taken to be large."""
    is_small = all(isinstance(each, int) for each in factors) and math.prod(factors) < _WORTH_THREADS
    return [] if is_small else [PARALLEL]


def _sizes(numbers: Sequence[Number]) -> list[Size]:
    return [x.value if isinstance(x, Scalar) else x for x in numbers]


def _box(array: Array) -> list[Sequence[Size]]:
    return whole_box(_sizes(array.shape))
