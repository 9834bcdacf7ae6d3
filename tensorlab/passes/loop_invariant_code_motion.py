"""The `loop-invariant-code-motion` pass."""

from __future__ import annotations

from tensorlab import ir
from tensorlab.ir import Block, Module, Op
from tensorlab.rewrite import Log, OpRule, Rewriter, rewrite_greedily

_NAME = "loop-invariant-code-motion"


def loop_invariant_code_motion(module: Module, log: Log) -> Module:
    """Moves an op out of a loop if it computes the same in every iteration, and is harmless when there is none."""
    return rewrite_greedily(module, [OpRule(_NAME, "loop", _hoist)], log, erase="nothing")


def _hoist(loop: Op, rewriter: Rewriter) -> Op | None:
    blocks = [block for region in loop.regions for block in region.blocks]
    varying = {arg for block in blocks for arg in block.args}
    varying.update(result for block in blocks for op in block.ops for result in op.results)

    def without_invariants(block: Block) -> Block:
        kept = []
        for op in block.ops:
            if (
                "terminator" not in op.decl.traits
                and ir.is_speculatable(op, rewriter.constant_of, rewriter.symbol)
                and varying.isdisjoint(ir.free_values(op))
            ):
                varying.difference_update(rewriter.add(op).results)
            else:
                kept.append(op)
        return block.with_ops(kept)

    if "isolated" in loop.decl.traits:
        return None
    regions = tuple(region.with_blocks(map(without_invariants, region.blocks)) for region in loop.regions)
    return loop.with_regions(regions) if rewriter.ops else None
