"""Arithmetic, comparisons, logic and casts."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import jax.numpy as jnp
import ml_dtypes
import numpy as np

from tensorlab.frontends.networks.staged import Staged, clamp, maximum, minimum, where
from tensorlab.frontends.onnx.files import dtype_of
from tensorlab.frontends.onnx.table import OPS, Node, Row, row
from tensorlab.ir import UnsupportedError

_SAME_IN_NN = "Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Log Log1p Round Sin Sinh Sqrt Tan Tanh"
_OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Neg": operator.neg,
    "Abs": operator.abs,
    "Equal": operator.eq,
    "Less": operator.lt,
    "LessOrEqual": operator.le,
    "Greater": operator.gt,
    "GreaterOrEqual": operator.ge,
    "And BitwiseAnd": operator.and_,
    "Or BitwiseOr": operator.or_,
    "Xor BitwiseXor": operator.xor,
    "Not BitwiseNot": operator.invert,
    "Identity": lambda x: x,
    "Reciprocal": lambda x: x.apply("recip"),
    "IsNaN": lambda x: x.apply("is_nan") if x.is_native else x.traced(jnp.isnan),
    "Expm1": lambda x: x.traced(jnp.expm1),
    "Sign": lambda x: x.traced(jnp.sign),
    "Where": where,
    "Max": maximum,
    "Min": minimum,
    "Sum": lambda *terms: reduce(operator.add, terms),
    "Mean": lambda *terms: reduce(operator.add, terms) / len(terms),
}


def _as_row(function: Callable[..., Any]) -> Row:
    return lambda node, *inputs: function(*inputs)


def _function(node: Node, x: Staged) -> Staged:
    """Of these, integers have only `Erf` and the roundings."""
    real = x if x.is_float else x.astype(np.float64)
    return real.apply(node.op_type.lower()).astype(x.dtype)


OPS.update(dict.fromkeys(_SAME_IN_NN.split(), _function))
OPS.update({name: _as_row(function) for names, function in _OPERATORS.items() for name in names.split()})


@row("Div")
def _div(node: Node, a: Staged, b: Staged) -> Staged:
    is_reciprocal = a.is_known and a.is_float and a.shape == () and a.held == 1
    return b.apply("recip") if is_reciprocal else a / b


@row("Pow")
def _pow(node: Node, x: Staged, power: Staged) -> Staged:
    """The two may differ in dtype, and the result has that of x."""
    if x.is_float and (power.is_float or power.is_known):
        return (x**power if power.dtype.itemsize > x.dtype.itemsize < 4 else x ** power.astype(x.dtype)).astype(x.dtype)
    y = x.astype(np.float64) ** power if x.is_float or power.is_float else x ** power.astype(x.dtype)
    return y.astype(x.dtype)


@row("Mod")
def _mod(node: Node, a: Staged, b: Staged, fmod: int) -> Staged:
    return a.traced(jnp.fmod, b) if fmod else a % b


@row("BitShift")
def _shift(node: Node, x: Staged, bits: Staged, direction: str) -> Staged:
    """A shift by the width or more leaves only the sign."""
    width = 8 * x.dtype.itemsize
    is_valid = (bits >= 0) & (bits < width)
    bits = where(is_valid, bits, width - 1)
    if direction == "RIGHT" and x.dtype.kind == "i":
        return x >> bits
    return where(is_valid, x >> bits if direction == "RIGHT" else x << bits, 0)


@row("IsInf")
def _is_inf(node: Node, x: Staged, detect_negative: int, detect_positive: int) -> Staged:
    if detect_negative and detect_positive:
        return x.widened().apply("is_inf")
    return (x.widened() == (np.inf if detect_positive else -np.inf)) & bool(detect_positive or detect_negative)


@row("Clip")
def _clip(node: Node, x: Staged, min: Any = None, max: Any = None) -> Staged:
    return clamp(x, min, max)


@row("Cast")
def _cast(node: Node, x: Staged, to: int, saturate: int = 1) -> Staged:
    return _converted(x, dtype_of(to), saturate)


@row("CastLike")
def _cast_like(node: Node, x: Staged, like: Staged, saturate: int = 1) -> Staged:
    return _converted(x, like.dtype, saturate)


def _converted(x: Staged, dtype: np.dtype, saturate: int) -> Staged:
    if dtype.hasobject or "e8m0" in dtype.name:
        raise UnsupportedError(f"a cast to {'strings' if dtype.hasobject else dtype} is not supported.")
    if saturate and dtype.name.startswith("float8") and dtype != x.dtype:
        most = float(ml_dtypes.finfo(dtype).max)
        x = clamp(x.widened() if x.is_float else x.astype(np.float32), -most, most)
    return x.astype(dtype)
