"""Code for a loop marked `loop.parallel`: a routine that each thread runs, claiming iterations until none are left."""

from __future__ import annotations

from collections.abc import Callable

from tensorlab.backends.native import memory, reductions
from tensorlab.backends.native.context import RUN, TRUE, Context, Place, Routine
from tensorlab.backends.native.values import evaluate, load
from tensorlab.backends.native.writer import Register
from tensorlab.loops import Buffer, Expr, Loop, Size, Store, Var, walk
from tensorlab.loops.reductions import identity

Iterations = Callable[[Context, Loop, Register, Register], None]
"""Writes code for some of a loop's iterations, given the variable's first value and how many there are."""

PARTIAL_BYTES = 16 << 20
"""The largest buffer of which each thread gets a copy to reduce into. Others are updated atomically."""


def parallelize(c: Context, loop: Loop, first: Register, count: Register, iterations: Iterations) -> None:
    f, name = c.f, f"@{c.f.unit.unique('parallel')}"
    task = Routine(f.unit, f"internal void {name}({RUN}, ptr %captured, i64 %seat)")
    inner = Context(task, c.facts, depth=c.depth, copies=c.copies, is_threaded=True)
    start = c.bind(first, loop.var.type)
    captured = _capture(c, inner, loop, start)

    updates = [each for each in walk(loop.body) if isinstance(each, Store) and each.reduction]
    shared = [buffer for buffer in inner.places if any(each.buffer is buffer for each in updates)]
    contended = [each for each in shared if each not in loop.no_deps and reductions.may_collide(c.facts, loop, each)]
    for buffer in contended + [each.buffer for each in updates if each.atomic and each.buffer in shared]:
        inner.places[buffer] = inner.places[buffer]._replace(atomic=True)
    loop, partials = reductions.with_partials(c, loop)
    kinds = {buffer: kind for buffer, kind in reductions.reductions_in(loop).items() if buffer in contended}
    wholes = {buffer: _privatize(inner, loop, buffer, kind) for buffer, kind in kinds.items() if _is_small(buffer)}
    reductions.start_partials(inner, partials)

    span = task.slot("[2 x i64]", "span")
    with task.repeating("claim") as done:
        task.leave_unless(task.compare("ne", task.service("claim", "i64", Register("%seat", "i64"), span), 0), done)
        begin, end = task.load(span, "i64"), task.load(task.offset(span, "i64", 1), "i64")
        value = task.binary("add", evaluate(inner, start), task.binary("mul", begin, evaluate(inner, loop.step)))
        iterations(inner.nested(), loop, value, task.binary("sub", end, begin))

    reductions.finish_partials(inner, partials)
    for buffer, whole in wholes.items():
        _merge(inner, buffer, whole, kinds[buffer])
    task.finish()

    f.service("parallel", "void", Register(name, "ptr"), captured, count)
    f.failures += task.failures
    f.leave_unless(f.compare("eq", f.service("failed", "i64"), 0), "%exit")


def _capture(c: Context, inner: Context, loop: Loop, start: Expr) -> Register:
    """Passes on what the loop uses from outside. A variable that it only reads goes by value, and stays a register."""
    buffers = [buffer for buffer in c.places if buffer in loop.reads or buffer in loop.writes]
    used = [start, *(expr for statement in walk([loop]) for expr in statement.expressions)]
    used += [size for buffer in buffers for size in c.places[buffer].shape]
    values = frozenset().union(*(expr.values for expr in used))
    scalars: list[Expr] = [expr for expr in c.known if isinstance(expr, Var) and expr.value in values]
    scalars += [expr for expr in c.known if isinstance(expr, Size)]
    scalars += [buffer[()] for buffer in buffers if buffer.is_variable and buffer not in loop.writes]
    captured = c.f.slot(f"[{len(scalars) + len(buffers)} x i64]", "captured")
    slots = iter(range(len(scalars) + len(buffers)))

    def bring(x: Register) -> Register:
        if not x.text.startswith("%"):
            return x
        c.f.store(x, c.f.offset(captured, "i64", at := next(slots)))
        return inner.f.load(inner.f.offset(Register("%captured", "ptr"), "i64", at), x.element)

    inner.known = {expr: TRUE for expr, x in c.known.items() if x is TRUE}
    inner.known.update({expr: bring(evaluate(c, expr)) for expr in scalars})
    for buffer in buffers:
        if buffer[()] not in inner.known:
            inner.places[buffer] = c.places[buffer]._replace(pointer=bring(c.places[buffer].pointer))
    return captured


def _is_small(buffer: Buffer) -> bool:
    return (size := memory.static_bytes(buffer)) is not None and size <= PARTIAL_BYTES


def _privatize(c: Context, loop: Loop, buffer: Buffer, kind: str) -> Place:
    """Gives this thread a buffer of its own, full of the reduction's identity. Returns the shared one."""
    whole = c.places[buffer]
    memory.declare(c, buffer, loop.location)
    memory.fill(c, buffer, evaluate(c, identity(kind, buffer.element)))
    return whole._replace(atomic=False)


def _merge(c: Context, buffer: Buffer, whole: Place, kind: str) -> None:
    c.f.service("lock", "void")
    with c.f.counting(0, memory.count_of(c, buffer)) as at:
        partial = load(c, memory.flat(c, buffer, c.places[buffer], at))
        memory.reduce(c, memory.flat(c, buffer, whole, at), kind, partial)
    c.f.service("unlock", "void")
