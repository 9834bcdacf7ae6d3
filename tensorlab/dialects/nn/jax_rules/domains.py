"""The operands on which ops are undefined, which the reference backend reports."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tensorlab.dialects.nn.jax_rules.registry import Array, domain, scalar
from tensorlab.ir import Op

Faults = Iterator[tuple[Any, str]]


def _below(numbers: Array, limit: int, what: str = "the index", least: int = 0) -> Faults:
    if (wrong := (numbers < least) | (numbers >= limit)).any():
        yield True, f"has {what} {numbers[wrong].flat[0]}, which is outside [{least}, {limit})."


@domain("div", "rem")
def _division(op: Op, a: Array, b: Array | None) -> Faults:
    if a.dtype.kind in "iu" and a.size:
        yield (scalar(op, "scalar", a) if b is None else b) == 0, "divides an integer by zero."


@domain("select", "select_assign", "gather", "scatter")
def _along_dim(op: Op, x: Array, indices: Array, *_: Array) -> Faults:
    return _below(indices, x.shape[op["dim"]])


@domain("gather_nd", "scatter_nd")
def _coordinates(op: Op, x: Array, indices: Array, *values: Array) -> Faults:
    for axis in range(indices.shape[-1]):
        yield from _below(indices[..., axis], x.shape[axis])
    if values and op["update"] != "add":
        places = indices.reshape(-1, indices.shape[-1])
        yield len(np.unique(places, axis=0)) < len(places), "has a duplicate index, which only update = add allows."


@domain("embedding", "embedding_backward")
def _rows(op: Op, w: Array, *others: Array) -> Faults:
    return _below(others[-1], len(w))


@domain("max_pool_backward")
def _maxima(op: Op, x: Array, g: Array, indices: Array) -> Faults:
    return _below(indices, math.prod(x.shape[2:]), least=-1)


@domain("ctc_loss", "ctc_loss_backward")
def _sequences(op: Op, log_probs: Array, targets: Array, input_lengths: Array, lengths: Array, *_: Array) -> Faults:
    yield from _below(input_lengths, len(log_probs) + 1, "the input length")
    yield from _below(lengths, targets.shape[1] + 1, "the target length")
    yield from _below(targets[np.arange(targets.shape[1]) < lengths[:, None]], log_probs.shape[2], "the class")
