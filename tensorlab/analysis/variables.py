"""Which allocations are only variables, and where something may still read their contents."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set

from tensorlab.dialects.flow.exits import BREAK, CONTINUE, RETURN, SCOPE, TARGETS
from tensorlab.dialects.loop.slices import is_whole
from tensorlab.ir import Block, Module, Op, Value

LOOPS = ("affine.for", "flow.for", "flow.loop", "scf.for", "scf.while")
"""These carry their last operands to the last arguments of their blocks, and on to their last results."""

BRANCHES = (
    *("affine.if", "flow.if", "flow.scope", "flow.section", "scf.execute_region", "scf.if", "scf.index_switch"),
    *("loop.custom_grad", "loop.backward"),
)
"""These run one of their regions, and give what it yields."""


def _variable(op: Op, element_ops: tuple[str, ...], slice_op: str) -> Value | None:
    if op.name in element_ops:
        return op["memref"] if not op["memref"].type.dims else None
    return op["memref"] if op.name == slice_op and op["memref"].type.dims and is_whole(op) else None


def loaded(op: Op) -> Value | None:
    """The memory whose whole contents the op gives."""
    return _variable(op, ("memref.load", "affine.load"), "loop.read_slice")


def stored(op: Op) -> Value | None:
    """The memory whose whole contents become the op's first operand."""
    return _variable(op, ("memref.store", "affine.store"), "loop.write_slice")


def is_unordered(op: Op) -> bool:
    """Whether the ops inside may run in another order than that of the text."""
    return "unknown" in op.decl.traits or any(len(region.blocks) > 1 for region in op.regions)


def leads_to(terminator: Op, around: Sequence[Op]) -> Op:
    """The op that gets a terminator's operands, among those around it."""
    return next(op for op in reversed(around) if op.name in TARGETS.get(terminator.name, (op.name,)))


class Variables:
    """The allocations that are only read and written whole, from inside nothing but the loops and branches above."""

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
        for block in (block for region in op.regions for block in region.blocks):
            assigned |= self._block(block, set(reachable) if op.name in LOOPS + BRANCHES else set())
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
            if op.name in ("memref.alloca", "memref.alloc") and not op.operands:
                self.accesses[op.result] = [op]
                reachable.add(op.result)
            elif op.regions:
                assigned |= self._inside(op, reachable)
        return assigned

    def _disqualify(self, values: Sequence[Value]) -> None:
        for value in values:
            self.accesses.pop(value, None)


class Liveness:
    """`needed[op]` are the variables that may be read, as they stand, after an op or at the start of its next trip."""

    def __init__(self, module: Module, variables: Set[Value]) -> None:
        self.variables = variables
        self.needed: dict[Op, Set[Value]] = {}
        self._exposed: dict[Op, Set[Value]] = {}
        self._before(module.op, set(), {})

    def _block(self, block: Block, after: Set[Value], exits: Mapping[str, Set[Value]]) -> Set[Value]:
        live = set(exits.get(block.terminator.name, after) if block.ops else after)
        for op in reversed(block.ops):
            if op.regions:
                live = set(self._before(op, live.copy(), exits))
            elif (variable := loaded(op)) and variable in self.variables:
                live.add(variable)
            else:
                live.difference_update([variable] if (variable := stored(op)) else op.results)
        return live

    def _any_region(self, op: Op, after: Set[Value], exits: Mapping[str, Set[Value]]) -> Set[Value]:
        starts = [self._block(region.entry, after, exits) if region.blocks else after for region in op.regions]
        return set().union(*starts)

    def _before(self, op: Op, after: Set[Value], exits: Mapping[str, Set[Value]]) -> Set[Value]:
        if op.name in LOOPS:
            # What a trip reads before it writes is kept, or nests would take exponential time.
            if op not in self._exposed:
                self._exposed[op] = self._any_region(op, set(), {})
            head = after | self._exposed[op] | (exits.get(RETURN, set()) if op.name in TARGETS[BREAK] else set())
            self._any_region(op, head, {**exits, BREAK: head, CONTINUE: head})
            self.needed[op] = head
            return head
        self.needed[op] = after
        before = self._any_region(op, after, {**exits, RETURN: after} if op.name == SCOPE else exits)
        return before if op.name in BRANCHES else before | after
