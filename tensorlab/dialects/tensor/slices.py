"""Ops that read or replace a strided box of a tensor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorlab.dialects._boxes import BOX_ATTRS, BOX_OPERANDS, BOX_SYNTAX, checked_box, slice_shape, verify_box
from tensorlab.dialects._shaped import misfit_if, shaped
from tensorlab.dialects.tensor.dialect import is_static, tensor, updated, verify_gives_dest
from tensorlab.ir import Machine, Op, Values
from tensorlab.ir.machine import Array


def _grid(xp: Any, dims: Sequence[int], offsets: Values, shape: Sequence[int], strides: Values) -> Values:
    """Indices for the box, moved into bounds for a backend that carries on."""
    rows = zip(dims, offsets, shape, strides, strict=True)
    return tuple(xp.ix_(*((offset + stride * np.arange(size)) % dim for dim, offset, size, stride in rows)))


def extract_slice(machine: Machine, op: Op, source: Array, *operands: Array) -> Array:
    offsets, shape, strides = checked_box(machine, op, source, operands)
    xp, reduced = machine.xp, slice_shape(op, op.result, shape)
    if 0 in shape or 0 in source.shape:
        return machine.move(lambda source: np.zeros(reduced, source.dtype), source)
    grid = _grid(xp, source.shape, offsets, shape, strides)
    return machine.move(lambda source: xp.asarray(source)[grid].reshape(reduced), source)


def insert_slice(
    machine: Machine, op: Op, source: Array, dest: Array, *operands: Array, move: Callable[..., Array] | None = None
) -> Array:
    """`move` stands in for `machine.move`, where the running op is another."""
    move = move or machine.move
    offsets, shape, strides = checked_box(machine, op, dest, operands)
    is_other = source.shape != slice_shape(op, op["source"], shape)
    misfit_if(machine, is_other, f"puts a value of shape {source.shape} into a slice of shape {shape}.")
    if 0 in shape or 0 in dest.shape:
        return move(lambda _, dest: dest, source, dest)
    grid = _grid(machine.xp, dest.shape, offsets, shape, strides)
    return move(lambda source, dest: updated(machine.xp, dest, grid, source.reshape(shape)), source, dest)


def _is_safe(op: Op, *constants: Array) -> bool:
    return is_static(op) and min(op["static_strides"], default=0) >= 0


def _verify_insert_slice(op: Op) -> None:
    verify_gives_dest(op)
    verify_box(op, shaped(op["dest"]), shaped(op["source"]))


_INSERT_SYNTAX = ["$source `into` $dest", *BOX_SYNTAX, "attr-dict `:` type($source) `into` type($dest)"]

tensor.op(
    "extract_slice",
    "The part of a tensor at these offsets, sizes and strides. The result may leave out dimensions of size 1.",
    operands={"source": "ranked-tensor", **BOX_OPERANDS},
    results={"result": "ranked-tensor"},
    attrs=BOX_ATTRS,
    traits="may_trap layout",
    syntax=["$source", *BOX_SYNTAX, "attr-dict `:` type($source) `to` type($result)"],
    verify=lambda op: verify_box(op, shaped(op["source"]), shaped(op.result)),
    run=extract_slice,
    safe=_is_safe,
)
tensor.op(
    "insert_slice",
    "A tensor with the part at these offsets, sizes and strides replaced by another tensor.",
    operands={"source": "ranked-tensor", "dest": "ranked-tensor", **BOX_OPERANDS},
    results={"result": "ranked-tensor"},
    attrs=BOX_ATTRS,
    traits="may_trap layout",
    syntax=_INSERT_SYNTAX,
    infer=lambda op: op.operands[1].type,
    verify=_verify_insert_slice,
    run=insert_slice,
    safe=_is_safe,
)
PARALLEL_INSERT = tensor.op(
    "parallel_insert_slice",
    "Replaces a part of a tensor that the iterations of an `scf.forall` share.",
    operands={"source": "ranked-tensor", "dest": "ranked-tensor", **BOX_OPERANDS},
    attrs=BOX_ATTRS,
    parents=["scf.forall.in_parallel"],
    syntax=_INSERT_SYNTAX,
    verify=lambda op: verify_box(op, shaped(op["dest"]), shaped(op["source"])),
)
