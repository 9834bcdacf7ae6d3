"""Where the life of each value ends, and so which of its uses may overwrite it. It holds for any dialect."""

from __future__ import annotations

from collections.abc import Set
from typing import Literal

from tensorlab.analysis.dataflow import Jump, Step, Touches, live
from tensorlab.ir import Block, Op, Region, ShapedType, Type, Value, free_values

Status = Literal["not initialised", "read-only", "last use"]


def bytes_of(type: Type) -> int:
    """What a value takes in memory: nothing, unless it is an array of a known size."""
    is_sized = isinstance(type, ShapedType) and type.is_static and type.scalar.storage is not None
    return type.size * type.dtype.itemsize if isinstance(type, ShapedType) and is_sized else 0


class Liveness:
    """The lifetimes of the values inside an op, such as a function or a module.

    A value that a region takes from outside lives until the op that holds the region is done, since the region may
    run again. Only a fused region is known to run once, so only there can an inner op be such a value's last use.
    Memrefs are followed as values: one that is also reached through another value may be in use for longer.
    """

    def __init__(self, root: Op) -> None:
        self._ends: dict[Op, tuple[Value, ...]] = {}
        for region in root.regions:
            self._region(region, set(free_values(root)))

    def ends(self, op: Op) -> tuple[Value, ...]:
        """The values that are dead once the op is done: those that it is the last to use, then its unused results."""
        return self._ends.get(op, ())

    def status(self, op: Op, value: Value) -> Status:
        """Of one of the op's operands or results."""
        if value in op.results:
            return "not initialised"
        return "last use" if value in self.ends(op) else "read-only"

    def _region(self, region: Region, kept: set[Value]) -> None:
        for block, needed in _live_out(region).items():
            self._block(block, kept.union(needed))

    def _block(self, block: Block, needed: set[Value]) -> None:
        for op in reversed(block.ops):
            taken = free_values(op)
            self._ends[op] = tuple(value for value in (*taken, *op.results) if value not in needed)
            for region in op.regions:
                self._region(region, needed.intersection(taken) if "fused" in op.decl.traits else set(taken))
            needed.update(taken)


def _live_out(region: Region) -> dict[Block, Set[Value]]:
    """For each block, the values that a block after it still needs."""
    if not any(block.ops and block.terminator.successors for block in region.blocks):
        return dict.fromkeys(region.blocks, frozenset())
    blocks = {block.label: block for block in region.blocks}
    touches: dict[Step, Touches[Value]] = {}
    for block in region.blocks:
        own = {*block.args, *(result for op in block.ops for result in op.results)}
        touches[block] = Touches({value for op in block.ops for value in free_values(op)} - own, own)
    flow = [[block, Jump([blocks[label] for label in block.terminator.successors])] for block in region.blocks]
    after = live(flow, touches).after
    return {block: after[block] for block in region.blocks}
