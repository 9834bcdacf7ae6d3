"""How tiles become bytes on JAX, where a slice at a computed address needs `lax`."""

from __future__ import annotations

from typing import NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.ir import Machine, UnsupportedError
from tensorlab.ir.machine import Array, Memref


@jax.custom_jvp
def _bytes(data: Array) -> Array:
    flat = data.reshape(-1)
    return flat.astype(np.int8) if data.dtype == bool else flat.view(np.int8)


@_bytes.defjvp
def _refuse_derivative(primals: Array, tangents: Array) -> NoReturn:
    """Left to itself, JAX would give bytes a derivative of zero."""
    raise UnsupportedError("tiles in storage are bytes, which have no derivative. Use the program before its storage.")


def load_bytes(machine: Machine, memory: Memref, address: Array, size: int) -> Array:
    return lax.dynamic_slice(machine.load(memory), [address], [size], allow_negative_indices=False)


def store_bytes(machine: Machine, data: Array, memory: Memref, address: Array) -> None:
    raw, old = _bytes(jnp.asarray(data)), machine.load(memory)
    machine.store(memory, lax.dynamic_update_slice(old, raw, [address], allow_negative_indices=False))
