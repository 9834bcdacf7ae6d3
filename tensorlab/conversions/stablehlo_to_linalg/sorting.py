"""`sort`, line by line. NumPy's order is that of some integers, for `loop.sort`. Any other takes a merge sort."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

from tensorlab.conversions.building import TensorRule, Values
from tensorlab.conversions.stablehlo_to_linalg.elements import combined, splat_of
from tensorlab.conversions.stablehlo_to_linalg.imperative import Array, Code, Number, Scalar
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

        def put(j: Number, x: Scalar) -> None:
            found[place(j)] = x.astype(found.element)

        lines = [partial(lambda x, j: code.element(x, place(j)), x) for x in op.operands]
        if is_alone:
            _sort_elements(code, lines[0], found.element, shape[axis], put)
            continue
        if keys:
            order = _order_by_keys(code, lines[:keys], [x.type.scalar for x in op.operands[:keys]], shape[axis])
        else:
            order = _order_by_merging(code, op, lines, shape[axis])
        for j in code.range("j", 0, shape[axis]):
            put(j, order[j])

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
    return _rank(code, code.where(x.differs_from(x), math.nan, code.where(x.equals(0), 0, x)), type)


def _rank(code: Code, x: Scalar, type: IntegerType) -> Number:
    """That of a float in the total order."""
    bits = code.builder.arith.bitcast(x.astype(_FLOATS[type]).value, results=type)
    return Scalar(code, in_total_order(code.builder, bits))


def _number(code: Code, key: Scalar, type: Type) -> Number:
    """The way back from a key."""
    if not isinstance(type, FloatType):
        return _with_top_bit_flipped(code, key, type)
    bits = in_total_order(code.builder, key.value)
    return Scalar(code, code.builder.arith.bitcast(bits, results=_FLOATS[key.type]))


def _with_top_bit_flipped(code: Code, key: Scalar, type: Type) -> Number:
    """Only for a type without a sign, which then sorts as one with."""
    return code.apply("arith.xori", key, -1 << 8 * key.type.dtype.itemsize - 1) if letter_of(type) == "u" else key


def _sort_elements(code: Code, line: Line, type: Type, length: Number, put: Callable[[Number, Scalar], None]) -> None:
    keys = code.array("keys", key_type := _key_type([type]), [length])
    lost = code.variable("lost", code.value(0, key_type))
    for j in code.range("j", 0, length):
        keys[j] = key = _key(code, x := line(j), key_type)
        if isinstance(type, FloatType):
            lost[()] = code.apply("arith.ori", lost[()], code.apply("arith.xori", key, _rank(code, x, key_type)))
    code.builder.loop.sort([keys.memref])
    for j in code.range("j", 0, length):
        put(j, _number(code, keys[j], type))
    if isinstance(type, FloatType):
        with code.when(lost[()].differs_from(0)):
            _restore_zeros_and_nans(code, line, length, put)


def _restore_zeros_and_nans(code: Code, line: Line, length: Number, put: Callable[[Number, Scalar], None]) -> None:
    """Their keys have lost their signs and payloads. They keep the order in which they came."""
    zeros, nans = code.variable("zeros", 0), code.variable("nans", 0)
    for j in code.range("j", 0, length):
        x = line(j)
        zeros[()] += code.where(x < 0, 1, 0)
        nans[()] += code.where(x.equals(x), 1, 0)
    for j in code.range("j", 0, length):
        x = line(j)
        for place, belongs in (zeros, x.equals(0)), (nans, x.differs_from(x)):
            with code.when(belongs):
                put(code.clamped(place[()], length), x)
                place[()] += 1


def _order_by_keys(code: Code, lines: Sequence[Line], types: Sequence[Type], length: Number) -> Array:
    """The positions are the last key, which keeps equal elements in their order."""
    type, count = _key_type(types), sum(2 if isinstance(each, ComplexType) else 1 for each in types)
    *keys, positions = columns = [code.array(name, type, [length]) for name in [*["keys"] * count, "positions"]]
    for j in code.range("j", 0, length):
        for column, x in zip(keys, [part for line in lines for part in line(j).parts], strict=True):
            column[j] = _key(code, x, type)
        positions[j] = j.astype(type)
    code.builder.loop.sort([column.memref for column in columns])
    return positions


# Any order.


def _order_by_merging(code: Code, op: Op, lines: Sequence[Line], length: Number) -> Array:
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
    return order


RULES: dict[str, TensorRule] = {"stablehlo.sort": _sort}
