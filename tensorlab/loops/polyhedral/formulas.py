"""Two accesses as one formula in isl's notation, over the iteration of the first and that of the second.

A term that is not affine becomes an unknown. Where it is sure to have one value in both iterations, they share
the unknown. Otherwise it may be anything in either, so subscripts that depend on data are taken to collide.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from tensorlab.ir import UnsupportedError, i1
from tensorlab.ir.loading import uninterrupted
from tensorlab.loops import Apply, Buffer, Choice, Expr, Loop, Size, Var, Wrapped
from tensorlab.loops.arithmetic import args_of, known
from tensorlab.loops.facts import constraints_of
from tensorlab.loops.intervals import GREATEST, LEAST, interval
from tensorlab.loops.polyhedral.accesses import Site

SIDES = "st"
"""The source's iteration is `[s0, s1, ...]`, and the target's `[t0, t1, ...]`."""


@cache
def isl() -> Any:
    try:
        with uninterrupted():
            import islpy
    except ImportError:
        raise UnsupportedError("dependence analysis needs islpy, which has no build for Windows.") from None
    return islpy


def first_point(points: Any) -> tuple[int, ...]:
    """The lexicographically least of an `isl.Set` that is bounded below and not empty.

    It is found by bisection, since isl's `lexmin` and `dim_min_val` go wrong on some unions of strided sets.
    """
    variables, point = isl().dim_type.set, coordinates(points.sample_point())
    for axis in range(len(point)):
        step = 1
        while step:  # It doubles while there are points that much lower, and halves while there are none.
            lower = points.upper_bound_val(variables, axis, isl().Val(str(point[axis] - step))).sample_point()
            point, step = (point, step // 2) if lower.is_void() else (coordinates(lower), step * 2)
        points = points.fix_val(variables, axis, isl().Val(str(point[axis])))
    return point


def coordinates(point: Any) -> tuple[int, ...]:
    variables = isl().dim_type.set
    return tuple(point.get_coordinate_val(variables, at).to_python() for at in range(point.get_space().dim(variables)))


class Formula:
    """For two sites whose first `shared` loops are on the same trip.

    `changing` is what is written between the two, and `written` is what the nest writes at all.
    """

    def __init__(
        self, sites: tuple[Site, Site], shared: int, changing: frozenset[Buffer], written: frozenset[Buffer]
    ) -> None:
        self.sites, self.shared, self.changing, self.written = sites, shared, changing, written
        self.counters = [{x.variable: at for at, x in enumerate(site.loops) if isinstance(x, Loop)} for site in sites]
        self.unknowns: dict[object, str] = {}
        self.clauses = [f"s{level} = t{level}" for level in range(shared)]
        for side, site in enumerate(sites):
            for level, loop in enumerate(site.loops):
                counter = f"{SIDES[side]}{level}"
                if not isinstance(loop, Loop):
                    self.clauses.append(f"{counter} >= 0")
                    continue
                start, stop = (self.index(bound, side, level) for bound in (loop.start, loop.stop))
                self.clauses.append(f"{start} <= {counter} < {stop}")
                if (step := loop.step.number or 1) > 1:
                    self.clauses.append(f"({counter} - ({start})) mod {step} = 0")
            for condition, holds, depth in site.guards:
                self.clauses.append(self.condition(condition, holds, side, depth))

    def relation(self, *more: str) -> Any:
        """The pairs of iterations, as an `isl.Map`."""
        points = [", ".join(f"{SIDES[side]}{n}" for n in range(len(self.sites[side].loops))) for side in (0, 1)]
        text = " and ".join(f"({clause})" for clause in (*self.clauses, *more) if clause != "true") or "true"
        text = f"exists ({', '.join(self.unknowns.values())} : {text})" if self.unknowns else text
        return isl().Map(f"{{ [{points[0]}] -> [{points[1]}] : {text} }}")

    def index(self, expr: Expr, side: int, depth: int) -> str:
        """An index that is computed inside this many loops."""
        terms, offset = expr.linear
        return " + ".join([*(f"{scale}*({self._term(t, side, depth)})" for t, scale in terms.items()), str(offset)])

    def _term(self, term: Expr, side: int, depth: int) -> str:
        if isinstance(term, Var) and term.value in self.counters[side]:
            return f"{SIDES[side]}{self.counters[side][term.value]}"
        name = term.name if isinstance(term, Apply) else ""
        if name in ("arith.minsi", "arith.maxsi") and not term.reads:
            return f"{name[6:9]}({', '.join(self.index(part, side, depth) for part in term.parts)})"
        if name == "arith.floordivsi" and (divisor := term.parts[1].number or 0) > 0 and not term.reads:
            return f"floor(({self.index(term.parts[0], side, depth)}) / {divisor})"
        key = self._key(term, side, depth)
        if key not in self.unknowns:
            self.unknowns[key] = unknown = f"u{len(self.unknowns)}"
            self.clauses.append(self._definition(unknown, term, side, depth))
        return self.unknowns[key]

    def _key(self, term: Expr, side: int, depth: int) -> object:
        """Equal for the occurrences that are sure to have the same value."""
        if not term.reads.isdisjoint(self.changing if depth > self.shared else self.written):
            return object()
        levels = [self.counters[side].get(value, -1) for value in term.values]
        return term if max(levels, default=-1) < self.shared else (term, side)

    def _definition(self, unknown: str, term: Expr, side: int, depth: int) -> str:
        def equals(expr: Expr) -> str:
            return f"{unknown} = {self.index(expr, side, depth)}"

        if isinstance(term, Size):
            return f"{unknown} >= 0"
        if isinstance(term, Wrapped) and not term.reads and all(abs(scale) == 1 for _, scale in term.terms):
            (low, high), exact = interval(term.exact), self.index(term.exact, side, depth)
            ranges = f"{LEAST} <= {unknown} <= {GREATEST} and {low} <= {exact} <= {high}"
            return f"{ranges} and ({unknown} - ({exact})) mod {1 << 64} = 0"
        if (sides := args_of(term, "loop.wrap")) and not term.reads:
            at = self.index(sides[0], side, depth)
            return f"({at} >= 0 and {equals(sides[0])}) or ({at} < 0 and {equals(sides[0] + sides[1])})"
        if sides := term.parts if isinstance(term, Choice) else args_of(term, "arith.select"):
            tests = [self.condition(sides[0], holds, side, depth) for holds in (True, False)]
            return f"({tests[0]} and {equals(sides[1])}) or ({tests[1]} and {equals(sides[2])})"
        return "true"

    def condition(self, condition: Expr, holds: bool, side: int, depth: int) -> str:
        """Whatever is sure if the condition has this outcome."""

        def inner(part: Expr, outcome: bool = holds) -> str:
            return self.condition(part, outcome, side, depth)

        if (number := known(condition)) is not None:
            return "true" if bool(number) == holds else "false"
        if condition.depth > _MAX_CONDITION_DEPTH or condition.type is not i1:
            return "true"
        for name, word in ("arith.andi", "and" if holds else "or"), ("arith.ori", "or" if holds else "and"):
            if sides := args_of(condition, name):
                return f"({inner(sides[0])} {word} {inner(sides[1])})"
        if sides := condition.parts if isinstance(condition, Choice) else args_of(condition, "arith.select"):
            return (
                f"(({inner(sides[0], True)} and {inner(sides[1])}) or ({inner(sides[0], False)} and {inner(sides[2])}))"
            )
        if (sides := args_of(condition, "arith.xori")) and known(sides[1]):
            return inner(sides[0], not holds)
        for outcome, signs in (holds, {False: ">=", True: "="}), (not holds, {True: "!="}):
            for expr, is_equality in constraints_of(condition, outcome)[0]:
                return f"{self.index(expr, side, depth)} {signs[is_equality]} 0"
        return "true"

    def precedes(self, first: Sequence[str], second: Sequence[str]) -> str:
        """Lexicographically."""
        pairs = list(zip(first, second, strict=True))
        cases = [[*(f"{a} = {b}" for a, b in pairs[:at]), f"{x} < {y}"] for at, (x, y) in enumerate(pairs)]
        return " or ".join(f"({' and '.join(case)})" for case in cases) or "false"


_MAX_CONDITION_DEPTH = 10
"""Each `or` may double isl's work, and a condition that is left out only makes the analysis cautious."""
