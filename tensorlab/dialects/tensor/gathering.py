"""Ops that read or replace slices at coordinates that a second tensor holds: `gather` and `scatter`."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from tensorlab.dialects._shaped import known_shape, misfit_if, shaped
from tensorlab.dialects.tensor.dialect import tensor, updated, verify_gives_dest
from tensorlab.ir import Machine, Op, Shape, ShapedType, TensorType, TypeConstraint, Values, as_constraint, require
from tensorlab.ir.machine import Array

_COORDINATE = as_constraint("signless | index")
_COORDINATES = TypeConstraint(
    "a ranked tensor of signless integers or indices",
    lambda type: isinstance(type, TensorType) and type.is_ranked and _COORDINATE.accepts(type.element),
)


def _slices_dims(batch: Shape, whole: Shape, axes: tuple[int, ...], keeps_axes: bool) -> Shape:
    """A slice for each list of coordinates. It has the size 1 along their axes, or lacks those."""
    return (*batch, *(1 if axis in axes else size for axis, size in enumerate(whole) if keeps_axes or axis not in axes))


def _verify(op: Op, axes: tuple[int, ...], whole: ShapedType, slices: ShapedType) -> None:
    indices = shaped(op["indices"])
    require(axes, "needs at least one dimension.")
    require(all(a < b for a, b in pairwise([-1, *axes, whole.rank])), f"needs dimensions of {whole}, in rising order.")
    require(
        indices.shape[-1:] == (len(axes),), f"needs {indices} to end in the size {len(axes)}, one for each dimension."
    )
    full, reduced = (_slices_dims(indices.shape[:-1], whole.shape, axes, keeps) for keeps in (True, False))
    fits = slices.element is whole.element and slices.shape in (full, reduced)
    require(fits, f"has slices of {whole.with_shape(full)} or {whole.with_shape(reduced)}, and not {slices}.")


def _verify_scatter(op: Op) -> None:
    _verify(op, op["scatter_dims"], shaped(op["dest"]), shaped(op["source"]))
    require(op["unique"], "must be marked unique.")
    verify_gives_dest(op)


def _places(machine: Machine, op: Op, axes: tuple[int, ...], shape: tuple[int, ...], indices: Array) -> Values:
    """An index into the whole tensor, which gives slices that keep all their axes."""
    xp, batch = machine.xp, indices.shape[:-1]
    indices, sizes = indices.astype(np.int64), np.array([shape[axis] for axis in axes], np.int64)
    machine.undefined_if((indices < 0) | (indices >= sizes), f"has coordinates out of bounds of the shape {shape}.")
    if op["unique"]:
        positions = xp.sort((indices * np.cumprod([1, *sizes[:-1]])).sum(-1).reshape(-1))
        machine.undefined_if(positions[1:] == positions[:-1], "has the same coordinates twice, but is marked unique.")
    places = [*np.ix_(*(np.arange(1 if axis in axes else size) for axis, size in enumerate(shape)))]
    for at, axis in enumerate(axes):
        places[axis] = (indices[..., at] % max(shape[axis], 1)).reshape(*batch, *[1] * len(shape))
    return tuple(places)


def _slices_shape(machine: Machine, type: ShapedType, axes: tuple[int, ...], whole: Array, indices: Array) -> Shape:
    keeps_axes = type.rank == indices.ndim - 1 + whole.ndim
    return known_shape(machine, _slices_dims(indices.shape[:-1], whole.shape, axes, keeps_axes), type)


def _gather(machine: Machine, op: Op, source: Array, indices: Array) -> Array:
    places = _places(machine, op, op["gather_dims"], source.shape, indices)
    shape = _slices_shape(machine, shaped(op.result), op["gather_dims"], source, indices)
    if 0 in source.shape:
        return machine.move(lambda source: np.zeros(shape, source.dtype), source)
    return machine.move(lambda source: machine.xp.asarray(source)[places].reshape(shape), source)


def _scatter(machine: Machine, op: Op, source: Array, dest: Array, indices: Array) -> Array:
    axes = op["scatter_dims"]
    places = _places(machine, op, axes, dest.shape, indices)
    shape = _slices_shape(machine, shaped(op["source"]), axes, dest, indices)
    misfit_if(machine, source.shape != shape, f"puts a value of shape {source.shape} into slices of shape {shape}.")
    if 0 in dest.shape:
        return machine.move(lambda _, dest: dest, source, dest)
    full = _slices_dims(indices.shape[:-1], dest.shape, axes, keeps_axes=True)
    return machine.move(lambda source, dest: updated(machine.xp, dest, places, source.reshape(full)), source, dest)


_END = "(`unique` $unique^)? attr-dict `:` functional-type(operands, results)"

tensor.op(
    "gather",
    "A slice for each row of the indices, which gives that slice's coordinates in the chosen dimensions.",
    operands={"source": "ranked-tensor", "indices": _COORDINATES},
    results={"result": "ranked-tensor"},
    attrs={"gather_dims": "i64s", "unique": "promise"},
    traits="may_trap",
    syntax=f"$source `[` $indices `]` `gather_dims` `(` $gather_dims `)` {_END}",
    verify=lambda op: _verify(op, op["gather_dims"], shaped(op["source"]), shaped(op.result)),
    run=_gather,
)
tensor.op(
    "scatter",
    "A tensor with a slice replaced for each row of the indices, no two of which may be the same.",
    operands={"source": "ranked-tensor", "dest": "ranked-tensor", "indices": _COORDINATES},
    results={"result": "ranked-tensor"},
    attrs={"scatter_dims": "i64s", "unique": "flag"},
    traits="may_trap",
    syntax=f"$source `into` $dest `[` $indices `]` `scatter_dims` `(` $scatter_dims `)` {_END}",
    verify=_verify_scatter,
    run=_scatter,
)
