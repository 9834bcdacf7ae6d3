"""What `canonicalize` does to Toy, and how it and `inline` make constants and casts. No rule changes a type."""

from __future__ import annotations

import math
from typing import Any

from tensorlab.dialects._shaped import MAX_RANK
from tensorlab.dialects.toy.dialect import STATIC_TENSOR, toy
from tensorlab.ir import ArrayAttr, Builder, DenseAttr, Op, Type, Value, limits, number_attr
from tensorlab.rewrite import Rewriter, rule


def _cast(builder: Builder, value: Value, type: Type) -> Value:
    return value if value.type is type else builder.create("toy.cast", [value], results=type).result


def _constant(builder: Builder, value: object, type: Type) -> Value | None:
    return builder.toy.constant(value=number_attr(value, type)) if STATIC_TENSOR.accepts(type) else None


@rule("toy.transpose(toy.transpose(x))")
def transposes_cancel(x: Value, op: Op, builder: Rewriter) -> Value:
    return _cast(builder, x, op.result.type)


@rule("toy.reshape(toy.reshape(x))")
def merge_reshapes(x: Value, op: Op, builder: Rewriter) -> Any:
    fills = op["input"].type.rank == 0  # Only a scalar can, and `x` may be a vector of one element.
    return None if fills else builder.toy.reshape(x, results=op.result.type)


@rule("toy.reshape(x)")
def reshape_constant(x: Value, op: Op, builder: Rewriter) -> Any:
    literal, type = builder.constant_of(x), op["result"].type
    if not isinstance(literal, DenseAttr) or (literal.type.rank and literal.type.size != type.size):
        return None
    if type.rank > MAX_RANK or math.prod(filter(None, type.shape)) * type.dtype.itemsize > limits.MAX_ALLOCATION_BYTES:
        return None  # No such value can exist, and the reshape will say so if it runs.
    return _constant(builder, literal.data if literal.is_splat else literal.data.reshape(type.shape), type)


@rule("toy.struct_access(struct)")
def member_of_constant(struct: Value, op: Op, builder: Rewriter) -> Any:
    literal = builder.constant_of(struct)
    if not isinstance(literal, ArrayAttr):
        return None
    member = literal.items[op["index"]]
    if isinstance(member, ArrayAttr):
        return builder.toy.struct_constant(value=member, results=op.result.type)
    return _cast(builder, builder.toy.constant(value=member), op.result.type)


toy.make_cast, toy.make_constant = _cast, _constant
toy.rules += [
    # A rule that is a string does not fire if it would change a type. So these fire just where the op does nothing.
    rule("toy.reshape(x) -> x"),
    rule("toy.cast(x) -> x"),
    transposes_cancel,
    merge_reshapes,
    reshape_constant,
    member_of_constant,
]
