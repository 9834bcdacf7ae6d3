"""The built-in types, and the NumPy dtype that holds each kind of number."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from tensorlab.ir.attributes import Attribute
from tensorlab.ir.errors import UnsupportedError
from tensorlab.ir.loading import uninterrupted

Shape = tuple[int | None, ...]
"""`None` is a dimension that is known only at run time, written `?`."""

FLOATS: dict[str, tuple[int, str | None]] = {
    "f16": (16, "float16"),
    "bf16": (16, "bfloat16"),
    "f32": (32, "float32"),
    "f64": (64, "float64"),
    "f4E2M1FN": (4, "float4_e2m1fn"),
    "f6E2M3FN": (6, "float6_e2m3fn"),
    "f6E3M2FN": (6, "float6_e3m2fn"),
    "f8E3M4": (8, "float8_e3m4"),
    "f8E4M3": (8, "float8_e4m3"),
    "f8E4M3B11FNUZ": (8, "float8_e4m3b11fnuz"),
    "f8E4M3FN": (8, "float8_e4m3fn"),
    "f8E4M3FNUZ": (8, "float8_e4m3fnuz"),
    "f8E5M2": (8, "float8_e5m2"),
    "f8E5M2FNUZ": (8, "float8_e5m2fnuz"),
    "f8E8M0FNU": (8, "float8_e8m0fnu"),
    "tf32": (19, None),
    "f80": (80, None),
    "f128": (128, None),
}
"""The width of each type of float, and the name of its dtype if it has one."""


class Type(Attribute):
    """The type of a value. A type can also stand wherever an attribute can."""

    @property
    def scalar(self) -> Type:
        """The element type of a tensor, memref or vector. Any other type is its own."""
        return self

    def with_scalar(self, scalar: Type) -> Type:
        """The same container, if any, with other elements."""
        return scalar

    @property
    def storage(self) -> np.dtype[Any] | None:
        """The dtype that holds one element, if there is one."""
        return None

    @property
    def lanes(self) -> tuple[int, ...]:
        """The shape of a vector. In a memref of vectors, these dimensions follow the memref's own."""
        return ()

    @property
    def is_scalable(self) -> bool:
        """Whether it is a vector whose length depends on the processor, or holds such vectors."""
        return False

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype that holds one element. It is an error if there is none."""
        if (storage := self.scalar.storage) is None:
            raise UnsupportedError(f"tensorlab cannot compute with values of type {self.scalar}.{lowering_hint(self)}")
        return storage


@dataclass(frozen=True, eq=False, repr=False)
class IntegerType(Type):
    """`i32` has no sign: each op decides how to read it. Odd widths are stored extended to the next NumPy width."""

    width: int
    sign: Literal["", "s", "u"] = ""

    def spell(self) -> str:
        return f"{self.sign}i{self.width}"

    @cached_property
    def storage(self) -> np.dtype[Any] | None:
        if self.width == 1 and not self.sign:
            return np.dtype(np.bool_)
        bits = next((bits for bits in (8, 16, 32, 64) if bits >= self.width), None)
        return np.dtype(f"{'u' if self.sign == 'u' else ''}int{bits}") if bits else None

    def wrap(self, number: int) -> int:
        """The number as this type holds it: modulo 2**width, and negative only where the type allows."""
        number &= (1 << self.width) - 1
        signed = self.sign == "s" or (not self.sign and self.width > 1)
        return number - (1 << self.width) if signed and self.width and number >> (self.width - 1) else number

    def holds(self, number: int) -> bool:
        """Whether a literal fits. A signless type takes both the signed and the unsigned reading."""
        half = (1 << self.width) >> 1
        return (0 if self.sign == "u" else -half) <= number < (half if self.sign == "s" else 1 << self.width)


@dataclass(frozen=True, eq=False, repr=False)
class IndexType(Type):
    """A size or a position. It is 64 bits wide on every backend."""

    width = 64

    def spell(self) -> str:
        return "index"

    @property
    def storage(self) -> np.dtype[Any]:
        return np.dtype(np.int64)

    def wrap(self, number: int) -> int:
        return i64.wrap(number)

    def holds(self, number: int) -> bool:
        return -(1 << 63) <= number < 1 << 63


@dataclass(frozen=True, eq=False, repr=False)
class FloatType(Type):
    name: str

    def spell(self) -> str:
        return self.name

    @property
    def width(self) -> int:
        return FLOATS[self.name][0]

    @cached_property
    def storage(self) -> np.dtype[Any] | None:
        name = FLOATS[self.name][1]
        return dtype_named(name) if name else None


@dataclass(frozen=True, eq=False, repr=False)
class ComplexType(Type):
    part: Type

    def spell(self) -> str:
        return f"complex<{self.part}>"

    @cached_property
    def storage(self) -> np.dtype[Any] | None:
        return np.dtype(np.complex64) if self.part is f32 else np.dtype(np.complex128) if self.part is f64 else None


@dataclass(frozen=True, eq=False, repr=False)
class NoneType(Type):
    def spell(self) -> str:
        return "none"


@dataclass(frozen=True, eq=False, repr=False)
class TupleType(Type):
    items: tuple[Type, ...]

    def spell(self) -> str:
        return f"tuple<{', '.join(map(str, self.items))}>"


@dataclass(frozen=True, eq=False, repr=False)
class FunctionType(Type):
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]

    def spell(self) -> str:
        return f"({', '.join(map(str, self.inputs))}) -> {spell_results(self.results)}"


def spell_results(types: Iterable[Type]) -> str:
    """What follows an arrow: one type bare, any other number in parentheses."""
    types = tuple(types)
    if len(types) == 1 and not isinstance(types[0], FunctionType):
        return str(types[0])
    return f"({', '.join(map(str, types))})"


@dataclass(frozen=True, eq=False, repr=False)
class ShapedType(Type):
    """An array of elements. `dims` is `None` if even the rank is unknown, as in `tensor<*xf32>`."""

    dims: Shape | None
    element: Type

    def __post_init__(self) -> None:
        if self.dims is not None:
            object.__setattr__(self, "dims", tuple([None if size is None else int(size) for size in self.dims]))

    @property
    def scalar(self) -> Type:
        return self.element

    def with_scalar(self, scalar: Type) -> Self:
        return replace(self, element=scalar)

    def with_shape(self, shape: Iterable[int | None] | None) -> Self:
        return replace(self, dims=None if shape is None else tuple(shape))

    @property
    def is_scalable(self) -> bool:
        return self.element.is_scalable

    @property
    def is_ranked(self) -> bool:
        return self.dims is not None

    @cached_property
    def is_static(self) -> bool:
        return self.dims is not None and None not in self.dims

    @property
    def shape(self) -> Shape:
        """The dimensions, with `None` for `?`. It is an error if the rank is unknown."""
        if self.dims is None:
            raise UnsupportedError(f"needs a known rank, which {self} does not have.")
        return self.dims

    @cached_property
    def static_shape(self) -> tuple[int, ...]:
        """The dimensions, for code that needs all of them."""
        if not self.is_static:
            raise UnsupportedError(f"needs a static shape, which {self} does not have.")
        return tuple(size for size in self.shape if size is not None)

    @property
    def rank(self) -> int:
        """The number of dimensions."""
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.static_shape)

    def _spell(self, keyword: str, *extras: Attribute | None) -> str:
        dims = "*x" if self.dims is None else "".join(f"{'?' if size is None else size}x" for size in self.dims)
        return f"{keyword}<{dims}{self.element}{''.join(f', {extra}' for extra in extras if extra is not None)}>"


@dataclass(frozen=True, eq=False, repr=False)
class TensorType(ShapedType):
    """An immutable array."""

    encoding: Attribute | None = None

    def spell(self) -> str:
        return self._spell("tensor", self.encoding)


@dataclass(frozen=True, eq=False, repr=False)
class MemRefType(ShapedType):
    """A reference to a mutable array."""

    layout: Attribute | None = None
    space: Attribute | None = None

    def spell(self) -> str:
        return self._spell("memref", self.layout, self.space)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return self.element.dtype if isinstance(self.element, VectorType) else super().dtype


@dataclass(frozen=True, eq=False, repr=False)
class VectorType(ShapedType):
    """A short array of fixed shape, meant for registers."""

    scalable: tuple[int, ...] = ()
    """The dimensions, written `[4]`, whose size is a multiple that depends on the processor."""

    def spell(self) -> str:
        dims = "".join(f"[{size}]x" if axis in self.scalable else f"{size}x" for axis, size in enumerate(self.shape))
        return f"vector<{dims}{self.element}>"

    @property
    def lanes(self) -> tuple[int, ...]:
        return self.static_shape

    @property
    def is_scalable(self) -> bool:
        return bool(self.scalable)


@dataclass(frozen=True, eq=False, repr=False)
class DialectType(Type):
    """A type that a dialect declares, such as `!shape.size` or `!toy.struct<f64, f64>`."""

    name: str
    params: tuple[Attribute, ...] = ()
    """The attributes between its `<` and `>`."""

    def spell(self) -> str:
        params = ", ".join(re.sub(r"^(-?\d+) : i64$", r"\1", str(param)) for param in self.params)
        return f"!{self.name}" + (f"<{params}>" if params else "")


@dataclass(frozen=True, eq=False, repr=False)
class OpaqueType(Type):
    """A type of an unknown dialect, kept as it was written."""

    text: str

    def spell(self) -> str:
        return self.text


i1, i8, i16, i32, i64 = (IntegerType(width) for width in (1, 8, 16, 32, 64))
f16, bf16, f32, f64 = (FloatType(name) for name in ("f16", "bf16", "f32", "f64"))
index = IndexType()


def lowering_hint(type: Type) -> str:
    """To append to an error about a type that an engine cannot hold."""
    return " Lower it first, with tl.convert." if isinstance(type.scalar, DialectType) else ""


def _ml_dtypes() -> Any:
    """The narrow floats that NumPy lacks. Importing them takes longer than most jobs, so only those that use one do."""
    with uninterrupted():
        import ml_dtypes

    return ml_dtypes


def dtype_named(name: str) -> np.dtype[Any] | None:
    """The dtype of a name such as `"float32"` or `"bfloat16"`, if there is one."""
    scalar = getattr(np, name, None) or getattr(_ml_dtypes(), name, None)
    return np.dtype(scalar) if scalar else None


def finfo(dtype: Any) -> Any:
    """`np.finfo`, for the narrow floats too."""
    return np.finfo(dtype) if np.issubdtype(dtype, np.inexact) else _ml_dtypes().finfo(dtype)


def type_of_dtype(dtype: Any) -> Type:
    """The element type for a NumPy dtype, as JAX chooses it: signless, unless the dtype is unsigned."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return i1
    if dtype.kind in "iu":
        return IntegerType(8 * dtype.itemsize, "u" if dtype.kind == "u" else "")
    if dtype.kind == "c" and dtype.itemsize <= 16:
        return ComplexType(f32 if dtype.itemsize == 8 else f64)
    for name, (_, scalar) in FLOATS.items():
        if dtype.type.__name__ == scalar:
            return FloatType(name)
    raise UnsupportedError(f"no IR type stands for the dtype {dtype}.")


def compatible_shapes(a: Shape | None, b: Shape | None) -> bool:
    """Whether the two could be the same shape at run time."""
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(x is None or y is None or x == y for x, y in zip(a, b, strict=True))


def compatible(a: Type, b: Type) -> bool:
    """Whether the two differ at most in how much they know of a shape."""
    if a is b:
        return True
    if not (isinstance(a, ShapedType) and isinstance(b, ShapedType) and type(a) is type(b)):
        return False
    return not isinstance(a, VectorType) and a.element is b.element and compatible_shapes(a.dims, b.dims)
