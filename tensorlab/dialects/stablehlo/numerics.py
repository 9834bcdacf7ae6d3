"""The element-wise ops that NumPy computes exactly, with XLA's answers where the two disagree."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tensorlab.dialects.stablehlo.dialect import bit_width, kind_of
from tensorlab.ir import Machine, Op, Type
from tensorlab.ir.buffers import frozen
from tensorlab.ir.declaration import Meaning
from tensorlab.ir.machine import Array


def spare_bits(type: Type) -> int:
    """How many more bits an integer is stored in than it has: four for an i4."""
    return 8 * type.dtype.itemsize - bit_width(type) if kind_of(type) in "iu" else 0


def wrapped(value: Array, type: Type) -> Array:
    """A NumPy or JAX result, brought back into the range of a 2-bit or 4-bit type."""
    spare = spare_bits(type)
    return (value << spare) >> spare if spare else value


def elementwise(function: Callable[..., Array]) -> Meaning:
    """The meaning of an op that applies a NumPy function."""

    def run(machine: Machine, op: Op, *operands: Array) -> Array:
        type = op.results[0].type
        return wrapped(function(*operands).astype(type.dtype, copy=False), type)

    return run


def _own_bits(value: Array, type: Type) -> Array:
    """A narrow integer without the copies of its sign that pad it."""
    return value & ((1 << bit_width(type)) - 1)


def _sign_extended(value: Array, type: Type) -> Array:
    return (value.astype(np.int8) << spare_bits(type) >> spare_bits(type)).astype(value.dtype)


_ON_NARROW_INTEGERS: dict[str, Callable[..., Array]] = {
    "popcnt": lambda run, type, x: run(_own_bits(x, type)),
    "count_leading_zeros": lambda run, type, x: run(_own_bits(x, type)) - spare_bits(type),
    "shift_right_logical": lambda run, type, x, amount: run(_own_bits(x, type), amount),
    "shift_right_arithmetic": lambda run, type, x, amount: run(_sign_extended(x, type), amount),
    "mulhi": lambda run, type, x, y: (x * y) >> bit_width(type),
}
"""The ops that would see the bits which pad a 2-bit or 4-bit integer, each in terms of the op on whole bytes."""


def for_any_width(name: str, meaning: Meaning) -> Meaning:
    """The meaning of the op with this name, given its meaning on whole bytes."""

    def run(machine: Machine, op: Op, *operands: Array) -> Array:
        if not spare_bits(type := op.result.type):
            return meaning(machine, op, *operands)
        return wrapped(_ON_NARROW_INTEGERS[name](partial(meaning, machine, op), type, *operands), type)

    return run if name in _ON_NARROW_INTEGERS else meaning


def divide(x: Array, y: Array) -> Array:
    """Integers round towards zero, and dividing one by zero sets every bit."""
    if x.dtype.kind not in "iu":
        return x / y
    return np.where(y == 0, ~np.zeros_like(x), (x - np.fmod(x, y)) // y)


def remainder(x: Array, y: Array) -> Array:
    return np.where(y == 0, x, np.fmod(x, y)) if x.dtype.kind in "iu" else np.fmod(x, y)


def maximum(x: Array, y: Array) -> Array:
    """Of the two zeros, -0.0 is the smaller."""
    return np.where(x == y, np.where(np.signbit(x.real), y, x), np.maximum(x, y))


def minimum(x: Array, y: Array) -> Array:
    return np.where(x == y, np.where(np.signbit(x.real), x, y), np.minimum(x, y))


def clamp(low: Array, x: Array, high: Array) -> Array:
    return minimum(maximum(x, low), high)


def sign(x: Array) -> Array:
    """A zero keeps its sign."""
    return np.where(x == 0, x, np.sign(x))


def make_complex(real: Array, imag: Array) -> Array:
    """Not `real + 1j * imag`, which turns an infinite part into NaN."""
    return np.stack([real, imag], axis=-1).view(f"c{2 * real.itemsize}")[..., 0]


def _unsigned(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def shift_right_logical(x: Array, amount: Array) -> Array:
    return np.right_shift(_unsigned(x), _unsigned(amount)).view(x.dtype)


def shift_right_arithmetic(x: Array, amount: Array) -> Array:
    signed = f"i{x.itemsize}"
    return np.right_shift(x.view(signed), amount.view(signed)).view(x.dtype)


def count_ones(x: Array) -> Array:
    return np.bitwise_count(_unsigned(x))


COMPARISONS = {
    "EQ": "equal",
    "NE": "not_equal",
    "GE": "greater_equal",
    "GT": "greater",
    "LE": "less_equal",
    "LT": "less",
}


def _total_order_key(x: Array) -> Array:
    """Integers ordered as IEEE 754 orders these NumPy or JAX floats: -NaN, -inf, -0.0, 0.0, inf, NaN."""
    bits = x.view(f"i{x.dtype.itemsize}")
    return bits ^ ((bits >> (8 * x.dtype.itemsize - 1)) & np.iinfo(bits.dtype).max)


def compare(machine: Machine, op: Op, *operands: Array) -> Array:
    """This also serves JAX, where `jax.numpy` can order complex numbers and `lax` cannot."""
    if op["compare_type"] == "TOTALORDER":
        if bit_width(op["lhs"].type) < 8:  # The sign of a narrower float is not the top bit of its byte.
            operands = tuple(x.astype(np.float32) for x in operands)
        operands = tuple(map(_total_order_key, operands))
    return getattr(machine.xp, COMPARISONS[op["comparison_direction"]])(*operands)


def integer_range(type: Type) -> tuple[int, int]:
    count = 1 << bit_width(type)
    return (0, count - 1) if kind_of(type) == "u" else (-count // 2, count // 2 - 1)


def convert(machine: Machine, op: Op, x: Array) -> Array:
    """A float saturates on its way to an integer, and NaN gives 0. An imaginary part is dropped."""
    source, target = op["operand"].type, op.result.type
    if kind_of(source) == "f" and target.dtype == np.float64:
        return frozen(x, np.float64)  # A check widens whole weights, which XLA then reads in place.
    if kind_of(source) == "c" and kind_of(target) != "c":
        x = x.real
    elif kind_of(source) == "f":
        x = x.astype(np.float64)  # Exact, and not every pair of small floats has a cast.
    if kind_of(source) in "fc" and kind_of(target) in "iu":
        low, high = integer_range(target)
        inside = np.where((x > low) & (x < high), x, 0).astype(target.dtype)
        return np.select([x <= low, x >= high], [target.dtype.type(low), target.dtype.type(high)], inside)
    return wrapped(x.astype(target.dtype), target)


def regrouped(xp: Any, bits: Array, op: Op) -> Array:
    """The bits of a `bitcast_convert`'s operand, as unsigned integers of its result's width. The lowest come first."""
    source, target = bit_width(op["operand"].type), bit_width(op.result.type)
    storage = np.dtype(f"u{-(-max(source, target) // 8)}")
    shifts, bits = np.arange(0, max(source, target), min(source, target), dtype=storage), bits.astype(storage)
    bits &= storage.type((1 << source) - 1)
    if source > target:
        bits = (bits[..., None] >> shifts) & storage.type((1 << target) - 1)
    elif source < target:
        bits = xp.sum(bits << shifts, axis=-1, dtype=storage)
    return bits.astype(f"u{op.result.type.dtype.itemsize}")


def bitcast_convert(machine: Machine, op: Op, x: Array) -> Array:
    target = op["result"].type
    if bit_width(op["operand"].type) % 8 or bit_width(target) % 8:
        return wrapped(np.asarray(regrouped(np, _unsigned(np.asarray(x)), op)).view(target.dtype), target)
    return np.ravel(x).view(target.dtype).reshape(target.shape)
