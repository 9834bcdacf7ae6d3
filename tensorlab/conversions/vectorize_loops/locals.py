"""Locals, which tie together the iterations that share them and the statements that pass values through them."""

from __future__ import annotations

from collections.abc import Iterable

from tensorlab.conversions.vectorize_loops.memory import fits_a_tensor
from tensorlab.conversions.vectorize_loops.ranges import Ranges, hull, within
from tensorlab.conversions.vectorize_loops.tensors import Axes, Axis, is_element, sizes_of
from tensorlab.loops import (
    Body,
    Buffer,
    Declare,
    Load,
    Loop,
    Statement,
    Store,
    View,
    While,
    as_expr,
    declared_in,
    redirected,
)
from tensorlab.loops.building import counter, looped
from tensorlab.loops.cleanup import Steps, forwarded
from tensorlab.loops.cleanup.bodies import used_whole
from tensorlab.loops.cleanup.must_write import MustWrite
from tensorlab.loops.cleanup.sinking import Sharing
from tensorlab.loops.dataflow import Block, Cursor, rebuilt
from tensorlab.loops.rewriting import expand
from tensorlab.loops.statements import writes_of

_MAX_DEPTH = 24
"""Of an expression that is put in place of a variable, since trees are walked by recursion."""
_MAX_REPEATED = 40
"""The parts of one that goes into a loop or a branch, where each statement may have to compute it again."""


def expanded(body: Iterable[Statement], local: Buffer, axes: Axes) -> tuple[Declare, Body]:
    """Gives each lane its own copy of a local, in one larger buffer."""
    copies = Buffer(local.name, local.element, (*map(as_expr, sizes_of(axes)), *local.shape))
    lane = [axis.var - axis.range.start for axis in axes]
    body = expand(body, lambda each: () if isinstance(each, Declare) and each.buffer is local else (each,))
    return Declare(copies), redirected(body, {local: View(copies, local.shape, lambda at: (*lane, *at))})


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


def forward_variables(body: Body, steps: Steps) -> Body:
    """Puts a variable's value in its place wherever that still holds. It then needs only the axes that it uses."""

    def pays(write: MustWrite, load: Load, at: Cursor) -> bool:
        if write.cursor.blocks or write.store.value.depth > _MAX_DEPTH:
            return False
        parts = list(write.store.value.walk())
        is_beside = at.block is write.cursor.block and not at.blocks
        return (is_beside or len(parts) <= _MAX_REPEATED) and all(is_element(part.type) for part in parts)

    variables = {each for each in writes_of(body) if each.is_variable}
    return forwarded(body, steps, variables - used_whole(body), pays) if variables else body


def privatise(body: Body, steps: Steps) -> Body:
    """A buffer that each iteration fills before it reads it becomes the iteration's own, and is copied out."""
    sharing = Sharing(block := Block(body), frozenset(filter(fits_a_tensor, writes_of(body) - used_whole(body))))

    def change(cursor: Cursor, loop: Statement) -> Body:
        if not isinstance(loop, Loop) or not (shared := (loop.reads & loop.writes) - declared_in(loop.body)):
            return (loop,)
        writes = (write for each in cursor.blocks[0].cursors for write in sharing.writes.of(each))
        for buffer in dict.fromkeys(write.store.buffer for write in writes if write.fills):
            if buffer in shared and sharing.is_private(buffer, cursor) and steps.take("privatise"):
                own = Buffer(buffer.name, buffer.element, buffer.shape)
                at = tuple(counter("copy") for _ in own.shape)
                copy = looped(zip(at, own.shape, strict=True), Store(buffer, at, own[at], location=loop.location))
                work = redirected(loop.body, {buffer: View(own, own.shape)})
                loop = loop.replace(body=(Declare(own), *work, copy))
        return (loop,)

    return rebuilt(block.cursors, change)
