"""The dialect itself, and the kinds of its attributes and operands."""

from __future__ import annotations

from tensorlab.dialects.linalg.structure import PARALLEL, REDUCTION, is_array
from tensorlab.ir import ArrayOf, Dialect, DialectAttrKind, Enum, Instance, TypeConstraint, as_constraint
from tensorlab.ir.affine_maps import AffineMap

linalg = Dialect(
    "linalg",
    """Structured ops on tensors and memrefs: nests of loops, given by indexing maps and a body.

    It has all of MLIR's ops but the three Winograd transforms.

    Apart from scalars, an op's operands are all tensors or all memrefs. On memrefs it writes its `outs`. On tensors it
    returns new ones, which start with the elements of its `outs`. A reduction adds to what its output holds, so fill
    the output first: the elements of `tensor.empty` are poison.

    A loop is as long as the axes that it indexes. If those differ, or if a subscript such as `i + k` reaches outside
    its operand, the op is refused: by the verifier if the sizes are constant, and otherwise when it runs.

    The `reference` backend runs an op on whole arrays, or one iteration at a time where the order matters, as when two
    memrefs overlap. The `jax` backend does the same, with XLA's own products and convolutions. The `native` backend
    runs the loops in their order.

    JAX cannot trace a slice of a tensor whose size changes in a loop, as that of a short last tile does. On a CPU,
    `tl.run` hands such a program to native code. For `tl.to_jax`, bufferize it first.
    """,
)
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
