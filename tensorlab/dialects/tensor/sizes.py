"""Sizes that are numbers where a type states them, and values elsewhere."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from tensorlab.ir import Builder, MemRefType, Shape, TensorType, Type, Value, index

Size = int | Value

MISMATCH = "the sizes of two tensors differ"

_OPERATORS = {"addi": (operator.add, 0), "subi": (operator.sub, 0), "muli": (operator.mul, 1)}


def as_value(builder: Builder, size: Size) -> Value:
    return size if isinstance(size, Value) else builder.constant(size, index)


def exactly(builder: Builder, name: str, a: Size, b: Size) -> Size:
    """Arithmetic that does not overflow, which lets a proof about subscripts see through it."""
    function, neutral = _OPERATORS[name]
    if isinstance(a, int) and isinstance(b, int):
        return int(function(a, b))
    operands = as_value(builder, a), as_value(builder, b)
    return a if b == neutral else builder.create(f"arith.{name}", operands, attrs={"overflowFlags": ["nsw"]}).result


def sizes_of(builder: Builder, value: Value) -> list[Size]:
    """A scalar has none."""
    if not isinstance(type := value.type, TensorType | MemRefType):
        return []
    name = "tensor.dim" if isinstance(type, TensorType) else "memref.dim"
    return [
        builder.create(name, [value, as_value(builder, axis)]).result if size is None else size
        for axis, size in enumerate(type.shape)
    ]


def stated_dims(sizes: Sequence[object]) -> Shape:
    """What a type can say of these sizes."""
    return tuple([size if isinstance(size, int) else None for size in sizes])


def require_equal(builder: Builder, a: Size, b: Size) -> None:
    if a != b:
        builder.cf.assert_(builder.arith.cmpi(as_value(builder, a), as_value(builder, b), predicate="eq"), msg=MISMATCH)


def empty(builder: Builder, type: Type, sizes: Sequence[Size], name: str | None = None) -> Value:
    """A new tensor or memref, whose elements are undefined."""
    assert isinstance(type, TensorType | MemRefType)
    dynamic = [as_value(builder, size) for size, stated in zip(sizes, type.shape, strict=True) if stated is None]
    op = "tensor.empty" if isinstance(type, TensorType) else "memref.alloc"
    made: Value = builder.build(op, dynamic, results=type, name=name)
    return made


def cast_to(builder: Builder, x: Value, type: Type) -> Value:
    """The same tensor or memref, with a type that may say more or less about its shape."""
    name = "memref.cast" if isinstance(type, MemRefType) else "tensor.cast"
    return x if x.type is type else builder.create(name, [x], results=type).result
