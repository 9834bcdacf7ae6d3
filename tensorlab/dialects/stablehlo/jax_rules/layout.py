"""The ops that make or move elements, on JAX."""

from __future__ import annotations

import jax
import numpy as np
from jax import lax

from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import shape_of
from tensorlab.dialects.stablehlo.layout import paddings
from tensorlab.dialects.stablehlo.numerics import wrapped
from tensorlab.ir import Machine, Op
from tensorlab.ir.machine import Array

stablehlo.jax("reshape")(lambda machine, op, x: lax.reshape(x, shape_of(op.result)))
stablehlo.jax("transpose")(lambda machine, op, x: lax.transpose(x, op["permutation"]))
stablehlo.jax("reverse")(lambda machine, op, x: lax.rev(x, op["dimensions"]))
stablehlo.jax("concatenate")(lambda machine, op, *inputs: lax.concatenate(inputs, op["dimension"]))
stablehlo.jax("pad")(lambda machine, op, x, fill: lax.pad(x, fill, paddings(op)))
stablehlo.jax("optimization_barrier")(lambda machine, op, *operands: lax.optimization_barrier(operands))


@stablehlo.jax("iota")
def _iota(machine: Machine, op: Op) -> Array:
    type = op.result.type
    return wrapped(lax.broadcasted_iota(type.dtype, shape_of(op.result), op["iota_dimension"]), type)


@stablehlo.jax("broadcast_in_dim")
def _broadcast_in_dim(machine: Machine, op: Op, x: Array) -> Array:
    dims = op["broadcast_dimensions"]
    if list(dims) != sorted(dims):  # StableHLO's broadcast can also transpose.
        x = lax.transpose(x, np.argsort(dims).tolist())
    return lax.broadcast_in_dim(x, shape_of(op.result), sorted(dims))


@stablehlo.jax("slice")
def _slice(machine: Machine, op: Op, x: Array) -> Array:
    is_strided = any(stride != 1 for stride in op["strides"])
    return lax.slice(x, op["start_indices"], op["limit_indices"], op["strides"] if is_strided else None)


@stablehlo.jax("dynamic_slice")
def _dynamic_slice(machine: Machine, op: Op, x: Array, *starts: Array) -> Array:
    return lax.dynamic_slice(x, starts, op["slice_sizes"], allow_negative_indices=False)


@stablehlo.jax("dynamic_update_slice")
def _dynamic_update_slice(machine: Machine, op: Op, x: Array, update: Array, *starts: Array) -> Array:
    is_known = all(isinstance(start, np.generic | np.ndarray) for start in starts)
    if jax.__version_info__ >= (0, 12) and is_known and 2 * update.size > x.size > 1 << 16:
        # Writing back a stencil takes four times as long in place. In JAX 0.10, it is this form that is slower.
        room = np.subtract(x.shape, update.shape).tolist()
        lows = [min(max(int(start), 0), spare) for start, spare in zip(starts, room, strict=True)]
        edges = [(low, spare - low, 0) for low, spare in zip(lows, room, strict=True)]
        inside = lax.pad(lax.full(update.shape, True), False, edges)
        return lax.select(inside, lax.pad(update, lax.full((), 0, update.dtype), edges), x)
    return lax.dynamic_update_slice(x, update, starts, allow_negative_indices=False)
