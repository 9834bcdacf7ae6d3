"""The derivative of each scalar op, as a table."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import permutations

from tensorlab.ir import UnsupportedError
from tensorlab.loops import Apply, Expr
from tensorlab.loops.arithmetic import apply, args_of, compare, constant, known


@dataclass(frozen=True)
class Real:
    """An expression of a float type, with Python's operators."""

    expr: Expr

    def like(self, other: Real | float) -> Expr:
        return other.expr if isinstance(other, Real) else constant(float(other), self.expr.type)

    def __add__(self, other: Real | float) -> Real:
        negated = args_of(addend := self.like(other), "arith.negf")
        return Real(apply("arith.subf", self.expr, *negated) if negated else apply("arith.addf", self.expr, addend))

    def __sub__(self, other: Real | float) -> Real:
        return Real(apply("arith.subf", self.expr, self.like(other)))

    def __rsub__(self, other: float) -> Real:
        return Real(self.like(other)) - self

    def __mul__(self, other: Real | float) -> Real:
        return Real(apply("arith.mulf", self.expr, self.like(other)))

    def __truediv__(self, other: Real | float) -> Real:
        return Real(apply("arith.divf", self.expr, self.like(other)))

    def __neg__(self) -> Real:
        return Real(*args_of(self.expr, "arith.negf") or [apply("arith.negf", self.expr)])

    def of(self, function: str, *more: Real) -> Real:
        """A function of the `math` dialect."""
        return Real(apply(f"math.{function}", self.expr, *(each.expr for each in more), type=self.expr.type))

    def converted(self, name: str, like: Real) -> Real:
        return Real(apply(name, self.expr, type=like.expr.type))


def _where(x: Real, predicate: str, limit: float, then: Real, otherwise: Real | float) -> Real:
    return Real(apply("arith.select", compare(predicate, x.expr, x.like(limit)), then.expr, then.like(otherwise)))


def _signed(g: Real, x: Real) -> Real:
    """`g` times the slope of `abs` at `x`, which at zero is taken as 1."""
    return _where(x, "oge", 0, g, -g)


def _power_base(g: Real, a: Real, n: Real) -> Real:
    """`a ** 0` is flat, even where `a ** -1` is infinite."""
    slope = g * n * a.of("powf", n - 1)
    return slope if known(n.expr) else _where(n, "une", 0, slope, 0)


_ERF = 2 / math.sqrt(math.pi)

