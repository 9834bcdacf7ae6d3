"""Right and wrong rewrites of realistic models: no miss, and no false alarm."""

from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import tensorlab as tl

WIDTH, HEADS, TOKENS, VOCABULARY, CHANNELS = 32, 2, 12, 3000, 8


def normal(*shape, scale=1.0):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32) * np.float32(scale)


def plain_norm(x, epsilon=1e-5, count=WIDTH):
    centred = x - x.mean(-1, keepdims=True)
    return centred / jnp.sqrt((centred * centred).sum(-1, keepdims=True) / count + epsilon)


def gelu(x, cubic=0.044715):
    return x * jax.nn.sigmoid(1.5957691 * (x + cubic * x**3))


def attention(q, k, v, softmax=jax.nn.softmax, reach=0):
    return softmax(jnp.where(jnp.tri(TOKENS, k=reach, dtype=bool), q @ k.mT / 4, -1e9)) @ v


def attention_in_blocks(q, k, v):
    top, total, out = jnp.full((HEADS, TOKENS, 1), -1e9, q.dtype), 0, 0
    for at in range(0, TOKENS, 4):
        scores = jnp.where(jnp.tri(TOKENS, dtype=bool)[:, at : at + 4], q @ k[:, at : at + 4].mT / 4, -1e9)
        old, top = top, jnp.maximum(top, lax.stop_gradient(scores.max(-1, keepdims=True)))
        shares, fade = jnp.exp(scores - top), jnp.exp(old - top)
        total, out = total * fade + shares.sum(-1, keepdims=True), out * fade + shares @ v[:, at : at + 4]
    return out / total


class Transformer(NamedTuple):
    embed: object = lambda table, ids: table[ids]
    norm: object = plain_norm
    attend: object = attention
    last_activation: object = jax.nn.gelu
    dense: object = lambda x, w, b: x @ w + b

    def __call__(self, params, ids):
        x = self.embed(params["table"], ids)
        for p, activation in zip(params["layers"], (jax.nn.gelu, self.last_activation), strict=True):
            qkv = (self.norm(x) @ p["qkv"]).reshape(TOKENS, 3, HEADS, -1).transpose(1, 2, 0, 3)
            x += self.attend(*qkv).transpose(1, 0, 2).reshape(x.shape)
            x += activation(self.dense(self.norm(x), p["up"], p["bias"])) @ p["down"]
        return self.norm(x) @ params["table"][:64].T

    @staticmethod
    def examples():
        shapes = {"qkv": (WIDTH, 3 * WIDTH), "up": (WIDTH, 2 * WIDTH), "down": (2 * WIDTH, WIDTH)}
        layer = {name: normal(*shape, scale=0.15) for name, shape in shapes.items()}
        layer["bias"] = np.zeros(2 * WIDTH, np.float32)
        return {"table": normal(VOCABULARY, WIDTH, scale=0.3), "layers": [layer, layer]}, np.arange(TOKENS, dtype="i")


def batch_norm(x, w, gain, mean, variance):
    return (lax.conv(x, w, (1, 1), "SAME") - mean) * gain / jnp.sqrt(variance + 1e-5)


def folded(x, w, gain, mean, variance, epsilon=1e-5):
    factor = gain * lax.rsqrt(variance + epsilon)
    return lax.conv(x, w * factor[..., None], (1, 1), "SAME") - mean * factor


class ResNet(NamedTuple):
    start: object = lambda x: x
    layer: object = batch_norm
    activation: object = jax.nn.relu
    pool: object = lambda x: x.mean((2, 3))

    def __call__(self, layers, image):
        x = self.start(image)
        for layer in layers:
            x = self.activation(x + self.layer(x, *layer))
        return self.pool(x)

    @staticmethod
    def examples():
        ones = np.ones((CHANNELS, 1, 1), np.float32)
        return [(normal(CHANNELS, CHANNELS, 3, 3, scale=0.08), ones, 0 * ones, ones)] * 4, normal(1, CHANNELS, 6, 6)


class Head(NamedTuple):
    """A classifier with bf16 weights, and its loss."""

    logits: object = lambda w, x: jnp.tanh(x.astype(w.dtype) @ w)
    softplus: object = lambda z: jnp.log1p(jnp.exp(-jnp.abs(z))) + jnp.maximum(z, 0)
    target: object = lax.stop_gradient
    rows: object = lambda x: x * jnp.float32([1, 1e-7, 1, 1])[:, None]

    def __call__(self, w, x):
        return self.logits(w, x), self.softplus(x), x * self.target(x), self.rows(x)

    @staticmethod
    def examples():
        return normal(WIDTH, WIDTH, scale=0.1).astype(jnp.bfloat16), normal(4, WIDTH)


