"""The `affine-loop-fusion` pass."""

from __future__ import annotations

from itertools import product

from tensorlab import ir, loops
from tensorlab.analysis.aliasing import Aliasing
from tensorlab.dialects.loop.dialect import PARALLEL, VECTORIZE
from tensorlab.ir import Block, Module, Op, Value
from tensorlab.loops.polyhedral import Access, Model, is_ordered
from tensorlab.rewrite import Log

_Parts = dict[tuple[Value | None, bool], list[Op]]
"""The loops that were merged into one, by what they touch. Only those in conflict with the next are analysed again."""


def affine_loop_fusion(module: Module, log: Log) -> Module:
    """Merges neighbouring loops that have the same bounds and use the same memory.

    It does so where no iteration of the second loop depends on a later one of the first. Sums of floats keep their
    order. The memref arguments of a function that nothing calls are assumed not to overlap. It needs islpy.
    """
    return module.with_op(_Fusion(Aliasing(module), log).inside(module.op))


class _Fusion:
    def __init__(self, aliasing: Aliasing, log: Log) -> None:
        self.aliasing, self.log = aliasing, log

    def inside(self, op: Op) -> Op:
        return op.map_blocks(self.block)

    def block(self, block: Block) -> Block:
        """Outer loops go first, which makes neighbours of their inner ones."""
        ops: list[Op] = []
        last: int | None = None  # The latest loop, if only ops that it can move past have come since.
        parts: _Parts = {}
        for op in block.ops:
            is_loop, part = op.name == "affine.for" and not op.results, op
            if is_loop and last is not None and not self.log.is_full and self.may_fuse(ops[last], parts, op):
                first = ops.pop(last)
                second, op = op, _fused(first, op)
                self.log.record("fuse-loops", [first, second], [op])
            elif is_loop:
                parts = {}
            for touch in _touches(part) if is_loop else ():
                parts.setdefault(touch, []).append(part)
            if is_loop or not ir.has_only(op, "allocate"):
                last = len(ops) if is_loop else None
            ops.append(op)
        return block.with_ops(map(self.inside, ops))

    def may_fuse(self, first: Op, parts: _Parts, second: Op) -> bool:
        if first.attrs is not second.attrs or first.operands != second.operands:
            return False
        pairs = [(a, b) for a, b in product(parts, _touches(second)) if self.aliasing.may_alias(a[0], b[0])]
        conflicts = [(a, b) for a, b in pairs if a[1] or b[1]]
        overlaps = self.aliasing.may_overlap_itself
        if not pairs or not all(a and a is b and not overlaps(a) for (a, _), (b, _) in conflicts):
            return False
        concerned = dict.fromkeys(part for touch, _ in conflicts for part in parts[touch])
        return all(_keeps_dependences(part, second) for part in concerned)


def _touches(loop: Op) -> set[tuple[Value | None, bool]]:
    """Each memref that the loop uses, and whether it changes it. `None` stands for any."""
    return {(memref, effect != "read") for effect, memref in ir.effects_of(loop) if effect != "allocate"}


def _keeps_dependences(first: Op, second: Op) -> bool:
    """The two are read as a function of their own, whose arguments are the values that they take from outside."""
    outside = tuple(dict.fromkeys([*ir.free_values(first), *ir.free_values(second)]))
    block = Block((first, second, Op(ir.op_decl("func.return"))), outside)
    try:
        return _can_join(loops.read(Op(ir.op_decl("func.func"), regions=(ir.Region((block,)),))).body)
    except ir.UnsupportedError:
        return False


def _can_join(body: loops.Body) -> bool:
    if len(body) != 2:  # Reading drops a loop that evidently does nothing.
        return False
    a, b = body
    assert isinstance(a, loops.Loop) and isinstance(b, loops.Loop)
    if a.no_deps or b.no_deps:
        return False
    # In a loop whose iterations run at once, a dependence must not cross from one to another in either direction.
    signs, model = [1, -1] if {PARALLEL, VECTORIZE} & a.marks.keys() else [1], Model(body)
    return not any(model.reversal({a: [a.var * sign]}, {b: [b.var * sign]}, [None], _is_ordered) for sign in signs)


def _is_ordered(first: Access, second: Access) -> bool:
    return is_ordered(first, second) or isinstance(first.buffer.element, ir.FloatType)


def _fused(first: Op, second: Op) -> Op:
    same_counter = {second.body.args[0]: first.body.args[0]}
    ops = [*first.body.ops[:-1], *(ir.substitute(op, same_counter) for op in second.body.ops)]
    return first.with_ops(ops)
