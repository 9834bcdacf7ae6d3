"""Code that makes locals, and that fills, copies and reduces into buffers."""

from __future__ import annotations

import math
from dataclasses import replace

from tensorlab.backends.native.context import Context, Place
from tensorlab.backends.native.numbers import in_memory, pack, unpack
from tensorlab.backends.native.values import Element, evaluate, load, store
from tensorlab.backends.native.writer import Register, constant, spell
from tensorlab.ir import Location, RunError, Type, index
from tensorlab.ir.limits import MAX_ALLOCATION_BYTES
from tensorlab.loops import Buffer, Expr
from tensorlab.loops.reductions import combined, identity

STACK_BYTES, ROUTINE_STACK_BYTES = 16 << 10, 64 << 10
"""The most that one array, and all of a routine's, take from the stack. XLA's threads may have small ones."""

TOO_LARGE = f"this allocates more than the limit of {MAX_ALLOCATION_BYTES >> 30} GiB."


def place_at(c: Context, pointer: Register, shape: tuple[Expr, ...], lanes: int = 1) -> Place:
    """Each buffer gets a type of its own in LLVM's alias analysis, which then knows that no two overlap."""
    unit = c.f.unit
    root = unit.metadata('!"buffers"')
    kind = unit.metadata(f'!"{unit.unique("buffer")}", {root}')
    return Place(pointer, shape, f", !tbaa {unit.metadata(f'{kind}, {kind}, i64 0')}", lanes)


def static_bytes(buffer: Buffer) -> int | None:
    sizes = [size.number for size in buffer.shape if size.number is not None and size.number >= 0]
    return math.prod(sizes) * buffer.element.dtype.itemsize if len(sizes) == len(buffer.shape) else None


def require_small(buffer: Buffer, location: Location) -> None:
    """An empty axis counts as one element: XLA ends the process if the product of the others overflows."""
    sizes = [size.number or 1 for size in buffer.shape]
    if math.prod(sizes) * buffer.element.dtype.itemsize > MAX_ALLOCATION_BYTES:
        raise RunError(TOO_LARGE, location)


def declare(c: Context, buffer: Buffer, location: Location) -> None:
    """A heap local keeps its block from one iteration of a loop to the next, and a small one is on the stack."""
    f, element, lanes = c.f, in_memory(buffer.element), c.lanes if buffer in c.varying else 1
    size = static_bytes(buffer)
    if size is not None and (size * lanes <= min(STACK_BYTES, ROUTINE_STACK_BYTES - f.stack_bytes) or not buffer.shape):
        f.stack_bytes += size * lanes if buffer.shape else 0
        type = f"[{size * lanes} x i8]" if buffer.shape else spell(element, lanes)
        # Zeroed, since LLVM may drop the bounds check on a subscript that it knows to be undefined.
        pointer = f.slot(type, buffer.name, zeroed=True, align=64 if buffer.shape else 8)
        c.places[buffer] = place_at(c, pointer, buffer.shape, lanes)
        return
    if size is not None and size * lanes <= MAX_ALLOCATION_BYTES:
        shape, total = buffer.shape, constant(size * lanes)
    else:
        shape, total = _measured(c, buffer, lanes, location)
    f.holders.append(holder := f.slot("ptr", "holder", zeroed=True))
    pointer = f.call("tensorlab_reserve", "ptr", holder, total)
    f.give_up_if(f.compare("eq", pointer, Register("null", "ptr")), "there is no memory for {} bytes.", location, total)
    c.places[buffer] = place_at(c, pointer, shape, lanes)._replace(holder=holder)


