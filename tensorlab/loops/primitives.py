"""The primitives of the scalar functions, on expressions."""

from __future__ import annotations

from functools import cache
from typing import Any, Self

from tensorlab.dialects._scalars.primitives import Primitives
from tensorlab.ir import DictAttr, FloatType, OpDecl, Type, op_decl
from tensorlab.loops.arithmetic import applied, constant
from tensorlab.loops.expressions import Expr


@cache
def _declared(op: str, *attrs: tuple[str, str]) -> tuple[OpDecl, DictAttr]:
    """Primitives are few, and their only attributes are predicates."""
    decl = op_decl(op)
    return decl, decl.wrap_attrs(dict(attrs))


class OnExpressions(Primitives[Expr]):
    def of(self, type: Type) -> Self:
        return self.__class__(type)

    def emit(self, op: str, *operands: Expr, type: Type | None = None, **attrs: Any) -> Expr:
        decl, wrapped = _declared(op, *attrs.items())
        return applied(decl, operands, type or operands[-1].type, wrapped)

    def constant(self, number: Any) -> Expr:
        return constant(number if isinstance(self.type, FloatType) else self.type.wrap(int(number)), self.type)
