"""Arithmetic, comparisons and activations."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import special

from tensorlab.frontends.networks.layers import relu, sigmoid, softplus
from tensorlab.frontends.networks.staged import Staged, binary, clamp, maximum, minimum, promoted, where
from tensorlab.frontends.torch.ops.table import EVAL, ROWS, Result, op, ops
from tensorlab.ir import UnsupportedError

_HALF = np.finfo(np.float16)
_IN_NN = "exp log log1p erf sqrt rsqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
_IN_JAX: dict[str, Callable[..., Any]] = {
    "expm1": jnp.expm1,
    "erfc": special.erfc,
    "erfinv": special.erfinv,
    "lgamma": special.gammaln,
    "digamma": lambda x: jnp.where(x == 0, -1 / x, special.digamma(x)),
    "i0": special.i0,
    "nextafter": jnp.nextafter,
    "hypot": jnp.hypot,
    "fmod": jnp.fmod,
    "gcd": jnp.gcd,
    "copysign": jnp.copysign,
    "fmax": jnp.fmax,
    "fmin": jnp.fmin,
}
_TO_ANOTHER_DTYPE: dict[str, Callable[..., Any]] = {
    "signbit": jnp.signbit,
    "isfinite": jnp.isfinite,
    "real": jnp.real,
    "imag": jnp.imag,
    "angle": jnp.angle,
    "complex": lambda *parts: lax.complex(*jnp.broadcast_arrays(*parts)),
    "_conj conj_physical _conj_physical": jnp.conj,
    "view_as_real": lambda x: jnp.stack([x.real, x.imag], -1),
    "view_as_complex": lambda x: lax.complex(x[..., 0], x[..., 1]),
}


def _unary(name: str, x: Staged) -> Staged:
    return x.apply(name) if x.is_native else x.traced(getattr(jnp, name, None) or getattr(lax, name))


def _in_jax(function: Callable[..., Any], *operands: Any) -> Staged:
    first, *rest = promoted(*operands)
    return first.traced(function, *rest)


def _on_floats(name: str, x: Staged) -> Staged:
    return x.apply(name) if x.is_float else x


ops({name: partial(_unary, name) for name in _IN_NN.split()}, promotes=True)
ops({name: partial(_on_floats, name) for name in ("floor", "ceil", "trunc", "round")})
ops({names: partial(_in_jax, function) for names, function in _IN_JAX.items()}, promotes=True)
ops({name: partial(_in_jax, function) for name, function in _TO_ANOTHER_DTYPE.items()})
ops(
    {
        "add": lambda a, b, alpha=1: a + _times(b, alpha),
        "sub": lambda a, b, alpha=1: a - _times(b, alpha),
        "rsub": lambda a, b, alpha=1: b - _times(a, alpha),
        "mul": lambda a, b: _wide_enough(a, b) * b,
        "true_divide": lambda a, b: a / b,
        "remainder": lambda a, b: a % b,
        "pow": lambda a, b: a**b,
        "square": lambda x: x**2,
        "atan2": partial(binary, "atan2"),
        "neg": lambda x: -x,
        "reciprocal": lambda x: x.recip() if x.is_native else 1 / x,
        "log2": lambda x: x.log() / math.log(2),
        "log10": lambda x: x.log() / math.log(10),
        "exp2": lambda x: 2**x,
        "sign": lambda x: (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype),
        "round.decimals": lambda x, decimals: (x * 10.0**decimals).round() / 10.0**decimals,
        "maximum max.other": lambda a, b: maximum(a, b),
        "minimum min.other": lambda a, b: minimum(a, b),
        "clamp clip hardtanh": clamp,
        "clamp_min": lambda x, low: clamp(x, low, None),
        "clamp_max": lambda x, high: clamp(x, None, high),
        "bitwise_and __and__ __iand__": partial(binary, "bit_and"),
        "bitwise_or __or__ __ior__": partial(binary, "bit_or"),
        "bitwise_xor __xor__ __ixor__": partial(binary, "bit_xor"),
        "bitwise_left_shift __lshift__": partial(binary, "shl"),
        "bitwise_right_shift __rshift__": partial(binary, "shr"),
        "logical_and": lambda a, b: a & b,
        "logical_or": lambda a, b: a | b,
        "logical_xor": lambda a, b: a ^ b,
        "bitwise_not logical_not": lambda x: ~x,
        "sigmoid": sigmoid,
        "relu": relu,
        "relu6": lambda x: clamp(x, 0, 6),
        "silu": lambda x: x.silu(),
        "gelu": lambda x, approximate: x.gelu(approximate == "tanh"),
        "leaky_relu": lambda x, slope: x.leaky_relu(slope),
        "elu": lambda x, alpha, scale, inner: x.elu(alpha) * scale if inner == 1 else NotImplemented,
        "celu": lambda x, alpha: x.elu(alpha, continuous=True),
        "softplus": lambda x, beta, limit: where(x * beta > limit, x, softplus(x * beta) / beta),
        "prelu": lambda x, alpha: x.prelu(alpha.reshape([-1])),
    },
    promotes=True,
)
ops(
    {
        "abs": lambda x: abs(x),
        "isnan": lambda x: x.is_nan() if x.is_float else x != x,
        "isinf": lambda x: x.is_inf() if x.is_float else x.traced(jnp.isinf),
        "where.default": lambda mask: NotImplemented,  # This overload is `nonzero`.
    }
)


def _times(x: Any, alpha: Any) -> Any:
    return x if alpha == 1 else x * alpha


def _wide_enough(x: Staged, factor: Any) -> Staged:
    """A number keeps its range beside `float16`, though the result has that dtype."""
    is_lost = isinstance(factor, int | float) and factor != 0 and not _HALF.tiny <= np.float64(abs(factor)) <= _HALF.max
    return x.widened() if is_lost and x.dtype == np.float16 else x


@op("div", promotes=True)
def _divide(a: Staged, b: Any, rounding: str | None = None) -> Staged:
    if rounding == "floor":
        return _in_jax(jnp.floor_divide, a, b) if a.is_float else (a - a % b) / b
    return _on_floats("trunc", a / b) if rounding else _wide_enough(a, b) / b


op("floor_divide", promotes=True)(lambda a, b: _divide(a, b, "floor"))


def _compare(function: Callable[[Any, Any], Staged], a: Staged, b: Any) -> Staged:
    """A tensor of rank 0 counts as a number, unless it is of a wider kind."""
    if isinstance(b, Staged) and a.is_float and b.is_float and bool(a.ndim) != bool(b.ndim):
        a, b = (each.astype((a if a.ndim else b).dtype) for each in (a, b))
    return function(a, b)


ops({name: partial(_compare, getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")})


@op("where")
def _where(condition: Staged, chosen: Any, other: Any, *, y: Result) -> Staged:
    return where(condition, y.cast(chosen), y.cast(other))


@op("masked_fill")
def _masked_fill(x: Staged, mask: Staged, value: Any, *, y: Result) -> Staged:
    return where(mask, y.cast(value), x)


@op("dropout feature_dropout alpha_dropout feature_alpha_dropout")
def dropout(x: Staged, p: float, is_training: bool | None) -> Staged:
    if p and is_training is not False:
        raise UnsupportedError(f"it drops elements at random, as in training. {EVAL}")
    return x


# PyTorch's decompositions end in these, which are ATen's ops without broadcasting or promotion.
_PRIMITIVES = f"{_IN_NN} add sub mul neg abs pow reciprocal floor eq ne lt le gt ge where maximum minimum expm1 erfc"
ROWS.update({f"prims.{name}": ROWS[name] for name in _PRIMITIVES.split()})
op("prims.div")(lambda a, b: a / b)
op("rrelu")(lambda x, low, high, is_training, _: dropout(x, 1, is_training).leaky_relu((low + high) / 2))
op("native_dropout")(lambda x, *rest: (dropout(x, *rest), x.graph.full(x.shape, True, np.bool_)))
