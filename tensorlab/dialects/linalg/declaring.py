"""Declaring a structured op: its structure gives it a verifier, effects and a meaning."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tensorlab.dialects.linalg.captions import STRUCTURED
from tensorlab.dialects.linalg.checks import infer_results, verify_structure
from tensorlab.dialects.linalg.dialect import ARRAY, OPERAND, YIELD, linalg
from tensorlab.dialects.linalg.running import run_structure
from tensorlab.dialects.linalg.structure import STRUCTURE, Indexing, Structure
from tensorlab.ir import Op, OpDecl
from tensorlab.ir.appearance import APPEARANCE
from tensorlab.ir.constraints import ConstraintLike


def declare_structured(
    name: str,
    doc: str,
    indexing: Callable[[Op], Indexing],
    *,
    operands: Mapping[str, ConstraintLike] | None = None,
    traits: str = "",
    verify: Callable[[Op], object] = lambda op: None,
    **parts: Any,
) -> OpDecl:
    """`verify` checks whatever `indexing` relies on. The other `parts` are those of `Dialect.op`."""
    operands = operands or {"inputs*": OPERAND, "outputs*": ARRAY}
    reads, writes = (each.rstrip("*") for each in operands)

    def structure(op: Op) -> Structure:
        inputs, outputs = op.decl.operand_groups(op)
        return Structure(inputs, outputs, *indexing(op), op.body)

    def verify_all(op: Op) -> None:
        verify(op)
        verify_structure(op, structure(op))

    decl = linalg.op(
        name,
        doc,
        operands=operands,
        results={"results*": "ranked-tensor"},
        regions={"region": YIELD},
        traits=f"tensor_or_memref recursive tracks_poison {traits}",
        effects={reads: "read", writes: "read write"},
        infer=lambda op: infer_results(op.decl.operand_groups(op)[1]),
        verify=verify_all,
        run=lambda machine, op, *operands: run_structure(machine, structure(op), operands),
        **parts,
    )
    STRUCTURE[decl], APPEARANCE[decl] = structure, STRUCTURED
    return decl
