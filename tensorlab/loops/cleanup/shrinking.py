"""Cutting a local down to the window of it that is used."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

from tensorlab.loops import Body, Buffer, Declare, Expr, Facts, Load, Loop, Statement, Store, as_expr, walk
from tensorlab.loops.arithmetic import alternatives, args_of, floordiv
from tensorlab.loops.cleanup.bodies import changed_by, descend, pinned
from tensorlab.loops.cleanup.steps import Steps
from tensorlab.loops.facts import constraints_of
from tensorlab.loops.polyhedral.accesses import Access, Site, accesses_of
from tensorlab.loops.rewriting import expand, transform, with_expressions

_MAX_BOUNDS = 8
"""Each `min` in a loop's bounds doubles the candidates."""

Window = tuple[Expr, int]
"""Where the used part of an axis starts, and its length."""


def shrink_buffers(body: Body, steps: Steps) -> Body:
    def visit(body: Body, facts: Facts) -> Body:
        body = tuple(descend(each, facts, visit) for each in body)
        if not (locals := [each.buffer for each in body if isinstance(each, Declare) and each.buffer.shape]):
            return body
        kept, changed = pinned(body), changed_by(body)
        kept.update(*(each.reads for each in walk(body) if isinstance(each, Declare)))
        accesses: dict[Buffer, list[Access]] = {}
        for access in accesses_of(body, Site(), {}):
            accesses.setdefault(access.buffer, []).append(access)
        windows = {}
        for buffer in locals:
            if buffer in accesses and buffer not in kept:
                found = [_window(accesses[buffer], axis, changed) for axis in range(len(buffer.shape))]
                if any(found) and steps.take("shrink-buffer"):
                    pairs = zip(found, buffer.shape, strict=True)
                    windows[buffer] = [(as_expr(0), 1) if size.number == 1 else each for each, size in pairs]
        return _narrowed(body, windows) if windows else body

    return visit(body, Facts())


def _window(accesses: Sequence[Access], axis: int, changed: frozenset[Buffer]) -> Window | None:
    """The shortest one of constant length, if that is shorter than the axis."""
    starts, ends = (_common([_ends(each, axis, sign, changed) for each in accesses], sign) for sign in (-1, 1))
    windows = [
        (start, max(1, gap + 1)) for start, end in product(starts, ends) if (gap := (end - start).number) is not None
    ]
    size = accesses[0].buffer.shape[axis].number
    return min((each for each in windows if size is None or each[1] < size), key=lambda each: each[1], default=None)


def _common(bounds: Sequence[Sequence[Expr]], sign: int) -> list[Expr]:
    """Bounds for all the accesses, given some for each. Only those a constant apart can be compared."""
    found = []
    for candidate in bounds[0]:
        gaps = [[gap * sign for bound in each if (gap := (bound - candidate).number) is not None] for each in bounds]
        found += [candidate + sign * max(map(min, gaps))] if all(gaps) else []
    return found


def _ends(access: Access, axis: int, sign: int, changed: frozenset[Buffer]) -> list[Expr]:
    """Upper bounds of a subscript, or lower ones if the sign is negative, that are fixed while its buffer lives."""
    assert access.indices is not None
    index, loops = access.indices[axis], {each.var: each for each in access.site.loops if isinstance(each, Loop)}
    counters = {loop.variable for loop in loops.values()}

    def bounds(expr: Expr, sign: int) -> list[Expr]:
        varying = [term for term in expr.linear[0] if term.values & counters or term.reads & changed]
        if not varying:
            return [expr]
        # The innermost goes first, since its bounds may cancel with the rest.
        term = max(varying, key=lambda term: list(loops).index(term) if term in loops else len(loops))
        scale = expr.linear[0][term]
        limits = _limits(term, sign if scale > 0 else -sign, loops.get(term), bounds)  # type: ignore[call-overload]
        return [each for limit in limits for each in bounds(expr + (limit - term) * scale, sign)][:_MAX_BOUNDS]

    # A guard `slack >= 0` puts the subscript between `index - slack` and `index + slack`.
    slacks = [each.expr for guard in access.site.guards for each in constraints_of(guard.condition, guard.holds)[0]]
    slacks = [each for each in slacks if not each.reads and each.values & index.values]
    return [each for slack in (as_expr(0), *slacks) for each in bounds(index + slack * sign, sign)]


def _limits(term: Expr, sign: int, loop: Loop | None, bounds: Callable[[Expr, int], list[Expr]]) -> Sequence[Expr]:
    if loop:
        last = loop.stop - 1 if loop.trip_count is None else loop.start + loop.step * (loop.trip_count - 1)
        return alternatives(last, "arith.minsi") if sign > 0 else alternatives(loop.start, "arith.maxsi")
    if (sides := args_of(term, "arith.floordivsi")) and (sides[1].number or 0) > 0:
        return [floordiv(each, sides[1]) for each in bounds(sides[0], sign)]
    return args_of(term, "arith.minsi" if sign > 0 else "arith.maxsi")


def _narrowed(body: Body, windows: dict[Buffer, list[Window | None]]) -> Body:
    """An axis whose window is one element goes."""
    buffers = {}
    for buffer, axes in windows.items():
        sizes = [as_expr(each[1]) if each else size for size, each in zip(buffer.shape, axes, strict=True)]
        shape = tuple(size for size, each in zip(sizes, axes, strict=True) if not each or each[1] > 1)
        buffers[buffer] = replace(buffer, shape=shape, declared=None)

    def moved(expr: Expr) -> Expr:
        if not (isinstance(expr, Load) and expr.buffer in windows):
            return expr
        pairs = zip(expr.indices, windows[expr.buffer], strict=True)
        indices = tuple(index - each[0] if each else index for index, each in pairs if not each or each[1] > 1)
        return replace(expr, buffer=buffers[expr.buffer], indices=indices)

    def change(statement: Statement) -> Body:
        statement = with_expressions(statement, lambda expr: transform(expr, moved))
        if isinstance(statement, Declare):
            return (statement.replace(buffer=buffers.get(statement.buffer, statement.buffer)),)
        if isinstance(statement, Store) and isinstance(target := moved(statement.target), Load):
            return (statement.replace(buffer=target.buffer, indices=target.indices),)
        return (statement,)

    return expand(body, change)
