"""Fourier transforms, triangular matrices and batch normalisation on JAX."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import without
from tensorlab.dialects.stablehlo.sizes import sized_for
from tensorlab.ir import Machine, Op, Values
from tensorlab.ir.machine import Array


@stablehlo.jax("fft")
def _fft(machine: Machine, op: Op, x: Array) -> Array:
    type = sized_for(op, [x])["result"].type
    if not x.size or not type.size:
        return jnp.zeros(type.shape, type.dtype)
    return lax.fft(jnp.asarray(x), lax.FftType[op["fft_type"]], op["fft_length"])


def hermitian(a: Array, lower: bool) -> Array:
    """The whole matrix that one triangle stands for."""
    return jnp.tril(a) + jnp.tril(a, -1).mT.conj() if lower else jnp.triu(a) + jnp.triu(a, 1).mT.conj()


def cholesky(a: Array, lower: bool) -> Array:
    """The other triangle is zero. A matrix that is not positive definite gives NaN."""
    if not lower:
        return cholesky(jnp.conj(a).mT, True).mT.conj()
    whole = hermitian(a, lower)  # JAX's derivative holds only for such a matrix.
    wide = whole if a.dtype.itemsize >= 4 else whole.astype(np.float32)  # LAPACK has no smaller floats.
    return lax.linalg.cholesky(wide, symmetrize_input=False).astype(a.dtype)


@stablehlo.jax("cholesky")
def _cholesky(machine: Machine, op: Op, a: Array) -> Array:
    return cholesky(a, op["lower"])


@stablehlo.jax("triangular_solve")
def _triangular_solve(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    flags = {name: op[name] for name in ("left_side", "lower", "unit_diagonal")}
    how = op["transpose_a"]
    return lax.linalg.triangular_solve(a, b, transpose_a=how != "NO_TRANSPOSE", conjugate_a=how == "ADJOINT", **flags)


def _other_axes(op: Op, x: Array) -> tuple[int, ...]:
    return without(range(x.ndim), [op["feature_index"]])


@stablehlo.jax("batch_norm_inference")
def _normalise(machine: Machine, op: Op, x: Array, *for_each_feature: Array) -> Array:
    scale, offset, mean, variance = (jnp.expand_dims(each, _other_axes(op, x)) for each in for_each_feature)
    return scale * ((x - mean) / jnp.sqrt(variance + float(op["epsilon"]))) + offset


@stablehlo.jax("batch_norm_training")
def _batch_norm_training(machine: Machine, op: Op, x: Array, scale: Array, offset: Array) -> Values:
    mean, variance = jnp.mean(x, _other_axes(op, x)), jnp.var(x, _other_axes(op, x))
    return _normalise(machine, op, x, scale, offset, mean, variance), mean, variance


@stablehlo.jax("batch_norm_grad")
def _batch_norm_grad(
    machine: Machine, op: Op, x: Array, scale: Array, mean: Array, variance: Array, given: Array
) -> Values:
    axes = _other_axes(op, x)
    scale, mean, variance = (jnp.expand_dims(each, axes) for each in (scale, mean, variance))
    deviation = jnp.sqrt(variance + float(op["epsilon"]))
    normal = (x - mean) / deviation
    shift, stretch = (jnp.mean(each, axes, keepdims=True) for each in (given, given * normal))
    return scale / deviation * (given - shift - normal * stretch), jnp.sum(given * normal, axes), jnp.sum(given, axes)
