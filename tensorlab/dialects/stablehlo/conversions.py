"""The ops that change the type or the precision of each element."""

from __future__ import annotations

import re

from tensorlab.dialects.stablehlo import numerics
from tensorlab.dialects.stablehlo.checks import shape_of, type_of
from tensorlab.dialects.stablehlo.dialect import TYPES, VALUE, bit_width, kind_of, stablehlo, tensor
from tensorlab.dialects.stablehlo.elementwise import ONE_TYPE
from tensorlab.ir import Op, Type, require
from tensorlab.syntax import Custom, Draft, Parser


def _verify_convert(op: Op) -> None:
    source, target = type_of(op["operand"]), type_of(op.result)
    require(source.shape == target.shape, f"keeps the shape, so it cannot turn {source} into {target}.")


def _infer_bitcast(op: Op) -> Type | None:
    """The element type is always stated, so this only fills in open sizes."""
    if not op.results or type_of(op.result).is_static:
        return None
    shape, pieces = type_of(op["operand"]).shape, bit_width(op["operand"].type) / bit_width(op.result.type)
    return type_of(op.result).with_shape(shape if pieces == 1 else (*shape, int(pieces)) if pieces > 1 else shape[:-1])


def _verify_bitcast(op: Op) -> None:
    """An element that splits into several narrower ones gains a last dimension for them."""
    source, target = op["operand"], op.result
    problem = f"cannot read {source.type} as {target.type}"
    require((kind_of(source.type) == "c") == (kind_of(target.type) == "c"), f"{problem}: only one is complex.")
    narrow, wide = sorted([source, target], key=lambda value: bit_width(value.type))
    pieces, left_over = divmod(bit_width(wide.type), bit_width(narrow.type))
    require(not left_over, f"{problem}: one width does not divide the other.")
    shape = shape_of(wide) if pieces == 1 else (*shape_of(wide), pieces)
    require(shape_of(narrow) == shape, f"{problem}: {wide.type} has the bits of {type_of(narrow).with_shape(shape)}.")


def _parse_float_format(parser: Parser, draft: Draft) -> None:
    if not (match := re.fullmatch(r"e(\d{1,9})m(\d{1,9})", parser.peek())):
        parser.expected("the bits of the exponent and the mantissa, such as e5m10")
    parser.next()
    draft.attrs.update(exponent_bits=int(match[1]), mantissa_bits=int(match[2]))


def _verify_reduce_precision(op: Op) -> None:
    require(op["exponent_bits"] >= 1, "needs at least one bit for the exponent.")
    require(op["mantissa_bits"] >= 0, "cannot keep a negative number of bits of the mantissa.")


stablehlo.op(
    "convert",
    "Converts each element to another type.",
    operands={"operand": VALUE},
    results={"result": VALUE},
    traits="cast elementwise pure",
    syntax=["$operand attr-dict `:`", ONE_TYPE],
    verify=_verify_convert,
    run=numerics.convert,
)
stablehlo.sized_op(
    "bitcast_convert",
    "Reads the same bits as elements of another type.",
    operands={"operand": VALUE},
    results={"result": VALUE},
    traits="cast pure format_dependent",
    syntax=f"$operand {TYPES}",
    infer=_infer_bitcast,
    verify=_verify_bitcast,
    run=numerics.bitcast_convert,
)
stablehlo.op(
    "reduce_precision",
    "Rounds each float as a type with fewer bits would, keeping its type.",
    operands={"operand": tensor("f", dynamic=True)},
    results={"output": tensor("f", dynamic=True)},
    attrs={"exponent_bits": "i32", "mantissa_bits": "i32"},
    traits="elementwise pure same_type format_dependent",
    syntax=[
        "$operand `,` `format` `=`",
        Custom(
            _parse_float_format,
            lambda printer, op: f"e{op['exponent_bits']}m{op['mantissa_bits']}",
            attrs=["exponent_bits", "mantissa_bits"],
        ),
        "attr-dict `:`",
        ONE_TYPE,
    ],
    verify=_verify_reduce_precision,
)
