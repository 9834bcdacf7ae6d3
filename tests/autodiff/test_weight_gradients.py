"""`tl.grad` takes the names of weights, and `nn` graphs that hold StableHLO."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorlab as tl
from tensorlab.frontends.networks.graph import Graph
from tensorlab.frontends.networks.layers import linear, sigmoid
from tensorlab.frontends.networks.staged import maximum

pytestmark = pytest.mark.usefixtures("quick_compiles")
X, W, G = np.random.default_rng(0).standard_normal((3, 4, 4), np.float32)


def mixed():
    graph = Graph()
    x = graph.input("x", X.shape, X.dtype)
    y = maximum(sigmoid(linear(x, graph.weight("layer.weight", W))), x)
    return graph.module([y.traced(jnp.expm1) * graph.without_gradient(y)], {})


@pytest.mark.parametrize("pipeline", ["canonicalize", "convert-nn-to-stablehlo"])
def test_a_weight_has_the_gradient_that_jax_gives_it(pipeline):
    def function(w, x):
        y = jnp.maximum(jax.nn.sigmoid(x @ w), x)
        return jnp.expm1(y) * jax.lax.stop_gradient(y)

    got = tl.run(tl.grad(tl.apply(mixed(), pipeline), wrt=["layer.weight", 0]), X, G)
    np.testing.assert_allclose(got, jax.vjp(function, W, X)[1](G), rtol=1e-4, atol=1e-6)


def test_an_unknown_weight_is_met_with_the_nearest_name():
    with pytest.raises(tl.Error, match=r"no weight 'layer.wieght'. Did you mean 'layer.weight'"):
        tl.grad(mixed(), wrt="layer.wieght")
