"""`scf.forall` on JAX, where its slices are inserted as those of `tensor.insert_slice` are."""

from functools import partial

from tensorlab.dialects.scf.dialect import scf
from tensorlab.dialects.scf.forall import run_forall
from tensorlab.dialects.tensor.jax_rules import insert_plainly

scf.jax("forall")(partial(run_forall, insert_plainly))
