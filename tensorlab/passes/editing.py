"""Putting ops in the place of others, for passes that work out all their changes first."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from tensorlab.ir import Block, Module, Op


def edited(op: Op, changes: Mapping[Op, Sequence[Op]]) -> Op:
    """The op with these changes made inside it, at any depth."""
    return op.map_ops(lambda inner: changes[inner] if inner in changes else [edited(inner, changes)])


def starting_with(function: Op, ops: Sequence[Op]) -> Op:
    return function.with_ops([*ops, *function.body.ops])


def with_each_function(module: Module, change: Callable[[Op], Op]) -> Module:
    functions = [op for op in module.walk() if "function" in op.decl.traits and op.regions[0].blocks]
    return module.with_op(edited(module.op, {function: [change(function)] for function in functions}))


def map_blocks(module: Module, change: Callable[[Block], Block]) -> Module:
    """Outer blocks come first. The body of a fused op is left alone, and so is that of an unknown one."""

    def inside(op: Op) -> Op:
        if not op.regions or not op.decl.traits.isdisjoint(("fused", "unknown")):
            return op
        return op.map_blocks(changed)

    def changed(block: Block) -> Block:
        block = change(block)
        return block.with_ops(map(inside, block.ops))

    return module.with_op(inside(module.op))
