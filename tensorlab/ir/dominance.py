"""Which blocks of a region are sure to have run before which."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce

from tensorlab.ir.nodes import Block, Op, Region
from tensorlab.ir.uses import defines_before_use


def blocks_in_order(region: Region, owner: Op) -> Sequence[Block]:
    """The blocks in an order that has each definition before its uses, less those for which there is none.

    Those are unreachable blocks and graph regions, in which a value may even depend on itself. Nor is there one
    for the block of a mask, whose op means something else there than on its own, or for a body that a name implies.
    """
    if "masks" in owner.decl.traits or "implied_body" in owner.decl.traits:
        return ()
    if len(region.blocks) > 1:
        return Dominance(region).order
    is_graph = "unknown" in owner.decl.traits and not all(map(defines_before_use, region.blocks))
    return () if is_graph else region.blocks


class Dominance:
    """The control-flow graph of a region, and its dominator tree.

    The algorithm is from Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm".
    """

    def __init__(self, region: Region) -> None:
        by_label = {block.label: block for block in region.blocks}
        self.successors = {
            block: [by_label[label] for label in block.ops[-1].successors if label in by_label] if block.ops else []
            for block in region.blocks
        }
        self.order = self._reverse_postorder(region.entry)
        """The reachable blocks, each after all those that dominate it."""
        self.unreachable = [block for block in region.blocks if block not in self._rank]
        self.parent = self._immediate_dominators()
        self.children: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order[1:]:
            self.children[self.parent[block]].append(block)

    def _reverse_postorder(self, entry: Block) -> list[Block]:
        order, seen, stack = [], {entry}, [(entry, reversed(self.successors[entry]))]
        while stack:
            _, pending = stack[-1]
            if following := next((other for other in pending if other not in seen), None):
                seen.add(following)
                stack.append((following, reversed(self.successors[following])))
            else:
                order.append(stack.pop()[0])
        self._rank = {block: rank for rank, block in enumerate(reversed(order))}
        return order[::-1]

    def _immediate_dominators(self) -> dict[Block, Block]:
        parent = {self.order[0]: self.order[0]}

        def common(a: Block, b: Block) -> Block:
            while a is not b:
                a, b = (parent[a], b) if self._rank[a] > self._rank[b] else (a, parent[b])
            return a

        # The latest predecessors go first, so that the walk up from many branches to one block is made only once.
        predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in reversed(self.order):
            for successor in self.successors[block]:
                predecessors[successor].append(block)
        changed = True
        while changed:
            changed = False
            for block in self.order[1:]:
                dominator = reduce(common, [each for each in predecessors[block] if each in parent])
                if parent.get(block) is not dominator:
                    parent[block], changed = dominator, True
        return parent

    def descend(self) -> Iterator[tuple[Block, bool]]:
        """Walks the dominator tree, giving `(block, True)` on the way down and `(block, False)` on the way up."""
        stack = [(self.order[0], True)]
        while stack:
            block, entering = stack.pop()
            yield block, entering
            if entering:
                stack.append((block, False))
                stack += [(child, True) for child in reversed(self.children[block])]
