"""erf and erfc, in single precision. Their polynomials interpolate Python's own functions at Chebyshev's points."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from tensorlab.backends.native.elementary.exponentials import exp
from tensorlab.backends.native.elementary.series import is_within, polynomial
from tensorlab.backends.native.writer import Function, Register

_LAST = 10.25
"""From here on, erfc rounds to zero."""


@cache
def _fit(function: Callable[[float], float], degree: int, low: float, high: float) -> list[float]:
    fitted = np.polynomial.Chebyshev.interpolate(np.vectorize(function), degree, [low, high])
    return [float(np.float32(each)) for each in fitted.convert(kind=np.polynomial.Polynomial).coef]


def _scaled_tail(t: float) -> float:
    """erfc(x) exp(x**2) (1 + 2x) - 1, which is small and smooth in t = (x - 2) / (x + 2)."""
    x = 2 * (1 + t) / (1 - t)
    return math.erfc(x) * math.exp(x * x) * (1 + 2 * x) - 1


def _slope(square: float) -> float:
    return math.erf(math.sqrt(square)) / math.sqrt(square) - 1


def _tail(f: Function, x: Register) -> Register:
    """erfc(|x|). What the square of x rounds away would be magnified by exp, so it comes back as a factor."""
    size = f.intrinsic("fabs", x)
    size = f.select(f.compare("ogt", size, _LAST), _LAST, size)
    t = f.binary("fdiv", f.binary("fsub", size, 2), f.binary("fadd", size, 2))
    excess = polynomial(f, t, _fit(_scaled_tail, 10, -1, (_LAST - 2) / (_LAST + 2)))
    ratio = f.binary("fdiv", f.binary("fadd", excess, 1), f.intrinsic("fmuladd", size, 2, 1))
    square = f.binary("fmul", size, size)
    lost = f.intrinsic("fma", f.negated(size), size, square)
    return f.binary("fmul", f.intrinsic("fmuladd", ratio, lost, ratio), exp(f, f.negated(square)))


def erfc(f: Function, x: Register) -> Register:
    tail = _tail(f, x)
    return f.select(f.compare("olt", x, 0), f.binary("fsub", 2, tail), tail)


def erf(f: Function, x: Register) -> Register:
    near = f.intrinsic("fmuladd", x, polynomial(f, f.binary("fmul", x, x), _fit(_slope, 6, 0, 1)), x)
    far = f.intrinsic("copysign", f.binary("fsub", 1, _tail(f, x)), x)
    return f.select(is_within(f, x, 1), near, far)
