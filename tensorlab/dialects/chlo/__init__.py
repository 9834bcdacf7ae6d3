"""The `chlo` dialect: the ops that a front end may emit beside StableHLO, and that XLA expands into it."""

from tensorlab.dialects._scalars.table import attach_rows
from tensorlab.dialects.chlo import broadcasting, functions, ragged, scan
from tensorlab.dialects.chlo.dialect import chlo

attach_rows(chlo)
