"""Putting ops in the place of others, for passes that work out all their changes first."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from tensorlab.ir import Block, Module, Op


def edited(op: Op, changes: Mapping[Op, Sequence[Op]]) -> Op:
    """The op with these changes made inside it, at any depth."""

    def block(old: Block) -> Block:
        return old.with_ops(new for op in old.ops for new in (changes[op] if op in changes else [edited(op, changes)]))

    return op.with_regions(tuple(region.with_blocks(map(block, region.blocks)) for region in op.regions))


def starting_with(function: Op, ops: Sequence[Op]) -> Op:
    (entry, *rest), region = function.regions[0].blocks, function.regions[0]
    return function.with_regions((region.with_blocks([entry.with_ops([*ops, *entry.ops]), *rest]),))


def with_each_function(module: Module, change: Callable[[Op], Op]) -> Module:
    functions = [op for op in module.walk() if "function" in op.decl.traits and op.regions[0].blocks]
    return module.with_op(edited(module.op, {function: [change(function)] for function in functions}))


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
