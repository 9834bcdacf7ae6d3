"""Code for expressions, and for reading and writing elements. In a vectorised loop, each is a scalar or a vector."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from tensorlab.backends.native.context import TRUE, Context, Place
from tensorlab.backends.native.numbers import in_memory, in_register, literal, pack, unpack
from tensorlab.backends.native.operations import Site, compute
from tensorlab.backends.native.writer import Register, constant, spell, vector
from tensorlab.ir import Location, Op, UnsupportedError
from tensorlab.loops import Apply, Buffer, Choice, Expr, Load, Number, Sum, as_expr
from tensorlab.loops.arithmetic import compare, is_speculatable, known, times, unwrapped
from tensorlab.loops.costs import MAX_STRIDE
from tensorlab.loops.memrefs import may_leave_view
from tensorlab.loops.statements import op_of


def evaluate(c: Context, expr: Expr) -> Register:
    if expr not in c.known:
        c.known[expr] = _evaluate(c, expr)
    return c.known[expr]


def _evaluate(c: Context, expr: Expr) -> Register:
    match expr:
        case Sum():
            return _sum(c, expr)
        case Number() if (number := known(expr)) is not None:
            return literal(number, expr.type)
        case Load():
            return load(c, locate(c, expr.buffer, expr.indices, "reads", expr.location))
        case Choice():
            return _choice(c, expr)
        case Apply() if (index := c.subscript(expr)) is not expr:
            return evaluate(c, index)
        case Apply(args=[a, b]) if expr.name == "arith.floordivsi" and (b.number or 0) > 0 and c.is_natural(a):
            return c.f.binary("udiv", evaluate(c, a), evaluate(c, b))
        case Apply():
            return run(c, op_of(expr), expr.args)
    raise UnsupportedError(f"the native backend cannot compute with values of type {expr.type}.")


def run(c: Context, op: Op, args: tuple[Expr, ...], result: int = 0) -> Register:
    def fail_if(condition: Register, message: str) -> None:
        c.fail_if(condition, f"'{op.name}' {message}", op.location)

    try:
        in_register(op.results[result].type)
        return compute(c.f, Site(op, fail_if), [evaluate(c, arg) for arg in args], result)
    except UnsupportedError as error:
        raise error.at(op.location) from None


def _sum(c: Context, expr: Sum) -> Register:
    """Scalars are added first, so that they are spread only once."""
    total = constant(expr.constant)
    for x, scale in sorted(((evaluate(c, term), scale) for term, scale in expr.terms), key=lambda pair: pair[0].lanes):
        x = x if scale == 1 else c.f.binary("mul", x, scale)
        total = x if total.number == 0 else c.f.binary("add", total, x)
    return total


def _choice(c: Context, expr: Choice) -> Register:
    f, holds = c.f, evaluate(c, expr.condition)
    if all(part in c.known or is_speculatable(part) for part in (expr.then, expr.otherwise)):
        return f.select(holds, evaluate(c, expr.then), evaluate(c, expr.otherwise))
    element, lanes = in_register(expr.type), c.lanes if varies(c, expr) else 1
    slot = f.slot(spell(element, lanes), zeroed=True)
    with c.where(holds, expr.condition) as inner:
        f.store(f.spread(evaluate(inner, expr.then), lanes), slot)
    with c.where(f.binary("xor", holds, 1), expr.condition, False) as inner:
        otherwise = f.spread(evaluate(inner, expr.otherwise), lanes)
        f.store(f.select(holds, f.load(slot, element, lanes), otherwise) if holds.lanes > 1 else otherwise, slot)
    return f.load(slot, element, lanes)


def varies(c: Context, expr: Expr) -> bool:
    """Whether it may differ between the lanes of the vectorised loop around."""
    return c.ramp is not None and not (expr.values.isdisjoint(c.ramp[0].values) and expr.reads.isdisjoint(c.varying))


class Element(NamedTuple):
    """One element for all lanes, or `lanes` elements in a row, or, if the pointer is a vector, one for each lane."""

    buffer: Buffer
    place: Place
    pointer: Register
    lanes: int
    is_distinct: bool
    """Whether no two lanes can have the same element."""
    stride: int | None = None
    """From one lane's element to the next's, if that is a constant."""


def check_bounds(c: Context, buffer: Buffer, axis: int, index: Expr, verb: str, location: Location) -> None:
    if c.is_within(index, buffer.shape[axis]):
        return
    x, size = evaluate(c, index), evaluate(c, c.places[buffer].shape[axis])
    written = evaluate(c, unwrapped(index))
    message = f"this {verb} index {{}} on axis {axis} of {buffer.title}, out of bounds of the size {{}}."
    if may_leave_view(index):
        c.fail_if(c.f.compare("uge", x, size), f"this {verb} out of bounds of a view of {buffer.title}.", location)
    c.fail_if(c.f.compare("uge", x, size), message, location, written, size)
    c.known[compare("ult", index, buffer.shape[axis])] = TRUE


def locate(c: Context, buffer: Buffer, indices: tuple[Expr, ...], verb: str, location: Location) -> Element:
    """Checks each subscript that is not proved to be in bounds."""
    f, place, element, position = c.f, c.places[buffer], in_memory(buffer.element), as_expr(0)
    for axis, index in enumerate(indices):
        check_bounds(c, buffer, axis, index := c.subscript(index), verb, location)
        position = (times(position, place.shape[axis]) if axis else position) + index
    if not varies(c, position):
        pointer = f.offset(place.pointer, element, evaluate(c, position * place.lanes)) if indices else place.pointer
        return Element(buffer, place, pointer, place.lanes, place.lanes > 1)
    assert c.ramp
    variable, first, step = c.ramp
    scale, rest = position.along(variable)
    is_linear = not varies(c, rest)
    if is_linear and scale * step == 1 and place.lanes == 1:
        start = f.binary("add", evaluate(c, rest), first)
        return Element(buffer, place, f.offset(place.pointer, element, start), c.lanes, True)
    offsets = f.spread(evaluate(c, position * place.lanes), c.lanes)
    if place.lanes > 1:
        offsets = f.binary("add", offsets, vector(range(c.lanes)))
    pointers = f.offset(place.pointer, element, offsets)
    stride = scale * step if is_linear and place.lanes == 1 else None
    return Element(buffer, place, pointers, c.lanes, is_linear or place.lanes > 1, stride)


def _masked(c: Context, verb: str, at: Element, x: Register | None = None) -> Register:
    """One of LLVM's intrinsics that touch only the memory of the active lanes."""
    zeros = c.f.spread(constant(0, in_memory(at.buffer.element)), at.lanes)
    name, mask = f"llvm.masked.{verb}.{zeros.suffix}.{at.pointer.suffix}", c.mask or c.f.spread(TRUE, at.lanes)
    if x is None:
        return c.f.call(name, zeros.element, at.pointer, mask, zeros, lanes=at.lanes, metadata=at.place.tag)
    return c.f.call(name, "void", x, at.pointer, mask, metadata=at.place.tag)


