"""Which products may become fused multiply-adds: the terms of a reduction, whose rounding is open anyway.

Any other keeps its own rounding, or `sqrt(x * x - y * y)` could be NaN where `x` equals `y`.
"""

from __future__ import annotations

from tensorlab.backends.native.reductions import reductions_in
from tensorlab.loops import Apply, Body, Buffer, Expr, Loop, Statement, Store
from tensorlab.loops.arithmetic import apply
from tensorlab.loops.rewriting import with_bodies, with_parts

_Sums = tuple[tuple[Loop, dict[Buffer, str]], ...]
"""The loops around, each with what it reduces into."""


def with_fma_allowed(body: Body, around: _Sums = ()) -> Body:
    return tuple(_statement(each, around) for each in body)


def _statement(statement: Statement, around: _Sums) -> Statement:
    if isinstance(statement, Store):
        moving = frozenset().union(*(index.values for index in statement.indices))
        is_sum = any(kinds.get(statement.buffer) == "add" and loop.variable not in moving for loop, kinds in around)
        return statement.replace(value=_terms(statement.value)) if is_sum else statement
    if isinstance(statement, Loop):
        around = (*around, (statement, reductions_in(statement)))
    return with_bodies(statement, lambda body: with_fma_allowed(body, around))


def _terms(value: Expr) -> Expr:
    match value:
        case Apply(name="arith.mulf"):
            return apply("arith.mulf", *value.args, fastmath="contract")
        case Apply(name="arith.addf" | "arith.negf"):
            return with_parts(value, tuple(map(_terms, value.args)))
    return value
