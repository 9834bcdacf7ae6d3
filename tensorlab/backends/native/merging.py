"""A merge sort of integers whose steps are bitonic networks on whole vectors, with no branch on the data.

A block of two vectors is sorted in registers. To merge two runs, a network merges a vector of each. The lower half is
final, and the upper half meets the next vector, from the run whose next element is the smaller. The runs go back and
forth between two copies of the table.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tensorlab.backends.native.context import Routine
from tensorlab.backends.native.writer import Function, Register, constant, spell

Rows = list[Register]
"""Some rows of the table, as a vector for each column."""

GAP = 16
"""The elements after each column, since a merge looks at the one that follows a run."""


class Layout(NamedTuple):
    element: str
    columns: int
    lanes: int


class Job(NamedTuple):
    """To sort whole blocks of the copy `here`, whose columns are `pitch` elements apart."""

    here: Register
    there: Register
    rows: Register
    pitch: Register
    moves: Register
    """Whether the rows are to end up in the other copy. Its halves are then sorted in place, and otherwise there."""
    has_halves: Register
    """Whether those are sorted already."""

    def part(self, f: Function, element: str, start: Register, count: Register) -> Job:
        here, there = (f.offset(copy, element, start) for copy in (self.here, self.there))
        return self._replace(here=here, there=there, rows=count)


_PARAMETERS = Job(*map(Register, (f"%{name}" for name in Job._fields), ["ptr", "ptr", "i64", "i64", "i1", "i1"]))


def merge_sort(f: Function, layout: Layout, job: Job) -> None:
    """Calls the routine for this layout, which a unit has once."""
    name = f"@sort.{layout.columns}x{layout.lanes}x{layout.element}"
    header = f"internal void {name}({', '.join(map(str, _PARAMETERS))})"
    if not any(each.header.startswith(header) for each in f.unit.functions):
        _define(Routine(f.unit, header), layout, _PARAMETERS)
    f.do(f"call void {name}({', '.join(map(str, job))})")


def _define(f: Routine, layout: Layout, job: Job) -> None:
    table, lanes = _Table(f, layout, job.pitch), layout.lanes
    source, target = f.select(job.moves, job.here, job.there), f.select(job.moves, job.there, job.here)
    with f.when(f.compare("eq", job.rows, 2 * lanes)):
        runs = [2 << level for level in range(lanes.bit_length())]
        low, high = _network(f, table.load(job.here, 0), table.load(job.here, lanes), runs)
        table.store(low, target, 0)
        table.store(high, target, lanes)
    with f.when(f.compare("sgt", job.rows, 2 * lanes)):
        half = f.binary("and", f.binary("lshr", job.rows, 1), -2 * lanes)
        with f.when(f.binary("xor", job.has_halves, 1)):
            inner = job._replace(moves=f.binary("xor", job.moves, 1))
            for start, count in (constant(0), half), (half, f.binary("sub", job.rows, half)):
                merge_sort(f, layout, inner.part(f, layout.element, start, count))
        _merge(f, table, source, target, half, job.rows)
    f.finish()


class _Table:
    """Loads and stores rows."""

    def __init__(self, f: Function, layout: Layout, pitch: Register) -> None:
        self.f, (self.element, self.columns, self.lanes), self.pitch = f, layout, pitch

    def _pointers(self, copy: Register, at: Register | int) -> list[Register]:
        f = self.f
        offsets = [f.binary("add", f.binary("mul", self.pitch, column), at) for column in range(self.columns)]
        return [f.offset(copy, self.element, offset) for offset in offsets]

    def load(self, copy: Register, at: Register | int, lanes: int | None = None) -> Rows:
        lanes = lanes or self.lanes
        type = spell(self.element, lanes)
        return [self.f.let(f"load {type}, {each}, align 4", self.element, lanes) for each in self._pointers(copy, at)]

    def prefetch(self, copy: Register, at: Register) -> None:
        """A load waits for the choice of a run, so the processor cannot start it early by itself."""
        hints = [constant(each, "i32") for each in (0, 3, 1)]  # Data, to be read, into the nearest cache.
        for pointer in self._pointers(copy, at):
            for line in range(0, self.lanes * int(self.element[1:]) // 8, 64):
                self.f.call("llvm.prefetch.p0", "void", self.f.offset(pointer, "i8", line), *hints)

    def store(self, rows: Rows, copy: Register, at: Register | int) -> None:
        for x, pointer in zip(rows, self._pointers(copy, at), strict=True):
            self.f.do(f"store {x}, {pointer}, align 4")


def _merge(f: Function, table: _Table, source: Register, target: Register, half: Register, count: Register) -> None:
    lanes, lefts, rights = table.lanes, f.slot("i64"), f.slot("i64")
    waiting = [f.slot(spell(table.element, lanes)) for _ in range(table.columns)]

    def keep(left: Register, right: Register, rows: Rows) -> None:
        for x, slot in zip([left, right, *rows], [lefts, rights, *waiting], strict=True):
            f.store(x, slot)

    def kept() -> Rows:
        return [f.load(slot, table.element, lanes) for slot in waiting]

    keep(constant(lanes), half, table.load(source, 0))
    with f.counting(0, last := f.binary("sub", count, lanes), lanes) as at:
        left, right = f.load(lefts, "i64"), f.load(rights, "i64")
        is_lower = f.freeze(_precedes(f, table.load(source, left, 1), table.load(source, right, 1)))
        is_left = f.binary("or", f.compare("eq", right, count), f.binary("and", f.compare("ne", left, half), is_lower))
        mask = f.resize(is_left, "i64")  # LLVM might make a branch of a select.
        taken = f.binary("xor", right, f.binary("and", mask, f.binary("xor", left, right)))
        step = f.binary("and", mask, lanes)
        table.prefetch(source, f.binary("add", taken, 2 * lanes))
        low, high = _network(f, kept(), table.load(source, taken), [2 * lanes])
        table.store(low, target, at)
        keep(f.binary("add", left, step), f.binary("sub", f.binary("add", right, lanes), step), high)
    table.store(kept(), target, last)


def _precedes(f: Function, a: Rows, b: Rows) -> Register:
    is_less = f.compare("slt", a[0], b[0])
    return f.select(f.compare("eq", a[0], b[0]), _precedes(f, a[1:], b[1:]), is_less) if a[1:] else is_less


def _network(f: Function, low: Rows, high: Rows, runs: Sequence[int]) -> tuple[Rows, Rows]:
    """For each length in turn, merges sorted runs of half that length. A wire holds one row of the two vectors."""
    lanes = low[0].lanes
    wires = range(2 * lanes)
    lane_of = [*wires]

    def picked(some: Sequence[int]) -> Rows:
        return [f.shuffled(a, b, [lane_of[wire] for wire in some]) for a, b in zip(low, high, strict=True)]

    for run in runs:
        half = run // 2
        lane_of = [lane_of[wire ^ half - 1 if wire & half else wire] for wire in wires]  # Each run rises, then falls.
        for distance in (half >> n for n in range(half.bit_length())):
            firsts, seconds = ([wire for wire in wires if wire & distance == side] for side in (0, distance))
            a, b = picked(firsts), picked(seconds)
            is_ordered = _precedes(f, a, b)
            low, high = ([f.select(is_ordered, *pair) for pair in zip(x, y, strict=True)] for x, y in ((a, b), (b, a)))
            lane_of = [*map([*firsts, *seconds].index, wires)]
    return picked(wires[:lanes]), picked(wires[lanes:])
