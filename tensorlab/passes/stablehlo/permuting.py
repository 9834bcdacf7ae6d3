"""Doing an op on tensors whose dimensions are in another order: `op(x)` as `transpose(op'(transpose(x)))`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tensorlab import ir
from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import shape_of, type_of, without
from tensorlab.dialects.stablehlo.indexing import Indexing
from tensorlab.dialects.stablehlo.layout import PADDINGS, RANGES
from tensorlab.ir import Op, Value
from tensorlab.passes.stablehlo.layout_rules import Dims, broadcast_to, transposed
from tensorlab.passes.stablehlo.products import DOT, Factor, factors_of, labelled, multiply
from tensorlab.passes.stablehlo.views import View, inverse
from tensorlab.rewrite import Rewriter


class Permuted(NamedTuple):
    results: Sequence[Value]
    order: Dims
    """Which dimension of the old results each of theirs is."""


def in_order(value: Value, order: Dims, builder: Rewriter) -> Value:
    """A transpose, which joins those that made the value."""
    view = View.of(value, builder).transposed(order)
    if (number := ir.single_number(builder.constant_of(view.source))) is None:
        return view.built(builder)
    return builder.constant(number, type_of(value).with_shape(_picked(shape_of(value), order)), stablehlo)


def _picked(items: Sequence[Any], order: Dims) -> list[Any]:
    return [items[dim] for dim in order]


def _rebuilt(op: Op, operands: Sequence[Value], attrs: dict[str, Any], order: Dims, builder: Rewriter) -> Permuted:
    results = [Value(type_of(value).with_shape(_picked(shape_of(value), order))) for value in op.results]
    builder.add(op.replace(operands=operands, results=results, attrs=attrs, location=builder.location))
    return Permuted(results, order)


def _operands(op: Op, order: Dims, builder: Rewriter) -> list[Value]:
    return [in_order(value, order, builder) if shape_of(value) else value for value in op.operands]


_WINDOW = "window_dimensions", "window_strides", "base_dilations", "window_dilations", "padding"
_FOR_EACH_DIMENSION = *_WINDOW, *RANGES, *PADDINGS.values(), "slice_sizes"


def _same_rank(op: Op, _: int, order: Dims, builder: Rewriter) -> Permuted:
    attrs: dict[str, Any] = {name: _picked(op[name], order) for name in _FOR_EACH_DIMENSION if name in op.attrs}
    operands = _operands(op, order, builder)
    if op.name == "stablehlo.concatenate":
        attrs["dimension"] = order.index(op["dimension"])
    elif op.name == "stablehlo.reverse":
        attrs["dimensions"] = sorted(map(order.index, op["dimensions"]))
    elif op.name.startswith("stablehlo.dynamic_"):
        operands[-len(order) :] = _picked(op["start_indices"], order)
    return _rebuilt(op, operands, attrs, order, builder)


def _reduce(op: Op, _: int, order: Dims, builder: Rewriter) -> Permuted:
    kept = without(range(len(order)), op["dimensions"])
    attrs = {"dimensions": sorted(map(order.index, op["dimensions"]))}
    result_order = [kept.index(dim) for dim in order if dim in kept]
    return _rebuilt(op, _operands(op, order, builder), attrs, result_order, builder)


def _broadcast(op: Op, _: int, order: Dims, builder: Rewriter) -> Permuted:
    """A new dimension goes after the one that it followed, so that a reshape can merge the two, as a resize does."""
    dims, shape = _picked(op["broadcast_dimensions"], order), shape_of(op.result)
    placed = list(dims)
    for dim in without(range(len(shape)), dims):
        placed.insert(placed.index(dim - 1) + 1 if dim else 0, dim)
    type, x = type_of(op.result).with_shape(_picked(shape, placed)), in_order(op["operand"], order, builder)
    return Permuted([broadcast_to(x, map(placed.index, dims), type, builder)], placed)


def _gather(op: Op, position: int, order: Dims, builder: Rewriter) -> Permuted | None:
    """The dimensions of the indices take the place of the first that they index."""
    dims = Indexing.of(op)
    if position or dims.operand_batch or not dims.collapsed:
        return None
    windows = dict(zip(without(range(len(order)), dims.collapsed), dims.window, strict=True))
    placed, at = [windows[dim] for dim in order if dim in windows], min(map(order.index, dims.collapsed))
    placed[at:at] = without(range(type_of(op.result).rank), dims.window)
    numbers = {
        **op["dimension_numbers"],
        "offset_dims": sorted(map(placed.index, dims.window)),
        "collapsed_slice_dims": sorted(map(order.index, dims.collapsed)),
        "start_index_map": list(map(order.index, dims.indexed)),
    }
    attrs = {"dimension_numbers": numbers, "slice_sizes": _picked(op["slice_sizes"], order)}
    return _rebuilt(op, [in_order(op["operand"], order, builder), op["start_indices"]], attrs, placed, builder)


def _product(op: Op, position: int, order: Dims, builder: Rewriter) -> Permuted:
    factors = list(factors_of(op))
    value, labels = factors[position]
    factors[position] = Factor(in_order(value, order, builder), tuple(_picked(labels, order)))
    product = multiply(factors[0], factors[1], labelled(op.result).labels, op, builder)
    return Permuted([product.value], product.labels)


_SAME_RANK = "slice pad reverse concatenate reduce_window select_and_scatter dynamic_slice dynamic_update_slice"

PERMUTED: dict[str, Callable[[Op, int, Dims, Rewriter], Permuted | None]] = {
    **{f"stablehlo.{name}": _same_rank for name in _SAME_RANK.split()},
    "stablehlo.reduce": _reduce,
    "stablehlo.broadcast_in_dim": _broadcast,
    "stablehlo.gather": _gather,
    DOT: _product,
}
"""Each takes the op, the position of an operand, and the order in which that operand's dimensions are to be."""


def restored(permuted: Permuted, builder: Rewriter) -> list[Value]:
    return [transposed(value, inverse(permuted.order), builder) for value in permuted.results]
