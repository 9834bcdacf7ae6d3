"""Attributes that hold numbers: one integer, one float, a short list, or a whole tensor."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from tensorlab.ir.attributes import Attribute, Blob, OpaqueAttr
from tensorlab.ir.buffers import ALIGNMENT, bytes_of, frozen, identity_of, is_uniform
from tensorlab.ir.errors import UnsupportedError, VerifyError
from tensorlab.ir.types import (
    ComplexType,
    FloatType,
    IndexType,
    IntegerType,
    ShapedType,
    TensorType,
    Type,
    i1,
    type_of_dtype,
)

_DECIMAL_ELEMENTS = 100  # Beyond this, MLIR too prints a constant in hexadecimal.
_BRIEF_ELEMENTS = 16
_LARGE_BYTES = 16 << 10


def bits_of(array: Any) -> Any:
    """The same memory, read as unsigned integers."""
    return array.view(f"u{array.dtype.itemsize}")


def has_own_arithmetic(x: Any) -> bool:
    """Whether it is an array that is more than its elements: one with a mask or a unit, or whose `*` is a product."""
    operators = "__array_ufunc__", "__mul__"
    return isinstance(x, np.ndarray) and any(
        getattr(type(x), each) is not getattr(np.ndarray, each) for each in operators
    )


def spell_number(number: Any) -> str:
    """A NumPy scalar as a literal that reads back to the same bits."""
    kind = number.dtype.kind
    if kind == "b":
        return "true" if number else "false"
    if kind in "iu":
        return str(number)
    if kind == "c":
        return f"({spell_number(number.real)},{spell_number(number.imag)})"
    with np.errstate(all="ignore"):
        exact = float(number)
        if not math.isfinite(exact):
            return f"0x{int(bits_of(np.asarray(number))):0{2 * number.dtype.itemsize}X}"
        texts = (f"{exact:.{digits}e}" for digits in range(6, 17))
        return next(text for text in texts if number.dtype.type(float(text)) == number)


@dataclass(frozen=True, eq=False, repr=False)
class IntegerAttr(Attribute):
    number: int
    type: IntegerType | IndexType

    def __post_init__(self) -> None:
        object.__setattr__(self, "number", self.type.wrap(int(self.number)))

    def spell(self) -> str:
        return str(self.value).lower() if self.type is i1 else f"{self.number} : {self.type}"

    @property
    def value(self) -> int:
        return bool(self.number) if self.type is i1 else self.number


@dataclass(frozen=True, eq=False, repr=False)
class FloatAttr(Attribute):
    """Held as a bit pattern, so that 0.0 and -0.0 differ and a NaN equals itself."""

    bits: int
    type: FloatType

    @staticmethod
    def of(number: Any, type: FloatType) -> FloatAttr:
        with np.errstate(all="ignore"):
            return FloatAttr(int(bits_of(np.asarray(number, type.dtype))), type)

    @cached_property
    def number(self) -> Any:
        """As a NumPy scalar of the right dtype."""
        return np.array(self.bits, f"u{self.type.dtype.itemsize}").view(self.type.dtype)[()]

    def spell(self) -> str:
        return f"{spell_number(self.number)} : {self.type}"

    @property
    def value(self) -> float:
        return float(self.number)


@dataclass(frozen=True, eq=False, repr=False)
class DenseArrayAttr(Attribute):
    """A short list of numbers, such as `array<i64: 1, 2>`."""

    items: tuple[IntegerAttr | FloatAttr, ...]
    element: Type

    def spell(self) -> str:
        numbers = ", ".join(str(item).partition(" : ")[0] for item in self.items)
        return f"array<{self.element}: {numbers}>" if numbers else f"array<{self.element}>"

    @cached_property
    def value(self) -> tuple[Any, ...]:
        return tuple(item.value for item in self.items)


@dataclass(frozen=True, eq=False, repr=False)
class DenseAttr(Attribute):
    """A constant tensor. `data` is a read-only copy, and has no dimensions if all the elements are the same."""

    data: NDArray[Any]
    type: ShapedType

    def __post_init__(self) -> None:
        shape, data = self.type.static_shape, np.asarray(self.data)
        if data.ndim and data.shape != shape:
            raise VerifyError(f"an array of shape {data.shape} is not a {self.type}.")
        if 0 in shape:
            data = np.zeros(())
        elif data.ndim and not any(data.strides):
            data = data[(0,) * data.ndim]
        data = frozen(data, self.type.dtype)
        if data.ndim and is_uniform(data):
            data = frozen(data.reshape(-1)[:1].reshape(()), data.dtype)
        if isinstance(element := self.type.element, IntegerType) and element is not i1:
            spare = 8 * data.itemsize - element.width
            data = frozen(data << spare >> spare, data.dtype) if spare else data
        object.__setattr__(self, "data", data)

    def _key(self) -> Hashable:
        return self.type, hashlib.sha256(bytes_of(self.data).data).digest()

    @property
    def is_splat(self) -> bool:
        return self.data.ndim == 0

    @property
    def is_large(self) -> bool:
        """Whether compiled code is to be given it, and not to contain it."""
        return self.data.nbytes > _LARGE_BYTES

    @property
    def value(self) -> NDArray[Any]:
        """In the type's shape. A splat is a view of its one element, and takes no memory."""
        return np.broadcast_to(self.data, self.type.static_shape)

    def spell(self) -> str:
        if not self.type.size:
            return f"dense<> : {self.type}"
        # Versions of MLIR disagree on how hexadecimal packs booleans.
        if self.data.size > _DECIMAL_ELEMENTS and self.data.dtype.kind != "b" and self._fills_its_storage():
            return f'dense<"0x{self.data.tobytes().hex().upper()}"> : {self.type}'
        return f"dense<{_spell_nested(self.data)}> : {self.type}"

    def _fills_its_storage(self) -> bool:
        element = self.type.element
        return not isinstance(element, IntegerType) or element.width == 8 * self.data.itemsize

    def __str__(self) -> str:
        return self.spell()  # Not cached: the text of a large constant is larger still.

    def brief(self) -> str:
        return str(self) if self.data.size <= _BRIEF_ELEMENTS else f"dense<...> : {self.type}"


