"""The marks which promise that a `for` loop's iterations are independent. `loop` owns them, but imports the loops."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tensorlab.ir import Machine, Op, Values

PARALLEL = "loop.parallel"
"""The trips may run on several threads: they depend on each other only through reductions."""
VECTORIZE = "loop.vectorize"
"""The trips may run as the lanes of vector instructions, on the same terms."""


def loop_body(machine: Machine, op: Op) -> Callable[..., Values]:
    """Runs one iteration of an `affine.for` or an `scf.for`."""
    body = partial(machine.region, op.regions[0])
    return machine.independent(body, marked=True) if PARALLEL in op.attrs or VECTORIZE in op.attrs else body
