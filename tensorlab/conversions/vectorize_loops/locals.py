"""Locals, which tie together the trips that share them and the statements that pass values through them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from itertools import islice

from tensorlab.conversions.vectorize_loops.memory import fits_a_tensor
from tensorlab.conversions.vectorize_loops.ranges import Ranges, hull, within
from tensorlab.conversions.vectorize_loops.tensors import Axes, Axis, is_element, sizes_of
from tensorlab.ir import Location, Value, index
from tensorlab.loops import (
    Body,
    Buffer,
    Declare,
    Effect,
    Expr,
    If,
    Load,
    Loop,
    Statement,
    Store,
    Var,
    While,
    as_expr,
    declared_in,
    walk,
)
from tensorlab.loops.reductions import combined
from tensorlab.loops.rewriting import expand, substitute, transform, with_bodies, with_expressions
from tensorlab.loops.statements import buffers_in

_MAX_DEPTH = 24
"""Of an expression that is put in place of a variable, since trees are walked by recursion."""
_MAX_REPEATED = 40
"""The parts of one that goes into a loop or a branch, where each statement may have to compute it again."""


def pinned(body: Iterable[Statement]) -> set[Buffer]:
    """The buffers that some op needs just as they are."""
    effects = [each for each in walk(body) if isinstance(each, Effect)]
    return {buffer for effect in effects for buffer in (*effect.results, *buffers_in(effect.args))}


def accesses_in(body: Body) -> list[Load]:
    """Each element that is read or written, once."""
    inside = list(walk(body))
    parts = [part for each in inside for expr in each.expressions for part in expr.walk()]
    parts += [each.target for each in inside if isinstance(each, Store)]
    return [part for part in dict.fromkeys(parts) if isinstance(part, Load)]


def redirect(
    body: Iterable[Statement], old: Buffer, new: Buffer, moved: Callable[[Sequence[Expr]], tuple[Expr, ...]] = tuple
) -> Body:
    """Makes each access to one buffer go to another, with the subscripts that `moved` gives for its own."""

    def load(expr: Expr) -> Expr:
        return new[moved(expr.indices)] if isinstance(expr, Load) and expr.buffer is old else expr

    def change(statement: Statement) -> Body:
        statement = with_expressions(statement, lambda expr: transform(expr, load) if old in expr.reads else expr)
        if isinstance(statement, Store) and statement.buffer is old:
            return (statement.replace(buffer=new, indices=moved(statement.indices)),)
        if isinstance(statement, Loop) and old in statement.no_deps:
            return (statement.replace(no_deps=(*statement.no_deps, new)),)
        return () if isinstance(statement, Declare) and statement.buffer is old else (statement,)

    return expand(body, change)


def expanded(body: Iterable[Statement], local: Buffer, axes: Axes) -> tuple[Declare, Body]:
    """Gives each lane its own copy of a local, in one larger buffer."""
    wide = Buffer(local.name, local.element, (*map(as_expr, sizes_of(axes)), *local.shape))
    lane = [axis.var - axis.range.start for axis in axes]
    return Declare(wide), redirect(body, local, wide, lambda indices: (*lane, *indices))


def locals_in(statement: Statement, ranges: Ranges, around: Axes | None = ()) -> dict[Buffer, Axes | None]:
    """Each with the loops between here and its declaration, or `None` if one of those cannot be an axis."""
    if isinstance(statement, Declare):
        return {statement.buffer: around if fits_a_tensor(statement.buffer) else None}
    if isinstance(statement, Loop):
        lanes, ranges = hull(statement, ranges), within(statement, ranges)
        around = (*around, Axis(statement.var, lanes)) if lanes and around is not None else None
    around = None if isinstance(statement, While) else around
    inner = (locals_in(each, ranges, around) for body in statement.bodies for each in body)
    return {local: axes for found in inner for local, axes in found.items()}


def forwarded(body: Body, kept: Collection[Buffer], known: dict[Expr, Expr] | None = None) -> Body:
    """Puts a variable's value in its place wherever that still holds. It then needs only the axes that it uses."""
    known, done = dict(known or {}), []
    for statement in body:
        lasting = {old: new for old, new in known.items() if statement.writes.isdisjoint(old.reads | new.reads)}
        small = {old: new for old, new in lasting.items() if _size(new) <= _MAX_REPEATED} if statement.bodies else {}
        before = small if statement.bodies else known
        statement = with_expressions(statement, partial(substitute, replacements=before))
        statement = with_bodies(statement, partial(forwarded, kept=kept, known=small))
        if isinstance(statement, Store) and statement.buffer.is_variable and statement.buffer not in kept:
            if statement.reduction and statement.target in known:
                value = combined(statement.reduction, known[statement.target], statement.value)
                statement = statement.replace(value=value, reduction=None)
            value = statement.value
            is_cheap = value.depth <= _MAX_DEPTH and all(is_element(part.type) for part in value.walk())
            if is_cheap and not statement.reduction and statement.buffer not in value.reads:
                lasting[statement.target] = value
        known = lasting
        done.append(statement)
    return tuple(done)


def _size(expr: Expr) -> int:
    return sum(1 for _ in islice(expr.walk(), _MAX_REPEATED + 1))


def privatised(body: Body, kept: Collection[Buffer]) -> Body:
    """A buffer that each trip overwrites before it reads it becomes the trip's own, and is copied out at its end."""

    def change(loop: Statement) -> Body:
        if not isinstance(loop, Loop):
            return (loop,)
        inner = declared_in(loop.body)
        for buffer in dict.fromkeys(each.buffer for each in walk(loop.body) if isinstance(each, Store)):
            is_shared = buffer in loop.reads and buffer not in inner and buffer not in kept and fits_a_tensor(buffer)
            if is_shared and _overwrites(loop.body, buffer):
                own = Buffer(buffer.name, buffer.element, buffer.shape)
                copy_out = copy(own, buffer, loop.location)
                loop = loop.replace(body=(Declare(own), *redirect(loop.body, buffer, own), copy_out))
        return (loop,)

    return expand(body, change)


def _overwrites(body: Body, buffer: Buffer, loops: tuple[Loop, ...] = ()) -> bool:
    """Whether the first statement that touches the buffer sets all of it, and reads only what it has set."""
    first = next((each for each in body if buffer in each.reads | each.writes), None)
    if first is None or any(buffer in expr.reads for expr in first.expressions):
        return False
    if isinstance(first, If):
        return all(_overwrites(side, buffer, loops) for side in first.bodies)
    if isinstance(first, Loop):
        return len(loops) < len(buffer.shape) and _overwrites(first.body, buffer, (*loops, first))
    spans = {(loop.var, loop.stop) for loop in loops if loop.start.number == 0 and loop.step.number == 1}
    if not isinstance(first, Store) or first.reduction or len(set(first.indices)) != len(buffer.shape):
        return False
    stays = all(access is first.target for access in accesses_in(loops[:1]) if access.buffer is buffer)
    return stays and spans == set(zip(first.indices, buffer.shape, strict=True))


def counter(name: str | None) -> Var:
    return Var(Value(index, name))


def looped(counters: Sequence[tuple[Var, Expr]], statement: Statement) -> Statement:
    """The statement inside loops that count from zero."""
    for var, stop in reversed(counters):
        statement = Loop(var.value, as_expr(0), stop, (statement,), location=statement.location)
    return statement


def copy(source: Buffer, target: Buffer, location: Location) -> Statement:
    indices = tuple(counter("copy") for _ in source.shape)
    return looped(
        list(zip(indices, source.shape, strict=True)), Store(target, indices, source[indices], location=location)
    )
