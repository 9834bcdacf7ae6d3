"""Ops that combine the lanes of one vector: `reduction`, `multi_reduction` and `scan`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from tensorlab.dialects._elementwise import FASTMATH
from tensorlab.dialects.vector.combining import KIND, Combining, verify_kind
from tensorlab.dialects.vector.dialect import ROWS, VECTOR, declare, extents, vector_of, vector_or_scalar, verify_type
from tensorlab.dialects.vector.masks import MASKABLE, Maskable, mask_around
from tensorlab.ir import Machine, Op, Type, i1, require
from tensorlab.ir.machine import Array

_EACH_LANE = Maskable(lambda op: op.operands[0].type.with_scalar(i1))


def _reduce(machine: Machine, op: Op, source: Array, *start: Array) -> Array:
    combining, mask = Combining(machine, op["kind"], op.result.type.scalar), mask_around()
    axes = tuple(sorted(set(op["reduction_dims"])) if "reduction_dims" in op.attrs else range(source.ndim))

    def total(source: Array, *start: Array) -> Array:
        return combining.reduce(combining.masked(source, mask), axes, *start)

    def reach(source: Array, start: Array = False) -> Array:
        return (source if mask is None else source & mask).any(axis=axes) | start

    return machine.derive(total, source, *start, reach=reach)


def _verify_reduction(op: Op) -> None:
    type = op["vector"].type
    require(type.rank <= 1, f"takes a vector of at most one dimension, not {type}. Use vector.multi_reduction.")
    if op["acc"]:
        verify_type(op["acc"], type.element, "accumulator")
    verify_kind(op)


def _reduced(op: Op) -> Type:
    type, axes = op["source"].type, op["reduction_dims"]
    require(all(0 <= axis < type.rank for axis in axes), f"reduces {list(axes)}, which are not dimensions of {type}.")
    reduced = vector_or_scalar([dim for axis, dim in enumerate(extents(type)) if axis not in axes], type.element)
    verify_type(op["acc"], reduced, "accumulator")
    return reduced


_decl = declare(
    "reduction",
    "Combines an accumulator, if there is one, and the lanes of a vector, from the first to the last.",
    "pure reduction maskable",
    operands={"vector": VECTOR, "acc?": "any"},
    results={"dest": "any"},
    attrs={"kind": KIND, **FASTMATH.attrs},
    defaults=FASTMATH.defaults,
    syntax=f"$kind `,` $vector (`,` $acc^)? {FASTMATH.syntax} attr-dict `:` type($vector) `into` type($dest)",
    infer=lambda op: op["vector"].type.element,
    verify=_verify_reduction,
    run=_reduce,
)
MASKABLE[_decl] = _EACH_LANE
_decl = declare(
    "multi_reduction",
    "Combines an accumulator and the lanes of a vector, along some of its dimensions.",
    "pure reduction maskable",
    operands={"source": ROWS, "acc": "any"},
    results={"dest": "any"},
    attrs={"kind": KIND, "reduction_dims": "i64s"},
    syntax="$kind `,` $source `,` $acc attr-dict $reduction_dims `:` type($source) `to` type($dest)",
    infer=_reduced,
    verify=verify_kind,
    run=_reduce,
)
MASKABLE[_decl] = _EACH_LANE


def _scanned(op: Op) -> list[Type]:
    type, axis = op["source"].type, op["reduction_dim"]
    require(0 <= axis < type.rank, f"scans dimension {axis}, which {type} does not have.")
    last = vector_of(extents(type)[:axis] + extents(type)[axis + 1 :], type.element)
    verify_type(op["initial_value"], last, "initial value")
    return [type, last]


def _scan(machine: Machine, op: Op, source: Array, initial: Array) -> list[Array]:
    xp, axis, combining = machine.xp, op["reduction_dim"], Combining(machine, op["kind"], op["source"].type.scalar)

    def along(scan: Callable[[Array], Array], source: Array, initial: Array) -> Array:
        rows = xp.moveaxis(source, axis, 0)
        rows = rows if op["inclusive"] else xp.concatenate([xp.expand_dims(initial, 0), rows[:-1]])
        return xp.moveaxis(scan(rows), 0, axis)

    reach = partial(along, np.logical_or.accumulate)
    totals = machine.derive(partial(along, combining.scan), source, initial, reach=reach)
    return [totals, machine.derive(lambda totals: xp.take(totals, -1, axis), totals)]


declare(
    "scan",
    "The running totals along a dimension, and the last of them. Only an exclusive scan uses the initial value.",
    operands={"source": ROWS, "initial_value": VECTOR},
    results={"dest": ROWS, "accumulated_value": VECTOR},
    attrs={"kind": KIND, "reduction_dim": "i64", "inclusive": "bool"},
    syntax="$kind `,` $source `,` $initial_value attr-dict `:` type($source) `,` type($initial_value)",
    infer=_scanned,
    verify=verify_kind,
    run=_scan,
)
