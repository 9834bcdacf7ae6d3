"""JAX's element-wise primitives, on unknown numbers."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

from tensorlab.checking.proofs.jaxprs.steps import Function
from tensorlab.checking.proofs.symbolic import elementwise, mapped
from tensorlab.checking.proofs.terms import DType, apply
from tensorlab.dialects._scalars.table import BY_NAME, round_half_away
from tensorlab.dialects.stablehlo import numerics
from tensorlab.ir.machine import Array


def convert(x: Array, new_dtype: DType, **_: Any) -> Array:
    """A float saturates on its way to an integer, and NaN gives 0."""
    if new_dtype.kind not in "iu" or x.dtype.kind in "biu":
        return x != 0 if new_dtype.kind == "b" else x.astype(new_dtype)
    x, limits = x.astype(np.float64), np.iinfo(new_dtype)
    inside = np.where((x > limits.min) & (x < limits.max), x, 0).astype(new_dtype)
    low, high = new_dtype.type(limits.min), new_dtype.type(limits.max)
    return np.where(x <= limits.min, low, np.where(x >= limits.max, high, inside))


def select(which: Array, first: Array, *cases: Array) -> Array:
    for at, case in enumerate(cases, 1):
        first = np.where(which if which.dtype == bool else which == at, case, first)
    return first


def _integer_power(x: Array, y: int) -> Array:
    if y < 0:
        return 1 / _integer_power(x, -y)
    if y < 2:
        return x if y else np.ones_like(x)
    root = _integer_power(x * x, y // 2)
    return root * x if y % 2 else root


def _reduce_precision(x: Array, exponent_bits: int, mantissa_bits: int) -> Array:
    if exponent_bits >= (own := ml_dtypes.finfo(x.dtype)).nexp and mantissa_bits >= own.nmant:
        return x
    return _unknown_function(("reduce_precision", exponent_bits, mantissa_bits), x)


def _unknown_function(name: Hashable, x: Array) -> Array:
    return mapped(partial(apply, "call", dtype=x.dtype, name=name), x, dtype=x.dtype)


def _leading_zeros(x: Array) -> Array:
    bits = x.view(f"u{x.dtype.itemsize}")
    return sum((bits >> at == 0).astype(x.dtype) for at in range(8 * x.dtype.itemsize))


def _extreme(name: str, x: Array, y: Array) -> Array:
    return getattr(np, name)(x, y) if x.dtype == bool else elementwise(name, x, y)


# fmt: off
EXACT: dict[str, Function] = {
    "add": np.add, "add_any": np.add, "sub": np.subtract, "mul": np.multiply, "neg": np.negative, "abs": np.abs,
    "div": numerics.divide, "rem": numerics.remainder, "sign": numerics.sign, "square": np.square,
    "eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal,
    "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor, "not": np.invert,
    "is_finite": np.isfinite, "select_n": select, "shift_left": np.left_shift,
    "shift_right_logical": numerics.shift_right_logical, "shift_right_arithmetic": numerics.shift_right_arithmetic,
}
"""On known numbers NumPy gives what XLA does, and need not compile."""
# fmt: on
ELEMENTWISE: dict[str, Function] = EXACT | {
    "max": partial(_extreme, "maximum"),
    "min": partial(_extreme, "minimum"),
    "clamp": lambda low, x, high: _extreme("minimum", _extreme("maximum", x, low), high),
    "pow": lambda x, y: np.power(x, y.astype(x.dtype)),
    "clz": _leading_zeros,
    "population_count": lambda x: numerics.count_ones(x).astype(x.dtype),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
}
_WITH_PARAMETERS: dict[str, Function] = {
    "convert_element_type": convert,
    "bitcast_convert_type": lambda x, new_dtype: x.view(new_dtype),
    "integer_pow": _integer_power,
    "reduce_precision": _reduce_precision,
    "round": lambda x, rounding_method: np.rint(x) if rounding_method else round_half_away(np, x),
}
_ROWS = {name: row.numpy.__name__ if row.numpy else name for name, row in BY_NAME.items() if row.llvm or row.numpy}
"""The functions of floats that JAX names as the scalar table does, each with its name in a term."""


def function_of(name: str, params: dict[str, Any], is_strict: bool) -> Function | None:
    if is_strict and (name in ("rsqrt", "logistic") or (name == "integer_pow" and params["y"] not in (0, 1, 2))):
        return partial(_unknown_function, (name, *params.values()))  # XLA rounds these in ways of its own.
    if name in _WITH_PARAMETERS:
        return partial(_WITH_PARAMETERS[name], **params)
    if params.get("accuracy") or params.get("out_dtype"):
        return None
    return ELEMENTWISE.get(name) or (partial(elementwise, _ROWS[name]) if name in _ROWS else None)
