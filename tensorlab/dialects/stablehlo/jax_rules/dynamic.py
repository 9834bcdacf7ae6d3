"""The ops that take sizes as operands, on JAX, which must know those sizes while tracing."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import type_of
from tensorlab.dialects.stablehlo.dynamic import TWINS, static_twin, twin_of
from tensorlab.dialects.stablehlo.jax_rules.regions import values_of
from tensorlab.dialects.stablehlo.sizes import sized_for
from tensorlab.ir import Machine, Op, jax_rule


@stablehlo.jax(*(name.partition(".")[2] for name in TWINS))
def run_as_static(machine: Machine, op: Op, *operands: Any) -> Any:
    twin = twin_of(op)
    assert twin
    arrays, sizes = operands[: -len(twin.sizes)], operands[-len(twin.sizes) :]
    if op.name == "stablehlo.real_dynamic_slice" and any(isinstance(bound, jax.core.Tracer) for bound in sizes[:2]):
        return _moving_window(machine, op, *operands)
    static = sized_for(static_twin(op, twin, machine.concrete(sizes), machine.symbol), arrays)
    meaning = jax_rule(static.decl)
    assert meaning
    return meaning(machine, static, *arrays)


def _moving_window(machine: Machine, op: Op, x: Any, start: Any, limit: Any, strides: Any) -> Any:
    """A slice whose position depends on data. Its size does not, if that is stated or the limit is `start + size`."""
    adder = next((each for each in machine.module.walk() if op["limit_indices"] in each.results), None)
    strides = machine.concrete(strides)
    if type_of(op.result).is_static:
        spans = np.maximum((np.array(type_of(op.result).static_shape) - 1) * strides + 1, 0)
    elif adder and adder.name == "stablehlo.add" and adder.operands[0] is op["start_indices"]:
        (spans,) = machine.concrete(values_of(machine, adder.operands[1:]))
    else:
        spans = machine.concrete(limit) - machine.concrete(start)
    window = lax.dynamic_slice(x, jnp.unstack(jnp.asarray(start)), spans.tolist(), allow_negative_indices=False)
    return lax.slice(window, [0] * x.ndim, window.shape, strides.tolist()) if (strides != 1).any() else window
