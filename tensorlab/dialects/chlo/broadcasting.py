"""The ops whose operands stretch to one shape, as NumPy's do, and the constants."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tensorlab.dialects.chlo import functions  # noqa: F401  (It declares some of the plain ops.)
from tensorlab.dialects.chlo.dialect import chlo
from tensorlab.dialects.stablehlo.checks import require_dimensions, require_length, type_of
from tensorlab.dialects.stablehlo.dialect import TYPES, VALUE
from tensorlab.dialects.stablehlo.elementwise import comparison_attrs
from tensorlab.dialects.stablehlo.sizes import with_inferred_results
from tensorlab.dialects.stablehlo.sources import declare_constant
from tensorlab.ir import FloatAttr, IntegerAttr, Op, Shape, TensorType, Type, Value, listed, op_decl, require, types_of
from tensorlab.ir.attr_kinds import Instance, KindLike

PLAIN = {
    **{
        f"broadcast_{name}": f"stablehlo.{name}"
        for name in """add subtract multiply divide remainder power maximum minimum atan2 complex and or xor
            shift_left shift_right_arithmetic shift_right_logical compare select""".split()  # noqa: SIM905
    },
    **{f"broadcast_{name}": f"chlo.{name}" for name in ("next_after", "polygamma", "zeta")},
}
"""For each op, the one that it applies once its operands have one shape."""


def placements(op: Op) -> list[Sequence[int]]:
    """For each operand, the dimensions of the result that its own become. By default, the last ones."""
    ranks = [type_of(operand).rank for operand in op.operands]
    stated = op["broadcast_dimensions"] if "broadcast_dimensions" in op.decl.attrs else None
    if stated is not None and min(ranks) < max(ranks):
        require_length("broadcast_dimensions", stated, min(ranks), "dimension of the smaller operand")
        require_dimensions("'broadcast_dimensions'", stated, max(ranks), "the result")
        require(list(stated) == sorted(stated), "needs 'broadcast_dimensions' in increasing order.")
    return [range(max(ranks) - rank, max(ranks)) if stated is None or rank == max(ranks) else stated for rank in ranks]


def plain_op(op: Op, shape: Shape) -> Op:
    """The op that is applied, on operands of this shape."""
    decl = op_decl(PLAIN[op.name.partition(".")[2]])
    operands = tuple(Value(type_of(operand).with_shape(shape)) for operand in op.operands)
    attrs = decl.wrap_attrs({name: op[name] for name in decl.attrs})
    return with_inferred_results(Op(decl, operands, (Value(operands[-1].type),), attrs))


def _infer(op: Op) -> Type:
    dims = placements(op)
    columns: list[set[int | None]] = [set() for _ in range(max(map(len, dims)))]
    for operand, placed in zip(op.operands, dims, strict=True):
        for size, dim in zip(type_of(operand).shape, placed, strict=True):
            columns[dim].add(size)
    fits = all(len(sizes - {1, None}) <= 1 for sizes in columns)
    require(fits, f"cannot stretch {listed(types_of(op.operands))} to one shape.")
    plain = plain_op(op, tuple(next(iter(sizes - {1, None} or sizes - {1} or sizes)) for sizes in columns))
    is_uniform = "same_type" not in plain.decl.traits or len(set(types_of(plain.operands))) == 1
    require(is_uniform, f"needs the same element type in each of {listed(types_of(op.operands))}.")
    return plain.result.type


_PLACED: dict[str, KindLike] = {"broadcast_dimensions?": "i64s"}
_ATTRS: dict[str, dict[str, KindLike]] = {"broadcast_select": {}, "broadcast_compare": _PLACED | comparison_attrs(chlo)}

for _name, _plain in PLAIN.items():
    _operands = ["pred", "on_true", "on_false"] if _name == "broadcast_select" else ["lhs", "rhs"]
    chlo.sized_op(
        _name,
        f"`{_plain}`, on operands that are first stretched to one shape.",
        operands=dict.fromkeys(_operands, VALUE),
        results={"result": VALUE},
        attrs=_ATTRS.get(_name, _PLACED),
        traits="pure format_dependent" if _name == "broadcast_next_after" else "pure",
        syntax=f"operands {TYPES}",
        infer=_infer,
    )


def _infer_constant_like(op: Op) -> Type:
    value = op.attrs["value"]
    assert isinstance(value, IntegerAttr | FloatAttr)
    return TensorType(type_of(op["operand"]).shape, value.type)


declare_constant(chlo)
chlo.sized_op(
    "constant_like",
    "One number, repeated to fill the shape of the operand.",
    operands={"operand": VALUE},
    results={"result": VALUE},
    attrs={"value": Instance("an integer or a float", (IntegerAttr, FloatAttr))},
    traits="pure",
    infer=_infer_constant_like,
    run=lambda machine, op, x: np.broadcast_to(np.asarray(op["value"], op.result.type.dtype), machine.shape_of(x)),
)
