"""Computing a map's results while a program runs. Each map is compiled to closures, once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, reduce
from operator import itemgetter

import numpy as np

from tensorlab.dialects._integers import choose
from tensorlab.dialects.affine.bindings import bindings_of
from tensorlab.ir import Machine, Op
from tensorlab.ir.affine import ARITHMETIC, AffineExpr, Binary, Constant, Variable
from tensorlab.ir.affine_maps import AffineFunction
from tensorlab.ir.machine import Array

Compiled = Callable[[Sequence[Array]], Array]

_SURELY_SMALL = 1 << 31
"""Only with a larger input is it worth computing a map a second time, in exact integers, to see if it overflowed."""


def evaluate(machine: Machine, function: AffineFunction, inputs: Sequence[Array]) -> list[Array]:
    results, divisors = _compile(function)
    for compiled in divisors:
        divisor = compiled(inputs)
        machine.undefined_if(divisor <= 0, "divides by {}, but an affine divisor must be positive.", divisor)
    values = [result(inputs) for result in results]
    for value in inputs[: function.inputs] if machine.xp is np else ():
        if type(value) is not np.int64 or not -_SURELY_SMALL < value < _SURELY_SMALL:
            exact = function.evaluate(*map(_unbounded, inputs[: function.inputs]))
            for wanted, found in zip(exact, values, strict=True):
                machine.poison_if(wanted != _unbounded(found), "overflows in its affine arithmetic.")
            break
    return values


def _unbounded(number: Array) -> Array:
    """As one of Python's integers."""
    return int(number) if isinstance(number, int | np.integer) else number.astype(object)


def smallest(machine: Machine, values: Iterable[Array]) -> Array:
    return reduce(lambda a, b: choose(machine.xp, a < b, a, b), values)


def largest(machine: Machine, values: Iterable[Array]) -> Array:
    return reduce(lambda a, b: choose(machine.xp, a > b, a, b), values)


def divides_safely(op: Op, *constants: Array) -> bool:
    """Whether all the op's divisors are positive constants."""
    return not any(_doubtful_divisors(binding.function) for binding in bindings_of(op))


def _doubtful_divisors(function: AffineFunction) -> list[AffineExpr]:
    parts = (part for expr in function.results for part in expr.walk())
    divisors = (part.right for part in parts if isinstance(part, Binary) and part.operator not in ("+", "*"))
    return [divisor for divisor in divisors if not (isinstance(divisor, Constant) and divisor.number > 0)]


@lru_cache(maxsize=4096)
def _compile(function: AffineFunction) -> tuple[list[Compiled], list[Compiled]]:
    """The closures for the results, and for the divisors that need checking."""

    def closure(expr: AffineExpr) -> Compiled:
        if isinstance(expr, Variable):
            return itemgetter(expr.position + function.dims * expr.is_symbolic)
        if not isinstance(expr, Binary):
            number = np.int64(expr.evaluate())
            return lambda inputs: number
        apply = ARITHMETIC[expr.operator]
        first, second, *others = map(closure, expr.terms if expr.operator == "+" else (expr.left, expr.right))
        if others:
            return lambda inputs: sum([other(inputs) for other in others], first(inputs) + second(inputs))
        return lambda inputs: apply(first(inputs), second(inputs))

    return [*map(closure, function.results)], [*map(closure, _doubtful_divisors(function))]
