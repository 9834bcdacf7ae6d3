"""The targets of `custom_call` that can become loops."""

from __future__ import annotations

from tensorlab.conversions.building import TensorRule, Values
from tensorlab.conversions.stablehlo_to_linalg.elements import element
from tensorlab.conversions.stablehlo_to_linalg.factorisations import lu_decomposition
from tensorlab.ir import ComplexType, FloatType, Op, TensorType, UnsupportedError, i1, types_of
from tensorlab.rewrite import Rewriter


def _lu(builder: Rewriter, op: Op) -> Values:
    ranks = [len(x.type.dims or ()) if isinstance(x.type, TensorType) else -1 for x in (*op.operands[:1], *op.results)]
    is_lu = len(ranks) == 4 and ranks[0] == ranks[1] == ranks[2] + 1 == ranks[3] + 1 >= 2
    if not (is_lu and isinstance(op.operands[0].type.scalar, FloatType | ComplexType)):
        raise UnsupportedError("needs matrices of floats, and results for their factors, pivots and order.")
    return lu_decomposition(builder, op)


def _shape_assertion(builder: Rewriter, op: Op) -> Values:
    if op.results or types_of(op.operands[:1]) != (TensorType((), i1),):
        raise UnsupportedError("needs one boolean to assert, and gives nothing.")
    builder.cf.assert_(element(builder, op.operands[0]), msg="a shape does not fit the symbolic one")
    return []


_TARGETS = {"LuDecomposition": _lu, "shape_assertion": _shape_assertion}


def _custom_call(builder: Rewriter, op: Op) -> Values:
    if (target := op["call_target_name"]) not in _TARGETS:
        raise UnsupportedError(f"calls @{target}, which cannot become loops.")
    return _TARGETS[target](builder, op)


RULES: dict[str, TensorRule] = {"stablehlo.custom_call": _custom_call}
