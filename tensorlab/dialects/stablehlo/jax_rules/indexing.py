"""`gather` and `scatter` on JAX."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import shape_of
from tensorlab.dialects.stablehlo.indexing import IN_BOUNDS, Indexing
from tensorlab.dialects.stablehlo.jax_rules.elementwise import converted
from tensorlab.dialects.stablehlo.jax_rules.regions import Function
from tensorlab.ir import Machine, Op
from tensorlab.ir.machine import Array

_SCATTERS: dict[str | None, Callable[..., Array]] = {
    "replace": lax.scatter,
    "add": lax.scatter_add,
    "subtract": lax.scatter_sub,
    "multiply": lax.scatter_mul,
    "maximum": lax.scatter_max,
    "minimum": lax.scatter_min,
}
_BOOLEAN_SCATTERS = {**_SCATTERS, "or": lax.scatter_max, "and": lax.scatter_min}


def _vectors_last(dims: Indexing, indices: Array) -> tuple[tuple[tuple[int, ...], ...], Array]:
    """JAX's dimension numbers and indices. It wants each index vector to lie along the last dimension."""
    if dims.vector == indices.ndim:
        indices = lax.expand_dims(indices, [dims.vector])
    elif dims.vector != indices.ndim - 1:
        indices = jnp.moveaxis(indices, dims.vector, -1)
    indices_batch = tuple(dim - (dim > dims.vector) for dim in dims.indices_batch)
    return (dims.window, dims.collapsed, dims.indexed, dims.operand_batch, indices_batch), indices


@stablehlo.jax("gather")
def _gather(machine: Machine, op: Op, x: Array, indices: Array) -> Array:
    if 0 in op["slice_sizes"]:
        return jnp.zeros(shape_of(op.result), x.dtype)
    numbers, indices = _vectors_last(Indexing.of(op), indices)
    return lax.gather(
        x,
        indices,
        lax.GatherDimensionNumbers(*numbers),
        op["slice_sizes"],
        indices_are_sorted=op["indices_are_sorted"],
        mode="promise_in_bounds" if IN_BOUNDS in op.attrs else "clip",
    )


@stablehlo.jax("scatter")
def _scatter(machine: Machine, op: Op, *operands: Array) -> Sequence[Array]:
    count, update = len(op.results), Function(machine, op, "update_computation")
    inputs, updates = (
        [converted(x, result.type) for x, result in zip(group, op.results, strict=True)]
        for group in (operands[:count], operands[count + 1 :])
    )
    if not inputs[0].size or not updates[0].size:
        return inputs
    dims = Indexing.of(op)
    numbers, indices = _vectors_last(dims, operands[count])
    if scatter := (_BOOLEAN_SCATTERS if inputs[0].dtype == bool else _SCATTERS).get(update.kind):
        promises = {name: op[name] for name in ("indices_are_sorted", "unique_indices")}
        mode = "promise_in_bounds" if IN_BOUNDS in op.attrs else "drop"
        return [scatter(inputs[0], indices, updates[0], lax.ScatterDimensionNumbers(*numbers), mode=mode, **promises)]

    # The mirror-image gather, from a tensor of positions, tells where each element of the updates goes.
    sizes = [updates[0].shape[dim] for dim in dims.window]
    for dim in sorted(dims.collapsed + dims.operand_batch):
        sizes.insert(dim, 1)
    positions = jnp.arange(inputs[0].size, dtype=np.int32).reshape(inputs[0].shape)
    targets = lax.gather(positions, indices, lax.GatherDimensionNumbers(*numbers), sizes, mode="fill", fill_value=-1)
    return combine_at(update, inputs, targets, updates)


def combine_at(combine: Function, inputs: Sequence[Array], targets: Array, updates: Sequence[Array]) -> list[Array]:
    """Combines the updates, one at a time, into the elements at these row-major positions. -1 drops an update."""

    def step(flat: list[Array], item: tuple[Array, list[Array]]) -> tuple[list[Array], None]:
        target, new = item
        combined = combine(*(x[target] for x in flat), *new)
        at = jnp.where(target < 0, flat[0].size, target)
        return [x.at[at].set(value, mode="drop") for x, value in zip(flat, combined, strict=True)], None

    results, _ = lax.scan(step, list(map(jnp.ravel, inputs)), (jnp.ravel(targets), list(map(jnp.ravel, updates))))
    return [result.reshape(inputs[0].shape) for result in results]
