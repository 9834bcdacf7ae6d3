"""Replacing a load by what was stored there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Iterator
from functools import partial
from operator import and_

from tensorlab.analysis.dataflow import Step, forward
from tensorlab.loops import Body, Buffer, Choice, Expr, Load, Loop, Statement, Store, While, walk
from tensorlab.loops.arithmetic import known
from tensorlab.loops.cleanup.bodies import changed_by, pinned
from tensorlab.loops.cleanup.must_write import MustWrite, MustWrites
from tensorlab.loops.cleanup.steps import Steps
from tensorlab.loops.dataflow import Block, Cursor, rebuilt
from tensorlab.loops.expressions import MAX_DEPTH
from tensorlab.loops.reductions import combined
from tensorlab.loops.rewriting import substitute, with_expressions, with_parts
from tensorlab.loops.statements import writes_of

Pays = Callable[[MustWrite, Load, Cursor], bool]
"""Whether what a must-write stored is worth computing again, for a load in a later statement."""


def forwarded(body: Body, steps: Steps, buffers: Container[Buffer], pays: Pays) -> Body:
    """Forwards the stores into these buffers. The stores stay, for `remove_dead_stores` to find."""
    return Forwarding(Block(body), buffers, pays, steps).run()


def forward_stores(body: Body, steps: Steps) -> Body:
    """Forwards what costs nothing: a constant, or a value that is read only once."""
    reads = Counter(dict.fromkeys(pinned(body), 2))
    reads.update(each.buffer for cursor in Block(body).walk() for each in cursor.reads)
    read_once = {each for each, count in reads.items() if count == 1 and each.is_local and not each.space}

    def pays(write: MustWrite, load: Load, at: Cursor) -> bool:
        if known(value := write.store.value) is not None:
            return True
        is_movable = load.buffer in read_once and value.depth < MAX_DEPTH and write.writes_once
        return is_movable and not is_repeated(load, at, write.cursor.depth)

    return forwarded(body, steps, writes_of(body), pays)


def is_repeated(load: Load, at: Cursor, depth: int) -> bool:
    """Whether several iterations of the loops below this depth read one element."""
    terms = {term for index in load.indices for term in index.linear.terms}
    loops = [each.statement for each in at.around[depth:] if isinstance(each.statement, Loop | While)]
    is_once = all(isinstance(x, Loop) and (x.var in terms or x.trip_count == 1) for x in loops)
    return isinstance(at.statement, While) or not is_once


class Forwarding(MustWrites):
    """Keeps a must-write only while its elements hold what its value would give if computed again.

    It changes the statement at each cursor as it gets there, so that a value is passed on with its own loads replaced.
    """

    def __init__(self, block: Block, buffers: Container[Buffer], pays: Pays, steps: Steps) -> None:
        self.pays, self.steps = pays, steps
        super().__init__(block, buffers)

    def run(self) -> Body:
        forward(self.block.flow, 0, self.transfer, and_)
        return rebuilt(self.block.cursors, lambda _, statement: (statement,))

    def transfer(self, step: Step, writes: int) -> int:
        if isinstance(step, Cursor) and not step.is_in_scope:
            is_loop = isinstance(step.statement, Loop)  # Its body must not change what its bounds read.
            step.statement = self.changed(step, self.despite(step.statement, writes) if is_loop else writes)
        return super().transfer(step, writes)

    def relies_on(self, write: MustWrite) -> frozenset[Buffer]:
        return write.inputs | write.store.value.reads | {write.store.buffer}

    def found(self, cursor: Cursor) -> Iterator[MustWrite]:
        """Not if the statement writes the buffer in another place too, or changes what the value reads."""
        if writes := list(super().found(cursor)):
            changed = changed_by((cursor.statement,))
            writers = Counter(buffer for each in walk([cursor.statement]) if not each.bodies for buffer in each.writes)
            yield from (x for x in writes if writers[x.store.buffer] == 1 and changed.isdisjoint(x.store.value.reads))

    def despite(self, statement: Statement, writes: int) -> int:
        """A store spares the other elements of its buffer."""
        kept = super().despite(statement, writes)
        if not isinstance(statement, Store):
            return kept
        for each in self.among(writes, statement.buffer):
            is_apart = any((a - b).number for a, b in zip(each.store.indices, statement.indices, strict=True))
            if is_apart and not each.loops and statement.buffer not in each.inputs | each.store.value.reads:
                kept |= self.bits[each]
        return kept

    def changed(self, at: Cursor, writes: int) -> Statement:
        if not writes:
            return at.statement
        new = with_expressions(at.statement, partial(self._within, at, writes, {}))
        if not (isinstance(new, Store) and new.reduction and new.buffer.is_variable):
            return new
        if (old := self._load(at, writes, new.target)) is new.target:
            return new
        return new.replace(value=combined(new.reduction, old, new.value), reduction=None, atomic=False)

    def _within(self, at: Cursor, writes: int, done: dict[Expr, Expr], expr: Expr) -> Expr:
        """The test of a choice may be all that keeps a load among the elements that were written."""
        if expr not in done:
            if isinstance(expr, Choice) and expr.reads and not (test := expr.condition).reads:
                sides = (True, expr.then), (False, expr.otherwise)
                parts = [test, *(self._within(at.given(test, holds), writes, {}, side) for holds, side in sides)]
            else:
                parts = [self._within(at, writes, done, part) for part in expr.parts]
            done[expr] = self._load(at, writes, with_parts(expr, tuple(parts)))
        return done[expr]

    def _load(self, at: Cursor, writes: int, load: Expr) -> Expr:
        if isinstance(load, Load):
            for write in self.among(writes, load.buffer):
                rule = "forward-value" if known(write.store.value) is None else "forward-constant"
                if (value := self.value_of(write, load, at)) is not None and self.steps.take(rule):
                    return value
        return load

    def value_of(self, write: MustWrite, load: Load, at: Cursor) -> Expr | None:
        """What the must-write left in the element, if that is known and worth computing here."""
        iteration = write.iteration_for(load, at.facts) if self.pays(write, load, at) else None
        if iteration is None:
            return None
        return substitute(write.store.value, iteration) if iteration else write.store.value
