"""What the `nn` ops mean: one JAX function each, which runs the op on every backend and is traced to lower it."""

from tensorlab.dialects.nn.jax_rules import (
    backward,
    domains,
    elementwise,
    indexing,
    layout,
    norms,
    products,
    quantization,
    reductions,
    sampling,
    signals,
    sources,
)
