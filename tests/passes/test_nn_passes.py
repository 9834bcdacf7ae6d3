"""The `nn-` passes: what each makes of a graph, and that the graph still computes the same."""

import math

import numpy as np
import pytest
from support import assert_pass, assert_round_trips, assert_same_results, op_names
from support.nn_programs import random_graph

import tensorlab as tl
from tensorlab.rewrite import Log, passes

RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.uniform(-1, 1, shape).astype(np.float32)


def names(module):
    return [name.removeprefix("nn.") for name in op_names(module) if name != "nn.init"]


def applied(pipeline, function, *args):
    before = tl.record(function, *args)
    after = tl.apply(before, pipeline)
    if after is not before:
        np.testing.assert_allclose(tl.run(after, *args), tl.run(before, *args), rtol=1e-4, atol=1e-4)
    return after


def regions(module):
    fused = [op for op in module.walk() if op.name == "nn.fused"]
    return [(op["kind"], " ".join(inner.name.removeprefix("nn.") for inner in op.body.ops[:-1])) for op in fused]


# Fusion.


def test_fusion_stores_only_what_outlives_a_region_and_moves_drops_below_it():
    head = "func.func @main(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {"
    before = """%a = nn.exp %x
      nn.drop %x
      %b = nn.mul %a, 2.0
      %c = nn.add %a, %b
      nn.drop %b
      return %a, %c : tensor<4xf32>, tensor<4xf32> }"""
    after = """%r:2 = nn.fused elementwise {
        %a = nn.exp %x
        %b = nn.mul %a, 2.0
        %c = nn.add %a, %b
        nn.yield %a, %c : tensor<4xf32>, tensor<4xf32>
      }
      nn.drop %x
      return %r#0, %r#1 : tensor<4xf32>, tensor<4xf32> }"""
    assert_pass("nn-fuse", head + before, head + after, floats(4))


@pytest.mark.parametrize(
    ("pipeline", "function", "wanted"),
    [
        ("nn-fuse", lambda x: (x.exp() @ x + x.mT).tanh(), [("matmul", "matmul permute add tanh")]),
        ("nn-fuse", lambda x: x @ x + x @ x.cumsum(0), [("matmul", "matmul add")]),
        ("nn-fuse", lambda x: (x.exp() / x.exp().sum(1)).max(1), [("reduce", "exp exp sum div max")]),
        ("nn-fuse", lambda x: (x - x.sum(1)).sum(0), [("reduce", "sum sub")]),
        ("nn-fuse", lambda x: x.exp().mT.sin(), [("elementwise", "permute sin")]),
        ("nn-fuse", lambda x: (a := x.exp()).cumsum(0) + a, []),
        ("nn-fuse{matmul=false}", lambda x: (x @ x + 1).tanh(), [("elementwise", "add tanh")]),
    ],
)
def test_what_shares_a_kernel(pipeline, function, wanted):
    assert regions(applied(pipeline, function, floats(3, 3))) == wanted


@pytest.mark.parametrize("seed", range(20))
def test_fusion_reports_the_traffic_that_it_saves_and_can_be_undone(seed):
    before = tl.apply(random_graph(seed, 16)[0], "nn-insert-drops" if seed % 2 else [])
    after = tl.apply(before, "nn-fuse")
    assert tl.lifetimes(before).traffic - tl.lifetimes(after).traffic == tl.lifetimes(after).saved > 0
    assert tl.apply(after, "nn-fuse") is after
    assert_round_trips(after)
    undone = tl.apply(after, "nn-unfuse")
    assert sorted(set(names(undone)) | {"drop"}) == sorted(set(names(before)) | {"drop"})
    assert len(regions(passes()["nn-fuse"].run(before, Log(limit=1)))) == 1


def test_a_fused_graph_lowers_to_stablehlo():
    before, args = random_graph(1)
    lowered = tl.apply(before, "nn-insert-drops,nn-fuse,convert-nn-to-stablehlo")
    assert not [name for name in op_names(lowered) if name.startswith("nn.")]
    assert_same_results(before, lowered, *args, backends=["jax"], rtol=1e-4)


# Chains.

W1, B1, W2, B2 = floats(4, 16), floats(16), floats(16, 3), floats(3)


def test_constant_linear_layers_become_one_with_no_work_left_over():
    def chain(x):
        return (x.linear(W1, B1) * B1 - 0.5).linear(W2) / 3 + B2

    assert names(applied("nn-fold-chains", chain, floats(2, 4))) == ["linear"]


def test_weights_that_are_arguments_are_merged_only_if_that_pays():
    def chain(x, *weights):
        return x.linear(*weights[:2]).linear(*weights[2:])

    assert names(applied("nn-fold-chains", chain, floats(50, 4), W1, B1, W2, B2)).count("linear") == 1
    assert names(applied("nn-fold-chains", chain, floats(1, 4), W1, B1, W2, B2)).count("linear") == 2


def test_a_bottleneck_and_a_layer_with_another_use_stay():
    for function in lambda x: x.linear(W2).linear(W2.T), lambda x: (y := x.linear(W1.T)).linear(W1).sum(1) + y:
        module = tl.record(function, floats(2, 16))
        assert tl.apply(module, "nn-fold-chains") is module


