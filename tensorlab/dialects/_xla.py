"""Keeping XLA from rewriting floats as if they were real numbers.

XLA's simplifier merges the constants of `(x + c) - c`, regroups `a / (b / c)`, drops `log(exp(x))`, and more. Each
such rewrite needs to see through one op to the next, or to see what a divisor is. An `optimization_barrier` on an array
would prevent that, but would also keep the ops around it from fusing. What is here fuses, and costs next to nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.ir import Interface
from tensorlab.ir.machine import Array

DROPS_NAN = jax.__version_info__ < (0, 12)
"""Whether XLA gives large reductions, with the ops that feed them, to a CPU library whose `max` and `min` drop NaN."""

is_for_import = ContextVar("is_for_import", default=False)
"""Whether the trace will be imported again. StableHLO's rules then need no work-arounds, since they will run again."""

CONCRETE_OPERANDS: Interface[str] = Interface("concrete operands")
"""Names an op's last group of operands, if its JAX rule is much quicker where it sees their values, and not tracers."""


@contextmanager
def for_import() -> Iterator[None]:
    token = is_for_import.set(True)
    try:
        yield
    finally:
        is_for_import.reset(token)


def opaque(x: Array) -> Array:
    """The same floats, rounded to their own precision. No rewrite looks through that, and no library takes it."""
    if not isinstance(x, jax.core.Tracer) or not jnp.issubdtype(x.dtype, jnp.floating):
        return x
    # XLA may hold a narrow float in a wider one, where the type's own range would lose the subnormal numbers.
    return lax.reduce_precision(x, jnp.finfo(np.float64).nexp, max(1, jnp.finfo(x.dtype).nmant))


def varying(x: Array, other: Array) -> Array:
    """`x`, which XLA cannot tell to be a constant or a broadcast: for all it knows, some elements are `other`'s."""
    shape = np.shape(x)
    places = lax.broadcasted_iota(np.uint32, shape, int(np.argmax(shape))) if shape else np.uint32(0)
    return lax.select(places < lax.optimization_barrier(np.uint32(0)), lax.stop_gradient(other), x)


def divide(a: Array, b: Array) -> Array:
    """Of arrays of one shape. Given a divisor that is a constant or a broadcast, XLA multiplies by its reciprocal."""
    return lax.div(a, varying(b, a))


def with_slope_of(model: Callable[[Array], Array], function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """A function that JAX cannot differentiate, with the derivative of a plainer one that has much the same values."""
    wrapped = jax.custom_jvp(function)
    wrapped.defjvp(lambda primals, tangents: (wrapped(*primals), jax.jvp(model, primals, tangents)[1]))
    return wrapped
