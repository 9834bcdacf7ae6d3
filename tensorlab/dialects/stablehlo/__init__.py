"""The `stablehlo` dialect: the tensor programs that JAX emits. Each module declares one family of ops."""

from tensorlab.dialects._scalars.table import attach_rows
from tensorlab.dialects.stablehlo import (
    collectives,
    contractions,
    control,
    conversions,
    convolution,
    deprecated,
    dynamic,
    dynamic_rules,
    elementwise,
    indexing,
    layout,
    linear_algebra,
    reductions,
    rules,
    sources,
    tuples,
)
from tensorlab.dialects.stablehlo.dialect import stablehlo

attach_rows(stablehlo)
