"""The targets of `custom_call` that can run. None is handed to XLA by name, which could end the process."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import lax

from tensorlab.dialects.check import FROM_CUSTOM_CALLS
from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.dynamic import CALLED_FORMS, has_result_shapes
from tensorlab.dialects.stablehlo.jax_rules.equivalents import run_as_static
from tensorlab.dialects.stablehlo.jax_rules.lapack import ROUTINES
from tensorlab.dialects.stablehlo.sizes import check_allocation
from tensorlab.ir import Machine, Op, RunError, TensorType, UnsupportedError, Values
from tensorlab.ir.declaration import Meaning
from tensorlab.ir.machine import Array


def _settings(op: Op) -> Mapping[str, Any]:
    attr = op.attrs.get("mhlo.backend_config") or op.attrs.get("backend_config")
    return attr.value if attr and isinstance(attr.value, Mapping) else {}


def _applying(function: Callable[..., Any]) -> Meaning:
    """The meaning of a target that needs only its operands and its settings."""

    def meaning(machine: Machine, op: Op, *operands: Array) -> Array:
        results = function(*map(jnp.asarray, operands), **_settings(op))
        return results if isinstance(results, tuple | list) else [results]

    return meaning


def _pass_on(machine: Machine, op: Op, *operands: Array) -> Values:
    return operands


def _shape_assertion(machine: Machine, op: Op, holds: Array, *sizes: Array) -> Values:
    """The message's fields, such as `{0}`, are filled from the sizes. Any other brace is text."""
    text = op.attrs["error_message"].value
    message = re.sub(r"(\{\d+\})|[{}]", lambda found: found[1] or found[0] * 2, text) if sizes else text
    machine.fail_if(~holds, f"finds that a shape does not fit. {message}", *sizes)
    return ()


def _approximate_top_k(machine: Machine, op: Op, values: Array, companions: Array, *rest: Array) -> Values:
    """After two initial values, which change nothing, comes `k` if it is not among the settings."""
    comparator = machine.symbol(*op["called_computations"]).body
    compare, *others = comparator.ops
    if len(others) != 1 or compare.name != "stablehlo.compare" or compare.operands != comparator.args[:2]:
        raise UnsupportedError("needs a comparator that only compares its first two arguments.")
    settings, is_max = _settings(op), compare["comparison_direction"] in ("GT", "GE")
    best, positions = (lax.approx_max_k if is_max else lax.approx_min_k)(
        values,
        int(machine.concrete(rest[2])) if rest[2:] else settings["top_k"],
        settings["reduction_dim"],
        float(settings["recall_target"]),
        settings["reduction_input_size_override"],
        settings["aggregate_to_topk"],
    )
    return best, jnp.take_along_axis(companions, positions, settings["reduction_dim"])


def _expectation(check: Callable[..., None], machine: Machine, op: Op, got: Array, wanted: Array) -> Values:
    check(machine, got, wanted)
    return ()


TARGETS: dict[str, Meaning] = {
    **{name: _applying(routine) for name, routine in ROUTINES.items()},
    **{name: partial(_expectation, check) for name, check in FROM_CUSTOM_CALLS.items()},
    **dict.fromkeys(["Sharding", "LayoutConstraint", "annotate_device_placement"], _pass_on),
    "cpu_lgamma_ffi": _applying(lax.lgamma),
    "cpu_digamma_ffi": _applying(lax.digamma),
    "LuDecomposition": _applying(lax.linalg.lu),
    "mhlo.erf": _applying(lax.erf),
    "mhlo.tan": _applying(lax.tan),
    "mhlo.topk": lambda machine, op, x: lax.top_k(x, op.attrs["mhlo.attributes"].value["k"]),
    "AllocateBuffer": lambda machine, op: [None],
    "dce_sink": lambda machine, op, *operands: (),
    "shape_assertion": _shape_assertion,
    "ApproxTopK": _approximate_top_k,
    "stablehlo.dynamic_approx_top_k": _approximate_top_k,
    **dict.fromkeys(CALLED_FORMS, run_as_static),
}
"""Each gives a sequence of results, with `None` for one whose contents are undefined."""


@stablehlo.jax("custom_call")
def _custom_call(machine: Machine, op: Op, *operands: Array) -> Sequence[Array]:
    name, types = op["call_target_name"], [result.type for result in op.results]
    if name not in TARGETS:
        why = "which calls back into Python" if "callback" in name else "whose code lies outside the program"
        raise UnsupportedError(f"cannot run @{name}, {why}.")
    if has_result_shapes(op):
        operands, shapes = operands[: -len(types)], machine.concrete(operands[-len(types) :])
        types = [TensorType(shape.tolist(), type.scalar) for shape, type in zip(shapes, types, strict=True)]
    results = TARGETS[name](machine, op, *operands)
    if len(results) != len(types):
        raise RunError(f"has {len(types)} results, but @{name} gives {len(results)}.")
    return [_undefined(type) if result is None else result for result, type in zip(results, types, strict=True)]


def _undefined(type: Any) -> Any:
    check_allocation(type)
    return jnp.zeros(type.static_shape, type.dtype)
