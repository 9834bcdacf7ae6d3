"""What is known about integers at a point of a nest, and what follows from it.

Facts are linear inequalities over the terms of sums. A claim is proved by Fourier-Motzkin elimination, which finds
that its opposite contradicts them. That is quick and never wrong, but it misses some truths that isl would find.
Both are about unbounded integers, which is right since a sum that may wrap around is a term of its own.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from math import gcd
from typing import NamedTuple

from tensorlab.ir import IntegerType, Value, i1
from tensorlab.loops.arithmetic import NEGATED, alternatives, args_of, as_index, known
from tensorlab.loops.expressions import Apply, Buffer, Choice, Expr, Size, Wrapped, as_expr
from tensorlab.loops.intervals import GREATEST, LEAST, MAX_SIZE, Counter, Interval, interval
from tensorlab.loops.rewriting import substitute
from tensorlab.loops.statements import Effect, Loop, Statement

_MAX_ROWS = 200
"""Elimination can square the number of inequalities at each step, so it gives up beyond this."""
_MAX_CASES = 4
"""How many choices within one claim are split into their two sides."""
_MAX_ITERATIONS = 1 << 44
"""No loop gets further than this, so its variable stays near its start, whatever its stop is."""


class Constraint(NamedTuple):
    """`expr >= 0`, or `expr == 0`."""

    expr: Expr
    is_equality: bool = False


def constraints_of(condition: Expr, holds: bool = True) -> tuple[list[Constraint], bool]:
    """What follows if the condition has this outcome, and whether that is all that it says."""
    if sides := _conjuncts(condition, holds):
        (left, is_left_exact), (right, is_right_exact) = (constraints_of(side, holds) for side in sides)
        return left + right, is_left_exact and is_right_exact
    if (sides := args_of(condition, "arith.xori")) and known(sides[1]):
        return constraints_of(sides[0], not holds)
    if isinstance(condition, Apply) and condition.name == "arith.cmpi" and condition.attr("predicate") in NEGATED:
        predicate = condition.attr("predicate") if holds else NEGATED[condition.attr("predicate")]
        if predicate != "ne" and condition.args[0].type is not i1 and condition.type is i1:
            excess = as_index(condition.args[0]) - as_index(condition.args[1])
            expr = {"sge": excess, "sgt": excess - 1, "sle": -excess, "slt": -excess - 1, "eq": excess}[predicate]
            return [Constraint(expr, predicate == "eq")], True
    return [], False


def _conjuncts(condition: Expr, holds: bool) -> tuple[Expr, ...]:
    """The two conditions that must both have this outcome, if it is an `and` that holds or an `or` that fails."""
    if sides := condition.parts if isinstance(condition, Choice) else args_of(condition, "arith.select"):
        settled, open = (sides[2], sides[1]) if holds else sides[1:]
        return (sides[0], open) if known(settled) == (not holds) else ()
    return args_of(condition, "arith.andi" if holds else "arith.ori")


@dataclass(frozen=True)
class Facts:
    nonnegative: tuple[Expr, ...] = ()
    counters: frozenset[Value] = frozenset()
    """The variables of the loops around."""
    loops: tuple[Counter, ...] = ()
    limits: tuple[Expr, ...] = ()
    """What is not negative since time and memory are finite. It serves only to show that a sum fits."""

    def given(self, condition: Expr, holds: bool = True) -> Facts:
        constraints = constraints_of(condition, holds)[0]
        return self._with(
            [each.expr for each in constraints] + [-each.expr for each in constraints if each.is_equality]
        )

    def inside(self, loop: Loop) -> Facts:
        """What holds on every trip."""
        last = loop.stop - 1 if loop.trip_count is None else loop.start + loop.step * (loop.trip_count - 1)
        (low, high), reach = self.interval(loop.start), self.interval(loop.step)[1] * _MAX_ITERATIONS
        ends = max(low, LEAST), min(self.interval(last)[1], high + reach, GREATEST)
        kept = self.despite(loop.writes)
        loops = (*kept.loops, Counter(loop.var, loop.start, ends))
        limits = (*kept.limits, loop.start + reach - loop.var)
        kept = Facts(kept.nonnegative, self.counters | {loop.variable}, loops, limits)
        return kept._with([loop.var - loop.start, last - loop.var])

    def after(self, statement: Statement) -> Facts:
        """What holds for the statements that follow this one."""
        if isinstance(statement, Effect) and statement.op.name in ("cf.assert", "loop.assume"):
            return self.given(statement.args[0])
        return self.despite(statement.writes)

    def with_sizes(self, shape: Iterable[Expr]) -> Facts:
        """What holds once a buffer of this shape has been allocated."""
        limits = [each for size in shape if size.number is None for each in (size, MAX_SIZE - size)]
        return replace(self, limits=(*self.limits, *limits)) if limits else self

    def despite(self, written: frozenset[Buffer]) -> Facts:
        def kept(facts: tuple[Expr, ...]) -> tuple[Expr, ...]:
            return tuple([fact for fact in facts if written.isdisjoint(fact.reads)])

        return Facts(kept(self.nonnegative), self.counters, self.loops, kept(self.limits))

    def _with(self, facts: Iterable[Expr]) -> Facts:
        split = [each for fact in facts for each in alternatives(fact, "arith.minsi")]
        return self._adding(split)._relating(split)

    def _adding(self, facts: Iterable[Expr]) -> Facts:
        return Facts(tuple(dict.fromkeys([*self.nonnegative, *facts])), self.counters, self.loops, self.limits)

    def _relating(self, sums: Iterable[Expr]) -> Facts:
        """A wrapped term is a multiple of 2**64 from its exact value, so it is often known on which side that lies."""
        gaps = [term - term.exact for each in sums for term in each.linear[0] if isinstance(term, Wrapped)]
        sure = [side for gap in gaps for side in (gap, -gap) if _holds_in_64_bits(self, side + ((1 << 64) - 1))]
        return self._adding(sure) if sure else self

    def interval(self, expr: Expr) -> Interval:
        return interval(expr, self.loops)

    def fits(self, expr: Expr, limit: int = -LEAST) -> bool:
        """Whether a sum is surely from `-limit` up to `limit`: by default, whether 64 bits hold it."""
        low, high = self.interval(expr)
        is_above = low >= -limit or _holds_in_64_bits(self, expr + limit)
        return is_above and (high < limit or _holds_in_64_bits(self, limit - 1 - expr))

    def proves(self, expr: Expr, cases: int = _MAX_CASES) -> bool:
        """Whether the index is surely not negative."""
        if expr.number is not None:
            return expr.number >= 0
        if expr in self.nonnegative or _is_impossible(_relevant(-expr - 1, self._relating([expr]).nonnegative)):
            return True
        for term in expr.walk() if cases else ():
            if sides := self._cases(term):
                return all(facts.proves(substitute(expr, {term: side}), cases - 1) for facts, side in sides)
        return False

    def _cases(self, term: Expr) -> list[tuple[Facts, Expr]]:
        """The sides of a term that chooses, each with what is known where it is chosen."""
        if sides := args_of(term, "loop.wrap"):
            return [(self._with([sides[0]]), sides[0]), (self._with([-sides[0] - 1]), sides[0] + sides[1])]
        if sides := term.parts if isinstance(term, Choice) else args_of(term, "arith.select"):
            return [(self.given(sides[0]), sides[1]), (self.given(sides[0], False), sides[2])]
        return [(self, side) for side in args_of(term, "arith.minsi") or args_of(term, "arith.maxsi")]

    def decides(self, condition: Expr) -> bool | None:
        """The condition's outcome, if it is sure."""
        if (number := known(condition)) is not None:
            return bool(number)
        for outcome in True, False:
            constraints, is_exact = constraints_of(condition, outcome)
            if is_exact and all(self.proves(e) and (not is_zero or self.proves(-e)) for e, is_zero in constraints):
                return outcome
            if any(self.proves(-e - 1) or (is_zero and self.proves(e - 1)) for e, is_zero in constraints):
                return not outcome
        return None


