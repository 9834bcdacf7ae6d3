"""The dialect itself, and `flow.yield`."""

from __future__ import annotations

from tensorlab.dialects._functions import declare_return
from tensorlab.ir import Dialect

flow = Dialect("flow", "What Python and PyPTO have beyond `scf`: break, continue, early return, sections and tuples.")
flow.is_partial = True  # IREE has a dialect of the same name.

YIELD = "flow.yield"

declare_return(flow, "yield", "Ends a region, handing values to the op around it.", operands="results*")
