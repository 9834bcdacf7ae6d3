"""Merging guards, lifting them out of loops, and turning them into the bounds of loops."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.dialects.loop.dialect import UNROLL
from tensorlab.loops import Body, Declare, Expr, Facts, If, Loop, Statement
from tensorlab.loops.arithmetic import all_of, args_of, conjuncts, is_speculatable, maximum, minimum, negation, solved
from tensorlab.loops.cleanup.bodies import changed_by, descend, with_facts
from tensorlab.loops.cleanup.steps import Steps
from tensorlab.loops.facts import constraints_of
from tensorlab.loops.simplifying import simplify_expr


def hoist_guards(body: Body, steps: Steps) -> Body:
    def visit(body: Body, facts: Facts) -> Body:
        statements: list[Statement] = []
        for statement, known in with_facts(body, facts):
            statement = descend(statement, known, visit)
            if isinstance(statement, Loop) and (hoisted := _hoisted(statement, known)) and steps.take("hoist-guard"):
                statement = hoisted
            if statements and (merged := _merged(statements[-1], statement)) and steps.take("merge-guards"):
                statements[-1] = descend(merged, Facts(), visit)
            else:
                statements.append(statement)
        return tuple(statements)

    return visit(body, Facts())


def tighten_ranges(body: Body, steps: Steps) -> Body:
    """Drops the iterations on which a guard around the whole body of a loop fails."""

    def visit(body: Body, facts: Facts) -> Body:
        return tuple(tightened(descend(each, known, visit), known) for each, known in with_facts(body, facts))

    def tightened(loop: Statement, facts: Facts) -> Statement:
        if not isinstance(loop, Loop):
            return loop
        for condition in _conditions(loop):
            if (narrower := _bounded(loop, condition, facts)) and steps.take("tighten-range"):
                return tightened(narrower, facts)
        return loop

    return visit(body, Facts())


def _merged(first: Statement, second: Statement) -> If | None:
    if not (isinstance(first, If) and isinstance(second, If) and first.writes.isdisjoint(first.condition.reads)):
        return None
    if second.condition is first.condition:
        return first.replace(then=first.then + second.then, otherwise=first.otherwise + second.otherwise)
    if second.condition is negation(first.condition):
        return first.replace(then=first.then + second.otherwise, otherwise=first.otherwise + second.then)
    return None


def _conditions(loop: Loop) -> list[Expr]:
    """What must all hold for an iteration to do anything."""
    match loop.body:
        case (*before, If(condition, _, ())) if all(isinstance(each, Declare) for each in before):
            return conjuncts(condition)
    return []


def _unguarded(loop: Loop, conditions: Sequence[Expr]) -> Loop:
    *declares, guard = loop.body
    assert isinstance(guard, If)
    left = [each for each in _conditions(loop) if each not in conditions]
    return loop.replace(body=(*declares, *([guard.replace(condition=all_of(left))] if left else guard.then)))


def _can_precede(expr: Expr, loop: Loop, facts: Facts) -> bool:
    """Whether it is the same on every iteration, and may be computed before the first."""
    if loop.variable in expr.values or not changed_by(loop.body).isdisjoint(expr.reads):
        return False
    return is_speculatable(expr) or facts.proves(loop.stop - loop.start - 1)


def _hoisted(loop: Loop, facts: Facts) -> If | None:
    fixed = [each for each in _conditions(loop) if _can_precede(each, loop, facts)]
    return If(all_of(fixed), (_unguarded(loop, fixed),), location=loop.body[-1].location) if fixed else None


def _bounded(loop: Loop, condition: Expr, facts: Facts) -> Loop | None:
    """The loop with a comparison of its variable as a bound, in place of a guard."""
    constraints, is_exact = constraints_of(condition)
    if not is_exact or len(constraints) != 1 or not args_of(condition, "arith.cmpi"):
        return None
    slack, is_equality = constraints[0]
    scale, rest = slack.along(loop.var)
    if not scale or not _can_precede(rest, loop, facts):
        return None
    start, stop = loop.start, loop.stop
    for sign in (1, -1) if is_equality else (1,):
        found = solved(slack * sign, loop.var)
        if not found or not facts.fits(abs(scale) - 1 - rest * sign if found[0] > 0 else rest * sign + abs(scale)):
            return None
        start, stop = (maximum(start, found[1]), stop) if found[0] > 0 else (start, minimum(stop, found[1]))
    if start is not loop.start and loop.step.number != 1:
        return None
    narrower = _unguarded(loop, [condition]).replace(start=simplify_expr(start, facts), stop=simplify_expr(stop, facts))
    return None if UNROLL in loop.marks and narrower.trip_count is None else narrower
