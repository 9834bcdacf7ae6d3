"""`m.extract`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorlab as tl

rng = np.random.default_rng(0)
X, WEIGHTS = rng.standard_normal((2, 8), np.float32), rng.standard_normal((3, 8, 8), np.float32)


@jax.jit
def block(x, w):
    with jax.named_scope("mlp"):
        y = jax.nn.relu(x @ w) * 2
    return x + y


def model(x):
    for i, w in enumerate(WEIGHTS):
        with jax.named_scope(f"h_{i}"):
            x = block(x, w)
    return {"y": x}


def test_a_layer_holds_its_weights_and_takes_the_rest():
    m = tl.from_jax(model, X)
    np.testing.assert_allclose(tl.run(m.extract("h_1"), X), block(X, WEIGHTS[1]), rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(tl.run(m.extract("h_2.mlp"), X), np.maximum(X @ WEIGHTS[2], 0) * 2, atol=1e-5)


def test_a_layer_in_a_loop_is_one_iteration():
    m = tl.from_jax(lambda x: jax.lax.fori_loop(0, 3, lambda _, x: jax.named_scope("step")(jnp.tanh)(x) + 1, x), X)
    np.testing.assert_allclose(tl.run(m.extract("step"), X), np.tanh(X), rtol=1e-5)


def test_a_name_of_several_layers_lists_them():
    with pytest.raises(tl.Error, match=r"'mlp' names 3 layers, so say which to extract: .*h_0"):
        tl.from_jax(model, X).extract("mlp")
