"""The `tensor` dialect: making, reading and rearranging immutable arrays."""

from tensorlab.dialects.tensor import gathering, padding, reshapes, rules, slices, sources
from tensorlab.dialects.tensor.dialect import tensor
