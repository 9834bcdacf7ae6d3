"""The `affine` dialect: loops, conditions and memory accesses that a compiler can reason about exactly."""

from tensorlab.dialects.affine import branches, indexing, loops, parallel, rules
from tensorlab.dialects.affine.dialect import affine
