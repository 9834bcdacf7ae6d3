"""Comparing and hashing programs by their structure, blind to the names of values and to locations."""

from __future__ import annotations

from collections.abc import Hashable

from tensorlab.ir.errors import Error
from tensorlab.ir.nodes import Block, Module, Node, Op, Region
from tensorlab.ir.values import Label, types_of


def structural_equal(a: Node, b: Node) -> bool:
    """Whether two modules, ops, regions or blocks differ only in names and locations.

    Values defined inside are matched one to one. Values from outside must be the same objects.
    """
    return (a is b and isinstance(a, Node)) or structural_key(a) == structural_key(b)


def structural_hash(a: Node) -> int:
    """A hash of a module, an op, a region or a block. In one process, it is the same if `structural_equal` holds."""
    return hash(structural_key(a))


def structural_key(node: Node) -> tuple[Hashable, ...]:
    """The node as a flat tuple, in which each value that it defines is a number."""
    kind: type = Module if isinstance(node, Module) else type(node)
    key: list[Hashable] = [kind]
    numbers: dict[object, int] = {}

    def define(block: Block) -> None:
        for value in (*block.args, *(result for op in block.ops for result in op.results)):
            numbers[value] = len(numbers)

    def add_op(op: Op) -> None:
        key.extend((op.decl.name, op.attrs, types_of(op.results), len(op.regions)))
        key.append(tuple([numbers.get(used, used) for used in (*op.operands, *op.successors)]))
        for region in op.regions:
            add_blocks(region.blocks)

    def add_blocks(blocks: tuple[Block, ...]) -> None:
        key.append(len(blocks))
        for position, block in enumerate(blocks):
            numbers[block.label or Label()] = position
            define(block)
        for block in blocks:
            key.extend((types_of(block.args), len(block.ops)))
            for op in block.ops:
                add_op(op)

    match node:
        case Module():
            add_op(node.op)
        case Op():
            add_op(node)
        case Region():
            add_blocks(node.blocks)
        case Block():
            add_blocks((node,))
        case _:
            raise Error(f"expected a module, an op, a region or a block, not {type(node).__name__}.")
    return tuple(key)
