"""Computing a scalar expression on all lanes at once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial, reduce

from tensorlab.conversions.vectorize_loops.elementwise import on_tensors
from tensorlab.conversions.vectorize_loops.tensors import Array, Axes, axes_in, boxed, filled, hlo, is_inexact, sizes_of
from tensorlab.conversions.vectorize_loops.windows import Window
from tensorlab.conversions.vectorize_loops.work import Work
from tensorlab.ir import i64
from tensorlab.loops import Apply, Expr, Load, Sum, Var
from tensorlab.loops.arithmetic import args_of, as_choice, compare, known, negation

_LINEAR = {
    *(f"arith.{name}" for name in ("addf", "subf", "negf", "extf", "truncf")),
    *(f"complex.{name}" for name in ("add", "sub", "neg", "create", "re", "im")),
}
"""Their derivatives are constants, so whatever they compute on an idle lane cannot reach a gradient."""


class Lanes:
    """Those on which some conditions hold. The others are idle: they compute too, but nothing may come of it.

    A float that enters an op such as `sqrt` is replaced by 1 on the idle lanes. If only the result were masked, the
    gradient there would be zero times whatever the derivative is, and that may be NaN.
    """

    def __init__(self, work: Work, conditions: Sequence[Expr], guarded: Axes, around: Lanes | None = None) -> None:
        self.work, self.conditions, self.around = work, conditions, around
        self.guarded = guarded
        """The axes along which a subscript may leave its buffer, since not every lane uses it."""
        self.computed: dict[Expr, Array] = {}
        self.clean: set[Expr] = set()
        """Floats that were computed from masked inputs."""

    def given(self, *conditions: Expr) -> Lanes:
        return Lanes(self.work, conditions, self.work.joined(self.guarded, axes_in(self.work.axes, *conditions)), self)

    @cached_property
    def mask(self) -> Array | None:
        if not self.around:
            return None
        masks = [*filter(None, [self.around.mask]), *map(self.around.value, self.conditions)]
        return reduce(partial(self.work.op, "and"), masks) if masks else None

    def value(self, expr: Expr) -> Array:
        lanes: Lanes | None = self
        while lanes and expr not in lanes.computed:
            lanes = lanes.around
        return lanes.computed[expr] if lanes else self.computed.setdefault(expr, self._compute(expr))

    def _compute(self, expr: Expr) -> Array:
        if (number := known(expr)) is not None:
            return Array(filled(number, expr.type))
        if isinstance(expr, Var) and (axes := axes_in(self.work.axes, expr)):
            counted = Array(hlo("iota", shape=sizes_of(axes), element=i64, iota_dimension=0), axes)
            return self._plus(counted, axes[0].range.start)
        if isinstance(expr, Sum):
            terms = sorted((self._times(self.value(term), scale) for term, scale in expr.terms), key=_rank)
            return reduce(partial(self.work.op, "add"), terms[1:], self._plus(terms[0], expr.constant))
        if isinstance(expr, Load) and expr.indices:
            return Window(self.work, expr, self.value, self.guarded).read()
        if sides := as_choice(expr):
            return self._choose(*sides)
        if sides := args_of(expr, "loop.wrap"):
            return self._choose(compare("slt", sides[0], 0), sides[0] + sides[1], sides[0])
        if not isinstance(expr, Apply):
            return Array(boxed(expr))
        if expr.name in _LINEAR or not is_inexact(expr.type):
            return self.work.zip(partial(on_tensors, expr), *map(self.value, expr.args))
        self.clean.add(expr)
        return self.work.zip(partial(on_tensors, expr), *map(self.masked, expr.args))

    def masked(self, expr: Expr) -> Array:
        array = self.value(expr)
        is_harmless = expr in self.clean or known(expr) is not None or not is_inexact(expr.type)
        return array if is_harmless else self.work.where(self.mask, array, 1)

    def _choose(self, condition: Expr, then: Expr, otherwise: Expr) -> Array:
        holds = self.value(condition)
        sides = self.given(condition).value(then), self.given(negation(condition)).value(otherwise)
        return self.work.op("select", holds, *sides)

    def _plus(self, array: Array, number: int) -> Array:
        return self.work.op("add", array, Array(filled(number, i64))) if number else array

    def _times(self, array: Array, number: int) -> Array:
        return array if number == 1 else self.work.op("multiply", array, Array(filled(number, i64)))


def _rank(array: Array) -> int:
    return len(array.axes)
