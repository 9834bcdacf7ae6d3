"""Running programs: one op at a time on NumPy, or traced through JAX, which is imported when first needed."""

from tensorlab.backends.running import BACKENDS, run, to_jax
