"""Decoding numbers: one literal, or the whole body of a `dense<...>` at once with NumPy."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorlab.ir import (
    Attribute,
    ComplexType,
    DenseAttr,
    FloatAttr,
    FloatType,
    IndexType,
    IntegerAttr,
    IntegerType,
    OpaqueAttr,
    ParseError,
    ShapedType,
    Type,
    i1,
)
from tensorlab.ir.attributes import Blob
from tensorlab.ir.limits import MAX_NESTING
from tensorlab.ir.numbers import ResourceAttr

_INTEGER = re.compile(r"-?(?:0x[0-9a-fA-F]+|\d+)", re.ASCII)
_FLOAT = re.compile(r"-?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?", re.ASCII)
_PUNCTUATION, _SPACE = b"[](),", b" \t\n\f\v"
_WITHOUT_PUNCTUATION = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_CLASSES = bytes(byte if byte in _PUNCTUATION else 32 if byte in _SPACE else 48 for byte in range(256))


def scalar_literal(text: str, type: Type) -> Attribute:
    """The attribute for one literal. Hexadecimal gives a float's bits, not its value."""
    if isinstance(type, IntegerType | IndexType):
        return IntegerAttr(_integer(text, type), type)
    if not isinstance(type, FloatType):
        raise ParseError(f"a number cannot have the type {type}. A constant tensor is written dense<...>.")
    if text.startswith("0x") and _INTEGER.fullmatch(text):
        bits = int(text, 16)
        if bits >> type.width:
            raise ParseError(f"{text[:40]} has more bits than {type}.")
        return FloatAttr(bits, type) if type.storage else OpaqueAttr(f"0x{bits:X}", type)
    if not _FLOAT.fullmatch(text):
        hint = " Infinities and NaN are written as bits, such as 0x7F800000." if text[-3:] in ("inf", "nan") else ""
        raise ParseError(f"expected a number of type {type}, but found '{text[:40]}'.{hint}")
    if _INTEGER.fullmatch(text):
        raise ParseError(f"a number of type {type} needs a decimal point: write {text[:40]}.0.")
    if type.storage is None:
        return OpaqueAttr(np.format_float_scientific(float(text), min_digits=6), type)
    return FloatAttr.of(float(text), type)


def _integer(text: str, type: IntegerType | IndexType) -> int:
    if type is i1 and text in ("true", "false"):
        return int(text == "true")
    if not _INTEGER.fullmatch(text) or len(text) > 4000:
        raise ParseError(f"expected an integer of type {type}, but found '{text[:40]}'.")
    number = int(text, 16 if "x" in text else 10)
    if not type.holds(number):
        raise ParseError(f"{text[:40]} does not fit in {type}.")
    return type.wrap(number)


def dense_literal(body: str, type: Type) -> Attribute:
    """The attribute `dense<body> : type`."""
    if not isinstance(type, ShapedType) or not type.is_static:
        raise ParseError(f"a dense constant needs a tensor type of static shape, not {type}.")
    if type.element.storage is None:
        return OpaqueAttr(f"dense<{body.strip()}>", type)
    if type.rank > 64 or type.size * type.dtype.itemsize >= 1 << 63:
        raise ParseError(f"{type} is too large for a constant.")
    body = re.sub(r"//[^\n]*", "", body).strip() if "//" in body else body.strip()
    if body.startswith('"'):
        return DenseAttr(_from_hexadecimal(body, type), type)
    return DenseAttr(_from_decimal(body.replace("\xa0", " ").encode("utf-8", "replace"), type), type)


def _from_hexadecimal(literal: str, type: ShapedType) -> NDArray[Any]:
    try:
        if not literal.startswith('"0x'):
            raise ValueError
        raw = np.frombuffer(bytes.fromhex(literal[3:-1]), np.uint8)
    except ValueError:
        raise ParseError('a string in dense<...> must be whole bytes in hexadecimal, such as "0x0000803F".') from None
    element, size = type.element, type.size
    if element is i1:
        packed = raw.size == (size + 7) // 8 and raw.size != size
        raw = np.unpackbits(raw, count=size, bitorder="little") if packed else (raw != 0).view(np.uint8)
    if raw.size not in (_bytes_each(type), size * _bytes_each(type)):
        raise ParseError(f"{raw.size:,} bytes are neither one element of {type} nor all of them.")
    elements = _from_bytes(raw, type)
    return elements.reshape(type.static_shape if elements.size == size else ())