@lru_cache(maxsize=4096)
def _holds_in_64_bits(facts: Facts, expr: Expr) -> bool:
    """Whether the sum is not negative, given also that each term is within its interval."""
    rows = _relevant(-expr - 1, (*facts.nonnegative, *facts.limits))
    for term in dict.fromkeys(term for row in rows for term in row.linear[0]):
        low, high = facts.interval(term)
        rows += term - low, high - term
    return _is_impossible(rows)


def _inherent(term: Expr) -> Iterator[Expr]:
    """What is never negative, just because the term is what it is."""
    if isinstance(term, Size):
        yield term
    elif sides := args_of(term, "arith.minsi"):
        yield from (side - term for side in sides)
    elif sides := args_of(term, "arith.maxsi"):
        yield from (term - side for side in sides)
    elif (sides := args_of(term, "arith.floordivsi")) and (divisor := sides[1].number or 0) > 0:
        yield from (rest := sides[0] - term * divisor, divisor - 1 - rest)
    elif (sides := args_of(term, "arith.ceildivsi")) and (divisor := sides[1].number or 0):
        yield from (rest := term * abs(divisor) - (sides[0] if divisor > 0 else -sides[0]), abs(divisor) - 1 - rest)
    elif (sides := args_of(term, "arith.remsi")) and (divisor := sides[1].number or 0) > 0:
        yield from (term + (divisor - 1), divisor - 1 - term)
    elif (sides := args_of(term, "arith.index_castui")) and isinstance(type := sides[0].type, IntegerType):
        yield from (term, as_expr((1 << type.width) - 1) - term) if type.width < 63 else ()


