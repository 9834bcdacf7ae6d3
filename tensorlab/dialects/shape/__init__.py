"""The `shape` dialect: computing with the shapes of tensors, and stating what must hold of them."""

from tensorlab.dialects.shape import constants, constraints, conversions, libraries, shapes, sizes
from tensorlab.dialects.shape.dialect import SHAPE, SIZE, VALUE_SHAPE, WITNESS, extent_tensor, is_extent_tensor, shape

# isort: split
# Rules name ops, so those are declared first.
from tensorlab.dialects.shape import constraint_rules, rules
