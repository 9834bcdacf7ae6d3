"""Lets `jax.grad` use the gradient that `tl.grad` derives, where JAX cannot see inside a program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from tensorlab.autodiff.loops import differentiate
from tensorlab.backends.arguments import is_tracer
from tensorlab.backends.jax.x64 import is_wide, x64_if
from tensorlab.backends.signature import Outcome, Signature
from tensorlab.dialects.loop.dialect import PARALLEL, VECTORIZE
from tensorlab.ir import FloatType, Module
from tensorlab.scheduling import Schedule

Call = Callable[[Sequence[Any]], Outcome]

_gradients: WeakKeyDictionary[Module, dict[Any, Module]] = WeakKeyDictionary()


def _gradient(m: Module, signature: Signature, wrt: tuple[int, ...], updated: tuple[int, ...]) -> Module:
    """The gradient of a program that was scheduled for threads or vectors gets an automatic schedule."""
    known = _gradients.setdefault(m, {})
    if (key := (signature.name, wrt, updated)) not in known:
        gradient = differentiate(m, signature.function, wrt, "auto", updated)
        is_scheduled = any(PARALLEL in op.attrs or VECTORIZE in op.attrs for op in m.walk())
        known[key] = Schedule(gradient).auto().module if is_scheduled else gradient
    return known[key]


def with_gradient(m: Module, signature: Signature, call: Call, compile: Callable[[Module], Call]) -> Call:
    """The call, with a custom VJP. The way back starts from the arguments, so nothing else is kept for it."""
    types = (*signature.inputs, *signature.results)
    wide = any(type.scalar.storage is not None and is_wide(type.dtype) for type in types)

    def differentiable(args: Sequence[Any]) -> Outcome:
        def merged(traced: dict[int, Any]) -> list[Any]:
            return [traced.get(at, arg) for at, arg in enumerate(args)]

        def function(traced: dict[int, Any]) -> Any:
            return call(merged(traced))[:2]

        def forward(primals: dict[int, Any]) -> Any:
            traced = {at: primal.value for at, primal in primals.items()}
            moving = [at for at in traced if primals[at].perturbed and isinstance(types[at].scalar, FloatType)]
            return wrapped(traced), (traced, dict.fromkeys(moving))

        def backward(kept: Any, cotangents: Any) -> Any:
            (traced, moving), (results, written) = kept, cotangents
            written = {at: each for at, each in written.items() if _is_given(each)}
            if not moving or not (written or any(map(_is_given, results))):
                return (dict.fromkeys(traced),)
            with x64_if(wide):
                pairs = zip(results, signature.results, strict=True)
                given = [each if _is_given(each) else jnp.zeros(each.shape, type.dtype) for each, type in pairs]
                gradient = compile(_gradient(m, signature, tuple(moving), tuple(written)))
                found = gradient([*merged(traced), *given, *written.values()]).results
            return (dict.fromkeys(traced) | dict(zip(moving, found, strict=True)),)

        traced = {at: arg for at, arg in enumerate(args) if is_tracer(arg)}
        if not traced:
            return call(args)
        wrapped = jax.custom_vjp(function)
        wrapped.defvjp(forward, backward, symbolic_zeros=True)
        with x64_if(wide):
            return Outcome(*wrapped(traced))

    return differentiable


def _is_given(cotangent: Any) -> bool:
    return not isinstance(cotangent, SymbolicZero) and cotangent.dtype != jax.dtypes.float0
