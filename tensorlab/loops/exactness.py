"""Turning wrapped sums into exact ones, wherever they are shown not to wrap around.

Every analysis and every schedule reads a `Sum` as arithmetic on unbounded integers, and takes a `Wrapped` for an
unknown. This is the one place that decides which of the two a program's arithmetic is.
"""

from __future__ import annotations

from dataclasses import replace

from tensorlab.ir import i64
from tensorlab.loops.arithmetic import alternatives, applied, args_of, as_index, ceildiv, choice, maximum, predicate_of
from tensorlab.loops.bounds import GREATEST, LEAST
from tensorlab.loops.expressions import Apply, Buffer, Choice, Expr, Load, Wrapped, total, wrapped
from tensorlab.loops.facts import Facts
from tensorlab.loops.rewriting import Copier, with_expressions, with_parts
from tensorlab.loops.statements import Body, Declare, Loop, Nest, Statement, Store

_SMALL = 1 << 62
"""If a number below this is added to any index and the sum wraps around, the result is beyond this."""


def with_exact_sums(nest: Nest) -> Nest:
    reshaped: dict[Buffer, Buffer] = {}

    def visit(body: Body, facts: Facts) -> tuple[Body, Facts]:
        done = []
        for statement in body:
            if isinstance(statement, Declare):
                buffer = statement.buffer
                if (shape := tuple(_size(exact(size, facts), facts) for size in buffer.shape)) != buffer.shape:
                    reshaped[buffer] = replace(buffer, shape=shape)
                facts = facts.with_sizes(shape)
            elif _may_wrap(statement):
                statement = _with_exact_expressions(statement, facts.at(statement))
                statement = facts.descend(statement, lambda inner, known: visit(inner, known)[0])
            done.append(statement)
            facts = facts.after(statement)
        return tuple(done), facts

    body, facts = visit(nest.body, Facts())
    results = tuple(exact(result, facts) for result in nest.results)
    if reshaped:
        copier = Copier(buffers=reshaped)
        body, results = copier.body(body), tuple(map(copier.expr, results))
    return replace(nest, body=body, results=results)


def _may_wrap(statement: Statement) -> bool:
    inner = (each for body in statement.bodies for each in body)
    return any(expr.may_wrap for expr in statement.expressions) or any(map(_may_wrap, inner))


def _with_exact_expressions(statement: Statement, facts: Facts) -> Statement:
    """Its own, without those of the statements inside it."""
    statement = with_expressions(statement, lambda expr: exact(expr, facts))
    if isinstance(statement, Store):
        return statement.replace(indices=tuple(_subscript(each, facts) for each in statement.indices))
    return statement.replace(stop=_stop(statement, facts)) if isinstance(statement, Loop) else statement


def exact(expr: Expr, facts: Facts) -> Expr:
    done: dict[Expr, Expr] = {}

    def visit(part: Expr) -> Expr:
        if not part.may_wrap:
            return part
        if part not in done:
            done[part] = change(part)
        return done[part]

    def change(part: Expr) -> Expr:
        if isinstance(part, Choice):
            condition = visit(part.condition)
            then, otherwise = (exact(part.parts[n], facts.given(condition, n == 1)) for n in (1, 2))
            return choice(condition, then, otherwise, location=part.location, hint=part.hint)
        part = with_parts(part, tuple([visit(inner) for inner in part.parts]))
        if isinstance(part, Wrapped):
            return next((each for each in (part.exact, _with_remainders(part)) if facts.fits(each)), part)
        if isinstance(part, Load):
            return with_parts(part, tuple([_subscript(each, facts) for each in part.indices]))
        if isinstance(part, Apply) and predicate_of(part) and part.args[0].type is i64:
            sides = tuple(map(as_index, part.args))
            if (seen := tuple(map(visit, sides))) != sides:
                return applied(part.decl, seen, part.type, part.attrs, location=part.location, hint=part.hint)
        if (sides := args_of(part, "arith.ceildivsi")) and (divisor := sides[1].number):
            return ceildiv(*sides) if facts.fits((sides[0] if divisor > 0 else -sides[0]) + abs(divisor) - 1) else part
        return part

    return visit(expr)


def with_safe_length(loop: Loop, facts: Facts) -> Loop:
    """The same loop, whose stop is not so far below its start that their difference would wrap around."""
    is_safe = any(facts.fits(bound, _SMALL) for bound in (loop.start, loop.stop)) or facts.fits(loop.stop - loop.start)
    return loop if is_safe else loop.replace(stop=maximum(loop.start, loop.stop))


def safe_alternatives(bound: Expr, name: str, facts: Facts) -> list[Expr]:
    """`min(n, 8) + 1` is the least of two sums, unless `n + 1` may overflow."""
    found, parts = alternatives(bound, name), set(bound.walk())
    return found if all(each in parts or facts.fits(each) for each in found) else [bound]


def _with_remainders(expr: Wrapped) -> Expr:
    """The same index, with each `x - d * (x // d)` in terms of the very `x` that is divided, and so between 0 and d."""
    found = expr.exact
    for term in sorted(expr.parts, key=lambda term: -term.depth):
        if (sides := args_of(term, "arith.floordivsi")) and isinstance(sides[0], Wrapped) and sides[1].number:
            copies = found.linear.terms.get(term, 0) // -sides[1].number
            found = (found + (sides[0] - sides[0].exact) * copies).modulo_width
    return found


def _is_small(expr: Expr, facts: Facts) -> bool:
    return max(map(abs, facts.interval(expr))) < _SMALL


def _split(expr: Wrapped, facts: Facts) -> tuple[Expr, Expr]:
    """Into a small sum and one term that may be any index. If their sum wraps around, it is no size or subscript."""
    small, rest = total([]), total([])
    for part in (*(term * scale for term, scale in expr.terms), total([], expr.constant)):
        small, rest = (small + part, rest) if _is_small(small + part, facts) else (small, rest + part)
    return small, rest if _is_one_term(rest) else wrapped(rest)


def _is_one_term(expr: Expr) -> bool:
    terms, offset = expr.linear
    return [*terms.values()] in ([1], [-1]) and not offset


def _size(expr: Expr, facts: Facts) -> Expr:
    return expr.exact if isinstance(expr, Wrapped) and sum(_split(expr, facts)) is expr.exact else expr


def _subscript(expr: Expr, facts: Facts) -> Expr:
    """It is exact if it is in bounds. What moves with the loops stays linear, beside an offset that may be anything."""
    if (sides := args_of(expr, "loop.wrap")) and isinstance(sides[0], Wrapped):
        return with_parts(expr, (_subscript(sides[0], facts), sides[1]))
    if not isinstance(expr, Wrapped):
        return expr
    small, rest = _split(expr, facts)
    if isinstance(rest, Wrapped):
        for var, start in reversed(facts.starts):
            scale = dict(rest.terms).get(var, 0) if isinstance(rest, Wrapped) else 0
            if scale and facts.fits((var - start) * scale + small, _SMALL):
                small, rest = small + (var - start) * scale, wrapped(rest - (var - start) * scale)
    return small + rest


def _stop(loop: Loop, facts: Facts) -> Expr:
    """One such as `n - 1` counts as exact: where it wraps around, the loop has too many iterations to finish."""
    if not isinstance(stop := loop.stop, Wrapped) or not _is_small(loop.start, facts) or loop.step.number is None:
        return stop
    low, high = facts.interval(stop.exact)
    return stop.exact if low > LEAST - (_SMALL >> 1) and high <= GREATEST and loop.step.number < 1 << 16 else stop
