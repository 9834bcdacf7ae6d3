"""Code for `loop.sort`: the columns are copied as integers, filled up to whole blocks, sorted and copied back."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from tensorlab.analysis.processor import vector_bits
from tensorlab.backends.native import memory, threads
from tensorlab.backends.native.context import Context, Routine
from tensorlab.backends.native.merging import GAP, Job, Layout, merge_sort
from tensorlab.backends.native.numbers import in_memory
from tensorlab.backends.native.values import evaluate, load, store
from tensorlab.backends.native.writer import Function, Register, constant
from tensorlab.ir import FloatType, IntegerType, Location, index
from tensorlab.loops import Buffer, as_expr

_LONG, _LEVELS = 1 << 14, 3
"""A table of so many rows is cut in half so many times, for the threads."""
_NO = constant(0, "i1")


def sort(c: Context, columns: Sequence[Buffer], location: Location) -> None:
    f, type, (size,) = c.f, columns[0].element, c.places[columns[0]].shape
    bits, length = 8 * type.dtype.itemsize, evaluate(c, size)
    for column in columns[1:]:
        differs = f.compare("ne", length, memory.count_of(c, column))
        c.fail_if(differs, "'loop.sort' needs columns of one length.", location)
    # A network's two vectors fill half the registers. With fewer, each step would wait for the one before.
    registers = 8 if vector_bits() == 512 else 4
    lanes = max(registers >> (len(columns) - 1).bit_length(), 1) * vector_bits() // bits
    if size.number is not None:
        lanes = min(lanes, max(1 << (size.number - 1).bit_length() >> 1, 2))
    layout, is_shared = Layout(f"i{bits}", len(columns), lanes), not c.is_threaded and (size.number or _LONG) >= _LONG

    unit = constant(2 * lanes)
    if is_shared:
        unit = f.select(f.compare("sge", length, _LONG), 2 * lanes << _LEVELS, unit)
    count = f.binary("and", f.binary("add", length, f.binary("sub", unit, 1)), f.binary("sub", 0, unit))
    pitch = f.binary("add", count, GAP)
    shape = as_expr(2 * len(columns)), c.bind(pitch, index) if pitch.number is None else as_expr(pitch.number)
    memory.declare(c, copies := Buffer("copies", IntegerType(bits), shape), location)
    first = c.places[copies].pointer
    *starts, spare = (f.offset(first, layout.element, f.binary("mul", pitch, n)) for n in range(len(columns) + 1))

    with ExitStack() as copying:
        for column, start in zip(columns, starts, strict=True):
            copying.enter_context((_as_keys if isinstance(type, FloatType) else _copied)(c, column, start))
            with f.counting(length, count) as at:
                _put(f, constant((1 << bits - 1) - 1, layout.element), start, at)
        (_sort_on_threads if is_shared else merge_sort)(f, layout, Job(first, spare, count, pitch, _NO, _NO))


def _sort_on_threads(f: Routine, layout: Layout, job: Job) -> None:
    """The threads sort the smallest pieces, and then merge them level by level."""

    def sort_piece(task: Routine, number: Register, *values: Register) -> None:
        each = Job(*values)
        merge_sort(task, layout, each.part(task, layout.element, task.binary("mul", number, each.rows), each.rows))

    is_long = f.compare("sge", job.rows, _LONG)
    with f.when(is_long), f.counting(0, _LEVELS, hint="round") as round:
        level = f.binary("sub", _LEVELS, round)
        count, moves = f.binary("lshr", job.rows, level), f.resize(level, "i1")
        pieces = job._replace(rows=count, moves=moves, has_halves=f.compare("sgt", round, 0))
        threads.spread(f, f.binary("shl", 1, level), pieces, sort_piece)
    merge_sort(f, layout, job._replace(has_halves=is_long))


def _put(f: Function, x: Register, start: Register, at: Register) -> None:
    f.do(f"store {x}, {f.offset(start, x.element, at)}")


@contextmanager
def _copied(c: Context, column: Buffer, keys: Register) -> Iterator[None]:
    memory.copy(c, c.places[column].pointer, keys, column)
    yield
    memory.copy(c, keys, c.places[column].pointer, column)


# Floats.


def _in_order(f: Function, bits: Register) -> Register:
    """From the bits of a float to a signed integer in the floats' order, and back. Negative ones count down."""
    return f.binary("xor", bits, f.binary("lshr", f.binary("ashr", bits, bits.bits - 1), 1))


def _key(f: Function, x: Register) -> Register:
    return _in_order(f, f.cast("bitcast", x, f"i{x.bits}"))


def _canonical(f: Function, x: Register) -> Register:
    """Both zeros are equal, and so are all NaNs, which come last."""
    return f.select(f.compare("uno", x, x), math.nan, f.select(f.compare("oeq", x, 0), 0, x))


def _element(c: Context, column: Buffer, at: Register) -> Register:
    return load(c, memory.flat(c, column, c.places[column], at))


def _count(f: Function, slot: Register, holds: Register) -> None:
    f.store(f.binary("add", f.load(slot, "i64"), f.resize(holds, "i64", signed=False)), slot)


@contextmanager
def _as_keys(c: Context, column: Buffer, keys: Register) -> Iterator[None]:
    """Copies floats in before, and out afterwards. Zeros and NaNs are then put back as they came, and in that order."""
    f, length, type = c.f, memory.count_of(c, column), column.element
    zeros, nans, lost = slots = [f.slot("i64") for _ in range(3)]
    for slot in slots:
        f.store(constant(0), slot)
    with f.counting(0, length) as at:
        x = _element(c, column, at)
        _put(f, key := _key(f, _canonical(f, x)), keys, at)
        _count(f, zeros, f.compare("olt", x, 0))
        _count(f, nans, f.compare("ord", x, x))
        _count(f, lost, f.compare("ne", key, _key(f, x)))
    yield
    with f.when(f.compare("ne", f.load(lost, "i64"), 0)), f.counting(0, length, is_cold=True) as at:
        x = _element(c, column, at)
        for place, belongs in (zeros, f.compare("oeq", x, 0)), (nans, f.compare("uno", x, x)):
            with f.when(belongs):  # The bound holds even if another thread of the user's has changed the column.
                _put(f, _key(f, x), keys, f.intrinsic("umin", f.load(place, "i64"), length))
                _count(f, place, belongs)
    with f.counting(0, length) as at:
        bits = _in_order(f, f.let(f"load {key.element}, {f.offset(keys, key.element, at)}", key.element))
        store(c, memory.flat(c, column, c.places[column], at), f.cast("bitcast", bits, in_memory(type)))
