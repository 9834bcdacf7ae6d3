"""The special functions, and `top_k`."""

from __future__ import annotations

from tensorlab.dialects._scalars.table import undeclared
from tensorlab.dialects.chlo.dialect import chlo
from tensorlab.dialects.stablehlo.checks import type_of
from tensorlab.dialects.stablehlo.dialect import VALUE, tensor
from tensorlab.ir import Op, TensorType, Type, i1, i32, require

# A name, the kinds of element, and what it computes.
UNARY = [
    ("conj", "fc", "The complex conjugate."),
    ("square", "iufc", "x * x."),
    ("erf_inv", "f", "The inverse of the error function."),
    ("lgamma", "f", "The logarithm of the gamma function's magnitude."),
    ("digamma", "f", "The derivative of lgamma."),
    ("bessel_i1e", "f", "The modified Bessel function of order 1, scaled by exp(-|x|)."),
]
# These also name their operands.
BINARY = [
    ("next_after", "f", "The float next to x in the direction of y.", "x", "y"),
    ("polygamma", "f", "The nth derivative of digamma.", "n", "x"),
    ("zeta", "f", "The Hurwitz zeta function.", "x", "q"),
    ("mulhi", "iu", "The upper half of the product, taken at twice the width.", "lhs", "rhs"),
]
PREDICATES = [
    ("is_inf", "Whether a float is infinite."),
    ("is_pos_inf", "Whether a float is plus infinity."),
    ("is_neg_inf", "Whether a float is minus infinity."),
]


def _syntax(*operands: str) -> str:
    values, types = (" `,` ".join(form.format(name) for name in operands) for form in ("${}", "type(${})"))
    return f"{values} attr-dict `:` {types} `->` type($result)"


# The table of scalar functions has the rest. Those that NumPy has take complex numbers, as its own do.
UNARY += [(name, "fc" if row.numpy else "f", row.doc) for name, row in undeclared(chlo) if row.operands == "operand"]
BINARY += [(name, "f", row.doc, "lhs", "rhs") for name, row in undeclared(chlo) if row.operands == "lhs rhs"]

for _name, _kinds, _doc, *_operands in [*((*row, "operand") for row in UNARY), *BINARY]:
    chlo.op(
        _name,
        _doc,
        operands=dict.fromkeys(_operands, tensor(_kinds, dynamic=True)),
        results={"result": VALUE},
        traits="elementwise pure same_type open_sizes" + " format_dependent" * (_name == "next_after"),
        syntax=_syntax(*_operands),
    )

for _name, _doc in PREDICATES:
    chlo.op(
        _name,
        _doc,
        operands={"operand": tensor("f", dynamic=True)},
        results={"result": VALUE},
        traits="elementwise pure",
        syntax=_syntax("operand"),
        infer=lambda op: op["operand"].type.with_scalar(i1),
    )


def _infer_top_k(op: Op) -> list[Type]:
    type, k = type_of(op["operand"]), op["k"]
    require(type.rank, f"needs an operand with a dimension to search, not {type}.")
    *others, last = type.shape
    require(k >= 0 and (last is None or k <= last), f"cannot take {k} elements from the last dimension of {type}.")
    return [TensorType((*others, k), element) for element in (type.element, i32)]


chlo.sized_op(
    "top_k",
    "The k largest elements along the last dimension, largest first, and their indices.",
    operands={"operand": tensor("biuf", dynamic=True)},
    results={"values": VALUE, "indices": VALUE},
    attrs={"k": "i64", "is_stable": "bool"},
    defaults={"is_stable": True},
    traits="pure",
    syntax="`(` $operand `,` `k` `=` $k (`,` `is_stable` `=` $is_stable^)? `)` attr-dict "
    "`:` type($operand) `->` ` ` `(` type($values) `,` type($indices) `)`",
    infer=_infer_top_k,
)
