"""What is known about integers at a point of a nest, and what follows from it.

Facts are linear inequalities over the terms of sums, and something is proved by finding that its opposite contradicts
them. That is about unbounded integers, which is right since a sum that may wrap around is a term of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeVar

from tensorlab.ir import Value, i1, index
from tensorlab.ir.linear import Linear, combination
from tensorlab.loops.arithmetic import (
    MIN,
    NEGATED,
    alternatives,
    args_of,
    as_choice,
    as_index,
    conjuncts,
    known,
    negation,
    predicate_of,
)
from tensorlab.loops.bounds import GREATEST, LEAST, MAX_SIZE, Interval, Intervals, bounds_of, interval, last_value
from tensorlab.loops.elimination import is_impossible
from tensorlab.loops.expressions import Buffer, Expr, Sum, Wrapped, total
from tensorlab.loops.rewriting import substitute
from tensorlab.loops.statements import Body, If, Loop, Statement, While

S = TypeVar("S", bound=Statement)

_MAX_CASES = 4
"""How many choices within one question are split into their two sides."""
_MAX_ITERATIONS = 1 << 44
"""No loop gets further than this, so its variable stays near its start, whatever its stop is."""
_FAR = 1 << 62
"""A sum that stays within this has surely not wrapped around."""
_SLACKS = {"sge": (1, 0), "sgt": (1, 1), "sle": (-1, 0), "slt": (-1, 1), "eq": (1, 0)}
"""A comparison of `a` with `b` says that `sign * (a - b) - gap` is not negative."""


class Constraint(NamedTuple):
    """`expr >= 0`, or `expr == 0`."""

    expr: Expr
    is_equality: bool = False


def constraints_of(condition: Expr, holds: bool = True) -> tuple[list[Constraint], bool]:
    """What follows if the condition is true, or false if not `holds`, and whether that is all that it says."""
    if sides := _conjuncts(condition, holds):
        (left, is_left_exact), (right, is_right_exact) = (constraints_of(side, holds) for side in sides)
        return left + right, is_left_exact and is_right_exact
    if (sides := args_of(condition, "arith.xori")) and known(sides[1]):
        return constraints_of(sides[0], not holds)
    if (predicate := predicate_of(condition)) in NEGATED:
        predicate = predicate if holds else NEGATED[predicate]
        if predicate in _SLACKS and condition.parts[0].type is not i1 and condition.type is i1:
            sign, gap = _SLACKS[predicate]
            a, b = map(as_index, condition.parts)
            return [Constraint(total([(a, sign), (b, -sign)], -gap), predicate == "eq")], True
    return [], False


def _conjuncts(condition: Expr, holds: bool) -> tuple[Expr, ...]:
    """The two conditions that must both hold, or both fail, if it is an `and` that holds or an `or` that fails."""
    if sides := as_choice(condition):
        settled, open = (sides[2], sides[1]) if holds else sides[1:]
        return (sides[0], open) if known(settled) == (not holds) else ()
    return args_of(condition, "arith.andi" if holds else "arith.ori")


@dataclass(frozen=True)
class Facts:
    nonnegative: tuple[Expr, ...] = ()
    conditions: frozenset[Expr] = frozenset()
    """Those that hold, also where they are no inequalities, such as `n != 0`."""
    starts: tuple[tuple[Expr, Expr], ...] = ()
    """The variable and the start of each loop around."""
    intervals: Intervals = ()
    limits: tuple[Expr, ...] = ()
    """What is not negative since time and memory are finite. Like the intervals, it only shows that a sum fits."""

    # Going through a nest.

    def given(self, condition: Expr, holds: bool = True) -> Facts:
        parts = conjuncts(condition if holds else negation(condition))
        return replace(self._assuming(condition, holds), conditions=self.conditions.union(parts))

    def inside(self, loop: Loop) -> Facts:
        """What holds on every iteration."""
        kept, last = self.despite(loop.writes), last_value(loop)
        (low, high), reach = self.interval(loop.start), self.interval(loop.step)[1] * _MAX_ITERATIONS
        ends = max(low, LEAST), min(self.interval(last)[1], high + reach, GREATEST)
        starts, intervals = (*kept.starts, (loop.var, loop.start)), (*kept.intervals, (loop.var, ends))
        limits = (*kept.limits, loop.start + reach - loop.var)
        kept = Facts(kept.nonnegative, kept.conditions, starts, intervals, limits)
        return kept._with([loop.var - loop.start, last - loop.var])

    def at(self, statement: Statement) -> Facts:
        """What holds for the statement's own expressions. The condition of a `while` is tested again and again."""
        return self.despite(statement.writes) if isinstance(statement, While) else self

    def in_bodies(self, statement: Statement) -> list[Facts]:
        """What holds at the start of each of the statement's bodies."""
        match statement:
            case Loop():
                return [self.inside(statement)]
            case If(condition, _, otherwise):
                return [self.given(condition), self.given(condition, False) if otherwise else self]
            case While(_, condition):
                return [self.at(statement), self.at(statement).given(condition)]
        return [self] * len(statement.BODIES)

    def descend(self, statement: S, change: Callable[[Body, Facts], Body]) -> S:
        """Changes each of the statement's bodies, under the facts that hold at its start."""
        bodies = map(change, statement.bodies, self.in_bodies(statement))
        return statement.replace(**dict(zip(statement.BODIES, bodies, strict=True)))

    def after(self, statement: Statement) -> Facts:
        """What holds for the statements that follow this one."""
        return self.given(statement.guarantee) if statement.guarantee else self.despite(statement.writes)

    def with_sizes(self, shape: Iterable[Expr]) -> Facts:
        """What holds once a buffer of this shape has been allocated."""
        limits = [each for size in shape if size.number is None for each in (size, MAX_SIZE - size)]
        return replace(self, limits=(*self.limits, *limits)) if limits else self

    def despite(self, written: frozenset[Buffer]) -> Facts:
        def kept(facts: Iterable[Expr]) -> tuple[Expr, ...]:
            return tuple([fact for fact in facts if written.isdisjoint(fact.reads)])

        if written.isdisjoint(self.reads):
            return self
        conditions = frozenset(kept(self.conditions))
        return Facts(kept(self.nonnegative), conditions, self.starts, self.intervals, kept(self.limits))

    # Questions. "No" always means "not shown".

    @cached_property
    def reads(self) -> frozenset[Buffer]:
        """The memory that the facts rest on."""
        return frozenset().union(*[fact.reads for fact in (*self.nonnegative, *self.conditions, *self.limits)])

    @property
    def counters(self) -> frozenset[Value]:
        """The variables of the loops around."""
        return frozenset().union(*[var.values for var, _ in self.starts])

    def proves(self, expr: Expr) -> bool:
        """Whether the index is not negative."""
        return expr.number >= 0 if expr.number is not None else _proves(self, expr, _MAX_CASES)

    def is_within(self, subscript: Expr, size: Expr) -> bool:
        return self.proves(subscript) and self.proves(size - 1 - subscript)

    def implies(self, condition: Expr, holds: bool = True) -> bool:
        """Whether the condition is surely true, or surely false if not `holds`."""
        if (number := known(condition)) is not None:
            return bool(number) == holds
        if holds and condition in self.conditions:
            return True
        constraints, is_exact = self._constraints(condition, holds)
        if is_exact and all(self.proves(e) and (not is_zero or self.proves(-e)) for e, is_zero in constraints):
            return True
        opposite = self._constraints(condition, not holds)[0]
        return any(self.proves(-e - 1) or (is_zero and self.proves(e - 1)) for e, is_zero in opposite)

    def decides(self, condition: Expr) -> bool | None:
        """Whether the condition is true, or `None` if that is not known."""
        return next((holds for holds in (True, False) if self.implies(condition, holds)), None)

    def interval(self, expr: Expr) -> Interval:
        return interval(expr, self.intervals)

    def fits(self, expr: Expr, limit: int = -LEAST) -> bool:
        """Whether a sum is from `-limit` up to `limit`: by default, whether 64 bits hold it."""
        low, high = self.interval(expr)
        is_above = low >= -limit or _holds_in_64_bits(self, expr + limit)
        return is_above and (high < limit or _holds_in_64_bits(self, limit - 1 - expr))

    def never_wraps(self, expr: Expr) -> bool:
        """Whether no sum in it wraps around, even in a program that breaks its promise that none does.

        Unlike `fits`, this rests on the inequalities alone. They read the sides of any comparison as sums.
        """
        compared = [as_index(side) for part in expr.walk() if predicate_of(part) for side in part.parts]
        sums = [part for each in (expr, *compared) for part in each.walk() if type(part) is Sum]
        return all(self.proves(_FAR - each) and self.proves(each + _FAR) for each in sums)

    # Adding inequalities.

    def _constraints(self, condition: Expr, holds: bool) -> tuple[list[Constraint], bool]:
        """`0 <= i < n` is tested in one step, as `i < n` between unsigned numbers."""
        if holds and predicate_of(condition) == "ult" and condition.type is i1:
            subscript, size = condition.parts
            if size.type is index and self.proves(size):
                return [Constraint(subscript), Constraint(size - 1 - subscript)], True
        return constraints_of(condition, holds)

    def _assuming(self, condition: Expr, holds: bool) -> Facts:
        constraints = self._constraints(condition, holds)[0]
        return self._with([e for e, _ in constraints] + [-e for e, is_zero in constraints if is_zero])

    def _with(self, facts: Iterable[Expr]) -> Facts:
        split = [each for fact in facts for each in alternatives(fact, MIN)]
        return self._adding(split)._relating(split)

    def _adding(self, facts: Iterable[Expr]) -> Facts:
        nonnegative = tuple(dict.fromkeys([*self.nonnegative, *facts]))
        return Facts(nonnegative, self.conditions, self.starts, self.intervals, self.limits)

    def _relating(self, sums: Iterable[Expr]) -> Facts:
        """A wrapped term is a multiple of 2**64 from its exact value, so it is often known on which side that lies."""
        gaps = [term - term.exact for each in sums for term in each.linear.terms if isinstance(term, Wrapped)]
        sure = [side for gap in gaps for side in (gap, -gap) if _holds_in_64_bits(self, side + ((1 << 64) - 1))]
        return self._adding(sure) if sure else self


