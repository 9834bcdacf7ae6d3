"""Each function of complex numbers, as arithmetic on their parts. No formula branches, so all of them vectorise."""

from __future__ import annotations

from collections.abc import Callable
from math import inf, nan
from typing import NamedTuple

from tensorlab.dialects._scalars.row import Term
from tensorlab.dialects._scalars.symbols import xp

_LARGE_EXPONENT = 80
"""The exponential of a little more overflows in 32 bits."""
_FLAT_TANH = 20
"""From here on, `tanh` rounds to 1."""


class Parts(NamedTuple):
    x: Term
    y: Term


def choose(condition: Term, a: Parts, b: Parts) -> Parts:
    return Parts(xp.where(condition, a.x, b.x), xp.where(condition, a.y, b.y))


def _equal(a: Parts, b: Parts) -> Term:
    return (a.x == b.x) & (a.y == b.y)


def _multiply(a: Parts, b: Parts) -> Parts:
    return Parts(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x)


def _divide(a: Parts, b: Parts) -> Parts:
    """Smith's method, which squares nothing. Where the divisor is steep, both numbers are first divided by `i`."""
    is_steep = abs(b.x) < abs(b.y)
    a, b = (choose(is_steep, Parts(z.y, -z.x), z) for z in (a, b))
    is_zero = b.x == 0
    slope = b.y / xp.where(is_zero, 1, b.x)
    scale = 1 / xp.where(is_zero, 0, b.x + b.y * slope)
    return Parts(*(xp.where(is_zero, n, n + m * slope) * scale for n, m in [(a.x, a.y), (a.y, -a.x)]))


def _scaled(size: Term, x: Term) -> Term:
    """A part that is zero stays so, even if the size has overflowed."""
    return xp.where(x == 0, x * xp.copysign(1, size), size * x)


def _exp(z: Parts) -> Parts:
    """A large power is applied in two halves, since the parts may be finite where it is not."""
    is_large = z.x > _LARGE_EXPONENT
    size, angle = xp.exp(xp.where(is_large, z.x / 2, z.x)), xp.where((z.x == -inf) & ~xp.isfinite(z.y), 0, z.y)
    rest = xp.where(is_large, size, 1)
    return Parts(size * xp.cos(angle) * rest, xp.where(angle == 0, angle, size * xp.sin(angle) * rest))


def _expm1(z: Parts) -> Parts:
    return Parts(xp.expm1(z.x) * xp.cos(z.y) - 2 * xp.sin(z.y / 2) ** 2, _scaled(xp.exp(z.x), xp.sin(z.y)))


def _log(z: Parts) -> Parts:
    """Near the unit circle, the size would be rounded before its logarithm is taken."""
    size, large, small = xp.hypot(*z), xp.maximum(abs(z.x), abs(z.y)), xp.minimum(abs(z.x), abs(z.y))
    near = xp.log1p((large - 1) * (large + 1) + small * small) / 2
    return Parts(xp.where(abs(size - 1) < 0.25, near, xp.log(size)), xp.arctan2(z.y, z.x))


def _log1p(z: Parts) -> Parts:
    near = xp.log1p(z.x * (z.x + 2) + z.y * z.y) / 2
    size = xp.where(abs(z.x) + abs(z.y) < 0.5, near, xp.log(xp.hypot(z.x + 1, z.y)))
    return Parts(size, xp.arctan2(z.y, z.x + 1))


def _sqrt(z: Parts) -> Parts:
    """The larger part is found without cancellation, and the other from it."""
    large = xp.sqrt(abs(z.x) / 2 + xp.hypot(z.x / 2, z.y / 2))
    small = abs(z.y) / xp.where(large == 0, 1, 2 * large)
    root = choose(xp.isinf(z.y), Parts(inf, inf), choose(z.x < 0, Parts(small, large), Parts(large, small)))
    return Parts(root.x, xp.copysign(root.y, z.y))


def _power(a: Parts, b: Parts) -> Parts:
    of_zero = xp.where(b.x > 0, xp.zeros_like(a.x), nan)
    power = choose(_equal(a, Parts(0, 0)), Parts(of_zero, of_zero), _exp(_multiply(b, _log(a))))
    return choose(_equal(b, Parts(0, 0)), Parts(1, 0), power)


def _sign(z: Parts) -> Parts:
    size = xp.hypot(*z)
    return Parts(*(part / xp.where(size == 0, 1, size) for part in z))


def _tanh(z: Parts) -> Parts:
    """Kahan's formula."""
    slope, height = xp.tan(z.y), xp.sinh(xp.clip(z.x, -_FLAT_TANH, _FLAT_TANH))
    stretch, tail = 1 + slope * slope, xp.exp(2 * xp.minimum(_FLAT_TANH - abs(z.x), 0))
    size = 1 + stretch * height * height
    return Parts(stretch * xp.sqrt(1 + height * height) * height / size, _scaled(tail / size, slope))


def _atan2(y: Parts, x: Parts) -> Parts:
    squares = Parts(*(a + b for a, b in zip(_multiply(x, x), _multiply(y, y), strict=True)))
    logarithm = _log(_divide(Parts(x.x - y.y, x.y + y.x), _sqrt(squares)))
    return Parts(logarithm.y, -logarithm.x)


def _reciprocal(z: Parts) -> Parts:
    return _divide(Parts(xp.ones_like(z.x), xp.zeros_like(z.x)), z)


FORMULAS: dict[str, Callable[..., Parts | Term]] = {
    "complex.abs": lambda z: xp.hypot(*z),
    "complex.add": lambda a, b: Parts(a.x + b.x, a.y + b.y),
    "complex.angle": lambda z: xp.arctan2(z.y, z.x),
    "complex.atan2": _atan2,
    "complex.conj": lambda z: Parts(z.x, -z.y),
    "complex.cos": lambda z: Parts(xp.cos(z.x) * xp.cosh(z.y), _scaled(xp.sinh(z.y), -xp.sin(z.x))),
    "complex.div": _divide,
    "complex.eq": _equal,
    "complex.exp": _exp,
    "complex.expm1": _expm1,
    "complex.log": _log,
    "complex.log1p": _log1p,
    "complex.mul": _multiply,
    "complex.neg": lambda z: Parts(-z.x, -z.y),
    "complex.neq": lambda a, b: (a.x != b.x) | (a.y != b.y),
    "complex.pow": _power,
    "complex.powi": lambda z, n: _power(z, Parts(n.astype(z.x.dtype), xp.zeros_like(z.x))),
    "complex.rsqrt": lambda z: _reciprocal(_sqrt(z)),
    "complex.sign": _sign,
    "complex.sin": lambda z: Parts(_scaled(xp.cosh(z.y), xp.sin(z.x)), xp.cos(z.x) * xp.sinh(z.y)),
    "complex.sqrt": _sqrt,
    "complex.sub": lambda a, b: Parts(a.x - b.x, a.y - b.y),
    "complex.tan": lambda z: Parts(*_tanh(Parts(z.y, z.x))[::-1]),
    "complex.tanh": _tanh,
}
"""For each op, a function of its operands, of which the complex ones are `Parts`."""
