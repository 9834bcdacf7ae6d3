"""The dialect itself, and the kinds of its attributes and operands."""

from __future__ import annotations

from tensorlab.dialects.linalg.structure import PARALLEL, REDUCTION, is_array
from tensorlab.ir import ArrayOf, Dialect, DialectAttrKind, Enum, Instance, TypeConstraint, as_constraint
from tensorlab.ir.affine_maps import AffineMap

linalg = Dialect("linalg", "Structured ops on tensors and memrefs: nests of loops, given by indexing maps and a body.")
linalg.is_partial = True

YIELD, INDEX = "linalg.yield", "linalg.index"


class Keyword(Enum):
    """An enumeration that is written `#linalg.name<case>`."""

    spell = DialectAttrKind.spell


MAPS = ArrayOf(Instance("an affine map", AffineMap))
ITERATOR = linalg.attribute(Keyword("linalg.iterator_type", [PARALLEL, REDUCTION]))
CAST = linalg.attribute(Keyword("linalg.type_fn", ["cast_signed", "cast_unsigned"]))

ARRAY = TypeConstraint("a ranked tensor or memref", as_constraint("ranked-tensor|ranked-memref").accepts)
SCALAR = TypeConstraint("a scalar", lambda type: not is_array(type))
OPERAND = SCALAR | ARRAY
