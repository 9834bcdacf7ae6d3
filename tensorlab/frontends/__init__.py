"""Programs in: from JAX, from Toy and from files."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorlab.frontends.toy import from_toy
from tensorlab.ir import Module


def from_jax(fn: Callable[..., Any], *args: Any) -> Module:
    """The StableHLO program of a JAX function, for arguments like these examples or `ShapeDtypeStruct`s.

    The entry takes one argument for each leaf. The module remembers the pytrees and the derivative rules.
    """
    from tensorlab.frontends.jax_import import import_function  # Loads JAX.

    return import_function(fn, args)
