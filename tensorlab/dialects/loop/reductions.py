"""`loop.reduce`, which updates an element in a way that commutes with others of its kind."""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

from tensorlab.dialects._integers import choose, integers
from tensorlab.dialects.affine.dialect import MAP
from tensorlab.dialects.affine.evaluation import evaluate
from tensorlab.dialects.affine.indexing import SUBSCRIPTS, verify_access
from tensorlab.dialects.loop.dialect import loop
from tensorlab.ir import Choice, FloatType, Machine, Op, Type, require


class Kind(NamedTuple):
    combine: Callable[[Any, Any, Any], Any]
    """Takes the array namespace, the element and the value. Integers are read as signed."""
    float_identity: float | None
    """What changes no element. `None` where the kind does not take floats."""
    integer_identity: Callable[[int], int] | None
    """The same, given the lowest integer of the type."""


KINDS = {
    "add": Kind(lambda xp, a, b: a + b, 0.0, lambda lowest: 0),
    "mul": Kind(lambda xp, a, b: a * b, 1.0, lambda lowest: 1),
    # As Python's `min(element, value)`, these two pass over a NaN in the value and keep one in the element.
    "min": Kind(lambda xp, a, b: choose(xp, b < a, b, a), inf, lambda lowest: ~lowest),
    "max": Kind(lambda xp, a, b: choose(xp, b > a, b, a), -inf, lambda lowest: lowest),
    "minimum": Kind(lambda xp, a, b: xp.minimum(a, b), inf, None),
    "maximum": Kind(lambda xp, a, b: xp.maximum(a, b), -inf, None),
    "and": Kind(lambda xp, a, b: a & b, None, lambda lowest: -1),
    "or": Kind(lambda xp, a, b: a | b, None, lambda lowest: 0),
}


def identity_of(kind: str, type: Type) -> float | int | None:
    """The value that a reduction starts from, or `None` if it does not take the type."""
    row = KINDS[kind]
    if isinstance(type, FloatType):
        return row.float_identity
    if row.integer_identity is None:
        return None
    identity = row.integer_identity(int(integers(type).lowest))
    return identity & 1 if integers(type).width == 1 else identity


def _verify(op: Op) -> None:
    verify_access(op, op["target"], op["value"])
    type = op["value"].type
    require(identity_of(op["kind"], type) is not None, f"cannot reduce {type} with '{op['kind']}'.")


def _run(machine: Machine, op: Op, value: Any, target: Any, *inputs: Any) -> None:
    indices, type = evaluate(machine, op["map"], inputs), op.operands[0].type
    element, combine = machine.load(target, indices), KINDS[op["kind"]].combine
    if isinstance(type, FloatType):
        machine.store(target, combine(machine.xp, element, value), indices)
    else:
        ints = integers(type)
        machine.store(target, ints.wrap(combine(machine.xp, ints.signed(element), ints.signed(value))), indices)


loop.op(
    "reduce",
    "Combines a value into one element of a memref. Updates of one kind commute, so they may run in any order. "
    "The subscripts may use any index values. `atomic` notes that several threads update the element.",
    operands={"value": "float | signless | index", "target": "ranked-memref", "indices*": "index"},
    attrs={"kind": Choice(KINDS), "map": MAP, "atomic": "flag"},
    effects={"target": "write"},
    syntax=["$kind $value `into` $target", SUBSCRIPTS, "attr-dict `:` type($target)"],
    verify=_verify,
    run=_run,
)
