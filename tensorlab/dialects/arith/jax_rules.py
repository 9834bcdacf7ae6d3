"""The `arith` ops that need more on JAX than the meaning that they share with NumPy."""

from __future__ import annotations

from functools import partial

import jax
import numpy as np
from jax import lax

from tensorlab.dialects._xla import divide, opaque, varying, with_slope_of
from tensorlab.dialects.arith.casts import convert_float
from tensorlab.dialects.arith.dialect import arith
from tensorlab.dialects.arith.integers import SIGNED, division
from tensorlab.ir import Machine, Op
from tensorlab.ir.machine import Array

# XLA's division truncates, so building it from `//` would undo a correction that JAX had just made.
arith.jax("divsi")(division(SIGNED, lax.div, can_overflow=True))
arith.jax("remsi")(division(SIGNED, lax.rem))


@arith.jax("maximumf", "minimumf", "maxnumf", "minnumf")
def _as_written(machine: Machine, op: Op, *operands: Array) -> Array:
    """The op's own meaning, which XLA cannot merge with the ops that use it."""
    assert op.decl.run
    return opaque(op.decl.run(machine, op, *operands))


def _has_zero(x: Array) -> bool:
    return not isinstance(x, jax.Array) and not np.all(x)


@arith.jax("addf", "subf")
def _sum(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    """XLA would drop a zero, although -0.0 + 0.0 is 0.0."""
    return _as_written(machine, op, varying(a, b) if _has_zero(a) else a, varying(b, a) if _has_zero(b) else b)


@arith.jax("mulf")
def _mulf(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    """XLA would make a selection of a product with a converted boolean, although zero times infinity is NaN."""
    return _as_written(machine, op, opaque(a), opaque(b))


@arith.jax("divf")
def _divf(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    return opaque(a / b if "arcp" in op["fastmath"] else divide(a, b))


@arith.jax("truncf")
def _truncf(machine: Machine, op: Op, x: Array) -> Array:
    """Rounding may work on bits, which have no derivative."""
    convert = with_slope_of(lambda x: x.astype(op.result.type.dtype), partial(convert_float, machine, op))
    return opaque(convert(x))
