"""The `sdy` dialect: how arrays and work are spread over a mesh of devices, in Shardy's terms, as JAX emits them."""

from tensorlab.dialects.sdy import annotations, manual
from tensorlab.dialects.sdy.dialect import sdy
