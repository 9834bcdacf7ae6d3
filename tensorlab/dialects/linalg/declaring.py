"""Declaring a structured op: its structure gives it a verifier, effects and a meaning."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tensorlab.dialects.linalg.checks import infer_results, verify_structure
from tensorlab.dialects.linalg.dialect import YIELD, linalg
from tensorlab.dialects.linalg.running import run_structure
from tensorlab.dialects.linalg.structure import STRUCTURE, Structure, is_array
from tensorlab.ir import Op, OpDecl, TypeConstraint, as_constraint
from tensorlab.ir.constraints import ConstraintLike

ARRAY = TypeConstraint("a ranked tensor or memref", (as_constraint("ranked-tensor|ranked-memref")).accepts)
OPERAND = TypeConstraint(f"a scalar or {ARRAY.description}", lambda type: not is_array(type) or ARRAY.accepts(type))


def declare_structured(
    name: str,
    doc: str,
    structure: Callable[[Op], Structure],
    *,
    operands: Mapping[str, ConstraintLike] | None = None,
    region: str = "region",
    traits: str = "",
    verify: Callable[[Op], object] = lambda op: None,
    **parts: Any,
) -> OpDecl:
    """`verify` checks whatever `structure` relies on. The other `parts` are those of `Dialect.op`."""
    operands = operands or {"inputs*": OPERAND, "outputs*": ARRAY}
    inputs, outputs = (each.rstrip("*") for each in operands)

    def verify_all(op: Op) -> None:
        verify(op)
        verify_structure(op, structure(op))

    decl = linalg.op(
        name,
        doc,
        operands=operands,
        results={"results*": "ranked-tensor"},
        regions={region: YIELD},
        traits=f"tensor_or_memref recursive tracks_poison {traits}",
        effects={inputs: "read", outputs: "read write"},
        infer=lambda op: infer_results(op.decl.operand_groups(op)[1]),
        verify=verify_all,
        run=lambda machine, op, *operands: run_structure(machine, structure(op), operands),
        **parts,
    )
    STRUCTURE[decl] = structure
    return decl
