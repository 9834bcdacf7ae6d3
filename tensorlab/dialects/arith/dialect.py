"""The dialect itself, and the two ops that take values of any kind: `constant` and `select`."""

from __future__ import annotations

from typing import Any

from tensorlab.dialects._elementwise import FASTMATH_FLAGS, OVERFLOW_FLAGS
from tensorlab.dialects._integers import choose
from tensorlab.ir import (
    DenseAttr,
    Dialect,
    IntegerType,
    Machine,
    MemRefType,
    Op,
    ShapedType,
    Type,
    UnsupportedError,
    VerifyError,
    array_of,
    i1,
    listed,
    require,
    types_of,
)
from tensorlab.ir.machine import Array
from tensorlab.syntax import Custom, Draft, Parser, Printer

arith = Dialect(
    "arith",
    """Arithmetic, comparisons and casts, on integers, floats and tensors of them.

    It has all of MLIR's ops but `scaling_extf` and `scaling_truncf`.
    """,
)
arith.left_out = ("scaling_extf", "scaling_truncf")
arith.attribute(FASTMATH_FLAGS)
arith.attribute(OVERFLOW_FLAGS)


def _parse_constant(parser: Parser, draft: Draft) -> None:
    parser.attributes_into(draft)
    start, value = parser.position, parser.attribute()
    if not isinstance(type := getattr(value, "type", None), Type):
        parser.fail("expected a number or a dense constant, such as 1 : i32 or dense<1.0> : tensor<4xf32>.", start)
    if "value" in draft.attrs:
        parser.fail("the attribute 'value' is given twice.", start)
    draft.attrs["value"], draft.all_results = value, [type]


def _show_constant(printer: Printer, op: Op) -> str:
    return f"{printer.attr_dict(op, ['value'])} {printer.attribute(op.attrs['value'])}".lstrip()


def _constant_type(op: Op) -> Any:
    return getattr(op.attrs["value"], "type", None)


def _verify_constant(op: Op) -> None:
    type = op.result.type
    if _constant_type(op) is not type:
        raise VerifyError(f"is written as giving {type}, but its value is {op.attrs['value']!r}.")
    if isinstance(type, IntegerType) and type.sign:
        raise VerifyError(f"needs a signless integer type, such as i{type.width}, not {type}.")
    if type.is_scalable and isinstance(value := op.attrs["value"], DenseAttr) and not value.is_splat:
        raise VerifyError(f"cannot list the elements of a {type}, whose length depends on the processor.")


def _constant(machine: Machine, op: Op) -> Any:
    value = op.attrs["value"]
    if isinstance(op.results[0].type, MemRefType):
        raise UnsupportedError(f"tensorlab cannot compute with the constant {value!r}.")
    return array_of(value)


arith.op(
    "constant",
    "A number, or a tensor of numbers, that is known before the program runs.",
    results={"result": "any"},
    attrs={"value": "constant"},
    traits="constant",
    scalars=["value"],
    syntax=Custom(_parse_constant, _show_constant),
    infer=_constant_type,
    verify=_verify_constant,
    run=_constant,
)


def _parse_select_types(parser: Parser, draft: Draft) -> None:
    start, condition, type = parser.position, i1, parser.type()
    types = [type, type := parser.type(), type] if parser.accept(",") else [condition, type, type]
    parser.check_types(draft.operand_list(), types, start)
    draft.all_results = [type]


def _show_select_types(printer: Printer, op: Op) -> str:
    return printer.types(op.operands[1:2] if op.operands[0].type is i1 else op.operands[:2])


def _verify_select(op: Op) -> None:
    condition, *choices = types_of(op.operands + op.results)
    require(len(set(choices)) == 1, f"needs one type for both choices and its result, but has {listed(choices)}.")
    if condition is not i1 and condition is not choices[0].with_scalar(i1):
        each = f" or {choices[0].with_scalar(i1)}" if isinstance(choices[0], ShapedType) else ""
        raise VerifyError(f"chooses between {choices[0]} values, so its condition must be i1{each}, not {condition}.")


def _select(machine: Machine, op: Op, condition: Array, if_true: Array, if_false: Array) -> Array:
    type = op.results[0].type
    if isinstance(type, MemRefType) or type.scalar.storage is None or if_true.shape != if_false.shape:
        return machine.branch(condition, [lambda: (if_false,), lambda: (if_true,)])[0]
    return choose(machine.xp, condition, if_true, if_false)


arith.op(
    "select",
    "Gives the second operand where the condition holds, and the third elsewhere.",
    operands={"condition": "bool-like", "true_value": "any", "false_value": "any"},
    results={"result": "any"},
    traits="pure elementwise select",
    syntax=[
        "$condition `,` $true_value `,` $false_value attr-dict `:`",
        Custom(_parse_select_types, _show_select_types),
    ],
    infer=lambda op: op.operands[1].type,
    verify=_verify_select,
    run=_select,
)
