"""JAX's default device against the reference backend. `make test-device` runs this file alone.

It needs only JAX, NumPy and pytest, and takes nothing from the other tests. Python kernels must have full precision
under the device's own settings. An imported product has the precision that JAX gives it, so the highest is asked for.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import tensorlab as tl

DEVICE = jax.devices()[0]
PLATFORMS = sorted({"cpu", DEVICE.platform})


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def assert_close(got, want):
    """Tight enough to tell an f32 product from one in TF32 or bf16."""
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        np.testing.assert_allclose(a, b, rtol=0, atol=3e-5 * np.abs(b).max() if b.dtype.kind == "f" else 0)


def assert_agrees_with_reference(module, *args):
    got = tl.run(module, *args)
    assert all(leaf.devices() == {DEVICE} for leaf in jax.tree.leaves(got) if isinstance(leaf, jax.Array))
    assert_close(got, tl.run(module, *args, backend="reference"))


@pytest.fixture
def exact_products():
    with jax.default_matmul_precision("highest"):
        yield


# Imports.


@jax.custom_vjp
def rounded(x):
    return jnp.round(x)


rounded.defvjp(lambda x: (jnp.round(x), None), lambda _, g: (g,))


def attention(x, w):
    return jax.nn.softmax(x @ w @ x.T / 16) @ jax.nn.relu(x)


def pooled_convolution(x, w):
    y = lax.conv(x.reshape(1, 2, 8, 8), w.reshape(32, 2, 2, 2), (1, 1), "SAME")
    return lax.reduce_window(y, -np.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")


def recurrent(x, w):
    return lax.scan(lambda h, row: (jnp.tanh(h @ w / 8 + row), h), x[0], x)[1]


def dropout(x, w):
    return rounded(x) * jax.random.bernoulli(jax.random.key(0), 0.5, x.shape) + w[0]


def lookup(x, w):
    return jnp.sort(x, 1) + w[jnp.argmax(x, 1) + 4]  # Some of these rows are out of range.


MODELS = [attention, pooled_convolution, recurrent, dropout, lookup]
ARGS = floats(8, 16), floats(16, 16, seed=1)


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("model", MODELS)
def test_an_imported_model_runs(exact_products, model, platform):
    module = tl.from_jax(model, *ARGS, platform=platform)
    assert_agrees_with_reference(tl.apply(module, "inline,canonicalize,cse"), *ARGS)


def test_linear_algebra_that_was_lowered_for_a_cpu_runs(exact_products):
    args = floats(8, 8) + 8 * np.eye(8, dtype=np.float32), floats(8, seed=1)
    assert_agrees_with_reference(tl.from_jax(jnp.linalg.solve, *args), *args)


@pytest.mark.parametrize("model", MODELS)
def test_an_imported_model_has_its_gradient(exact_products, model):
    def gradient(function):
        return jax.grad(lambda *args: (function(*args) ** 2).sum(), (0, 1))

    wanted = tl.run(tl.from_jax(gradient(model), *ARGS), *ARGS, backend="reference")
    assert_close(jax.jit(gradient(tl.to_jax(tl.from_jax(model, *ARGS))))(*ARGS), wanted)


# Loop kernels.


def product_in_loops(x, w):
    y = np.zeros((x.shape[0], w.shape[1]), x.dtype)
    for i in range(x.shape[0]):
        for j in range(w.shape[1]):
            for k in range(w.shape[0]):
                y[i, j] += x[i, k] * w[k, j]
    return y


def whole_product(x, w):
    return x @ w


def stencil(x, w):
    y = np.zeros(x.shape, x.dtype)
    for i in range(1, x.shape[0] - 1):
        for j in range(x.shape[1]):
            y[i, j] = (x[i - 1, j] + x[i + 1, j]) / 2 + np.exp(w[i, j])
    return y


def running_sums(x, w):
    y = np.zeros(x.shape, x.dtype)
    for i in range(x.shape[0]):
        total = np.float32(0)
        for j in range(i + 1):
            if x[i, j] > 0:
                total = total / 2 + x[i, j] * w[i, j]
            y[i, j] = total
    return y


def histogram(keys):
    counts = np.zeros(5, np.int32)
    for i in range(len(keys)):
        counts[keys[i]] += 1
    return counts


KERNELS = [product_in_loops, whole_product, stencil, running_sums]


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_loop_kernel_runs(kernel):
    module = tl.from_python(kernel, *ARGS)
    assert_agrees_with_reference(module, *ARGS)
    assert_close(tl.run(module, *ARGS, device=DEVICE), kernel(*ARGS))


def test_a_subscript_from_data_is_checked():
    keys = np.int32([0, 3, 3, 4, 1, 3])
    module = tl.from_python(histogram, keys)
    assert tl.run(module, keys).tolist() == [1, 1, 0, 3, 1]
    with pytest.raises(tl.RunError):
        tl.run(module, keys + 1)


@pytest.mark.parametrize("kernel", [product_in_loops, whole_product, stencil])
def test_a_loop_kernel_has_the_slope_of_a_difference_quotient(kernel):
    module, cotangent = tl.from_python(kernel, *ARGS), floats(8, 16, seed=2)
    gradients = jax.vjp(tl.to_jax(module), *ARGS)[1](cotangent)
    x, w = (np.float64(each) for each in ARGS)
    steps = [1e-6 * np.float64(each) for each in (floats(8, 16, seed=3), floats(16, 16, seed=4))]
    change = ((kernel(x + steps[0], w + steps[1]) - kernel(x - steps[0], w - steps[1])) * cotangent).sum() / 2
    assert sum((np.float64(g) * step).sum() for g, step in zip(gradients, steps, strict=True)) == pytest.approx(
        change, 1e-4
    )


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_derived_gradient_runs(kernel):
    pytest.importorskip("islpy")
    module, cotangent = tl.from_python(kernel, *ARGS), floats(8, 16, seed=2)
    backward = tl.grad(module, wrt=[0, 1])
    wanted = tl.run(backward, *ARGS, cotangent, backend="reference")
    assert_close(tl.run(backward, *ARGS, cotangent), wanted)
    assert_close(jax.vjp(tl.to_jax(module), *ARGS)[1](cotangent), wanted)


def test_native_code_runs_beside_the_device():
    pytest.importorskip("llvmlite")
    assert_close(tl.run(tl.from_python(stencil, *ARGS), *ARGS, backend="native"), stencil(*ARGS))


# Checking and timing.


def chain(x, w):
    return x @ w @ w[:, :1]


def test_check_tells_a_right_rewrite_from_a_wrong_one():
    before = tl.from_jax(attention, *ARGS)
    wrong = tl.rule("stablehlo.maximum(x, 0) -> x")
    assert tl.check(before, tl.apply(before, "inline,stablehlo-simplify"), inputs=ARGS).status == "agree"
    assert tl.check(before, tl.apply(before, [wrong]), inputs=ARGS).status == "differ"


def test_compare_times_two_programs(exact_products):
    before = tl.from_jax(chain, *ARGS)
    after = tl.apply(before, "inline,stablehlo-reorder-dots")
    comparison = tl.compare(before, after, inputs=ARGS, device=DEVICE, seconds=0.2)
    assert comparison.verdict.status == "agree"
    assert comparison.speed, comparison.obstacle
