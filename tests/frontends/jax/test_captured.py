"""Arrays that an imported function captures become weights, and never pass through text."""

import tracemalloc
from functools import partial

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest

import tensorlab as tl
from tensorlab import ir

RANDOM = np.random.default_rng(0)
W, X = RANDOM.standard_normal((720, 720), np.float32) / 27, RANDOM.standard_normal((2, 720), np.float32)


def names(m):
    attrs = (op.attrs["value"] for op in m.walk() if op.name == "stablehlo.constant")
    return sorted(attr.blob.name for attr in attrs if isinstance(attr, ir.ResourceAttr))


def test_importing_takes_one_copy_of_the_weights():
    w = RANDOM.standard_normal((720, 3_000), np.float32)
    tl.from_jax(lambda x: x @ W, X)
    tracemalloc.start()
    try:
        tl.from_jax(lambda x: x @ w, X)
        assert tracemalloc.get_traced_memory()[1] < 1.2 * w.nbytes
    finally:
        tracemalloc.stop()


def test_weights_are_named_as_the_function_names_them():
    params = {"h": [{"kernel": W}, {"kernel": jnp.array(W + 1)}]}

    def apply(params, x):
        return x @ params["h"][0]["kernel"] @ params["h"][1]["kernel"] @ (W + 2)

    assert names(tl.from_jax(lambda x: apply(params, x), X)) == ["params.h.0.kernel", "params.h.1.kernel", "weight_0"]
    m = tl.from_jax(jax.jit(partial(apply, params)), X)
    assert names(m) == ["h.0.kernel", "h.1.kernel", "weight_0"]
    np.testing.assert_allclose(tl.run(m, X), apply(params, X), rtol=1e-2)


def test_an_array_that_is_captured_twice_is_one_weight():
    m = tl.from_jax(lambda x: jax.jit(lambda y: y @ W)(x @ W), X)
    assert names(m) == ["W", "W"]


def test_a_module_does_not_change_with_the_array():
    w = W.copy()
    m = tl.from_jax(lambda x: x @ w.T + x @ w, X)
    w[...] = 0
    np.testing.assert_allclose(tl.run(m, X), X @ W.T + X @ W, atol=1e-4)


def test_one_number_repeated_stays_a_splat():
    m = tl.from_jax(lambda x: x @ np.ones((720, 720), np.float32), X)
    assert "dense<1.000000e+00> : tensor<720x720xf32>" in str(m)


@pytest.mark.parametrize(
    "dtype", [bool, np.uint8, np.float64, np.complex64, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.int4]
)
def test_weights_of_any_dtype_keep_their_values_through_text(dtype):
    w = RANDOM.integers(-4, 4, (720, 720)).astype(dtype)
    m = tl.from_jax(lambda x: x + jnp.asarray(w).astype(x.dtype), np.complex64(0))
    for each in m, tl.parse(m.text()):
        np.testing.assert_array_equal(
            tl.run(each, np.complex64(0)), w.astype(np.float32 if dtype != np.complex64 else dtype)
        )


def test_weights_go_with_symbolic_shapes():
    m = tl.from_jax(lambda x: x @ W, jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 720"), np.float32))
    assert names(m) == ["W"]
    np.testing.assert_allclose(tl.run(m, X), X @ W, atol=1e-4)


def test_a_few_small_arrays_are_written_in_place():
    w = W[:, :8].copy()
    m = tl.from_jax(lambda x: x @ w, X)
    assert not names(m) and w.tobytes().hex().upper() in str(m)
