"""Building the op that computes a row of the table, a comparison or a conversion, on one type of number."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, Generic, Self, TypeVar

import numpy as np

from tensorlab.dialects._scalars.table import BY_NAME
from tensorlab.ir import (
    Builder,
    FloatType,
    IndexType,
    IntegerType,
    TensorType,
    Type,
    UnsupportedError,
    Value,
    f32,
    i1,
    i64,
    index,
    number_attr,
)

V = TypeVar("V")
"""What ops take and give: values of the IR, or expressions."""

_NUMBERS = (int, float, np.generic)


def letter_of(type: Type) -> str:
    """NumPy's letter for the kind of the elements: `b`, `i`, `u` or `f`."""
    if isinstance(element := type.scalar, FloatType):
        return "f"
    return "b" if element is i1 else "u" if isinstance(element, IntegerType) and element.sign == "u" else "i"


def signless(type: Type) -> Type:
    """The type in which `arith` takes the same bits."""
    element = type.scalar
    return type.with_scalar(IntegerType(element.width)) if isinstance(element, IntegerType) and element.sign else type


def is_number(x: object) -> bool:
    return isinstance(x, _NUMBERS)


class Primitives(ABC, Generic[V]):
    """Builds ops on numbers of one type. A Python number among the operands becomes a constant."""

    in_hlo = False
    """Whether comparisons and integers get StableHLO's ops. Floats never do, since XLA would regroup them."""
    is_python = False
    """Whether the numbers are Python's own, which raise an error where NumPy's give some result."""

    def __init__(self, type: Type, letter: str | None = None) -> None:
        element = signless(type.scalar)
        assert isinstance(element, FloatType | IntegerType | IndexType)
        self.type, self.letter = element, letter or letter_of(type)

    @abstractmethod
    def of(self, type: Type) -> Self:
        """Builds in the same place, on numbers of another type."""

    @abstractmethod
    def emit(self, op: str, *operands: V, type: Type | None = None, **attrs: Any) -> V:
        """An op whose elements have this type, or else that of its last operand."""

    @abstractmethod
    def constant(self, number: Any) -> V: ...

    def require(self, holds: V, message: str) -> None:
        raise UnsupportedError(f"needs a check, where none can be made: {message}.")

    def value(self, x: Any) -> V:
        return self.constant(x) if is_number(x) else x

    def __call__(self, name: str, *operands: Any) -> V:
        """The function of this name in the table."""
        row = BY_NAME[name]
        op = row.hlo if self.in_hlo and self.letter != "f" else row.op_for(self.letter)
        if op is None:
            raise UnsupportedError(f"has no '{name}' for elements of type {self.type}.")
        return self.emit(op, *map(self.value, operands))

    def compare(self, relation: str, a: Any, b: Any) -> V:
        """`relation` is `eq`, `ne`, `lt`, `le`, `gt` or `ge`."""
        a, b = self.value(a), self.value(b)
        if self.in_hlo:
            return self.emit("stablehlo.compare", a, b, type=i1, comparison_direction=relation.upper())
        if self.letter == "f":
            return self.emit("arith.cmpf", a, b, type=i1, predicate="une" if relation == "ne" else f"o{relation}")
        sign = "" if relation in ("eq", "ne") else "s" if self.letter == "i" else "u"
        return self.emit("arith.cmpi", a, b, type=i1, predicate=sign + relation)

    @property
    def logic(self) -> Self:
        """For the results of comparisons."""
        return self.of(i1)

    def cast(self, x: V, source: Self) -> V:
        """A number of the source's type as one of this type. A float must fit in an integer that it becomes."""
        letters, growth = source.letter + self.letter, self.type.width - source.type.width
        if source.type is self.type:
            return x
        if self.letter == "b":
            return source.compare("ne", x, 0)
        if source.type is index:
            return self.cast(self.emit("arith.index_cast", x, type=i64), self.of(i64))
        if (self.type is index and source.letter == "f") or (letters == "ff" and not growth):
            between = self.of(i64 if self.type is index else f32)
            return self.cast(between.cast(x, source), between)
        sign = "s" if source.letter == "i" else "u"
        if self.type is index:
            name = "index_cast" if sign == "s" else "index_castui"
        elif letters == "ff":
            name = "extf" if growth > 0 else "truncf"
        elif "f" in letters:
            name = {"f": f"{sign}itofp", "i": "fptosi", "u": "fptoui"}[self.letter]
        else:
            name = f"ext{sign}i" if growth > 0 else "trunci"
        return self.emit(f"arith.{name}", x, type=self.type)


class OnValues(Primitives[Value]):
    """Adds ops to a builder, on scalars or tensors of the same shape as the value `like`."""

    def __init__(self, builder: Builder, like: Value, type: Type) -> None:
        super().__init__(type)
        self.builder, self.like = builder, like

    def of(self, type: Type) -> Self:
        return self.__class__(self.builder, self.like, type)

    def emit(self, op: str, *operands: Value, type: Type | None = None, **attrs: Any) -> Value:
        result = self.like.type.with_scalar(type or operands[-1].type.scalar)
        return self.builder.create(op, operands, attrs=attrs, results=result).result

    def constant(self, number: Any) -> Value:
        type = self.like.type.with_scalar(self.type)
        if isinstance(type, TensorType) and not type.is_static:
            type = type.with_shape(())
        return self.spread(self.builder.build("arith.constant", value=number_attr(number, type)))

    def spread(self, x: Value) -> Value:
        """A scalar, or a tensor without dimensions, in the shape of `like`."""
        build, type = self.builder.build, self.like.type.with_scalar(x.type.scalar)
        if not isinstance(type, TensorType) or x.type is type or getattr(x.type, "dims", ()) != ():
            return x
        if not isinstance(x.type, TensorType):
            x = build("tensor.from_elements", x, results=type.with_shape(()))
        op, operands = "stablehlo.broadcast_in_dim", [x]
        if not type.is_static:
            sizes = [build("tensor.dim", self.like, self.builder.constant(axis, index)) for axis in range(type.rank)]
            op = "stablehlo.dynamic_broadcast_in_dim"
            operands.append(build("tensor.from_elements", sizes, results=TensorType((type.rank,), index)))
        return self.builder.create(op, operands, attrs={"broadcast_dimensions": []}, results=type).result

    def require(self, holds: Value, message: str) -> None:
        require(self.builder, holds, message)


def require(builder: Builder, holds: Value, message: str) -> None:
    """Asserts a boolean, or every element of a tensor of them."""
    if isinstance(holds.type, TensorType):
        scalar = holds.type.with_shape(())
        body = builder.region([scalar, scalar], partial(builder.build, "stablehlo.and"), "stablehlo.return")
        operands = [holds, builder.constant(True, scalar, "stablehlo")]
        attrs = {"dimensions": range(len(holds.type.dims or ()))}
        every = builder.create("stablehlo.reduce", operands, attrs=attrs, regions=[body], results=scalar)
        holds = builder.build("tensor.extract", every.result)
    builder.cf.assert_(holds, msg=message)