@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize(
    ("kernel", "has_bias", "first", "second", "count"),
    [
        (3, True, {"stride": 2, "padding": 1, "dilation": [1, 2]}, {"stride": [2, 1], "dilation": [2, 1]}, 1),
        (1, False, {}, {"padding": 1}, 1),
        (1, True, {}, {"padding": 1}, 2),
    ],
)
def test_convolutions_merge_unless_padding_lies_between(is_constant, kernel, has_bias, first, second, count):
    weights = floats(16, 1, kernel, kernel), floats(16), floats(2, 16, 2, 2), floats(2), floats(1, 2, 1, 1)

    def chain(x, *given):
        w1, b1, w2, b2, scale = given or weights
        return x.conv(w1, b1 if has_bias else None, **first).conv(w2, b2, **second) * scale + scale

    after = applied("nn-fold-chains", chain, floats(8, 1, 12, 13), *(() if is_constant else weights))
    assert (names(after).count("conv"), names(after)[-1]) == (count, "conv")


# Recognition and decomposition.

X, V, Q = floats(2, 4, 3), floats(3), floats(2, 2, 3, 4)
MASK = np.array([[[[0, 1, 0], [1, 1, 1], [0, 0, 1]]]], bool)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, v, q: x.softmax(1),
        lambda x, v, q: x.softmax(2, log=True),
        lambda x, v, q: x.layer_norm(v, v.exp(), eps=0.1),
        lambda x, v, q: x.rms_norm(v, eps=0.1),
        lambda x, v, q: x.group_norm(q[0, 0, 0], q[1, 1, 1], groups=2),
        lambda x, v, q: q.attention(q.sin(), q, causal=True, scale=0.3),
        lambda x, v, q: q.attention(q.sin(), q, MASK, q[..., :3], softcap=2.0),
    ],
)
def test_an_op_is_recognised_from_its_own_decomposition(function):
    whole = tl.record(function, X, V, Q)
    parts = applied("nn-decompose", function, X, V, Q)
    assert op_names(whole)[-1] not in op_names(parts)
    again = tl.apply(parts, "nn-recognize")
    assert again["main"].body.ops[-2].name == op_names(whole)[-1]
    assert len(names(again)) <= len(names(whole)) + 2  # Reshapes of gamma and beta.
    np.testing.assert_allclose(tl.run(again, X, V, Q), tl.run(whole, X, V, Q), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lambda x, v: x.exp() / x.exp().sum(0), ["softmax"]),
        (lambda x, v: v * (x / ((x**2).sum(-1) / 3 + 0.1).sqrt()), ["rms_norm"]),
        (lambda x, v: (x - x.mean(2)) / (((x - x.mean(2)) ** 2).mean(2) + 0.1).sqrt() * v + v, ["layer_norm"]),
        (lambda x, v: (x @ x.mT / math.sqrt(3)).softmax() @ x, ["attention"]),
        (lambda x, v: ((x * 0.5) @ (x.mT * 3)).softmax() @ x, ["attention"]),
        (lambda x, v: x * (((x * 0.5**0.5).erf() + 1) * 0.5), ["gelu"]),
        (lambda x, v: 0.5 * x * (1 + (0.7978845608 * (x + 0.044715 * x**3)).tanh()), ["gelu"]),
        (lambda x, v: x * (1 + (x * 0.7978845608 * (1 + 0.044715 * x * x)).tanh()) * 0.5, ["gelu"]),
        (lambda x, v: 0.5 * x * (1 + (0.7978845608 * (x + 0.0447 * x**3)).tanh()), []),
        (lambda x, v: x * ((x / 2**0.5).erf() + 1), []),
        (lambda x, v: v * ((x / 2**0.5).erf() + 1) * 0.5, []),
        (lambda x, v: x.exp() / (x + 1).exp().sum(0), []),
        (lambda x, v: x * ((x * x).mean(1) + 0.1).rsqrt(), []),
        (lambda x, v: (x @ x.mT).softmax(1) @ x, []),
    ],
)
def test_other_spellings_are_recognised_and_near_misses_are_not(function, wanted):
    before, after = tl.record(function, X, V), applied("nn-recognize", function, X, V)
    assert [name for name in names(after) if name != "reshape"] == wanted or (
        not wanted and tl.structural_equal(before, after)
    )
    np.testing.assert_allclose(tl.run(after, X, V), tl.run(before, X, V), rtol=1e-4, atol=1e-5)


def test_decomposition_can_be_limited_to_some_ops():
    module = tl.record(lambda q: q.attention(q, q), Q)
    assert "softmax" in names(tl.apply(module, "nn-decompose{ops=attention}"))
    with pytest.raises(tl.Error, match="Did you mean 'softmax'"):
        tl.apply(module, "nn-decompose{ops=sofmax}")


# Quantisation.


def test_check_reports_the_error_of_quantised_weights():
    x, w = floats(8, 32), floats(32, 8) * np.geomspace(0.01, 1, 8, dtype=np.float32)
    module = tl.record(lambda x, w: x.linear(w), x, w)
    errors = []
    for options in "scheme=q4s", "scheme=q8s", "scheme=q8s block=20":
        rounded = tl.apply(module, f"nn-quantize-weights{{{options}}}")
        assert tl.apply(rounded, "nn-quantize-weights") is rounded
        errors.append(tl.check(module, rounded, inputs=(x, w), rtol=10).error)
    assert errors[0] > errors[1] > errors[2] > 0
    assert "tensor<2x8xf32>>" in str(rounded)
    assert tl.check(module, rounded, inputs=(x, w)).status == "differ"


def test_only_weights_are_quantised():
    module = tl.record(lambda x: (x @ x.mT) @ W1, floats(4, 3))
    assert names(tl.apply(module, "nn-quantize-weights")) == ["permute", "matmul", "quantize", "dequantize", "matmul"]
    with pytest.raises(tl.Error, match="no scheme 'int8'"):
        tl.apply(module, "nn-quantize-weights{scheme=int8}")
