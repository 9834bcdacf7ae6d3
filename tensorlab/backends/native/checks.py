"""Moves bounds checks out of an innermost loop.

A subscript that the loop does not change is checked once, before it. For one that moves in a straight line, the first
and the last iteration are tested: if both are in bounds, a copy of the loop runs that has no checks.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tensorlab.backends.native.context import TRUE, Context, facts_inside
from tensorlab.backends.native.values import check_bounds, evaluate, unwrapped, varies
from tensorlab.backends.native.writer import Register
from tensorlab.loops import Declare, Expr, Load, Loop, Store, walk
from tensorlab.loops.arithmetic import args_of, compare, is_speculatable, sure_loads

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
            parts = dict.fromkeys(part for expr in statement.expressions for part in expr.walk())
            yield from (Access(x, "reads", statement is top and x in certain) for x in parts if isinstance(x, Load))
            if isinstance(statement, Store):
                yield Access(statement.target, "writes", statement is top)


def changes_in(loop: Loop) -> frozenset[object]:
    """The buffers and the variables whose values differ between iterations."""
    inside = list(walk([loop]))
    declared = [statement.buffer for statement in inside if isinstance(statement, Declare)]
    return loop.writes.union(declared, [statement.variable for statement in inside if isinstance(statement, Loop)])


def hoist_checks(c: Context, loop: Loop, first: Register, count: Register) -> tuple[Register, list[Expr]] | None:
    """For a loop of `count` iterations, at least one. Gives a test, if any is needed, and what holds if it passes."""
    f, changing, step = c.f, changes_in(loop), loop.step.number or _NO_WRAP
    inside = c.nested()
    inside.facts = facts_inside(c.facts, loop)
    tests: dict[Expr, list[Register]] = {}

    def is_fixed(expr: Expr) -> bool:
        return changing.isdisjoint(expr.reads) and changing.isdisjoint(expr.values)

    for element, verb, is_certain in accesses(loop):
        if element.buffer not in c.places:
            continue
        for axis, (index, size) in enumerate(zip(element.indices, element.buffer.shape, strict=True)):
            if inside.is_within(index := unwrapped(inside, index), size):
                continue
            if is_certain and is_fixed(index):
                check_bounds(c, element.buffer, axis, index, verb, element.location)
                continue
            index = index if is_fixed(index) else (args_of(index, "loop.wrap") or [index])[0]
            (scale, rest), in_bounds = index.along(loop.var), compare("ult", index, size)
            can_test = is_fixed(rest) and not varies(c, rest) and (is_certain or is_speculatable(rest))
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


def grant(c: Context, conditions: list[Expr]) -> None:
    c.known.update(dict.fromkeys(conditions, TRUE))
