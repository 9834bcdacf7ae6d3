"""The region in which fused ops stand."""

from __future__ import annotations

from tensorlab.dialects._functions import declare_return
from tensorlab.dialects._regions import run_body, yielded_types
from tensorlab.dialects.nn.attributes import Keyword
from tensorlab.dialects.nn.dialect import nn
from tensorlab.ir import require
from tensorlab.ir.region_flow import FIXED_BRANCH, REGION_FLOW

_fused = nn.op(
    "fused",
    "Ops that could run as one kernel. They read the values around them, and store only what they yield.",
    results={"results*": "any"},
    attrs={"kind": Keyword(["elementwise", "matmul", "reduce"])},
    regions={"region": "nn.yield"},
    traits="fused recursive",
    syntax="$kind $region attr-dict (`:` type($results)^)?",
    infer=yielded_types,
    verify=lambda op: require(not op.body.args, "takes no block arguments: its ops use the values around it."),
    run=run_body,
)
REGION_FLOW[_fused] = FIXED_BRANCH
declare_return(nn, "yield", "Ends a fused region, with the values that outlive it.", "fused", operands="values*")
