"""Where the functions of `math` raise `ValueError`, and NumPy's give NaN or an infinity."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.primitives import Primitives
from tensorlab.frontends.python.values import FLOAT, is_known, is_natural, kind_of
from tensorlab.ir import Value


def _is_infinite(p: Primitives, x: Any) -> Value:
    return p.compare("eq", p("abs", x), math.inf)


def _has_no_power(p: Primitives, x: Any, y: Any) -> Value:
    is_negative = p.logic("and", p.compare("lt", x, 0), p.compare("gt", x, -math.inf))
    is_complex = p.logic("and", is_negative, p.compare("gt", y, p("floor", y)))
    is_reciprocal = p.logic("and", p.compare("lt", y, 0), p.compare("gt", y, -math.inf))
    return p.logic("or", is_complex, p.logic("and", p.compare("eq", x, 0), is_reciprocal))


def _has_no_remainder(p: Primitives, x: Any, y: Any) -> Value:
    are_numbers = p.logic("and", p.compare("eq", x, x), p.compare("eq", y, y))
    return p.logic("and", are_numbers, p.logic("or", _is_infinite(p, x), p.compare("eq", y, 0)))


_IS_OUTSIDE: dict[np.ufunc, Callable[..., Value]] = {
    **dict.fromkeys([np.log, np.log2, np.log10], lambda p, x: p.compare("le", x, 0)),
    **dict.fromkeys([np.arcsin, np.arccos], lambda p, x: p.compare("gt", p("abs", x), 1)),
    **dict.fromkeys([np.sin, np.cos, np.tan], _is_infinite),
    np.arccosh: lambda p, x: p.compare("lt", x, 1),
    np.arctanh: lambda p, x: p.compare("ge", p("abs", x), 1),
    np.fmod: _has_no_remainder,
    np.log1p: lambda p, x: p.compare("le", x, -1),
    np.power: _has_no_power,
    np.sqrt: lambda p, x: p.compare("lt", x, 0),
}
"""A NaN is inside every domain."""


def require_domain(code: Code, ufunc: np.ufunc, operands: Sequence[Any]) -> None:
    first, last = operands[0], operands[-1]
    is_safe = {
        np.sqrt: is_natural(first),
        np.power: is_known(last) and last >= 0 and (last % 1 == 0 or is_natural(first)),
    }
    if ufunc in _IS_OUTSIDE and len(operands) == ufunc.nin and not is_safe.get(ufunc):
        is_float = len(operands) == 1 and kind_of(first).dtype.kind == "f"  # It then need not be widened for this.
        p = Primitives(code, kind_of(first) if is_float else FLOAT, ())
        is_inside = p.logic("xor", _IS_OUTSIDE[ufunc](p, *map(p.value, operands)), True)
        code.cf.assert_(is_inside, msg="a number is outside the domain of a function of floats")
