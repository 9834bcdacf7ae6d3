"""Equality over the reals, by a normal form."""

from tensorlab.checking.proofs.reals.forms import are_equal, real_value

__all__ = ["are_equal", "real_value"]
