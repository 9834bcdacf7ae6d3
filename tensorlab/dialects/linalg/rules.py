"""How `canonicalize` simplifies `linalg`: it finds a result's sizes in its output, and drops what changes nothing."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlab.dialects.linalg import axes, generic  # noqa: F401  A rule can only name ops that are declared.
from tensorlab.dialects.linalg.dialect import linalg
from tensorlab.dialects.linalg.structure import loop_places
from tensorlab.ir import Block, Op, Region, Value, types_of, use_counts
from tensorlab.ir.declaration import SEGMENTS
from tensorlab.rewrite import Rewriter, rule


@rule("tensor.dim(source, axis)")
def dim_of_result(source: Value, axis: Value, op: Op, builder: Rewriter) -> Op | None:
    """Each op of the dialect has its outputs as its second group of operands, and gives tensors of their shapes."""
    made = builder.definition(source)
    if made is None or made.decl.dialect is not linalg:
        return None
    return op.replace(operands=[made.decl.operand_groups(made)[1][made.results.index(source)], axis])


@rule("linalg.generic(*_)")
def unused_input(op: Op) -> Op | None:
    """It stays if it alone gives a loop its size."""
    uses, maps = use_counts(op.body.ops), op["indexing_maps"]
    for number, arg in enumerate(op.body.args[: len(op["inputs"])]):
        if uses[arg]:
            continue
        operands, args, others = (each[:number] + each[number + 1 :] for each in (op.operands, op.body.args, maps))
        if op["outputs"] and all(loop_places(others)):
            attrs = {"indexing_maps": others, SEGMENTS: [len(op["inputs"]) - 1, len(op["outputs"])]}
            return op.replace(operands=operands, attrs=attrs, regions=[Region((Block(op.body.ops, args),))])
    return None


@rule("linalg.generic(*_)")
def identity_generic(op: Op) -> Sequence[Value] | None:
    """One that only yields its inputs, each indexed as the output is."""
    (*ops, end), inputs = op.body.ops, dict(zip(op.body.args, op["inputs"], strict=False))
    sources = [inputs[each] for each in end.operands if each in inputs]
    is_copy = not ops and all(map.is_identity for map in op["indexing_maps"]) and len(sources) == len(end.operands)
    return sources if is_copy and sources and types_of(sources) == types_of(op.results) else None


@rule("linalg.transpose(source, _)")
def identity_transpose(source: Value, op: Op) -> Value | None:
    is_identity = list(op["permutation"]) == sorted(op["permutation"])
    return source if is_identity and op.results and source.type is op.result.type else None


@rule("linalg.transpose(linalg.transpose(source, _), dest)")
def transpose_chain(source: Value, dest: Value, op: Op, builder: Rewriter) -> Op | None:
    first = builder.definition(op["input"])
    permutation = first and [first["permutation"][axis] for axis in op["permutation"]]
    return op.replace(operands=[source, dest], attrs={"permutation": permutation})


linalg.rules += [dim_of_result, unused_input, identity_generic, identity_transpose, transpose_chain]
