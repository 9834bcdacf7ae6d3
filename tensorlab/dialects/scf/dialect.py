"""The dialect itself, and `scf.yield`."""

from __future__ import annotations

from tensorlab.dialects._functions import RETURN_SYNTAX
from tensorlab.ir import Dialect

scf = Dialect("scf", "Structured control flow: loops and branches that hold their bodies as regions.")
scf.is_partial = True

YIELD = "scf.yield"

scf.op(
    "yield",
    "Ends a region, handing values to the op around it.",
    operands={"results*": "any"},
    traits="returns pure",
    parents=["scf.execute_region", "scf.for", "scf.if", "scf.index_switch", "scf.while"],
    syntax=RETURN_SYNTAX,
)
