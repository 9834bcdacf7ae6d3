"""Ops on tensors, through their JAX rules."""

from tensorlab.checking.proofs.jaxprs.tracing import run_jax_rule

__all__ = ["run_jax_rule"]
