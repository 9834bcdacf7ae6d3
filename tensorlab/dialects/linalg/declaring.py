"""Declaring a structured op: its structure gives it a verifier, effects and a meaning."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from tensorlab.dialects._regions import verify_takes, verify_yields
from tensorlab.dialects.linalg.captions import STRUCTURED
from tensorlab.dialects.linalg.checks import infer_results, verify_indexing, verify_results
from tensorlab.dialects.linalg.dialect import ARRAY, OPERAND, YIELD, linalg
from tensorlab.dialects.linalg.running import run_structure
from tensorlab.dialects.linalg.structure import STRUCTURE, Indexing, Structure, element_of
from tensorlab.ir import DictAttr, Op, OpDecl, Type, Value, types_of
from tensorlab.ir.appearance import APPEARANCE
from tensorlab.ir.constraints import ConstraintLike


class _Types(NamedTuple):
    results: tuple[Type, ...]
    taken: tuple[Type, ...]
    yielded: tuple[Type, ...]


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
    """`verify` checks the types and attributes that `indexing` relies on. The other `parts` go to `Dialect.op`."""
    operands = operands or {"inputs*": OPERAND, "outputs*": ARRAY}
    reads, writes = (each.rstrip("*") for each in operands)

    def structure(op: Op) -> Structure:
        inputs, outputs = op.decl.operand_groups(op)
        return Structure(inputs, outputs, *indexing(op), op.body)

    @lru_cache(maxsize=1024)
    def checked(attrs: DictAttr, types: tuple[Type, ...]) -> _Types:
        """Checks all but the results and the body, once for all the ops that are alike."""
        op = Op(decl, tuple(map(Value, types)), (), attrs)
        verify(op)
        verify_indexing(types, indexing(op))
        (inputs, outputs), elements = decl.operand_groups(op), tuple([element_of(each) for each in types])
        return _Types(infer_results(outputs), elements, elements[len(inputs) :])

    def verify_all(op: Op) -> None:
        results, taken, yielded = checked(op.attrs, types_of(op.operands))
        verify_results(op, results)
        verify_takes(op.body, taken, "its body")
        verify_yields(op.body, yielded, "its body")

    decl = linalg.op(
        name,
        doc,
        operands=operands,
        results={"results*": "ranked-tensor"},
        regions={"region": YIELD},
        traits=f"tensor_or_memref recursive tracks_poison typed_regions {traits}",
        effects={reads: "read", writes: "read write"},
        infer=lambda op: checked(op.attrs, types_of(op.operands)).results,
        verify=verify_all,
        run=lambda machine, op, *operands: run_structure(machine, structure(op), operands),
        **parts,
    )
    STRUCTURE[decl], APPEARANCE[decl] = structure, STRUCTURED
    return decl
