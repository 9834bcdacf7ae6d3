"""The `memref` dialect: arrays that can be written to."""

from tensorlab.dialects.memref import rules, variables
from tensorlab.dialects.memref.dialect import memref
