"""Complex scalars. Each is a pair of real numbers, so the IR never sees one."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from tensorlab.frontends.python.arithmetic import apply_operator, apply_ufunc
from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.primitives import convert
from tensorlab.frontends.python.values import FLOAT, Complex, Object, common_kind, describe, is_array, is_known
from tensorlab.ir import UnsupportedError


def _as_complex(x: Object) -> Complex:
    if is_array(x):
        raise UnsupportedError("an array of complex numbers is not supported.")
    return x if isinstance(x, Complex) else Complex(x, 0.0)


def new_complex(code: Code, real: Object = 0.0, imag: Object = 0.0) -> Complex:
    return Complex(*(_part(code, x) for x in (real, imag)))


def _part(code: Code, x: Object) -> Object:
    if is_array(x) or isinstance(x, Complex):
        raise UnsupportedError(f"needs a real number, not {describe(x)}.")
    return apply_operator(code, operator.mul, x, 1.0) if is_known(x) else convert(code, x, FLOAT)


def operate(code: Code, function: Callable[..., Object], *operands: Object) -> Object:
    """As `apply_operator`, but an operand may be complex."""
    do = partial(apply_operator, code)
    if not any(isinstance(x, Complex) for x in operands):
        return do(function, *operands)
    z, w = _as_complex(operands[0]), _as_complex(operands[-1])
    match function:
        case operator.add | operator.sub:
            return Complex(do(function, z.real, w.real), do(function, z.imag, w.imag))
        case operator.neg | operator.pos:
            return Complex(do(function, z.real), do(function, z.imag))
        case operator.mul:
            real = do(operator.sub, do(function, z.real, w.real), do(function, z.imag, w.imag))
            return Complex(real, do(operator.add, do(function, z.real, w.imag), do(function, z.imag, w.real)))
        case operator.truediv if not isinstance(operands[1], Complex):
            return Complex(do(function, z.real, w.real), do(function, z.imag, w.real))
        case operator.pow if isinstance(operands[1], int) and operands[1] == 2:
            return operate(code, operator.mul, z, z)
        case operator.abs:
            length = apply_ufunc(code, np.hypot, z.real, z.imag)
            return convert(code, length, FLOAT) if common_kind([z.real, z.imag]).weak else length
    raise UnsupportedError("complex numbers have only +, -, *, abs, ** 2, and / by a real number.")
