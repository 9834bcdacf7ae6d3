"""What the elementary functions share: the formats of floats, polynomials, and constants in several parts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from tensorlab.backends.native.writer import Function, Register


class Format(NamedTuple):
    integer: str
    fraction_bits: int
    bias: int


FORMATS = {"float": Format("i32", 23, 127), "double": Format("i64", 52, 1023)}


class Attempt(NamedTuple):
    result: Register
    is_right: Register
    """In the other lanes the result may be anything."""


def terms(x: Register, single: int, double: int) -> int:
    """Each series has as many terms as leave out less than half a unit in the last place."""
    return single if x.element == "float" else double


def polynomial(f: Function, x: Register, coefficients: Sequence[float]) -> Register:
    total = f.intrinsic("fmuladd", x, coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        total = f.intrinsic("fmuladd", total, x, coefficient)
    return total


def nearest_integer(f: Function, x: Register, scale: float) -> tuple[Register, Register]:
    """To `x * scale`, as a float and as an integer."""
    format = FORMATS[x.element]
    shift = 1.5 * 2**format.fraction_bits  # Adding it rounds to an integer, which lands in the lowest bits.
    shifted = f.intrinsic("fmuladd", x, scale, shift)
    bits = [f.cast("bitcast", y, format.integer) for y in f.alike(shifted, shift)]
    return f.binary("fsub", shifted, shift), f.binary("sub", *bits)


def power_of_two(f: Function, exponent: Register, element: str) -> Register:
    format = FORMATS[element]
    return f.cast("bitcast", f.binary("shl", f.binary("add", exponent, format.bias), format.fraction_bits), element)


def is_within(f: Function, x: Register, limit: float) -> Register:
    return f.compare("ole", f.intrinsic("fabs", x), limit)


def in_parts(number: Fraction, *widths: int) -> list[float]:
    """Floats that add up to it. All but the last have so few bits that their products with an integer are exact."""
    parts = []
    for bits in widths:
        unit = Fraction(2) ** (math.frexp(number)[1] - bits)
        parts.append(float(round(number / unit) * unit))
        number -= Fraction(parts[-1])
    return [*parts, float(number)]
