"""The LAPACK routines that JAX calls on a CPU, each in terms of the `jax.lax.linalg` function that emits it.

A routine takes the call's operands, and its settings as keywords. Most settings are letters, which arrive as their
codes. An `info` result is 0 on success; JAX reports a failure as NaN, from which we tell that there was one.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax.lax import linalg

from tensorlab.dialects.stablehlo.jax_rules.linear_algebra import cholesky, hermitian
from tensorlab.ir import UnsupportedError, Values
from tensorlab.ir.machine import Array


def _info(matrices: Array) -> Array:
    return jnp.isnan(matrices).any((-2, -1)).astype(np.int32)


def _success(matrices: Array) -> Array:
    return jnp.zeros(matrices.shape[:-2], np.int32)


def _is(code: int, letters: str) -> bool:
    return chr(code) in letters


def _eigenvalues(values: Array, a: Array) -> Values:
    """A routine for real matrices gives real and imaginary parts."""
    return (values,) if a.dtype.kind == "c" else (values.real, values.imag)


def _potrf(a: Array, *, uplo: int) -> Values:
    lower = _is(uplo, "L")
    factor = cholesky(a, lower)
    return factor + (jnp.triu(a, 1) if lower else jnp.tril(a, -1)), _info(factor)


def _getrf(a: Array) -> Values:
    """Pivots count from 1, and so does `info`, the place of the first zero on the diagonal."""
    factors, pivots, _ = linalg.lu(a)
    zeros = jnp.diagonal(factors, axis1=-2, axis2=-1) == 0
    info = jnp.where(zeros.any(-1), zeros.argmax(-1) + 1, 0).astype(np.int32) if a.size else _success(a)
    return factors, pivots + 1, info


def _trsm(a: Array, b: Array, alpha: Array = None, *, side: int, uplo: int, trans_x: int, diag: int) -> Values:
    x = linalg.triangular_solve(
        a,
        b if alpha is None else alpha * b,
        left_side=_is(side, "L"),
        lower=_is(uplo, "L"),
        transpose_a=_is(trans_x, "TC"),
        conjugate_a=_is(trans_x, "C"),
        unit_diagonal=_is(diag, "U"),
    )
    return (x,)


def _geqrf(a: Array) -> Values:
    reflectors, scales = jnp.linalg.qr(a, mode="raw")
    return reflectors.mT, scales


def _geqp3(a: Array, fixed_columns: Array) -> Values:
    """JAX never fixes a column, and has no function that does."""
    *_, order = linalg.qr(a, pivoting=True, full_matrices=False)
    reflectors, scales = _geqrf(jnp.take_along_axis(a, order[..., None, :], -1))
    return reflectors, order + 1, scales


def _syevd(a: Array, *, mode: int, uplo: int) -> Values:
    lower = _is(uplo, "L")
    vectors, values = linalg.eigh(hermitian(a, lower), lower=lower, symmetrize_input=False)
    return vectors, values, _info(values[..., None])


def _geev(a: Array, *, compute_left: int, compute_right: int) -> Values:
    wanted = _is(compute_left, "V"), _is(compute_right, "V")
    values, *found = linalg.eig(a, compute_left_eigenvectors=wanted[0], compute_right_eigenvectors=wanted[1])
    left, right = (found.pop(0) if each else jnp.zeros(a.shape, values.dtype) for each in wanted)
    return *_eigenvalues(values, a), left, right, _info(values[..., None])


def _gesdd(a: Array, *, mode: int, algorithm: linalg.SvdAlgorithm | None = None) -> Values:
    if _is(mode, "AS"):
        u, values, vt = linalg.svd(a, full_matrices=_is(mode, "A"), algorithm=algorithm)
        return a, values, u, vt, _info(values[..., None])
    values = linalg.svd(a, full_matrices=False, compute_uv=False, algorithm=algorithm)
    return a, values, None, None, _info(values[..., None])


def _gees(a: Array, *, mode: int, sort: int) -> Values:
    if not _is(sort, "N"):
        raise UnsupportedError("sorts the eigenvalues of a Schur form, which JAX cannot do.")
    form, *vectors = linalg.schur(a, compute_schur_vectors=_is(mode, "V"))
    values = jnp.diagonal(form, axis1=-2, axis2=-1)
    if a.dtype.kind != "c":  # Each 2 x 2 block on the diagonal holds a conjugate pair.
        above, below = (jnp.diagonal(form, offset, -2, -1) for offset in (1, -1))
        parts, none = jnp.sqrt(jnp.abs(above * below)), jnp.zeros_like(values[..., :1])
        values += 1j * (jnp.concatenate([parts, none], -1) - jnp.concatenate([none, parts], -1))
    return form, vectors[0] if vectors else None, *_eigenvalues(values, a), _success(a), _info(form)


def _gehrd(a: Array, *, low: int, high: int) -> Values:
    if (low, high) != (1, a.shape[-1]):
        raise UnsupportedError("reduces only a part of a matrix, which JAX cannot do.")
    form, scales = linalg.hessenberg(a)
    return form, scales, _success(a)


def _gtsv(below: Array, diagonal: Array, above: Array, b: Array) -> Values:
    x = linalg.tridiagonal_solve(below, diagonal, above, b)
    return None, None, None, x, _info(x)


_REAL_AND_COMPLEX: dict[str, Callable[..., Values]] = {
    "potrf": _potrf,
    "getrf": _getrf,
    "trsm": _trsm,
    "geqrf": _geqrf,
    "geqp3": _geqp3,
    "geev": _geev,
    "gesdd": _gesdd,
    "gesvd": partial(_gesdd, algorithm=linalg.SvdAlgorithm.QR),
    "gees": _gees,
    "gehrd": _gehrd,
    "gtsv": _gtsv,
}
_RENAMED_FOR_COMPLEX: dict[tuple[str, str], Callable[..., Values]] = {
    ("syevd", "heevd"): _syevd,
    ("sytrd", "hetrd"): lambda a, *, uplo: (*linalg.tridiagonal(a, lower=_is(uplo, "L")), _success(a)),
    ("orgqr", "ungqr"): lambda a, scales: (linalg.householder_product(a, scales),),
    ("ormqr", "unmqr"): lambda *arrays, left, transpose: (linalg.ormqr(*arrays, left=left, transpose=transpose),),
}

ROUTINES: dict[str, Callable[..., Values]] = {
    **{f"lapack_{letter}{name}_ffi": routine for name, routine in _REAL_AND_COMPLEX.items() for letter in "sdcz"},
    **{
        f"lapack_{letter}{name}_ffi": routine
        for names, routine in _RENAMED_FOR_COMPLEX.items()
        for name, letters in zip(names, ("sd", "cz"), strict=True)
        for letter in letters
    },
    "tridiagonal_solve_perturbed_ffi": lambda *arrays: (linalg.tridiagonal_solve(*arrays, perturb_singular=True),),
}
"""By the target of the call. A result of `None` is one that the routine uses as scratch space."""
