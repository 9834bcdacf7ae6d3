"""`ragged_dot`: the matrix product of a mixture of experts, in which each group of rows has its own weights."""

from __future__ import annotations

from tensorlab.dialects.chlo.dialect import chlo
from tensorlab.dialects.stablehlo.checks import require_dimensions, shape_of, without
from tensorlab.dialects.stablehlo.contractions import contraction_type, dot_numbers_in, precisions_in
from tensorlab.dialects.stablehlo.dialect import INDICES, VALUE
from tensorlab.ir import Op, Type, require

_DIMENSIONS = dot_numbers_in(chlo, "ragged_dot", "lhs_ragged_dimensions", "rhs_group_dimensions")


def _infer(op: Op) -> Type:
    lhs, rhs, sizes = map(shape_of, op.operands)
    lhs_batch, rhs_batch, lhs_summed, rhs_summed, ragged, group = op["ragged_dot_dimension_numbers"].values()
    left, right = lhs_batch + lhs_summed, rhs_batch + rhs_summed
    require_dimensions("its dimension numbers", left, len(lhs), "the left operand")
    require_dimensions("its dimension numbers", right + group, len(rhs), "the right operand")
    require_dimensions("'lhs_ragged_dimensions'", ragged, len(lhs), "the left operand")
    require(len(ragged) == 1 and sizes, "needs one ragged dimension, and at least one dimension of group sizes.")
    require(len(group) == (ragged[0] not in left), "needs a group dimension just when its ragged one is a free one.")
    is_paired = len(lhs_batch) == len(rhs_batch) and [lhs[dim] for dim in left] == [rhs[dim] for dim in right]
    require(is_paired, "needs batching and contracting dimensions of equal size in its two operands.")
    require(all(rhs[dim] == sizes[-1] for dim in group), f"needs a size for each group, not {op['group_sizes'].type}.")
    groups = sizes[-1:] if ragged[0] in lhs_summed else ()
    return contraction_type(
        op, [*groups, *(lhs[dim] for dim in lhs_batch), *without(lhs, left), *without(rhs, right + group)]
    )


chlo.sized_op(
    "ragged_dot",
    "`dot_general`, with one dimension of the left operand cut into groups of computed sizes.",
    operands={"lhs": VALUE, "rhs": VALUE, "group_sizes": INDICES},
    results={"result": VALUE},
    attrs={"ragged_dot_dimension_numbers": _DIMENSIONS, "precision_config?": precisions_in(chlo)},
    traits="pure",
    infer=_infer,
)
