"""Loops that carry one running value: a sum, a product or an extreme so far, or `v = c * v + e` with `|c| <= 1`.

The terms are computed first, then all the values that it will have, by a scan, and then whatever uses those.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from tensorlab.conversions.vectorize_loops.distribution import Graph
from tensorlab.conversions.vectorize_loops.locals import forward_variables
from tensorlab.conversions.vectorize_loops.ranges import is_element_of_array
from tensorlab.conversions.vectorize_loops.statements import can_be_raised
from tensorlab.dialects._reductions import KINDS
from tensorlab.ir import FloatType, Location
from tensorlab.ir.types import finfo
from tensorlab.loops import Apply, Body, Buffer, Declare, Expr, If, Load, Loop, Statement, Store, as_expr, walk
from tensorlab.loops.arithmetic import apply, choice, compare, constant, known, maximum, minimum
from tensorlab.loops.building import counter, initialised, looped
from tensorlab.loops.cleanup import Steps, remove_dead_stores
from tensorlab.loops.cleanup.bodies import used_whole
from tensorlab.loops.reductions import assignment, identity, value_after
from tensorlab.loops.rewriting import splice, substitute
from tensorlab.loops.statements import declared_in
from tensorlab.loops.views import View, redirected

_RADIX = 2
"""How many shifted copies each round of a decaying scan adds up."""


class Update(NamedTuple):
    """`v = decay * v + term`, or another kind of reduction, without decay."""

    kind: str
    term: Expr
    decay: float = 1


def as_scan(loop: Loop, lanes: range, graph_of: Callable[[Loop], Graph]) -> Body | None:
    if loop.start.number is None or len(lanes) < 2:
        return None
    before, loop = _with_carry(loop)
    inside = list(walk(loop.body))
    private = declared_in(loop.body) | used_whole([loop])
    nested = {each for inner in inside if inner.bodies and not isinstance(inner, If) for each in walk([inner])}
    for store in inside:
        if not isinstance(store, Store) or store.indices or store.buffer in private or store in nested:
            continue
        is_alone = sum(store.buffer in each.writes for each in inside if not each.bodies) == 1
        update = _update(store) if is_alone and store.buffer in loop.reads and can_be_raised(store) else None
        is_steady = update and (update.decay == 1 or store in loop.body)
        if update and is_steady and (body := _scanned(loop, lanes, store, update, graph_of)):
            return *before, *body
    return None


def _with_carry(loop: Loop) -> tuple[Body, Loop]:
    """Passes on in a variable what each iteration stores for the next, as in `x[i] = x[i - 1] + e`."""
    if len(loop.body) != 1 or not isinstance(store := loop.body[0], Store) or not store.indices:
        return (), loop
    value = value_after(store)
    last = substitute(store.target, {loop.var: loop.var - 1})
    if last is store.target or last not in value.walk() or any(at.reads & loop.writes for at in store.indices):
        return (), loop
    carry = Buffer(store.buffer.name, value.type)
    start = initialised(carry, substitute(last, {loop.var: loop.start}), store.location)
    update = assignment(carry, (), substitute(value, {last: carry[()]}), store.location)
    return start, loop.replace(body=(*update, store.replace(value=carry[()], reduction=None)))


def _update(store: Store) -> Update | None:
    is_float = isinstance(store.value.type, FloatType)
    kind = KINDS[store.reduction] if store.reduction else None
    if is_float and store.value.type.dtype.itemsize < 4 and not (kind and kind.is_idempotent):
        return None  # With so few bits, rounding on each iteration shapes the result.
    if kind:
        return None if kind.is_bitwise else Update(kind.name, store.value)
    if not is_float or not (line := _as_line(store.value, store.target)):
        return None
    # With a factor above 1, its powers might overflow where the loop's own values do not.
    return Update("add", line[1], line[0]) if line[1] and 0 < abs(line[0]) <= 1 else None


def _as_line(expr: Expr, v: Load) -> tuple[float, Expr | None] | None:
    """`c` and `e`, if the expression is `c * v + e` for a constant `c`."""
    if expr is v or v.buffer not in expr.reads:
        return (1.0, None) if expr is v else (0.0, expr)
    if not isinstance(expr, Apply) or sum(v.buffer in arg.reads for arg in expr.args) != 1:
        return None
    side = int(v.buffer not in expr.args[0].reads)
    if not (line := _as_line(expr.args[side], v)):
        return None
    (slope, rest), other = line, expr.args[side - 1]
    number = known(other)
    if rest and expr.name in ("arith.addf", "arith.subf") and not any(map(is_element_of_array, other.walk())):
        return None  # As in `v + big - big`, the order may be the point.
    if expr.name == "arith.addf":
        return slope, apply(expr.name, rest, other) if rest else other
    if expr.name == "arith.subf" and side:
        return -slope, apply(expr.name, other, rest) if rest else other
    if expr.name == "arith.subf":
        return slope, apply(expr.name, rest, other) if rest else apply("arith.negf", other)
    if expr.name in ("arith.mulf", "arith.divf") and number and (expr.name == "arith.mulf" or not side):
        factor = float(number) if expr.name == "arith.mulf" else 1 / float(number)
        return slope * factor, rest and apply(expr.name, rest, other)
    return None


def _scanned(loop: Loop, lanes: range, store: Store, update: Update, graph_of: Callable[[Loop], Graph]) -> Body | None:
    variable, at, step = store.buffer, store.location, loop.var - lanes.start
    terms = Buffer("terms", variable.element, (as_expr(len(lanes) + 1),))
    graph = graph_of(loop.replace(body=splice(loop.body, store, [Store(terms, (step + 1,), update.term, location=at)])))
    (leaf,) = (each for each in graph.leaves if terms in each.writes)
    computing = graph.only([leaf])
    if variable in computing.reads or any(to is leaf and each.source.writes for _, to, each in graph.dependences):
        return None
    n = counter("scan")
    blank = looped([(n, terms.shape[0])], Store(terms, (n,), identity(update.kind, variable.element), location=at))
    first = Store(terms, (as_expr(0),), variable[()], location=at)
    scan, values = (_running if update.decay == 1 else _decaying)(terms, update, at)
    own = Buffer(variable.name, variable.element)
    body = splice(loop.body, store, [Store(variable, (), values[step + 1], location=at)])
    body = redirected(body, {variable: View(own, ())})
    using = (*initialised(own, values[step], at), *body)
    using = remove_dead_stores(forward_variables(using, Steps()), Steps())
    final = Store(variable, (), values[minimum(maximum(loop.stop - lanes.start, 0), len(lanes))], location=at)
    return Declare(terms), blank, first, computing, *scan, loop.replace(body=using), final


def _running(terms: Buffer, update: Update, at: Location) -> tuple[Body, Buffer]:
    """Each value as a reduction of its own over the terms so far, which is the pattern that becomes one scan."""
    values, i, j = Buffer("running", terms.element, terms.shape), counter("scan"), counter("scan")
    size, start = terms.shape[0], identity(update.kind, terms.element)
    if KINDS[update.kind].skips_nan:  # A NaN stays if the variable starts with it, and is otherwise passed over.
        start = terms[0]
    blank = looped([(i, size)], Store(values, (i,), start, location=at))
    scan = looped([(i, size), (j, i + 1)], Store(values, (i,), terms[j], update.kind, location=at))
    return (Declare(values), blank, scan), values


def _decaying(values: Buffer, update: Update, at: Location) -> tuple[Body, Buffer]:
    """After each round, a value takes in `_RADIX` times as many of the terms before it."""
    statements: list[Statement] = []
    type, size, reach = values.element, values.shape[0], 1
    while reach < (size.number or 0):
        i, total = counter("scan"), Buffer("running", type, values.shape)
        addends: list[Expr] = [values[i]]
        for shift in range(reach, min(reach * _RADIX, size.number or 0), reach):
            earlier = choice(compare("sge", i, shift), values[i - shift], constant(0, type))
            addends.append(_decayed(earlier, update.decay, shift))
        value = reduce(lambda a, b: apply("arith.addf", a, b), addends)
        statements += Declare(total), looped([(i, size)], Store(total, (i,), value, location=at))
        values, reach = total, reach * _RADIX
    return tuple(statements), values


def _decayed(value: Expr, decay: float, steps: int) -> Expr:
    """`value * decay ** steps`. A weight that is too small for the type comes in three factors, none of them zero.

    A large value then keeps its true share, and an infinity does not turn into NaN. Three of the least take any finite
    value to zero.
    """
    least, sign = float(finfo(value.type.dtype).tiny), -1 if decay < 0 and steps % 2 else 1
    count = 1 if abs(decay) ** steps >= least else 3
    factor = constant(sign * max(abs(decay) ** (steps / count), least), value.type)
    return reduce(lambda a, b: apply("arith.mulf", a, b), [factor] * count, value)
