"""Code for two stores that fill a last axis of two, as the parts of a complex number do. In lanes they are one row."""

from __future__ import annotations

from dataclasses import replace

from tensorlab.backends.native import memory
from tensorlab.backends.native.context import Context
from tensorlab.backends.native.values import evaluate, locate, store
from tensorlab.loops import Statement, Store


def store_both(c: Context, first: Statement, second: Statement | None) -> bool:
    """Tells whether they were such stores, which are then both done."""
    if not (c.lanes > 1 and isinstance(first, Store) and isinstance(second, Store) and _are_neighbours(first, second)):
        return False
    f, values = c.f, [evaluate(c, each.value) for each in (first, second)]
    at = locate(c, first.buffer, first.indices, "writes", first.location)
    if at.stride != 2:
        return False
    lanes, (even, odd) = range(c.lanes), f.alike(*values, lanes=c.lanes)
    row = f.shuffled(even, odd, [n for lane in lanes for n in (lane, c.lanes + lane)])
    wide = replace(c, mask=c.mask and f.shuffled(c.mask, c.mask, [lane for lane in lanes for _ in values]))
    at = at._replace(pointer=f.lane(at.pointer, 0), lanes=row.lanes, stride=None)
    if first.reduction:
        memory.reduce(wide, at, first.reduction, row)
    else:
        store(wide, at, row)
    return True


def _are_neighbours(a: Store, b: Store) -> bool:
    ends = [each.number for each in (*a.indices[-1:], *b.indices[-1:], *a.buffer.shape[-1:])]
    are_alike = (a.buffer, a.indices[:-1], a.reduction) == (b.buffer, b.indices[:-1], b.reduction)
    return are_alike and ends == [0, 1, 2] and b.buffer not in b.reads
