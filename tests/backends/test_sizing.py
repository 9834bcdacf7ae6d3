"""Arrays whose size a program computes, on XLA. `run` would hand these kernels to native code, so `to_jax` is used."""

import jax
import numpy as np
import pytest

import tensorlab as tl

X = np.random.default_rng(0).standard_normal(6).astype(np.float32)


def sized_by_an_argument(x, n):
    table = np.zeros((n, n + 1), np.float32)
    for i in range(n):
        table[i, i:] = x[i] * x[: n + 1 - i]
    return table.reshape(-1)[::2] * np.arange(n, dtype=np.float32).sum()


def sized_by_a_loop(x, n):
    total = np.float32(0)
    for i in range(len(x)):
        window = np.ones(i + 1, np.float32)
        window[i] = x[i]
        total += window @ x[: i + 1] + n
    return total


def sized_by_a_mask(x, n):
    kept = x[x > 0]
    return (kept[::-1] * kept * np.arange(len(kept), dtype=np.float32)).sum() * n


@pytest.mark.parametrize("kernel", [sized_by_an_argument, sized_by_a_loop, sized_by_a_mask])
def test_a_size_that_is_known_or_bounded_can_be_traced(kernel):
    function = tl.to_jax(tl.from_python(kernel, X, 2))
    for n in 2, 3:
        np.testing.assert_allclose(jax.jit(function, static_argnums=1)(X, n), kernel(X, n), rtol=1e-5)
    slopes = [(kernel(X + step, 3).sum() - kernel(X - step, 3).sum()) / 0.02 for step in np.eye(6, dtype="f") / 100]
    np.testing.assert_allclose(jax.grad(lambda x: function(x, 3).sum())(X), slopes, atol=1e-2)


def test_a_subscript_is_checked_against_the_true_size():
    def beyond(x, n):
        for i in range(len(x)):
            window = np.ones(i + n, np.float32)
            x[i] = window[int(x[i])]

    function = tl.to_jax(tl.from_python(beyond, X, 1))
    assert (function(np.arange(6, dtype=np.float32), 1) == 1).all()
    with pytest.raises(tl.RunError, match="out of bounds"):
        function(np.ones(6, np.float32), 1)
    with pytest.raises(tl.RunError, match="negative size"):
        function(np.zeros(6, np.float32), -1)


def test_a_result_whose_size_depends_on_data_is_given_unless_jax_is_tracing():
    def positive(x):
        return x[x > 0]

    function = tl.to_jax(tl.from_python(positive, X))
    for x in X, -X, jax.numpy.abs(X):
        np.testing.assert_array_equal(function(x), positive(x))
    with pytest.raises(tl.UnsupportedError, match="has a shape that depends on data"):
        jax.jit(function)(X)
