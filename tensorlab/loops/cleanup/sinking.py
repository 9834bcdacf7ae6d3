"""Moving the declaration of a local into the innermost loop or branch that needs it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from tensorlab.loops import Body, Buffer, Declare, If, Load, Loop, Statement, Store, declared_in
from tensorlab.loops.cleanup.must_write import MustWrites, spans
from tensorlab.loops.cleanup.steps import Steps
from tensorlab.loops.dataflow import Block, Cursor, rebuilt


class Sharing:
    """Which statements use each of some buffers, and whether a loop passes values through it."""

    def __init__(self, block: Block, buffers: frozenset[Buffer]) -> None:
        self.writes = MustWrites(block, buffers)
        self.users: dict[Buffer, list[Cursor]] = defaultdict(list)
        for cursor in block.walk():
            statement = cursor.statement
            changed = statement.no_deps if isinstance(statement, Loop) else () if cursor.blocks else statement.writes
            for buffer in buffers.intersection([*changed, *(each.buffer for each in cursor.operands)]):
                self.users[buffer].append(cursor)

    def is_private(self, buffer: Buffer, loop: Cursor) -> bool:
        """Whether each iteration reads only the elements that it has written itself."""
        reads = ((each, user) for user in self.users[buffer] if loop in user.around for each in user.reads)
        writers = (self.writes.writer(access, user) for access, user in reads if access.buffer is buffer)
        return all(writer and loop in writer.around for writer in writers)


def sink_buffers(body: Body, steps: Steps, *, only_filled: bool = False, by_rows: bool = False) -> Body:
    """Each iteration then has a local of its own, which no longer ties the iterations together.

    With `only_filled`, an array stays outside a loop whose iterations each use just a part of it. With `by_rows`,
    it enters one whose iterations each keep to a row, even if they are not seen to write all that they read.
    """
    sharing = Sharing(block := Block(body), declared_in(body))
    moved: set[Cursor] = set()
    arrivals: dict[Cursor, list[Statement]] = defaultdict(list)
    for cursor in block.walk():
        if isinstance(declare := cursor.statement, Declare) and not declare.reads and not cursor.is_in_scope:
            home = _home(declare.buffer, cursor.block, sharing, only_filled, by_rows)
            if home is not cursor.block and steps.take("sink-buffer"):
                moved.add(cursor)
                arrivals[home.cursors[0]].append(declare)
    if not moved:
        return body
    return rebuilt(block.cursors, lambda cursor, new: [*arrivals[cursor], *([] if cursor in moved else [new])])


def _home(buffer: Buffer, block: Block, sharing: Sharing, only_filled: bool, by_rows: bool) -> Block:
    """The innermost body that can declare a local of this block."""
    users = [each for each in sharing.users[buffer] if _block_at(each, len(block.around)) is block]
    while len(inner := {_block_at(each, len(block.around) + 1) for each in users}) == 1 and (home := inner.pop()):
        host = home.around[-1]
        if isinstance(host.statement, Loop):
            if only_filled and not _is_filled(buffer, users, host):
                break
            if not (sharing.is_private(buffer, host) or (by_rows and _has_own_row(buffer, users, host.statement))):
                break
        elif not isinstance(host.statement, If):
            break
        block = home
    return block


def _block_at(cursor: Cursor, depth: int) -> Block | None:
    """The body at this depth that the statement is in."""
    return cursor.around[depth].block if depth < cursor.depth else cursor.block if depth == cursor.depth else None


def _has_own_row(buffer: Buffer, users: Sequence[Cursor], loop: Loop) -> bool:
    """Whether the loop's variable is one subscript of all accesses."""
    stores = [each.statement.target for each in users if isinstance(each.statement, Store)]
    accesses = [each for each in (*stores, *(x for user in users for x in user.operands)) if each.buffer is buffer]
    axes = range(len(buffer.shape))
    return any(all(isinstance(each, Load) and each.indices[axis] is loop.var for each in accesses) for axis in axes)


def _is_filled(buffer: Buffer, users: Sequence[Cursor], loop: Cursor) -> bool:
    stores = ((each.statement, each.around[loop.depth + 1 :]) for each in users)
    return any(
        isinstance(store, Store) and store.buffer is buffer and spans(store, (x.statement for x in around))
        for store, around in stores
    )
