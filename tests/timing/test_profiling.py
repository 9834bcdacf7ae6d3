"""`tl.profile`. Times are only looked at for their structure."""

import base64
import re
from dataclasses import replace
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorlab as tl

rng = np.random.default_rng(0)
X = rng.standard_normal((4, 8), np.float32)
WEIGHTS = [rng.standard_normal(shape, np.float32) for shape in [(8, 8), (8, 8), (8, 8), (8, 32)]]
BRIEFLY = {"seconds": 0.001}


@jax.jit
def dense(x, w):
    y = jax.named_scope("<dense>")(jnp.dot)(x, w)
    return jnp.tanh(y)


def model(x):
    for i, w in enumerate(WEIGHTS):
        with jax.named_scope(f"h_{i}"):
            x = dense(x, w)
    return x


@pytest.fixture(scope="module")
def profile():
    return tl.profile(tl.from_jax(model, X), X, **BRIEFLY)


def test_a_layer_counts_the_layers_inside_it(profile):
    assert profile["h_3.<dense>"][1:] == (2 * 4 * 8 * 32, 4 * (4 * 8 + 8 * 32 + 4 * 32))
    assert profile["h_3"].flops == 2 * 4 * 8 * 32 + 4 * 32
    assert profile["<dense>"].flops == 2 * 4 * 8 * (3 * 8 + 32)
    assert profile.total.flops == sum(profile[f"h_{i}"].flops for i in range(4))
    assert profile.costliest(by="flops") == ["h_3.jit(dense).<dense>"]
    assert all(cost.seconds > 0 for cost in profile.values()) and profile.seconds > 0


def test_layers_that_differ_only_in_their_weights_are_timed_once(profile):
    assert profile["h_0"] == profile["h_2"] and len({stage.kind for stage in profile.stages}) == 4


def test_an_unknown_layer_is_an_error_and_no_key(profile):
    assert "h_4" not in profile and "h_3" in profile
    with pytest.raises(tl.Error, match="Did you mean 'h_3'"):
        profile["h3"]


def test_it_shows_as_a_chart_and_on_the_graph(profile):
    even = tuple(stage._replace(cost=stage.cost._replace(seconds=1.0)) for stage in profile.stages)
    bundle = replace(profile, stages=even)._repr_mimebundle_()
    assert "3 \N{MULTIPLICATION SIGN} h_*.jit(dense).<dense>: 1.54 kflop, 1.54 kB" in bundle["text/plain"]
    assert "<dense>" not in bundle["text/html"] and "&lt;dense&gt;" in bundle["text/html"]
    chart = ElementTree.fromstring(base64.b64decode(re.search('base64,([^"]*)', bundle["text/html"])[1]))
    assert {"h_0", "h_3"} <= {each.text for each in chart}
    assert "2.05 kflop" in profile.graph(by="flops").source
    with pytest.raises(tl.Error, match="by is 'seconds'"):
        profile.graph(by="time")


def test_nn_and_stablehlo_count_alike():
    image, kernel = np.ones((1, 3, 8, 8), np.float32), rng.standard_normal((4, 3, 3, 3), np.float32)
    m = tl.record(lambda x: x.conv(kernel).reshape(shape=[18, 8]).linear(WEIGHTS[3]), image)
    for each in m, tl.apply(m, "convert-nn-to-stablehlo"):
        assert [stage.cost.flops for stage in tl.profile(each, **BRIEFLY).stages] == [2 * 144 * 27, 2 * 18 * 8 * 32]


def test_a_scan_is_timed_whole_and_counts_each_iteration():
    step = jax.named_scope("step")(lambda x, _: (x @ WEIGHTS[0], None))
    profile = tl.profile(tl.from_jax(lambda x: jax.lax.scan(step, x, length=50)[0], X), X, **BRIEFLY)
    assert profile.total.flops == pytest.approx(50 * 2 * 4 * 8 * 8, rel=0.01)
    with pytest.raises(tl.Error, match="inside a loop"):
        profile["step"]


def test_a_program_with_memory_is_refused():
    with pytest.raises(tl.UnsupportedError, match=r"tl\.benchmark"):
        tl.profile(tl.parse("func.func @main(%m: memref<4xf32>) { return }"))


def test_to_jax_keeps_the_scopes():
    def looped(x):
        with jax.named_scope("body"):
            return jax.lax.while_loop(lambda x: x.sum() < 9, jax.named_scope("step")(jnp.exp), model(x))

    again = tl.from_jax(tl.to_jax(tl.from_jax(looped, X)), X)
    scopes = [op.location.scope for op in tl.apply(again, "inline").walk()]
    assert any(each.endswith("body/h_2/jit(dense)/<dense>/dot_general") for each in scopes)
    assert any(each.endswith("step/exp") and each.count("jit(looped)") == 1 for each in scopes)
