"""Code for a loop marked `loop.vectorize`: iterations run side by side as lanes, and branches become masks.

LLVM's own vectoriser takes only innermost loops, and may decline. With it, a mark would not reliably change the code.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from tensorlab.analysis.processor import vector_bits
from tensorlab.backends.native.context import Context, facts_inside
from tensorlab.backends.native.reductions import (
    carries_a_value,
    finish_partials,
    reductions_in,
    start_partials,
    with_partials,
)
from tensorlab.backends.native.writer import Register, constant, vector
from tensorlab.dialects.loop.dialect import UNROLL
from tensorlab.ir import FloatType, IndexType, IntegerType
from tensorlab.loops import (
    Apply,
    Body,
    Buffer,
    Choice,
    Declare,
    Effect,
    Expr,
    If,
    Load,
    Loop,
    Statement,
    Store,
    While,
    declared_in,
    walk,
)
from tensorlab.loops.costs import cost_of_parts, is_math
from tensorlab.loops.statements import buffers_in, counters_in, elements_in, parts_in

Emit = Callable[[Context, Body], None]

_IN_FLIGHT = 4
"""How many vectors go side by side where each instruction must wait for the one before, as in a sum."""
_DEEP = range(50, 1000)
"""The costs of a body that is too long for the processor to overlap two iterations, and not too long to copy."""
_STRAIGHT = 8
"""A loop of no more vectors than this is written out, so that a local which it indexes can stay in registers."""
_SMALL_BODY = 40


def varying_locals(loop: Loop) -> frozenset[Buffer] | None:
    """The locals that differ between lanes, or `None` if the loop has something that lanes cannot do."""
    own, varying = declared_in(loop.body), set[Buffer]()

    def varies(expressions: Iterable[Expr]) -> bool:
        return any(loop.variable in expr.values or not varying.isdisjoint(expr.reads) for expr in expressions)

    def visit(statement: Statement, is_masked: bool) -> bool:
        differs = varies(statement.expressions)
        if isinstance(statement, Store | Effect) and (differs or is_masked):
            varying.update(statement.writes & own)
        if isinstance(statement, Loop | Declare | While) and differs:
            return False
        if isinstance(statement, Effect) and buffers_in(statement.args):
            return False
        is_masked |= isinstance(statement, If) and differs
        return all(visit(inner, is_masked) for body in statement.bodies for inner in body)

    while not carries_a_value(loop):
        before = len(varying)
        if not all(visit(statement, False) for statement in loop.body):
            break
        if len(varying) == before:
            return frozenset(varying)
    return None


def is_elementwise(loop: Loop) -> bool:
    """Whether lanes plainly give the very results of the loop in order, with no mark to say so.

    Each iteration has its own element of whatever is written, but for reductions of integers.
    """
    if not all(isinstance(each, Store | Declare | If) for each in walk(loop.body)):
        return False
    exact = {each for each in reductions_in(loop) if isinstance(each.element, IntegerType | IndexType)}
    written = loop.writes - declared_in(loop.body) - exact
    elements = {(each.buffer, each.indices) for each in elements_in(loop.body) if each.buffer in written}

    def is_own(indices: tuple[Expr, ...]) -> bool:
        lines = [each.along(loop.var) for each in indices]
        return any(scale for scale, _ in lines) and all(loop.is_invariant(rest) for _, rest in lines)

    is_apart = len(elements) == len(written) and all(is_own(indices) for _, indices in elements)
    return is_apart and not any(map(is_math, parts_in(loop.body)))


def _lanes_for(loop: Loop) -> int:
    """As many as fill a register with the widest element that the loop stores, or the widest float that it reads.

    They have 32 bits or more, unless all that the loop computes is narrower.
    """
    types = [each.element for each in loop.writes if each.shape or isinstance(each.element, FloatType)]
    types += [each.element for each in loop.reads if isinstance(each.element, FloatType)]
    lanes = vector_bits() // max([min(32, _widest_value(loop)), *(8 * type.dtype.itemsize for type in types)])
    return lanes if loop.trip_count is None else min(lanes, 1 << max(loop.trip_count - 1, 1).bit_length())


def _widest_value(loop: Loop) -> int:
    """In bits. The counter is such a value only where it is more than a plain subscript."""
    parts = [part for part in parts_in(loop.body) if not loop.is_invariant(part)]
    return max([8, *(8 * part.type.dtype.itemsize for part in _operands(parts))])


def _operands(parts: Iterable[Expr]) -> Iterator[Expr]:
    for part in parts:
        if isinstance(part, Load | Apply | Choice):
            yield from (part,) if isinstance(part, Load) else (part, *(each for each in part.parts if each.values))


def _has_long_chains(loop: Loop) -> bool:
    """The polynomial of a function such as `exp` is one."""
    parts = [part for part in parts_in(loop.body) if not loop.is_invariant(part)]
    is_straight = all(UNROLL in each.marks for each in walk(loop.body) if isinstance(each, Loop))
    return is_straight and any(map(is_math, parts)) and cost_of_parts(parts) in _DEEP


def _updates_rows(loop: Loop) -> bool:
    """A masked store would reach into the next row, and the first load from that row would have to wait for it."""
    stores = [each for each in walk(loop.body) if isinstance(each, Store) and len(each.indices) > 1]
    return any(each.reduction or each.buffer in loop.reads for each in stores)


def vectorize(c: Context, loop: Loop, varying: frozenset[Buffer], first: Register, count: Register, emit: Emit) -> None:
    """Whole vectors, and then the remaining iterations: under a mask, or in ever shorter vectors."""
    f, lanes, step, trip_count = c.f, _lanes_for(loop), loop.step.number or 1, count.number
    loop, partials = with_partials(c, loop)
    body, uniform = loop.body, declared_in(loop.body) - varying
    is_small = len(parts_in(body)) <= _SMALL_BODY and not counters_in(body)

    def stretch(lanes: int, start: Register, stop: Register, is_masked: bool) -> None:
        outer = replace(c.nested(), lanes=lanes, varying=varying.union(partials), uniform=uniform)
        start_partials(outer, partials)
        known = None if start.number is None or stop.number is None else range(start.number, stop.number, lanes)
        if known is not None and (len(known) == 1 or (is_small and len(known) <= _STRAIGHT)):
            for iteration in known:
                group(outer, constant(iteration), is_masked)
        else:
            with f.counting(start, stop, lanes, loop.variable.name) as at:
                group(outer, at, is_masked)
        finish_partials(outer, partials)

    def group(outer: Context, iteration: Register, is_masked: bool) -> None:
        inner, start = outer.nested(), f.binary("add", first, f.binary("mul", iteration, step))
        inner.facts, inner.ramp, inner.depth = facts_inside(c.facts, loop), (loop.var, start, step), c.depth + 1
        inner.known[loop.var] = f.binary("add", start, vector(range(0, inner.lanes * step, step)))
        if is_masked:
            left = f.resize(f.intrinsic("smin", f.binary("sub", count, iteration), inner.lanes), "i32")
            inner.mask = f.compare("slt", vector(range(inner.lanes), "i32"), left)
        emit(inner, body)

    is_long = bool(partials) and is_small and (trip_count is None or trip_count >= 2 * _IN_FLIGHT * lanes)
    is_deep = _has_long_chains(loop) and (trip_count is None or trip_count >= _IN_FLIGHT * lanes)
    width = lanes * _IN_FLIGHT if is_long or is_deep else lanes
    whole = f.binary("and", count, -width)
    if whole.number != 0:
        with f.when(f.compare("sgt", whole, 0)):
            stretch(width, constant(0), whole, is_masked=False)
    if trip_count is not None and whole.number is not None and is_small and not partials and _updates_rows(loop):
        done = whole.number
        while (left := trip_count - done) > 1:
            part = 1 << min(left, lanes).bit_length() - 1
            stretch(part, constant(done), constant(done := done + part), is_masked=False)
        if left:
            last = replace(c.nested(), facts=facts_inside(c.facts, loop), depth=c.depth + 1)
            last.known[loop.var] = f.binary("add", first, done * step)
            emit(last, body)
    elif trip_count is None or trip_count % width:
        with f.when(f.compare("slt", whole, count)):
            stretch(lanes, whole, count, is_masked=trip_count is None or trip_count % lanes > 0)
