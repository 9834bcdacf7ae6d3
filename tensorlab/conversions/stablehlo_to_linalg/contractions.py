"""Sums of products: `dot_general` and `convolution`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import TypeVar

from tensorlab.conversions.building import (
    TensorRule,
    Values,
    branch,
    compared,
    dims,
    indexing,
    output_sizes,
    require_static,
)
from tensorlab.conversions.stablehlo_to_linalg import scalars
from tensorlab.conversions.stablehlo_to_linalg.accumulators import MAX_PRODUCTS, MAX_TERMS, accumulator, may_exceed
from tensorlab.conversions.stablehlo_to_linalg.layout import padded, reverse
from tensorlab.conversions.stablehlo_to_linalg.reductions import Nest, reduced, window_subscripts
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.linalg.structure import loop_names
from tensorlab.dialects.stablehlo.checks import without
from tensorlab.dialects.stablehlo.contractions import paired_dimensions
from tensorlab.dialects.stablehlo.convolution import convolution_window, layout_of
from tensorlab.dialects.stablehlo.deprecated import modern_form
from tensorlab.dialects.stablehlo.dialect import bit_width
from tensorlab.dialects.tensor.sizes import Size, exactly, sizes_of
from tensorlab.ir import ComplexType, FloatType, Op, Value, f32
from tensorlab.ir.affine import Dim
from tensorlab.rewrite import Rewriter

T = TypeVar("T")


def _contract(builder: Rewriter, op: Op, nest: Nest, sizes: Sequence[Size], is_long: bool) -> Values:
    elements = [value.type.scalar for value in (op.result, *op.operands)]
    inexact = [each for each in elements if isinstance(each, FloatType | ComplexType)]
    widest = max(inexact, key=lambda each: (isinstance(each, ComplexType), bit_width(each)), default=elements[0])
    type = accumulator(widest, is_long)

    def body(a: Value, b: Value, total: Value) -> Values:
        product = scalars.arithmetic(builder, "multiply", op, *(scalars.converted(builder, x, type) for x in (a, b)))
        return [scalars.arithmetic(builder, "add", op, total, product)]

    return reduced(builder, op, nest, sizes, [scalars.literal(builder, 0, type)], body)


def _dot_general(builder: Rewriter, op: Op) -> Values:
    """The innermost loop is the one along which the right operand is contiguous.

    A product of matrices whose depth is unknown gets two nests, so that only a deep one pays for wider sums.
    """
    lhs, rhs = map(shaped, op.operands)
    batch, summed = (paired_dimensions(op, role) for role in ("batching", "contracting"))
    rows, columns = (without(range(x.rank), batch[side] + summed[side]) for side, x in enumerate((lhs, rhs)))
    # Each loop has a name, and the axes of the two operands that it runs along.
    kept: list[tuple[str, int | None, int | None]] = [("b", *pair) for pair in zip(*batch, strict=True)]
    kept += [("i", axis, None) for axis in rows] + [("j", None, axis) for axis in columns]
    cut = len(kept) - (rhs.rank - 1 in columns)
    loops = [*kept[:cut], *(("k", *pair) for pair in zip(*summed, strict=True)), *kept[cut:]]
    names, *sides = zip(*loops, strict=True) if loops else ((), (), ())
    subscripts = [[Dim(side.index(axis)) for axis in range(x.rank)] for side, x in zip(sides, (lhs, rhs), strict=True)]
    subscripts.append([Dim(loops.index(loop)) for loop in kept])
    nest = Nest(names, op.operands, [indexing(len(loops), each) for each in subscripts])

    sizes = output_sizes(builder, op.result.type, nest.inputs, nest.maps)
    depths = [lhs.shape[a] if rhs.shape[b] is None else rhs.shape[b] for a, b in zip(*summed, strict=True)]
    contract = partial(_contract, builder, op, nest, sizes)
    if rows and columns and None in depths and accumulator(op.result.type.scalar, False) is f32:
        lengths = sizes_of(builder, op.operands[0])
        depth = reduce(partial(exactly, builder, "muli"), [lengths[axis] for axis in summed[0]])
        is_short = compared(builder, "sle", depth, MAX_PRODUCTS)
        return branch(builder, [is_short], partial(contract, False), partial(contract, True))
    return contract(may_exceed(depths, MAX_PRODUCTS if rows or columns else MAX_TERMS))


def _arranged(layout: Sequence[int], items: Sequence[T]) -> list[T]:
    return [items[layout.index(axis)] for axis in range(len(layout))]


def _convolution(builder: Rewriter, op: Op) -> Values:
    """Each layout lists the batch or output feature, the feature, and then the spatial dimensions."""
    require_static(op)
    (x, kernel), shape, window = op.operands, shaped(op.result).static_shape, convolution_window(op)
    inner, taps, outer = (layout_of(op["dimension_numbers"], of) for of in ("input", "kernel", "output"))
    batch, features = shape[outer[0]], shape[outer[1]]
    depth, spatial = shaped(kernel).static_shape[taps[1]], len(inner) - 2

    pads = _arranged(inner, [(0, 0, 0), (0, 0, 0), *window.pads()])
    x = padded(builder, x, pads, lambda: scalars.literal(builder, 0, op.operands[0].type.scalar))
    if flipped := [axis for axis, flips in zip(taps[2:], op["window_reversal"] or (), strict=False) if flips]:
        kernel = reverse(builder, kernel, flipped)

    names = ["n", *loop_names(spatial, "yxz"), *loop_names(spatial, "rst"), "c", "o"]
    n, *middle, c, o = dims(len(names))
    place, offset = middle[:spatial], middle[spatial:]
    of_batch, of_features = (
        0 if op[name] == 1 else o // (features // op[name]) for name in ("batch_group_count", "feature_group_count")
    )
    pixel = [n + of_batch * batch, c + of_features * depth, *window_subscripts(window, place, offset)]
    subscripts = _arranged(inner, pixel), _arranged(taps, [o, c, *offset]), _arranged(outer, [n, o, *place])
    nest = Nest(names, [x, kernel], [indexing(len(names), each) for each in subscripts])
    return _contract(builder, op, nest, shape, may_exceed([depth, *window.sizes], MAX_PRODUCTS))


RULES: dict[str, TensorRule] = {
    "stablehlo.convolution": _convolution,
    "stablehlo.dot": lambda builder, op: _dot_general(builder, modern_form(op)),
    "stablehlo.dot_general": _dot_general,
}
