"""Moves bounds checks out of an innermost loop.

A subscript that the loop does not change is checked once, before it. For one that moves in a straight line, the first
and the last iteration are tested: if both are in bounds, a copy of the loop runs that has no checks.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tensorlab.backends.native.context import Context, facts_inside
from tensorlab.backends.native.values import check_bounds, evaluate, varies
from tensorlab.backends.native.writer import Register
from tensorlab.loops import Expr, Load, Loop, Store, walk
from tensorlab.loops.arithmetic import compare, is_speculatable, sure_loads, unwrapped

_NO_WRAP = 1 << 31
"""With fewer iterations than this, and a smaller stride, a subscript cannot wrap around between its two ends."""


class Access(NamedTuple):
    element: Load
    verb: str
    is_certain: bool
    """Whether every iteration makes it."""


def accesses(loop: Loop) -> Iterator[Access]:
    for top in loop.body:
        certain = set(sure_loads(top.expressions))
        for statement in walk([top]):
            parts = dict.fromkeys(statement.parts)
            yield from (Access(x, "reads", statement is top and x in certain) for x in parts if isinstance(x, Load))
            if isinstance(statement, Store):
                yield Access(statement.target, "writes", statement is top)


def hoist_checks(c: Context, loop: Loop, first: Register, count: Register) -> tuple[Register, list[Expr]] | None:
    """For a loop of `count` iterations, at least one. Gives a test, if any is needed, and what holds if it passes."""
    f, step = c.f, loop.step.number or _NO_WRAP
    inside = c.nested()
    inside.facts = facts_inside(c.facts, loop)
    tests: dict[Expr, list[Register]] = {}
    for element, verb, is_certain in accesses(loop):
        if element.buffer not in c.places:
            continue
        for axis, (index, size) in enumerate(zip(element.indices, element.buffer.shape, strict=True)):
            if inside.is_within(index := inside.subscript(index), size):
                continue
            if is_certain and loop.is_invariant(index):
                check_bounds(c, element.buffer, axis, index, verb, element.location)
                continue
            index = index if loop.is_invariant(index) else unwrapped(index)
            (scale, rest), in_bounds = index.along(loop.var), compare("ult", index, size)
            can_test = loop.is_invariant(rest) and not varies(c, rest) and (is_certain or is_speculatable(rest))
            if in_bounds not in tests and can_test and abs(scale * step) < _NO_WRAP and (scale or is_certain):
                start = f.binary("add", evaluate(c, rest), f.binary("mul", first, scale))
                end = f.binary("add", start, f.binary("mul", f.binary("sub", count, 1), scale * step))
                limit = evaluate(c, c.places[element.buffer].shape[axis])
                tests[in_bounds] = [f.compare("ult", start, limit), f.compare("ult", end, limit)]
                tests[compare("sge", index, 0)] = []
    if not tests:
        return None
    passes = f.compare("ult", count, _NO_WRAP)
    for test in (test for pair in tests.values() for test in pair):
        passes = f.binary("and", passes, test)
    return passes, list(tests)
