"""Random numbers on JAX."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import shape_of
from tensorlab.dialects.stablehlo.dialect import bit_width
from tensorlab.dialects.stablehlo.sizes import check_allocation
from tensorlab.ir import Machine, Op, TensorType, Type, UnsupportedError, Values


@stablehlo.jax("rng")
def _rng(machine: Machine, op: Op, a: Any, b: Any, sizes: Any) -> Any:
    shape = machine.concrete(sizes).tolist()
    check_allocation(TensorType(shape, op.result.type.scalar))
    if op["rng_distribution"] == "NORMAL":
        wide = jnp.promote_types(a.dtype, np.float32)
        uniform = lax.rng_uniform(np.nextafter(wide.type(-1), wide.type(0)), wide.type(1), shape)
        return (a + b * 2**0.5 * lax.erf_inv(uniform)).astype(a.dtype)
    if a.dtype == bool:
        return lax.rng_uniform(a.astype(np.int32), b.astype(np.int32), shape).astype(bool)
    return lax.rng_uniform(a, b, shape)


def random_bits(state: Any, shape: Sequence[int], type: Type, algorithm: str) -> Values:
    """The next state, and elements of this type."""
    if (state.shape, state.dtype) not in (((2,), np.uint64), ((4,), np.uint32)):
        raise UnsupportedError("needs its state to be a tensor<2xui64> or a tensor<4xui32>, which are what JAX takes.")
    if bit_width(type) < 8:
        raise UnsupportedError(f"cannot draw elements of type {type.scalar}, which is narrower than a byte.")
    unsigned = np.dtype(f"uint{bit_width(type)}")
    state, bits = lax.rng_bit_generator(state, shape, unsigned, lax.RandomAlgorithm[f"RNG_{algorithm}"])
    return state, lax.bitcast_convert_type(bits, type.dtype)


@stablehlo.jax("rng_bit_generator")
def _rng_bit_generator(machine: Machine, op: Op, state: Any) -> Values:
    return random_bits(state, shape_of(op["output"]), op["output"].type, op["rng_algorithm"])
