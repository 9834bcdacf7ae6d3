"""Code for a loop marked `loop.parallel`: a routine that each thread runs, claiming iterations until none are left.

If the iterations reduce into something together, threads claim fixed blocks of them. Each block leaves its partial
results in a row of a table, and the rows are merged in order. So a sum does not depend on which thread ran what.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from tensorlab.analysis.processor import thread_count
from tensorlab.backends.native import memory, reductions
from tensorlab.backends.native.context import RUN, TRUE, Context, Place, Routine
from tensorlab.backends.native.values import evaluate, load, store
from tensorlab.backends.native.writer import Register, constant
from tensorlab.ir import index
from tensorlab.loops import Buffer, Expr, Loop, Size, Store, Var, as_expr, walk
from tensorlab.loops.costs import element_count
from tensorlab.loops.reductions import identity
from tensorlab.loops.work import most_statements

Iterations = Callable[[Context, Loop, Register, Register], None]
"""Writes code for some of a loop's iterations, given the variable's first value and how many there are."""

PARTIAL_BYTES = 16 << 20
"""The largest buffer of which each block gets a copy to reduce into. Others are updated atomically."""
_BLOCKS_PER_THREAD, _MOST_THREADS = 16, 64
_CACHED_ELEMENTS = 1 << 17
"""Tables get more than a row for each thread only while they stay as small as this."""
_WORK_PER_ELEMENT = 64
"""The statements beside which it costs little to fill and to merge an element of a table."""
_LINE = 64
"""The bytes of a cache line, which the rows of arrays do not share."""


def parallelize(c: Context, loop: Loop, first: Register, count: Register, iterations: Iterations) -> None:
    f, (task, address) = c.f, _task(c.f)
    inner = Context(task, c.facts, depth=c.depth, copies=c.copies, is_threaded=True, is_in_parts=c.is_in_parts)

    loop, partials = reductions.with_partials(c, loop)
    reductions.start_partials(c, partials)
    updates = [each for each in walk(loop.body) if isinstance(each, Store) and each.reduction]
    shared = [buffer for buffer in c.places if any(each.buffer is buffer for each in updates)]
    contended = [
        each
        for each in shared
        if each in partials or (each not in loop.no_deps and reductions.may_collide(c.facts, loop, each))
    ]
    kinds = {
        each: kind for each, kind in reductions.reductions_in(loop).items() if each in contended and _is_small(each)
    }
    blocks = _block_count(c, loop, kinds)
    tables = {buffer: _table(c, loop, buffer, blocks) for buffer in kinds}
    length = f.ceildiv(count, constant(blocks)) if kinds else constant(1)
    claims = f.ceildiv(count, length) if kinds else count

    bounds = [c.bind(first, loop.var.type), c.bind(count, index), c.bind(length, index)]
    captured = _capture(c, inner, loop, bounds, [*tables.values()])
    for buffer in contended + [each.buffer for each in updates if each.atomic and each.buffer in shared]:
        inner.places[buffer] = inner.places[buffer]._replace(atomic=True)
    start, total, each_block = (evaluate(inner, bound) for bound in bounds)

    def run(here: Context, begin: Register, end: Register) -> None:
        value = task.binary("add", start, task.binary("mul", begin, evaluate(here, loop.step)))
        iterations(here.nested(), loop, value, task.binary("sub", end, begin))

    def run_block(block: Register) -> None:
        here, begin = inner.nested(), task.binary("mul", block, each_block)
        for buffer, table in tables.items():
            if buffer.shape:
                here.places[buffer] = _row(here, buffer, table, block)
            else:  # It stays in a register.
                memory.declare(here, buffer, loop.location)
            memory.fill(here, buffer, evaluate(here, identity(kinds[buffer], buffer.element)))
        run(here, begin, task.intrinsic("smin", task.binary("add", begin, each_block), total))
        for buffer, table in tables.items():
            if not buffer.shape:
                place = _row(here, buffer, table, block)
                store(here, memory.flat(here, buffer, place, constant(0)), evaluate(here, buffer[()]))

    with _claiming(task) as (begin, end):
        if kinds:
            with task.counting(begin, end, hint="block") as block:
                run_block(block)
        else:
            run(inner, begin, end)
    task.finish()

    f.service("parallel", "void", address, captured, claims)
    f.failures += task.failures
    f.leave_unless(f.compare("eq", f.service("failed", "i64"), 0), "%exit")
    for buffer, table in tables.items():
        _merge(c.nested(), buffer, kinds[buffer], table, claims)
    c.forget(loop.writes)
    reductions.finish_partials(c, partials)


def spread(f: Routine, count: Register, values: Sequence[Register], job: Callable[..., None]) -> None:
    """Runs the code of `job(routine, number, *values)` for each number below the count. That code cannot fail."""
    (task, address), captured = _task(f), f.slot(f"[{len(values)} x i64]", "captured")
    brought = [_brought(f, task, captured, at, x) for at, x in enumerate(values)]
    with _claiming(task) as span, task.counting(*span) as number:
        job(task, number, *brought)
    task.finish()
    f.service("parallel", "void", address, captured, count)


def _task(f: Routine) -> tuple[Routine, Register]:
    name = f"@{f.unit.unique('parallel')}"
    return Routine(f.unit, f"internal void {name}({RUN}, ptr %captured, i64 %seat)"), Register(name, "ptr")


@contextmanager
def _claiming(task: Routine) -> Iterator[tuple[Register, Register]]:
    """A loop over the spans of iterations that this thread gets."""
    span = task.slot("[2 x i64]", "span")
    with task.repeating("claim") as done:
        task.leave_unless(task.compare("ne", task.service("claim", "i64", Register("%seat", "i64"), span), 0), done)
        yield task.load(span, "i64"), task.load(task.offset(span, "i64", 1), "i64")


def _brought(f: Routine, task: Routine, captured: Register, at: int, x: Register) -> Register:
    f.store(x, f.offset(captured, "i64", at))
    return task.load(task.offset(Register("%captured", "ptr"), "i64", at), x.element)


def _capture(c: Context, inner: Context, loop: Loop, more: list[Expr], tables: list[Buffer]) -> Register:
    """Passes on what the loop uses from outside. A variable that it only reads goes by value, and stays a register."""
    touched = loop.touches.union(tables)
    buffers = [buffer for buffer in c.places if buffer in touched]
    used = [*more, *(expr for statement in walk([loop]) for expr in statement.expressions)]
    used += [size for buffer in buffers for size in c.places[buffer].shape]
    values = frozenset().union(*(expr.values for expr in used))
    scalars: list[Expr] = [expr for expr in c.known if isinstance(expr, Var) and expr.value in values]
    scalars += [expr for expr in c.known if isinstance(expr, Size)]
    scalars += [buffer[()] for buffer in buffers if buffer.is_variable and buffer not in loop.writes]
    captured = c.f.slot(f"[{len(scalars) + len(buffers)} x i64]", "captured")
    slots = iter(range(len(scalars) + len(buffers)))

    def bring(x: Register) -> Register:
        return _brought(c.f, inner.f, captured, next(slots), x) if x.text.startswith("%") else x

    inner.known = {expr: TRUE for expr, x in c.known.items() if x is TRUE}
    inner.known.update({expr: bring(evaluate(c, expr)) for expr in scalars})
    for buffer in buffers:
        if buffer[()] not in inner.known:
            inner.places[buffer] = c.places[buffer]._replace(pointer=bring(c.places[buffer].pointer))
    return captured


def _is_small(buffer: Buffer) -> bool:
    return (size := memory.static_bytes(buffer)) is not None and size <= PARTIAL_BYTES


def _block_count(c: Context, loop: Loop, buffers: Iterable[Buffer]) -> int:
    """More blocks share the work more evenly, and each costs a row."""
    threads, row = min(thread_count(), _MOST_THREADS), max(1, sum(map(element_count, buffers)))
    room = min(_CACHED_ELEMENTS, most_statements(loop, c.facts.intervals) // _WORK_PER_ELEMENT)
    return threads * int(max(1, min(_BLOCKS_PER_THREAD, room // (threads * row))))


def _table(c: Context, loop: Loop, buffer: Buffer, blocks: int) -> Buffer:
    in_line = _LINE // buffer.element.dtype.itemsize if buffer.shape else 1
    width = -(-int(element_count(buffer)) // in_line) * in_line
    memory.declare(c, table := Buffer("partials", buffer.element, (as_expr(blocks), as_expr(width))), loop.location)
    return table


def _row(c: Context, buffer: Buffer, table: Buffer, block: Register) -> Place:
    """A block's own copy of the buffer."""
    place = c.places[table]
    first = memory.flat(c, table, place, c.f.binary("mul", block, evaluate(c, table.shape[1])))
    return Place(first.pointer, buffer.shape, place.tag)


def _merge(c: Context, buffer: Buffer, kind: str, table: Buffer, blocks: Register) -> None:
    with c.f.counting(0, blocks, hint="block") as block:
        row = _row(c, buffer, table, block)
        with c.f.counting(0, memory.count_of(c, buffer)) as at:
            partial = load(c, memory.flat(c, buffer, row, at))
            memory.reduce(c, memory.flat(c, buffer, c.places[buffer], at), kind, partial)
