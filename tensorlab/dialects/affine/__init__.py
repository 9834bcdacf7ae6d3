"""The `affine` dialect: loops, conditions and memory accesses that a compiler can reason about exactly."""

from tensorlab.dialects.affine import branches, indexing, linearization, loops, parallel, rules, vectors
from tensorlab.dialects.affine.dialect import affine
