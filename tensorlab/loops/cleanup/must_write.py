"""The elements that a statement is sure to write, and which of them have been written when a later one runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import and_

from tensorlab.analysis.dataflow import Step, forward
from tensorlab.loops import Buffer, Declare, Expr, Facts, If, Load, Loop, Scope, Statement, Store, Whole, total
from tensorlab.loops.arithmetic import floordiv, mod, negation
from tensorlab.loops.building import nth_counter
from tensorlab.loops.dataflow import Bits, Block, Cursor, End, Head
from tensorlab.loops.rewriting import substitute

_MAX_COMPARED = 128
"""An access is compared with no more must-writes than this, which keeps a clean-up linear."""

_MAX_DEPTH = 12
"""Of the loops and guards of one must-write, since each takes part in every proof about it."""

Iteration = dict[Expr, Expr]
"""A value for each loop's variable."""


def spans(element: Load | Store, around: Iterable[Statement]) -> bool:
    """Whether loops among these statements take the element through its whole buffer."""
    loops = [each for each in around if isinstance(each, Loop) and (each.start.number, each.step.number) == (0, 1)]
    stops: dict[Expr, Expr] = {each.var: each.stop for each in loops}
    return all(stops.pop(at, None) is size for at, size in zip(element.indices, element.buffer.shape, strict=True))


@dataclass(eq=False)
class MustWrite:
    """The statement at `cursor` runs a store on every iteration of some loops, whenever some guards hold."""

    cursor: Cursor
    store: Store
    loops: tuple[Loop, ...] = ()
    guards: tuple[Expr, ...] = ()

    @cached_property
    def inputs(self) -> frozenset[Buffer]:
        """The buffers that decide which elements it writes."""
        bounds = [bound for loop in self.loops for bound in loop.expressions]
        return frozenset().union(*[expr.reads for expr in (*self.store.indices, *self.guards, *bounds)])

    @cached_property
    def fills(self) -> bool:
        """Whether it evidently writes all of its buffer."""
        if self.guards or not self.loops:
            return not self.guards and not self.store.indices
        return spans(self.store, self.loops) and all(x.var in self.store.indices or x.trip_count for x in self.loops)

    @cached_property
    def region(self) -> tuple[Expr, ...]:
        """Equal for two that write the same elements, but for the names of their loops' variables."""
        names: dict[Expr, Expr] = {loop.var: nth_counter(depth) for depth, loop in enumerate(self.loops)}
        bounds = [bound for loop in self.loops for bound in loop.expressions]
        return tuple([substitute(each, names) for each in (*self.store.indices, *bounds, *self.guards)])

    @property
    def writes_once(self) -> bool:
        """Whether each loop has a subscript to itself, so that no element is written twice."""
        counters = {loop.variable for loop in self.loops}
        terms = [[term for term in index.linear.terms if term.values & counters] for index in self.store.indices]
        return all([loop.var] in terms for loop in self.loops)

    def covers(self, access: Load | Whole, at: Cursor) -> bool:
        """Whether it surely writes what the statement `at` accesses of its buffer."""
        return self.fills or (isinstance(access, Load) and self.iteration_for(access, at.facts) is not None)

    def iteration_for(self, element: Load, facts: Callable[[], Facts]) -> Iteration | None:
        """One that surely writes this element of its buffer. Most answers need no facts."""
        iteration = self._guess(element.indices) if self.loops else {}
        pairs = zip(self.store.indices, element.indices, strict=True)
        gaps = [substitute(own, iteration) - other for own, other in pairs if iteration or own is not other]
        if any(gap.number for gap in gaps):
            return None
        nonnegative = [side for gap in gaps if gap.number is None for side in (gap, -gap)]
        for loop in self.loops:
            value, start, stop, step = (substitute(each, iteration) for each in (loop.var, *loop.expressions))
            nonnegative += [value - start, stop - value - 1, *([] if step.number == 1 else [-mod(value - start, step)])]
        guards = [substitute(each, iteration) for each in self.guards]
        is_sure = all(facts().proves(each) for each in nonnegative) and all(facts().implies(each) for each in guards)
        return iteration if is_sure else None

    def _guess(self, indices: Sequence[Expr]) -> Iteration:
        """Reads each subscript as a number whose digits are loop variables, as `32 * i + j` is."""
        found: Iteration = {}
        counters: set[Expr] = {loop.var for loop in self.loops}
        for own, other in zip(self.store.indices, indices, strict=True):
            digits = [(term, scale) for term, scale in own.linear.terms.items() if term in counters - found.keys()]
            rest = other - substitute(own - total(digits), found)
            for counter, scale in sorted(digits, key=lambda digit: -abs(digit[1])):
                found[counter] = floordiv(rest if scale > 0 else -rest, abs(scale))
                rest -= found[counter] * scale
        for loop in self.loops:
            found.setdefault(loop.var, substitute(loop.start, found))
        return found


