"""The `linalg` dialect: structured ops, each a nest of loops that is given by indexing maps and a scalar body."""

from tensorlab.dialects.linalg import axes, contractions, elementwise, generic, named, packing, rules, softmax
from tensorlab.dialects.linalg.dialect import linalg
