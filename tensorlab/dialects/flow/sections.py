"""Labelled regions, and the attributes that say what kind of function a function is."""

from __future__ import annotations

from tensorlab.dialects._regions import RESULTS, run_body, verify_body, yielded_types
from tensorlab.dialects.flow.dialect import YIELD, flow
from tensorlab.ir import Op, StringAttr, require, suggestion
from tensorlab.ir.region_flow import BRANCH, REGION_FLOW

UNITS = ("vector", "cube", "vf")
"""For element-wise work, for matrix products, and for work on registers."""

KIND, UNIT = "flow.kind", "flow.unit"
FUNCTION_ATTRS = {KIND: ("opaque", "orchestration", "kernel", "helper", "inline", "simt", "simt_helper"), UNIT: UNITS}


flow.op(
    "section",
    "Runs its body once, and names the execution unit that it is meant for.",
    results={"results*": "any"},
    attrs={"kind": list(UNITS)},
    regions={"region": YIELD},
    traits="recursive transparent implicit_terminator",
    syntax=["$kind", RESULTS, "$region attr-dict"],
    infer=yielded_types,
    verify=verify_body,
    run=run_body,
)
REGION_FLOW[flow.ops["section"]] = BRANCH


def _verify_attribute(op: Op, name: str) -> None:
    require(name in FUNCTION_ATTRS, f"has the unknown attribute '{name}'.{suggestion(name, FUNCTION_ATTRS)}")
    require("function" in op.decl.traits, f"is not a function, so it cannot have '{name}'.")
    attr, cases = op.attrs[name], FUNCTION_ATTRS[name]
    is_known = isinstance(attr, StringAttr) and attr.string in cases
    require(is_known, f"needs '{name}' to be one of the strings {', '.join(cases)}, not {attr!r}.")


flow.verify_attribute = _verify_attribute
