"""The dialect itself."""

from tensorlab.dialects.stablehlo.sizes import TensorDialect

chlo = TensorDialect("chlo", "Special functions and other ops that XLA expands into StableHLO.")
chlo.is_partial = True
