"""The `arith` dialect: arithmetic, comparisons and casts, on integers, floats and tensors of them."""

from tensorlab.dialects.arith import casts, floats, integers, rules
from tensorlab.dialects.arith.dialect import arith
