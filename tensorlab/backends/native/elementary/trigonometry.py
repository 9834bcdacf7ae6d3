"""The circular functions and their inverses."""

from __future__ import annotations

import math
from fractions import Fraction

from tensorlab.backends.native.elementary.series import (
    FORMATS,
    Attempt,
    in_parts,
    is_within,
    nearest_integer,
    polynomial,
    terms,
)
from tensorlab.backends.native.writer import Function, Register

_RIGHT_ANGLE = Fraction("1.57079632679489661923132169163975144209858469968755291")
_MAX_ANGLE = 2.0**20
"""Up to here, the number of right angles has 20 bits, so its product with 33 more is exact."""


def _quadrant(f: Function, x: Register) -> tuple[Register, Register, Register]:
    """The nearest number of right angles, and the sine and the cosine of the rest, which is found in doubles."""
    rest = f.cast("fpext", x, "double")
    n, integer = nearest_integer(f, rest, 2 / math.pi)
    for part in in_parts(_RIGHT_ANGLE, *[33] * terms(x, 1, 3)):
        rest = f.intrinsic("fmuladd", n, -part, rest)
    r = f.cast("fptrunc", rest, x.element)
    square, count = f.binary("fmul", r, r), terms(x, 5, 9)
    odd, even = ([(-1) ** k / math.factorial(2 * k + first) for k in range(count)] for first in (1, 0))
    sine = f.intrinsic("fmuladd", f.binary("fmul", r, square), polynomial(f, square, odd[1:]), r)
    sine = f.select(f.compare("oeq", x, 0), x, sine)  # Zero keeps its sign.
    return f.resize(integer, FORMATS[x.element].integer), sine, polynomial(f, square, even)


def _has_bit(f: Function, n: Register, bit: int) -> Register:
    return f.compare("ne", f.binary("and", n, bit), 0)


def sin(f: Function, x: Register, ahead: int = 0) -> Attempt:
    """`ahead` counts right angles that are added to x."""
    n, sine, cosine = _quadrant(f, x)
    n = f.binary("add", n, ahead)
    size = f.select(_has_bit(f, n, 1), cosine, sine)
    return Attempt(f.select(_has_bit(f, n, 2), f.negated(size), size), is_within(f, x, _MAX_ANGLE))


def cos(f: Function, x: Register) -> Attempt:
    return sin(f, x, ahead=1)


def tan(f: Function, x: Register) -> Attempt:
    n, sine, cosine = _quadrant(f, x)
    is_odd = _has_bit(f, n, 1)
    result = f.binary("fdiv", f.select(is_odd, f.negated(cosine), sine), f.select(is_odd, sine, cosine))
    return Attempt(result, is_within(f, x, _MAX_ANGLE))


def atan2(f: Function, y: Register, x: Register) -> Attempt:
    """A series finds the angle from the nearest multiple of 45 degrees. Reflections then give the octant."""
    height, width = f.intrinsic("fabs", y), f.intrinsic("fabs", x)
    is_steep = f.compare("ogt", height, width)
    short, long = f.select(is_steep, width, height), f.select(is_steep, height, width)
    is_diagonal = f.compare("ogt", short, f.binary("fmul", long, math.sqrt(2) - 1))
    total = f.binary("fadd", short, long)
    rise, run = f.select(is_diagonal, f.binary("fsub", short, long), short), f.select(is_diagonal, total, long)
    t = f.binary("fdiv", rise, run)
    square = f.binary("fmul", t, t)
    series = polynomial(f, square, [(-1) ** k / (2 * k + 1) for k in range(1, terms(x, 9, 20))])
    angle = f.intrinsic("fmuladd", f.binary("fmul", t, square), series, t)
    angle = f.select(is_diagonal, f.binary("fadd", angle, math.pi / 4), angle)
    angle = f.select(is_steep, f.binary("fsub", math.pi / 2, angle), angle)
    angle = f.select(f.compare("olt", x, 0), f.binary("fsub", math.pi, angle), angle)
    is_right = f.binary("and", f.compare("ogt", total, 0), f.compare("olt", total, math.inf))
    return Attempt(f.intrinsic("copysign", angle, y), is_right)


def atan(f: Function, x: Register) -> Attempt:
    return atan2(f, *f.alike(x, 1))


def _other_side(f: Function, x: Register) -> Register:
    """Of a right triangle whose hypotenuse is 1."""
    return f.intrinsic("sqrt", f.binary("fmul", f.binary("fsub", 1, x), f.binary("fadd", 1, x)))


def asin(f: Function, x: Register) -> Attempt:
    return atan2(f, x, _other_side(f, x))


def acos(f: Function, x: Register) -> Attempt:
    return atan2(f, _other_side(f, x), x)
