"""What CHLO's ops mean on JAX."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax

from tensorlab.dialects.chlo import chlo
from tensorlab.dialects.stablehlo.jax_rules.elementwise import elementwise
from tensorlab.dialects.stablehlo.numerics import for_any_width
from tensorlab.ir import Machine, Op

# The other element-wise ops have the names of their functions in `lax`.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "conj": jnp.conj,
    "next_after": lax.nextafter,
    "is_inf": jnp.isinf,
    "is_pos_inf": jnp.isposinf,
    "is_neg_inf": jnp.isneginf,
}
for _name, _decl in chlo.ops.items():
    if "elementwise" in _decl.traits and (_function := _FUNCTIONS.get(_name) or getattr(lax, _name, None)):
        chlo.jax(_name)(for_any_width(_name, elementwise(_function)))


@chlo.jax("top_k")
def _top_k(machine: Machine, op: Op, x: Any) -> Any:
    return lax.top_k(x, op["k"])
