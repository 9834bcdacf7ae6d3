"""exp, log and the functions that follow from them."""

from __future__ import annotations

import math
from decimal import Context
from fractions import Fraction

from tensorlab.backends.native.elementary.series import (
    FORMATS,
    Attempt,
    in_parts,
    is_within,
    nearest_integer,
    polynomial,
    power_of_two,
    terms,
)
from tensorlab.backends.native.writer import Function, Register

LN2 = Fraction(Context(prec=40).ln(2))
_LN2_HIGH, _LN2_LOW = in_parts(LN2, 9)


def exp_tail(f: Function, r: Register) -> Register:
    """(exp(r) - 1 - r) / r**2, up to half of ln 2."""
    return polynomial(f, r, [1 / math.factorial(k) for k in range(2, terms(r, 7, 13) + 1)])


def _reduce(f: Function, x: Register) -> tuple[Register, Register]:
    """The integer n and the small q for which exp(x) = 2**n * (1 + q)."""
    n, integer = nearest_integer(f, x, 1 / math.log(2))
    r = f.intrinsic("fmuladd", n, -_LN2_LOW, f.intrinsic("fmuladd", n, -_LN2_HIGH, x))
    return integer, f.intrinsic("fmuladd", f.binary("fmul", r, r), exp_tail(f, r), r)


def exp(f: Function, x: Register) -> Register:
    format = FORMATS[x.element]
    limit = (format.bias + format.fraction_bits + 2) * math.log(2)
    is_zero = f.compare("olt", x, -limit)  # A product that underflows is slow, so none is left to find that zero.
    n, q = _reduce(f, f.select(is_zero, 0, f.select(f.compare("ogt", x, limit), limit, x)))  # A NaN passes both tests.
    half = f.binary("ashr", n, 1)  # 2**n may not be a float, but each half of it is.
    first, second = (power_of_two(f, part, x.element) for part in (half, f.binary("sub", n, half)))
    return f.select(is_zero, 0, f.binary("fmul", f.intrinsic("fmuladd", q, first, first), second))


def expm1(f: Function, x: Register) -> Attempt:
    n, q = _reduce(f, x)
    scale = power_of_two(f, n, x.element)
    result = f.intrinsic("copysign", f.intrinsic("fmuladd", q, scale, f.binary("fsub", scale, 1)), x)
    return Attempt(result, is_within(f, x, (FORMATS[x.element].bias - 2) * math.log(2)))


def tanh(f: Function, x: Register) -> Register:
    """e / (e + 2), where e = exp(2x) - 1. From 20 on, it rounds to 1."""
    size = f.intrinsic("fabs", x)
    e = expm1(f, f.binary("fmul", f.select(f.compare("ogt", size, 20), 20, size), 2)).result
    return f.intrinsic("copysign", f.binary("fdiv", e, f.binary("fadd", e, 2)), x)


def sinh(f: Function, x: Register) -> Attempt:
    """(e + e / (e + 1)) / 2, where e = exp(x) - 1."""
    e, is_right = expm1(f, f.intrinsic("fabs", x))
    twice = f.binary("fadd", e, f.binary("fdiv", e, f.binary("fadd", e, 1)))
    return Attempt(f.intrinsic("copysign", f.binary("fmul", twice, 0.5), x), is_right)


def cosh(f: Function, x: Register) -> Attempt:
    """1 + e * e / (e + 1) / 2, with the same e."""
    e, is_right = expm1(f, f.intrinsic("fabs", x))
    ratio = f.binary("fdiv", e, f.binary("fadd", e, 1))
    return Attempt(f.intrinsic("fmuladd", f.binary("fmul", e, 0.5), ratio, 1), is_right)


def split(f: Function, x: Register) -> tuple[Register, Register]:
    """The integer n and the u nearest to 0 for which x = 2**n * (1 + u), if x is positive and normal."""
    format = FORMATS[x.element]
    bits, lowest = (f.cast("bitcast", y, format.integer) for y in f.alike(x, math.sqrt(0.5)))
    exponent = f.binary("ashr", f.binary("sub", bits, lowest), format.fraction_bits)
    near_one = f.cast("bitcast", f.binary("sub", bits, f.binary("shl", exponent, format.fraction_bits)), x.element)
    return f.cast("sitofp", f.resize(exponent, "i32"), x.element), f.binary("fsub", near_one, 1)


def log_tail(f: Function, square: Register) -> Register:
    """With s = u / (2 + u), log(1 + u) is 2 atanh(s). This is (2 atanh(s) - 2s) / s**3, given s**2."""
    return polynomial(f, square, [2 / (2 * k + 3) for k in range(terms(square, 4, 10))])


def log(f: Function, x: Register) -> Register:
    is_tiny = f.compare("olt", x, 2.0 ** (1 - FORMATS[x.element].bias))
    n, u = split(f, f.select(is_tiny, f.binary("fmul", x, 2.0**64), x))
    n = f.select(is_tiny, f.binary("fsub", n, 64), n)
    s = f.binary("fdiv", u, f.binary("fadd", u, 2))
    square = f.binary("fmul", s, s)
    correction = f.binary("fmul", s, f.intrinsic("fmuladd", f.negated(square), log_tail(f, square), u))
    small = f.intrinsic("fmuladd", n, _LN2_LOW, f.binary("fsub", u, correction))
    result = f.select(f.compare("oeq", x, math.inf), x, f.intrinsic("fmuladd", n, _LN2_HIGH, small))
    return f.select(
        f.compare("ogt", x, 0), result, f.select(f.compare("oeq", x, 0), *f.alike(x, -math.inf, math.nan)[1:])
    )


def log1p(f: Function, x: Register) -> Attempt:
    """What the sum 1 + x rounds away comes back as the first term of a series."""
    total = f.binary("fadd", x, 1)
    lost = f.binary("fdiv", f.binary("fsub", x, f.binary("fsub", total, 1)), total)
    result = f.intrinsic("copysign", f.binary("fadd", log(f, total), lost), x)
    return Attempt(result, f.compare("ord", lost, lost))
