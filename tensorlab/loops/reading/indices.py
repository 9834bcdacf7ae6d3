"""How the ops that are short for other arithmetic on indices are read: as that arithmetic."""

from __future__ import annotations

from tensorlab.dialects.affine.linearization import DELINEARIZE, LINEARIZE, as_map
from tensorlab.dialects.index import AS_ARITH, index
from tensorlab.ir import Op
from tensorlab.loops.expressions import Expr
from tensorlab.loops.reading.reader import STATEMENTS, Reader
from tensorlab.loops.reading.values import EXPRESSIONS, Values


def _as_arith(values: Values, op: Op) -> Expr | None:
    """`arith` has no casts of integers with a sign."""
    has_sign = any(getattr(value.type, "sign", "") for value in op.operands + op.results)
    return None if has_sign else values.expression(AS_ARITH[op.decl](op))


def _delinearize(reader: Reader, op: Op) -> None:
    reader.env.update(zip(op.results, reader.values.results(as_map(op)), strict=True))


for decl in index.ops.values():
    EXPRESSIONS[decl] = _as_arith
EXPRESSIONS[LINEARIZE] = lambda values, op: values.results(as_map(op))[0]
STATEMENTS[DELINEARIZE] = _delinearize
