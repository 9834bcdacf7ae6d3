"""The operands on which ops are undefined. They are NumPy's arrays or JAX's, as the backend has them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np

from tensorlab.dialects.nn import nn
from tensorlab.dialects.nn.jax_rules.registry import DOMAIN, Rule, is_float, scalar
from tensorlab.ir import Op
from tensorlab.ir.machine import Array

Faults = Iterator[tuple[Any, ...]]


def _domain(*names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        for name in names:
            DOMAIN[nn.ops[name]] = function
        return function

    return register


def _xp(*arrays: Array) -> Any:
    return np if all(isinstance(each, np.ndarray | np.generic) for each in arrays) else jnp


def _below(numbers: Array, limit: int, what: str = "the index", least: int = 0) -> Faults:
    """The limits may lie beyond the dtype, and JAX would wrap them."""
    if numbers.size:
        lowest, highest, holds = numbers.min(), numbers.max(), np.iinfo(numbers.dtype)
        is_low, is_high = lowest < max(least, holds.min), limit <= holds.max and highest >= limit
        message = f"has {what} {{}}, which is outside [{least}, {limit})."
        yield is_low | is_high, message, _xp(numbers).where(is_low, lowest, highest)


@_domain("div", "rem")
def _division(op: Op, a: Array, b: Array | None) -> Faults:
    if not is_float(a) and a.size:
        yield ((scalar(op, "scalar", a) if b is None else b) == 0).any(), "divides an integer by zero."


@_domain("mean")
def _count(op: Op, x: Array) -> Faults:
    yield not is_float(x) and not x.size and op["y"].type.size > 0, "takes the mean of no integers."


@_domain("select", "select_assign", "gather", "scatter")
def _along_dim(op: Op, x: Array, indices: Array, *_: Array) -> Faults:
    return _below(indices, x.shape[op["dim"]])


@_domain("gather_nd", "scatter_nd")
def _coordinates(op: Op, x: Array, indices: Array, *values: Array) -> Faults:
    for axis in range(indices.shape[-1]):
        yield from _below(indices[..., axis], x.shape[axis])
    if values and op["update"] != "add" and indices.size:
        places = indices.reshape(-1, indices.shape[-1])
        places = places[_xp(places).lexsort(places.T)]
        yield (places[1:] == places[:-1]).all(1).any(), "has a duplicate index, which only update = add allows."


@_domain("embedding", "embedding_backward")
def _rows(op: Op, w: Array, *others: Array) -> Faults:
    return _below(others[-1], len(w))


@_domain("max_pool_backward")
def _maxima(op: Op, x: Array, g: Array, indices: Array) -> Faults:
    return _below(indices, math.prod(x.shape[2:]), least=-1)


@_domain("ctc_loss", "ctc_loss_backward")
def _sequences(op: Op, log_probs: Array, targets: Array, input_lengths: Array, lengths: Array, *_: Array) -> Faults:
    yield from _below(input_lengths, len(log_probs) + 1, "the input length")
    yield from _below(lengths, targets.shape[1] + 1, "the target length")
    labels = _xp(targets, lengths).where(np.arange(targets.shape[1]) < lengths[:, None], targets, 0)
    yield from _below(labels, log_probs.shape[2], "the class")
