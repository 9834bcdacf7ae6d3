"""`dot` and `broadcast`, which StableHLO has deprecated and other front ends still emit. Each is a newer op's case."""

from __future__ import annotations

from typing import Any

from tensorlab.dialects.stablehlo import layout  # noqa: F401  (It declares `broadcast_in_dim`.)
from tensorlab.dialects.stablehlo.checks import require_at_least, shape_of, type_of
from tensorlab.dialects.stablehlo.contractions import PRECISIONS
from tensorlab.dialects.stablehlo.dialect import TENSOR, TYPES, VALUE, stablehlo
from tensorlab.ir import Op, Type, op_decl, require
from tensorlab.rewrite import rule


def modern_form(op: Op) -> Op:
    """The `dot_general` or `broadcast_in_dim` with the same operands and result."""
    rank, attrs = type_of(op.operands[0]).rank, dict[str, Any](op.attrs.items())
    if op.name == "stablehlo.dot":
        decl = op_decl("stablehlo.dot_general")
        attrs["dot_dimension_numbers"] = {"lhs_contracting_dimensions": [rank - 1], "rhs_contracting_dimensions": [0]}
    else:
        decl, added = op_decl("stablehlo.broadcast_in_dim"), len(attrs.pop("broadcast_sizes").value)
        attrs["broadcast_dimensions"] = list(range(added, added + rank))
    return Op(decl, op.operands, op.results, decl.wrap_attrs(attrs), location=op.location)


def _infer_dot(op: Op) -> tuple[Type, ...] | None:
    require(all(type_of(operand).rank in (1, 2) for operand in op.operands), "takes only vectors and matrices.")
    general = modern_form(op)
    return general.decl.infer_results(general)


def _infer_broadcast(op: Op) -> Type:
    require_at_least("sizes", op["broadcast_sizes"], 0)
    return type_of(op["operand"]).with_shape([*op["broadcast_sizes"], *shape_of(op["operand"])])


stablehlo.sized_op(
    "dot",
    "The product of vectors or matrices. `canonicalize` makes it a `dot_general`.",
    operands={"lhs": VALUE, "rhs": VALUE},
    results={"result": VALUE},
    attrs={"precision_config?": PRECISIONS},
    traits="contraction pure",
    syntax=f"$lhs `,` $rhs (`,` `precision` `=` $precision_config^)? {TYPES}",
    infer=_infer_dot,
)
stablehlo.op(
    "broadcast",
    "Repeats a tensor along new leading dimensions. `canonicalize` makes it a `broadcast_in_dim`.",
    operands={"operand": TENSOR},
    results={"result": TENSOR},
    attrs={"broadcast_sizes": "i64s"},
    traits="broadcast layout pure",
    syntax=f"$operand `,` `sizes` `=` $broadcast_sizes {TYPES}",
    infer=_infer_broadcast,
)


@rule("stablehlo.dot | stablehlo.broadcast")
def modernise(op: Op) -> Op:
    return modern_form(op)


stablehlo.rules.append(modernise)
