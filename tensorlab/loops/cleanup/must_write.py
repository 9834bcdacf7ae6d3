"""The elements that a statement is sure to write, and which trip of it writes a given one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tensorlab.loops import Body, Buffer, Expr, Facts, If, Load, Loop, Statement, Store, While, total
from tensorlab.loops.arithmetic import floordiv, negation
from tensorlab.loops.cleanup.bodies import changed_by, with_facts
from tensorlab.loops.rewriting import substitute

REMEMBERED = 128
"""Each access is compared with the fillings that are remembered, so a limit keeps a clean-up linear."""

_MAX_DEPTH = 12
"""Every level asks about all that is below it, so the worst is assumed of what lies deeper than this."""

Trip = dict[Expr, Expr]
"""A value for each loop's variable."""


@dataclass(frozen=True, eq=False)
class Filling:
    """A store that runs on every trip of some loops, whenever some guards hold."""

    store: Store
    loops: tuple[Loop, ...] = ()
    guards: tuple[Expr, ...] = ()

    @cached_property
    def inputs(self) -> frozenset[Buffer]:
        """The buffers that decide which elements it writes."""
        bounds = [bound for loop in self.loops for bound in loop.expressions]
        return frozenset().union(*(expr.reads for expr in (*self.store.indices, *self.guards, *bounds)))

    @cached_property
    def writes_once(self) -> bool:
        """Whether each loop has a subscript to itself, so that no element is written twice."""
        counters = {loop.variable for loop in self.loops}
        terms = [[term for term in index.linear.terms if term.values & counters] for index in self.store.indices]
        return all([loop.var] in terms for loop in self.loops)

    def trip_for(self, element: Load, facts: Facts) -> Trip | None:
        """A trip that surely writes the element."""
        if element.buffer is not self.store.buffer:
            return None
        trip = self._guess(element.indices)
        gaps = [substitute(own, trip) - other for own, other in zip(self.store.indices, element.indices, strict=True)]
        claims = [*gaps, *(-gap for gap in gaps)]
        for loop in self.loops:
            claims += [trip[loop.var] - substitute(loop.start, trip), substitute(loop.stop, trip) - trip[loop.var] - 1]
        is_sure = all(map(facts.proves, claims)) and all(facts.decides(substitute(each, trip)) for each in self.guards)
        return trip if is_sure else None

    def _guess(self, indices: Sequence[Expr]) -> Trip:
        """Reads each subscript as a number whose digits are loop variables, as `32 * i + j` is."""
        trip: Trip = {}
        counters: set[Expr] = {loop.var for loop in self.loops}
        for own, other in zip(self.store.indices, indices, strict=True):
            digits = [
                (term, scale) for term, scale in own.linear.terms.items() if term in counters and term not in trip
            ]
            rest = other - substitute(own - total(digits), trip)
            for counter, scale in sorted(digits, key=lambda digit: -abs(digit[1])):
                trip[counter] = floordiv(rest if scale > 0 else -rest, abs(scale))
                rest -= trip[counter] * scale
        for loop in self.loops:
            trip.setdefault(loop.var, substitute(loop.start, trip))
        return trip


def fillings(statement: Statement) -> list[Filling]:
    changed = changed_by((statement,))
    return [each for each in _fillings(statement) if changed.isdisjoint(each.inputs)]


def _fillings(statement: Statement, depth: int = 0) -> Iterator[Filling]:
    if depth > _MAX_DEPTH:
        return
    sides = [[each for inner in body for each in _fillings(inner, depth + 1)] for body in statement.bodies]
    match statement:
        case Store(reduction=None):
            yield Filling(statement)
        case Loop() if statement.step.number == 1:
            yield from (replace(each, loops=(statement, *each.loops)) for each in sides[0])
        case If(condition):
            for side, guard in zip(sides, (condition, negation(condition)), strict=True):
                yield from (replace(each, guards=(guard, *each.guards)) for each in side)
            then, otherwise = ([each for each in side if not each.loops and not each.guards] for side in sides)
            yield from (each for each in then if any(each.store.target is other.store.target for other in otherwise))


def reads_old(body: Body, buffer: Buffer, facts: Facts, written: Sequence[Filling] = (), depth: int = 0) -> bool:
    """Whether the body may read an element that neither it nor one of these fillings has written before."""
    for statement, known in with_facts(body, facts):
        known = known.despite(statement.writes) if isinstance(statement, While) else known
        written = [each for each in written[-REMEMBERED:] if statement.writes.isdisjoint(each.inputs)]
        if buffer not in statement.reads | statement.writes:
            continue
        if depth > _MAX_DEPTH:
            return True
        loads = [part for expr in statement.expressions for part in expr.walk() if isinstance(part, Load)]
        loads += [statement.target] if isinstance(statement, Store) and statement.reduction else []
        if any(load.buffer is buffer and all(each.trip_for(load, known) is None for each in written) for load in loads):
            return True
        for side, inner in enumerate(statement.bodies):
            if isinstance(statement, If):
                inside = known.given(statement.condition, side == 0)
            else:
                inside = known.inside(statement) if isinstance(statement, Loop) else known
            if reads_old(inner, buffer, inside, written, depth + 1):
                return True
        written = [*written, *(each for each in fillings(statement) if each.store.buffer is buffer)]
    return False