def _measured(c: Context, buffer: Buffer, lanes: int, location: Location) -> tuple[tuple[Expr, ...], Register]:
    """The shape as it is now, and the number of bytes, once those are checked."""
    f, shape, total = c.f, [], constant(buffer.element.dtype.itemsize * lanes)
    for extent in buffer.shape:
        x = evaluate(c, extent)
        shape.append(extent if extent.number is not None else c.bind(x, index))
        c.fail_if(f.compare("slt", x, 0), "this allocates the negative size {}.", location, x)
        # Multiplied as floats, which cannot wrap around, and are exact up to far beyond the limit.
        product = f.binary("fmul", f.cast("uitofp", total, "double"), f.cast("uitofp", x, "double"))
        total = f.cast("fptoui", f.intrinsic("minnum", product, 2.0 * MAX_ALLOCATION_BYTES), "i64")
    c.fail_if(f.compare("ugt", total, MAX_ALLOCATION_BYTES), TOO_LARGE, location)
    return tuple(shape), total


def count_of(c: Context, buffer: Buffer) -> Register:
    count = constant(1)
    for size in c.places[buffer].shape:
        count = c.f.binary("mul", count, evaluate(c, size))
    return count


def copy(c: Context, source: Register, target: Register, like: Buffer) -> None:
    size = c.f.binary("mul", count_of(c, like), like.element.dtype.itemsize)
    c.f.call("llvm.memmove.p0.p0.i64", "void", target, source, size, constant(0, "i1"))


def flat(c: Context, buffer: Buffer, place: Place, position: Register) -> Element:
    return Element(buffer, place, c.f.offset(place.pointer, in_memory(buffer.element), position), 1, True)


def fill(c: Context, buffer: Buffer, *pattern: Register) -> None:
    with c.f.counting(0, count_of(c, buffer), len(pattern)) as at:
        for number, x in enumerate(pattern):
            store(c, flat(c, buffer, c.places[buffer], c.f.binary("add", at, number)), x)


def combine(c: Context, kind: str, type: Type, element: Register, value: Register) -> Register:
    scratch = replace(c, known={})
    return evaluate(scratch, combined(kind, scratch.bind(element, type), scratch.bind(value, type)))


def across_lanes(c: Context, kind: str, type: Type, x: Register) -> Register:
    """The reduction of a vector's active lanes, by halves."""
    x = c.f.select(c.mask, x, evaluate(c, identity(kind, type))) if c.mask else x
    while x.lanes > 1:
        x = combine(c, kind, type, *c.f.halves(x))
    return x


def reduce(c: Context, at: Element, kind: str, x: Register) -> None:
    f, type = c.f, at.buffer.element
    if at.lanes == 1 and x.lanes > 1:
        x = across_lanes(c, kind, type, x)
    if at.lanes > 1 and (at.place.atomic or not at.is_distinct):
        with f.counting(0, at.lanes, hint="lane") as lane, f.when(f.lane(c.mask or constant(1, "i1"), lane)):
            is_row = at.pointer.lanes == 1
            pointer = f.offset(at.pointer, in_memory(type), lane) if is_row else f.lane(at.pointer, lane)
            reduce(replace(c.nested(), mask=None), at._replace(pointer=pointer, lanes=1), kind, f.lane(x, lane))
    elif at.place.atomic:
        _reduce_atomically(c, at, kind, x)
    else:
        store(c, at, combine(c, kind, type, load(c, at), x))


def _reduce_atomically(c: Context, at: Element, kind: str, x: Register) -> None:
    f, type = c.f, at.buffer.element
    bits, align = f"i{8 * type.dtype.itemsize}", f"align {type.dtype.itemsize}"
    with f.repeating("retry") as done:
        old = f.let(f"load atomic {bits}, {at.pointer} monotonic, {align}", bits)
        new = combine(c, kind, type, unpack(f, f.cast("bitcast", old, in_memory(type)), type), x)
        new = f.cast("bitcast", pack(f, new, type), bits)
        pair = f.let(f"cmpxchg {at.pointer}, {old}, {new} monotonic monotonic, {align}", f"{{ {bits}, i1 }}")
        f.leave_unless(f.binary("xor", f.let(f"extractvalue {pair}, 1", "i1"), 1), done)
