"""The named ops."""

from __future__ import annotations

from tensorlab.dialects.linalg.declaring import declare_structured
from tensorlab.dialects.linalg.dialect import YIELD
from tensorlab.dialects.linalg.structure import PARALLEL, Structure, element_of, shape_of
from tensorlab.dialects.linalg.text import parse_operands, parse_results, show_operands, show_results
from tensorlab.ir import Builder, Op
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.syntax import Custom


def _fill(op: Op) -> Structure:
    value, output = op.operands
    rank = len(shape_of(output.type))
    body = Builder().region([value.type, element_of(output.type)], lambda value, old: value, YIELD).entry
    return Structure((value,), (output,), (AffineMap(rank, 0, ()), AffineMap.identity(rank)), (PARALLEL,) * rank, body)


declare_structured(
    "fill",
    "Sets every element to one value.",
    _fill,
    region="region*",
    syntax=Custom(
        lambda parser, draft: (parse_operands(parser, draft), parse_results(parser, draft)),
        lambda printer, op: (
            printer.attr_dict(op) + show_operands(printer, op["inputs"], op["outputs"]) + show_results(op)
        )[1:],
    ),
)