@dataclass(frozen=True, eq=False, repr=False)
class ResourceAttr(DenseAttr):
    """A weight: a constant tensor with a name, written as `dense_resource<name>`. It shares its blob's memory.

    Only the text of a whole module has a place for the blob. Anywhere else it is spelled as any dense constant.
    """

    blob: Blob

    def __post_init__(self) -> None:
        super().__post_init__()
        _weights.setdefault(identity_of(self.data), self)

    def _key(self) -> Hashable:
        return self.type, self.blob

    def __reduce__(self) -> tuple[Any, ...]:
        is_shared = np.may_share_memory(self.data, self.blob.data)
        return (_viewing, (self.blob, self.type)) if is_shared else super().__reduce__()

    def brief(self) -> str:
        return f"{self.blob.brief()} : {self.type}"


_weights: WeakValueDictionary[Hashable, ResourceAttr] = WeakValueDictionary()


def weight_in(array: NDArray[Any]) -> ResourceAttr | None:
    """The weight whose own memory this is, as when it has been through a trace by JAX."""
    return _weights.get(identity_of(array))


def weight(name: str, array: Any) -> ResourceAttr:
    """A named constant. It holds a copy of the array, or shares the memory of a constant that the array is all of."""
    array = np.asarray(array)
    type = TensorType(array.shape, type_of_dtype(array.dtype))
    return _viewing(Blob(name, ALIGNMENT, bytes_of(frozen(array, type.dtype))), type)


def _viewing(blob: Blob, type: ShapedType) -> ResourceAttr:
    return ResourceAttr(blob.data.view(type.dtype).reshape(type.static_shape), type, blob)


def _spell_nested(array: Any) -> str:
    return f"[{', '.join(map(_spell_nested, array))}]" if array.ndim else spell_number(array[()])


def number_attr(value: Any, type: Type) -> IntegerAttr | FloatAttr | DenseAttr:
    """The constant of this type with this value. One number fills a whole tensor."""
    if isinstance(type, FloatType):
        return FloatAttr.of(value, type)
    if isinstance(type, IntegerType | IndexType):
        return IntegerAttr(int(value), type)
    if not isinstance(type, ShapedType) or not type.is_static:
        raise VerifyError(f"a constant cannot have the type {type}.")
    if isinstance(type.element, IntegerType | IndexType) and np.ndim(value) == 0:
        value = type.element.wrap(int(value))
    return DenseAttr(value, type)


def can_hold(type: Type, value: Any) -> bool:
    """Whether a constant of this type can stand for a number or an array. Floats may round; integers may not."""
    scalar = type.scalar
    if isinstance(value, int):
        return scalar.holds(value) if isinstance(scalar, IntegerType | IndexType) else scalar.storage is not None
    try:
        array = np.asarray(value)
    except ValueError:
        return False
    if array.dtype.kind in "OSUMm" or (array.dtype.kind == "c" and not isinstance(scalar, ComplexType)):
        return False
    if not isinstance(scalar, IntegerType | IndexType):
        return scalar.storage is not None
    if not array.size:
        return True
    array = array[tuple(slice(None if stride else 1) for stride in array.strides)]  # A splat is looked at once.
    is_whole = array.dtype.kind in "biu" or bool((np.isfinite(array) & (array == np.floor(array))).all())
    return is_whole and scalar.holds(int(array.min())) and scalar.holds(int(array.max()))


def known_array(attr: Attribute | None) -> Any:
    """Like `array_of`, but `None` for anything that NumPy cannot hold."""
    is_number = isinstance(attr, IntegerAttr | FloatAttr | DenseAttr) and attr.type.scalar.storage is not None
    return array_of(attr) if attr is not None and is_number else None


def array_of(attr: Attribute) -> Any:
    """What a constant is while a program runs: a NumPy scalar or array. Other attributes give their `value`."""
    if isinstance(attr, FloatAttr):
        return attr.number
    if isinstance(attr, IntegerAttr):
        return attr.type.dtype.type(attr.number)
    if isinstance(attr, OpaqueAttr):
        raise UnsupportedError(f"is the constant {attr!r}, whose elements tensorlab does not have.")
    return attr.value


def single_number(attr: Attribute | None) -> Any:
    """The one number in a scalar or splat constant, as plain Python. Otherwise `None`."""
    if isinstance(attr, IntegerAttr | FloatAttr):
        return attr.value
    if isinstance(attr, DenseAttr) and attr.is_splat and attr.type.size:
        return attr.data.item()
    return None
