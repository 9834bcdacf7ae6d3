"""Counting the arithmetic in what JAX has traced, so that one count serves every dialect.

XLA's own count takes the body of a loop once, and depends on the device's libraries.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import prod
from typing import Any

from jax.extend.core import Jaxpr, JaxprEqn

_FREE = frozenset(
    [
        "bitcast_convert_type",
        "broadcast_in_dim",
        "concatenate",
        "convert_element_type",
        "copy",
        "dynamic_slice",
        "dynamic_update_slice",
        "gather",
        "iota",
        "optimization_barrier",
        "pad",
        "reshape",
        "rev",
        "scatter",
        "slice",
        "split",
        "squeeze",
        "stack",
        "stop_gradient",
        "tile",
        "transpose",
        "unstack",
    ]
)
"""They only move elements."""


def _size(variable: Any) -> int:
    return prod(getattr(variable.aval, "shape", (0,)))


def _dot(eqn: Any) -> int:
    (summed, _), _ = eqn.params["dimension_numbers"]
    return 2 * _size(eqn.outvars[0]) * prod(int(eqn.invars[0].aval.shape[axis]) for axis in summed)


def _convolution(eqn: Any) -> int:
    """The zeros that dilate its input, as in a transposed convolution, are not multiplied."""
    kernel = eqn.invars[1]
    features: int = kernel.aval.shape[eqn.params["dimension_numbers"].rhs_spec[0]]
    return 2 * _size(eqn.outvars[0]) * _size(kernel) // max(features * int(prod(eqn.params["lhs_dilation"])), 1)


def _window(eqn: Any) -> int:
    return _size(eqn.outvars[0]) * int(prod(eqn.params["window_dimensions"]))


_COUNTS: dict[str, Callable[[Any], int]] = {
    "dot_general": _dot,
    "conv_general_dilated": _convolution,
    **dict.fromkeys(["reduce_window", "reduce_window_sum", "reduce_window_max", "reduce_window_min"], _window),
    **dict.fromkeys(["scatter-add", "scatter-mul", "scatter-min", "scatter-max"], lambda eqn: _size(eqn.invars[2])),
    "reduce": lambda eqn: _size(eqn.invars[0]),
}


def _bodies(eqn: JaxprEqn) -> Iterator[Jaxpr]:
    for parameter in eqn.params.values():
        for each in parameter if isinstance(parameter, tuple) else (parameter,):
            while not isinstance(each, Jaxpr) and hasattr(each, "jaxpr"):
                each = each.jaxpr
            yield from [each] * isinstance(each, Jaxpr)


def _flops(eqn: JaxprEqn) -> int:
    name = eqn.primitive.name
    if name in _FREE:
        return 0
    if name in _COUNTS:
        return _COUNTS[name](eqn)
    if inner := [*map(flops_in, _bodies(eqn))]:
        return max(inner) if name == "cond" else sum(inner) * int(eqn.params["length"] if name == "scan" else 1)
    return max(map(_size, [*eqn.invars, *eqn.outvars]), default=0)


def flops_in(jaxpr: Jaxpr) -> int:
    """Two for a multiply-add, and one for each element of any other op. A loop of unknown length counts once."""
    needed, total = {id(variable) for variable in jaxpr.outvars}, 0
    for eqn in reversed(jaxpr.eqns):
        if not needed.isdisjoint(map(id, eqn.outvars)):
            needed.update(map(id, eqn.invars))
            total += _flops(eqn)
    return total
