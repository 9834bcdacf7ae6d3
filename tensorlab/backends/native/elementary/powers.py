"""Powers, and logarithms to the bases 2 and 10.

People count on `10.0 ** 2` being 100, and on `log10(1000)` being 3. So these work on pairs of doubles, which hold more
than 53 bits, and round once at the end. That is exact wherever the true result is a float.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from decimal import Context
from fractions import Fraction
from functools import wraps
from typing import NamedTuple

from tensorlab.backends.native.elementary.exponentials import LN2, exp_tail, log_tail, split
from tensorlab.backends.native.elementary.series import Attempt, in_parts, is_within, nearest_integer, power_of_two
from tensorlab.backends.native.writer import Function, Operand, Register

_LN2_HIGH, _LN2_LOW = in_parts(LN2, 40)
_LN10 = Fraction(Context(prec=40).ln(10))
_MAX_EXPONENT = 16
"""An exponent multiplies the error of the logarithm. Beyond this, that could reach the last place."""


class _Pair(NamedTuple):
    """The number `high + low`."""

    high: Register
    low: Register


def _sum(f: Function, large: Operand, small: Register) -> _Pair:
    """Exact, if `large` is zero or the larger."""
    high = f.binary("fadd", large, small)
    return _Pair(high, f.binary("fadd", f.binary("fsub", large, high), small))


def _product(f: Function, x: _Pair, y: Operand) -> _Pair:
    high = f.binary("fmul", x.high, y)
    return _Pair(high, f.intrinsic("fmuladd", x.low, y, f.intrinsic("fma", x.high, y, f.negated(high))))


def _log(f: Function, x: Register) -> _Pair:
    """As in `exponentials.log`, but with the error of the quotient s."""
    n, u = split(f, x)
    divisor = _sum(f, 2, u)
    inverse = f.binary("fdiv", 1, divisor.high)
    s = f.binary("fmul", u, inverse)
    rest = f.intrinsic("fmuladd", f.negated(s), divisor.low, f.intrinsic("fma", f.negated(s), divisor.high, u))
    square = f.binary("fmul", s, s)
    slope = f.binary("fmul", inverse, f.intrinsic("fmuladd", square, 2, 2))
    tail = f.intrinsic("fmuladd", f.binary("fmul", square, s), log_tail(f, square), f.binary("fmul", rest, slope))
    head = _sum(f, f.binary("fmul", n, _LN2_HIGH), f.binary("fadd", s, s))
    return _sum(f, head.high, f.binary("fadd", tail, f.intrinsic("fmuladd", n, _LN2_LOW, head.low)))


def _exp(f: Function, x: _Pair) -> Attempt:
    n, integer = nearest_integer(f, x.high, 1 / math.log(2))
    r = _sum(f, f.intrinsic("fmuladd", n, -_LN2_HIGH, x.high), f.intrinsic("fmuladd", n, -_LN2_LOW, x.low))
    head = _sum(f, 1, r.high)
    low = f.intrinsic("fmuladd", r.low, head.high, head.low)
    tail = f.intrinsic("fmuladd", f.binary("fmul", r.high, r.high), exp_tail(f, r.high), low)
    result = f.binary("fmul", f.binary("fadd", head.high, tail), power_of_two(f, integer, "double"))
    return Attempt(result, is_within(f, x.high, 700))


def _is_normal(f: Function, x: Register) -> Register:
    return f.binary("and", f.compare("oge", x, sys.float_info.min), f.compare("olt", x, math.inf))


def _in_doubles(function: Callable[..., Attempt]) -> Callable[..., Attempt]:
    @wraps(function)
    def widened(f: Function, *operands: Register) -> Attempt:
        result, is_right = function(f, *(f.cast("fpext", x, "double") for x in operands))
        return Attempt(f.cast("fptrunc", result, operands[0].element), is_right)

    return widened


@_in_doubles
def power(f: Function, x: Register, y: Register) -> Attempt:
    size, half = f.intrinsic("fabs", x), f.binary("fmul", y, 0.5)
    is_whole, is_even = (f.compare("oeq", f.intrinsic("trunc", each), each) for each in (y, half))
    result, is_right = _exp(f, _product(f, _log(f, size), y))
    is_real = f.binary("or", is_whole, f.compare("ogt", x, 0))
    for condition in is_real, _is_normal(f, size), is_within(f, y, _MAX_EXPONENT):
        is_right = f.binary("and", is_right, condition)
    return Attempt(f.select(is_even, result, f.intrinsic("copysign", result, x)), is_right)


@_in_doubles
def exp2(f: Function, x: Register) -> Attempt:
    return _exp(f, _product(f, _Pair(*f.alike(x, *in_parts(LN2, 53))[1:]), x))


def _logarithm(of_base: Fraction) -> Callable[..., Attempt]:
    high, low = in_parts(1 / of_base, 53)

    @_in_doubles
    def logarithm(f: Function, x: Register) -> Attempt:
        natural = _log(f, x)
        result = _product(f, natural, high)
        rest = f.intrinsic("fmuladd", natural.high, low, result.low)
        return Attempt(f.binary("fadd", result.high, rest), _is_normal(f, x))

    return logarithm


log2, log10 = _logarithm(LN2), _logarithm(_LN10)
