"""The derivatives in the table of scalar functions, on expressions."""

from __future__ import annotations

from functools import lru_cache
from itertools import permutations
from typing import Any

from tensorlab.dialects._scalars.row import FLAT, SCALAR, derivative_of
from tensorlab.dialects._scalars.symbols import Symbol, xp
from tensorlab.ir import FloatType, Op, Type, UnsupportedError, i1
from tensorlab.loops import Apply, Choice, Expr
from tensorlab.loops.arithmetic import args_of, constant, known
from tensorlab.loops.primitives import OnExpressions
from tensorlab.loops.statements import op_of
from tensorlab.passes.meanings import require_traceable


class _Simplifying(OnExpressions):
    """Takes the exact short cuts that the chain rule often leaves."""

    def emit(self, op: str, *operands: Expr, type: Type | None = None, **attrs: Any) -> Expr:
        negated = args_of(operands[-1], "arith.negf")
        if negated and op in ("arith.addf", "arith.negf"):
            return super().emit("arith.subf", operands[0], *negated) if operands[1:] else negated[0]
        if attrs.get("predicate") == "une" and None not in (numbers := [*map(known, operands)]):
            return constant(numbers[0] != numbers[1], i1)
        return super().emit(op, *operands, type=type, **attrs)


_primitives = lru_cache(maxsize=32)(_Simplifying)


def _symbol(expr: Expr) -> Symbol:
    return Symbol(_primitives(expr.type), expr)


def plus(a: Expr, b: Expr) -> Expr:
    return _primitives(a.type)("add", a, b)


def lacks_derivative(op: Op) -> bool:
    """Whether a gradient could pass through the op only by way of its meaning."""
    row = SCALAR.get(op.decl)
    if row and (row.derivative or row.choice):
        return False
    return all(any(isinstance(x.type, FloatType) for x in values) for values in (op.operands, op.results))


def is_flat(expr: Apply) -> bool:
    return derivative_of(expr.decl) is FLAT


def sides_of(expr: Expr) -> tuple[Expr, ...]:
    """If it gives one of two numbers: a condition, what it gives if that holds, and what it gives if not."""
    if isinstance(expr, Apply) and (row := SCALAR.get(expr.decl)) and row.choice:
        return tuple(side.value for side in row.choice(xp, *map(_symbol, expr.args)))
    return expr.parts if isinstance(expr, Choice) else ()


def _of_sigmoid(gradient: Expr, quotient: Apply) -> list[tuple[Expr, Expr]]:
    """For `a / (c + exp(z))`. Where the power overflows, the chain rule would multiply zero by infinity."""
    for power, offset in permutations(args_of(quotient.args[1], "arith.addf"), 2):
        if (exponents := args_of(power, "math.exp")) and (known(offset) or 0) > 0:
            g, y, b, c, e = map(_symbol, (gradient, quotient, quotient.args[1], offset, power))
            return [(quotient.args[0], (g / b).value), (exponents[0], (-(g * y / (c / e + 1))).value)]
    return []


def operand_gradients(expr: Apply, gradient: Expr) -> list[tuple[Expr, Expr]]:
    """Each operand that the result varies with, and its share of the result's gradient."""
    if (derivative := derivative_of(expr.decl)) is None:
        require_traceable(op_of(expr))
        message = f"'{expr.name}' has no derivative. Give the statements around it one with tl.custom_grad."
        raise UnsupportedError(message, expr.location)
    if expr.name == "arith.divf" and (shares := _of_sigmoid(gradient, expr)):
        return shares
    found = derivative(xp, *map(_symbol, (gradient, expr, *expr.args)))
    return [(arg, share.value) for arg, share in zip(expr.args, found, strict=True) if share is not None]
