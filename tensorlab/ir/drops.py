"""Keeping drops valid. A drop computes nothing, so where a pass has made a value live longer, its drop just goes."""

from __future__ import annotations

from tensorlab.ir.nodes import Block, Op
from tensorlab.ir.values import Value


def without_stale_drops(op: Op) -> Op:
    """The op without the drops inside it that stand above a use of their value, or outside that value's block."""
    used: set[Value] = set()

    def backwards(block: Block) -> Block:
        own, kept = {*block.args, *(result for each in block.ops for result in each.results)}, []
        for each in reversed(block.ops):
            if "drop" not in each.decl.traits or (own.issuperset(each.operands) and used.isdisjoint(each.operands)):
                used.update(each.operands)
                kept.append(inside(each))
        return block.with_ops(reversed(kept))

    def inside(holder: Op) -> Op:
        regions = [each.with_blocks([backwards(block) for block in each.blocks[::-1]][::-1]) for each in holder.regions]
        return holder.with_regions(tuple(regions))

    return inside(op)
