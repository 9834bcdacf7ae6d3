"""The ops that make a tensor from nothing."""

from __future__ import annotations

from typing import Any

from tensorlab.dialects.stablehlo.checks import require_dimensions, type_of
from tensorlab.dialects.stablehlo.dialect import TENSOR, stablehlo, tensor
from tensorlab.ir import Builder, Op, Type, Value, number_attr


def _make_constant(builder: Builder, value: Any, type: Type) -> Value | None:
    if not TENSOR.accepts(type):
        return None
    return builder.create("stablehlo.constant", attrs={"value": number_attr(value, type)}, results=type).result


def _verify_iota(op: Op) -> None:
    require_dimensions("'dim'", [op["iota_dimension"]], type_of(op.result).rank, "the result")


stablehlo.make_constant = _make_constant
stablehlo.op(
    "constant",
    "A tensor whose elements are written out.",
    results={"output": TENSOR},
    attrs={"value": "dense"},
    traits="constant",
    syntax="attr-dict $value",
    infer=lambda op: op.attrs["value"].type,  # type: ignore[attr-defined]
    run=lambda machine, op: op["value"],
    scalars=["value"],
)
# It has no `run`, because folding would turn one short line into a table of numbers.
stablehlo.op(
    "iota",
    "Counts from zero along one dimension.",
    results={"output": tensor("iufc")},
    attrs={"iota_dimension": "i64"},
    traits="pure",
    syntax="`dim` `=` $iota_dimension attr-dict `:` type($output)",
    verify=_verify_iota,
)
