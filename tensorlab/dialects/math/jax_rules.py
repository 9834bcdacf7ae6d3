"""The `math` ops that `jax.numpy` lacks, or has only in a less accurate form."""

from __future__ import annotations

from jax import lax

from tensorlab.dialects._elementwise import float_meaning
from tensorlab.dialects.math.dialect import math
from tensorlab.dialects.math.floats import Function, widened

_FUNCTIONS: dict[str, Function] = {
    "erf": lambda xp, x: lax.erf(x),
    "erfc": lambda xp, x: lax.erfc(x),
    "rsqrt": lambda xp, x: lax.rsqrt(x),
    "exp2": lambda xp, x: xp.power(x.dtype.type(2), x),  # JAX's own is not exact at whole numbers.
    "fma": lambda xp, a, b, c: xp.multiply(a, b) + c,  # XLA fuses the two where the processor can.
}
for name, function in _FUNCTIONS.items():
    math.jax(name)(float_meaning(widened(function)))
