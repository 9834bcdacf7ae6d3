"""Reductions and pooling on JAX."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects._reductions import KINDS, Kind
from tensorlab.dialects._xla import CONCRETE_OPERANDS, DROPS_NAN, is_for_import, with_slope_of
from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import shape_of, without
from tensorlab.dialects.stablehlo.dialect import kind_of
from tensorlab.dialects.stablehlo.jax_rules.elementwise import converted, keeping_nan
from tensorlab.dialects.stablehlo.jax_rules.indexing import combine_at
from tensorlab.dialects.stablehlo.jax_rules.regions import Function
from tensorlab.dialects.stablehlo.windows import Window, pooling_window
from tensorlab.ir import Machine, Op, Values, type_of_dtype
from tensorlab.ir.machine import Array


class Monoid(NamedTuple):
    """The primitives that JAX has for a kind of reduction."""

    kind: Kind
    combine: Callable[..., Array]
    reduce: Callable[..., Array] | None
    accumulate: Callable[..., Array] | None = None

    def identity(self, like: Array) -> Array:
        return self.kind.array_identity(type_of_dtype(like.dtype))

    def fold(self, x: Array, axes: Sequence[int]) -> Array:
        assert self.reduce
        if not self._drops_nan(x):
            return self.reduce(x, axes)
        # XLA could not split a reduction with a body of ours among devices.
        extreme = self.reduce(x, axes)
        return lax.select(lax.reduce_or(x != x, axes), lax.full_like(extreme, np.nan), extreme)

    def pool(self, x: Array, window: Window) -> Array:
        """JAX picks its differentiable primitive only if it sees the `lax` function and a NumPy identity."""

        def slide(combine: Callable[..., Array], x: Array) -> Array:
            return lax.reduce_window(x, self.identity(x), combine, *window)

        plain = partial(slide, self.combine)
        return with_slope_of(plain, partial(slide, keeping_nan(self.combine)))(x) if self._drops_nan(x) else plain(x)

    def _drops_nan(self, x: Array) -> bool:
        is_exposed = self.combine in (lax.max, lax.min) and jnp.issubdtype(x.dtype, jnp.floating)
        return DROPS_NAN and is_exposed and not is_for_import.get()

    def ignores(self, init: Array) -> bool:
        """Whether the initial value is known to be the identity."""
        return not isinstance(init, jax.core.Tracer) and bool(init == self.identity(init))

    def starting_from(self, init: Array, result: Array) -> Array:
        return result if self.ignores(init) else self.combine(result, init)


_MONOIDS: dict[str | None, Monoid] = {
    "add": Monoid(KINDS["add"], lax.add, lax.reduce_sum, lax.cumsum),
    "multiply": Monoid(KINDS["mul"], lax.mul, lax.reduce_prod, lax.cumprod),
    "maximum": Monoid(KINDS["maximum"], lax.max, lax.reduce_max, lax.cummax),
    "minimum": Monoid(KINDS["minimum"], lax.min, lax.reduce_min, lax.cummin),
    "and": Monoid(KINDS["and"], lax.bitwise_and, lax.reduce_and),
    "or": Monoid(KINDS["or"], lax.bitwise_or, lax.reduce_or),
    "xor": Monoid(KINDS["xor"], lax.bitwise_xor, lax.reduce_xor),
    "log_add_exp": Monoid(KINDS["maximum"], jnp.logaddexp, None, lax.cumlogsumexp),  # A smooth maximum.
}


def _inputs_and_inits(op: Op, operands: Values) -> tuple[Values, Values]:
    """In the element types of the results, which may be wider."""
    widened = tuple(converted(x, result.type) for x, result in zip(operands, op.results * 2, strict=True))
    return widened[: len(op.results)], widened[len(op.results) :]


@stablehlo.jax("reduce")
def _reduce(machine: Machine, op: Op, *operands: Array) -> Sequence[Array]:
    (inputs, inits), body = _inputs_and_inits(op, operands), Function(machine, op, "body")
    if not inputs[0].size:
        return [lax.broadcast(init, shape_of(op.results[0])) for init in inits]
    if (monoid := _MONOIDS.get(body.kind)) and monoid.reduce:
        return [monoid.starting_from(inits[0], monoid.fold(inputs[0], op["dimensions"]))]
    if not body.is_closed:
        return _pairwise(body, inputs, inits, op["dimensions"])
    if len(inputs) == 1 or not any(isinstance(x, jax.core.Tracer) for x in inputs):
        return tuple(lax.reduce(inputs, inits, body.combine, op["dimensions"]))
    # JAX cannot differentiate a reduction of values along with their indices, so only the integer results come
    # from it. An argmax uses no others, and XLA drops them.
    fast = lax.reduce(*lax.stop_gradient((inputs, inits)), body.combine, op["dimensions"])
    differentiable = _pairwise(body, inputs, inits, op["dimensions"])
    return [a if a.dtype.kind in "biu" else b for a, b in zip(fast, differentiable, strict=True)]


def _pairwise(body: Function, inputs: Values, inits: Values, dimensions: Sequence[int]) -> Values:
    """Reduces by combining neighbours until one element is left."""
    kept = without(inputs[0].shape, dimensions)
    rows = [jnp.moveaxis(x, sorted(dimensions), range(len(dimensions))).reshape(-1, *kept) for x in inputs]
    while paired := len(rows[0]) // 2 * 2:
        combined = body.mapped(*(x[0:paired:2] for x in rows), *(x[1:paired:2] for x in rows))
        rows = [jnp.concatenate([head, x[paired:]]) for head, x in zip(combined, rows, strict=True)]
    return body.mapped(*(lax.broadcast(init, kept) for init in inits), *(x[0] for x in rows))


# Unless the rule sees that a window starts from the identity, a cumulative sum adds up each window anew.
CONCRETE_OPERANDS[stablehlo.ops["reduce_window"]] = "init_values"


@stablehlo.jax("reduce_window")
def _reduce_window(machine: Machine, op: Op, *operands: Array) -> Sequence[Array]:
    (inputs, inits), body = _inputs_and_inits(op, operands), Function(machine, op, "body")
    window, shape = pooling_window(op), shape_of(op.results[0])
    if not inputs[0].size or 0 in shape:
        return [lax.broadcast(init, shape) for init in inits]
    monoid = _MONOIDS.get(body.kind)
    if not (monoid and monoid.ignores(inits[0])):  # The padding holds the initial value, and XLA skips it.
        pads = window.pads()
        inputs = tuple(lax.pad(x, init, pads) for x, init in zip(inputs, inits, strict=True))
        window = window._replace(padding=[(0, 0)] * len(pads), base_dilations=[1] * len(pads))
    if monoid:
        if monoid.accumulate and (along := window.scan(inputs[0].shape)):
            return [monoid.starting_from(inits[0], monoid.accumulate(inputs[0], **along))]
        return [monoid.starting_from(inits[0], monoid.pool(inputs[0], window))]
    results: Values = lax.reduce_window(inputs, inits, body.combine, *window)
    return results


_POOLINGS: dict[str | None, Monoid] = {"GE": _MONOIDS["maximum"], "LE": _MONOIDS["minimum"]}


@stablehlo.jax("select_and_scatter")
def _select_and_scatter(machine: Machine, op: Op, x: Array, source: Array, init: Array) -> Array:
    window, select, scatter = pooling_window(op), Function(machine, op, "select"), Function(machine, op, "scatter")
    source, init = converted(source, op.result.type), converted(init, op.result.type)
    if not x.size or not source.size:
        return lax.broadcast(init, x.shape)
    # JAX pads with an infinity, which unlike true padding could be selected. XLA aborts on a scalar.
    is_plain = x.ndim and not np.any(window.padding) and x.dtype == source.dtype and kind_of(op.result.type) == "f"
    if is_plain and select.kind in _POOLINGS and scatter.kind == "add":
        _, pull_back = jax.vjp(partial(_POOLINGS[select.kind].pool, window=window), x)
        return _MONOIDS["add"].starting_from(init, *pull_back(source))
    chosen = _selected_positions(select, x, window, source.shape)
    return combine_at(scatter, [lax.broadcast(init, x.shape)], chosen, [source])[0]


def _selected_positions(select: Function, x: Array, window: Window, shape: Sequence[int]) -> Array:
    """For each window, the row-major position in `x` of the element that wins, or -1 if it holds only padding."""
    numbered = jnp.arange(x.size, dtype=np.int32).reshape(x.shape)
    positions = lax.pad(numbered, np.int32(-1), [(low, high, 0) for low, high in window.padding])
    spans = [(count - 1) * stride + 1 for count, stride in zip(shape, window.strides, strict=True)]
    flat = jnp.ravel(lax.stop_gradient(x))

    def challenge(step: Array, best: Array) -> Array:
        shifted = lax.dynamic_slice(positions, jnp.unravel_index(step, window.sizes), spans)
        rival = lax.slice(shifted, [0] * x.ndim, spans, window.strides)
        (keeps,) = select.mapped(flat[best], flat[rival])
        return jnp.where((rival < 0) | ((best >= 0) & keeps), best, rival)

    return lax.fori_loop(0, math.prod(window.sizes), challenge, jnp.full(shape, -1, np.int32))


@stablehlo.jax("map")
def _map(machine: Machine, op: Op, *inputs: Array) -> Array:
    return Function(machine, op, "computation").mapped(*inputs)[0]
