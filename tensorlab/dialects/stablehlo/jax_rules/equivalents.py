"""The ops that run on JAX as another op: a deprecated one as its modern form, a dynamic one as its static form."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import type_of
from tensorlab.dialects.stablehlo.deprecated import modern_form
from tensorlab.dialects.stablehlo.dynamic import STATIC_FORMS, static_form_of, static_op
from tensorlab.dialects.stablehlo.jax_rules.regions import values_of
from tensorlab.dialects.stablehlo.sizes import sized_for
from tensorlab.ir import Machine, Op, jax_rule
from tensorlab.ir.machine import Array


def run_as(machine: Machine, op: Op, *operands: Array) -> Array:
    """Runs an op that is not in the program, in place of the running one."""
    meaning = jax_rule(op.decl) or op.decl.run
    assert meaning
    return meaning(machine, op, *operands)


@stablehlo.jax("dot", "broadcast")
def _run_as_modern(machine: Machine, op: Op, *operands: Array) -> Array:
    return run_as(machine, modern_form(op), *operands)


@stablehlo.jax(*(name.partition(".")[2] for name in STATIC_FORMS))
def run_as_static(machine: Machine, op: Op, *operands: Array) -> Array:
    """JAX must know the sizes while tracing."""
    form = static_form_of(op)
    assert form
    arrays, sizes = operands[: -len(form.sizes)], operands[-len(form.sizes) :]
    if op.name == "stablehlo.real_dynamic_slice" and any(isinstance(bound, jax.core.Tracer) for bound in sizes[:2]):
        return _moving_window(machine, op, *operands)
    static = sized_for(static_op(op, form, machine.concrete(sizes), machine.symbol), arrays)
    return run_as(machine, static, *arrays)


def _moving_window(machine: Machine, op: Op, x: Array, start: Array, limit: Array, strides: Array) -> Array:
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
