"""Collectives on JAX, inside the `shard_map` of a manual computation.

JAX names mesh axes where StableHLO lists devices. Groups that lie along axes become JAX's own collectives.
Any others, and unusual reductions, gather from every device and pick.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import permutations
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects.sdy.meshes import Mesh
from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.groups import Groups, groups_of, sources_of
from tensorlab.dialects.stablehlo.jax_rules.elementwise import converted
from tensorlab.dialects.stablehlo.jax_rules.regions import Function
from tensorlab.ir import Machine, Op, UnsupportedError, Values
from tensorlab.ir.machine import Array


class Manual:
    """The devices that run the present op, told apart by their position along the manual axes."""

    def __init__(self) -> None:
        around = jax.sharding.get_abstract_mesh()
        self.axes = tuple(around.manual_axes)
        self.mesh = Mesh(around.shape_tuple if self.axes else ())
        self.count = self.mesh.extent(self.axes)

    def positions(self, rows: Groups) -> Groups:
        """Rows of devices as rows of positions. They must be the same all along the axes that are left to XLA."""
        others = [axis for axis in self.mesh.shape if axis not in self.axes]
        found = {tuple(self.mesh.position(device, self.axes) for device in row) for row in rows}
        crosses = any(len({self.mesh.position(device, others) for device in row}) > 1 for row in rows)
        if crosses or len(found) * self.mesh.extent(others) != len(rows):
            raise UnsupportedError(f"tells devices apart along {', '.join(others)}, which is not manual here.")
        return sorted(map(list, found))

    def pick(self, table: Sequence[Array]) -> Array:
        """This device's entry in a table with one for each position."""
        return jnp.asarray(np.asarray(table))[lax.axis_index(self.axes) if self.axes else 0]

    def gather(self, x: Array) -> Array:
        return lax.all_gather(x, self.axes) if self.axes else jnp.asarray(x)[None]


class Group:
    """The devices with which this one does a collective."""

    def __init__(self, machine: Machine, op: Op) -> None:
        self.manual = manual = Manual()
        self.groups = sorted(groups_of(op, machine.symbol, manual.mesh.size))
        self.size = max(map(len, self.groups))
        orders = (axes for count in range(len(manual.axes)) for axes in permutations(manual.axes, count + 1))
        fitting = (axes for axes in orders if manual.mesh.extent(axes) == self.size)
        self.axes = next((axes for axes in fitting if sorted(manual.mesh.groups(axes)) == self.groups), None)
        """Those along which the groups lie, if they do."""

    def _own(self, entry: Callable[[list[int], int], Any]) -> Array:
        """`entry(group, position)` for this device."""
        owners = {position: group for group in self.manual.positions(self.groups) for position in group}
        return self.manual.pick([entry(owners[position], position) for position in range(self.manual.count)])

    def gather(self, x: Array) -> Array:
        """The members' arrays, stacked. A short group repeats its members."""
        if self.axes:
            return lax.all_gather(x, self.axes)
        return self.manual.gather(x)[self._own(lambda group, _: np.resize(group, self.size))]

    def own_slice(self, x: Array, axis: int) -> Array:
        length = x.shape[axis] // self.size
        return lax.dynamic_slice_in_dim(x, self._own(list.index) * length, length, axis)

    def reduce(self, body: Function, x: Array) -> Array:
        if self.axes and body.kind == "add":
            return lax.psum(jnp.asarray(x), self.axes)
        if self.axes and body.kind in _EXTREMES and x.dtype.kind in "iu":
            return _EXTREMES[body.kind](x, self.axes)
        if self.axes and body.kind in _EXTREMES and jnp.issubdtype(x.dtype, jnp.floating):
            return _extreme(_EXTREMES[body.kind], self.axes, x)
        stack, members = self.gather(x), self._own(lambda group, _: len(group))
        return reduce(
            lambda total, at: jnp.where(at < members, body.mapped(total, stack[at])[0], total),
            range(1, self.size),
            stack[0],
        )


_EXTREMES: dict[str | None, Callable[..., Array]] = {"maximum": lax.pmax, "minimum": lax.pmin}


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _extreme(collective: Callable[..., Array], axes: tuple[str, ...], x: Array) -> Array:
    """JAX has no derivative for `pmax`."""
    return collective(x, axes)


@_extreme.defjvp
def _extreme_jvp(collective: Callable[..., Array], axes: tuple[str, ...], primals: Values, tangents: Values) -> Values:
    result = _extreme(collective, axes, *primals)
    wins = (primals[0] == result).astype(result.dtype)
    return result, lax.psum(tangents[0] * wins, axes) / lax.psum(wins, axes)


@stablehlo.jax("all_reduce")
def _all_reduce(machine: Machine, op: Op, *operands: Array) -> list[Array]:
    group, body = Group(machine, op), Function(machine, op, "computation")
    return [group.reduce(body, converted(x, result.type)) for x, result in zip(operands, op.results, strict=True)]


@stablehlo.jax("reduce_scatter")
def _reduce_scatter(machine: Machine, op: Op, x: Array) -> Array:
    group, body, x = Group(machine, op), Function(machine, op, "computation"), converted(x, op.result.type)
    if group.axes and body.kind == "add":
        return lax.psum_scatter(x, group.axes, scatter_dimension=op["scatter_dimension"], tiled=True)
    return group.own_slice(group.reduce(body, x), op["scatter_dimension"])


@stablehlo.jax("all_gather")
def _all_gather(machine: Machine, op: Op, *operands: Array) -> list[Array]:
    group, axis = Group(machine, op), op["all_gather_dim"]
    if group.axes:
        return [lax.all_gather(x, group.axes, axis=axis, tiled=True) for x in operands]
    return [jnp.concatenate(list(group.gather(x)), axis) for x in operands]


@stablehlo.jax("all_to_all")
def _all_to_all(machine: Machine, op: Op, *operands: Array) -> list[Array]:
    group, split, concat = Group(machine, op), op["split_dimension"], op["concat_dimension"]
    if group.axes:
        return [lax.all_to_all(x, group.axes, split, concat, tiled=True) for x in operands]
    return [jnp.concatenate(list(group.own_slice(group.gather(x), split + 1)), concat) for x in operands]


@stablehlo.jax("collective_permute", "collective_broadcast")
def _receive(machine: Machine, op: Op, x: Array) -> Array:
    manual = Manual()
    pairs = manual.positions([[source, to] for to, source in sources_of(op, machine.symbol, manual.mesh.size).items()])
    if manual.axes and op.name == "stablehlo.collective_permute":
        return lax.ppermute(x, manual.axes, pairs)
    sources = {target: source for source, target in pairs}
    source = manual.pick([sources.get(position, -1) for position in range(manual.count)])
    return jnp.where(source < 0, jnp.zeros_like(x), manual.gather(x)[source])


@stablehlo.jax("partition_id")
def _partition_id(machine: Machine, op: Op) -> Array:
    manual = Manual()
    if manual.count != manual.mesh.size:
        raise UnsupportedError("needs every axis of the mesh to be manual.")
    return lax.axis_index(manual.axes).astype(np.uint32) if manual.axes else np.uint32(0)
