"""`loop.matmul`: a loop nest that is known to be a matrix product."""

from __future__ import annotations

from tensorlab.dialects._regions import run_body
from tensorlab.dialects.loop.dialect import loop
from tensorlab.ir import Op, effects_of, require
from tensorlab.ir.region_flow import ONCE, REGION_FLOW


def _verify(op: Op) -> None:
    require(not op.body.args, "needs a region without arguments.")
    written = {memref for inner in op.body.ops for effect, memref in effects_of(inner) if effect != "read"}
    require(written <= {op["target"]}, "needs a nest that writes its target, and has no other effect.")


loop.op(
    "matmul",
    "A batched product C = a A B + b C, which a backend may hand to a library. It keeps the equivalent loop nest, "
    "and sizes, strides and factors are read off that, so that they cannot disagree with it.",
    operands={"lhs": "ranked-memref", "rhs": "ranked-memref", "target": "ranked-memref"},
    regions={"nest": None},
    traits="recursive no_terminator contraction transparent",
    syntax="$lhs `,` $rhs `into` $target attr-dict `:` type($lhs) `,` type($rhs) `,` type($target) $nest",
    verify=_verify,
    run=run_body,
)
REGION_FLOW[loop.ops["matmul"]] = ONCE
