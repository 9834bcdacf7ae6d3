"""The `vector` dialect: short arrays of fixed shape, and their way to and from memory."""

from tensorlab.dialects.vector import (
    contractions,
    elements,
    layout,
    masks,
    memory,
    printing,
    products,
    reductions,
    scalable,
    slices,
    transfers,
)
from tensorlab.dialects.vector.dialect import vector
