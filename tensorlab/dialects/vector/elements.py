"""Ops that take a vector apart, or put one together, by the positions of its elements and rows."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tensorlab.dialects._mixed import mixed_list, static_entries, verify_entries
from tensorlab.dialects._shaped import with_sizes
from tensorlab.dialects.tensor.dialect import updated
from tensorlab.dialects.vector.dialect import (
    FIXED,
    VECTOR,
    declare,
    extents,
    vector_or_scalar,
    vectors,
    verify_type,
)
from tensorlab.ir import Machine, Op, Type, Value, VerifyError, counted, index, require
from tensorlab.ir.limits import MAX_ADDED_OPS
from tensorlab.ir.machine import Array

POISON_INDEX = -1

_POSITION = "dynamic_position", "static_position"


def _verify_position(op: Op, whole: Type, part: Value) -> None:
    position = static_entries(op, *_POSITION)
    verify_entries(op, *_POSITION)
    require(len(position) <= len(whole.lanes), f"has {len(position)} indices, which is too many for {whole}.")
    for at, size in zip(position, whole.lanes, strict=False):
        require(at is None or POISON_INDEX <= at < size, f"has the index {at}, out of bounds of {whole}.")
    verify_type(part, vector_or_scalar(extents(whole)[len(position) :], whole.scalar), "part")


def _place(machine: Machine, op: Op, shape: Sequence[int], operands: Sequence[Array]) -> tuple[Array, ...]:
    """The position, moved into bounds: one that lies outside gives poison."""
    pairs = list(zip(with_sizes(static_entries(op, *_POSITION), operands), shape, strict=False))
    for at, size in pairs:
        machine.poison_if((at < 0) | (at >= size), "has the index {}, out of bounds of {} lanes.", at, size)
    return tuple([at % size for at, size in pairs])


def _extract(machine: Machine, op: Op, source: Array, *indices: Array) -> Array:
    place = _place(machine, op, source.shape, indices)
    return machine.derive(lambda source: machine.xp.asarray(source)[place], source)


def _insert(machine: Machine, op: Op, part: Array, dest: Array, *indices: Array) -> Array:
    place = _place(machine, op, dest.shape, indices)
    return machine.derive(lambda part, dest: updated(machine.xp, dest, place, part), part, dest)


declare(
    "extract",
    "The element or the row of a vector at a position. Out of bounds, it is poison.",
    operands={"source": VECTOR, "dynamic_position*": "index"},
    results={"result": "any"},
    attrs={"static_position": "i64s"},
    syntax=["$source", mixed_list(*_POSITION, glued=True), "attr-dict `:` type($result) `from` type($source)"],
    infer=lambda op: vector_or_scalar(
        extents(op["source"].type)[len(op["static_position"]) :], op["source"].type.scalar
    ),
    verify=lambda op: _verify_position(op, op["source"].type, op.result),
    run=_extract,
)
declare(
    "insert",
    "A vector with the element or the row at a position replaced. Out of bounds, it is poison.",
    operands={"valueToStore": "any", "dest": VECTOR, "dynamic_position*": "index"},
    results={"result": VECTOR},
    attrs={"static_position": "i64s"},
    syntax=["$valueToStore `,` $dest", mixed_list(*_POSITION), "attr-dict `:` type($valueToStore) `into` type($dest)"],
    infer=lambda op: op["dest"].type,
    verify=lambda op: _verify_position(op, op["dest"].type, op["valueToStore"]),
    run=_insert,
)


def _verify_from_elements(op: Op) -> None:
    type, count = op.result.type, math.prod(op.result.type.lanes)
    require(len(op.operands) == count, f"needs {counted(count, 'element')} for {type}, but has {len(op.operands)}.")
    for element in op.operands:
        verify_type(element, type.scalar, "elements")


def _from_elements(machine: Machine, op: Op, *elements: Array) -> Array:
    return machine.derive(lambda *elements: machine.xp.stack(elements).reshape(op.result.type.lanes), *elements)


def _element_types(op: Op) -> list[Type]:
    type = op["source"].type
    if type.size > MAX_ADDED_OPS:
        raise VerifyError(f"would have {type.size:,} results, and the limit is {MAX_ADDED_OPS:,}.")
    return [type.element] * type.size


def _to_elements(machine: Machine, op: Op, source: Array) -> list[Array]:
    return [machine.derive(lambda source, at=at: source[at], source) for at in np.ndindex(source.shape)]


declare(
    "from_elements",
    "A vector of these elements, in row-major order.",
    operands={"elements*": "any"},
    results={"dest": FIXED},
    syntax="$elements attr-dict `:` type($dest)",
    verify=_verify_from_elements,
    run=_from_elements,
)
declare(
    "to_elements",
    "Each element of a vector, in row-major order.",
    operands={"source": VECTOR},
    results={"elements*": "any"},
    syntax="$source attr-dict `:` type($source)",
    infer=_element_types,
    run=_to_elements,
)
declare(
    "step",
    "The indices 0, 1, 2 and so on.",
    results={"result": vectors("a 1-d vector of index", lambda type: type.rank == 1 and type.element is index)},
    syntax="attr-dict `:` type($result)",
    run=lambda machine, op: np.arange(*op.result.type.lanes, dtype=np.int64),
)
