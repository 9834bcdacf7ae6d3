"""How each of NumPy's element-wise functions is computed on complex numbers: by an op, or from their parts."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from math import log

import numpy as np

from tensorlab.dialects._scalars.row import Term
from tensorlab.dialects._scalars.symbols import Symbol, xp
from tensorlab.dialects._scalars.table import BY_UFUNC
from tensorlab.dialects._scalars.ufuncs import COMPARISONS, UFUNCS, Ufunc
from tensorlab.dialects.complex.counterparts import ON_NUMBERS
from tensorlab.dialects.complex.formulas import FORMULAS, Parts, choose
from tensorlab.frontends.python.primitives import Primitives
from tensorlab.frontends.python.values import KNOWN_NUMBERS, Object
from tensorlab.ir import Value

_MAX_FACTORS = 100
"""NumPy multiplies out a whole power below this."""

_cos, _exp, _log, _sin, _sqrt = (FORMULAS[f"complex.{name}"] for name in ("cos", "exp", "log", "sin", "sqrt"))


def _from_parts(formula: Callable[..., Parts | Term], p: Primitives, *operands: Object) -> Value:
    result = formula(*(Parts(*(Symbol(p.reals, p.part(name, x)) for name in ("real", "imag"))) for x in operands))
    value: Value = p.joined(result.x.value, result.y.value) if isinstance(result, Parts) else result.value
    return value


def _power(p: Primitives, base: Object, exponent: Object) -> Value:
    is_number = isinstance(exponent, KNOWN_NUMBERS)
    if not (is_number and abs(complex(exponent)) < _MAX_FACTORS and exponent == int(exponent.real)):
        return p("power", base, exponent)
    count, base = int(exponent.real), p.value(base)
    if count <= 1:
        return base if count == 1 else p("divide", 1, _power(p, base, -count)) if count else p.value(1)
    half = _power(p, p("multiply", base, base), count // 2)
    return p("multiply", base, half) if count % 2 else half


def _mirrored(formula: Callable[[Parts], Parts]) -> Callable[[Parts], Parts]:
    """Exchanging the parts, before and after, turns an odd circular function into the hyperbolic one, and back."""
    return lambda z: Parts(*formula(Parts(z.y, z.x))[::-1])


# The inverse functions are Kahan's, in which the sign of a zero picks the side of a branch cut.


def _arcsin(z: Parts) -> Parts:
    a, b = _sqrt(Parts(1 - z.x, -z.y)), _sqrt(Parts(1 + z.x, z.y))
    return Parts(xp.arctan2(z.x, a.x * b.x - a.y * b.y), xp.arcsinh(a.x * b.y - a.y * b.x))


def _arccos(z: Parts) -> Parts:
    a, b = _sqrt(Parts(1 - z.x, -z.y)), _sqrt(Parts(1 + z.x, z.y))
    return Parts(2 * xp.arctan2(a.x, b.x), xp.arcsinh(a.y * b.x - a.x * b.y))


def _arccosh(z: Parts) -> Parts:
    angle = _arccos(z)
    return Parts(abs(angle.y), xp.copysign(angle.x, z.y))


def _arctanh(z: Parts) -> Parts:
    x = abs(z.x)
    size = xp.log1p(4 * x / ((1 - x) ** 2 + z.y**2)) / 4
    return Parts(xp.copysign(size, z.x), xp.arctan2(2 * z.y, (1 - x) * (1 + x) - z.y**2) / 2)


# NumPy orders complex numbers by their real parts, and at a tie by the others.


def _is_nan(z: Parts) -> Term:
    return xp.isnan(z.x) | xp.isnan(z.y)


def _ordered(relation: Callable[[Term, Term], Term], a: Parts, b: Parts) -> Term:
    return xp.where(a.x == b.x, relation(a.y, b.y), relation(a.x, b.x) & ~xp.isnan(a.y) & ~xp.isnan(b.y))


def _extreme(relation: Callable[[Term, Term], Term], a: Parts, b: Parts) -> Parts:
    return choose(_is_nan(a) | _ordered(relation, a, b), a, b)


_BY_PARTS: dict[np.ufunc, Callable[..., Parts | Term]] = {
    **{ufunc: partial(_ordered, getattr(operator, name)) for ufunc, name in COMPARISONS.items()},
    np.arccos: _arccos,
    np.arccosh: _arccosh,
    np.arcsin: _arcsin,
    np.arcsinh: _mirrored(_arcsin),
    np.arctan: _mirrored(_arctanh),
    np.arctanh: _arctanh,
    np.conjugate: FORMULAS["complex.conj"],
    np.cosh: lambda z: _cos(Parts(-z.y, z.x)),
    np.exp2: lambda z: _exp(Parts(z.x * log(2), z.y * log(2))),
    np.isfinite: lambda z: xp.isfinite(z.x) & xp.isfinite(z.y),
    np.isinf: lambda z: xp.isinf(z.x) | xp.isinf(z.y),
    np.isnan: _is_nan,
    np.log10: lambda z: Parts(*(part / log(10) for part in _log(z))),
    np.log2: lambda z: Parts(*(part / log(2) for part in _log(z))),
    np.maximum: partial(_extreme, operator.ge),
    np.minimum: partial(_extreme, operator.le),
    np.rint: lambda z: Parts(xp.rint(z.x), xp.rint(z.y)),
    np.sign: FORMULAS["complex.sign"],
    np.sinh: _mirrored(_sin),
}

COMPLEX_UFUNCS: dict[np.ufunc, Ufunc] = {
    **{ufunc: partial(_from_parts, formula) for ufunc, formula in _BY_PARTS.items()},
    **{ufunc: UFUNCS[ufunc] for ufunc, row in BY_UFUNC.items() if row.hlo in ON_NUMBERS},
    **{ufunc: UFUNCS[ufunc] for ufunc in (np.equal, np.not_equal, np.positive, np.square)},
    np.absolute: lambda p, z: p("abs", z),
    np.negative: lambda p, z: p("negate", z),
    np.power: _power,
}