def resource_literal(blob: Blob, type: ShapedType) -> Attribute:
    """The attribute `dense_resource<name> : type`. In a blob, a boolean has a whole byte."""
    if not type.is_static or type.rank > 64:
        raise ParseError(f"a dense constant needs a tensor type of static shape, not {type}.")
    if len(blob.data) != (wanted := type.size * _bytes_each(type)):
        raise ParseError(f"{type} takes {wanted:,} bytes, but {blob.brief()} has {len(blob.data):,}.")
    elements = blob.data != 0 if type.element is i1 else _from_bytes(blob.data, type)
    return ResourceAttr(elements.reshape(type.static_shape), type, blob)


def _bytes_each(type: ShapedType) -> int:
    """MLIR gives an integer as many bytes as it needs, where NumPy gives it a power of two."""
    return -(-type.element.width // 8) if isinstance(type.element, IntegerType) else type.dtype.itemsize


def _from_bytes(raw: NDArray[np.uint8], type: ShapedType) -> NDArray[Any]:
    if (spare := type.dtype.itemsize - _bytes_each(type)) and raw.size:
        raw = np.pad(raw.reshape(-1, _bytes_each(type)), [(0, 0), (0, spare)]).reshape(-1)
    return raw.view(type.dtype)


def _from_decimal(body: bytes, type: ShapedType) -> NDArray[Any]:
    element, shape = type.element, type.static_shape
    one = b"(0,0)" if isinstance(element, ComplexType) else b"0"
    outline = _outline(body)
    if not type.size and not outline.strip(b"[],"):
        return np.zeros(())
    # The length is compared first, so that the outline of a huge type is never built.
    if outline != one and (len(outline) < type.size or outline != _outline_of(shape, one)):
        raise ParseError(_mismatch(outline, type))
    numbers = _numbers(body, element.part if isinstance(element, ComplexType) else element)
    return numbers.view(type.dtype).reshape(() if outline == one else shape)


def _outline(body: bytes) -> bytes:
    """The brackets and commas of a literal, with `0` for each number: `[[0,0],[0,0]]`."""
    classes = np.frombuffer(b" " + body.translate(_CLASSES), np.uint8)
    continues_number = (classes[1:] == 48) & (classes[:-1] == 48)
    return bytes(classes[1:][(classes[1:] != 32) & ~continues_number].data)


def _outline_of(shape: tuple[int, ...], element: bytes) -> bytes:
    for size in reversed(shape):
        element = b"[" + b",".join([element] * size) + b"]"
    return element


def _mismatch(outline: bytes, type: ShapedType) -> str:
    depth = len(outline) - len(outline.lstrip(b"["))
    count = outline.count(b"(" if isinstance(type.element, ComplexType) else b"0")
    if depth > MAX_NESTING:
        return f"this constant is nested more than {MAX_NESTING} levels deep."
    if count != type.size:
        return f"{type} has {type.size:,} elements, but this constant has {count:,}."
    return f"the brackets and commas of this constant do not give the shape of {type}."


def _numbers(body: bytes, element: Type) -> NDArray[Any]:
    words = body.translate(_WITHOUT_PUNCTUATION).split()
    plain = not body.translate(None, b"0123456789.eE+-" + _PUNCTUATION + _SPACE)
    try:
        if isinstance(element, IntegerType | IndexType) and plain:
            integers = list(map(int, words))
            if element.wrap(low := min(integers)) == low and element.wrap(high := max(integers)) == high:
                return np.array(integers, element.dtype)
        elif plain and body.count(b".") == len(words):
            with np.errstate(all="ignore"):
                return np.array(list(map(float, words))).astype(element.dtype)
    except ValueError:
        pass  # Reading the numbers one by one finds the culprit.
    literals = {word: scalar_literal(word.decode(errors="replace"), element) for word in dict.fromkeys(words)}
    if isinstance(element, FloatType):  # Through their bits, which keeps the payload of a NaN.
        bits = {word: attr.bits for word, attr in literals.items() if isinstance(attr, FloatAttr)}
        return np.array([bits[word] for word in words], f"u{element.dtype.itemsize}").view(element.dtype)
    return np.array([literals[word].value for word in words], element.dtype)
