"""A program in 64-bit floats computes the same, more accurately."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.python_programs import define

import tensorlab as tl
from tensorlab.checking.widening import widened_module

X = np.random.default_rng(0).uniform(0.5, 2, (4, 4)).astype(np.float32)
KERNEL = "def f(x):\n y = np.zeros(4, x.dtype)\n for i in range(4):\n  y[i] = np.float16(x[i, i]) + TABLE[i]\n return y"
PROGRAMS = {
    "graph": lambda: tl.from_jax(lambda x: jax.nn.softmax(x.astype("bfloat16") @ X).sum(0), X),
    "random bits": lambda: tl.from_jax(lambda x: x * jax.random.uniform(jax.random.key(0), x.shape), X),
    "scan": lambda: tl.from_jax(lambda x: jax.lax.scan(lambda c, row: (jnp.tanh(c + row), c), x[0], x)[1], X),
    "lapack": lambda: tl.from_jax(lambda x: jnp.linalg.cholesky(x @ x.T + jnp.eye(4)), X),
    "complex": lambda: tl.from_jax(lambda x: jnp.fft.rfft(x).real, X),
    "network": lambda: tl.record(lambda x: x.matmul(x).softmax(dim=1).gelu(), X),
    "kernel": lambda: tl.from_python(define(KERNEL, TABLE=X[0]), X),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_widened_program_gives_the_same_results_in_64_bits(name):
    module = PROGRAMS[name]()
    wide = tl.run(widened_module(module).module, X, backend="reference")
    assert wide.dtype == np.float64
    np.testing.assert_allclose(wide, np.float64(tl.run(module, X, backend="reference")), rtol=0.02, atol=1e-6)


def test_the_widened_program_keeps_what_the_program_rounds_away():
    module = tl.from_jax(lambda x: (x + 1e9) - 1e9, X)
    assert not tl.run(module, X, backend="reference").any()
    np.testing.assert_allclose(tl.run(widened_module(module).module, X, backend="reference"), X, rtol=1e-6)
    assert widened_module(widened_module(tl.from_jax(jnp.exp, X)).module) is None
