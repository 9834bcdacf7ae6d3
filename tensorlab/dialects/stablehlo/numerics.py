"""The element-wise ops that NumPy computes exactly, with XLA's answers where the two disagree."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlab.dialects.stablehlo.dialect import bit_width, kind_of
from tensorlab.ir import Machine, Op, Type, UnsupportedError
from tensorlab.ir.declaration import Meaning


def spare_bits(type: Type) -> int:
    """How many more bits an integer is stored in than it has: four for an i4."""
    return 8 * type.dtype.itemsize - bit_width(type) if kind_of(type) in "iu" else 0


def wrapped(value: Any, type: Type) -> Any:
    """A NumPy or JAX result, brought back into the range of a 2-bit or 4-bit type."""
    spare = spare_bits(type)
    return (value << spare) >> spare if spare else value


def require_whole_bytes(type: Type) -> None:
    """For the ops that would see the bits which pad a narrow element."""
    if bit_width(type) % 8:
        raise UnsupportedError(f"cannot yet work on the bits of {type.scalar}, which is narrower than a byte.")


def elementwise(function: Callable[..., Any]) -> Meaning:
    """The meaning of an op that applies a NumPy function."""

    def run(machine: Machine, op: Op, *operands: Any) -> Any:
        type = op.results[0].type
        return wrapped(np.asarray(function(*map(np.asarray, operands)), type.dtype), type)

    return run


def on_bits(meaning: Meaning) -> Meaning:
    """The meaning of an op whose result depends on the width of its elements."""

    def run(machine: Machine, op: Op, *operands: Any) -> Any:
        require_whole_bytes(op.results[0].type)
        return meaning(machine, op, *operands)

    return run


def divide(x: Any, y: Any) -> Any:
    """Integers round towards zero, and dividing one by zero sets every bit."""
    if x.dtype.kind not in "iu":
        return x / y
    return np.where(y == 0, ~np.zeros_like(x), (x - np.fmod(x, y)) // y)


def remainder(x: Any, y: Any) -> Any:
    return np.where(y == 0, x, np.fmod(x, y)) if x.dtype.kind in "iu" else np.fmod(x, y)


def maximum(x: Any, y: Any) -> Any:
    """Of the two zeros, -0.0 is the smaller."""
    return np.where(x == y, np.where(np.signbit(x.real), y, x), np.maximum(x, y))


def minimum(x: Any, y: Any) -> Any:
    return np.where(x == y, np.where(np.signbit(x.real), x, y), np.minimum(x, y))


def clamp(low: Any, x: Any, high: Any) -> Any:
    return minimum(maximum(x, low), high)


def sign(x: Any) -> Any:
    """A zero keeps its sign."""
    return np.where(x == 0, x, np.sign(x))


def round_away_from_zero(x: Any) -> Any:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def make_complex(real: Any, imag: Any) -> Any:
    """Not `real + 1j * imag`, which turns an infinite part into NaN."""
    return np.stack([real, imag], axis=-1).view(f"c{2 * real.itemsize}")[..., 0]


def _unsigned(x: Any) -> Any:
    return x.view(f"u{x.itemsize}")


def shift_right_logical(x: Any, amount: Any) -> Any:
    return np.right_shift(_unsigned(x), _unsigned(amount)).view(x.dtype)


def shift_right_arithmetic(x: Any, amount: Any) -> Any:
    signed = f"i{x.itemsize}"
    return np.right_shift(x.view(signed), amount.view(signed)).view(x.dtype)


def count_ones(x: Any) -> Any:
    return np.bitwise_count(_unsigned(x))


COMPARISONS = {
    "EQ": "equal",
    "NE": "not_equal",
    "GE": "greater_equal",
    "GT": "greater",
    "LE": "less_equal",
    "LT": "less",
}


def _total_order_key(x: Any) -> Any:
    """Integers ordered as IEEE 754 orders these NumPy or JAX floats: -NaN, -inf, -0.0, 0.0, inf, NaN."""
    bits = x.view(f"i{x.dtype.itemsize}")
    return bits ^ ((bits >> (8 * x.dtype.itemsize - 1)) & np.iinfo(bits.dtype).max)


def compare(machine: Machine, op: Op, *operands: Any) -> Any:
    """This also serves JAX, where `jax.numpy` can order complex numbers and `lax` cannot."""
    if op["compare_type"] == "TOTALORDER":
        require_whole_bytes(op["lhs"].type)
        operands = tuple(map(_total_order_key, operands))
    return getattr(machine.xp, COMPARISONS[op["comparison_direction"]])(*operands)


def integer_range(type: Type) -> tuple[int, int]:
    count = 1 << bit_width(type)
    return (0, count - 1) if kind_of(type) == "u" else (-count // 2, count // 2 - 1)


def convert(machine: Machine, op: Op, x: Any) -> Any:
    """A float saturates on its way to an integer, and NaN gives 0. An imaginary part is dropped."""
    source, target, x = op["operand"].type, op.result.type, np.asarray(x)
    if kind_of(source) == "c" and kind_of(target) != "c":
        x = x.real
    elif kind_of(source) == "f":
        x = x.astype(np.float64)  # Exact, and not every pair of small floats has a cast.
    if kind_of(source) in "fc" and kind_of(target) in "iu":
        low, high = integer_range(target)
        inside = np.where((x > low) & (x < high), x, 0).astype(target.dtype)
        return np.select([x <= low, x >= high], [target.dtype.type(low), target.dtype.type(high)], inside)
    return wrapped(x.astype(target.dtype), target)


def bitcast_convert(machine: Machine, op: Op, x: Any) -> Any:
    require_whole_bytes(op["operand"].type)
    require_whole_bytes(op.result.type)
    return np.ravel(x).view(op.result.type.dtype).reshape(op["result"].type.shape)
