"""A deprecated op runs on JAX as its modern form."""

from __future__ import annotations

from typing import Any

from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.deprecated import modern_form
from tensorlab.ir import Machine, Op, jax_rule


@stablehlo.jax("dot", "broadcast")
def _as_modern_form(machine: Machine, op: Op, *operands: Any) -> Any:
    modern = modern_form(op)
    meaning = jax_rule(modern.decl)
    assert meaning
    return meaning(machine, modern, *operands)
