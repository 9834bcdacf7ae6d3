"""`stablehlo-channels-last`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import assert_round_trips, op_names
from support.image_programs import image_program

import tensorlab as tl

RNG = np.random.default_rng(0)
X, W = RNG.standard_normal((2, 4, 6, 5), np.float32), RNG.standard_normal((4, 4, 3, 3), np.float32)
LAST = "[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]"


def convolve(x, w):
    return lax.conv(x, w, (1, 1), "SAME")


def group_norm(x):
    groups = x.reshape(len(x), 2, -1)
    return (groups - groups.mean(2, keepdims=True)).reshape(x.shape)


def layer_norm(x):
    y = x.transpose(0, 2, 3, 1)
    return x + jnp.tanh((y - y.mean(3, keepdims=True)).transpose(0, 3, 1, 2))


BETWEEN = {
    "composites": lambda x: jax.nn.relu6(jax.nn.relu(x) ** 2) * lax.stop_gradient(x),
    "softmax": lambda x: jax.nn.softmax(x, 1),
    "gate": lambda x: x * jax.nn.sigmoid(x.mean((2, 3), keepdims=True)) + jnp.arange(4.0)[:, None, None],
    "pool": lambda x: lax.reduce_window(x, -np.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "SAME"),
    "halves": lambda x: jnp.pad(jnp.concatenate([x[:, 2:], -x[:, :2]], 1), [(0, 0), (0, 0), (1, 0), (0, 2)]),
    "resize": lambda x: jax.image.resize(x.repeat(2, 2), (2, 4, 7, 9), "nearest"),
    "group norm": group_norm,
    "layer norm": layer_norm,
}


def imported(function, *args):
    return tl.apply(tl.from_jax(function, *args), "inline,canonicalize,cse")


def sandwich(between):
    return imported(lambda x, w: convolve(between(convolve(x, w)), w), X, W)


@pytest.mark.parametrize("name", BETWEEN)
def test_only_the_input_the_kernel_and_the_result_are_transposed(name):
    after = tl.apply(sandwich(BETWEEN[name]), "stablehlo-channels-last")
    assert op_names(after).count("stablehlo.transpose") == 3
    assert str(after).count(LAST) == 2
    assert tl.apply(after, "stablehlo-channels-last") is after
    assert_round_trips(after)


@pytest.mark.slow
@pytest.mark.parametrize("name", BETWEEN)
def test_the_ops_between_convolutions_give_the_same_results(name):
    after = tl.apply(before := sandwich(BETWEEN[name]), "stablehlo-channels-last")
    np.testing.assert_allclose(tl.run(after, X, W), tl.run(before, X, W), rtol=1e-4, atol=1e-3)


def test_composites_keep_their_derivative_rules():
    x = X * (X > 0)  # Whole windows of zeros put relu at its kink.
    x[:, :, :3] = 0
    before = imported(lambda x, w: (jax.nn.relu(y := convolve(x, w)) + lax.stop_gradient(y)).sum(), x, W)
    after = tl.apply(before, "stablehlo-channels-last")
    assert len(after.ops) == len(before.ops) and "2x6x5x4" in str(after.ops[-1])
    np.testing.assert_allclose(jax.grad(tl.to_jax(after))(x, W), jax.grad(tl.to_jax(before))(x, W), atol=1e-4)


@pytest.mark.slow
def test_a_function_with_the_users_derivative_rule_keeps_its_layout():
    @jax.custom_jvp
    def odd(x):
        return 2 * x

    odd.defjvp(lambda xs, ts: (odd(xs[0]), ts[0] * jnp.arange(5.0)))
    before = imported(lambda x, w: odd(convolve(x, w)).sum(), X, W)
    after = tl.apply(before, "stablehlo-channels-last")
    np.testing.assert_allclose(jax.grad(tl.to_jax(after))(X, W), jax.grad(tl.to_jax(before))(X, W), atol=1e-4)


def test_ops_stay_in_their_layers():
    def model(x, w):
        with jax.named_scope("first"):
            x = convolve(x, w)
        with jax.named_scope("second"):
            return jnp.tanh(x)

    after = tl.apply(imported(model, X, W), "stablehlo-channels-last")
    scopes = {op.name: op.location.scope for op in after.walk()}
    assert "first" in scopes["stablehlo.convolution"] and "second" in scopes["stablehlo.tanh"]


def test_at_chooses_convolutions():
    before = sandwich(BETWEEN["pool"])
    assert tl.apply(before, "stablehlo-channels-last{at=depthwise}") is before
    assert str(tl.apply(before, "stablehlo-channels-last{at=convolution:2x4x6x5*4x4x3x3}")).count(LAST) == 1


def test_random_networks_are_proved_equal():
    for seed in range(10):
        before, _ = image_program(seed, element=tl.ir.f32)
        assert tl.prove(before, tl.apply(before, "stablehlo-channels-last")), seed


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10, 16))
def test_random_networks_give_the_same_results(seed):
    before, args = image_program(seed, steps=8)
    np.testing.assert_array_equal(tl.run(tl.apply(before, "stablehlo-channels-last"), *args), tl.run(before, *args))