RULES: dict[str, Callable[..., Sequence[Real | None]]] = {
    # Given the gradient g of the result, the result r and the operands: the gradient of each operand.
    "arith.addf": lambda g, r, a, b: (g, g),
    "arith.subf": lambda g, r, a, b: (g, -g),
    "arith.mulf": lambda g, r, a, b: (g * b, g * a),
    "arith.divf": lambda g, r, a, b: (g / b, -(g / b * r)),
    "arith.remf": lambda g, r, a, b: (g, -(g * (a / b).of("trunc"))),
    "arith.negf": lambda g, r, a: (-g,),
    "arith.extf": lambda g, r, a: (g.converted("arith.truncf", a),),
    "arith.truncf": lambda g, r, a: (g.converted("arith.extf", a),),
    "math.fma": lambda g, r, a, b, c: (g * b, g * a, g),
    "math.absf": lambda g, r, a: (_signed(g, a),),
    "math.copysign": lambda g, r, a, b: (_signed(g, a * r), None),
    "math.powf": lambda g, r, a, b: (_power_base(g, a, b), _where(a, "une", 0, g * r * a.of("log"), 0)),
    "math.fpowi": lambda g, r, a, n: (_power_base(g, a, n.converted("arith.sitofp", a)), None),
    "math.sqrt": lambda g, r, a: (g * 0.5 / r,),
    "math.rsqrt": lambda g, r, a: (g * -0.5 * r / a,),
    "math.cbrt": lambda g, r, a: (g / (r * r * 3),),
    "math.exp": lambda g, r, a: (g * r,),
    "math.exp2": lambda g, r, a: (g * r * math.log(2),),
    "math.expm1": lambda g, r, a: (g * a.of("exp"),),
    "math.log": lambda g, r, a: (g / a,),
    "math.log2": lambda g, r, a: (g / (a * math.log(2)),),
    "math.log10": lambda g, r, a: (g / (a * math.log(10)),),
    "math.log1p": lambda g, r, a: (g / (a + 1),),
    "math.sin": lambda g, r, a: (g * a.of("cos"),),
    "math.cos": lambda g, r, a: (-(g * a.of("sin")),),
    "math.tan": lambda g, r, a: (g * (r * r + 1),),
    "math.asin": lambda g, r, a: (g / (1 - a * a).of("sqrt"),),
    "math.acos": lambda g, r, a: (-(g / (1 - a * a).of("sqrt")),),
    "math.atan": lambda g, r, a: (g / (a * a + 1),),
    "math.atan2": lambda g, r, a, b: (g / (a * a + b * b) * b, -(g / (a * a + b * b) * a)),
    "math.sinh": lambda g, r, a: (g * a.of("cosh"),),
    "math.cosh": lambda g, r, a: (g * a.of("sinh"),),
    "math.tanh": lambda g, r, a: (g * (1 - r * r),),
    "math.asinh": lambda g, r, a: (g / (a * a + 1).of("sqrt"),),
    "math.acosh": lambda g, r, a: (g / (a * a - 1).of("sqrt"),),
    "math.atanh": lambda g, r, a: (g / (1 - a * a),),
    "math.erf": lambda g, r, a: (g * _ERF * (-(a * a)).of("exp"),),
    "math.erfc": lambda g, r, a: (g * -_ERF * (-(a * a)).of("exp"),),
}

FLAT = frozenset(f"math.{name}" for name in ("ceil", "floor", "round", "roundeven", "trunc"))
"""Their derivative is zero wherever they have one."""

CHOICES: dict[str, Callable[..., tuple[Expr, Expr, Expr]]] = {
    # Ops that give one of their operands: a condition, what they give if it holds, and what they give if not.
    "arith.select": lambda condition, a, b: (condition, a, b),
    "arith.maximumf": lambda a, b: (compare("ogt", b, a), b, a),
    "arith.minimumf": lambda a, b: (compare("olt", b, a), b, a),
    "arith.maxnumf": lambda a, b: (compare("oeq", apply("arith.maxnumf", a, b), a), a, b),
    "arith.minnumf": lambda a, b: (compare("oeq", apply("arith.minnumf", a, b), a), a, b),
    "math.clampf": lambda x, low, high: (compare("olt", x, low), low, apply("arith.minimumf", x, high)),
}


def _of_sigmoid(g: Real, r: Real, a: Expr, b: Expr) -> list[tuple[Expr, Expr]]:
    """For `a / (c + exp(z))`. Where the power overflows, the chain rule would multiply zero by infinity."""
    for power, offset in permutations(args_of(b, "arith.addf"), 2):
        if (exponents := args_of(power, "math.exp")) and (known(offset) or 0) > 0:
            return [(a, (g / Real(b)).expr), (exponents[0], (-(g * r / (Real(offset) / Real(power) + 1))).expr)]
    return []


def operand_gradients(expr: Apply, gradient: Expr) -> list[tuple[Expr, Expr]]:
    """Each operand that the result varies with, and its share of the result's gradient."""
    if expr.name not in RULES:
        message = f"'{expr.name}' has no derivative. Give the statements around it one with tl.custom_grad."
        raise UnsupportedError(message, expr.location)
    if expr.name == "arith.divf" and (shares := _of_sigmoid(Real(gradient), Real(expr), *expr.args)):
        return shares
    found = RULES[expr.name](Real(gradient), Real(expr), *map(Real, expr.args))
    return [(arg, share.expr) for arg, share in zip(expr.args, found, strict=True) if share]
