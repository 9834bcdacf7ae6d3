"""exp, log and tanh as polynomials without branches, which vectorise where a call to the C library would not."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from tensorlab.backends.native.writer import Function, Register


class _Format(NamedTuple):
    """The series have as many terms as leave out less than half a unit in the last place."""

    integer: str
    fraction_bits: int
    bias: int
    exp_terms: int
    log_terms: int


_FORMATS = {"float": _Format("i32", 23, 127, 7, 4), "double": _Format("i64", 52, 1023, 13, 10)}

# ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
_LN2_HIGH, _LN2_LOW = 0.693359375, -2.121944400546905827679e-4


def _polynomial(f: Function, x: Register, coefficients: Sequence[float]) -> Register:
    total = f.intrinsic("fmuladd", x, coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        total = f.intrinsic("fmuladd", total, x, coefficient)
    return total


def _power_of_two(f: Function, exponent: Register, element: str) -> Register:
    format = _FORMATS[element]
    return f.cast("bitcast", f.binary("shl", f.binary("add", exponent, format.bias), format.fraction_bits), element)


def _reduce(f: Function, x: Register) -> tuple[Register, Register]:
    """The integer n and the small q for which exp(x) = 2**n * (1 + q)."""
    format = _FORMATS[x.element]
    shift = 1.5 * 2**format.fraction_bits  # Adding it rounds to an integer, which lands in the lowest bits.
    shifted = f.intrinsic("fmuladd", x, 1 / math.log(2), shift)
    n = f.binary("fsub", shifted, shift)
    r = f.intrinsic("fmuladd", n, -_LN2_LOW, f.intrinsic("fmuladd", n, -_LN2_HIGH, x))
    rest = _polynomial(f, r, [1 / math.factorial(k) for k in range(2, format.exp_terms + 1)])
    bits = [f.cast("bitcast", y, format.integer) for y in f.alike(shifted, shift)]
    return f.binary("sub", *bits), f.intrinsic("fmuladd", f.binary("fmul", r, r), rest, r)


def exp(f: Function, x: Register) -> Register:
    format = _FORMATS[x.element]
    limit = (format.bias + format.fraction_bits + 2) * math.log(2)
    x = f.select(f.compare("ogt", x, limit), limit, x)  # A NaN passes both tests.
    x = f.select(f.compare("olt", x, -limit), -limit, x)
    n, q = _reduce(f, x)
    half = f.binary("ashr", n, 1)  # 2**n may not be a float, but each half of it is.
    first, second = (_power_of_two(f, part, x.element) for part in (half, f.binary("sub", n, half)))
    return f.binary("fmul", f.intrinsic("fmuladd", q, first, first), second)


def tanh(f: Function, x: Register) -> Register:
    """e / (e + 2), where e = exp(2x) - 1 is found without cancellation. From 20 on, it rounds to 1."""
    size = f.intrinsic("fabs", x)
    n, q = _reduce(f, f.binary("fmul", f.select(f.compare("ogt", size, 20), 20, size), 2))
    scale = _power_of_two(f, n, x.element)
    e = f.intrinsic("fmuladd", q, scale, f.binary("fsub", scale, 1))
    return f.intrinsic("copysign", f.binary("fdiv", e, f.binary("fadd", e, 2)), x)


def log(f: Function, x: Register) -> Register:
    """With x = 2**n * (1 + u) and s = u / (2 + u), log(1 + u) is 2 atanh(s), whose series is short."""
    format = _FORMATS[x.element]
    is_tiny = f.compare("olt", x, 2.0 ** (1 - format.bias))
    normal = f.select(is_tiny, f.binary("fmul", x, 2.0**64), x)
    bits, lowest = (f.cast("bitcast", y, format.integer) for y in f.alike(normal, math.sqrt(0.5)))
    exponent = f.binary("ashr", f.binary("sub", bits, lowest), format.fraction_bits)
    near_one = f.cast("bitcast", f.binary("sub", bits, f.binary("shl", exponent, format.fraction_bits)), x.element)
    n = f.cast("sitofp", f.resize(exponent, "i32"), x.element)
    n = f.select(is_tiny, f.binary("fsub", n, 64), n)
    u = f.binary("fsub", near_one, 1)
    s = f.binary("fdiv", u, f.binary("fadd", u, 2))
    square = f.binary("fmul", s, s)
    series = _polynomial(f, square, [-2 / (2 * k + 3) for k in range(format.log_terms)])
    correction = f.binary("fmul", s, f.intrinsic("fmuladd", square, series, u))
    small = f.intrinsic("fmuladd", n, _LN2_LOW, f.binary("fsub", u, correction))
    result = f.select(f.compare("oeq", x, math.inf), x, f.intrinsic("fmuladd", n, _LN2_HIGH, small))
    return f.select(
        f.compare("ogt", x, 0), result, f.select(f.compare("oeq", x, 0), *f.alike(x, -math.inf, math.nan)[1:])
    )
