"""What is known of a shape before the program runs."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from typing import Protocol

from tensorlab.dialects.shape.dialect import SIZE, is_extent_tensor, stated_rank
from tensorlab.dialects.shape.values import MAX_RANK, UNKNOWN
from tensorlab.ir import DenseAttr, IntegerAttr, Op, Shape, ShapedType, Value, constant_of

_SAME_EXTENTS = ("tensor.cast", "shape.from_extent_tensor", "shape.to_extent_tensor")


class Definitions(Protocol):
    """A `Rewriter`, or a `Uses`."""

    def definition(self, value: Value) -> Op | None: ...


def known_size(value: Value, program: Definitions) -> int | None:
    attr = constant_of(program.definition(value))
    return attr.number if isinstance(attr, IntegerAttr) else None


def known_extents(value: Value, program: Definitions) -> Shape | None:
    """The extents, with `None` for each that is not known. `None` if the rank is not, or if it may be an error."""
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
        sizes = [(known_size(operand, program), operand.type) for operand in op.operands]
        return None if (None, SIZE) in sizes else tuple(size for size, _ in sizes)
    return None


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
