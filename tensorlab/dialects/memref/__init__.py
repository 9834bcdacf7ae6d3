"""The `memref` dialect: arrays that can be written to."""

from tensorlab.dialects.memref import allocation, atomics, casts, descriptors, reshapes, rules, subviews, variables
from tensorlab.dialects.memref.dialect import memref
