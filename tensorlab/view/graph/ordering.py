"""The order that memory imposes on the ops of a block, where their values do not already impose it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

from tensorlab import ir
from tensorlab.analysis.aliasing import Aliasing
from tensorlab.ir import Block, Op, Value, all_ops
from tensorlab.ir.effects import is_container
from tensorlab.view.graph.picture import Cluster, Edge, Node

_MEMREFS_COMPARED = 24


@dataclass(eq=False)
class _Step:
    """A node or a frame, with what the ops that it stands for do to memory."""

    shape: Node | Cluster
    touched: dict[Value, None] = field(default_factory=dict)
    changed: dict[Value, None] = field(default_factory=dict)
    follows: set[_Step] = field(default_factory=set)


def memory_edges(block: Block, shapes: Mapping[Op, Node | Cluster], aliasing: Aliasing) -> Iterator[Edge]:
    """An edge joins two accesses that may meet, unless both read or other edges already lead from one to the other."""
    steps: dict[Node | Cluster, _Step] = {}
    makers: dict[Value, _Step] = {}
    for op in filter(shapes.__contains__, block.ops):
        step = steps.get(shapes[op]) or steps.setdefault(shapes[op], _Step(shapes[op]))
        for inner in all_ops([op]):
            step.follows.update(makers[value] for value in inner.operands if value in makers)
            for memref, changes in _accesses(inner):
                step.touched[memref] = None
                if changes:
                    step.changed[memref] = None
        makers.update(dict.fromkeys(op.results, step))
    above: list[_Step] = []
    for step in steps.values():
        step.follows = step.follows.union(*(each.follows for each in step.follows))
        for other in reversed(above):
            if other not in step.follows and (_meet(other, step, aliasing) or _meet(step, other, aliasing)):
                step.follows |= {other, *other.follows}
                yield Edge(other.shape, step.shape, kind="memory")
        if step.touched:
            above.append(step)


def _accesses(op: Op) -> Iterator[tuple[Value, bool]]:
    """Each memref, and whether it may change. An op that declares no effects may change any that it is given."""
    if is_container(op):
        return
    for effect, memref in ir.effects_of(op):
        if memref is None:
            yield from ((value, True) for value in op.operands if isinstance(value.type, ir.MemRefType))
        elif effect != "allocate":
            yield memref, effect != "read"


def _meet(writer: _Step, other: _Step, aliasing: Aliasing) -> bool:
    return not writer.changed.keys().isdisjoint(other.touched.keys()) or any(
        aliasing.may_alias(a, b)
        for a in islice(writer.changed, _MEMREFS_COMPARED)
        for b in islice(other.touched, _MEMREFS_COMPARED)
    )
