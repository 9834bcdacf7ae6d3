"""Simplifying statements by what is known of their integers: bounds, guards, assertions and assumptions."""

from __future__ import annotations

from tensorlab.ir import IndexType, IntegerType, i1, i64, index
from tensorlab.loops.arithmetic import (
    apply,
    args_of,
    as_index,
    constant,
    floordiv,
    is_speculatable,
    known,
    mod,
    negation,
)
from tensorlab.loops.exactness import exact
from tensorlab.loops.expressions import Apply, Choice, Expr, Load, Sum
from tensorlab.loops.facts import Facts
from tensorlab.loops.rewriting import with_expressions, with_parts
from tensorlab.loops.statements import Body, Declare, If, Loop, Statement, While


def simplify(body: Body, facts: Facts | None = None) -> Body:
    """Statements that do not change are kept by identity."""
    facts = facts or Facts()
    simplified: list[Statement] = []
    for statement in body:
        simplified += _statement(statement, facts)
        facts = facts.after(statement)
    return tuple(simplified)


def _statement(statement: Statement, facts: Facts) -> Body:
    if not isinstance(statement, While):
        statement = with_expressions(statement, lambda expr: simplify_expr(expr, facts))
    if isinstance(statement, If) and (holds := known(statement.condition)) is not None:
        return simplify(statement.then if holds else statement.otherwise, facts)
    if isinstance(statement, Loop) and facts.proves(statement.start - statement.stop):
        return ()
    statement = facts.descend(statement, simplify)
    if isinstance(statement, Loop | If) and all(map(_does_nothing, statement.bodies)):
        return ()
    if isinstance(statement, If) and _does_nothing(statement.then):
        return (If(negation(statement.condition), statement.otherwise, location=statement.location),)
    return () if statement.guarantee and known(statement.guarantee) else (statement,)


def _does_nothing(body: Body) -> bool:
    return all(isinstance(statement, Declare) for statement in body)


def simplify_expr(expr: Expr, facts: Facts) -> Expr:
    done: dict[Expr, Expr] = {}

    def visit(part: Expr) -> Expr:
        if part not in done:
            if isinstance(part, Choice):
                condition = visit(part.condition)
                sides = (simplify_expr(side, facts.given(condition, side is part.then)) for side in part.parts[1:])
                done[part] = _part(with_parts(part, (condition, *sides)), facts)
            else:
                new = with_parts(part, tuple([visit(inner) for inner in part.parts]))
                has_new_quotient = isinstance(new, Sum) and args_of(part, "arith.floordivsi")
                done[part] = visit(new) if has_new_quotient else _part(new, facts)
        return done[part]

    return visit(exact(expr, facts))


def _may_be_poison(expr: Expr) -> bool:
    if isinstance(expr, Load):
        return expr.type is i1  # A flag that only some paths set.
    makes_poison = ("ub.poison", "arith.shl", "arith.shr", "arith.fpto")
    return isinstance(expr, Apply) and (expr.name.startswith(makes_poison) or "overflowFlags" in expr.attrs)


def _part(expr: Expr, facts: Facts) -> Expr:
    if isinstance(expr, Choice) and expr.type is i1 and known(expr.otherwise) == 0 and is_speculatable(expr.then):
        if any(map(_may_be_poison, expr.then.walk())):  # An `and` would let that through.
            return apply("arith.select", *expr.parts)
        return apply("arith.andi", expr.condition, expr.then)
    if not isinstance(expr, Apply) or not all(isinstance(arg.type, IndexType | IntegerType) for arg in expr.args):
        return expr
    name, has_64_bits = expr.name.partition(".")[2], expr.type in (index, i64)
    if name == "cmpi":
        return expr if (outcome := facts.decides(expr)) is None else constant(outcome, i1)
    if len(expr.args) != 2 or not has_64_bits:
        return expr
    a, b = (exact(as_index(arg), facts) for arg in expr.args)
    if name == "wrap":
        return a if facts.proves(a) else a + b if facts.proves(-a - 1) else expr
    if name in ("minsi", "maxsi"):
        low, high = expr.args if facts.proves(b - a) else expr.args[::-1] if facts.proves(a - b) else (expr, expr)
        return low if name == "minsi" else high
    if name == "remsi" and facts.proves(b - 1 - a) and facts.proves(b - 1 + a):
        return expr.args[0]
    if name in ("floordivsi", "divsi", "remsi") and facts.proves(b - 1) and facts.proves(a):
        if name != "remsi" and facts.proves(b - 1 - a):
            return constant(0, expr.type)
        if name == "floordivsi" and b.number and (rows := a.linear.constant // b.number) > 0:
            return constant(rows, expr.type) if facts.is_within(a - b * rows, b) else expr
        if name != "floordivsi" and b.number:
            affine = mod(a, b) if name == "remsi" else floordiv(a, b)
            return affine if expr.type is index else apply("arith.index_cast", affine, type=i64)
    return expr
