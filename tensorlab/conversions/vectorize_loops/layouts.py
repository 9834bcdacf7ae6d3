"""Transposing a buffer while a loop walks along its rows, so that an iteration takes a block and not a column."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import TypeVar

from tensorlab.conversions.vectorize_loops.memory import Memory, fits_a_tensor
from tensorlab.conversions.vectorize_loops.tensors import Axes, axes_in, hlo, shape_of, sizes_of
from tensorlab.loops import Body, Buffer, Declare, Loop, Store, View, declared_in, redirected
from tensorlab.loops.statements import elements_in

T = TypeVar("T")

_MIN_LANES = 64
"""Fewer rows than this stay in the cache from one iteration to the next."""


def transposed(loop: Loop, trip_count: int, axes: Axes, memory: Memory) -> tuple[Body, Loop, Body]:
    """What must come before the loop, the loop on the transposed buffers, and what must come after it."""
    before: Body = ()
    after: Body = ()
    lanes, accesses = prod(sizes_of(axes)), elements_in(loop.body)
    private = declared_in(loop.body)
    for buffer in dict.fromkeys(access.buffer for access in accesses if lanes >= _MIN_LANES):
        if len(buffer.shape) < 2 or buffer in private or not fits_a_tensor(buffer):
            continue
        lasts = [access.indices[-1] for access in accesses if access.buffer is buffer]
        tensor = memory.tensor(buffer)
        is_worthwhile = 2 * lanes * trip_count >= prod(shape_of(tensor[()]))
        if is_worthwhile and all(loop.var in at.linear.terms and not axes_in(axes, at) for at in lasts):
            new = Buffer(buffer.name, buffer.element, _rotated(buffer.shape))
            order = _rotated(range(len(buffer.shape)))
            before += Declare(new), _transposing(tensor, memory.tensor(new), order)
            if buffer in loop.writes:
                after += (_transposing(memory.tensor(new), tensor, [*range(1, len(order)), 0]),)
            loop = loop.replace(body=redirected(loop.body, {buffer: View(new, buffer.shape, _rotated)}))
    return before, loop, after


def _rotated(items: Sequence[T]) -> tuple[T, ...]:
    return items[-1], *items[:-1]


def _transposing(source: Buffer, target: Buffer, order: Sequence[int]) -> Store:
    return Store(target, (), hlo("transpose", source[()], shape=shape_of(target[()]), permutation=list(order)))
