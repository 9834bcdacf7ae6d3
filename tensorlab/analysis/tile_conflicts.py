"""When the storage of each tile holds something that is still needed, and so which two may not share bytes.

Storage is written many times, which sets it apart from the values of `liveness.py`: each write starts a new life.
"""

from __future__ import annotations

from collections.abc import Iterable

from tensorlab.analysis.control_flow import flow_of
from tensorlab.analysis.dataflow import Step, Touches, live
from tensorlab.dialects.tile.producers import is_producer, overwritable
from tensorlab.ir import Op, Value, use_counts
from tensorlab.ir.region_flow import REGION_FLOW

ALLOC, COPY, MEMORY, STORE = "tile.alloc", "tile.copy", "tile.memory", "tile.store"

Live = frozenset[Value]


def is_access(op: Op) -> bool:
    return is_producer(op) or op.name == STORE


class Conflicts:
    """The liveness of one function's `tile.alloc`s."""

    def __init__(self, function: Op) -> None:
        ops = list(function.walk())
        self.allocs = {op.result: op for op in ops if op.name == ALLOC}
        self.escaped = self._among(value for op in ops if not is_access(op) for value in op.operands)
        """Those that are also reached under another name, and so count as live throughout."""
        self.accesses = [op for op in ops if is_access(op) and self._among(op.operands)]
        self.occupied: dict[Op, Live] = {}
        """For each access, the storage that it touches or that is live across it."""
        self.of: dict[Value, set[Value]] = {value: set() for value in self.allocs}
        """For each tile's storage, the others that must lie elsewhere."""
        unordered = [op for op in ops if op.regions and op.decl not in REGION_FLOW]
        touches: dict[Step, Touches[Value]] = {op: Touches(writes={value}) for value, op in self.allocs.items()}
        touches |= {op: self._touches(op) for op in self.accesses}
        touches |= {op: Touches(self._among(use_counts([op]))) for op in unordered}
        for op, after in live(flow_of(function.regions[0], touches), touches).after.items():
            if isinstance(op, Op) and op.name != ALLOC:
                (self._note_unordered if op.regions else self._note_access)(op, touches[op], after)
        self._separate(self.escaped, self.allocs)

    def _among(self, values: Iterable[Value]) -> Live:
        return frozenset(value for value in values if value in self.allocs)

    def _separate(self, some: Iterable[Value], others: Iterable[Value]) -> None:
        for value in some:
            for other in others:
                if other is not value:
                    self.of[value].add(other)
                    self.of[other].add(value)

    def _touches(self, access: Op) -> Touches[Value]:
        targets = access["into"] if is_producer(access) else ()
        return Touches(self._among(access.operands[: len(access.operands) - len(targets)]), self._among(targets))

    def _note_access(self, op: Op, touched: Touches[Value], after: Live) -> None:
        read, written = touched
        self.occupied[op] = after.union(read, written, self.escaped)
        # After a copy both hold the same, so they may be one, unless a later write to either says otherwise.
        self._separate(written, after - read if op.name == COPY else after)
        self._separate(written, read - overwritable(op) if written else ())

    def _note_unordered(self, op: Op, touched: Touches[Value], after: Live) -> None:
        """Where the order of the ops is not known, all that they touch is live together."""
        self.occupied.update(dict.fromkeys(filter(is_access, op.walk()), after.union(touched.reads, self.escaped)))
        self._separate(touched.reads, after | touched.reads)
