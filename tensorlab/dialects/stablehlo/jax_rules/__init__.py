"""What StableHLO's ops mean on JAX. Each calls the `jax.lax` function that emits it, and so has its gradient."""

from tensorlab.dialects.stablehlo.jax_rules import (
    collectives,
    contractions,
    control,
    custom_calls,
    elementwise,
    equivalents,
    indexing,
    layout,
    linear_algebra,
    random,
    reductions,
    sorting,
)
