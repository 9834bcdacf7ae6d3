"""What CHLO's ops mean on JAX."""

from __future__ import annotations

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax

from tensorlab.dialects.chlo import chlo
from tensorlab.dialects.chlo.broadcasting import PLAIN, placements, plain_op
from tensorlab.dialects.chlo.scan import length_of
from tensorlab.dialects.stablehlo.checks import shape_of
from tensorlab.dialects.stablehlo.jax_rules.contractions import precision_of
from tensorlab.dialects.stablehlo.jax_rules.elementwise import elementwise
from tensorlab.dialects.stablehlo.jax_rules.equivalents import run_as
from tensorlab.dialects.stablehlo.numerics import for_any_width
from tensorlab.ir import Machine, Op, Values
from tensorlab.ir.machine import Array

# The other element-wise ops have the names of their functions in `lax`.
_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "conj": jnp.conj,
    "next_after": lax.nextafter,
    "is_inf": jnp.isinf,
    "is_pos_inf": jnp.isposinf,
    "is_neg_inf": jnp.isneginf,
}
for _name, _decl in chlo.ops.items():
    if "elementwise" in _decl.traits and (_function := _FUNCTIONS.get(_name) or getattr(lax, _name, None)):
        chlo.jax(_name)(for_any_width(_name, elementwise(_function)))


@chlo.jax("top_k")
def _top_k(machine: Machine, op: Op, x: Array) -> Array:
    return lax.top_k(x, op["k"])


@chlo.jax(*PLAIN)
def _broadcasting(machine: Machine, op: Op, *operands: Array) -> Array:
    shape = shape_of(op.result)
    stretched = (lax.broadcast_in_dim(x, shape, dims) for x, dims in zip(operands, placements(op), strict=True))
    return run_as(machine, plain_op(op, shape), *stretched)


@chlo.jax("ragged_dot")
def _ragged_dot(machine: Machine, op: Op, lhs: Array, rhs: Array, sizes: Array) -> Array:
    lhs_batch, rhs_batch, lhs_summed, rhs_summed, ragged, group = op["ragged_dot_dimension_numbers"].values()
    numbers = lax.RaggedDotDimensionNumbers(((lhs_summed, rhs_summed), (lhs_batch, rhs_batch)), ragged, group)
    return lax.ragged_dot_general(lhs, rhs, sizes, numbers, precision_of(op), op.result.type.dtype)


@chlo.jax("scan")
def _scan(machine: Machine, op: Op, *operands: Array) -> Array:
    axis, count, written = op["dimension"], len(op["inputs"]), len(op.results) - len(op["inits"])

    def step(carries: Values, rows: list[Array]) -> tuple[Values, Values]:
        results = machine.region(op["body"], *rows, *carries)
        return tuple(results[written:]), results[:written]

    inputs = [jnp.moveaxis(x, axis, 0) for x in operands[:count]]
    carries, outputs = machine.scan(step, operands[count:], inputs, length_of(op), bool(op["is_reverse"]))
    return [*(jnp.moveaxis(x, 0, axis) for x in outputs), *carries]
