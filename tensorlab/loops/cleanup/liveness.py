"""Which statements are needed: a backward analysis of the reads that are still to come.

A read counts only if its own statement is needed, so locals that feed nothing but each other are dead too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Set
from typing import NamedTuple

from tensorlab.analysis.dataflow import START, Step, backward
from tensorlab.loops import Buffer, Declare, Effect, If, Loop, Scope, Store, While
from tensorlab.loops.cleanup.must_write import MustWrites, first_covering
from tensorlab.loops.dataflow import Bits, Block, Cursor, End, Head
from tensorlab.loops.statements import writes_of


class Live(NamedTuple):
    """What is still to come. The first two are sets of bits."""

    reads: int
    """Each is of a buffer, and reaches back to the statement that surely wrote what it reads, if one is known."""
    overwritten: int
    """The must-writes that come before any read of their buffers."""
    depth: int
    """Of the innermost body around that has a needed statement further on."""

    def join(self, other: Live) -> Live:
        return Live(self.reads | other.reads, self.overwritten & other.overwritten, max(self.depth, other.depth))


class Liveness:
    """`outputs` are read after the block, and every effect counts.

    For a slice, an `Effect` or a `While` is needed only for what it writes, and an assertion only if a needed statement
    follows it in its body. Gradients take many slices, so those tell no elements apart, which would take proofs.
    """

    def __init__(self, block: Block, outputs: Set[Buffer], *, is_slice: bool = False) -> None:
        self.is_slice, self.written = is_slice, writes_of(each.statement for each in block.cursors)
        self.writes = MustWrites(block, self.written)
        for cursor in block.cursors:  # Numbers them in the order of the text.
            self.writes.of(cursor)
        self.named = set(outputs)
        """The buffers that needed statements use."""
        self._needed: dict[Cursor, Live] = {}
        """What each needed statement adds to the state."""
        self._bits: Bits[tuple[Buffer | None, Cursor | None]] = Bits()
        self._reads_of: dict[Buffer | None, int] = defaultdict(int)
        self._reaching: dict[Cursor | None, int] = defaultdict(int)
        end = Live(sum(self._read(each, None) for each in outputs), 0, -1)
        self._first = backward(block.flow, end, self._transfer, Live.join).before[START]

    @property
    def inputs(self) -> frozenset[Buffer]:
        """The buffers that are live before the block."""
        return frozenset(x for x in self.named if x not in self.written or self._first.reads & self._reads_of[x])

    def needs(self, cursor: Cursor) -> bool:
        statement = cursor.statement
        return cursor in self._needed or (isinstance(statement, Declare) and statement.buffer in self.named)

    def _transfer(self, step: Step, live: Live) -> Live:
        if isinstance(step, Head):
            return Live(live.reads, live.overwritten, min(live.depth, step.cursor.depth))
        if isinstance(step, End):
            return self._at_end(step.cursor, live)
        assert isinstance(step, Cursor)
        if step not in self._needed and self._is_needed(step, live):
            self._need(step)
        if isinstance(statement := step.statement, Declare):
            live = Live(live.reads & ~self._reads_of[statement.buffer], *live[1:])
        else:
            reads, overwritten, depth = live if step.blocks else self._at_end(step, live)
            live = Live(reads & ~self._reaching[step], overwritten, min(depth, step.depth))
        return live.join(self._needed[step]) if step in self._needed else live

    def _at_end(self, cursor: Cursor, live: Live) -> Live:
        """No later read of a buffer that the statement fills reaches back beyond it."""
        reads, overwritten, depth = live
        for write in (writes := self.writes.of(cursor)):
            if reads & self._reads_of[buffer := write.store.buffer] and write.fills:
                reads = reads & ~self._reads_of[buffer] | self._read(buffer, cursor)
        if not self.is_slice:
            overwritten = self.writes.despite(cursor.statement, overwritten) | self.writes.bits.of(writes)
        return Live(reads, overwritten, min(depth, cursor.depth))

    def _is_needed(self, cursor: Cursor, live: Live) -> bool:
        """For its own sake. A `for` loop or a branch is needed only for what is inside it."""
        statement = cursor.statement
        if not self.is_slice and (isinstance(statement, Effect | While | Scope) or cursor.is_in_scope):
            return True
        if isinstance(statement, Effect) and statement.guarantee:
            return live.depth >= cursor.depth
        if isinstance(statement, Loop | If | Scope):
            return False
        if not any(live.reads & self._reads_of[buffer] for buffer in statement.writes):
            return False
        if not isinstance(statement, Store) or not live.overwritten:
            return True
        later = self.writes.among(self.writes.despite(statement, live.overwritten), statement.buffer)
        return not first_covering((x for x in later if x.cursor not in cursor.around), statement.target, cursor)

    def _need(self, cursor: Cursor) -> Live:
        """It needs what it reads, the statement around it, and the sizes of the buffers that it uses."""
        if cursor in self._needed:
            return self._needed[cursor]
        reads, kept = 0, -1
        if cursor.around and self._need(outer := cursor.around[-1]).reads:
            reads = self._read(None, outer)  # A new bit makes the solver go back to that statement.
        named = set() if cursor.blocks else set(cursor.statement.writes)
        is_exact = not self.is_slice or self._updates_what_is_filled(cursor)
        for access in cursor.reads if is_exact else cursor.operands:
            named.add(buffer := access.buffer)
            writer = self.writes.writer(access, cursor) if is_exact and buffer in self.written else None
            reads |= self._read(buffer, writer)
            if not self.is_slice:  # To what precedes a statement, it is no read if that has written the element itself.
                spared = [each for host in (writer.around if writer else ()) for each in self.writes.of(host)]
                kept &= ~self.writes.into[buffer] | self.writes.bits.of(spared)
        for source in [source for buffer in named for size in buffer.shape for source in size.reads]:
            named.add(source)
            reads |= self._read(source, None)
        self.named |= named
        self._needed[cursor] = Live(reads, kept, cursor.depth + isinstance(cursor.statement, While))
        return self._needed[cursor]

    def _updates_what_is_filled(self, cursor: Cursor) -> bool:
        """Such a reduction may come before its element is filled, and must not find it undefined.

        The target of any other needs no read of its own: whatever needs the reduction also needs what came before it.
        """
        if not (isinstance(store := cursor.statement, Store) and store.reduction):
            return False
        return any(x.store.buffer is store.buffer and x.fills for host in cursor.around for x in self.writes.of(host))

    def _read(self, buffer: Buffer | None, writer: Cursor | None) -> int:
        """A buffer that nothing writes needs no bit."""
        bit = self._bits[buffer, writer] if buffer is None or buffer in self.written else 0
        self._reads_of[buffer] |= bit
        self._reaching[writer] |= bit
        return bit
