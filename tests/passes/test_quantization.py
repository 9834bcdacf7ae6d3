"""`nn-quantize-weights` on StableHLO models and on named weights. The oracle rounds the weights in NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorlab as tl
from tensorlab import ir
from tensorlab.passes.nn import quantization

PASS = "nn-quantize-weights{scheme=q4s}"


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def rounded(w, axis=None):
    scale = np.abs(w).max(axis, keepdims=True) / 7
    return np.round(w / scale) * scale


def weights_of(module):
    attrs = [attr for op in module.walk() for _, attr in op.attrs.entries if isinstance(attr, ir.ResourceAttr)]
    return {attr.blob.name: attr.value for attr in attrs}


def conv(x, w):
    return jax.lax.conv_general_dilated(x, w, (1,), "SAME", dimension_numbers=("NWC", "WIO", "NWC"))


X, W, V = normal(3, 8), normal(8, 6), normal(6, 4)
MODELS = {
    "two layers": (lambda ws, x: jnp.tanh(x @ ws[0]) @ ws[1], [W, V], X),
    "weights on the left": (lambda ws, x: ws[1] @ jnp.tanh(ws[0] @ x), [W.T, V.T], X.T),
    "in a call": (lambda w, x: jax.jit(jnp.matmul)(x, w.T), W.T, X),
    "convolution": (lambda w, x: conv(x, w), normal(3, 8, 2), X[None]),
    "tied embedding": (lambda w, ids: jnp.take(w, ids, 0) @ w.T, W, np.int32([1, 7])),
}


@pytest.mark.parametrize("case", MODELS)
def test_the_weights_of_a_jax_model_are_rounded_and_its_data_is_not(case):
    model, weights, x = MODELS[case]
    after = tl.apply(tl.from_jax(model, weights, x), PASS)
    np.testing.assert_allclose(tl.run(after, weights, x), model(jax.tree.map(rounded, weights), x), atol=1e-5)
    assert "nn." not in str(after) and tl.apply(after, PASS) is after


@pytest.mark.slow
def test_each_layer_of_a_scan_gets_its_own_scale():
    def model(ws, x):
        return jax.lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, ws)[0]

    ws = normal(2, 8, 8)
    got = tl.run(tl.apply(tl.from_jax(model, ws, X), PASS), ws, X)
    np.testing.assert_allclose(got, model(rounded(ws, (1, 2)), X), atol=1e-5)


def test_a_model_without_weights_says_so():
    (step,) = tl.trace(tl.from_jax(lambda x: x @ jnp.tanh(x).T, X), PASS).steps
    assert step.after is step.before and "reads no weight" in step.misses[0].reason


def named_layer():
    b = tl.Builder()
    w = ir.weight("fc.weight", W.T)
    b.function("main", ["tensor<3x8xf32>"], lambda x: b.nn.linear(x, b.nn.permute(b.nn.init(data=w), axes=[1, 0])))
    return b.module()


@pytest.mark.slow
@pytest.mark.parametrize("before", ["", "convert-nn-to-stablehlo"])
def test_a_named_weight_is_stored_narrow(before, tmp_path):
    after = tl.apply(named_layer(), [before, "nn-quantize-weights{scheme=q4s block=8}"])
    stored = {name: (array.dtype, array.shape) for name, array in weights_of(after).items()}
    assert stored == {"fc.weight.values": (np.int8, (6, 8)), "fc.weight.scales": (np.float32, (6, 1))}
    assert tl.apply(after, PASS) is after
    tl.save(after, tmp_path / "m.mlir")
    for module in tl.load(tmp_path / "m.mlir"), tl.apply(after, "convert-nn-to-stablehlo"):
        np.testing.assert_allclose(tl.run(module, X), X @ rounded(W, 0), atol=1e-5)
    g = np.ones((3, 6), np.float32)
    np.testing.assert_allclose(tl.run(tl.grad(after, wrt=[0]), X, g), g @ rounded(W, 0).T, atol=1e-5)


@pytest.mark.parametrize("block", [0, 8])
def test_chunks_give_what_the_whole_weight_would(block, monkeypatch):
    monkeypatch.setattr(quantization, "_CHUNK_BYTES", 100)
    after = tl.apply(named_layer(), f"nn-quantize-weights{{scheme=q4s block={block}}}")
    np.testing.assert_allclose(tl.run(after, X), X @ rounded(W, 0 if block else None), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["e4m3", "e2m1"])
def test_stored_floats_equal_those_rounded_at_run_time(scheme, tmp_path):
    layers = named_layer(), tl.record(lambda x: x.linear(W), X)
    stored, late = (tl.apply(each, f"nn-quantize-weights{{scheme={scheme}}}") for each in layers)
    tl.save(stored, tmp_path / "m.mlir")
    np.testing.assert_allclose(tl.run(tl.load(tmp_path / "m.mlir"), X), tl.run(late, X), atol=1e-5)
