"""When the storage of each tile holds something that is still needed, and so which two may not share bytes.

Storage is written many times, which sets it apart from the values of `liveness.py`: each write starts a new life.
"""

from __future__ import annotations

from collections.abc import Iterable

from tensorlab.analysis.carries import WHILE
from tensorlab.dialects.tile.producers import is_producer, overwritable
from tensorlab.ir import Block, Op, Value

ALLOC, COPY, MEMORY, STORE = "tile.alloc", "tile.copy", "tile.memory", "tile.store"

_REPEATING = ("scf.for", "affine.for")
_CHOOSING = ("scf.if", "scf.index_switch", "affine.if", "flow.section", "flow.ordered")

Live = frozenset[Value]


def is_access(op: Op) -> bool:
    return is_producer(op) or op.name == STORE


class Conflicts:
    """The liveness of one function's `tile.alloc`s, worked out backwards from its end."""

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
        self._exposed: dict[Block, Live] = {}
        if len(function.regions[0].blocks) == 1:
            self._block(function.body, frozenset(), note=True)
        else:
            self._opaque(function, frozenset(), note=True)
        self._separate(self.escaped, self.allocs)

    def _among(self, values: Iterable[Value]) -> Live:
        return frozenset(value for value in values if value in self.allocs)

    def _separate(self, some: Iterable[Value], others: Iterable[Value]) -> None:
        for value in some:
            for other in others:
                if other is not value:
                    self.of[value].add(other)
                    self.of[other].add(value)

    # Each of these takes what is live after, and gives what is live before. With `note`, it records what it finds.

    def _block(self, block: Block, live: Live, note: bool) -> Live:
        for op in reversed(block.ops):
            if op.regions:
                live = self._nested(op, live, note)
            elif is_access(op):
                live = self._access(op, live, note)
            elif op.name == ALLOC:
                live -= {op.result}
        return live

    def _access(self, op: Op, live: Live, note: bool) -> Live:
        targets = op["into"] if is_producer(op) else ()
        written, read = self._among(targets), self._among(op.operands[: len(op.operands) - len(targets)])
        if note and (written or read):
            self.occupied[op] = live | read | written | self.escaped
            # After a copy both hold the same, so they may be one, unless a later write to either says otherwise.
            self._separate(written, live - read if op.name == COPY else live)
            self._separate(written, read - overwritable(op) if written else ())
        return (live - written) | read

    def _nested(self, op: Op, live: Live, note: bool) -> Live:
        blocks = [block for region in op.regions for block in region.blocks]
        if op.name in _CHOOSING:
            skipped = live if len(blocks) < len(op.regions) else frozenset()
            return skipped.union(*(self._block(block, live, note) for block in blocks))
        if op.name in _REPEATING:
            around = live | self._needed_by(op.body)
            if note:
                self._block(op.body, around, note)
            return around
        if op.name == WHILE:
            before, after = blocks
            # What passes through both regions unwritten is live already, so one turn around the loop is enough.
            entering = self._block(before, live | self._needed_by(after), note=False)
            if note:
                self._block(before, live | self._block(after, entering, note), note)
            return entering
        return self._opaque(op, live, note)

    def _needed_by(self, block: Block) -> Live:
        """What the block may read before it has written it."""
        if block not in self._exposed:
            self._exposed[block] = self._block(block, frozenset(), note=False)
        return self._exposed[block]

    def _opaque(self, op: Op, live: Live, note: bool) -> Live:
        """Where the order of the ops is not known, all that they touch is live together."""
        accesses = [inner for inner in op.walk() if is_access(inner) and self._among(inner.operands)]
        touched = self._among(value for access in accesses for value in access.operands)
        if note:
            self.occupied.update(dict.fromkeys(accesses, live | touched | self.escaped))
            self._separate(touched, live | touched)
        return live | touched
