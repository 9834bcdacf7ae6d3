"""The `affine-loop-fusion` pass."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import product
from typing import NamedTuple

from tensorlab import ir
from tensorlab.analysis.memory import Aliasing, access_of
from tensorlab.ir import Block, Module, Op, Value
from tensorlab.ir.uses import defined_values
from tensorlab.rewrite import Log, register


@register("affine-loop-fusion")
def affine_loop_fusion(module: Module, log: Log) -> Module:
    """Merges neighbouring loops that have the same bounds and use the same memory.

    It does so where each trip of the second loop depends at most on the same trip of the first.
    """
    return module.with_op(_Fusion(Aliasing(module), log).inside(module.op))


class _Touch(NamedTuple):
    """An access in a loop. `lanes` describes those of its subscripts that differ on every trip."""

    memref: Value | None
    writes: bool
    lanes: frozenset[Hashable]


class _Fusion:
    def __init__(self, aliasing: Aliasing, log: Log) -> None:
        self.aliasing, self.log = aliasing, log

    def inside(self, op: Op) -> Op:
        return op.with_regions(tuple(region.with_blocks(map(self.block, region.blocks)) for region in op.regions))

    def block(self, block: Block) -> Block:
        """Outer loops go first, which makes neighbours of their inner ones."""
        ops: list[Op] = []
        last: int | None = None  # The latest loop, if only ops that it can move past have come since.
        for op in block.ops:
            is_loop = op.name == "affine.for" and not op.results
            if is_loop and last is not None and not self.log.is_full and self.may_fuse(ops[last], op):
                first = ops.pop(last)
                second, op = op, _fused(first, op)
                self.log.record("fuse-loops", [first, second], [op])
            if is_loop or not ir.has_only(op, "allocate"):
                last = len(ops) if is_loop else None
            ops.append(op)
        return block.with_ops(map(self.inside, ops))

    def may_fuse(self, first: Op, second: Op) -> bool:
        if first.attrs is not second.attrs or first.operands != second.operands:
            return False
        pairs = [(a, b) for a, b in product(_touches(first), _touches(second)) if self.aliasing.may_alias(a[0], b[0])]
        conflicts = [(a, b) for a, b in pairs if a.writes or b.writes]
        return bool(pairs) and all(a.memref is b.memref and a.lanes & b.lanes for a, b in conflicts)


def _touches(loop: Op) -> set[_Touch]:
    counter, varying, touches = loop.body.args[0], defined_values([loop]), set()
    for op in loop.walk():
        lanes: set[Hashable] = set()
        for position, subscript in enumerate(access.subscripts if (access := access_of(op)) else ()):
            terms = dict(subscript.terms) if subscript else {}
            if subscript and (stride := terms.pop(counter, 0)) and varying.isdisjoint(terms):
                lanes.add((position, stride, frozenset(terms.items()), subscript.constant))
        for effect, memref in () if "recursive" in op.decl.traits else ir.effects_of(op):
            if effect != "allocate":
                touches.add(_Touch(memref, effect != "read", frozenset(lanes)))
    return touches


def _fused(first: Op, second: Op) -> Op:
    same_counter = {second.body.args[0]: first.body.args[0]}
    ops = [*first.body.ops[:-1], *(ir.substitute(op, same_counter) for op in second.body.ops)]
    return first.with_regions((ir.Region((first.body.with_ops(ops),)),))
