"""The few `arith` ops for which JAX has something better than the meaning that they share with NumPy."""

from __future__ import annotations

from typing import Any

import jax
from jax import lax

from tensorlab.dialects.arith.casts import convert_float
from tensorlab.dialects.arith.dialect import arith
from tensorlab.dialects.arith.integers import SIGNED, division
from tensorlab.ir import Machine, Op

# XLA's division truncates, so building it from `//` would undo a correction that JAX had just made.
arith.jax("divsi")(division(SIGNED, lax.div, can_overflow=True))
arith.jax("remsi")(division(SIGNED, lax.rem))


@arith.jax("truncf")
def _truncf(machine: Machine, op: Op, x: Any) -> Any:
    """Directed rounding works on bits, which have no derivative. It takes that of the ordinary conversion."""
    if "roundingmode" not in op.attrs:
        return convert_float(machine, op, x)
    rounded = jax.custom_jvp(lambda x: convert_float(machine, op, x))
    rounded.defjvps(lambda tangent, result, x: tangent.astype(result.dtype))
    return rounded(x)
