"""The ops that compute each element by itself: element-wise functions, constants and counts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorlab.conversions.building import (
    TensorRule,
    Values,
    computed,
    filled,
    generated,
    indexing,
)
from tensorlab.conversions.stablehlo_to_linalg.elements import combined, listed_sizes, splat_of
from tensorlab.conversions.stablehlo_to_linalg.scalars import converted, from_index, literal, rule_for
from tensorlab.dialects._scalars.primitives import signless
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.stablehlo.dynamic import STATIC_FORMS
from tensorlab.dialects.tensor.sizes import Size, as_value, cast_to, empty, require_equal, sizes_of
from tensorlab.ir import DenseAttr, Op, ShapedType, Type, UnsupportedError, Value, number_attr
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.rewrite import Rewriter


def pointwise(builder: Rewriter, type: ShapedType, xs: Values, body: Callable[..., Value]) -> Value:
    """A tensor without dimensions stands for any shape. A constant whose elements are all the same goes in the body."""
    is_static = type.is_static and all(shaped(x).is_static for x in xs)  # Otherwise its shape may be needed.
    numbers = {x: splat_of(builder, x) if is_static else None for x in xs}
    inputs = [x for x, number in numbers.items() if number is None]
    rank = max(shaped(x).rank for x in xs)
    maps = [AffineMap.identity(rank) if shaped(x).rank else indexing(rank, []) for x in inputs]

    def on_elements(*elements: Value) -> Value:
        given = dict(zip(inputs, elements, strict=True))
        return body(*[given.get(x) or literal(builder, numbers[x], x.type.scalar) for x in xs])

    return computed(builder, type, inputs, maps, on_elements)


def with_elements(builder: Rewriter, x: Value, element: Type) -> Value:
    type = shaped(x).with_scalar(element)
    return x if type is x.type else pointwise(builder, type, [x], lambda each: converted(builder, each, element))


def elementwise(builder: Rewriter, op: Op) -> Value:
    rule = rule_for(op.decl)
    assert rule
    return pointwise(builder, shaped(op.result), op.operands, lambda *xs: rule(builder, op, *xs))


def _convert(builder: Rewriter, op: Op) -> Value:
    return cast_to(builder, with_elements(builder, op.operands[0], op.result.type.scalar), op.result.type)


def _map(builder: Rewriter, op: Op) -> Value:
    return pointwise(builder, shaped(op.result), op.operands, lambda *xs: combined(builder, op.body, xs)[0])


# Constants. Those of `arith` are signless.


def splat(builder: Rewriter, number: Any, type: ShapedType, sizes: Sequence[Size]) -> Value:
    if signless(type) is type and type.is_static:
        return builder.create("arith.constant", attrs={"value": number_attr(number, type)}, results=type).result
    return filled(builder, empty(builder, type, sizes), literal(builder, number, type.scalar))


def _constant(builder: Rewriter, op: Op) -> Value:
    value, type = op.attrs["value"], shaped(op.result)
    if signless(type) is type:
        return builder.create("arith.constant", attrs={"value": value}, results=type).result
    if not isinstance(value, DenseAttr):
        raise UnsupportedError("is a constant whose elements are not in this module.")
    if value.is_splat:
        return splat(builder, value.data[()], type, type.static_shape)
    bits = builder.arith.constant(value=number_attr(value.data, signless(type)))
    return with_elements(builder, bits, type.element)


def _constant_like(builder: Rewriter, op: Op) -> Value:
    return splat(builder, op["value"], shaped(op.result), sizes_of(builder, op.operands[0]))


# Counts.


def stated_sizes(builder: Rewriter, op: Op) -> list[Size]:
    """Those of a result that the op's type states, or else its last operand lists."""
    type = shaped(op.result)
    if op.name not in STATIC_FORMS:
        return [*type.static_shape]
    sizes = listed_sizes(builder, op.operands[-1])
    for axis, stated in enumerate(type.shape):
        if stated is not None:
            require_equal(builder, sizes[axis], stated)
            sizes[axis] = stated
    return sizes


def _iota(builder: Rewriter, op: Op) -> Value:
    type, axis = op.result.type, op["iota_dimension"]
    return generated(builder, type, stated_sizes(builder, op), lambda at: from_index(builder, at[axis], type.scalar))


def _get_dimension_size(builder: Rewriter, op: Op) -> Value:
    type, size = op.result.type, sizes_of(builder, op.operands[0])[op["dimension"]]
    return filled(builder, empty(builder, type, []), from_index(builder, as_value(builder, size), type.scalar))


RULES: dict[str, TensorRule] = {
    "chlo.constant": _constant,
    "chlo.constant_like": _constant_like,
    "stablehlo.constant": _constant,
    "stablehlo.convert": _convert,
    "stablehlo.dynamic_iota": _iota,
    "stablehlo.get_dimension_size": _get_dimension_size,
    "stablehlo.iota": _iota,
    "stablehlo.map": _map,
    "stablehlo.optimization_barrier": lambda builder, op: op.operands,
}
