"""The `jax` backend: a program traced under `jax.jit`. Start at `compiled.py`."""
