"""Shardings and manual computations on JAX. The meshes here are abstract: the backend says which devices they are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec

from tensorlab.dialects.sdy import sdy
from tensorlab.dialects.sdy.manual import mesh_of
from tensorlab.dialects.sdy.meshes import Mesh, Sharding, Split
from tensorlab.ir import Machine, Op, UnsupportedError, Values, all_ops
from tensorlab.ir.machine import Array
from tensorlab.ir.uses import symbols_reached


def abstract(mesh: Mesh) -> AbstractMesh:
    """All its axes are left to XLA. A program states the shardings that explicit axes implied as constraints."""
    types, device = (AxisType.Auto,) * len(mesh.axes), jax.sharding.get_abstract_mesh().abstract_device
    return AbstractMesh(tuple(mesh.shape.values()), tuple(mesh.shape), types, abstract_device=device)


def spec_of(sharding: Sharding, manual: Sequence[str] = ()) -> PartitionSpec:
    """It leaves out the axes that are manual."""

    def entry(split: Split) -> Any:
        if any(axis.factor for axis in split.axes) or (split.is_open and not split.axes):
            return PartitionSpec.UNCONSTRAINED
        return tuple(axis.name for axis in split.axes if axis.name not in manual) or None

    return PartitionSpec(*map(entry, sharding.dimensions))


def _within(mesh: Mesh) -> AbstractMesh:
    """The mesh as JAX knows it here. Inside a manual computation, that includes which axes are manual."""
    around = jax.sharding.get_abstract_mesh()
    if around.manual_axes and around.shape_tuple != mesh.axes:
        raise UnsupportedError("uses one mesh inside a manual computation on another.")
    return around if around.manual_axes else abstract(mesh)


@sdy.jax("sharding_constraint", "reshard")
def _constrain(machine: Machine, op: Op, x: Array) -> Array:
    sharding = op["sharding"]
    mesh = machine.symbol(sharding.mesh)["mesh"]
    if mesh.size == 1 or not sharding.dimensions or sharding.unreduced:
        return x
    with jax.sharding.use_abstract_mesh(within := _within(mesh)):
        if within.are_all_axes_manual:
            return x
        return lax.with_sharding_constraint(x, NamedSharding(within, spec_of(sharding, within.manual_axes)))


def _axes_inside(machine: Machine, around: Op) -> set[str]:
    """Those that the manual computations inside an op cut their operands along."""
    ops = all_ops([*around.body.ops, *symbols_reached(around.body.ops, machine.symbol)])
    return {axis for op in ops if op.decl is around.decl and op.operands for axis in op["manual_axes"]}


def _cut(x: Array, sharding: Sharding, mesh: Mesh, manual: Sequence[str]) -> Array:
    for dimension, split in enumerate(sharding.dimensions):
        if axes := split.among(manual):
            length = x.shape[dimension] // mesh.extent(axes)
            x = lax.dynamic_slice_in_dim(x, lax.axis_index(axes) * length, length, dimension)
    return x


def _joined(x: Array, sharding: Sharding, manual: Sequence[str]) -> Array:
    for dimension, split in enumerate(sharding.dimensions):
        if axes := split.among(manual):
            x = lax.all_gather(x, axes, axis=dimension, tiled=True)
    return x


@sdy.jax("manual_computation")
def _manual_computation(machine: Machine, op: Op, *operands: Array) -> Values:
    mesh, manual = mesh_of(machine, op), op["manual_axes"]

    def specs(shardings: Sequence[Sharding]) -> tuple[PartitionSpec, ...]:
        return tuple(PartitionSpec(*(split.among(manual) or None for split in each.dimensions)) for each in shardings)

    def as_term(x: Array, sharding: Sharding) -> Array:
        axes = sharding.summed(manual)
        return jnp.where(lax.axis_index(axes) == 0, x, jnp.zeros_like(x)) if axes else x

    def as_sum(x: Array, sharding: Sharding) -> Array:
        axes = sharding.summed(manual)
        return lax.psum(x, axes) if axes else jnp.asarray(x)

    def body(*parts: Array) -> Values:
        results = machine.region(op["body"], *map(as_term, parts, op["in_shardings"]))
        return tuple(map(as_sum, results, op["out_shardings"]))

    # JAX cannot differentiate one shard_map inside another, so the outer makes the axes of both manual.
    within = _within(mesh)
    if set(manual) <= set(within.manual_axes):
        parts = body(*(_cut(x, each, mesh, manual) for x, each in zip(operands, op["in_shardings"], strict=True)))
        return tuple(_joined(x, each, manual) for x, each in zip(parts, op["out_shardings"], strict=True))
    axes = {*manual, *_axes_inside(machine, op)} - {*within.manual_axes}
    # StableHLO does not say which values vary between devices. JAX's gradients are right without knowing.
    with jax.sharding.use_abstract_mesh(within), machine.apart():
        ins, outs = specs(op["in_shardings"]), specs(op["out_shardings"])
        return tuple(jax.shard_map(body, in_specs=ins, out_specs=outs, axis_names=axes, check_vma=False)(*operands))
