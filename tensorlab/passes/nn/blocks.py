"""Rewriting a module one block at a time."""

from __future__ import annotations

from collections.abc import Callable

from tensorlab.ir import Block, Module, Op


def map_blocks(module: Module, change: Callable[[Block], Block]) -> Module:
    """Outer blocks come first. The body of a fused op is left alone, and so is that of an unknown one."""

    def inside(op: Op) -> Op:
        if not op.regions or not op.decl.traits.isdisjoint(("fused", "unknown")):
            return op
        regions = [
            region.with_blocks([block.with_ops(map(inside, block.ops)) for block in map(change, region.blocks)])
            for region in op.regions
        ]
        return op.with_regions(tuple(regions))

    return module.with_op(inside(module.op))
