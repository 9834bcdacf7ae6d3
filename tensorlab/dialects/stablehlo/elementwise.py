"""The ops that compute each element by itself: arithmetic, logic, comparison and selection."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tensorlab.dialects._scalars.table import round_half_away, undeclared
from tensorlab.dialects.stablehlo import numerics
from tensorlab.dialects.stablehlo.checks import require_same_elements, type_of
from tensorlab.dialects.stablehlo.dialect import ALL, KINDS, TYPES, VALUE, kind_of, stablehlo, tensor
from tensorlab.ir import (
    Attribute,
    ComplexType,
    Dialect,
    DialectAttrKind,
    Enum,
    Op,
    Record,
    Type,
    VerifyError,
    compatible,
    compatible_shapes,
    f32,
    f64,
    i1,
    require,
    types_of,
)
from tensorlab.ir.machine import Array
from tensorlab.syntax import Custom, Draft, Parser, Printer


def _short_types(count: int, expand: Callable[..., list[Type]], pick: Callable[[Op], list[Type]]) -> Custom:
    """The types after the colon: a whole signature, or the `count` types from which `expand` makes it."""

    def parse(parser: Parser, draft: Draft) -> None:
        operands, start = draft.operand_list(), parser.position
        if parser.peek() == "(":
            draft.all_results = parser.signature_of(operands)
            return
        if len(types := parser.types()) != count:
            parser.fail(f"'{draft.decl.name}' takes {('one type', 'two types')[count - 1]} here.", start)
        *inputs, result = expand(len(operands), *types)
        parser.check_types(operands, inputs, start)
        draft.all_results = [result]

    def show(printer: Printer, op: Op) -> str:
        types = pick(op)
        if expand(len(op.operands), *types) == list(types_of(op.operands + op.results)):
            return ", ".join(map(str, types))
        return printer.signature(op)

    return Custom(parse, show)


def part_type(type: Type) -> Type:
    """The type of the real part."""
    return type.with_scalar(type.scalar.part) if isinstance(type.scalar, ComplexType) else type


ONE_TYPE = _short_types(1, lambda count, type: [type] * (count + 1), lambda op: [op.result.type])
_COMPLEX_TYPE = _short_types(1, lambda _, type: [part_type(type)] * 2 + [type], lambda op: [op.result.type])
_SELECT_TYPES = _short_types(2, lambda _, pred, type: [pred] + [type] * 3, lambda op: [op["pred"].type, op.result.type])


class _SpelledInFull(Enum):
    """`#stablehlo.result_accuracy_mode<HIGHEST>`, which has no short form."""

    spell = DialectAttrKind.spell
    parse = DialectAttrKind.parse

    def show(self, attr: Attribute) -> str:
        return self.spell(attr)


_ACCURACY_MODE = _SpelledInFull("stablehlo.result_accuracy_mode", ["DEFAULT", "HIGHEST", "TOLERANCE"])
_ACCURACY = Record(
    "stablehlo.result_accuracy",
    {"atol": "f64", "rtol": "f64", "ulps": "i64", "mode": stablehlo.attribute(_ACCURACY_MODE)},
    {"atol": 0.0, "rtol": 0.0, "ulps": 0},
)
stablehlo.attribute(_ACCURACY)


def _verify_accuracy(op: Op) -> None:
    if wanted := op["result_accuracy"]:
        bounds = [wanted[name] for name in ("atol", "rtol", "ulps")]
        if not all(bound >= 0 for bound in bounds) or any(bounds) != (wanted["mode"] == "TOLERANCE"):
            raise VerifyError("needs a positive tolerance in the mode TOLERANCE, none in another, and none below zero.")


class _Op(NamedTuple):
    """An op whose operands and result have one type. Without an `exact` NumPy function, it is not folded."""

    name: str
    kinds: str
    doc: str
    exact: Callable[..., Array] | None = None


UNARY = [
    _Op("negate", "iufc", "Changes the sign.", np.negative),
    _Op("sign", "ifc", "-1, 0 or 1; for a complex number, the unit in its direction.", numerics.sign),
    _Op("floor", "f", "Rounds down.", np.floor),
    _Op("ceil", "f", "Rounds up.", np.ceil),
    _Op("round_nearest_afz", "f", "Rounds to nearest, ties away from zero.", partial(round_half_away, np)),
    _Op("round_nearest_even", "f", "Rounds to nearest, ties to even.", np.rint),
    _Op("not", "biu", "Flips every bit.", np.invert),
    _Op("popcnt", "iu", "Counts the bits that are set.", numerics.count_ones),
    _Op("count_leading_zeros", "iu", "Counts the zeros above the highest bit that is set."),
]
COMMUTATIVE = [
    _Op("add", ALL, "Adds; for booleans, the logical or.", np.add),
    _Op("multiply", ALL, "Multiplies; for booleans, the logical and.", np.multiply),
    _Op("maximum", ALL, "The larger of the two, or NaN if either is.", numerics.maximum),
    _Op("minimum", ALL, "The smaller of the two, or NaN if either is.", numerics.minimum),
    _Op("and", "biu", "The bitwise and.", np.bitwise_and),
    _Op("or", "biu", "The bitwise or.", np.bitwise_or),
    _Op("xor", "biu", "The bitwise exclusive or.", np.bitwise_xor),
]
BINARY = [
    _Op("subtract", "iufc", "Subtracts.", np.subtract),
    _Op("divide", "iufc", "Divides; integers round towards zero.", numerics.divide),
    _Op("remainder", "iuf", "What is left after dividing, with the sign of the dividend.", numerics.remainder),
    _Op("power", "iufc", "Raises the first operand to the power of the second."),
    _Op("atan2", "fc", "The angle of the point whose y and x are the operands."),
    _Op("shift_left", "iu", "Shifts bits up, filling with zeros.", np.left_shift),
    _Op("shift_right_logical", "iu", "Shifts bits down, filling with zeros.", numerics.shift_right_logical),
    _Op("shift_right_arithmetic", "iu", "Shifts bits down, copying the top one.", numerics.shift_right_arithmetic),
]
TERNARY = [_Op("fma", "f", "a * b + c, rounded once.")]


def _declare(rows: list[_Op], operands: list[str], traits: str = "", **more: Any) -> None:
    for name, kinds, doc, exact in rows:
        run = numerics.elementwise(exact) if exact else None
        stablehlo.op(
            name,
            doc,
            operands=dict.fromkeys(operands, tensor(kinds, dynamic=True)),
            results={"result": tensor(kinds, dynamic=True)},
            traits=f"elementwise pure same_type open_sizes {traits}",
            syntax=[" `,` ".join(f"${operand}" for operand in operands), "attr-dict `:`", ONE_TYPE],
            run=run and numerics.for_any_width(name, run),
            **more,
        )


_declare(UNARY, ["operand"])
_declare(COMMUTATIVE, ["lhs", "rhs"], "commutative")
_declare(BINARY, ["lhs", "rhs"])
_declare(TERNARY, ["a", "b", "c"])


# The ops whose result has other elements than their operands.

_declare_mixed = partial(stablehlo.op, results={"result": VALUE}, traits="elementwise pure")

for _row in [
    _Op("abs", "ifc", "The magnitude.", np.abs),
    _Op("real", "fc", "The real part.", np.real),
    _Op("imag", "fc", "The imaginary part, which is zero for a float.", np.imag),
]:
    _declare_mixed(
        _row.name,
        _row.doc,
        operands={"operand": tensor(_row.kinds, dynamic=True)},
        syntax=["$operand attr-dict `:`", ONE_TYPE],
        infer=lambda op: part_type(op["operand"].type),
        run=_row.exact and numerics.elementwise(_row.exact),
    )


def _shared_type(op: Op, first: str, second: str) -> Type:
    a, b = type_of(op[first]), type_of(op[second])
    require(compatible(a, b), f"needs '{first}' and '{second}' to have one type, not {a} and {b}.")
    return b if b.is_static else a


def _infer_complex(op: Op) -> Type:
    type = _shared_type(op, "lhs", "rhs")
    require(type.scalar in (f32, f64), f"needs parts of type f32 or f64, not {type.scalar}.")
    return type.with_scalar(ComplexType(type.scalar))


_declare_mixed(
    "complex",
    "A complex number, from its real and imaginary parts.",
    operands={"lhs": VALUE, "rhs": VALUE},
    syntax=["$lhs `,` $rhs attr-dict `:`", _COMPLEX_TYPE],
    infer=_infer_complex,
    run=numerics.elementwise(numerics.make_complex),
)
_declare_mixed(
    "is_finite",
    "Whether a float is neither infinite nor NaN.",
    operands={"x": tensor("f", dynamic=True)},
    results={"y": VALUE},
    syntax=f"$x {TYPES}",
    infer=lambda op: op["x"].type.with_scalar(i1),
    run=numerics.elementwise(np.isfinite),
)

_ORDERS = {"b": ["UNSIGNED"], "u": ["UNSIGNED"], "i": ["SIGNED"], "f": ["FLOAT", "TOTALORDER"], "c": ["FLOAT"]}


def comparison_attrs(dialect: Dialect) -> dict[str, Enum]:
    """StableHLO and CHLO each have their own kinds of attribute, with the same cases."""
    direction = Enum(f"{dialect.name}.comparison_direction", numerics.COMPARISONS)
    order = Enum(f"{dialect.name}.comparison_type", ["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"])
    return {"comparison_direction": dialect.attribute(direction), "compare_type?": dialect.attribute(order)}


def _infer_compare(op: Op) -> Type:
    type, order = _shared_type(op, "lhs", "rhs"), op["compare_type"]
    orders = _ORDERS[kind_of(type)]
    require(
        order in (None, "NOTYPE", *orders), f"compares {KINDS[kind_of(type)]} as {' or '.join(orders)}, not {order}."
    )
    return type.with_scalar(i1)


_declare_mixed(
    "compare",
    "Compares two tensors; TOTALORDER also tells zeros apart and gives NaN a place.",
    operands={"lhs": VALUE, "rhs": VALUE},
    attrs=comparison_attrs(stablehlo),
    syntax=f"$comparison_direction `,` $lhs `,` $rhs (`,` $compare_type^)? {TYPES}",
    infer=_infer_compare,
    run=numerics.compare,
)


def _require_scalar_or_like(op: Op, name: str, other: str) -> None:
    if op[name].type.shape and not compatible_shapes(op[name].type.shape, op[other].type.shape):
        raise VerifyError(f"needs '{name}' to be a scalar or have the shape of {op[other].type}, not {op[name].type}.")


def _infer_select(op: Op) -> Type:
    _require_scalar_or_like(op, "pred", "on_true")
    return _shared_type(op, "on_true", "on_false")


def _infer_clamp(op: Op) -> Type:
    require_same_elements(*op.operands)
    _require_scalar_or_like(op, "min", "operand")
    _require_scalar_or_like(op, "max", "operand")
    return type_of(op["operand"])


_declare_mixed(
    "select",
    "Takes each element from `on_true` where `pred` holds, and from `on_false` elsewhere.",
    operands={"pred": tensor("b", dynamic=True), "on_true": VALUE, "on_false": VALUE},
    traits="select elementwise pure",
    syntax=["$pred `,` $on_true `,` $on_false attr-dict `:`", _SELECT_TYPES],
    infer=_infer_select,
    run=numerics.elementwise(np.where),
)
_declare_mixed(
    "clamp",
    "Limits each element to lie between `min` and `max`.",
    operands={"min": VALUE, "operand": VALUE, "max": VALUE},
    syntax=["$min `,` $operand `,` $max attr-dict `:`", ONE_TYPE],
    infer=_infer_clamp,
    run=numerics.elementwise(numerics.clamp),
)

# The functions of one float that only the table of scalar functions names. Each may be asked for an accuracy.

APPROXIMATE = [_Op(name, "fc", row.doc, np.sqrt if name == "sqrt" else None) for name, row in undeclared(stablehlo)]
_declare(APPROXIMATE, ["operand"], attrs={"result_accuracy?": _ACCURACY}, verify=_verify_accuracy)
