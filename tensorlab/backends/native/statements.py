"""Code for statements. A loop runs as its marks say, and is otherwise left to LLVM's optimiser."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import zip_longest

from tensorlab.backends.native import checks, interrupts, memory, outlining, sorting, threads, vectors
from tensorlab.backends.native.context import TRUE, Context, facts_inside
from tensorlab.backends.native.interleaving import store_both
from tensorlab.backends.native.operations import LLVM
from tensorlab.backends.native.reductions import carries_a_value
from tensorlab.backends.native.values import evaluate, locate, run, store
from tensorlab.backends.native.writer import Register, constant
from tensorlab.dialects.loop.dialect import PARALLEL, UNROLL, VECTORIZE
from tensorlab.ir import UnsupportedError
from tensorlab.loops import Body, Declare, Effect, Expr, If, Loop, Scope, Statement, Store, While, Whole, walk
from tensorlab.loops.bounds import GREATEST
from tensorlab.loops.statements import buffers_in, counters_in, parts_in
from tensorlab.passes.meanings import is_scalar_function

MAX_UNROLLED = 4096
"""The most statements that unrolling makes of one nest. Beyond it, a marked loop stays a loop."""

MAX_WHOLE = 1000
"""Code with more statements and expressions is compiled in parts. Then the calls between them cost next to nothing."""

_LOOP_WEIGHT = 10


def is_oversized(body: Body) -> bool:
    return len([*walk(body)]) + len(parts_in(body)) + _LOOP_WEIGHT * len(counters_in(body)) > MAX_WHOLE


def emit(c: Context, body: Body) -> None:
    """Heap memory outside all loops is freed after its last use, since nothing would reuse its block."""
    c.f.deepest = max(c.f.deepest, c.depth)
    last_uses = {buffer: each for each in body for buffer in each.touches} if not c.depth else {}
    freed = {each.buffer for each in body if isinstance(each, Declare) and each.freed}
    is_done = False
    start, inherited, earlier = len(c.f.lines), len(c.f.slots), dict(c.known) if c.is_in_parts else {}
    for statement, following in zip_longest(body, body[1:]):
        failures = c.f.failures
        try:
            if is_done:
                is_done = False
            elif not (is_done := store_both(c, statement, following)):
                _statement(c, statement)
        except UnsupportedError as error:
            raise error.at(statement.location) from None
        c.forget(statement.writes)
        c.f.written |= statement.writes
        if c.f.failures > failures:
            c.f.at_risk = c.f.written
        for buffer in freed.intersection(statement.touches):
            if last_uses.get(buffer) is statement and (holder := c.places[buffer].holder):
                c.f.call("tensorlab_free", "void", holder)
        if c.is_in_parts and len(c.f.lines) - start >= outlining.PART_LINES:
            c.f.parts.append(outlining.cut(c.f, start, inherited))
            c.forget_since(earlier)
            start = len(c.f.lines)


def _statement(c: Context, statement: Statement) -> None:
    match statement:
        case Declare(buffer):
            if buffer not in c.places:  # A result has its place from the start.
                memory.declare(c, buffer, statement.location)
        case Store(buffer, indices, value, reduction):
            x, at = evaluate(c, value), locate(c, buffer, indices, "writes", statement.location)
            if reduction:
                memory.reduce(c, at, reduction, c.f.spread(x, c.lanes) if _is_per_lane(c, statement) else x)
            else:
                store(c, at, x)
        case If(condition, then, otherwise):
            holds = evaluate(c, condition)
            with c.where(holds, condition) as inner:
                emit(inner, then)
            if otherwise:
                fails = c.f.binary("xor", holds, 1)
                with c.where(fails, condition, False) as inner:
                    if holds.lanes > 1:  # Other lanes have run the first side.
                        inner.forget(statement.writes)
                    emit(inner, otherwise)
        case Loop():
            _loop(c, statement)
        case While():
            _while(c, statement)
        case Scope():
            emit(c.nested(), statement.body)
        case Effect():
            _effect(c, statement)


def _is_per_lane(c: Context, statement: Store) -> bool:
    """A reduction into memory that the lanes share happens once for each lane, even if they all add the same."""
    return c.lanes > 1 and statement.buffer not in c.uniform


def _while(c: Context, loop: While) -> None:
    inner = replace(c.nested(), depth=c.depth + 1, is_in_parts=c.is_in_parts and is_oversized((loop,)))
    inner.forget(loop.writes)
    with c.f.repeating("while") as done:
        c.f.stop_if_asked(loop.location)
        emit(inner, loop.before)
        c.f.leave_unless(evaluate(inner, loop.condition), done)
        inner.learn(loop.condition)
        emit(inner, loop.body)


def _loop(c: Context, loop: Loop) -> None:
    f, start, stop, step = c.f, *(evaluate(c, bound) for bound in loop.expressions)
    if (step.number or 0) <= 0:
        c.fail_if(f.compare("sle", step, 0), "this loop needs a positive step, not {}.", loop.location, step)
    if loop.trip_count == 0:
        return
    with c.where(f.compare("slt", start, stop)) as inner:
        inner.forget(loop.writes)
        inner.is_in_parts = c.is_in_parts and is_oversized((loop,))
        count = _count(inner, loop, start, stop, step)
        is_alone = c.is_threaded or c.lanes > 1 or count.number == 1
        if PARALLEL in loop.marks and not is_alone and not carries_a_value(loop):
            threads.parallelize(inner, loop, start, count, _iterations)
        else:
            _iterations(inner, loop, start, count)


def _count(c: Context, loop: Loop, start: Register, stop: Register, step: Register) -> Register:
    """Of a loop that runs. From a negative start it may be more than an index holds, or than could ever run."""
    if loop.trip_count is not None:
        return constant(min(loop.trip_count, GREATEST))
    f = c.f
    count = f.binary("sub", stop, start)
    if step.number != 1:
        count = f.ceildiv(count, step)
    return count if c.is_natural(loop.start) else f.intrinsic("umin", count, GREATEST)


def _iterations(c: Context, loop: Loop, first: Register, count: Register) -> None:
    """Code for `count` iterations, at least one."""
    is_innermost = not _has_loops(loop) or VECTORIZE in loop.marks
    if is_innermost and not c.is_cold and (hoisted := checks.hoist_checks(c, loop, first, count)):
        passes, conditions = hoisted
        with c.where(passes) as fast:
            fast.known.update(dict.fromkeys(conditions, TRUE))
            _as_marked(fast, loop, first, count)
        with c.where(c.f.binary("xor", passes, 1)) as slow:
            _serially(replace(slow, is_cold=True), loop, first, count)
    else:
        _as_marked(c, loop, first, count)


def _as_marked(c: Context, loop: Loop, first: Register, count: Register) -> None:
    # LLVM's vectoriser cannot see into the parts of a loop, so ours takes its place.
    is_wanted = VECTORIZE in loop.marks or (c.is_in_parts and vectors.is_elementwise(loop))
    can_vectorize = is_wanted and c.lanes == 1 and loop.step.number and not c.is_cold
    if can_vectorize and (varying := vectors.varying_locals(loop)) is not None:
        with _in_stretches(c, loop, first, count) as (inner, start, length):
            vectors.vectorize(inner, loop, varying, start, length, emit)
    elif UNROLL in loop.marks and count.number and c.copies * count.number * len([*walk(loop.body)]) <= MAX_UNROLLED:
        for number in range(count.number):
            _iteration(replace(c, copies=c.copies * count.number), loop, first, constant(number))
    else:
        _serially(c, loop, first, count)


def _serially(c: Context, loop: Loop, first: Register, count: Register) -> None:
    guard, end = _guard_of(loop), c.f.fresh("break")
    listens = interrupts.is_long(c, loop) and (guard is not None or c.is_cold or interrupts.is_heavy(c, loop))
    with (
        nullcontext((c, first, count)) if listens else _in_stretches(c, loop, first, count) as (inner, start, length),
        c.f.counting(0, length, hint=loop.variable.name, is_cold=c.is_cold) as number,
    ):
        if guard is not None and c.lanes == 1:
            c.f.leave_unless(evaluate(c.nested(), guard), end)
        if listens:
            c.f.stop_if_asked(loop.location)
        _iteration(inner, loop, start, number)
    c.f.jump(end)


@contextmanager
def _in_stretches(
    c: Context, loop: Loop, first: Register, count: Register
) -> Iterator[tuple[Context, Register, Register]]:
    """Gives the first value and the length of each stretch of a long loop, and listens for Ctrl-C between them."""
    if not interrupts.is_long(c, loop):
        yield c, first, count
        return
    f, most = c.f, interrupts.stretch_of(c, loop)
    with f.counting(0, f.ceildiv(count, most), hint="stretch") as number:
        f.stop_if_asked(loop.location)
        done = f.binary("mul", number, most)
        start = f.binary("add", first, f.binary("mul", done, evaluate(c, loop.step)))
        yield c.nested(), start, f.intrinsic("umin", f.binary("sub", count, done), most)


def _guard_of(loop: Loop) -> Expr | None:
    """A condition that, once it fails, fails in every later iteration, since nothing changes it. `break` is one."""
    match loop.body:
        case [If(condition, _, ())] if loop.variable not in condition.values:
            return condition
    return None


def _iteration(c: Context, loop: Loop, first: Register, number: Register) -> None:
    inner = replace(c.nested(), facts=facts_inside(c.facts, loop), depth=c.depth + 1)
    inner.known[loop.var] = c.f.binary("add", first, c.f.binary("mul", number, evaluate(c, loop.step)))
    emit(inner, loop.body)


def _has_loops(loop: Loop) -> bool:
    return any(isinstance(statement, Loop | While) for statement in walk(loop.body))


def _effect(c: Context, effect: Effect) -> None:
    op, f = effect.op, c.f
    match op.name, effect.args:
        case name, [condition] if effect.has_trait("asserts"):
            c.fail_if(f.binary("xor", evaluate(c, condition), 1), f"'{name}' failed: {op['msg']}", op.location)
            c.learn(condition)
        case name, _ if effect.has_trait("assumes") or name in ("loop.no_deps", "memref.dealloc"):
            pass  # No bounds check rests on an assumption, and memory goes when its routine ends.
        case "memref.copy", [Whole(source), Whole(target)]:
            message = "'memref.copy' copies a dimension of size {} to one of size {}."
            for pair in zip(c.places[source].shape, c.places[target].shape, strict=True):
                sizes = [evaluate(c, size) for size in pair]
                c.fail_if(f.compare("ne", *sizes), message, op.location, *sizes)
            memory.copy(c, c.places[source].pointer, c.places[target].pointer, source)
        case "loop.sort", columns if all(isinstance(column, Whole) for column in columns):
            sorting.sort(c, buffers_in(columns), op.location)
        case _, args if op.decl in LLVM or is_scalar_function(op):
            for at, result in enumerate(effect.results):
                store(c, locate(c, result, (), "writes", op.location), run(c, op, args, at))
        case name, _:
            why = "is recursive or has no body to call, which" if effect.has_trait("call") else "is an op that"
            raise UnsupportedError(f"'{name}' {why} the native backend cannot compile.")
