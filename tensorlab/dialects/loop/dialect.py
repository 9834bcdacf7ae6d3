"""The dialect itself, and the marks that a schedule leaves on an `affine.for` or an `scf.for`."""

from __future__ import annotations

from tensorlab.dialects._regions import PARALLEL, VECTORIZE
from tensorlab.ir import Dialect

__all__ = ["LABEL", "PARALLEL", "UNROLL", "VECTORIZE", "loop"]

loop = Dialect("loop", "What loop nests need beyond `affine` and `memref`: reductions into memory, facts and hints.")

UNROLL = "loop.unroll"
LABEL = "loop.label"
"""A string by which schedules name the loop, in place of its variable."""
