"""The `stablehlo-fold-layout` pass, and its rules that fold layout ops into `dot_general`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import shape_of
from tensorlab.ir import Module, Op, Value
from tensorlab.passes.stablehlo import layout_rules
from tensorlab.passes.stablehlo.guards import Sharing, where_sizes_are_known
from tensorlab.passes.stablehlo.layout_rules import broadcast_to, ranges_of, reshaped, sliced, surviving_dimensions
from tensorlab.passes.stablehlo.products import (
    DOT,
    Factor,
    batch_and_summed,
    factors_of,
    labelled,
    multiply,
    product_labels,
    treats_operands_alike,
)
from tensorlab.rewrite import Log, PatternRule, Rewriter, rewrite_greedily, rule


def _operands_from(name: str, dot: Op, builder: Rewriter) -> Iterator[tuple[list[Factor], int, Op]]:
    """For each operand that an op of this name defines: both factors, that operand's side, and that op."""
    for side, value in enumerate(dot.operands):
        if (source := builder.definition(value)) and source.name == name:
            yield list(factors_of(dot)), side, source


@rule(DOT)
def dot_of_transpose(op: Op, builder: Rewriter) -> Value | None:
    """The transpose keeps the order of the free dimensions, so the result needs none."""
    result = labelled(op.result).labels
    for factors, side, transpose in _operands_from("stablehlo.transpose", op, builder):
        factors[side] = factors[side].before(transpose)
        if product_labels(factors[0], factors[1], result) == result:
            return multiply(factors[0], factors[1], result, op, builder).value
    return None


@rule(DOT)
def dot_of_broadcast(op: Op, builder: Rewriter) -> Value | None:
    """Copies along a free dimension are made afterwards. A batch dimension becomes a free one of the other operand."""
    result = labelled(op.result).labels
    for factors, side, broadcast in _operands_from("stablehlo.broadcast_in_dim", op, builder):
        x, labels, shape = broadcast["operand"], factors[side].labels, shape_of(broadcast.result)
        sizes = dict(zip(broadcast["broadcast_dimensions"], shape_of(x), strict=True))
        kept = {labels[dim]: size for dim, size in sizes.items() if size == shape[dim]}
        if all(label in kept or label in result for label in labels):
            factors[side] = Factor(reshaped(x, kept.values(), builder), tuple(kept))
            product = multiply(factors[0], factors[1], result, op, builder)
            if len(product.labels) == len(result):
                return product.arranged(result, builder)
            return broadcast_to(product.value, product.labels, op.result.type, builder)
    return None


@rule(DOT)
def dot_of_reshape(op: Op, builder: Rewriter) -> Value | None:
    """A reshape of free dimensions alone moves to the result, where it often meets its inverse."""
    result = labelled(op.result).labels
    for factors, side, reshape in _operands_from("stablehlo.reshape", op, builder):
        x, labels = reshape["operand"], factors[side].labels
        paired = batch_and_summed(op, side)
        places = surviving_dimensions(shape_of(reshape.result), shape_of(x))
        if builder.uses(reshape.result) == 1 and all(dim in places for dim in paired):
            known = {places[dim]: labels[dim] for dim in paired}
            factors[side] = Factor(x, tuple(known.get(dim, ~dim) for dim in labelled(x).labels))  # ~dim is unused.
            return reshaped(multiply(factors[0], factors[1], result, op, builder).value, shape_of(op.result), builder)
    return None


def _result_rules(sharing: Sharing) -> list[PatternRule]:
    """These compute the product anew, so nothing else may need it."""

    @rule(f"stablehlo.transpose({DOT}(_, _), permutation=wanted)")
    def transpose_of_dot(wanted: Sequence[int], op: Op, builder: Rewriter) -> Value | None:
        if dot := sharing.sole_source(op["operand"], builder):
            lhs, rhs = factors_of(dot)
            for a, b in [(lhs, rhs), (rhs, lhs)] if treats_operands_alike(dot) else [(lhs, rhs)]:
                if product_labels(a, b, wanted) == tuple(wanted):
                    return multiply(a, b, tuple(wanted), dot, builder).value
        return None

    @rule(f"stablehlo.slice({DOT}(_, _))")
    def slice_of_dot(op: Op, builder: Rewriter) -> Op | None:
        if not (dot := sharing.sole_source(op["operand"], builder)):
            return None
        wanted, operands = dict(enumerate(ranges_of(op))), []
        for value, labels in factors_of(dot):
            ranges = [wanted.get(label, range(size)) for label, size in zip(labels, shape_of(value), strict=True)]
            operands.append(sliced(value, ranges, builder))
        return dot.replace(operands=operands, results=op.results, location=builder.location)

    return [transpose_of_dot, slice_of_dot]


def fold_layout(module: Module, log: Log) -> Module:
    """Folds transposes, reshapes, slices and broadcasts into each other and into `dot_general`.

    Two of them merge where one op can do the work of both. A slice that lies within one part of a concatenation reads
    that part. Around a product:

    - A transpose of an operand is removed if it keeps the free dimensions in order.
    - A reshape of an operand moves to the result if it regroups only free dimensions.
    - A broadcast of an operand moves to the result, or is removed if it is along a batch dimension. One along a
      contracted dimension stays.
    - If nothing else uses the result, a slice of it moves to the operands, and a transpose of it is removed where
      exchanging the operands or the batch dimensions does the same.

    So `(a @ b.T)[-1:]` becomes one product of `a[-1:]` and `b`. Sums may round differently.
    """
    products = [dot_of_transpose, dot_of_broadcast, dot_of_reshape, *_result_rules(Sharing(module))]
    return rewrite_greedily(module, [*stablehlo.rules, *layout_rules.RULES, *where_sizes_are_known(products)], log)
