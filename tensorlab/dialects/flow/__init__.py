"""The `flow` dialect: the control flow of Python and PyPTO that `scf` lacks."""

from tensorlab.dialects.flow import exits, loops, sections, tokens, tuples
from tensorlab.dialects.flow.dialect import flow
