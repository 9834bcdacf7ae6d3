"""Raising a program's failure under the caller's own `jit`, `vmap` or `jax.export`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from tensorlab.backends.jax.staging import Tree
from tensorlab.backends.jax.x64 import Staged, call_host, stage, x64_if
from tensorlab.ir.machine import Array


def unless_failed(outputs: Tree, failed: Array, details: Tree, report: Callable[[Array, Tree], None]) -> Tree:
    """The outputs. If `failed` is not zero at run time, `report` is called with NumPy values, and raises.

    An exported function cannot call Python. There the outputs are spoilt instead, as `jnp.take` marks a bad index.
    """

    def tell(failed: Array, details: Tree) -> Array:
        lax.cond(failed != 0, lambda: call_host(report, failed, details), lambda: None)
        return jnp.zeros((), bool)

    teller = stage(tell, failed, details, x64=jax.enable_x64.value)
    (is_untold,) = _fail.bind(*jax.tree.leaves((failed, details)), teller=teller)
    return jax.tree.map(lambda x: lax.select(is_untold, lax.full_like(x, _spoilt(x.dtype)), x), outputs)


def _spoilt(dtype: jnp.dtype[Any]) -> Array:
    if jnp.issubdtype(dtype, jnp.integer):
        return jnp.iinfo(dtype).min or jnp.iinfo(dtype).max
    return dtype.type(jnp.nan)


def _evaluate(*args: Array, teller: Staged) -> Tree:
    with x64_if(teller.x64):
        return teller.flat(*args)


def _lower(context: mlir.LoweringRuleContext, *args: Array, teller: Staged) -> Tree:
    is_export = context.module_context.lowering_parameters.for_export
    with x64_if(teller.x64):
        function = (lambda failed, *_: [failed != 0]) if is_export else teller.flat
        return mlir.lower_fun(function, multiple_results=True)(context, *args)


def _batch(batch: Any, args: Sequence[Array], axes: Sequence[int | None], *, teller: Staged) -> Tree:
    """Tells of the first row that failed. JAX would make the branch a `select`, and call Python for every row."""
    if not batch.size:
        return [jnp.zeros((), bool)], [None]
    with x64_if(teller.x64):
        has_failed = batching.bdim_at_front(args[0], axes[0], batch.size) != 0
        row = lax.argmax(has_failed, 0, jnp.int32)
        pairs = zip(args, axes, strict=True)
        firsts = [x if axis is None else lax.dynamic_index_in_dim(x, row, axis, keepdims=False) for x, axis in pairs]
        return [_fail.bind(*firsts, teller=teller)[0] & has_failed], [0]


_fail = Primitive("tensorlab_fail")
_fail.multiple_results = True
_fail.def_impl(_evaluate)
_fail.def_effectful_abstract_eval(lambda *_, teller: (teller.jaxpr.out_avals, teller.jaxpr.effects))
mlir.register_lowering(_fail, _lower)
batching.fancy_primitive_batchers[_fail] = _batch
