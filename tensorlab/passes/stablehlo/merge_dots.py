"""The `stablehlo-merge-dots` pass: `x @ q`, `x @ k` and `x @ v` become slices of `x @ concatenate(q, k, v)`.

The merged product takes the place of the first, so the other operands must be at hand there.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import accumulate
from math import prod

from tensorlab.dialects.stablehlo.checks import shape_of, without
from tensorlab.dialects.stablehlo.contractions import paired_dimensions
from tensorlab.dialects.stablehlo.sizes import is_static
from tensorlab.ir import Block, Module, Op, Value
from tensorlab.passes.stablehlo.guards import blocks_in
from tensorlab.passes.stablehlo.layout_rules import reshaped, sliced
from tensorlab.passes.stablehlo.products import DOT, Factor, batch_and_summed, factors_of, labelled, multiply
from tensorlab.rewrite import Log, Rewriter, rewrite_greedily, rule

_MAX_MOVED = 8
"""How many ops that prepare one operand, such as a constant and its conversion, may move up to the merged product."""

_MERGED = -1
"""The label of the dimension along which the operands are joined."""


@dataclass
class _Group:
    """Products that share their operand on one side, and pair the same dimensions of it."""

    side: int
    dots: list[Op]
    preparation: set[Op] = field(default_factory=set)


def _key(dot: Op, side: int) -> Hashable:
    dims = [paired_dimensions(dot, role)[side] for role in ("batching", "contracting")]
    elements = dot.operands[1 - side].type.scalar, dot.result.type.scalar
    return side, dot.operands[side], *dims, *elements, dot.attrs.get("precision_config"), dot.attrs.get("algorithm")


class _Planner:
    """Finds the groups in one block."""

    def __init__(self, block: Block) -> None:
        self.ops = block.ops
        self.positions = {result: position for position, op in enumerate(block.ops) for result in op.results}

    def groups(self) -> list[_Group]:
        found, taken = [], set[Op]()
        for side in 0, 1:
            latest: dict[Hashable, _Group] = {}
            for dot in self.ops:
                if dot.name == DOT and dot not in taken and is_static(dot):
                    group = latest.get(key := _key(dot, side))
                    if not group or not self.join(group, dot):
                        latest[key] = _Group(side, [dot])
                    elif len(group.dots) == 2:
                        found.append(group)
            taken = {dot for group in found for dot in group.dots}
        return found

    def join(self, group: _Group, dot: Op) -> bool:
        """Adds a product to the group, unless its other operand comes too late, as when it depends on the first."""
        first, needed, moved = self.positions[group.dots[0].result], [dot.operands[1 - group.side]], set[Op]()
        for value in needed:
            if (position := self.positions.get(value, -1)) >= first:
                op = self.ops[position]
                is_cheap = not op.decl.traits.isdisjoint(("constant", "layout", "broadcast", "elementwise"))
                if not is_cheap or "pure" not in op.decl.traits or op.regions or len(moved) == _MAX_MOVED:
                    return False
                if op not in moved:
                    moved.add(op)
                    needed += op.operands
        group.dots.append(dot)
        group.preparation |= moved
        return True

    def in_order(self, ops: set[Op]) -> list[Op]:
        return sorted(ops, key=lambda op: self.positions[op.results[0]])


def _merge(group: _Group, preparation: list[Op], builder: Rewriter) -> dict[Value, tuple[Value, list[range]]]:
    """Builds the merged product, and gives the part of it that stands for each of the old ones."""
    copies: dict[Value, Value] = {}
    for op in preparation:
        copy = builder.add(op.using(copies).replace(results=[Value(result.type) for result in op.results]))
        copies.update(zip(op.results, copy.results, strict=True))

    first, other, parts = group.dots[0], 1 - group.side, []
    for dot in group.dots:
        factor, paired = labelled(copies.get(dot.operands[other], dot.operands[other])), batch_and_summed(dot, other)
        value = factor.arranged(paired + without(factor.labels, paired), builder)
        shape = shape_of(value)
        parts.append(reshaped(value, [*shape[: len(paired)], prod(shape[len(paired) :])], builder))

    factors = list(factors_of(first))
    dims = batch_and_summed(first, other)
    joined = builder.stablehlo.concatenate(parts, dimension=len(dims))
    factors[other] = Factor(joined, (*(factors[other].labels[dim] for dim in dims), _MERGED))
    merged, labels = multiply(factors[0], factors[1], labelled(first.result).labels, first, builder)

    pieces, starts = {}, list(accumulate((shape_of(part)[-1] for part in parts), initial=0))
    for dot, start, stop in zip(group.dots, starts, starts[1:], strict=False):
        ranges = list(map(range, shape_of(merged)))
        ranges[labels.index(_MERGED)] = range(start, stop)
        pieces[dot.result] = merged, ranges
    return pieces


def merge_dots(module: Module, log: Log) -> Module:
    """Merges matrix products that share an operand: `x @ q` and `x @ k` become slices of `x @ concatenate(q, k)`.

    The products must be in one block, have the shared operand on the same side, pair the same dimensions of it, and
    have the same precision and element types. Their other operands may differ in shape and layout. These must be
    available at the first product, or be at most eight layout or element-wise ops away from values that are.

    The concatenation is a copy in every run, unless its operands are constants. Sums may round differently.
    """
    plans = {}
    for planner in map(_Planner, blocks_in(module)):
        plans.update({group.dots[0].result: (group, planner.in_order(group.preparation)) for group in planner.groups()})
    pieces: dict[Value, tuple[Value, list[range]]] = {}

    @rule(DOT)
    def slice_of_merged_dot(op: Op, builder: Rewriter) -> Value | None:
        if op.result in plans:
            pieces.update(_merge(*plans.pop(op.result), builder))
        if op.result not in pieces:
            return None
        return reshaped(sliced(*pieces.pop(op.result), builder), shape_of(op.result), builder)

    return rewrite_greedily(module, [slice_of_merged_dot], log)
