"""The `math` ops that `jax.numpy` lacks, or has only in a less accurate form, or that XLA would rewrite."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from math import log
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_derivatives import SymbolicZero

from tensorlab.dialects._elementwise import float_meaning
from tensorlab.dialects._integers import integers
from tensorlab.dialects._scalars.row import Formula
from tensorlab.dialects._scalars.table import power
from tensorlab.dialects._xla import divide, opaque, varying
from tensorlab.dialects.math.dialect import math
from tensorlab.dialects.math.floats import FROM_TABLE, integer_power, widened
from tensorlab.ir import Machine, Op
from tensorlab.ir.machine import Array


@cache
def _powers(base: int, dtype: np.dtype[Any]) -> np.ndarray:
    """`base ** n` for `n` from `-most` to `most`, which are all normal numbers."""
    most = int(-np.finfo(dtype).minexp / log(base, 2))
    return np.array([float(Fraction(base) ** n) for n in range(-most, most + 1)], dtype)


def _logarithm(base: int, xp: Any, x: Array) -> Array:
    """JAX's own, `log(x) / log(base)`, is not exact at whole powers. So the nearest of them is divided out first."""
    powers = _powers(base, x.dtype)
    most = len(powers) // 2
    n = jnp.clip(jnp.rint(jnp.log(lax.stop_gradient(x)) / log(base)), -most, most)
    nearest = jnp.take(powers, n.astype(np.int32) + most, mode="clip")
    return n + jnp.log(divide(x, nearest)) / log(base)


def _cube_root(xp: Any, x: Array) -> Array:
    """XLA may raise to the power of a rounded third, which misses whole roots. A step of Newton's method finds them."""
    root = lax.cbrt(x)
    step = divide(root - divide(x, root * root), jnp.full_like(root, 3))
    return root - lax.stop_gradient(jnp.where(jnp.isfinite(step), step, 0))


def _with_slopes(raised: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    """`x ** 0` is flat even where `x ** -1` is infinite, and so is `0 ** y` although `log(0)` is."""
    function = jax.custom_jvp(raised)

    def derivative(primals: Any, tangents: Any) -> tuple[Any, Any]:
        (x, y), (dx, dy) = primals, tangents
        result, terms = function(x, y), []
        if not isinstance(dx, SymbolicZero):
            terms.append(dx * (y.astype(x.dtype) * function(x, jnp.where(y == 0, y, y - 1))))
        if not isinstance(dy, SymbolicZero) and y.dtype == x.dtype:
            base = jnp.where(x == 0, 1, x)
            terms.append(dy * (function(base, y) * jnp.log(base)))
        return result, sum(terms, jnp.zeros_like(result))

    function.defjvp(derivative, symbolic_zeros=True)
    return function


_power, _integer_power = _with_slopes(partial(power, jnp)), _with_slopes(partial(integer_power, jnp))

_FUNCTIONS: dict[str, Formula] = {
    "absf": lambda xp, x: lax.abs(x),  # XLA takes `abs(x) >= 0` to hold even for NaN.
    "cbrt": _cube_root,
    "exp": lambda xp, x: lax.exp(x),
    "exp2": lambda xp, x: xp.power(x.dtype.type(2), x),  # JAX's own is not exact at whole numbers.
    "fma": lambda xp, a, b, c: varying(a, c) * b + c,  # XLA fuses the two where the processor can, unless it folds one.
    "log2": partial(_logarithm, 2),
    "log10": partial(_logarithm, 10),
    "powf": lambda xp, x, y: _power(x, y),
    "rsqrt": lambda xp, x: 1 / opaque(lax.sqrt(x)),  # JAX's own is not exact at squares.
    "sqrt": lambda xp, x: lax.sqrt(x),
}


def _as_written(function: Formula) -> Formula:
    return lambda xp, *operands: opaque(widened(function)(xp, *operands))


def _from_lax(name: str) -> Formula:
    return lambda xp, *operands: getattr(lax, name)(*operands)


_FUNCTIONS |= {name: _from_lax(row.name) for name, row in FROM_TABLE.items() if not (row.numpy or row.meaning)}
for name, function in _FUNCTIONS.items():
    math.jax(name)(float_meaning(_as_written(function)))


@math.jax("fpowi")
def _fpowi(machine: Machine, op: Op, base: Array, exponent: Array) -> Array:
    exponent = integers(op.operands[1].type).signed(exponent)
    # One less than the exponent must fit too.
    return opaque(_integer_power(base, exponent.astype(np.promote_types(exponent.dtype, np.int32))))
