"""Computing with signless integers of any width up to 64, on NumPy and on JAX."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from tensorlab.ir import IndexType, IntegerType, Type
from tensorlab.ir.machine import Array


class Integers:
    """The two readings of a stored integer, as signed and as unsigned, and how a result is stored again.

    A reading has as many bits as the storage, so `i1`, which is stored as a boolean, reads as 8 bits.
    """

    def __init__(self, type: IntegerType | IndexType) -> None:
        self.width, self.dtype = type.width, type.dtype
        self.bits = 8 * self.dtype.itemsize
        self.spare = self.bits - self.width
        """The bits of the storage that only repeat the sign. Without any, its own arithmetic wraps rightly."""
        self.signed_dtype, self.unsigned_dtype = np.dtype(f"int{self.bits}"), np.dtype(f"uint{self.bits}")
        self.mask = self.unsigned_dtype.type((1 << self.width) - 1)
        self.lowest = self.signed_dtype.type(-((1 << self.width) >> 1))

    def signed(self, stored: Array) -> Array:
        return -stored.astype(self.signed_dtype) if self.width == 1 else stored

    def unsigned(self, stored: Array) -> Array:
        number = stored.astype(self.unsigned_dtype)
        return number & self.mask if self.spare else number

    def wrap(self, number: Array) -> Array:
        """The low bits of an integer of any dtype, as they are stored."""
        if self.width == 1:
            return (number & 1).astype(self.dtype)
        if number.dtype != self.dtype:
            number = number.astype(self.dtype)
        return (number << self.spare) >> self.spare if self.spare else number

    def unsigned_high(self, a: Array, b: Array) -> Array:
        """The high half of the double-width product. No dtype holds 128 bits, so it is long multiplication."""
        half = self.bits // 2
        low_half = self.unsigned_dtype.type((1 << half) - 1)
        x, y = self.unsigned(a) << self.spare, self.unsigned(b)
        x0, x1, y0, y1 = x & low_half, x >> half, y & low_half, y >> half
        middle = x1 * y0 + (x0 * y0 >> half)
        return self.wrap(x1 * y1 + (middle >> half) + (x0 * y1 + (middle & low_half) >> half))

    def signed_high(self, a: Array, b: Array) -> Array:
        """Read as unsigned, a negative factor is 2**width too large, which adds the other factor to the high half."""
        x, y = self.signed(a), self.signed(b)
        return self.wrap(self.signed(self.unsigned_high(a, b)) - (x < 0) * y - (y < 0) * x)


@lru_cache(maxsize=1024)
def integers(type: Type) -> Integers:
    """For an integer or index type, or a tensor of them."""
    scalar = type.scalar
    assert isinstance(scalar, IntegerType | IndexType)
    return Integers(scalar)


def choose(xp: Any, condition: Array, if_true: Array, if_false: Array) -> Array:
    """`xp.where`, but quick for one known condition, which it also keeps out of a JAX trace."""
    if type(condition) is np.bool_:
        return if_true if condition else if_false
    return xp.where(condition, if_true, if_false)
