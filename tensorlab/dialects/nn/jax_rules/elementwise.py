"""The rules for element-wise ops."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects._scalars.row import SCALAR
from tensorlab.dialects.nn import nn
from tensorlab.dialects.nn.elementwise import BINARY, COMPARISONS, PREDICATES, UNARY
from tensorlab.dialects.nn.jax_rules.registry import is_float, rule, scalar, stretched, widened
from tensorlab.ir import Op
from tensorlab.ir.machine import Array

_MAX_MULTIPLIED = 8
"""A whole exponent up to this is done by multiplying, which is quicker and loses no accuracy to speak of."""


def _power(a: Array, b: Array) -> Array:
    if is_float(a):
        if isinstance(b, np.ndarray) and not b.ndim and 0 <= b <= _MAX_MULTIPLIED and b % 1 == 0:
            return lax.integer_pow(widened(a), int(b)).astype(a.dtype)
        return jnp.power(widened(a), widened(b)).astype(a.dtype)
    # By squaring. Only 1 and -1 have negative powers that do not truncate to 0.
    result, square = jnp.ones_like(a), a
    for bit in range(int(b).bit_length() + 1 if isinstance(b, np.ndarray) else 8 * b.dtype.itemsize):
        is_set = (b >> min(bit, 8 * b.dtype.itemsize - 1)) & 1 == 1
        result, square = jnp.where(is_set, result * square, result), square * square
    return jnp.where((b < 0) & (jnp.abs(a) != 1), 0, result)


# The other ops have the names of their functions in `jax.numpy`, or else in `lax`.
_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "recip": jnp.reciprocal,
    "is_nan": jnp.isnan,
    "is_inf": jnp.isinf,
    "rem": jnp.remainder,
    "pow": _power,
    "not": jnp.logical_not,
    "and": jnp.logical_and,
    "or": jnp.logical_or,
    "bit_not": jnp.bitwise_not,
    "bit_and": jnp.bitwise_and,
    "bit_or": jnp.bitwise_or,
    "bit_xor": jnp.bitwise_xor,
    "shl": jnp.left_shift,
    "shr": jnp.right_shift,
}


def _apply(function: Callable[..., Array], op: Op, first: Array, *rest: Array | None) -> Array:
    def operand(x: Array | None) -> Array:
        return scalar(op, "scalar", first) if x is None else stretched(x, op["y"].type.shape) if is_float(x) else x

    return function(*map(operand, (first, *rest)))


def _function(name: str) -> Callable[..., Array]:
    """A function of the table that JAX lacks has a meaning of its own."""
    if found := _FUNCTIONS.get(name) or getattr(jnp, name, None) or getattr(lax, name, None):
        return found
    meaning = SCALAR[nn.ops[name]].meaning
    assert meaning
    return partial(meaning, jnp)


for _name in [*(name for name, _, _ in UNARY + BINARY + COMPARISONS), *dict(PREDICATES)]:
    rule(_name)(partial(_apply, _function(_name)))
rule("where")(partial(_apply, lambda x, mask, value: jnp.where(mask, value, x)))


@rule("clamp")
def _clamp(op: Op, x: Array) -> Array:
    """By selection, so that the derivative at a bound is 1, where `jnp.clip` has a half."""
    low, high = scalar(op, "min", x), scalar(op, "max", x)
    raised = jnp.where(x < low, low, x)
    return jnp.where(raised > high, high, raised)


@rule("cast")
def _cast(op: Op, x: Array) -> Array:
    return x.astype(op["y"].type.dtype)
