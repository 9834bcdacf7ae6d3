"""The `scf` dialect: structured control flow, whose loops and branches hold their bodies as regions."""

from tensorlab.dialects.scf import branches, forall, loops, parallel, rules
from tensorlab.dialects.scf.dialect import scf
