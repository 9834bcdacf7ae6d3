"""Moves bounds checks out of an innermost loop.

A subscript that the loop does not change is checked once, before it. For one that moves in a straight line, the first
and the last trip are tested: if both are in bounds, a copy of the loop runs that has no checks.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tensorlab.backends.native import proofs
from tensorlab.backends.native.context import TRUE, Context
from tensorlab.backends.native.values import check_bounds, evaluate, unwrapped, varies
from tensorlab.backends.native.writer import Register
from tensorlab.loops import Choice, Declare, Expr, Load, Loop, Store, walk
from tensorlab.loops.arithmetic import args_of, compare, is_speculatable

_NO_WRAP = 1 << 31
"""With fewer trips than this, and a smaller stride, a subscript cannot wrap around between its two ends."""


class Access(NamedTuple):
    element: Load
    verb: str
    is_certain: bool
    """Whether every trip makes it."""


def _loads(expr: Expr, is_certain: bool, seen: set[tuple[Expr, bool]]) -> Iterator[Access]:
    if (expr, is_certain) not in seen and expr.reads:
        seen.add((expr, is_certain))
        for at, part in enumerate(expr.parts):
            yield from _loads(part, is_certain and not (at and isinstance(expr, Choice)), seen)
        if isinstance(expr, Load):
            yield Access(expr, "reads", is_certain)


def accesses(loop: Loop) -> Iterator[Access]:
    seen: set[tuple[Expr, bool]] = set()
    for top in loop.body:
        for statement in walk([top]):
            for expr in statement.expressions:
                yield from _loads(expr, statement is top, seen)
            if isinstance(statement, Store):
                yield Access(statement.target, "writes", statement is top)


def changes_in(loop: Loop) -> frozenset[object]:
    """The buffers and the variables whose values differ from trip to trip."""
    inside = list(walk([loop]))
    declared = [statement.buffer for statement in inside if isinstance(statement, Declare)]
    return loop.writes.union(declared, [statement.variable for statement in inside if isinstance(statement, Loop)])


def hoist_checks(c: Context, loop: Loop, first: Register, count: Register) -> tuple[Register, list[Expr]] | None:
    """For a loop of `count` trips, at least one. Gives a test, if any is needed, and what holds if it passes."""
    f, changing, step = c.f, changes_in(loop), loop.step.number or _NO_WRAP
    inside = c.nested()
    inside.facts = proofs.inside(c.facts, loop)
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
            scale = index.linear[0].get(loop.var, 0)
            rest, claim = index - loop.var * scale, compare("ult", index, size)
            can_test = is_fixed(rest) and not varies(c, rest) and (is_certain or is_speculatable(rest))
            if claim not in tests and can_test and abs(scale * step) < _NO_WRAP and (scale or is_certain):
                start = f.binary("add", evaluate(c, rest), f.binary("mul", first, scale))
                end = f.binary("add", start, f.binary("mul", f.binary("sub", count, 1), scale * step))
                limit = evaluate(c, c.places[element.buffer].shape[axis])
                tests[claim] = [f.compare("ult", start, limit), f.compare("ult", end, limit)]
                tests[compare("sge", index, 0)] = []
    if not tests:
        return None
    passes = f.compare("ult", count, _NO_WRAP)
    for test in (test for pair in tests.values() for test in pair):
        passes = f.binary("and", passes, test)
    return passes, list(tests)


def grant(c: Context, claims: list[Expr]) -> None:
    c.known.update(dict.fromkeys(claims, TRUE))
