"""Turns what a caller passes into a value of an IR type, if that can be done without changing it."""

from __future__ import annotations

import reprlib
import sys
from typing import Any

import numpy as np

from tensorlab.backends.program import array_dims, dialect_of, holds_numbers
from tensorlab.ir import (
    ComplexType,
    FloatType,
    IntegerType,
    RunError,
    Shape,
    TupleType,
    Type,
    compatible_shapes,
    i1,
)
from tensorlab.ir.loading import if_imported
from tensorlab.ir.machine import Array
from tensorlab.ir.numbers import has_own_arithmetic
from tensorlab.ir.torch_tensors import as_numpy


def is_tracer(value: object) -> bool:
    """No value is one until JAX is loaded, and a run on the reference backend may never load it."""
    return is_of_jax(value) and isinstance(value, sys.modules["jax"].core.Tracer)


def is_of_jax(value: object) -> bool:
    """Whether it is an array of JAX's, traced or not."""
    return type(value) is not np.ndarray and (jax := if_imported("jax")) is not None and isinstance(value, jax.Array)


def overlap(a: Array, b: Array) -> bool:
    """Whether two NumPy arrays share an element. Two that own their memory do not."""
    return a is b and a.size > 0 if a.base is None and b.base is None else np.shares_memory(a, b)


def plain_layout(type: Type) -> tuple[np.dtype[Any], Shape | None] | None:
    """The dtype and the shape of the arrays that are surely values of this type as they are."""
    if not holds_numbers(type) or type.is_scalable or _is_odd(type.scalar.scalar):
        return None
    return type.dtype, array_dims(type)


def _is_odd(scalar: Type) -> bool:
    return isinstance(scalar, IntegerType) and scalar.width not in (1, 8, 16, 32, 64)


def convert(value: Array, type: Type) -> Array:
    """Raises `RunError` with the end of a sentence that starts `the argument has this type, but`."""
    if isinstance(type, TupleType):
        if not isinstance(value, tuple | list) or len(value) != len(type.items):
            raise RunError(f"got {reprlib.repr(value)}.")
        return tuple(map(convert, value, type.items))
    if isinstance(type.scalar, IntegerType | FloatType | ComplexType) and not holds_numbers(type):
        raise RunError(f"NumPy has no dtype for {type.scalar}.")
    if not holds_numbers(type):
        dialect = dialect_of(type)
        return dialect.from_python(value, type) if dialect and dialect.from_python else value
    if type.is_scalable:
        raise RunError("the length of a scalable vector depends on the processor, so it cannot run.")
    scalar = type.scalar.scalar  # The elements of a memref may be vectors.
    array = _as_array(value, rounds=isinstance(scalar, FloatType | ComplexType))
    if not compatible_shapes(array.shape, array_dims(type)):
        raise RunError(f"got {f'the shape {array.shape}' if array.shape else 'a scalar'}.")
    if is_tracer(array):
        return _cast_tracer(array, type.dtype)
    return array if array.dtype == type.dtype and not _is_odd(scalar) else cast(np.asarray(array), scalar)


def _as_array(value: Array, rounds: bool) -> Array:
    if (jax := if_imported("jax")) and isinstance(value, jax.Array):
        return jax.random.key_data(value) if jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key) else value
    if has_own_arithmetic(value):
        raise RunError(f"got a {type(value).__name__}, whose meaning would be lost. Pass a plain array.")
    try:
        array = np.asarray(as_numpy(value))
        if array.dtype == object and all(isinstance(item, int | float) for item in array.flat):
            return array.astype(float) if rounds else array  # Python's integers may be wider than any of NumPy's.
        if np.can_cast(array.dtype, np.complex128, "same_kind"):
            return array
    except (TypeError, ValueError, OverflowError):
        pass
    raise RunError(f"got {reprlib.repr(value)}, which is not a number or an array of numbers.")


def cast(array: Array, scalar: Type) -> Array:
    """Floats may be rounded. Nothing else may be lost."""
    if array.dtype.kind == "c" and not isinstance(scalar, ComplexType):
        _refuse_any(array, array.imag != 0, "is not real")
        array = array.real
    with np.errstate(all="ignore"):
        if isinstance(scalar, FloatType | ComplexType):
            result = array.astype(scalar.dtype)
            _refuse_any(array, np.isfinite(array) & ~np.isfinite(result), "is out of range")
            return result
        if array.dtype.kind not in "biu":
            array = array if array.dtype == object else array.astype(np.float64)
            _refuse_any(array, np.asarray(array % 1 != 0, bool), "is not an integer")
    width = scalar.width if isinstance(scalar, IntegerType) else 64
    low = 0 if scalar is i1 or scalar.dtype.kind == "u" else -(1 << width) // 2
    for extreme in (array.min(), array.max()) if array.size else ():
        if not low <= int(extreme) < low + (1 << width):
            raise RunError(f"got {extreme}, which is out of range.")
    return array.astype(scalar.dtype)


def _refuse_any(array: Array, wrong: Array, why: str) -> None:
    if wrong.any():
        raise RunError(f"got {np.asarray(array)[wrong][0]}, which {why}.")


def _cast_tracer(tracer: Array, dtype: np.dtype[Any]) -> Array:
    """A tracer's value is not known, so only the dtypes can show that a cast is harmless."""
    jax = sys.modules["jax"]
    if tracer.dtype == dtype:
        return tracer
    if jax.dtypes.canonicalize_dtype(dtype) != dtype:
        raise RunError(
            f"got a traced {tracer.dtype}. JAX's transformations narrow 64-bit arguments: "
            "call them under `with jax.enable_x64(True):`."
        )
    rounds = jax.dtypes.issubdtype(dtype, np.inexact) and tracer.dtype.kind != "c"
    if not (rounds or np.can_cast(tracer.dtype, dtype)):
        raise RunError(f"got a traced {tracer.dtype}, which may not fit.")
    return tracer.astype(dtype)
