"""Whether a rewrite may take an op apart without anything being computed more often than before."""

from __future__ import annotations

from collections.abc import Iterator

from tensorlab.ir import Block, Module, Op, Value
from tensorlab.rewrite import Rewriter


def blocks_in(module: Module) -> Iterator[Block]:
    return (block for op in module.walk() for region in op.regions for block in region.blocks)


class Sharing:
    def __init__(self, module: Module) -> None:
        # A use in another block may be in a loop. Replacements take over old values, so this outlasts rewrites.
        self._used_elsewhere: set[Value] = set()
        for block in blocks_in(module):
            own = {result for op in block.ops for result in op.results}
            self._used_elsewhere.update(value for op in block.ops for value in op.operands if value not in own)

    def sole_source(self, value: Value, builder: Rewriter) -> Op | None:
        """The op that defines a value, if the value has one use, which is in the same block."""
        return builder.definition(value) if value not in self._used_elsewhere and builder.uses(value) == 1 else None
