"""The dialect itself, and `scf.yield`."""

from __future__ import annotations

from tensorlab.dialects._functions import declare_return
from tensorlab.ir import Dialect

scf = Dialect("scf", "Structured control flow: loops and branches that hold their bodies as regions.")
scf.is_partial = True

YIELD = "scf.yield"
_PARENTS = ("execute_region", "for", "if", "index_switch", "while")

declare_return(scf, "yield", "Ends a region, handing values to the op around it.", *_PARENTS, operands="results*")