def _relevant(claim: Expr, facts: Iterable[Expr]) -> list[Expr]:
    """The claim, and the facts that share a term with it or with each other."""
    found, left, seen = [claim], list(facts), set()
    for expr in found:
        for term in expr.linear[0]:
            if term not in seen:
                seen.add(term)
                found += [*_inherent(term), *(fact for fact in left if term in fact.linear[0])]
                left = [fact for fact in left if term not in fact.linear[0]]
    return found


def _is_impossible(nonnegative: Iterable[Expr]) -> bool:
    rows = [_tightened(*expr.linear) for expr in nonnegative]
    while len(rows) <= _MAX_ROWS:
        if any(offset < 0 for terms, offset in rows if not terms):
            return True
        signs: dict[Expr, list[int]] = {}
        for term, scale in (pair for terms, _ in rows for pair in terms.items()):
            signs.setdefault(term, [0, 0])[scale > 0] += 1
        if not signs:
            break
        gone = min(signs, key=lambda term: signs[term][0] * signs[term][1])
        lower, upper = ([row for row in rows if sign * row[0].get(gone, 0) > 0] for sign in (1, -1))
        rows = [row for row in rows if row[0] and gone not in row[0]]
        for (a, a_offset), (b, b_offset) in ((low, high) for low in lower for high in upper):
            p, q = -b[gone], a[gone]
            terms = {term: scale for term in {**a, **b} if (scale := p * a.get(term, 0) + q * b.get(term, 0))}
            rows.append(_tightened(terms, p * a_offset + q * b_offset))
        rows.sort(key=lambda row: -row[1])  # Of the rows with the same terms, only the tightest counts.
        rows = list({frozenset(row[0].items()): row for row in rows}.values())
    return False


def _tightened(terms: dict[Expr, int], offset: int) -> tuple[dict[Expr, int], int]:
    """Among integers, `2 * x - 1 >= 0` means `x - 1 >= 0`."""
    common = gcd(*terms.values()) or 1
    return {term: scale // common for term, scale in terms.items()}, offset // common
