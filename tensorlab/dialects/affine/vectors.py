"""Ops that move a vector along the last dimensions of a memref, from the element that a map picks."""

from __future__ import annotations

from tensorlab.dialects._lanes import Lanes, contiguous, read_lanes, write_lanes
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.affine.dialect import MAP, affine
from tensorlab.dialects.affine.evaluation import evaluate
from tensorlab.dialects.affine.indexing import SUBSCRIPTS, verify_access
from tensorlab.dialects.affine.scopes import verify_roles
from tensorlab.ir import Machine, Op, TypeConstraint, Value, Values, VectorType
from tensorlab.ir.machine import Array, Memref

_VECTOR = TypeConstraint("a vector", lambda type: isinstance(type, VectorType))


def _verify(op: Op, vector: Value) -> None:
    verify_access(op, op["memref"], Value(shaped(vector).element))


def _lanes(machine: Machine, op: Op, memref: Memref, inputs: Values, vector: Value) -> Lanes:
    return contiguous(memref, evaluate(machine, op["map"], inputs), vector.type.lanes)


def _load(machine: Machine, op: Op, memref: Memref, *inputs: Array) -> Array:
    return read_lanes(machine, op["memref"].type, memref, _lanes(machine, op, memref, inputs, op.result))


def _store(machine: Machine, op: Op, value: Array, memref: Memref, *inputs: Array) -> None:
    write_lanes(machine, op["memref"].type, memref, _lanes(machine, op, memref, inputs, op["value"]), value)


affine.op(
    "vector_load",
    "Reads a vector that starts at the element of a memref that a map picks.",
    operands={"memref": "ranked-memref", "indices*": "index"},
    results={"result": _VECTOR},
    attrs={"map": MAP},
    traits="scoped tracks_poison",
    effects={"memref": "read"},
    syntax=["$memref", SUBSCRIPTS, "attr-dict `:` type($memref) `,` type($result)"],
    verify=lambda op: _verify(op, op.result),
    verify_in=verify_roles,
    run=_load,
)
affine.op(
    "vector_store",
    "Writes a vector that starts at the element of a memref that a map picks.",
    operands={"value": _VECTOR, "memref": "ranked-memref", "indices*": "index"},
    attrs={"map": MAP},
    traits="scoped tracks_poison",
    effects={"memref": "write"},
    syntax=["$value `,` $memref", SUBSCRIPTS, "attr-dict `:` type($memref) `,` type($value)"],
    verify=lambda op: _verify(op, op["value"]),
    verify_in=verify_roles,
    run=_store,
)
