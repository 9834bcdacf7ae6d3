"""`sort`, line by line. NumPy's order is left to `loop.sort`, and any other takes a merge sort."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

from tensorlab.conversions.building import TensorRule, Values
from tensorlab.conversions.stablehlo_to_linalg.elements import combined, splat_of
from tensorlab.conversions.stablehlo_to_linalg.imperative import Code, Number, Scalar
from tensorlab.conversions.stablehlo_to_linalg.scalars import in_total_order
from tensorlab.dialects._scalars.primitives import letter_of
from tensorlab.dialects.stablehlo.checks import without
from tensorlab.dialects.stablehlo.terms import key_count, spelled
from tensorlab.dialects.tensor.sizes import cast_to
from tensorlab.ir import ComplexType, FloatType, IntegerType, Op, Type, Value, f32, f64, free_values, i32, i64, index
from tensorlab.loops.bounds import MAX_SIZE
from tensorlab.rewrite import Rewriter

Line = Callable[[Number], Number]
"""The elements along the axis that is sorted."""

_FLOATS: dict[Type, Type] = {i32: f32, i64: f64}


def _sort(builder: Rewriter, op: Op) -> Values:
    code, first = Code(builder), op.operands[0]
    shape, captured = code.shape(first), free_values(op.replace(operands=()))
    axis = op["dimension"] % len(shape)
    keys = key_count(op, spelled(op.body, {x: splat_of(builder, x) for x in captured}))
    is_alone = keys == len(op.operands) == 1 and not isinstance(first.type.scalar, ComplexType)
    found = code.array("sorted", first.type.scalar, shape) if is_alone else code.array("order", i32, shape)

    for others in code.each(without(shape, [axis])):

        def place(j: Number, others: Sequence[Number] = others) -> tuple[Number, ...]:
            return *others[:axis], j, *others[axis:]

        lines = [partial(lambda x, j: code.element(x, place(j)), x) for x in op.operands]
        if is_alone:
            line = _sorted(code, lines[0], found.element, shape[axis])
        elif keys:
            line = _order_by_keys(code, lines[:keys], [x.type.scalar for x in op.operands[:keys]], shape[axis])
        else:
            line = _order_by_merging(code, op, lines, shape[axis])
        for j in code.range("j", 0, shape[axis]):
            found[place(j)] = line(j).astype(found.element)

    tensor = code.tensor(found)

    def moved(x: Value, *at: Number) -> Number:
        source = code.clamped(code.element(tensor, at).astype(index), shape[axis])
        return code.element(x, [*at[:axis], source, *at[axis + 1 :]])

    results = [tensor] if is_alone else [code.generated(x.type.scalar, shape, partial(moved, x)) for x in op.operands]
    return [cast_to(builder, x, result.type) for x, result in zip(results, op.results, strict=True)]


# NumPy's order.


def _key_type(types: Sequence[Type]) -> IntegerType:
    parts = [type.part if isinstance(type, ComplexType) else type for type in types]
    return i64 if any(part.dtype.itemsize > 4 for part in parts) else i32


def _key(code: Code, x: Scalar, type: IntegerType) -> Number:
    """An integer that sorts as the number does. Both zeros are one, and so are all NaNs, which come last."""
    if not isinstance(x.type, FloatType):
        return _with_top_bit_flipped(code, x.astype(type), x.type)
    x = x.astype(_FLOATS[type])
    x = code.where(x.differs_from(x), math.nan, code.where(x.equals(0), 0, x))
    return Scalar(code, in_total_order(code.builder, code.builder.arith.bitcast(x.value, results=type)))


def _with_top_bit_flipped(code: Code, key: Scalar, type: Type) -> Number:
    """Only for a type without a sign, which then sorts as one with."""
    return code.apply("arith.xori", key, -1 << 8 * key.type.dtype.itemsize - 1) if letter_of(type) == "u" else key


def _sorted(code: Code, line: Line, type: Type, length: Number) -> Line:
    column_type = _FLOATS[_key_type([type])] if isinstance(type, FloatType) else _key_type([type])
    column = code.array("line", column_type, [length])
    for j in code.range("j", 0, length):
        column[j] = _with_top_bit_flipped(code, line(j).astype(column_type), type)
    code.builder.loop.sort([column.memref])
    return lambda j: _with_top_bit_flipped(code, column[j], type)


def _order_by_keys(code: Code, lines: Sequence[Line], types: Sequence[Type], length: Number) -> Line:
    """The positions are the last key, which keeps equal elements in their order."""
    type, count = _key_type(types), sum(2 if isinstance(each, ComplexType) else 1 for each in types)
    *keys, positions = columns = [code.array(name, type, [length]) for name in [*["keys"] * count, "positions"]]
    for j in code.range("j", 0, length):
        for column, x in zip(keys, [part for line in lines for part in line(j).parts], strict=True):
            column[j] = _key(code, x, type)
        positions[j] = j.astype(type)
    code.builder.loop.sort([column.memref for column in columns])
    return positions.__getitem__


# Any order.


def _order_by_merging(code: Code, op: Op, lines: Sequence[Line], length: Number) -> Line:
    """Each level merges pairs of runs into runs of twice the length."""
    order, merged = (code.array(name, index, [length]) for name in ("positions", "merged"))

    def precedes(*places: Number) -> Number:
        positions = [code.clamped(order[code.clamped(place, length)], length) for place in places]
        elements = [line(position).value for line in lines for position in positions]
        return Scalar(code, combined(code.builder, op.body, elements)[0])

    for j in code.range("j", 0, length):
        order[j] = j
    for level in code.range("level", 0, MAX_SIZE.bit_length()):
        run = code.apply("arith.shli", 1, level)
        with code.when(run < length):
            for start in code.range("start", 0, length, 2 * run):
                middle, end = code.min(start + run, length), code.min(start + 2 * run, length)
                left, right = code.variable("left", start), code.variable("right", middle)
                for j in code.range("j", start, end):
                    a, b = left[()], right[()]
                    is_right = code.where(a < middle, code.apply("arith.andi", b < end, precedes(b, a)), True)
                    merged[j] = order[code.where(is_right, b, a)]
                    left[()], right[()] = code.where(is_right, a, a + 1), code.where(is_right, b + 1, b)
            for j in code.range("j", 0, length):
                order[j] = merged[j]
    return order.__getitem__


RULES: dict[str, TensorRule] = {"stablehlo.sort": _sort}
