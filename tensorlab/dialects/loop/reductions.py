"""`loop.reduce`, which updates an element in a way that commutes with others of its kind."""

from __future__ import annotations

from tensorlab.dialects._integers import integers
from tensorlab.dialects._reductions import KINDS
from tensorlab.dialects.affine.dialect import MAP
from tensorlab.dialects.affine.evaluation import evaluate
from tensorlab.dialects.affine.indexing import SUBSCRIPTS, verify_access
from tensorlab.dialects.loop.dialect import loop
from tensorlab.ir import Choice, ComplexType, FloatType, Machine, Op, require
from tensorlab.ir.machine import Array
from tensorlab.ir.memory_access import MEMORY_ACCESS, MemoryAccess

_NAMES = [name for name, kind in KINDS.items() if kind.float_op or kind.integer_op]


def _verify(op: Op) -> None:
    verify_access(op, op["target"], op["value"])
    type = op["value"].type
    require(KINDS[op["kind"]].takes(type), f"cannot reduce {type} with '{op['kind']}'.")


def _run(machine: Machine, op: Op, value: Array, target: object, *inputs: Array) -> None:
    indices, type = evaluate(machine, op["map"], inputs), op.operands[0].type
    element, combine = machine.load(target, indices), KINDS[op["kind"]].combine
    if isinstance(type, FloatType | ComplexType):
        machine.store(target, combine(machine.xp, element, value), indices)
    else:
        ints = integers(type)
        machine.store(target, ints.wrap(combine(machine.xp, ints.signed(element), ints.signed(value))), indices)


loop.op(
    "reduce",
    "Combines a value into one element of a memref. Updates of one kind commute, so they may run in any order. "
    "The subscripts may use any index values. `atomic` notes that several threads update the element.",
    operands={"value": "float | complex | signless | index", "target": "ranked-memref", "indices*": "index"},
    attrs={"kind": Choice(_NAMES), "map": MAP, "atomic": "flag"},
    effects={"target": "write"},
    syntax=["$kind $value `into` $target", SUBSCRIPTS, "attr-dict `:` type($target)"],
    verify=_verify,
    run=_run,
)
MEMORY_ACCESS[loop.ops["reduce"]] = MemoryAccess("update", has_map=True)
