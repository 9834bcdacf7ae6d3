"""Keeps a gradient that is a sum of many terms in a wider type, and rounds it where it is read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod

from tensorlab.conversions.stablehlo_to_linalg.accumulators import MAX_PRODUCTS, accumulator
from tensorlab.ir import Type
from tensorlab.loops import Body, Buffer, Declare, Expr, Load, Loop, Statement, Store, walk
from tensorlab.loops.arithmetic import args_of
from tensorlab.loops.building import for_each
from tensorlab.loops.primitives import OnExpressions
from tensorlab.loops.rewriting import expand, transform, with_expressions
from tensorlab.loops.statements import buffers_in

_MAX_BATCH = 1 << 16


def with_wide_sums(body: Body, adjoints: frozenset[Buffer], returned: frozenset[Buffer]) -> Body:
    additions = [(store, count) for store, count in _additions(body, (), {}) if store.buffer in adjoints]
    long = {store.buffer for store, count in additions if count > _max_terms(store)}
    whole = buffers_in(expr for each in walk(body) for expr in each.expressions)
    types = {store.buffer: accumulator(store.buffer.element, store.buffer in long) for store, _ in additions}
    wide = {x: replace(x, element=type) for x, type in types.items() if type is not x.element and x not in whole}

    def rounded(expr: Expr) -> Expr:
        if isinstance(expr, Load) and expr.buffer in wide:
            return _converted(replace(expr, buffer=wide[expr.buffer]), expr.type)
        return expr

    def redirect(statement: Statement) -> Body:
        match statement := with_expressions(statement, lambda expr: transform(expr, rounded)):
            case Declare(buffer) if buffer in wide:
                return (statement.replace(buffer=wide[buffer]),)
            case Store(buffer, _, value) if buffer in wide:
                (value,) = args_of(value, "arith.truncf") or (value,)  # One sum passes to another as it is.
                return (statement.replace(buffer=wide[buffer], value=_converted(value, wide[buffer].element)),)
            case Loop():
                return (statement.replace(no_deps=tuple(wide.get(each, each) for each in statement.no_deps)),)
        return (statement,)

    def finish(buffer: Buffer) -> Body:
        return Declare(buffer), for_each(buffer.shape, lambda at: Store(buffer, at, rounded(buffer[at])))

    return sum((finish(each) for each in wide if each in returned), expand(body, redirect)) if wide else body


def _max_terms(store: Store) -> int:
    """The gradient of weights is a matrix product as deep as the batch, and most of a training step's work."""
    return _MAX_BATCH if store.indices and args_of(store.value, "arith.mulf") else MAX_PRODUCTS


def _additions(body: Body, loops: Sequence[Loop], depths: dict[Buffer, int]) -> Iterator[tuple[Store, int]]:
    """Each addition into a buffer, and how often the loops inside the buffer's scope repeat it on one element.

    A loop of unknown length counts as long for a variable outside all loops, which costs next to nothing to widen.
    """
    for statement in body:
        if isinstance(statement, Declare):
            depths[statement.buffer] = len(loops)
        elif isinstance(statement, Store) and statement.reduction == "add":
            depth, element = depths.get(statement.buffer, 0), statement.target
            unknown = 1 if depth or element.indices else MAX_PRODUCTS + 1
            moving = element.values.union(*(each.start.values for each in loops if each.variable in element.values))
            repeats = [each.trip_count or unknown for each in loops[depth:] if each.variable not in moving]
            yield statement, prod(repeats)
        for inner in statement.bodies:
            yield from _additions(inner, [*loops, statement] if isinstance(statement, Loop) else loops, depths)


def _converted(x: Expr, type: Type) -> Expr:
    return OnExpressions(type).cast(x, OnExpressions(x.type))
