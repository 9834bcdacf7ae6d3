"""A range of statements whose gradient the user supplies, and the versions of memory that it can read."""

from __future__ import annotations

from tensorlab.dialects._regions import RESULTS, run_body, verify_body, yielded_types
from tensorlab.dialects._roles import ROLE
from tensorlab.dialects.flow.dialect import YIELD
from tensorlab.dialects.loop.dialect import loop
from tensorlab.ir import FloatType, Machine, MemRefType, Op, counted, effects_of, free_values, require
from tensorlab.ir.machine import Memref
from tensorlab.ir.region_flow import BRANCH, REGION_FLOW

CUSTOM_GRAD, BACKWARD, GRADIENT = "loop.custom_grad", "loop.backward", "loop.gradient"


def _verify_range(op: Op) -> None:
    verify_body(op)
    require(sum(inner.name == BACKWARD for inner in op.body.ops) <= 1, f"has more than one '{BACKWARD}'.")


def _verify_backward(op: Op) -> None:
    verify_body(op)
    written = {memref for effect, memref in effects_of(op) if effect in ("write", "free")}
    require(written.isdisjoint(free_values(op)), "may write only gradients, and memory of its own.")
    sources = [inner["source"] for inner in op.body.ops if inner.name == GRADIENT]
    require(len(set(sources)) == len(sources), "takes the gradient of one memref twice.")


def _verify_like_source(op: Op) -> None:
    require(op.result.type is op["source"].type, f"must give {op['source'].type}, as its operand is.")


def _verify_gradient(op: Op) -> None:
    _verify_like_source(op)
    require(isinstance(op.result.type.scalar, FloatType), f"takes {op.result.type}, and only floats have gradients.")


def _verify_load(op: Op) -> None:
    type = op["version"].type
    assert isinstance(type, MemRefType)
    require(len(op["indices"]) == type.rank, f"needs {counted(type.rank, 'subscript')} for {type}.")
    require(op.result.type is type.element, f"must give {type.element}.")


def _mark(machine: Machine, op: Op, source: Memref) -> Memref:
    version = machine.allocate(source.shape, op.result.type.scalar)
    machine.store(version, machine.load(source))
    return version


loop.op(
    "custom_grad",
    "Runs its body once. `tl.grad` does not differentiate the body, and uses the `loop.backward` in it instead.",
    results={"results*": "any"},
    regions={"region": YIELD},
    traits="recursive implicit_terminator",
    syntax=[RESULTS, "$region attr-dict"],
    infer=yielded_types,
    verify=_verify_range,
    run=run_body,
)
REGION_FLOW[loop.ops["custom_grad"]] = BRANCH
loop.op(
    "backward",
    "The gradient of the range around it. It does nothing until `tl.grad` puts it in the backward pass.",
    regions={"region": YIELD},
    traits="recursive implicit_terminator",
    parents=[CUSTOM_GRAD],
    syntax="$region attr-dict",
    verify=_verify_backward,
    run=lambda machine, op: None,
)
REGION_FLOW[loop.ops["backward"]] = BRANCH
ROLE[loop.ops["backward"]] = "backward"
loop.op(
    "gradient",
    "The gradient of a memref's contents, to read and to update.",
    operands={"source": "ranked-memref"},
    results={"result": "ranked-memref"},
    parents=[BACKWARD],
    syntax="$source attr-dict `:` type($source)",
    infer=lambda op: op.operands[0].type,
    verify=_verify_gradient,
)
loop.op(
    "mark_version",
    "Names a memref's contents at this point of this iteration. Later stores do not change the version.",
    operands={"source": "ranked-memref"},
    results={"version": "ranked-memref"},
    effects={"source": "read", "version": "allocate"},
    syntax="$source attr-dict `:` type($source)",
    infer=lambda op: op.operands[0].type,
    verify=_verify_like_source,
    run=_mark,
)
loop.op(
    "load_version",
    "Reads one element of a version, which the backward pass either takes from a tape or recomputes.",
    operands={"version": "ranked-memref", "indices*": "index"},
    results={"result": "any"},
    effects={"version": "read"},
    syntax="$version `[` $indices `]` attr-dict `:` type($version)",
    infer=lambda op: op.operands[0].type.scalar,
    verify=_verify_load,
    run=lambda machine, op, version, *indices: machine.load(version, indices),
)
