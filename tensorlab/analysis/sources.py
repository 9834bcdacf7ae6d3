"""Which of a function's arguments each value is computed from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import or_

from tensorlab.ir import Module, Op, Value

_MAX_OPS = 200_000
"""Calls within calls can multiply without limit."""


def sources(
    module: Module,
    function: Op,
    through: Callable[[Value], bool] = lambda value: True,
    enters: Callable[[Op], bool] = lambda call: True,
) -> Iterator[tuple[Op, list[int]]]:
    """Each op, once for each call that reaches it, with a bit mask of arguments for each of its operands.

    Only the values that are chosen by `through` hand anything on. Memory does not.
    """
    masks: dict[Value, int] = {}
    room = _MAX_OPS

    def define(values: Sequence[Value], given: Sequence[int]) -> None:
        masks.update((value, mask if through(value) else 0) for value, mask in zip(values, given, strict=True))

    def visit(ops: Sequence[Op], callers: tuple[Op, ...]) -> Iterator[tuple[Op, list[int]]]:
        nonlocal room
        for op in ops:
            room -= 1
            yield op, (given := [masks.get(operand, 0) for operand in op.operands])
            callee = _callee(module, op)
            if callee and callee not in callers and room > 0 and enters(op):
                define(callee.body.args, given)
                yield from visit(callee.body.ops, (*callers, callee))
                define(op.results, [masks.get(value, 0) for value in callee.body.terminator.operands])
                continue
            mask = reduce(or_, given, 0)
            for block in (block for region in op.regions for block in region.blocks):
                is_one_for_one = "loop" in op.decl.traits and len(block.args) == len(given)
                define(block.args, given if is_one_for_one else [mask] * len(block.args))
                yield from visit(block.ops, callers)
                mask = reduce(or_, (masks.get(value, 0) for last in block.ops[-1:] for value in last.operands), mask)
            define(op.results, [mask] * len(op.results))

    define(function.body.args, [1 << at for at in range(len(function.body.args))])
    return visit([op for block in function.regions[0].blocks for op in block.ops], (function,))


def _callee(module: Module, op: Op) -> Op | None:
    key = "callee" if "call" in op.decl.traits else "decomposition" if "decomposed" in op.decl.traits else None
    callee = module.symbols.get(op[key]) if key else None
    return callee if callee and len(callee.regions[0].blocks) == 1 else None
