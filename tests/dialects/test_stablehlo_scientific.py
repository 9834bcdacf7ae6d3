"""Fourier transforms, linear algebra, random bits, tuples and custom calls, against XLA and jaxlib's verifier."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.mlir import ir
from jax.scipy import linalg
from support import BACKENDS
from support.xla_oracle import (
    as_jaxlib_reads,
    assert_gives,
    assert_lowering_matches,
    assert_matches_xla,
    assert_rejected,
    assert_same_gradients,
    floats,
    lowered,
    parsed_as_jaxlib_does,
    program,
    run_on_xla,
    type_of,
)

import tensorlab as tl

X = floats(3, 3)
POSITIVE = X @ X.T + np.eye(3, dtype=np.float32)


def test_fourier_transforms_keep_their_values_and_gradients():
    def spectra(x):
        return jnp.abs(jnp.fft.ifft(jnp.fft.fft(x) ** 2)), jnp.fft.irfft2(jnp.fft.rfft2(x) * 1j, x.shape)

    assert_same_gradients(spectra, assert_lowering_matches(spectra, X), X)


def test_triangular_ops_read_only_their_triangle():
    solve = "left_side = false, lower = true, unit_diagonal = true, transpose_a = #stablehlo<transpose TRANSPOSE>"
    assert_matches_xla(
        f"""%r0 = stablehlo.cholesky %a, lower = true : T(a)
            %r1 = "stablehlo.triangular_solve"(%x, %a) {{{solve}}} : (T(x), T(a)) -> T(a)""",
        a=np.tril(POSITIVE) + np.triu(X, 1),
        x=X,
    )


def test_batch_norms_and_map_match_xla():
    attrs = "{epsilon = 0.01 : f32, feature_index = 1 : i64}"
    assert_matches_xla(
        f"""%r0:3 = "stablehlo.batch_norm_training"(%x, %s, %s) {attrs} : (T(x), T(s), T(s)) -> (T(x), T(s), T(s))
            %r1 = "stablehlo.batch_norm_inference"(%x, %s, %s, %s, %r0#2) {attrs}
              : (T(x), T(s), T(s), T(s), T(s)) -> T(x)
            %r2:3 = "stablehlo.batch_norm_grad"(%x, %s, %r0#1, %r0#2, %g) {attrs}
              : (T(x), T(s), T(s), T(s), T(x)) -> (T(x), T(s), T(s))
            %r3 = "stablehlo.map"(%x, %g) ({{ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
              %c = stablehlo.atan2 %a, %b : tensor<f32>
              stablehlo.return %c : tensor<f32>
            }}) {{dimensions = array<i64: 0, 1, 2>}} : (T(x), T(x)) -> T(x)""".replace(": f32,", ":f32,"),
        x=floats(2, 3, 2),
        g=floats(2, 3, 2, seed=1),
        s=floats(3),
    )


def test_random_bits_are_those_of_xla():
    lines = [
        f"%r{n}:2 = stablehlo.rng_bit_generator %s, algorithm = {algorithm} : (T(s)) -> (T(s), tensor<3x{element}>)"
        for n, (algorithm, element) in enumerate([("DEFAULT", "ui32"), ("THREE_FRY", "ui64"), ("PHILOX", "ui8")])
    ]
    assert_matches_xla("\n".join(lines), s=np.uint64([3, 2**40]))


def test_rng_draws_from_its_distribution():
    body = """%n = stablehlo.constant dense<[4000]> : tensor<1xi64>
              %r0 = stablehlo.rng %a, %b, %n, distribution = UNIFORM : (f32, f32, tensor<1xi64>) -> tensor<4000xf32>
              %r1 = stablehlo.rng %a, %b, %n, distribution = NORMAL : (f32, f32, tensor<1xi64>) -> tensor<4000xf32>"""
    uniform, normal = map(np.asarray, tl.run(parsed_as_jaxlib_does(program(body, a=X[0, 0], b=X[0, 0])), 1.0, 3.0))
    assert 1 <= uniform.min() < 1.1 and 2.9 < uniform.max() < 3
    np.testing.assert_allclose([normal.mean(), normal.std()], [1, 3], atol=0.4)


def test_tuples_hold_tensors_and_tokens_which_cross_a_loop():
    token, pair = "!stablehlo.token", "tuple<tensor<i32>, !stablehlo.token>"
    assert_matches_xla(
        f"""%a = stablehlo.create_token : {token}
            %w:2 = stablehlo.while(%i = %x, %k = %a) : i32, {token} cond {{
              %c = stablehlo.compare LT, %i, %n : (i32, i32) -> i1
              stablehlo.return %c : i1
            }} do {{
              %j = stablehlo.add %i, %i : i32
              %b = stablehlo.after_all %a, %k : {token}
              stablehlo.return %j, %b : i32, {token}
            }}
            %t = stablehlo.tuple %w#0, %w#1 : {pair}
            %r = stablehlo.get_tuple_element %t[0] : ({pair}) -> i32""",
        x=np.int32(3),
        n=np.int32(20),
    )


DECOMPOSITIONS = {
    "triangular": lambda a, x: (jnp.linalg.cholesky(a), linalg.lu_factor(x), linalg.solve_triangular(a, x, trans=2)),
    "orthogonal": lambda a, x: (jnp.linalg.qr(x), linalg.qr(x, pivoting=True), lax.linalg.ormqr(x, x[0], a)),
    "spectral": lambda a, x: (jnp.linalg.eigh(a), jnp.linalg.eig(x), jnp.linalg.svd(x[:2]), jnp.linalg.svdvals(x)),
    "reduced": lambda a, x: (linalg.schur(x), lax.linalg.hessenberg(x), lax.linalg.tridiagonal(a)),
    "failing": lambda a, x: (jnp.linalg.cholesky(-a), linalg.lu_factor(0 * x)),
}


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("name", DECOMPOSITIONS)
def test_lapack_calls_give_what_lapack_does(name, dtype):
    args = POSITIVE.astype(dtype), (X + 1j * X.T**2 if dtype == np.complex64 else X).astype(dtype)
    text = lowered(DECOMPOSITIONS[name], *args)
    assert_gives(parsed_as_jaxlib_does(text), args, run_on_xla(text, *args), ["jax"])


def test_approximate_top_k_runs_from_its_text():
    assert_lowering_matches(lambda x: (lax.approx_max_k(x, 2), lax.approx_min_k(x, 1, 0)), X)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("%r = stablehlo.custom_call @lapack_sgesv_ffi(%x) : (T(x)) -> T(x)", tl.UnsupportedError, "lies outside"),
        ("%r = stablehlo.custom_call @lapack_sgetrf_ffi(%x) : (T(x)) -> T(x)", tl.RunError, "gives 3"),
        ("%r = stablehlo.custom_call @lapack_spotrf_ffi() : () -> T(x)", tl.RunError, "could not run"),
        (
            """%t = stablehlo.create_token : !stablehlo.token
               %r, %u = "stablehlo.infeed"(%t) : (!stablehlo.token) -> (T(x), !stablehlo.token)""",
            tl.UnsupportedError,
            "outside the program",
        ),
        (
            "%r = stablehlo.uniform_quantize %x : (T(x)) -> tensor<3x3x!quant.uniform<i8:f32, 0.1>>",
            tl.UnsupportedError,
            "quantised types",
        ),
    ],
)
def test_what_cannot_run_is_refused_at_its_line(body, error, message, backend):
    with pytest.raises(error, match=message) as caught:
        tl.run(tl.parse(program(body, x=X)), X, backend=backend)
    assert caught.value.location.line == 2 + body.count("\n")


def test_a_callback_imports_and_is_refused_when_run():
    module = tl.from_jax(lambda x: jax.pure_callback(np.sin, x, x), X)
    with pytest.raises(tl.UnsupportedError, match="calls back into Python"):
        tl.run(module, X)


SOLVE = "{left_side = true, lower = true, unit_diagonal = false, transpose_a = #stablehlo<transpose ADJOINT>}"
NORM = "{epsilon = 0.1 :f32, feature_index = 1}"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("stablehlo.fft %x, type = FFT, length = [3] : (T(x)) -> T(x)", "takes complex numbers"),
        ("stablehlo.fft %z, type = IRFFT, length = [3] : (T(z)) -> tensor<3xf32>", "to be [2]"),
        ("stablehlo.fft %z, type = FFT, length = [3, 3] : (T(z)) -> T(z)", "1 to 3 dimensions"),
        ("stablehlo.cholesky %x : T(x)", "square matrices"),
        (f'"stablehlo.triangular_solve"(%a, %x) {SOLVE} : (T(a), T(x)) -> T(x)', "cannot solve"),
        (
            f'"stablehlo.batch_norm_inference"(%x, %v, %v, %v, %v) {NORM} : (T(x), T(v), T(v), T(v), T(v)) -> T(x)',
            "'scale'",
        ),
        ("stablehlo.dynamic_reshape %x, %n : (T(x), T(n)) -> tensor<?xf32>", "'output_shape' to be a tensor<1xi32>"),
        ("stablehlo.dynamic_iota %n, dim = 2 : (T(n)) -> tensor<?x?xf32>", "has 2 in 'dim'"),
        ("stablehlo.dynamic_broadcast_in_dim %v, %n, dims = [1] : (T(v), T(n)) -> tensor<?x3xf32>", "cannot stretch"),
        ("stablehlo.get_dimension_size %v, dim = 1 : (T(v)) -> tensor<i32>", "has 1 in 'dim'"),
    ],
)
def test_what_jaxlib_refuses_is_explained(line, message):
    arrays = {"x": floats(2, 3), "a": X, "v": floats(2), "z": np.zeros(3, np.complex64), "n": np.int32([2, 3])}
    assert_rejected(f"%r = {line}", message, **arrays)
    for name, array in arrays.items():
        line = line.replace(f"T({name})", str(type_of(array)))
    head = ", ".join(f"%{name}: {type_of(array)}" for name, array in arrays.items())
    with pytest.raises(ir.MLIRError, match=r'"-":1:\d+: (?!expected|custom op)'):
        as_jaxlib_reads(f"func.func @main({head}) {{ %r = {line}  return }}")


def test_six_bit_floats_never_reach_xla():
    module = tl.parse(program("%r = stablehlo.constant dense<[1.5, 2.0]> : tensor<2xf6E2M3FN>"))
    assert tl.run(module, backend="reference").tolist() == [1.5, 2]
    with pytest.raises(tl.UnsupportedError, match="f6E2M3FN"):
        tl.run(module)
    with pytest.raises(tl.UnsupportedError, match="f6E2M3FN"):
        tl.run(tl.parse(program("%r = stablehlo.iota dim = 0 : tensor<2xf6E2M3FN>")), backend="reference")
