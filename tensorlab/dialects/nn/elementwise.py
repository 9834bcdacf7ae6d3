"""The element-wise ops. Operands broadcast, and the right one of a binary op may be a scalar or have rank 0."""

from __future__ import annotations

from tensorlab.dialects._roles import ROLE
from tensorlab.dialects._scalars.table import undeclared
from tensorlab.dialects.nn.attributes import SCALAR
from tensorlab.dialects.nn.checks import broadcast, fits, same_dtype, stated
from tensorlab.dialects.nn.dialect import ANY, BOOL, FLOAT, INTEGER, NUMERIC, declare, kind_of, nn, nn_op
from tensorlab.ir import Op, TensorType, VerifyError, i1, require

UNARY = [
    ("abs", NUMERIC, "The magnitude."),
    ("not", BOOL, "Logical negation."),
    ("bit_not", INTEGER, "Flips every bit."),
]
PREDICATES = [("is_nan", "Whether x is NaN."), ("is_inf", "Whether x is an infinity of either sign.")]
BINARY = [
    ("add", NUMERIC, "a + b."),
    ("sub", NUMERIC, "a - b."),
    ("mul", NUMERIC, "a * b."),
    ("div", NUMERIC, "a / b. Integers truncate."),
    ("rem", NUMERIC, "The remainder of a / b, with the sign of b."),
    ("pow", NUMERIC, "a to the power b. A float may have an integer exponent."),
    ("and", BOOL, "Logical and."),
    ("or", BOOL, "Logical or."),
    ("bit_and", INTEGER, "The bits set in both."),
    ("bit_or", INTEGER, "The bits set in either."),
    ("bit_xor", INTEGER, "The bits set in just one."),
    ("shl", INTEGER, "a, shifted left by b bits."),
    ("shr", INTEGER, "a, shifted right by b bits. A signed integer keeps its sign."),
]
COMPARISONS = [
    ("eq", ANY, "a == b."),
    ("gt", NUMERIC, "a > b."),
    ("ge", NUMERIC, "a >= b."),
    ("lt", NUMERIC, "a < b."),
    ("le", NUMERIC, "a <= b."),
]
_COMMUTATIVE = {"add", "mul", "and", "or", "bit_and", "bit_or", "bit_xor", "eq"}

_TRAITS = "pure elementwise"


def _with_second(op: Op, first: TensorType, second: TensorType | None, name: str) -> TensorType:
    require((second is None) != (op["scalar"] is None), f"needs either a tensor or a scalar as {name}.")
    fits(op, "scalar", first)
    return first.with_shape(broadcast(first.static_shape, second.static_shape)) if second and second.rank else first


def _binary(op: Op, a: TensorType, b: TensorType | None) -> TensorType:
    if not (op.name == "nn.pow" and b and (kind_of(a), kind_of(b)) == ("f", "i")):
        same_dtype(a=a, b=b)
    return _with_second(op, a, b, "its second operand")


@nn_op("where", {"x": ANY, "mask": BOOL, "value?": ANY}, {"scalar?": SCALAR}, traits=_TRAITS)
def _where(op: Op, x: TensorType, mask: TensorType, value: TensorType | None) -> TensorType:
    """The value where the mask is true, and x elsewhere."""
    same_dtype(x=x, value=value)
    return _with_second(op, x.with_shape(broadcast(x.static_shape, mask.static_shape)), value, "its value")


@nn_op("clamp", {"x": NUMERIC}, {"min": SCALAR, "max": SCALAR}, traits=_TRAITS)
def _clamp(op: Op, x: TensorType) -> TensorType:
    """x, kept between two scalars."""
    fits(op, "min", x)
    fits(op, "max", x)
    return x


@nn_op("cast", {"x": ANY}, {"dtype?": "type"}, traits="pure elementwise cast")
def _cast(op: Op, x: TensorType) -> TensorType:
    """x in another dtype. A float truncates to an integer, and is true unless it is zero."""
    target = op["dtype"] or stated(op)
    if target is None:
        raise VerifyError("needs a dtype, as in {dtype = f16}, or its result type.")
    return x.with_scalar(target.scalar)


_listed = {name for name, *_ in UNARY + BINARY}
for _name, _row in undeclared(nn):  # The functions of floats, from the table of scalar functions.
    if _name not in _listed:
        (UNARY if _row.operands == "operand" else BINARY).append((_name, FLOAT, _row.doc))

for _name, _takes, _doc in UNARY:
    declare(_name, _doc, {"x": _takes}, lambda op, x: x, traits=_TRAITS)
for _name, _doc in PREDICATES:
    declare(_name, _doc, {"x": FLOAT}, lambda op, x: x.with_scalar(i1), traits=_TRAITS)
ROLE[nn.ops["is_nan"]] = "nan test"
for _rows, _infer in (BINARY, _binary), (COMPARISONS, lambda *parts: _binary(*parts).with_scalar(i1)):
    for _name, _takes, _doc in _rows:
        _traits = _TRAITS + " commutative" * (_name in _COMMUTATIVE)
        declare(_name, _doc, {"a": _takes, "b?": _takes}, _infer, {"scalar?": SCALAR}, traits=_traits)