@lru_cache(maxsize=4096)
def _proves(facts: Facts, expr: Expr, cases: int) -> bool:
    """By contradiction, or else for each case of a term that chooses. Unrolling asks the same many times."""
    if expr.number is not None:
        return expr.number >= 0
    if expr in facts.nonnegative or _follows(expr, _relevant(expr, facts._relating([expr]).nonnegative)[0]):
        return True
    for term in expr.walk() if cases else ():
        if sides := bounds_of(term).cases(*term.parts):
            return all(
                _proves(facts._assuming(test, holds) if test else facts, substitute(expr, {term: side}), cases - 1)
                for side, test, holds in sides
            )
    return False


def _holds_in_64_bits(facts: Facts, expr: Expr) -> bool:
    """Whether the sum is not negative, given also that each term is within its interval."""
    rows, terms = _relevant(expr, (*facts.nonnegative, *facts.limits))
    return _follows(expr, rows, tuple([(term, facts.interval(term)) for term in terms]))


def _relevant(expr: Expr, facts: Iterable[Expr]) -> tuple[tuple[Expr, ...], list[Expr]]:
    """The inequalities that bear on a sum's terms, directly or through each other; and the terms of them all."""
    found: list[Expr] = []
    terms, left = list(expr.linear.terms), [(fact, fact.linear.terms) for fact in facts]
    seen = set(terms)
    for term in terms:
        new = [*_inherent(term), *[fact for fact, own in left if term in own]]
        left = [(fact, own) for fact, own in left if term not in own]
        terms += dict.fromkeys([each for fact in new for each in fact.linear.terms if each not in seen])
        seen.update(*[fact.linear.terms for fact in new])
        found += new
    return tuple(found), terms


@lru_cache(maxsize=4096)
def _inherent(term: Expr) -> Iterable[Expr]:
    return bounds_of(term).inequalities(term, *term.parts)


@lru_cache(maxsize=4096)
def _follows(expr: Expr, nonnegative: tuple[Expr, ...], intervals: Intervals = ()) -> bool:
    rows = [combination([(expr.linear, -1)], -1), *[each.linear for each in nonnegative]]
    for term, (low, high) in intervals:
        rows += Linear({term: 1}, -low), Linear({term: -1}, high)
    return is_impossible(rows)
