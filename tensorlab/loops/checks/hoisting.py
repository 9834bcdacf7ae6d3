"""Moving checks out of a loop.

One that is linear in the loop's variable is made for the first and the last iteration. Any other goes into a loop of
its own, before the one that does the work, unless it reads what that one writes.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from tensorlab.ir import Location, Value, i1, index
from tensorlab.loops import (
    Body,
    Buffer,
    Effect,
    Expr,
    Facts,
    If,
    Load,
    Loop,
    Statement,
    Store,
    Var,
    declared_in,
    walk,
)
from tensorlab.loops.arithmetic import compare, constant, floordiv, is_speculatable, negation, predicate_of
from tensorlab.loops.building import counter, initialised, looped, nth_counter
from tensorlab.loops.rewriting import Copier, expand, substitute
from tensorlab.loops.statements import loops_in


@dataclass(frozen=True, eq=False, repr=False)
class Check(Effect):
    """A `cf.assert` that was added here, and so may move."""


def hoisted(loop: Loop, facts: Facts, is_outermost: bool) -> Body:
    """The checks that can leave the loop, and then the loop without them."""
    early, inside = _split(loop.body, loop.writes | declared_in(loop.body))
    checks = _before(loop, early, facts)
    if is_outermost:
        checks = tuple(each for check in checks for each in _by_whole_tables(check))
    return *checks, loop.replace(body=inside)


def only_checks(statement: Statement) -> bool:
    inside = list(walk([statement]))
    return all(isinstance(each, Check | If | Loop) for each in inside) and isinstance(inside[-1], Check)


def _split(body: Body, changing: frozenset[Buffer]) -> tuple[Body, Body]:
    """The checks that read none of these buffers, under their branches; and all the rest."""
    early: list[Statement] = []
    rest: list[Statement] = []
    for statement in body:
        if only_checks(statement) and changing.isdisjoint(statement.reads):
            early.append(statement)
        elif isinstance(statement, If) and changing.isdisjoint(statement.condition.reads):
            (early_then, then), (early_otherwise, otherwise) = (_split(side, changing) for side in statement.bodies)
            if early_then or early_otherwise:
                early.append(statement.replace(then=early_then, otherwise=early_otherwise))
            rest.append(statement.replace(then=then, otherwise=otherwise))
        else:
            rest.append(statement)
    return tuple(early), tuple(rest)


def _before(loop: Loop, checks: Body, facts: Facts) -> Body:
    """What makes these checks for every iteration of the loop."""
    if not checks:
        return ()
    runs = compare("slt", loop.start, loop.stop)
    once, each = _at_the_ends(loop, tuple({_form(check): check for check in checks}.values()), facts.given(runs))
    if once and not facts.implies(runs):
        once = (If(runs, once, location=loop.location),)
    if not each:
        return once
    var = counter("check")
    body = Copier({loop.var: var}, fresh=True).body(each)
    return *once, Loop(var.value, loop.start, loop.stop, body, loop.step, location=loop.location)


def _form(check: Statement, depth: int = 0) -> Hashable:
    """Equal for checks that differ only in the names of their loops' variables."""
    if isinstance(check, Loop):
        check = check.replace(body=Copier({check.var: nth_counter(depth)}).body(check.body))
    inside = (tuple(_form(each, depth + 1) for each in body) for body in check.bodies)
    return tuple(check.expressions), *inside


def _at_the_ends(loop: Loop, checks: Body, facts: Facts) -> tuple[Body, Body]:
    """The checks that can be made once for a loop that runs, and those that must be made in each iteration."""
    once: list[Statement] = []
    each: list[Statement] = []
    for check in checks:
        if not any(loop.variable in expr.values for inner in walk([check]) for expr in inner.expressions):
            once.append(check)
        elif isinstance(check, If) and loop.variable not in check.condition.values:
            (once_then, then), (once_otherwise, otherwise) = (_at_the_ends(loop, side, facts) for side in check.bodies)
            once += [check.replace(then=once_then, otherwise=once_otherwise)] * bool(once_then or once_otherwise)
            each += [check.replace(then=then, otherwise=otherwise)] * bool(then or otherwise)
        elif isinstance(check, Check) and (ends := _ends(loop, check.args[0])):
            for condition in ends:
                if not facts.implies(condition):
                    once.append(check.replace(args=(condition,)))
                    facts = facts.given(condition)
        else:
            each.append(check)
    return tuple(once), tuple(each)


def _ends(loop: Loop, condition: Expr) -> list[Expr]:
    """If the condition bounds something that moves in a straight line: what makes it hold all the way."""
    step = loop.step.number
    if not step or predicate_of(condition) not in ("ult", "slt", "sle", "sgt", "sge"):
        return []
    moving, bound = condition.parts
    if moving.type is not index:
        return []
    scale, rest = moving.along(loop.var)
    if loop.variable in rest.values | bound.values:
        return []
    last = loop.stop - 1 if step == 1 else loop.start + floordiv(loop.stop - 1 - loop.start, step) * step
    ends = [substitute(condition, {loop.var: end}) for end in (loop.start, last)]
    if predicate_of(condition) == "ult" and abs(scale) > 1:
        # In a longer loop it could wrap around, and come back in bounds.
        return [compare("ult", last - loop.start, bound), *ends]
    return ends


def _by_whole_tables(checks: Statement) -> Body:
    """Loops such as those over the rows of a sparse matrix are slow to check, and all the elements of their table of
    subscripts are usually good. So the loops run only if some element is not."""
    loops = loops_in(walk([checks]))
    counters = {loop.variable for loop in loops}
    ragged = [each for loop in loops if loop.start.reads or loop.stop.reads for each in walk(loop.body)]
    tests = {each: test for each in ragged if isinstance(each, Check) and (test := _on_table(each, counters))}
    if not tests:
        return (checks,)
    good, at = Buffer("good", i1), checks.location
    sweeps = [_sweep(good, table, condition, at) for table, condition in dict.fromkeys(tests.values())]
    start = initialised(good, constant(True, i1), at)
    slow = If(negation(good[()]), Copier(fresh=True).body(_keeping(checks, tests.__contains__)), location=at)
    return *_keeping(checks, lambda check: check not in tests), *start, *sweeps, slow


def _sweep(good: Buffer, table: Buffer, condition: Expr, location: Location) -> Statement:
    stops = [(nth_counter(axis), size) for axis, size in enumerate(table.shape)]
    return Copier(fresh=True).statement(looped(stops, Store(good, (), condition, "and", location=location)))


def _on_table(check: Check, counters: set[Value]) -> tuple[Buffer, Expr] | None:
    """If all that varies in the condition is one element of an argument: that, and the condition on any element."""
    (condition,) = check.args
    for element in condition.walk():
        if isinstance(element, Load) and element.buffer.home == "argument":
            rest = substitute(condition, {element: Var(Value(element.type))})
            if not rest.reads and counters.isdisjoint(rest.values) and is_speculatable(rest):
                anywhere = element.buffer[[nth_counter(axis) for axis in range(len(element.indices))]]
                return element.buffer, substitute(condition, {element: anywhere})
    return None


def _keeping(checks: Statement, keep: Callable[[Statement], bool]) -> Body:
    return expand([checks], lambda each: (each,) if any(each.bodies) or (not each.bodies and keep(each)) else ())
