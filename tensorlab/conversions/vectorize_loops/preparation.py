"""Bringing a function into the form that planning expects, in which fewer things depend on each other."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from math import ceil

from tensorlab.conversions.vectorize_loops.extremes import as_branch, with_extreme_apart, with_search_apart
from tensorlab.conversions.vectorize_loops.locals import forward_variables, privatise
from tensorlab.conversions.vectorize_loops.ranges import Ranges, hull, interval, longest, subscripts, within
from tensorlab.conversions.vectorize_loops.report import Notes
from tensorlab.conversions.vectorize_loops.sums import with_sums_joined
from tensorlab.conversions.vectorize_loops.tensors import is_element
from tensorlab.ir import UnsupportedError, i1
from tensorlab.loops import (
    Apply,
    Body,
    Buffer,
    Declare,
    Effect,
    Expr,
    Facts,
    If,
    Loop,
    Nest,
    Scope,
    Statement,
    Store,
    as_expr,
    verified,
    walk,
)
from tensorlab.loops.arithmetic import ceildiv, constant, minimum, unwrapped
from tensorlab.loops.building import initialised
from tensorlab.loops.checks import assumptions, preconditions, with_checks
from tensorlab.loops.cleanup import cleaned, remove_dead_stores
from tensorlab.loops.cleanup.checking import keeping_errors
from tensorlab.loops.exactness import with_safe_length
from tensorlab.loops.rewriting import Copier, expand, transform, with_bodies, with_expressions
from tensorlab.loops.simplifying import simplify

_MAX_UNROLLED_ITERATIONS = 4
_MAX_UNROLLED_WINDOW = 7
_MAX_UNROLLED_STATEMENTS = 49


def prepared(nest: Nest, notes: Notes) -> Nest:
    body = verified(expand(with_checks(simplify(expand(nest.body, _opened)), assumptions), _without_hints))
    body = expand(expand(expand(body, as_branch), with_extreme_apart), lambda statement: _unrolled(statement, notes))
    nest = cleaned(replace(nest, body=body), privatise, forward_variables, keeping_errors(remove_dead_stores))
    # Array code clamps a subscript, and planning takes each to be in bounds. The results may have some too.
    end = nest.function.body.terminator
    body = (*simplify(expand(nest.body, with_search_apart)), Effect(end, nest.results, location=end.location))
    body = with_sums_joined(verified(_rebased(with_checks(body, preconditions)[:-1], {}, Facts())))
    return replace(nest, body=expand(body, _with_lasting_condition))


def _opened(statement: Statement) -> Body:
    if not isinstance(statement, Scope):
        return (statement,)
    if not statement.has_trait("transparent"):
        raise UnsupportedError(f"'{statement.op.name}' may give its region a meaning of its own.", statement.location)
    return statement.body


def _without_hints(statement: Statement) -> Body:
    """Assumptions have been used and checked by now. Poison becomes zero, since every lane is computed."""

    def defined(expr: Expr) -> Expr:
        is_poison = isinstance(expr, Apply) and expr.name == "ub.poison" and is_element(expr.type)
        return constant(0, expr.type) if is_poison else expr

    if statement.has_trait("assumes"):
        return ()
    return (with_expressions(statement, lambda expr: transform(expr, defined)),)


def _unrolled(loop: Statement, notes: Notes) -> Body:
    """XLA fuses the iterations of a short loop into one pass, where a reduction along it would need a temporary."""
    if not isinstance(loop, Loop) or not loop.trip_count:
        return (loop,)
    inside = list(walk(loop.body))
    stores = [each for each in inside if isinstance(each, Store)]
    is_plain = all(isinstance(each, Declare | If | Store) for each in inside)
    if not is_plain or len(inside) * loop.trip_count > _MAX_UNROLLED_STATEMENTS:
        return (loop,)
    sets_variables = loop.trip_count <= _MAX_UNROLLED_ITERATIONS and not any(store.indices for store in stores)
    if not sets_variables and not (loop.trip_count <= _MAX_UNROLLED_WINDOW and any(_slides(loop, x) for x in stores)):
        return (loop,)
    notes.became(loop, "unrolled")
    copiers = (Copier({loop.var: loop.start + loop.step * n}, fresh=True) for n in range(loop.trip_count))
    return tuple(statement for copier in copiers for statement in copier.body(loop.body))


def _slides(loop: Loop, store: Store) -> bool:
    """Whether it reduces a window such as `x[i + k]`, which is a gather for all `k` and a slice for each."""
    sums = [unwrapped(at).linear.terms for _, at, _ in subscripts(store)]
    return bool(store.reduction) and any(loop.var in terms and len(terms) > 1 for terms in sums)


def _rebased(body: Body, ranges: Ranges, facts: Facts) -> Body:
    """Counts a loop's iterations from zero if it has a step, or if it is a short window that slides a long way."""
    done = []
    for statement in body:
        inside, known = ranges, facts
        if isinstance(loop := statement, Loop):
            step, lanes, most = loop.step.number or 0, hull(loop, ranges), longest(loop, ranges)
            if step > 1 or (step == 1 and most < (len(lanes) if lanes is not None else 1 << 32)):
                loop = with_safe_length(loop, facts)
                shifted = Copier({loop.var: loop.start + loop.var * step}).body(loop.body)
                stop = ceildiv(loop.stop - loop.start, step)
                if interval(stop, ranges)[1] > most / step:  # As for `i - max(i - 3, 0)`, whose terms it takes apart.
                    stop = minimum(stop, ceil(most / step))
                loop = loop.replace(start=as_expr(0), stop=stop, step=as_expr(1), body=shifted)
            statement, inside, known = loop, within(loop, ranges), facts.inside(loop)
        done.append(with_bodies(statement, partial(_rebased, ranges=inside, facts=known)))
    return tuple(done)


def _with_lasting_condition(branch: Statement) -> Body:
    """Each statement in a branch will test the condition for itself, so none may change what that reads."""
    if not isinstance(branch, If) or branch.writes.isdisjoint(branch.condition.reads):
        return (branch,)
    if len(list(walk([branch]))) == 2:
        return (branch,)
    holds = Buffer("holds", i1)
    return *initialised(holds, branch.condition, branch.location), branch.replace(condition=holds[()])
