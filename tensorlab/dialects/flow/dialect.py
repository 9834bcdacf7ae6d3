"""The dialect itself, and `flow.yield`."""

from __future__ import annotations

from tensorlab.dialects._functions import RETURN_SYNTAX
from tensorlab.ir import Dialect

flow = Dialect("flow", "What Python and PyPTO have beyond `scf`: break, continue, early return, sections and tuples.")

YIELD = "flow.yield"

flow.op(
    "yield",
    "Ends a region, handing values to the op around it.",
    operands={"results*": "any"},
    traits="returns pure",
    syntax=RETURN_SYNTAX,
)
