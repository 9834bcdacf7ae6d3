"""Converting to a narrow float with a single rounding, on NumPy and on JAX.

Conversions to a float of 16 bits or fewer go by way of `f32`, and the first rounding may land exactly between two
results. So the operand is first rounded to odd: its low bits go, and the last bit that stays is set if any of them
was. What is left fits in an `f32`, and is on the same side of every halfway point.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlab.dialects._integers import choose
from tensorlab.ir.machine import Array
from tensorlab.ir.numbers import bits_of

KEPT_BITS = 13
"""Of significance: two more than an `f16` has."""


def _to_odd(bits: Array, dropped: int) -> Array:
    low = bits.dtype.type((1 << dropped) - 1)
    return (bits | (bits & low) + low) & ~low


def rounds_twice(source: np.dtype[Any], target: np.dtype[Any]) -> bool:
    """For a target that is a float."""
    return target.itemsize < 4 and (source == np.float64 or (source.kind in "iu" and source.itemsize >= 4))


def to_float(xp: Any, x: Array, dtype: np.dtype[Any]) -> Array:
    """The floats nearest to these integers or floats."""
    if not rounds_twice(x.dtype, dtype):
        return x.astype(dtype)
    if x.dtype.kind == "f":
        return _to_odd(bits_of(x), 53 - KEPT_BITS).view(x.dtype).astype(dtype)
    size, step = abs(x.astype(np.float32)), 24 - KEPT_BITS
    for dropped in range(step, 8 * x.dtype.itemsize - KEPT_BITS, step):
        x = choose(xp, size >= 2.0 ** (dropped + KEPT_BITS), _to_odd(x, dropped), x)
    return x.astype(dtype)
