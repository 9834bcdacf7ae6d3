"""Ops that split or merge the dimensions of a tensor: `expand_shape` and `collapse_shape`."""

from __future__ import annotations

from tensorlab.dialects._reassociation import (
    COLLAPSE_ATTRS,
    COLLAPSE_SYNTAX,
    EXPAND_ATTRS,
    EXPAND_SYNTAX,
    collapsed_shape,
    expanded_shape,
    verify_collapse,
    verify_expand,
)
from tensorlab.dialects.tensor.dialect import is_static, tensor
from tensorlab.ir import Machine, Op
from tensorlab.ir.machine import Array


def _expand(machine: Machine, op: Op, source: Array, *sizes: Array) -> Array:
    shape = expanded_shape(machine, op, source.shape, sizes)
    return machine.move(lambda source: source.reshape(shape), source)


def _collapse(machine: Machine, op: Op, source: Array) -> Array:
    return machine.move(lambda source: source.reshape(collapsed_shape(op, source.shape)), source)


tensor.op(
    "expand_shape",
    "The same elements in the same order, with each dimension split into a group of dimensions.",
    operands={"src": "ranked-tensor", "output_shape*": "index"},
    results={"result": "ranked-tensor"},
    attrs=EXPAND_ATTRS,
    traits="may_trap layout",
    syntax=EXPAND_SYNTAX,
    verify=verify_expand,
    run=_expand,
    safe=is_static,
)
tensor.op(
    "collapse_shape",
    "The same elements in the same order, with each group of dimensions merged into one.",
    operands={"src": "ranked-tensor"},
    results={"result": "ranked-tensor"},
    attrs=COLLAPSE_ATTRS,
    traits="pure layout",
    syntax=COLLAPSE_SYNTAX,
    verify=verify_collapse,
    run=_collapse,
)
