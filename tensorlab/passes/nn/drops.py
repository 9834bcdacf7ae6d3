"""The `nn-insert-drops` pass."""

from __future__ import annotations

from tensorlab.analysis.liveness import Liveness
from tensorlab.ir import Block, Builder, Module, Op, op_decl
from tensorlab.passes.editing import map_blocks
from tensorlab.rewrite import Log


def insert_drops(module: Module, log: Log) -> Module:
    """Drops each tensor of an `nn` graph straight after its last use, unless its block hands it on.

    A drop counts as a use, so run this after `nn-fold-chains` and `nn-recognize`.
    """
    liveness, drop = Liveness(module.op), op_decl("nn.drop")

    def with_drops(block: Block) -> Block:
        if not any(op.name.startswith("nn.") for op in block.ops):
            return block
        own = {*block.args, *(result for op in block.ops for result in op.results)}
        ops: list[Op] = []
        for op in block.ops:
            ops.append(op)
            if op.decl.traits.isdisjoint(("terminator", "drop")):
                for value in liveness.ends(op):
                    if value in own and drop.operands[0].constraint.accepts(value.type) and not log.is_full:
                        ops.append(Builder(op.location).create(drop, [value], results=()))
                        log.record("insert-drop", [], ops[-1:])
        return block.with_ops(ops)

    return map_blocks(module, with_drops)
