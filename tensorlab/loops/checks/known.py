"""Which claims need no check."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from tensorlab.ir import index
from tensorlab.loops import Apply, Buffer, Expr, Facts, Loop
from tensorlab.loops.arithmetic import all_of, compare, conjuncts


@dataclass(frozen=True)
class Known:
    facts: Facts = field(default_factory=Facts)
    conditions: frozenset[Expr] = frozenset()
    """Also those that are no linear facts, such as `n != 0`."""

    def given(self, condition: Expr) -> Known:
        facts = self.facts.given(all_of(_as_signed(condition, self.facts)))
        return Known(facts, self.conditions.union(conjuncts(condition)))

    def despite(self, written: frozenset[Buffer]) -> Known:
        return Known(self.facts.despite(written), frozenset(x for x in self.conditions if written.isdisjoint(x.reads)))

    def inside(self, loop: Loop) -> Known:
        return replace(self.despite(loop.writes), facts=self.facts.inside(loop))

    def proves(self, condition: Expr) -> bool:
        return condition in self.conditions or all(map(self.facts.decides, _as_signed(condition, self.facts)))


def _as_signed(condition: Expr, facts: Facts) -> list[Expr]:
    """`0 <= i < n` is tested in one step, as `i < n` between unsigned numbers."""
    if predicate_of(condition) == "ult" and condition.parts[0].type is index and facts.proves(condition.parts[1]):
        return [compare("sge", condition.parts[0], 0), compare("slt", *condition.parts)]
    return [condition]


def predicate_of(condition: Expr) -> str | None:
    return condition.attr("predicate") if isinstance(condition, Apply) and condition.name == "arith.cmpi" else None
