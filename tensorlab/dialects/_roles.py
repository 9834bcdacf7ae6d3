"""The ops that tell a check what to try, although no trait or scalar function sets them apart."""

from typing import Literal

from tensorlab.ir import Interface

ROLE: Interface[Literal["softmax", "nan test", "sort", "iota", "backward"]] = Interface("role")
"""An iota counts along its `iota_dimension`. The region of a backward op is a gradient that the user supplies."""
