"""The dialect itself, and `scf.yield`."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.dialects._functions import RETURN_SYNTAX
from tensorlab.ir import Block, Dialect, Op, Region, Type, Value, VerifyError, counted, listed, types_of
from tensorlab.syntax import Custom, Draft, Parser, Printer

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

# For affine/parallel.py
from tensorlab.dialects._regions import RESULTS, verify_takes, verify_yields  # noqa
def yielded_types(region): return types_of(region.entry.terminator.operands) if region.blocks and region.entry.ops else None  # noqa
