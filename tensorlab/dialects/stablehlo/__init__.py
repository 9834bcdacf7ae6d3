"""The `stablehlo` dialect: the tensor programs that JAX emits. Each module declares one family of ops."""

from tensorlab.dialects.stablehlo import (
    contractions,
    control,
    convolution,
    elementwise,
    indexing,
    layout,
    reductions,
    rules,
    sources,
)
from tensorlab.dialects.stablehlo.dialect import stablehlo
