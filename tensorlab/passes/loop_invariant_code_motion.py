"""The `loop-invariant-code-motion` pass."""

from __future__ import annotations

from tensorlab import ir
from tensorlab.ir import Module, Op
from tensorlab.rewrite import Log, OpRule, Rewriter, rewrite_greedily

_NAME = "loop-invariant-code-motion"


def loop_invariant_code_motion(module: Module, log: Log) -> Module:
    """Moves an op out of a loop if it computes the same in every iteration, and is harmless when there is none.

    So it moves no op that may trap or that touches memory.
    """
    return rewrite_greedily(module, [OpRule(_NAME, "loop", _hoist)], log, erase="nothing")


def _hoist(loop: Op, rewriter: Rewriter) -> Op | None:
    if "isolated" in loop.decl.traits:
        return None
    varying = {arg for block in loop.blocks for arg in block.args}
    varying.update(result for op in loop.inner_ops for result in op.results)

    def unless_hoisted(op: Op) -> list[Op]:
        if (
            "terminator" not in op.decl.traits
            and ir.is_speculatable(op, rewriter.constant_of, rewriter.symbol)
            and varying.isdisjoint(ir.free_values(op))
        ):
            varying.difference_update(rewriter.add(op).results)
            return []
        return [op]

    return loop.map_ops(unless_hoisted)
