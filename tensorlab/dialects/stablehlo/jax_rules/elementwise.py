"""The element-wise ops on JAX."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from tensorlab.dialects._rounding import rounds_twice, to_float
from tensorlab.dialects._scalars.row import SCALAR
from tensorlab.dialects._xla import DROPS_NAN, is_for_import, opaque, with_slope_of
from tensorlab.dialects.stablehlo import numerics, stablehlo
from tensorlab.dialects.stablehlo.dialect import bit_width, kind_of
from tensorlab.ir import Machine, Op, Type, Values
from tensorlab.ir.declaration import Meaning
from tensorlab.ir.machine import Array


def _power(x: Array, y: Array) -> Array:
    """`lax.pow` takes no integers. For them, square and multiply."""
    if x.dtype.kind not in "iu":
        return lax.pow(x, y)

    def step(_: Array, state: Values) -> Values:
        product, square, bits = state
        return jnp.where(bits & 1, product * square, product), square * square, bits >> 1

    product, _, _ = lax.fori_loop(0, 8 * x.dtype.itemsize, step, (jnp.ones_like(x), x, y))
    return jnp.where((y < 0) & (jnp.abs(x) != 1), 0, product)


def _clamp(low: Array, x: Array, high: Array) -> Array:
    return lax.min(lax.max(x, low), high) if x.dtype.kind in "bc" else lax.clamp(low, x, high)


def keeping_nan(function: Callable[..., Array]) -> Callable[..., Array]:
    """For a maximum or a minimum, which might otherwise join a reduction in the library that drops NaN."""

    def guarded(*operands: Array) -> Array:
        return function(*operands) if is_for_import.get() else opaque(function(*operands))

    return guarded if DROPS_NAN else function


# The other ops have the functions in `lax` that their rows are named after.
_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "add": lambda x, y: lax.bitwise_or(x, y) if x.dtype == bool else lax.add(x, y),
    "and": lax.bitwise_and,
    "cbrt": lambda x, **options: x ** (1 / 3) if x.dtype.kind == "c" else lax.cbrt(x, **options),
    "clamp": keeping_nan(_clamp),
    "complex": lax.complex,
    "count_leading_zeros": lax.clz,
    "divide": lax.div,
    "fma": getattr(lax, "fma", None) or jax.jit(lambda a, b, c: a * b + c),  # Where JAX has none, XLA fuses these.
    "imag": jnp.imag,
    "is_finite": lax.is_finite,
    "log2": getattr(lax, "log2", None) or (lambda x, **_: jnp.log2(x)),
    "maximum": keeping_nan(lax.max),
    "minimum": keeping_nan(lax.min),
    "multiply": lambda x, y: lax.bitwise_and(x, y) if x.dtype == bool else lax.mul(x, y),
    "negate": lax.neg,
    "not": lax.bitwise_not,
    "or": lax.bitwise_or,
    "power": _power,
    "real": jnp.real,
    "remainder": lax.rem,
    "round_nearest_afz": partial(lax.round, rounding_method=lax.RoundingMethod.AWAY_FROM_ZERO),
    "round_nearest_even": partial(lax.round, rounding_method=lax.RoundingMethod.TO_NEAREST_EVEN),
    "sign": lax.sign,
    "subtract": lax.sub,
    "xor": lax.bitwise_xor,
}


def _accuracy(op: Op) -> dict[str, Any]:
    if "result_accuracy" not in op.attrs or "result_accuracy" not in op.decl.attrs:
        return {}
    wanted = op["result_accuracy"]
    if wanted["mode"] == "TOLERANCE":
        return {"accuracy": lax.Tolerance(wanted["atol"], wanted["rtol"], wanted["ulps"])}
    return {"accuracy": lax.AccuracyMode[wanted["mode"]]}


def elementwise(function: Callable[..., Array]) -> Meaning:
    """The meaning of an op that applies a JAX function."""

    def meaning(machine: Machine, op: Op, *operands: Array) -> Array:
        return numerics.wrapped(function(*operands, **_accuracy(op)), op.result.type)

    return meaning


for _name, _decl in stablehlo.ops.items():
    if _name in _FUNCTIONS or _decl in SCALAR:
        _function = _FUNCTIONS.get(_name) or getattr(lax, SCALAR[_decl].name)
        stablehlo.jax(_name)(numerics.for_any_width(_name, elementwise(_function)))


def converted(x: Array, type: Type) -> Array:
    """The array with the type's elements, as `stablehlo.convert` gives it."""
    if x.dtype.kind == "c" and kind_of(type) != "c":
        x = lax.real(x)
    if kind_of(type) == "f" and rounds_twice(x.dtype, type.dtype):
        return with_slope_of(lambda x: x.astype(type.dtype), partial(to_float, jnp, dtype=type.dtype))(x)
    result = x if x.dtype == type.dtype else lax.convert_element_type(x, type.dtype)
    if numerics.spare_bits(type) and x.dtype.kind not in "biu":
        return jnp.clip(result, *numerics.integer_range(type))
    return numerics.wrapped(result, type)


@stablehlo.jax("convert")
def _convert(machine: Machine, op: Op, x: Array) -> Array:
    return converted(x, op.result.type)


@stablehlo.jax("bitcast_convert")
def _bitcast_convert(machine: Machine, op: Op, x: Array) -> Array:
    source, target = op["operand"].type, op["result"].type
    if source.scalar is target.scalar:
        return x
    if bit_width(source) % 8 or bit_width(target) % 8:
        is_float = kind_of(source) == "f"
        bits = numerics.regrouped(jnp, lax.bitcast_convert_type(x, f"uint{bit_width(source)}") if is_float else x, op)
        if kind_of(target) == "f":
            return lax.bitcast_convert_type(bits.astype(f"uint{bit_width(target)}"), target.dtype)
        return numerics.wrapped(bits.astype(target.dtype), target)
    if kind_of(source) == "c":
        return jnp.ravel(x).view(target.dtype).reshape(target.shape)
    return lax.bitcast_convert_type(x, target.dtype)


@stablehlo.jax("reduce_precision")
def _reduce_precision(machine: Machine, op: Op, x: Array) -> Array:
    return lax.reduce_precision(x, op["exponent_bits"], op["mantissa_bits"])