def load(c: Context, at: Element) -> Register:
    type = at.buffer.element
    if at.stride and abs(at.stride) <= MAX_STRIDE and not c.mask:
        x = _picked(c, at, at.stride)
    elif at.stride == 2 and c.mask and type.dtype.itemsize >= 4:
        x = _every_other(c, at, c.mask)
    elif at.pointer.lanes > 1:  # An idle lane reads the first element, which is quicker than a branch for each lane.
        pointers = c.f.select(c.mask, at.pointer, at.place.pointer) if c.mask else at.pointer
        x = _masked(replace(c, mask=None), "gather", at._replace(pointer=pointers))
    elif c.mask and at.lanes > at.place.lanes:
        x = _masked(c, "load", at)
    else:
        x = _row(c, at, at.pointer, at.lanes)
    return unpack(c.f, x, type)


def _row(c: Context, at: Element, pointer: Register, lanes: int) -> Register:
    element, size = in_memory(at.buffer.element), at.buffer.element.dtype.itemsize
    instruction = f"load {spell(element, lanes)}, {pointer}, align {size}{at.place.tag}"
    return c.f.let(instruction, element, lanes, at.buffer.name)


def _picked(c: Context, at: Element, stride: int) -> Register:
    """Two rows, which may overlap, hold everything from the lowest element to the highest. That beats a gather."""
    f, span = c.f, abs(stride) * (at.lanes - 1) + 1
    width, lowest = 1 << span.bit_length() - 1, f.lane(at.pointer, 0 if stride > 0 else at.lanes - 1)
    low, high = (_row(c, at, f.offset(lowest, in_memory(at.buffer.element), n), width) for n in (0, span - width))
    places = [n if n < width else n - span + 2 * width for n in range(0, span, abs(stride))]
    return f.shuffled(low, high, places if stride > 0 else places[::-1])


def _every_other(c: Context, at: Element, mask: Register) -> Register:
    """From a row of twice the length, with gaps in its mask."""
    f, places = c.f, [n for lane in range(at.lanes) for n in (lane, at.lanes)]
    gaps = replace(c, mask=f.shuffled(mask, f.spread(constant(0, "i1"), at.lanes), places))
    row = _masked(gaps, "load", at._replace(pointer=f.lane(at.pointer, 0), lanes=len(places)))
    return f.shuffled(row, row, range(0, row.lanes, 2))


def store(c: Context, at: Element, x: Register) -> None:
    f, type = c.f, at.buffer.element
    if x.lanes > at.lanes:  # The lanes write one element, in order.
        at = at._replace(pointer=f.spread(at.pointer, x.lanes), lanes=x.lanes)
    x = f.spread(x, at.lanes)
    if at.stride == -1 and not c.mask:
        row = at._replace(pointer=f.lane(at.pointer, at.lanes - 1), stride=None)
        store(c, row, f.shuffled(x, x, range(at.lanes)[::-1]))
    elif at.pointer.lanes > 1:
        _masked(c, "scatter", at, pack(f, x, type))
    elif c.mask and at.lanes > at.place.lanes:
        _masked(c, "store", at, pack(f, x, type))
    else:
        x = f.select(c.mask, x, load(c, at)) if c.mask and at.lanes > 1 else x
        f.do(f"store {pack(f, x, type)}, {at.pointer}, align {type.dtype.itemsize}{at.place.tag}")
