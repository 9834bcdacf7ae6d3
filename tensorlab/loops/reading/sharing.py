"""Which of a function's values become parts of expressions, and which need a variable."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable

from tensorlab.ir import Block, IndexType, IntegerType, MemRefType, Op, Value, free_values
from tensorlab.ir.memory_access import element_access
from tensorlab.loops.reading.values import is_expression


def shared_values(body: Block, is_repeated: Callable[[Op], bool] = lambda op: False) -> set[Value]:
    """Those whose computation would be repeated: several statements need them, or a statement in a deeper loop.

    Integers, constants and single loads are repeated anyway. That is cheap, and lets an analysis see each subscript.
    """
    shared: set[Value] = set()
    needed_by: dict[Value, set[tuple[Hashable, int]]] = defaultdict(set)

    def visit(block: Block, depth: int) -> None:
        for op in reversed(block.ops):
            if not is_expression(op):
                for inner in op.blocks:
                    visit(inner, depth + ("loop" in op.decl.traits))
                is_one_statement = "terminator" not in op.decl.traits and not op.regions
                for at, operand in enumerate(op.operands):
                    needed_by[operand].add((op if is_one_statement else (op, at), depth))
                continue
            users = needed_by[op.result]
            is_integer = isinstance(op.result.type, IntegerType | IndexType | MemRefType)
            is_cheap = is_integer or element_access(op) or not free_values(op) or is_repeated(op)
            if not is_cheap and (len(users) > 1 or any(inside > depth for _, inside in users)):
                shared.add(op.result)
                users = {(op, depth)}
            for operand in free_values(op):
                if len(needed_by[operand]) < 2:  # Two decide it, and a long chain must not take quadratic time.
                    needed_by[operand] |= users

    visit(body, 0)
    return shared
