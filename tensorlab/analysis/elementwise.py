"""Which values of an element-wise op must have one shape."""

from __future__ import annotations

from tensorlab.ir import Op, ShapedType, Value


def chooses_whole(op: Op) -> bool:
    """A select on one condition is a branch, between values of one type that need not have one shape."""
    return "select" in op.decl.traits and not isinstance(op.operands[0].type, ShapedType)


def same_shaped(op: Op) -> list[Value]:
    """The operands and results that must have one shape. An element-wise op may also take scalars."""
    if "elementwise" not in op.decl.traits or chooses_whole(op):
        return []
    return [value for value in op.operands + op.results if isinstance(value.type, ShapedType) and value.type.dims != ()]
