"""What is known of a shape before the program runs."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, zip_longest

from tensorlab.dialects._shaped import Definitions, known_integer
from tensorlab.dialects.shape.dialect import holds_errors, is_extent_tensor, stated_rank
from tensorlab.dialects.shape.values import MAX_RANK, UNKNOWN
from tensorlab.ir import DenseAttr, Op, Shape, ShapedType, Value, compatible_shapes, constant_of

_SAME_EXTENTS = ("tensor.cast", "shape.from_extent_tensor", "shape.to_extent_tensor")

_ONLY_PASS_ERRORS_ON = (
    "shape.shape_of",
    "shape.concat",
    "shape.rank",
    "shape.from_extent_tensor",
    "shape.index_to_size",
    "shape.debug_print",
)
_MEASURES = ("tensor.dim", "memref.dim", "shape.dim", "shape.rank")


def may_be_error(values: Sequence[Value], program: Definitions) -> bool:
    """Whether an op may have made any of these an error. Arguments, and the results of unknown ops, are trusted."""
    pending, seen = list(values), set()
    while pending:
        value = pending.pop()
        if value in seen or not holds_errors(value.type):
            continue
        seen.add(value)
        if (op := program.definition(value)) and op.decl.traits.isdisjoint(("constant", "unknown")):
            if _may_make_error(op, program):
                return True
            pending += op.operands
    return False


def _may_make_error(op: Op, program: Definitions) -> bool:
    if op.name == "shape.from_extents":
        return any(_may_be_negative(operand, program) for operand in op.operands)
    return op.name not in _ONLY_PASS_ERRORS_ON


def _may_be_negative(size: Value, program: Definitions) -> bool:
    if (number := known_integer(size, program)) is not None:
        return number < 0
    source = program.definition(size)
    return source is None or source.name not in _MEASURES


def known_extents(value: Value, program: Definitions) -> Shape | None:
    """The extents, with `None` for each that is not known. `None` if the rank is not, or if it may be an error."""
    if may_be_error([value], program):
        return None
    ranks, source = {stated_rank(value.type)}, program.definition(value)
    while source and source.name in _SAME_EXTENTS:
        ranks.add(stated_rank(source.operands[0].type))
        source = program.definition(source.operands[0])
    extents = _extents_made_by(source, program) if source else None
    stated = {rank for rank in (*ranks, None if extents is None else len(extents)) if rank is not None}
    if len(stated) != 1 or (rank := stated.pop()) > MAX_RANK:
        return None
    return (None,) * rank if extents is None else extents


def _extents_made_by(op: Op, program: Definitions) -> Shape | None:
    attr = constant_of(op)
    if isinstance(attr, DenseAttr) and is_extent_tensor(attr.type) and attr.type.size <= MAX_RANK:
        return tuple(None if extent == UNKNOWN else extent for extent in attr.value.tolist())
    if op.name == "shape.shape_of" and isinstance(type := op["arg"].type, ShapedType):
        return type.dims
    if op.name in ("shape.from_extents", "tensor.from_elements"):
        sizes = tuple(known_integer(operand, program) for operand in op.operands)
        return None if any(size is not None and size < 0 for size in sizes) else sizes
    return None


def surely_differ(shapes: Sequence[Shape | None]) -> bool:
    """Whether two of the shapes differ, whatever the unknown extents turn out to be."""
    return not all(compatible_shapes(a, b) for a, b in combinations(shapes, 2))


def surely_broadcast(shapes: Sequence[Shape | None]) -> Shape | None:
    """The joint shape, if there is one whatever the unknown extents turn out to be."""
    ranked, joint = [each for each in shapes if each is not None], []
    if len(ranked) < len(shapes):
        return None
    for column in zip_longest(*map(reversed, ranked), fillvalue=1):
        first, *others = [extent for extent in column if extent != 1] or [1]
        if any(other is None or other != first for other in others):
            return None
        joint.append(first)
    return tuple(reversed(joint))
