"""`from_jax` says what to do with what it cannot import, and doing that works."""

import jax
import numpy as np
import pytest
from jax.experimental import pallas

import tensorlab as tl

X = np.arange(8, dtype=np.float32).reshape(4, 2)


def test_a_stateful_nnx_module_must_pass_its_state():
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)  # It uses private names that the newest JAX may lack.
    model = nnx.BatchNorm(2, rngs=nnx.Rngs(0))
    with pytest.raises(tl.UnsupportedError, match=r"model\.eval\(\).*nnx\.split"):
        tl.from_jax(model, X)
    graph, state = nnx.split(model)
    module = tl.from_jax(lambda state, x: nnx.call((graph, state))(x), state, X)
    np.testing.assert_allclose(tl.run(module, state, X)[0], model(X), rtol=1e-5)


def test_a_pallas_kernel_must_be_interpreted():
    def kernel(x, y):
        y[...] = x[...] + 1

    like = jax.ShapeDtypeStruct(X.shape, X.dtype)
    with pytest.raises(tl.UnsupportedError, match="interpret=True"):
        tl.from_jax(pallas.pallas_call(kernel, like), X)
    np.testing.assert_array_equal(tl.run(tl.from_jax(pallas.pallas_call(kernel, like, interpret=True), X), X), X + 1)
