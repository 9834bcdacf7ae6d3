"""`sort` on JAX, whose own `sort` takes no comparator."""

from __future__ import annotations

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.jax_rules.regions import Function
from tensorlab.dialects.stablehlo.terms import key_count
from tensorlab.ir import Machine, Op
from tensorlab.ir.machine import Array


@stablehlo.jax("sort")
def _sort(machine: Machine, op: Op, *inputs: Array) -> Sequence[Array]:
    comparator, axis = Function(machine, op, "comparator"), op["dimension"] % inputs[0].ndim
    if not inputs[0].size:
        return inputs
    if count := key_count(op, comparator.terms):
        return lax.sort(inputs, axis, op["is_stable"], num_keys=count)
    order = _bitonic_order(comparator, [jnp.moveaxis(lax.stop_gradient(x), axis, -1) for x in inputs])
    return [jnp.take_along_axis(x, jnp.moveaxis(order, -1, axis), axis) for x in inputs]


def _bitonic_order(comparator: Function, inputs: Sequence[Array]) -> Array:
    """The positions that sort the last axis stably, from a sorting network, which needs nothing but comparisons."""
    *batch, length = inputs[0].shape
    levels = (length - 1).bit_length()
    lanes = jnp.arange(1 << levels, dtype=np.int32)

    def precedes(a: Array, b: Array) -> Array:
        """Ties keep their order, and so do the positions beyond the end, which fill the network."""
        pairs = [[jnp.take_along_axis(x, at, -1, mode="clip") for at in (a, b)] for x in inputs]
        (forward,) = comparator.mapped(*(x for pair in pairs for x in pair))
        (backward,) = comparator.mapped(*(x for pair in pairs for x in pair[::-1]))
        return jnp.where((forward == backward) | (jnp.maximum(a, b) >= length), a < b, forward)

    def exchange(order: Array, stage: Array) -> tuple[Array, None]:
        run, distance = stage
        other = order[..., lanes ^ distance]
        wants_earlier = ((lanes & distance) == 0) == ((lanes & run) == 0)
        return jnp.where(precedes(order, other) == wants_earlier, order, other), None

    stages = [(2 << level, 1 << step) for level in range(levels) for step in range(level, -1, -1)]
    order, _ = lax.scan(exchange, lax.broadcast(lanes, batch), np.array(stages, np.int32).reshape(-1, 2))
    return order[..., :length]
