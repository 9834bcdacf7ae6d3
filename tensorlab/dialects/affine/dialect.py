"""The dialect itself, `affine.yield`, and the checks that its ops share."""

from __future__ import annotations

from tensorlab.dialects._functions import declare_return
from tensorlab.ir import Dialect, Instance, Op, counted, require
from tensorlab.ir.affine_maps import AffineFunction, AffineMap, IntegerSet

affine = Dialect(
    "affine",
    """Loops, conditions and memory accesses whose indices are affine in the loops' variables.

    It has all of MLIR's ops but `dma_start`, `dma_wait` and `prefetch`. On the `reference` backend, a map that
    overflows on an input beyond 2³¹ gives poison.
    """,
)
affine.is_partial = True

YIELD = "affine.yield"
MAP = Instance("an affine map", AffineMap)
SET = Instance("an integer set", IntegerSet)

declare_return(affine, "yield", "Ends a region, handing values to the op around it.", "for", "if", "parallel")


def verify_inputs(op: Op, group: str, *functions: AffineFunction) -> None:
    """The group has an operand for each dimension and symbol of these maps."""
    wanted, given = sum(function.inputs for function in functions), len(op[group])
    shown = " and ".join(map(str, functions))
    require(wanted == given, f"needs {counted(wanted, 'operand')} for {shown}, but has {given}.")
