"""Computing an `nn` op at import, when all its operands are known."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

from tensorlab.dialects._jax_settings import reference_settings
from tensorlab.dialects.nn.dialect import by_slot
from tensorlab.dialects.nn.jax_rules.registry import DOMAIN, compute, scalar
from tensorlab.dialects.nn.layout import positions
from tensorlab.ir import Op, VerifyError
from tensorlab.ir.machine import Array


def _binary(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda op, a, b: function(a, scalar(op, "scalar", a) if b is None else b)


def _quotient(a: Array, b: Array) -> Array:
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


def _slice(op: Op, x: Array) -> Array:
    return x[np.ix_(*(np.array(picked, int) for picked in positions(op, x.shape)))]


_UNARY = {"abs": np.abs, "not": np.logical_not, "sqrt": np.sqrt, "floor": np.floor, "ceil": np.ceil}
_BINARY: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": _quotient,
    "rem": np.remainder,
    "and": np.logical_and,
    "or": np.logical_or,
    "eq": np.equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "lt": np.less,
    "le": np.less_equal,
}
# An op's own rule must first be compiled. These are the ops that shapes and masks are made of, in their hundreds.
_QUICK: dict[str, Callable[..., Array]] = {
    **{name: (lambda op, x, function=function: function(x)) for name, function in _UNARY.items()},
    **{name: _binary(function) for name, function in _BINARY.items()},
    "where": lambda op, x, mask, value: np.where(mask, scalar(op, "scalar", x) if value is None else value, x),
    "slice": _slice,
    "cat": lambda op, tensors: np.concatenate(tensors, op["dim"]),
    "select": lambda op, x, indices: np.take(x, indices, op["dim"]),
    "gather": lambda op, x, indices: np.take_along_axis(x, indices, op["dim"]),
    "gather_nd": lambda op, x, indices: x[tuple(np.moveaxis(indices, -1, 0))],
    "cumsum": lambda op, x: np.cumsum(x, op["dim"]),
}


def fold(op: Op, operands: list[Array]) -> list[Array]:
    """The op's results."""
    slots, quick = by_slot(op, operands), _QUICK.get(op.name.removeprefix("nn."))
    for is_fault, message, *numbers in DOMAIN[op.decl](op, *slots) if op.decl in DOMAIN else ():
        if is_fault:
            raise VerifyError(f"'{op.name}' {message.format(*numbers)}")
    results: Any
    if quick:
        with np.errstate(all="ignore"):
            results = quick(op, *slots)
    else:
        with reference_settings():
            results = compute(op, *map(jnp.asarray, operands))
    pairs = zip([results] if op.decl.has_one_result else results, op.results, strict=True)
    return [np.asarray(array).astype(value.type.dtype, copy=False) for array, value in pairs]


def compact(array: Array) -> Array:
    """The smallest array of the same rank that broadcasts to this one, bit for bit."""
    for axis in range(array.ndim if array.size else 0):
        first = array[(slice(None),) * axis + (slice(1),)]
        bits = f"V{array.itemsize}" if array.itemsize > 8 else f"u{array.itemsize}"
        if array.strides[axis] == 0 or (array.view(bits) == first.view(bits)).all():
            array = first
    return array
