"""Random numbers on JAX."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.dialect import bit_width
from tensorlab.dialects.stablehlo.sizes import check_allocation
from tensorlab.ir import Machine, Op, TensorType, UnsupportedError, Values
from tensorlab.ir.machine import Array


@stablehlo.jax("rng")
def _rng(machine: Machine, op: Op, a: Array, b: Array, sizes: Array) -> Array:
    shape = machine.concrete(sizes).tolist()
    check_allocation(TensorType(shape, op.result.type.scalar))
    if op["rng_distribution"] == "NORMAL":
        wide = jnp.promote_types(a.dtype, np.float32)
        uniform = lax.rng_uniform(np.nextafter(wide.type(-1), wide.type(0)), wide.type(1), shape)
        return (a + b * 2**0.5 * lax.erf_inv(uniform)).astype(a.dtype)
    if a.dtype == bool:
        return lax.rng_uniform(a.astype(np.int32), b.astype(np.int32), shape).astype(bool)
    return lax.rng_uniform(a, b, shape)


@stablehlo.jax("rng_bit_generator")
def _rng_bit_generator(machine: Machine, op: Op, state: Array) -> Values:
    type, algorithm = op["output"].type, lax.RandomAlgorithm[f"RNG_{op['rng_algorithm']}"]
    if (state.shape, state.dtype) not in (((2,), np.uint64), ((4,), np.uint32)):
        raise UnsupportedError("needs its state to be a tensor<2xui64> or a tensor<4xui32>, which are what JAX takes.")
    if bit_width(type) < 8:
        raise UnsupportedError(f"cannot draw elements of type {type.scalar}, which is narrower than a byte.")
    state, bits = lax.rng_bit_generator(state, type.static_shape, np.dtype(f"uint{bit_width(type)}"), algorithm)
    return state, lax.bitcast_convert_type(bits, type.dtype)
