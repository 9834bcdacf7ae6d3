"""The dialect itself."""

from tensorlab.dialects.stablehlo.sizes import TensorDialect

chlo = TensorDialect(
    "chlo",
    """Special functions and other ops that XLA expands into StableHLO.

    It has all the ops of CHLO but `_asin_acos_kernel`.
    """,
)
chlo.is_partial = True
