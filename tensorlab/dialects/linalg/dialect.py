"""The dialect itself, and the kinds of its attributes."""

from __future__ import annotations

from tensorlab.ir import ArrayOf, Attribute, Dialect, DialectAttrKind, Enum, Instance
from tensorlab.ir.affine_maps import AffineMap

linalg = Dialect("linalg", "Structured ops on tensors and memrefs: nests of loops, given by indexing maps and a body.")
linalg.is_partial = True

YIELD, INDEX = "linalg.yield", "linalg.index"


class Keyword(Enum):
    """An enumeration that is written `#linalg.name<case>`."""

    def spell(self, attr: Attribute) -> str:
        return DialectAttrKind.spell(self, attr)


MAPS = ArrayOf(Instance("an affine map", AffineMap))
ITERATOR = linalg.attribute(Keyword("linalg.iterator_type", ["parallel", "reduction"]))
