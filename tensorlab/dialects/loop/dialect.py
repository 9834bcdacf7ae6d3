"""The dialect itself, and the marks that a schedule leaves on an `affine.for` or an `scf.for`."""

from __future__ import annotations

from tensorlab.ir import Dialect

loop = Dialect("loop", "What loop nests need beyond `affine` and `memref`: reductions into memory, facts and hints.")

PARALLEL = "loop.parallel"
"""The trips may run on several threads: they depend on each other only through reductions."""
VECTORIZE = "loop.vectorize"
"""The trips may run as the lanes of vector instructions, on the same terms."""
UNROLL = "loop.unroll"
LABEL = "loop.label"
"""A string by which schedules name the loop, in place of its variable."""
