"""Reducing the terms that a body gives on a tile along some of its axes, which keep the length 1."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tensorlab.dialects.linalg.running.lanes import Reduction, apply
from tensorlab.dialects.linalg.running.operands import broadcast
from tensorlab.ir import Machine
from tensorlab.ir.machine import Array


def folded(machine: Machine, reduction: Reduction, values: Sequence[Array], along: tuple[int, ...]) -> Array:
    """`values` are the term, or the factors of its product. `along` is the shape of one output element's terms."""
    axes = tuple([axis for axis, length in enumerate(along) if length > 1])
    if not axes:
        return apply(machine, reduction.product, *values)[0] if reduction.product else values[0]
    values = [broadcast(machine, value, np.broadcast_shapes(value.shape, along)) for value in values]
    if not reduction.is_sum:
        (terms,) = values
        for axis in axes:
            terms = _in_pairs(machine, reduction, terms, axis)
        return terms

    def reach(*masks: Array) -> Array:
        return np.any(np.broadcast_arrays(*[mask.any(axes, keepdims=True) for mask in masks]), axis=0)

    return machine.derive(partial(_sum, machine.xp, axes), *values, reach=reach)


def _in_pairs(machine: Machine, reduction: Reduction, terms: Array, axis: int) -> Array:
    """Halves the axis again and again with the body's own op, which knows of NaNs, zeros, signs and widths."""

    def part(start: int, stop: int) -> Array:
        return machine.derive(lambda terms: terms[(slice(None),) * axis + (slice(start, stop),)], terms)

    while (count := terms.shape[axis]) > 1:
        half = count // 2
        (pairs,) = apply(machine, reduction.combine, part(0, half), part(half, 2 * half))
        if count % 2:
            pairs = machine.derive(lambda *parts: machine.xp.concatenate(parts, axis), pairs, part(count - 1, count))
        terms = pairs
    return terms


def accumulator(dtype: np.dtype) -> np.dtype:
    """Floats are added in at least 32 bits."""
    return np.dtype(np.float32) if dtype.kind not in "iu" and dtype.itemsize < 4 else dtype


def _sum(xp: Any, axes: tuple[int, ...], *factors: Array) -> Array:
    dtype = factors[0].dtype
    wide = accumulator(dtype)
    if len(factors) == 1:
        return xp.sum(factors[0].astype(wide, copy=False), axes, dtype=wide, keepdims=True).astype(dtype)
    return _contracted(xp, axes, *[factor.astype(wide, copy=False) for factor in factors]).astype(dtype)


def _contracted(xp: Any, summed: tuple[int, ...], a: Array, b: Array) -> Array:
    """As a batch of matrix products."""
    kept = [axis for axis in range(a.ndim) if axis not in summed]
    rows, columns = ([axis for axis in kept if x.shape[axis] > y.shape[axis]] for x, y in ((a, b), (b, a)))
    batch = [axis for axis in kept if a.shape[axis] == b.shape[axis]]

    def matrices(x: Array, first: Sequence[int], second: Sequence[int], absent: Sequence[int]) -> Array:
        shape = [math.prod(x.shape[axis] for axis in axes) for axes in (batch, first, second)]
        return x.transpose([*batch, *first, *second, *absent]).reshape(shape)

    left, right = matrices(a, rows, summed, columns), matrices(b, summed, columns, rows)
    if xp is np:  # Only dense arrays are sure to reach BLAS.
        product = left.ravel().reshape(left.shape) @ right.ravel().reshape(right.shape)
    else:  # An accelerator would otherwise round the factors.
        product = xp.matmul(left, right, precision="highest")
    order = [*batch, *rows, *columns, *summed]
    shape = [1 if axis in summed else max(a.shape[axis], b.shape[axis]) for axis in order]
    return product.reshape(shape).transpose(np.argsort(order))
