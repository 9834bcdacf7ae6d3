"""Cutting a local down to the window of it that is used."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from tensorlab.loops import Body, Buffer, Declare, Expr, Facts, as_expr, total, walk
from tensorlab.loops.arithmetic import MAX, MIN, alternatives
from tensorlab.loops.bounds import extreme
from tensorlab.loops.cleanup.bodies import changed_by, descend, pinned
from tensorlab.loops.cleanup.steps import Steps
from tensorlab.loops.facts import constraints_of
from tensorlab.loops.polyhedral.accesses import Access, Site, accesses_of
from tensorlab.loops.statements import loops_in
from tensorlab.loops.views import View, redirected, reshaped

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
    index, loops = access.indices[axis], loops_in(access.site.loops)
    counters = {loop.variable for loop in loops}

    def varies(term: Expr) -> bool:
        return bool(term.values & counters or term.reads & changed)

    def bounds(expr: Expr) -> list[Expr]:
        moving = total((term, scale) for term, scale in expr.linear.terms.items() if varies(term))
        found = extreme(moving, loops, sign, varies=varies, by_cases=True)
        sides = alternatives(found, MIN if sign > 0 else MAX)[:_MAX_BOUNDS] if found else []
        return [expr - moving + side for side in sides]

    # A guard `slack >= 0` puts the subscript between `index - slack` and `index + slack`.
    slacks = [each.expr for guard in access.site.guards for each in constraints_of(guard.condition, guard.holds)[0]]
    slacks = [each for each in slacks if not each.reads and each.values & index.values]
    return [each for slack in (as_expr(0), *slacks) for each in bounds(index + slack * sign)]


def _narrowed(body: Body, windows: dict[Buffer, list[Window | None]]) -> Body:
    def view(buffer: Buffer, axes: list[Window | None]) -> View:
        """An axis whose window is one element goes."""
        sizes = [as_expr(each[1]) if each else size for size, each in zip(buffer.shape, axes, strict=True)]
        kept = [(at, each[0] if each else 0) for at, each in enumerate(axes) if not each or each[1] > 1]
        smaller = reshaped(buffer, [sizes[at] for at, _ in kept])
        return View(smaller, buffer.shape, lambda indices: [indices[at] - start for at, start in kept])

    return redirected(body, {buffer: view(buffer, axes) for buffer, axes in windows.items()})
