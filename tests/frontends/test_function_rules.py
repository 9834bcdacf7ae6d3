"""`tl.rule(f, g, like=...)`. The programs run before and after, with a `g` whose effect NumPy can predict."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorlab as tl

exact_gelu = partial(jax.nn.gelu, approximate=False)


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def factored_gelu(x):
    return (jnp.tanh(x * (0.035677408 * x * x + 0.79788456)) + 1) / 2 * x


def normal_cdf(x):
    return (1 + jax.lax.erf(x / 2**0.5)) / 2


def layer_norm(x, gamma, beta, eps=1e-5):
    return (x - x.mean(-1, keepdims=True)) / jnp.sqrt(x.var(-1, keepdims=True) + eps) * gamma + beta


def flax_norm(x, gamma, beta):
    mean = x.mean(-1)
    variance = jnp.maximum(0, jnp.square(x).mean(-1) - jnp.square(mean))
    return beta + (x - mean[..., None]) * (jax.lax.rsqrt(variance + 1e-5)[..., None] * gamma)


def attention(q, k, v, mask=None, fill=-np.inf):
    scores = q @ k.mT / np.sqrt(q.shape[-1])
    return jax.nn.softmax(scores if mask is None else jnp.where(mask, scores, fill)) @ v


def causal(q, k, v, fill=-np.inf):
    return attention(q, k, v, jnp.tri(q.shape[2], dtype=bool), fill)


def einsum_attention(q, k, v):
    powers = jnp.exp(jnp.einsum("bhkd,bhqd->bhqk", k, q * q.shape[-1] ** -0.5))
    return jnp.einsum("bhkd,bhqk->bhqd", v, powers) / powers.sum(-1)[..., None]


def marking(f, *like):
    return tl.rule(f, lambda *args: f(*args) + 100, like=like)


def run(module, *args):
    return np.asarray(tl.run(module, *args), np.float64)


def count(module, name):
    return sum(op.name == name for op in module.walk())


X, NORMED = [normal(4, 6)], [normal(2, 4, 6), normal(6), normal(6, seed=1)]
QKV = [normal(2, 3, 4, 8, seed=seed) for seed in range(3)]
LIKE = {1: [normal(2, 3)], 3: [normal(1, 2, 3), normal(3), normal(3)], 4: [normal(1, 1, 2, 2)] * 3}
LATER = np.triu(np.ones((1, 1, 4, 4), bool), 1)


def like(args):
    return LIKE[args[0].ndim if len(args) > 1 else 1]


SAME = {
    "gelu in nn": (jax.nn.gelu, tl.record, lambda x: x.gelu(approximate=True), X),
    "gelu of GPT-2": (jax.nn.gelu, tl.record, lambda x: x / 2 * (1 + (0.7978846 * (x + 0.044715 * x**3)).tanh()), X),
    "gelu factored": (jax.nn.gelu, tl.from_jax, factored_gelu, X),
    "gelu of ONNX": (exact_gelu, tl.record, lambda x: x * ((x / 1.4142135).erf() + 1) * 0.5, X),
    "gelu across calls": (exact_gelu, tl.from_jax, lambda x: x * jax.jit(normal_cdf)(x), X),
    "silu": (jax.nn.silu, tl.record, lambda x: x.silu(), X),
    "silu in a call": (lambda x: x / (1 + jnp.exp(-x)), tl.from_jax, lambda x: jax.nn.silu(x), X),
    "relu": (jax.nn.relu, tl.record, lambda x: x.leaky_relu(0), X),
    "leaky relu": (jax.nn.leaky_relu, tl.record, lambda x: x.leaky_relu(0.01), X),
    "relu6": (jax.nn.relu6, tl.record, lambda x: x.clamp(0, 6), X),
    "softmax": (jax.nn.softmax, tl.record, lambda x: x.softmax(1), X),
    "log softmax": (jax.nn.log_softmax, tl.record, lambda x: x.softmax(1, log=True), X),
    "sort": (jnp.sort, tl.from_jax, jnp.sort, X),
    "norm in nn": (layer_norm, tl.record, lambda x, g, b: x.layer_norm(g, b, eps=1e-5), NORMED),
    "norm of Flax": (layer_norm, tl.from_jax, flax_norm, NORMED),
    "attention in nn": (attention, tl.record, lambda q, k, v: q.attention(k, v), QKV),
    "attention by einsum": (attention, tl.from_jax, einsum_attention, QKV),
    "self-attention": (attention, tl.record, lambda q, k, v: q.attention(q, q), QKV),
    "causal": (causal, tl.record, lambda q, k, v: q.attention(k, v, causal=True), QKV),
    "causal by a mask": (partial(causal, fill=-1e9), tl.record, lambda q, k, v: q.attention(k, v, LATER), QKV),
    "causal by a bias": (causal, tl.record, lambda q, k, v: q.attention(k, v, bias=LATER * np.float32(-3e38)), QKV),
}  # fmt: skip

DIFFERENT = {
    "erf": (jax.nn.gelu, lambda x: x.gelu(), X, r"computes .*erf\(0.70710\d+ x\) x.*, but gelu is .*tanh"),
    "bound": (jax.nn.relu6, lambda x: x.clamp(0, 6.001), X, "has 6.001 where relu6 has 6"),
    "far bound": (jax.nn.relu6, lambda x: x.clamp(0, 1e30), X, "has 1e"),
    "axis": (jax.nn.softmax, lambda x: x.softmax(0), [normal(4, 4)], "along other axes"),
    "rank": (jax.nn.silu, lambda x: x.silu(), NORMED[:1], r"of f32\[2, 4, 6\], but like= .* f32\[2, 3\]"),
    "dtype": (jax.nn.silu, lambda x: x / (1 + (-x).exp()), [np.float16(X[0])], r"of f16\[4, 6\]"),
    "rounding": (jax.nn.silu, lambda x: x / (1 + (-x).exp().cast("bf16").cast("f32")), X, "convert"),
    "eps": (layer_norm, lambda x, g, b: x.layer_norm(g, b, eps=1e-12), NORMED, "1e-12 where layer_norm has 1e-05"),
    "scale": (attention, lambda q, k, v: q.attention(k, v, scale=1.0), QKV, "this "),
    "mask": (attention, lambda q, k, v: q.attention(k, v, causal=True), QKV, "this "),
    "other mask": (causal, lambda q, k, v: q.attention(k, v, LATER.mT), QKV, "other constant arrays"),
    "absent": (jax.nn.gelu, lambda x: x + 1, X, "no part of the program has just the ops of gelu"),
}


@pytest.mark.parametrize("case", SAME)
def test_a_function_is_found_however_it_is_spelled(case):
    f, frontend, model, args = SAME[case]
    module = frontend(model, *args)
    (step,) = tl.trace(module, [marking(f, *like(args))]).steps
    assert len(step.rewrites) == 1
    np.testing.assert_allclose(run(step.after, *args), run(module, *args) + 100, atol=1e-4)


@pytest.mark.parametrize("case", DIFFERENT)
def test_another_function_stays_and_the_miss_says_why(case):
    f, model, args, reason = DIFFERENT[case]
    (step,) = tl.trace(tl.record(model, *args), [marking(f, *like(args))]).steps
    assert step.after is step.before
    assert re.search(reason, step.misses[0].reason)
