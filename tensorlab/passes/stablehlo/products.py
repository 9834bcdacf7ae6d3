"""`dot_general` read and written as an `einsum`, in which a transpose is only another order of labels."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from tensorlab.analysis.cost import Labels
from tensorlab.dialects.stablehlo.checks import shape_of, type_of
from tensorlab.dialects.stablehlo.contractions import NARROWED, paired_dimensions
from tensorlab.ir import Builder, Op, Value
from tensorlab.passes.stablehlo.layout_rules import transposed

DOT = "stablehlo.dot_general"


class Factor(NamedTuple):
    value: Value
    labels: Labels

    def before(self, transpose: Op) -> Factor:
        """The operand of the transpose whose result this is."""
        placed = sorted(zip(transpose["permutation"], self.labels, strict=True))
        return Factor(transpose["operand"], tuple(label for _, label in placed))

    def arranged(self, labels: Labels, builder: Builder) -> Value:
        """The value, transposed if need be to have its labels in this order."""
        return transposed(self.value, list(map(self.labels.index, labels)), builder)


def labelled(value: Value) -> Factor:
    """Each dimension's label is its number."""
    return Factor(value, tuple(range(type_of(value).rank)))


def factors_of(dot: Op, result: Labels | None = None, sizes: list[int] | None = None) -> tuple[Factor, Factor]:
    """The operands of a product whose result has these labels. Contracted dimensions get new ones, added to `sizes`."""
    result = labelled(dot.result).labels if result is None else result
    sizes = list(shape_of(dot.result)) if sizes is None else sizes
    batching, contracting = paired_dimensions(dot, "batching"), paired_dimensions(dot, "contracting")
    summed = range(len(sizes), len(sizes) + len(contracting[0]))
    sizes += [shape_of(dot["lhs"])[dim] for dim in contracting[0]]
    batch, free = result[: len(batching[0])], iter(result[len(batching[0]) :])

    def factor(side: int) -> Factor:
        value = dot.operands[side]
        paired = dict(zip(batch_and_summed(dot, side), (*batch, *summed), strict=True))
        return Factor(value, tuple(paired[dim] if dim in paired else next(free) for dim in labelled(value).labels))

    return factor(0), factor(1)


def batch_and_summed(dot: Op, side: int) -> tuple[int, ...]:
    """The dimensions of an operand that are paired with the other's."""
    return paired_dimensions(dot, "batching")[side] + paired_dimensions(dot, "contracting")[side]


def product_labels(lhs: Factor, rhs: Factor, kept: Iterable[int]) -> Labels:
    """Batch labels come out in the order of `kept`. For the others, `dot_general` leaves no choice."""
    batch = [label for label in kept if label in lhs.labels and label in rhs.labels]
    return (*batch, *_outside(lhs.labels, rhs.labels), *_outside(rhs.labels, lhs.labels))


def _outside(labels: Labels, others: Collection[int]) -> list[int]:
    return [label for label in labels if label not in others]


def multiply(lhs: Factor, rhs: Factor, kept: Labels, like: Op, builder: Builder) -> Factor:
    """A product that sums over the shared labels not in `kept`, with the precision and the element type of `like`."""
    roles = {
        "batching": [label for label in kept if label in lhs.labels and label in rhs.labels],
        "contracting": [label for label in lhs.labels if label in rhs.labels and label not in kept],
    }
    numbers = {
        f"{side}_{role}_dimensions": list(map(factor.labels.index, labels))
        for side, factor in (("lhs", lhs), ("rhs", rhs))
        for role, labels in roles.items()
    }
    sizes = dict(zip(lhs.labels + rhs.labels, shape_of(lhs.value) + shape_of(rhs.value), strict=True))
    labels = product_labels(lhs, rhs, kept)
    type = type_of(like.result).with_shape(sizes[label] for label in labels)
    options = {name: like.attrs[name] for name in ("precision_config", "algorithm", NARROWED) if name in like.attrs}
    attrs = {**options, "dot_dimension_numbers": numbers}
    return Factor(builder.create(DOT, [lhs.value, rhs.value], attrs=attrs, results=type).result, labels)


def treats_operands_alike(dot: Op) -> bool:
    """Whether its operands may change sides."""
    return not dot["algorithm"] and len(set(dot["precision_config"] or ())) < 2
