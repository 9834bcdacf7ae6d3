"""`sort` on JAX, whose own `sort` takes no comparator."""

from __future__ import annotations

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.dialect import kind_of
from tensorlab.dialects.stablehlo.jax_rules.regions import Function, Term
from tensorlab.ir import Machine, Op, Value
from tensorlab.ir.machine import Array


@stablehlo.jax("sort")
def _sort(machine: Machine, op: Op, *inputs: Array) -> Sequence[Array]:
    comparator, axis = Function(machine, op, "comparator"), op["dimension"] % inputs[0].ndim
    if not inputs[0].size:
        return inputs
    for count in range(1, len(inputs) + 1):
        if comparator.terms == [_ascending(op.operands[:count])]:
            return lax.sort(inputs, axis, op["is_stable"], num_keys=count)
    order = _bitonic_order(comparator, [jnp.moveaxis(lax.stop_gradient(x), axis, -1) for x in inputs])
    return [jnp.take_along_axis(x, jnp.moveaxis(order, -1, axis), axis) for x in inputs]


def _ascending(keys: Sequence[Value]) -> Term:
    """The comparator that `lax.sort` emits for these keys: the first that differs decides."""
    comparisons = []
    for position, key in enumerate(keys):
        pair, kind = (2 * position, 2 * position + 1), kind_of(key.type)
        if kind in "fc":
            parts = [[(part, x) for x in pair] for part in ("real", "imag")] if kind == "c" else [pair]
            comparisons += [(" TOTALORDER", *map(_one_zero_and_one_nan, part)) for part in parts]
        else:
            comparisons.append(("", *pair))
    term: Term = None
    for order, a, b in reversed(comparisons):
        less = (f"LT{order}", a, b)
        term = ("or", less, ("and", (f"EQ{order}", a, b), term)) if term else less
    return term


def _one_zero_and_one_nan(x: Term) -> Term:
    return "select", ("NE", x, x), "nan", ("select", ("EQ", x, "0.0"), "0.0", x)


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
