"""The `arith` dialect: arithmetic, comparisons and casts, on integers, floats and tensors of them."""

from tensorlab.dialects._scalars.table import attach_rows
from tensorlab.dialects.arith import casts, floats, integers, rules
from tensorlab.dialects.arith.dialect import arith

attach_rows(arith)
