"""64-bit values without JAX's global setting.

A bare `jax.enable_x64` scope is not enough: the caller's `jit`, `grad` and `vmap` come back to the
traced code after the scope has closed. So that code hides in a primitive, each of whose rules
opens the scope again.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Primitive, jaxpr_as_fun
from jax.interpreters import ad, batching, mlir, partial_eval
from numpy.typing import DTypeLike

from tensorlab.backends.jax.staging import Tree, holding_others
from tensorlab.backends.signature import Signature
from tensorlab.dialects._jax_settings import tracing_settings
from tensorlab.ir.machine import Array

_X64_DTYPES = frozenset(map(np.dtype, ["int64", "uint64", "float64", "complex128"]))


def needs_x64(dtype: DTypeLike) -> bool:
    """Whether JAX narrows this dtype, unless it is told not to."""
    return np.dtype(dtype) in _X64_DTYPES


def has_x64_types(signature: Signature) -> bool:
    types = (*signature.inputs, *signature.results)
    return any(type.scalar.storage is not None and needs_x64(type.dtype) for type in types)


def x64_if(is_needed: bool) -> AbstractContextManager[None]:
    scope: AbstractContextManager[None] = jax.enable_x64(is_needed or jax.enable_x64.value)
    return scope


@dataclass(frozen=True, eq=False)
class Staged:
    """A function that was traced once, from flat arrays to flat arrays."""

    jaxpr: ClosedJaxpr
    results: jax.tree_util.PyTreeDef
    x64: bool

    def flat(self, *args: Array) -> Tree:
        return jaxpr_as_fun(self.jaxpr)(*args)

    def __call__(self, *args: Tree) -> Tree:
        if not self.x64:
            return self.results.unflatten(self.flat(*jax.tree.leaves(args)))
        with jax.enable_x64(True):
            return self.results.unflatten(_x64_call.bind(*jax.tree.leaves(args), staged=self))


def stage(function: Callable[..., Tree], *args: Tree, x64: bool) -> Staged:
    with x64_if(x64), tracing_settings():
        jaxpr, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
    return Staged(jaxpr, jax.tree.structure(shapes), x64)


def _in_x64(function: Callable[..., Tree], *args: Tree) -> Tree:
    return stage(function, *args, x64=True)(*args)


def _evaluate(*args: Array, staged: Staged) -> Tree:
    with jax.enable_x64(True):
        return staged.flat(*args)


def _lower(context: mlir.LoweringRuleContext, *args: Array, staged: Staged) -> Tree:
    with jax.enable_x64(True):
        return mlir.lower_fun(staged.flat, multiple_results=True)(context, *args)


def _differentiate(primals: Sequence[Array], tangents: Sequence[Array], *, staged: Staged) -> Tree:
    """In two calls, the second linear in the tangents, which is what reverse mode needs in order to transpose it."""
    moving = [at for at, tangent in enumerate(tangents) if type(tangent) is not ad.Zero]
    inexact = [jnp.issubdtype(aval.dtype, jnp.inexact) for aval in staged.jaxpr.out_avals]

    def linearize(*primals: Array) -> Tree:
        return jax.linearize(holding_others(staged.flat, primals, moving), *(primals[at] for at in moving))

    def push(linear: Callable[..., Tree], *tangents: Array) -> Tree:
        return [tangent if has else None for tangent, has in zip(linear(*tangents), inexact, strict=True)]

    results, linear = _in_x64(linearize, *primals)
    pushed = _in_x64(push, linear, *(tangents[at] for at in moving))
    zeros = [ad.Zero(aval.to_tangent_aval()) for aval in staged.jaxpr.out_avals]
    return results, [zero if tangent is None else tangent for tangent, zero in zip(pushed, zeros, strict=True)]


def _transpose(cotangents: Sequence[Array], *args: Array, staged: Staged) -> Tree:
    linear = [at for at, arg in enumerate(args) if ad.is_undefined_primal(arg)]
    held = [None if at in linear else arg for at, arg in enumerate(args)]
    # Zeros stay symbolic, in and out: one that was written out would turn an infinite slope into NaN.
    given = {at: cotangent for at, cotangent in enumerate(cotangents) if type(cotangent) is not ad.Zero}

    def pull(held: Sequence[Array], given: dict[int, Array]) -> Tree:
        def used(*tangents: Array) -> dict[int, Array]:
            results = holding_others(staged.flat, held, linear)(*tangents)
            return {at: results[at] for at in given}

        # Not `jax.vjp`: the linear part of a `custom_vjp` function can be transposed, but not differentiated.
        return jax.linear_transpose(used, *(args[at].aval for at in linear))(given)

    pulled = dict(zip(linear, _in_x64(pull, held, given), strict=True))
    _, reached = partial_eval.dce_jaxpr(staged.jaxpr.jaxpr, [at in given for at in range(len(cotangents))])
    return [pulled.get(at) if is_reached else None for at, is_reached in enumerate(reached[-len(args) :])]


def _batch(_: object, args: Sequence[Array], axes: Sequence[int | None], *, staged: Staged) -> Tree:
    if all(axis is None for axis in axes):
        results = _x64_call.bind(*args, staged=staged)
        return results, [None] * len(results)
    results = _in_x64(jax.vmap(staged.flat, in_axes=tuple(axes)), *args)
    return results, [0] * len(results)


_x64_call = Primitive("tensorlab_x64")
_x64_call.multiple_results = True
_x64_call.def_impl(_evaluate)
_x64_call.def_effectful_abstract_eval(lambda *_, staged: (staged.jaxpr.out_avals, staged.jaxpr.effects))
mlir.register_lowering(_x64_call, _lower)
ad.primitive_jvps[_x64_call] = _differentiate
ad.primitive_transposes[_x64_call] = _transpose
batching.fancy_primitive_batchers[_x64_call] = _batch


def call_host(function: Callable[..., None], *args: Tree, ordered: bool = False) -> None:
    """Calls a Python function at run time, on NumPy values. JAX would narrow 64-bit ones, so they travel as bytes."""
    leaves, structure = jax.tree.flatten(args)
    layouts = [(leaf.dtype, leaf.shape) for leaf in leaves]

    def send(*leaves: Array) -> None:
        sent = [jnp.ravel(leaf).view(np.uint32) if needs_x64(leaf.dtype) else leaf for leaf in leaves]
        jax.debug.callback(receive, *sent, ordered=ordered)

    def receive(*sent: Array) -> None:
        arrays = [np.array(x).view(dtype).reshape(shape)[()] for x, (dtype, shape) in zip(sent, layouts, strict=True)]
        function(*jax.tree.unflatten(structure, arrays))

    if not jax.enable_x64.value and any(needs_x64(dtype) for dtype, _ in layouts):
        _in_x64(send, *leaves)
    else:
        send(*leaves)
