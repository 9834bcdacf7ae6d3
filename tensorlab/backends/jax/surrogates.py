"""A function that JAX differentiates as if it were another.

JAX pushes tangents through a loop of unknown length, but cannot transpose it, and a custom VJP would rule out forward
mode. So the tangents of such a function come from a primitive, whose transpose is the VJP of a third version.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from tensorlab.backends.jax.staging import Tree, holding_others
from tensorlab.backends.jax.x64 import Staged, stage, x64_if
from tensorlab.ir.machine import Array

Function = Callable[..., Tree]


def with_derivative_of(
    function: Function, surrogate: Function, fallback: Callable[[], Function | None], x64: bool
) -> Function:
    """`fallback` is asked only under differentiation. It gives the third version, if JAX cannot reverse the second."""

    def rule(primals: Sequence[Array], tangents: Sequence[Array]) -> Tree:
        moving = [at for at, tangent in enumerate(tangents) if not isinstance(tangent, SymbolicZero)]
        given = [tangents[at] for at in moving]

        def apply(transform: Function, version: Function, primals: Sequence[Array], *rest: Tree) -> Tree:
            return transform(holding_others(version, primals, moving), [primals[at] for at in moving], *rest)

        if not (third := fallback()):
            return apply(jax.jvp, surrogate, primals, given)

        def push(primals: Sequence[Array], given: Sequence[Array]) -> Tree:
            return apply(jax.jvp, lambda *args: _inexact(surrogate(*args)), primals, list(given))[1]

        def pull(primals: Sequence[Array], cotangents: Sequence[Array]) -> Tree:
            def vjp(version: Function, moved: Sequence[Array]) -> Tree:
                return list(jax.vjp(lambda *args: _inexact(version(*args)), *moved)[1](list(cotangents)))

            try:
                return apply(vjp, surrogate, primals)
            except ValueError as error:  # JAX has no class for this refusal: gradient does pass through the loop.
                if "Reverse-mode differentiation does not work" not in str(error):
                    raise
                return apply(vjp, third, primals)

        with x64_if(x64):
            results, pushed = wrapped(*primals), iter(_linear(push, pull, primals, given, x64))

        def tangent_of(result: Array) -> Array:
            return next(pushed) if _inexact(result) else np.zeros(np.shape(result), jax.dtypes.float0)

        return results, jax.tree.map(tangent_of, results)

    wrapped = jax.custom_jvp(function)
    wrapped.defjvp(rule, symbolic_zeros=True)
    return wrapped


def _inexact(tree: Tree) -> list[Array]:
    return [leaf for leaf in jax.tree.leaves(tree) if jnp.issubdtype(jnp.result_type(leaf), jnp.inexact)]


@dataclass(frozen=True, eq=False)
class _Map:
    """Takes `held` primals, and then tangents, in which it is linear."""

    push: Staged
    pull: Function
    held: int

    def __call__(self, *args: Array) -> Tree:
        with x64_if(self.push.x64):
            return _tangents.bind(*args, map=self)


def _linear(push: Function, pull: Function, primals: Sequence[Array], tangents: Sequence[Array], x64: bool) -> Tree:
    return _Map(stage(push, list(primals), list(tangents), x64=x64), pull, len(primals))(*primals, *tangents)


def _lower(context: mlir.LoweringRuleContext, *args: Array, map: _Map) -> Tree:
    with x64_if(map.push.x64):
        return mlir.lower_fun(map.push.flat, multiple_results=True)(context, *args)


def _differentiate(args: Sequence[Array], tangents: Sequence[Array], *, map: _Map) -> Tree:
    with x64_if(map.push.x64):
        full = [ad.instantiate_zeros(tangent) for tangent in tangents]
        if all(type(tangent) is ad.Zero for tangent in tangents[: map.held]):
            return map(*args), map(*args[: map.held], *full[map.held :])
        return jax.jvp(map.push, list(args), full)


def _transpose(cotangents: Sequence[Array], *args: Array, map: _Map) -> Tree:
    with x64_if(map.push.x64):
        given = list(args[: map.held]), [ad.instantiate_zeros(each) for each in cotangents]
        pulled = [None] * map.held + stage(map.pull, *given, x64=map.push.x64)(*given)
    return [each if ad.is_undefined_primal(arg) else None for arg, each in zip(args, pulled, strict=True)]


def _batch(batch: Any, args: Sequence[Array], axes: Sequence[int | None], *, map: _Map) -> Tree:
    if all(axis is None for axis in axes):
        return (results := map(*args)), [None] * len(results)
    over = partial(jax.vmap, in_axes=(list(axes[: map.held]), 0))
    with x64_if(map.push.x64):
        pairs = zip(args[map.held :], axes[map.held :], strict=True)
        tangents = [batching.bdim_at_front(tangent, axis, batch.size) for tangent, axis in pairs]
        results = _linear(over(map.push), over(map.pull), args[: map.held], tangents, map.push.x64)
    return results, [0] * len(results)


_tangents = Primitive("tensorlab_tangents")
_tangents.multiple_results = True
_tangents.def_impl(lambda *args, map: map.push(*args))
_tangents.def_effectful_abstract_eval(lambda *_, map: (map.push.jaxpr.out_avals, map.push.jaxpr.effects))
mlir.register_lowering(_tangents, _lower)
ad.primitive_jvps[_tangents] = _differentiate
ad.primitive_transposes[_tangents] = _transpose
batching.fancy_primitive_batchers[_tangents] = _batch
