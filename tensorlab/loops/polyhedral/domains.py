"""From a nest's bounds, conditions and indices to isl's sets and functions.

A term that is not affine, such as `n`, `i * j` or `ptr[i]`, becomes a parameter. Two iterations share it only if it
is sure to have one value in both. Otherwise it may be anything in either, so subscripts that depend on data collide.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import cache, reduce
from typing import NamedTuple

from tensorlab.ir import i1
from tensorlab.loops import Buffer, Expr, Loop, Size, Var, While, Wrapped, as_expr
from tensorlab.loops.arithmetic import MAX, MIN, alternatives, args_of, as_choice, constant_divisor, known
from tensorlab.loops.bounds import LEAST, interval
from tensorlab.loops.facts import constraints_of
from tensorlab.loops.polyhedral.accesses import Guard, Site
from tensorlab.loops.polyhedral.sets import integer, isl

_MAX_CONDITION_DEPTH = 10
"""Each `or` may double isl's work, and a condition that is left out only makes the analysis cautious."""


class Parameter(NamedTuple):
    term: Expr
    scope: Loop | While | Domain | None
    """Where the memory that it reads stays as it is: in a loop, at a single place, or else in the whole nest."""
    level: float
    """It has one value in two iterations that agree in this many outer loops."""


class Parameters:
    """Those of a nest that writes these buffers, each with its name in isl."""

    def __init__(self, written: frozenset[Buffer]) -> None:
        self.written = written
        self.names: dict[Parameter, str] = {}

    def of(self, term: Expr, domain: Domain) -> Parameter:
        level = 1 + max((domain.levels.get(value, -1) for value in term.values), default=-1)
        if term.reads.isdisjoint(self.written):
            return Parameter(term, None, level)
        for outer, loop in enumerate(domain.loops):
            if term.reads.isdisjoint(loop.writes):
                return Parameter(term, loop, max(level, outer))
        return Parameter(term, domain, math.inf)

    def name(self, parameter: Parameter) -> str:
        return self.names.setdefault(parameter, f"p{len(self.names)}")


@cache
def _identifier(name: str) -> isl.Id:
    """Only one that isl has parsed is the same after pickling."""
    return isl.Id.read_from_str(isl.DEFAULT_CONTEXT, name)


class Relation(NamedTuple):
    """From the iterations of a statement to elements or to times."""

    map: isl.Map
    parameters: Mapping[Parameter, str]

    def within(self, level: int) -> isl.Map:
        """With only the parameters that are fixed during one iteration of this many outer loops."""
        varying = (_identifier(name) for each, name in self.parameters.items() if each.level > level)
        return reduce(isl.Map.project_out_param_id, varying, self.map)


