"""Lets `jax.grad` use the gradient that `tl.grad` derives, where JAX cannot see inside a program."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax.custom_derivatives import CustomVJPPrimal, SymbolicZero

from tensorlab.autodiff.loops import differentiate
from tensorlab.backends.arguments import is_tracer
from tensorlab.backends.jax.x64 import has_x64_types, x64_if
from tensorlab.backends.signature import Outcome, Signature
from tensorlab.dialects.loop.dialect import PARALLEL, VECTORIZE
from tensorlab.ir import ComplexType, FloatType
from tensorlab.ir.machine import Array
from tensorlab.scheduling import Schedule

Call = Callable[[Sequence[Array]], Outcome]
Positions = tuple[int, ...]
Arrays = dict[int, Array]
"""Some of the arguments, by position."""
_INEXACT = (FloatType, ComplexType)


def gradient_of(signature: Signature, wrt: Positions, updated: Positions) -> Signature:
    """The gradient of a program that was scheduled for threads or vectors gets an automatic schedule."""
    m = signature.program.module
    gradient = differentiate(m, signature.function, wrt, "auto", updated)
    is_scheduled = any(PARALLEL in op.attrs or VECTORIZE in op.attrs for op in m.walk())
    return Signature(Schedule(gradient).auto().module if is_scheduled else gradient, signature.name)


def with_gradient(
    signature: Signature, call: Call, gradient: Callable[[Positions, Positions], Call], args: Sequence[Array]
) -> Outcome:
    """`call(args)`, with a custom VJP. The backward pass starts from the arguments, so nothing else is kept for it."""
    traced = {at: arg for at, arg in enumerate(args) if is_tracer(arg)}
    if not traced:
        return call(args)
    x64 = has_x64_types(signature)

    def merged(traced: Arrays) -> list[Array]:
        return [traced.get(at, arg) for at, arg in enumerate(args)]

    @jax.custom_vjp
    def function(traced: Arrays) -> tuple[list[Array], Arrays]:
        return call(merged(traced))[:2]

    def forward(primals: dict[int, CustomVJPPrimal]) -> tuple[tuple[list[Array], Arrays], tuple[Arrays, Arrays]]:
        traced = {at: primal.value for at, primal in primals.items()}
        moving = [at for at in traced if primals[at].perturbed and isinstance(signature.inputs[at].scalar, _INEXACT)]
        return function(traced), (traced, dict.fromkeys(moving))

    def backward(kept: tuple[Arrays, Arrays], cotangents: tuple[list[Array], Arrays]) -> tuple[Arrays]:
        (traced, moving), (results, written) = kept, cotangents
        written = {at: each for at, each in written.items() if _is_given(each)}
        if not moving or not (written or any(map(_is_given, results))):
            return (dict.fromkeys(traced),)
        with x64_if(x64):
            pairs = zip(results, signature.results, strict=True)
            given = [each if _is_given(each) else jnp.zeros(each.shape, type.dtype) for each, type in pairs]
            found = gradient(tuple(moving), tuple(written))([*merged(traced), *given, *written.values()]).results
        return (dict.fromkeys(traced) | dict(zip(moving, found, strict=True)),)

    function.defvjp(forward, backward, symbolic_zeros=True)
    with x64_if(x64):
        return Outcome(*function(traced))


def _is_given(cotangent: Array) -> bool:
    return not isinstance(cotangent, SymbolicZero) and cotangent.dtype != jax.dtypes.float0
