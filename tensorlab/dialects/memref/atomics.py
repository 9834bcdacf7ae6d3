"""Ops that read an element and write it back as one step, so that the iterations of a parallel loop may share it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

from tensorlab.dialects._functions import declare_return
from tensorlab.dialects._regions import verify_takes, verify_yields
from tensorlab.dialects._shaped import shaped, verify_element, verify_indices
from tensorlab.dialects.affine.reductions import REDUCTIONS
from tensorlab.dialects.memref.dialect import memref
from tensorlab.ir import (
    Choice,
    FloatType,
    Machine,
    Op,
    Type,
    Value,
    VerifyError,
    has_only,
    op_decl,
    require,
)
from tensorlab.ir.constraints import SIGNLESS
from tensorlab.ir.machine import Array, Memref

_ARITH_NAMES = {"maxs": "maxsi", "maxu": "maxui", "mins": "minsi", "minu": "minui"}


def combining_op(kind: str) -> str | None:
    """The op that combines the element with the value, unless the value just replaces it."""
    return None if kind == "assign" else f"arith.{_ARITH_NAMES.get(kind, kind)}"


@cache
def _combiner(kind: str, type: Type) -> Op | None:
    name = combining_op(kind)
    return Op(op_decl(name), (Value(type), Value(type)), (Value(type),)) if name else None


def _verify_element(op: Op) -> None:
    type = shaped(op["memref"])
    verify_indices(type, op["indices"])
    verify_element(type, op.result)
    is_number = isinstance(type.element, FloatType) or SIGNLESS.accepts(type.element)
    require(is_number, f"needs a memref of floats or of signless integers, not {type}.")


def _verify_update(op: Op) -> None:
    _verify_element(op)
    kind, type = op["kind"], op["value"].type
    verify_element(shaped(op["memref"]), op["value"])
    require(kind == "assign" or kind.endswith("f") == isinstance(type, FloatType), f"cannot apply {kind} to {type}.")


def _exchange(machine: Machine, memory: Memref, indices: Sequence[Array], change: Callable[[Array], Array]) -> Array:
    with machine.atomically():
        old = machine.load(memory, indices)
        machine.store(memory, change(old), indices)
    return old


def _update(machine: Machine, op: Op, value: Array, memory: Memref, *indices: Array) -> Array:
    def combined(old: Array) -> Array:
        inner = _combiner(op["kind"], op.result.type)
        return inner.decl.run(machine, inner, old, value) if inner and inner.decl.run else value

    return _exchange(machine, memory, indices, combined)


memref.op(
    "atomic_rmw",
    "Combines a value into one element as a single step, and gives what the element was before.",
    operands={"value": "any", "memref": "ranked-memref", "indices*": "index"},
    results={"result": "any"},
    attrs={"kind": Choice(REDUCTIONS)},
    effects={"memref": "read write"},
    syntax="$kind $value `,` $memref `[` $indices `]` attr-dict"
    " `:` `(` type($value) `,` type($memref) `)` `->` type($result)",
    infer=lambda op: op["value"].type,
    verify=_verify_update,
    run=_update,
)


def _verify_generic(op: Op) -> None:
    _verify_element(op)
    verify_takes(op.body, [op.result.type], "its body")
    verify_yields(op.body, [op.result.type], "its body")
    for inner in op.body.ops:
        if not has_only(inner):
            raise VerifyError(f"may run its body many times, so '{inner.name}' must have no effect.", inner.location)


def _generic(machine: Machine, op: Op, memory: Memref, *indices: Array) -> Array:
    return _exchange(machine, memory, indices, lambda old: machine.region(op.regions[0], old)[0])


memref.op(
    "generic_atomic_rmw",
    "Replaces one element by what its body makes of it, as a single step, and gives what the element was before.",
    operands={"memref": "ranked-memref", "indices*": "index"},
    results={"result": "any"},
    regions={"atomic_body": "memref.atomic_yield"},
    effects={"memref": "read write"},
    syntax="$memref `[` $indices `]` `:` type($memref) $atomic_body attr-dict",
    infer=lambda op: op.operands[0].type.scalar,
    verify=_verify_generic,
    run=_generic,
)
declare_return(memref, "atomic_yield", "Gives the new element.", "generic_atomic_rmw")
