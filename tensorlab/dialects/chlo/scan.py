"""`scan`, to which newer versions of JAX lower cumulative sums and products for a GPU."""

from __future__ import annotations

from tensorlab.dialects.chlo.dialect import chlo
from tensorlab.dialects.stablehlo.checks import (
    require_dimensions,
    require_signature,
    shape_of,
    signature_of,
    type_of,
    without,
)
from tensorlab.dialects.stablehlo.dialect import RETURN, TENSOR
from tensorlab.ir import Op, TensorType, Type, i64, require, types_of
from tensorlab.syntax import Custom, Draft, Parser, Printer

_RESULT_SEGMENTS = "resultSegmentSizes"


def length_of(op: Op) -> int:
    """The number of steps."""
    for value in op["inputs"]:
        require_dimensions("'dimension'", [op["dimension"]], type_of(value).rank, "an input")
    lengths = {*(shape_of(value)[op["dimension"]] for value in op["inputs"]), op["scan_dim_size"]} - {None}
    require(len(lengths) == 1 and min(lengths) >= 0, "needs one number of steps, from its inputs or 'scan_dim_size'.")
    return int(lengths.pop())


def _infer(op: Op) -> list[Type]:
    length, axis, carries = length_of(op), op["dimension"], types_of(op["inits"])
    rows = [type_of(value).with_shape(without(shape_of(value), [axis])) for value in op["inputs"]]
    returned = signature_of("body", op["body"])[1]
    written = returned[: max(0, len(returned) - len(carries))]
    require_signature("body", op["body"], [*rows, *carries], [*written, *carries])
    outputs = []
    for row in written:
        require(TENSOR.accepts(row), f"needs each row of an output to be {TENSOR.description}, not {row}.")
        assert isinstance(row, TensorType)
        require_dimensions("'dimension'", [axis], row.rank + 1, "an output")
        outputs.append(row.with_shape([*row.shape[:axis], length, *row.shape[axis:]]))
    return [*outputs, *carries]


def _verify(op: Op) -> None:
    counts = [len(op.results) - len(op["inits"]), len(op["inits"])]
    require(list(op[_RESULT_SEGMENTS]) == counts, f"needs its {_RESULT_SEGMENTS} to be {counts}.")


def _parse(parser: Parser, draft: Draft) -> None:
    inputs = parser.bracketed("(", parser.operand, ")")
    parser.expect("inits")
    inits = parser.bracketed("(", parser.operand, ")")
    parser.expect("dimension", "=")
    draft.operands.update(inputs=inputs, inits=inits)
    draft.attrs["dimension"] = parser.number(i64)
    if parser.accept("attributes"):
        parser.attributes_into(draft)
    draft.regions.append(parser.region())
    parser.expect(":")
    draft.all_results = parser.signature_of([*inputs, *inits])
    draft.attrs[_RESULT_SEGMENTS] = [len(draft.all_results) - len(inits), len(inits)]


def _show(printer: Printer, op: Op) -> str:
    head = f"({printer.values(op['inputs'])}) inits ({printer.values(op['inits'])}) dimension={op['dimension']}"
    attrs = printer.attr_dict(op, ["dimension", _RESULT_SEGMENTS], keyword=True)
    return f"{head}{attrs} {printer.region(op['body'])} : {printer.signature(op)}"


chlo.op(
    "scan",
    "Steps along one dimension. The body takes a row of each input and the carries, and gives rows and new carries.",
    operands={"inputs*": TENSOR, "inits*": TENSOR},
    results={"results*": TENSOR},
    attrs={
        "dimension": "i64",
        "scan_dim_size?": "i64",
        "is_reverse?": "bool",
        "is_associative?": "bool",
        _RESULT_SEGMENTS: "i32s",
    },
    regions={"body": RETURN},
    traits="recursive",
    syntax=Custom(_parse, _show, glued=True),
    infer=_infer,
    verify=_verify,
)
