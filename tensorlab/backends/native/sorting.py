"""Code for `loop.sort`: a merge sort whose steps are bitonic networks on whole vectors, with no branch on the data.

A block of two vectors is sorted in registers. To merge two runs, a network merges a vector of each. The lower half is
final, and the upper half meets the next vector, from the run whose next element is the smaller.
"""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.analysis.processor import vector_bits
from tensorlab.backends.native import memory
from tensorlab.backends.native.context import Context, Routine
from tensorlab.backends.native.numbers import in_memory
from tensorlab.backends.native.values import evaluate
from tensorlab.backends.native.writer import Function, Register, constant, spell
from tensorlab.ir import Location, index
from tensorlab.loops import Buffer, as_expr

Rows = list[Register]
"""Some rows of the table, as a vector for each column."""

_REGISTERS = 4
"""How many make up the vectors of all columns. With fewer, each step would wait for the one before."""
_GAP = 16
"""After each column, since a merge looks at the element that follows a run."""


def sort(c: Context, columns: Sequence[Buffer], location: Location) -> None:
    """Runs go back and forth between two copies of the table, whose last block is filled with the greatest number."""
    f, type, (size,) = c.f, columns[0].element, c.places[columns[0]].shape
    element, bits, length = in_memory(type), 8 * type.dtype.itemsize, evaluate(c, size)
    for column in columns[1:]:
        differs = f.compare("ne", length, memory.count_of(c, column))
        c.fail_if(differs, "'loop.sort' needs columns of one length.", location)
    lanes = max(_REGISTERS >> (len(columns) - 1).bit_length(), 1) * vector_bits() // bits
    if size.number is not None:
        lanes = min(lanes, max(1 << (size.number - 1).bit_length() >> 1, 2))
    padded = f.binary("and", f.binary("add", length, 2 * lanes - 1), -2 * lanes)
    pitch = f.binary("add", padded, _GAP)
    width = c.bind(pitch, index) if pitch.number is None else as_expr(pitch.number)
    memory.declare(c, copies := Buffer("copies", type, (as_expr(2 * len(columns)), width)), location)
    starts = [f.offset(c.places[copies].pointer, element, f.binary("mul", pitch, n)) for n in range(len(columns) + 1)]

    for column, start in zip(columns, starts, strict=False):
        with f.counting(f.binary("sub", padded, 2 * lanes), padded) as at, f.when(f.compare("sge", at, 0)):
            f.do(f"store {constant((1 << bits - 1) - 1, element)}, {f.offset(start, element, at)}")
        memory.copy(c, c.places[column].pointer, start, column)
    with f.when(f.compare("sgt", padded, 0)):
        _call(f, _routine(f, element, len(columns), lanes), starts[0], starts[-1], padded, pitch, constant(0, "i1"))
    for column, start in zip(columns, starts, strict=False):
        memory.copy(c, start, c.places[column].pointer, column)


def _call(f: Function, name: str, *args: Register) -> None:
    f.do(f"call void {name}({', '.join(map(str, args))})")


def _routine(caller: Function, element: str, columns: int, lanes: int) -> str:
    """It sorts `count` rows of the copy `here`. They end up in the copy `there` if `moves`, and otherwise stay."""
    name = f"@sort.{columns}x{lanes}x{element}"
    header = f"internal void {name}(ptr %here, ptr %there, i64 %count, i64 %pitch, i1 %moves)"
    if any(each.header.startswith(header) for each in caller.unit.functions):
        return name
    f = Routine(caller.unit, header)
    here, there, moves = Register("%here", "ptr"), Register("%there", "ptr"), Register("%moves", "i1")
    count, pitch = Register("%count", "i64"), Register("%pitch", "i64")
    table = _Table(f, element, columns, lanes, pitch)
    source, target = f.select(moves, here, there), f.select(moves, there, here)
    with f.when(f.compare("eq", count, 2 * lanes)):
        runs = [2 << level for level in range(lanes.bit_length())]
        for at, rows in zip((0, lanes), _network(f, table.load(here, 0), table.load(here, lanes), runs), strict=True):
            table.store(rows, target, at)
    with f.when(f.compare("sgt", count, 2 * lanes)):
        half = f.binary("and", f.binary("lshr", count, 1), -2 * lanes)
        for start, size in (constant(0), half), (half, f.binary("sub", count, half)):
            places = [f.offset(copy, element, start) for copy in (here, there)]
            _call(f, name, *places, size, pitch, f.binary("xor", moves, 1))
        _merge(f, table, source, target, half, count)
    f.finish()
    return name


class _Table:
    """Loads and stores rows, in a copy whose columns are `pitch` elements apart."""

    def __init__(self, f: Function, element: str, columns: int, lanes: int, pitch: Register) -> None:
        self.f, self.element, self.columns, self.lanes, self.pitch = f, element, columns, lanes, pitch

    def _pointers(self, copy: Register, at: Register | int) -> list[Register]:
        f = self.f
        offsets = [f.binary("add", f.binary("mul", self.pitch, column), at) for column in range(self.columns)]
        return [f.offset(copy, self.element, offset) for offset in offsets]

    def load(self, copy: Register, at: Register | int, lanes: int | None = None) -> Rows:
        lanes = lanes or self.lanes
        type = spell(self.element, lanes)
        return [self.f.let(f"load {type}, {each}, align 4", self.element, lanes) for each in self._pointers(copy, at)]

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
        step = f.binary("mul", f.resize(is_left, "i64", signed=False), lanes)
        taken = f.binary(
            "add", right, f.binary("mul", f.resize(is_left, "i64", signed=False), f.binary("sub", left, right))
        )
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