def first_covering(writes: Iterable[MustWrite], access: Load | Whole, at: Cursor) -> MustWrite | None:
    """Nests often write one region again and again, and it is compared only once."""
    tried = set()
    for write in writes:
        if write.region not in tried and write.covers(access, at):
            return write
        tried.add(write.region)
    return None


class MustWrites:
    """A forward analysis: the must-writes into some buffers that precede each statement on every path.

    A set of them is an integer, with a bit for each. One is lost when something changes which elements it meant.
    """

    def __init__(self, block: Block, buffers: Container[Buffer]) -> None:
        self.block, self.buffers = block, buffers
        self.bits: Bits[MustWrite] = Bits()
        self.into: dict[Buffer, int] = defaultdict(int)
        self._numbered: list[MustWrite] = []
        self._of: dict[Cursor, list[MustWrite]] = {}
        self._lost_by_writing: dict[Buffer, int] = defaultdict(int)

    @cached_property
    def before(self) -> dict[Step, int]:
        return forward(self.block.flow, 0, self.transfer, and_).before

    def transfer(self, step: Step, writes: int) -> int:
        if isinstance(step, Head):  # What is left holds on every iteration, so the solver visits each statement once.
            return self.despite(step.cursor.statement, writes)
        if isinstance(step, End):
            return writes | self.bits.of(self.of(step.cursor))
        assert isinstance(step, Cursor)
        return writes if step.blocks else self.despite(step.statement, writes) | self.bits.of(self.of(step))

    def despite(self, statement: Statement, writes: int) -> int:
        for buffer in statement.writes:
            writes &= ~self._lost_by_writing[buffer]
        return writes

    def relies_on(self, write: MustWrite) -> frozenset[Buffer]:
        """The buffers that must not change for it to be kept."""
        return write.inputs

    def among(self, writes: int, buffer: Buffer) -> Iterator[MustWrite]:
        """Those into this buffer, the last in the text first."""
        writes &= self.into[buffer]
        for _ in range(min(writes.bit_count(), _MAX_COMPARED)):
            yield self._numbered[number := writes.bit_length() - 1]
            writes ^= 1 << number

    def writer(self, access: Load | Whole, at: Cursor) -> Cursor | None:
        """The nearest statement that has surely written what the statement `at` reads."""
        found = first_covering(self.among(self.before[at], access.buffer), access, at)
        return found.cursor if found else None

    def of(self, cursor: Cursor) -> list[MustWrite]:
        """What the statement is sure to write."""
        if cursor not in self._of:
            self._of[cursor] = [each for each in self.found(cursor) if cursor.statement.writes.isdisjoint(each.inputs)]
            for write in self._of[cursor]:
                self._numbered.append(write)
                self.into[write.store.buffer] |= (bit := self.bits[write])
                for buffer in self.relies_on(write):
                    self._lost_by_writing[buffer] |= bit
        return self._of[cursor]

    def found(self, cursor: Cursor) -> Iterator[MustWrite]:
        """From those of the statements inside it. `of` keeps those whose inputs the statement leaves alone."""
        sides = [self._leaving(block) for block in cursor.blocks]
        match statement := cursor.statement:
            case Store(buffer, reduction=None) if buffer in self.buffers:
                yield MustWrite(cursor, statement)
            case Loop():
                yield from (MustWrite(cursor, x.store, (statement, *x.loops), x.guards) for x in sides[0])
            case If(condition):
                for side, writes in enumerate(sides):
                    guard = negation(condition) if side and writes else condition
                    yield from (MustWrite(cursor, x.store, x.loops, (guard, *x.guards)) for x in writes)
                both = {_extent(each) for each in sides[1]} - {None}
                yield from (MustWrite(cursor, x.store, x.loops) for x in sides[0] if both and _extent(x) in both)
            case Scope():
                yield from (MustWrite(cursor, x.store, x.loops, x.guards) for x in sides[0])

    def _leaving(self, block: Block) -> list[MustWrite]:
        own = {each.statement.buffer for each in block.cursors if isinstance(each.statement, Declare)}
        writes = (write for cursor in block.cursors for write in self.of(cursor))
        return [x for x in writes if x.store.buffer not in own and len(x.loops) + len(x.guards) < _MAX_DEPTH]


def _extent(write: MustWrite) -> Buffer | Load | None:
    """What it writes, if that is a whole buffer or one element."""
    return write.store.buffer if write.fills else None if write.loops or write.guards else write.store.target
