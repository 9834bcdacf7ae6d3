"""Sums up locally what a loop would scatter to the same few elements on every iteration.

A load such as `points[corners[f, e]]` costs nothing in a loop over pixels, since it is the same for all. Its gradient
is an indirect update for each pixel, which no backend does well, where a plain sum and one update would do.
"""

from __future__ import annotations

from math import prod

from tensorlab.autodiff.loops.tapes import zeros
from tensorlab.ir import FloatType
from tensorlab.loops import Body, Buffer, Declare, Expr, If, Load, Loop, Statement, Store, as_expr, declared_in, walk
from tensorlab.loops.arithmetic import compare, constant
from tensorlab.loops.building import for_each
from tensorlab.loops.rewriting import expand, substitute, with_bodies

_MOST_ELEMENTS = 16
_LEAST_ITERATIONS = 8


def with_local_sums(body: Body) -> Body:
    return tuple(each for statement in body for each in _summed(statement))


def _summed(loop: Statement) -> Body:
    if not isinstance(loop, Loop) or (loop.trip_count is not None and loop.trip_count < _LEAST_ITERATIONS):
        return (with_bodies(loop, with_local_sums),)
    statements = list(walk(loop.body))
    inner = [each for each in statements if isinstance(each, Loop)]
    others = [x.writes for x in statements if not x.bodies and not (isinstance(x, Store) and x.reduction == "add")]
    excluded = loop.reads.union(declared_in(loop.body), *others)
    sums: dict[Load, Load] = {}
    before: list[Statement] = []
    after: list[Statement] = []
    for store in statements:
        if not isinstance(store, Store) or store.buffer in excluded or store.target in sums:
            continue
        axes = [each for each in inner if each.variable in store.target.values]
        if _is_worthwhile(store, loop, axes):
            local = Buffer(f"{store.buffer}_sum", store.buffer.element, tuple(x.stop for x in axes))
            sums[store.target] = local[[each.var for each in axes]]
            before += [Declare(local), zeros(local)]
            after.append(_scatter(local, store, axes))

    def redirect(store: Statement) -> Body:
        if isinstance(store, Store) and (element := sums.get(store.target)):
            return (store.replace(buffer=element.buffer, indices=element.indices),)
        return (store,)

    return (*before, loop.replace(body=with_local_sums(expand(loop.body, redirect))), *after)


def _is_worthwhile(store: Store, loop: Loop, axes: list[Loop]) -> bool:
    read = frozenset().union(*(at.reads for at in store.indices))
    if not read or not read.isdisjoint(loop.writes) or loop.variable in store.target.values:
        return False
    is_plain = all(x.start is as_expr(0) and x.trip_count and x.trip_count == x.stop.number for x in axes)
    is_small = prod(each.trip_count or 1 for each in axes) <= _MOST_ELEMENTS
    return is_plain and is_small and isinstance(store.buffer.element, FloatType)


def _scatter(local: Buffer, store: Store, axes: list[Loop]) -> Statement:
    """A sum of zero may never have been added to, and then its subscripts may not be safe to compute."""

    def update(at: tuple[Expr, ...]) -> Statement:
        counters: dict[Expr, Expr] = {each.var: counter for each, counter in zip(axes, at, strict=True)}
        indices = tuple(substitute(each, counters) for each in store.indices)
        is_used = compare("une", local[at], constant(0.0, local.element))
        return If(is_used, (store.replace(indices=indices, value=local[at]),), location=store.location)

    return for_each(local.shape, update)
