"""Reading a program through hooks."""

from __future__ import annotations

from typing import Any

from tensorlab.ir.hooks import Hooks, as_region, ranges_of, scalars_of
from tensorlab.ir.nodes import Block, Node, Op
from tensorlab.ir.values import Value


class Visitor:
    """Walks a program and calls your `visit_...` methods, the *hooks*. Subclass it, and call `visit(node)`.

    Each op goes to the most specific hook that exists: `visit_arith_addi`, then a family
    (`visit_binary`, `visit_unary`, or any trait, such as `visit_elementwise` or `visit_loop`), then
    its dialect (`visit_arith`), then `visit_op`. A hook that returns `False` skips the op's regions.
    """

    def visit(self, node: Node) -> None:
        """Walks a module, an op, a region or a block, and calls the hooks."""
        hooks = Hooks(self, "visit_")

        def visit_op(op: Op) -> None:
            descend = hooks[op.decl](op) is not False
            for operand in op.operands:
                self.visit_value(operand)
            for _, number in scalars_of(op):
                self.visit_scalar(number)
            for span in ranges_of(op):
                self.visit_range(span)
            for region in op.regions if descend else ():
                for block in region.blocks:
                    visit_block(block)
            for result in op.results:
                self.visit_value(result)
            self.leave_op(op)

        def visit_block(block: Block) -> None:
            for arg in block.args:
                self.visit_value(arg)
            for op in block.ops:
                visit_op(op)

        for block in as_region(node).blocks:
            visit_block(block)

    def visit_op(self, op: Op) -> bool | None:
        """Called for each op that has no more specific hook, before its operands and regions."""
        return None

    def leave_op(self, op: Op) -> None:
        """Called for every op, after all that is inside it."""

    def visit_value(self, value: Value) -> None:
        """Called for every occurrence of a value: as an operand, a result or a block's argument."""

    def visit_scalar(self, number: Any) -> None:
        """Called for each number that an op holds as data, such as the value of a constant."""

    def visit_range(self, span: slice) -> None:
        """Called for each range, such as one dimension of a slice."""