class Domain:
    """The iterations in which a place inside some loops is reached. Each public method translates into a new one."""

    def __init__(self, parameters: Parameters, loops: tuple[Loop | While, ...], outer: Domain | None = None) -> None:
        self.parameters, self.loops = parameters, loops
        self.levels = {loop.variable: level for level, loop in enumerate(loops) if isinstance(loop, Loop)}
        self._all = isl.Set.universe(isl.Space.set_alloc(isl.DEFAULT_CONTEXT, 0, len(loops)))
        self._points: isl.Set = self._all
        self._used: dict[Parameter, str] = {}
        if outer:
            self._points = outer._points.add_dims(isl.dim_type.set, len(loops) - len(outer.loops))
            self._used.update(outer._used)
        self._terms: dict[Expr, isl.PwAff] = {}

    def inside(self, loop: Loop | While) -> Domain:
        inner = Domain(self.parameters, (*self.loops, loop), self)
        if isinstance(loop, While):
            inner._require(inner._counter(len(self.loops)).nonneg_set())
            return inner
        inner._require(inner._nonnegative(loop.var - loop.start))
        inner._require(inner._nonnegative(loop.stop - loop.var - 1))
        if (step := loop.step.number or 1) > 1:
            inner._require(inner._index(loop.var - loop.start).mod_val(integer(step)).zero_set())
        return inner

    def given(self, guard: Guard) -> Domain:
        inner = Domain(self.parameters, self.loops, self)
        inner._require(inner._condition(guard.condition, guard.holds))
        return inner

    def relation(self, site: Site, counters: Iterable[int], indices: Iterable[Expr | int] = ()) -> Relation:
        """From each iteration to the counters of the loops at some levels, followed by some indices."""
        inner = Domain(self.parameters, self.loops, self)
        results = [*map(inner._counter, counters), *(inner._index(as_expr(each)) for each in indices)]
        maps = [isl.Map.from_domain(inner._points), *map(isl.Map.from_pw_aff, results)]
        whole = reduce(isl.Map.flat_range_product, maps)
        return Relation(whole.set_tuple_id(isl.dim_type.in_, _identifier(site.name)), inner._used)

    def _require(self, points: isl.Set) -> None:
        self._points &= points

    # Indices.

    def _counter(self, level: int) -> isl.PwAff:
        return isl.PwAff.var_on_domain(isl.LocalSpace.from_space(self._all.get_space()), isl.dim_type.set, level)

    def _index(self, expr: Expr) -> isl.PwAff:
        terms, offset = expr.linear
        result = isl.PwAff.val_on_domain(self._all, integer(offset))
        for term, scale in terms.items():
            if term not in self._terms:
                self._terms[term] = self._term(term)
            result = result.add(self._terms[term].scale_val(integer(scale)))
        return result

    def _term(self, term: Expr) -> isl.PwAff:
        """Those that are affine piece by piece are translated, unless they depend on data."""
        if term.reads:
            return self._parameter(term)
        if isinstance(term, Var) and term.value in self.levels:
            return self._counter(self.levels[term.value])
        for name, pick in (MIN, isl.PwAff.min), (MAX, isl.PwAff.max):
            if sides := args_of(term, name):
                return pick(*map(self._index, sides))
        if divisor := constant_divisor(term):
            return self._index(term.parts[0]).scale_down_val(integer(divisor)).floor()
        if sides := args_of(term, "loop.wrap"):
            at, size = map(self._index, sides)
            return at.intersect_domain(at.nonneg_set()).union_add(at.add(size).intersect_domain(at.neg().pos_set()))
        if isinstance(term, Wrapped) and all(abs(scale) == 1 for _, scale in term.terms):
            low, high = interval(term.exact)
            above_least = self._index(term.exact - LEAST).mod_val(integer(1 << 64))
            possible = self._index(term.exact - low).nonneg_set() & self._index(high - term.exact).nonneg_set()
            return above_least.add_constant_val(integer(LEAST)).intersect_domain(possible)
        return self._parameter(term)

    def _parameter(self, term: Expr) -> isl.PwAff:
        parameter = self.parameters.of(term, self)
        name = self.parameters.name(parameter)
        value = isl.PwAff.param_on_domain_id(self._all, _identifier(name))
        if parameter not in self._used:
            self._used[parameter] = name
            if isinstance(term, Size):
                self._require(value.nonneg_set())
            elif sides := as_choice(term):
                then, otherwise = (value.eq_set(self._index(side)) for side in sides[1:])
                self._require(self._either(sides[0], then, otherwise))
        return value

    # Conditions.

    def _nonnegative(self, expr: Expr) -> isl.Set:
        """`i < min(a, b)` is `i < a` and `i < b`, which is one polyhedron and not two."""
        parts = [expr] if expr.reads else alternatives(expr, MIN)
        return reduce(isl.Set.intersect, [self._index(each).nonneg_set() for each in parts])

    def _either(self, condition: Expr, then: isl.Set, otherwise: isl.Set) -> isl.Set:
        return (self._condition(condition, True) & then) | (self._condition(condition, False) & otherwise)

    def _condition(self, condition: Expr, holds: bool) -> isl.Set:
        """The iterations in which it may be true, or false if not `holds`."""
        if (number := known(condition)) is not None:
            return self._all if bool(number) == holds else isl.Set.empty(self._all.get_space())
        if condition.depth > _MAX_CONDITION_DEPTH or condition.type is not i1:
            return self._all
        for name, needs_both in ("arith.andi", holds), ("arith.ori", not holds):
            if sides := args_of(condition, name):
                left, right = (self._condition(side, holds) for side in sides)
                return left & right if needs_both else left | right
        if sides := as_choice(condition):
            return self._either(sides[0], *(self._condition(side, holds) for side in sides[1:]))
        if (sides := args_of(condition, "arith.xori")) and known(sides[1]):
            return self._condition(sides[0], not holds)
        for expr, is_equality in constraints_of(condition, holds)[0]:
            return self._index(expr).zero_set() if is_equality else self._nonnegative(expr)
        for expr, _ in constraints_of(condition, not holds)[0]:
            return self._index(expr).non_zero_set()
        return self._all