def naive_softmax(x):
    return jnp.exp(x) / jnp.exp(x).sum(-1, keepdims=True)


RIGHT = {
    "GELU as a logistic": Transformer(last_activation=gelu),
    "rsqrt": Transformer(norm=lambda x: (c := x - x.mean(-1, keepdims=True)) * lax.rsqrt(c.var(-1)[:, None] + 1e-5)),
    "attention in blocks": Transformer(attend=attention_in_blocks),
    "scale the queries first": Transformer(attend=lambda q, k, v: attention(q * 0.1, k * 10, v)),
    "embedding as a product": Transformer(
        embed=lambda table, ids: jax.nn.one_hot(ids % VOCABULARY, VOCABULARY) @ table
    ),
    "split product": Transformer(dense=lambda x, w, b: b + x[:, :5] @ w[:5] + x[:, 5:] @ w[5:]),
    "folded batch norm": ResNet(layer=folded),
    "relu as a maximum": ResNet(activation=lambda x: jnp.maximum(x, 0)),
    "mean in two steps": ResNet(pool=lambda x: x.mean(3).mean(2)),
    "bf16 summed in halves": Head(
        logits=lambda w, x: jnp.tanh((y := x.astype(w.dtype))[:, :16] @ w[:16] + y[:, 16:] @ w[16:])
    ),
    "more accurate": Head(logits=lambda w, x: jnp.tanh(x @ w.astype(x.dtype)).astype(w.dtype)),
    "softplus from the library": Head(softplus=jax.nn.softplus),
}
WRONG = {
    "a typo in one GELU": Transformer(last_activation=lambda x: gelu(x, 0.04715)),
    "the exact GELU": Transformer(last_activation=lambda x: jax.nn.gelu(x, approximate=False)),
    "a bias that starts at zero is dropped": Transformer(dense=lambda x, w, b: x @ w),
    "the mask sees one token ahead": Transformer(attend=lambda *qkv: attention(*qkv, reach=1)),
    "softmax overflows": Transformer(attend=lambda *qkv: attention(*qkv, softmax=naive_softmax)),
    "unbiased variance": Transformer(norm=lambda x: plain_norm(x, count=WIDTH - 1)),
    "another epsilon": Transformer(norm=lambda x: plain_norm(x, epsilon=1e-4)),
    "half the table": Transformer(embed=lambda table, ids: table[jnp.minimum(ids, VOCABULARY // 2)]),
    "a product in bf16": Transformer(dense=lambda x, w, b: x @ w.astype("bfloat16") + b),
    "the image is ignored": ResNet(start=lambda x: 0 * x),
    "the image is mirrored": ResNet(start=lambda x: x[..., ::-1]),
    "the mean is not folded": ResNet(layer=lambda x, w, gain, mean, variance: folded(x, w, gain, 0, variance)),
    "variance for deviation": ResNet(layer=lambda x, w, gain, mean, v: folded(x, w, gain, mean, v * v)),
    "folded with another epsilon": ResNet(layer=lambda *args: folded(*args, epsilon=1e-3)),
    "relu is capped": ResNet(activation=lambda x: jnp.clip(x, 0, 100)),
    "the pool loses a row": ResNet(pool=lambda x: x[:, :, 1:].mean((2, 3))),
    "3% with bf16 weights": Head(logits=lambda w, x: jnp.tanh(x.astype(w.dtype) @ w) * 1.03),
    "log1p is lost": Head(softplus=lambda z: jnp.log(1 + jnp.exp(-jnp.abs(z))) + jnp.maximum(z, 0)),
    "softplus overflows": Head(softplus=lambda z: jnp.log1p(jnp.exp(z))),
    "stop_gradient is dropped": Head(target=lambda x: x),
    "a small row changes sign": Head(rows=lambda x: x * jnp.float32([1, -1e-7, 1, 1])[:, None]),
}


@cache
def imported(model):
    return tl.from_jax(model.__call__, *model.examples())


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_rewrite_differs(name):
    verdict = tl.check(imported(type(WRONG[name])()), imported(WRONG[name]))
    assert verdict.status == "differ", verdict
    assert verdict.error > verdict.tolerance > 0


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_rewrite_agrees(name):
    verdict = tl.check(imported(type(RIGHT[name])()), imported(RIGHT[name]))
    assert verdict.status == "agree", verdict
    assert verdict.error <= verdict.tolerance
