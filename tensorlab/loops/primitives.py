"""The primitives of the scalar functions, on expressions."""

from __future__ import annotations

from typing import Any, Self

from tensorlab.dialects._scalars.primitives import Primitives
from tensorlab.dialects._scalars.symbols import Symbol
from tensorlab.ir import FloatType, Type
from tensorlab.loops.arithmetic import apply, constant
from tensorlab.loops.expressions import Expr


class OnExpressions(Primitives[Expr]):
    def of(self, type: Type) -> Self:
        return self.__class__(type)

    def emit(self, op: str, *operands: Expr, type: Type | None = None, **attrs: Any) -> Expr:
        return apply(op, *operands, type=type, **attrs)

    def constant(self, number: Any) -> Expr:
        return constant(number if isinstance(self.type, FloatType) else self.type.wrap(int(number)), self.type)

    @classmethod
    def symbol(cls, expr: Expr) -> Symbol:
        return Symbol(cls(expr.type), expr)
