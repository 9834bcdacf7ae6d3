"""Where a program's meshes meet the caller's: which devices they are, and how arguments and results lie on them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import jax
import numpy as np
from jax import lax
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec

from tensorlab.backends.devices import devices_for
from tensorlab.backends.jax.staging import Tree
from tensorlab.backends.signature import Signature
from tensorlab.dialects.sdy.annotations import meshes_in, stated_shardings
from tensorlab.dialects.sdy.jax_rules import abstract, spec_of
from tensorlab.dialects.stablehlo.jax_rules.derivatives import is_inexact
from tensorlab.ir import RunError
from tensorlab.ir.machine import Array

Entry = Callable[[Sequence[Array]], Tree]
"""From arguments to the results, the memory written and the report."""


def _callers_mesh(args: Sequence[Array]) -> AbstractMesh | None:
    """The one that is set, or else one that an argument lies on."""
    meshes = [jax.sharding.get_abstract_mesh(), *(jax.typeof(leaf).sharding.mesh for leaf in jax.tree.leaves(args))]
    return next((mesh for mesh in meshes if not mesh.empty), None)


def _lies_on_a_mesh(value: Array) -> bool:
    return isinstance(value, jax.Array) and not jax.typeof(value).sharding.mesh.empty


def _tied_to(argument: Array, result: Array) -> Array:
    """Makes a result and its cotangent depend on an argument, by a test on no elements, which XLA removes.

    Only an argument knows which devices the caller's mesh has, and JAX drops those that nothing uses, as the gradient
    of a linear program does not.
    """
    if not isinstance(result, jax.Array) or not is_inexact(result):
        return result
    nothing = lax.slice_in_dim(argument[None], 0, 0)
    return lax.select((nothing == nothing).all(), result, lax.full_like(result, 0))


class Placement:
    def __init__(self, signature: Signature) -> None:
        self.function, self.count = signature.function, len(signature.results)
        self.meshes = {op.symbol: op for op in meshes_in(signature.program.module)}
        self.first = next(iter(self.meshes.values()), None)

    def put(self, args: Tree, device: jax.Device | None) -> Tree:
        """Moves arguments to the device that was asked for, which is the default by now, or to the mesh around it."""
        if device is None:
            return args
        if self.first is None:
            return jax.device_put(args, device)
        devices = devices_for(self.first)
        everywhere = NamedSharding(self._on(devices, abstract(self.first["mesh"])), PartitionSpec())

        def moved(leaf: Array) -> Array:
            is_elsewhere = isinstance(leaf, jax.Array) and leaf.sharding.device_set != set(devices)
            return jax.device_put(leaf, everywhere) if is_elsewhere else leaf

        return jax.tree.map(moved, args)

    def trace(self, entry: Entry, args: Sequence[Array]) -> Tree:
        """A program's ops do not say how to shard their results, so explicit axes are left to XLA while it runs."""
        callers = _callers_mesh(args)
        if callers is None or not callers.explicit_axes:
            return self._trace_on_mesh(entry, args)
        stated = stated_shardings(self.function, "res_attrs")
        specs = [PartitionSpec()] * self.count
        for at, sharding in stated.items():
            if sharding.mesh in self.meshes and self.meshes[sharding.mesh]["mesh"].axes == callers.shape_tuple:
                specs[at] = PartitionSpec(
                    *(split.among(callers.explicit_axes) or None for split in sharding.dimensions)
                )
        with jax.sharding.use_abstract_mesh(callers):
            outputs = (tuple(specs), PartitionSpec(), PartitionSpec())
            inside = partial(self._trace_on_mesh, entry)
            return jax.sharding.auto_axes(inside, axes=callers.explicit_axes, out_sharding=outputs)(args)

    def _trace_on_mesh(self, entry: Entry, args: Sequence[Array]) -> Tree:
        if self.first is None:
            return entry(args)
        callers, own = _callers_mesh(args), self.first["mesh"]
        if callers is not None and callers.manual_axes:
            raise RunError("the program has its own mesh, so it cannot run inside a shard_map.", self.first.location)
        if callers is not None and callers.size != own.size:
            message = f"@{self.first.symbol} needs {own.size} devices, but the caller's mesh has {callers.size}."
            raise RunError(message, self.first.location)
        devices = None
        if callers is None:
            devices = devices_for(self.first)
            callers = self._on(devices, abstract(own)).abstract_mesh
        # The outer mesh tells the inner what kind of devices these are.
        with jax.sharding.use_abstract_mesh(callers), jax.sharding.use_abstract_mesh(abstract(own)):
            inside = self._constrained(args, "arg_attrs", devices)
            results, *others = entry(inside)
            if placed := [x for x, given in zip(inside, args, strict=True) if _lies_on_a_mesh(given)]:
                results = [_tied_to(placed[0], result) for result in results]
            return self._constrained(results, "res_attrs", devices), *others

    def _constrained(self, values: Sequence[Array], side: str, devices: list[jax.Device] | None) -> tuple[Array, ...]:
        """Even a constraint that leaves everything open tells JAX which devices to use."""
        stated, constrained = stated_shardings(self.function, side), list(values)
        for at, value in enumerate(values):
            if isinstance(value, jax.Array):
                op, spec = self.first, PartitionSpec(*[PartitionSpec.UNCONSTRAINED] * value.ndim)
                if at in stated and stated[at].mesh in self.meshes:
                    op, spec = self.meshes[stated[at].mesh], spec_of(stated[at])
                assert op is not None
                mesh = abstract(op["mesh"])
                with jax.sharding.use_abstract_mesh(mesh):
                    sharding = NamedSharding(self._on(devices, mesh) if devices else mesh, spec)
                    constrained[at] = lax.with_sharding_constraint(value, sharding)
        return tuple(constrained)

    @staticmethod
    def _on(devices: list[jax.Device], mesh: AbstractMesh) -> jax.sharding.Mesh:
        grid = np.reshape(devices, mesh.axis_sizes)
        return jax.sharding.Mesh(grid, mesh.axis_names, (AxisType.Auto,) * grid.ndim)
