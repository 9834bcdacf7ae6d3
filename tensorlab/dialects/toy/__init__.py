"""The `toy` dialect, of the language that MLIR's tutorial compiles."""

from tensorlab.dialects.toy import ops, rules
from tensorlab.dialects.toy.dialect import STATIC_TENSOR, UNRANKED, is_struct, struct_of, toy
