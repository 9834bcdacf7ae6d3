"""Which allocations are only variables, and where something may still read their contents."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from tensorlab.analysis.control_flow import flow_of
from tensorlab.analysis.dataflow import Point, Step, Touches, live
from tensorlab.ir import Block, Module, Op, Value
from tensorlab.ir.memory_access import ALLOCATION, memory_access
from tensorlab.ir.region_flow import OUTSIDE, region_flow


def _whole(op: Op, kind: str) -> Value | None:
    access = memory_access(op)
    return access.memref if access and access.kind == kind and access.is_whole else None


def loaded(op: Op) -> Value | None:
    """The memory whose whole contents the op gives."""
    return _whole(op, "load")


def stored(op: Op) -> Value | None:
    """The memory whose whole contents become the op's first operand."""
    return _whole(op, "store")


def is_unordered(op: Op) -> bool:
    """Whether the ops inside may run in another order than that of the text."""
    return "unknown" in op.decl.traits or any(len(region.blocks) > 1 for region in op.regions)


class Variables:
    """The allocations that are only read and written whole, from inside nothing but ops that could carry them."""

    def __init__(self, module: Module) -> None:
        self.accesses: dict[Value, list[Op]] = {}
        """For each variable, its allocation and then its loads and stores."""
        self.assigned: dict[Op, set[Value]] = {}
        """The variables that are stored to inside each op."""
        self._inside(module.op, set())

    def _inside(self, op: Op, reachable: set[Value]) -> set[Value]:
        assigned = self.assigned[op] = set()
        if is_unordered(op):
            for inner in op.walk():
                self._disqualify(inner.operands)
            return assigned
        can_carry = region_flow(op).is_editable and not region_flow(op).own_results
        for block in op.blocks:
            assigned |= self._block(block, set(reachable) if can_carry else set())
        return assigned

    def _block(self, block: Block, reachable: set[Value]) -> set[Value]:
        assigned: set[Value] = set()
        for op in block.ops:
            if (variable := loaded(op) or stored(op)) and variable in reachable and variable in self.accesses:
                self.accesses[variable].append(op)
                self._disqualify([operand for operand in op.operands if operand is not variable])
                assigned.update([] if op.results else [variable])
                continue
            self._disqualify(op.operands)
            if op.decl in ALLOCATION and not op.operands:
                self.accesses[op.result] = [op]
                reachable.add(op.result)
            elif op.regions:
                assigned |= self._inside(op, reachable)
        return assigned

    def _disqualify(self, values: Sequence[Value]) -> None:
        for value in values:
            self.accesses.pop(value, None)


def live_at_edges(module: Module, accesses: Iterable[Sequence[Op]]) -> Callable[[Op], frozenset[Value]]:
    """Gives, for a loop or a branch, the variables that may be read after it or at the start of an iteration."""
    touches: dict[Step, Touches[Value]] = {}
    for allocation, *ops in accesses:
        reads, writes = Touches(reads={allocation.result}), Touches(writes={allocation.result})
        touches |= {allocation: writes, **{op: reads if op.results else writes for op in ops}}
    before = live(flow_of(module.op.regions[0], touches), touches).before

    def at_edges(op: Op) -> frozenset[Value]:
        starts = range(len(op.regions)) if "loop" in op.decl.traits else ()
        return before[Point(op, OUTSIDE)].union(*(before[Point(op, place)] for place in starts))

    return at_edges
