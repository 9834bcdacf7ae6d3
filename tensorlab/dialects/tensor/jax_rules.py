"""Slices with unit strides on JAX, where a gather or a scatter of each element would be far slower."""

from __future__ import annotations

import numpy as np
from jax import lax

from tensorlab.dialects._boxes import checked_box, slice_shape
from tensorlab.dialects.tensor.dialect import tensor
from tensorlab.dialects.tensor.slices import extract_slice, insert_slice
from tensorlab.ir import Machine, Op
from tensorlab.ir.machine import Array


def _is_plain(op: Op, shape: tuple[int, ...], whole: Array) -> bool:
    return set(op["static_strides"]) <= {1} and all(size <= dim for size, dim in zip(shape, whole.shape, strict=True))


def _starts(offsets: list[Array]) -> list[Array]:
    return [np.int64(offset) if isinstance(offset, int) else offset for offset in offsets]


@tensor.jax("extract_slice")
def _extract_slice(machine: Machine, op: Op, source: Array, *operands: Array) -> Array:
    offsets, shape, _ = checked_box(machine, op, source, operands)
    if not _is_plain(op, shape, source):
        return extract_slice(machine, op, source, *operands)
    return lax.dynamic_slice(source, _starts(offsets), shape).reshape(slice_shape(op, op.result, shape))


@tensor.jax("insert_slice")
def insert_plainly(
    machine: Machine, op: Op, source: Array, dest: Array, *operands: Array, move: object = None
) -> Array:
    """As `insert_slice`. JAX has no poison to `move`."""
    offsets, shape, _ = checked_box(machine, op, dest, operands)
    if not _is_plain(op, shape, dest) or source.shape != slice_shape(op, op["source"], shape):
        return insert_slice(machine, op, source, dest, *operands)
    return lax.dynamic_update_slice(dest, source.reshape(shape), _starts(offsets))
