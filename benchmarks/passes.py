"""What five StableHLO passes gain on Flax models, through `tl.compare`.

The baseline is the model after `inline,canonicalize,cse`. Weights are arguments, as in training and most serving.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from tables import heading, row

import tensorlab as tl

PASSES = ["simplify", "fold-layout", "merge-dots", "reorder-dots", "dots-to-bf16"]
WIDTH = 256


class Transformer(nn.Module):
    layers: int = 2

    @nn.compact
    def __call__(self, x):
        for _ in range(self.layers):
            x = x + nn.MultiHeadDotProductAttention(4)(nn.LayerNorm()(x))
            x = x + nn.Dense(WIDTH)(nn.gelu(nn.Dense(4 * WIDTH)(nn.LayerNorm()(x))))
        return x


class NextToken(nn.Module):
    """Computes the logits of every position, and keeps those of the last."""

    @nn.compact
    def __call__(self, x):
        return nn.Dense(4096, use_bias=False)(Transformer(1)(x))[:, -1]


class Convolutional(nn.Module):
    @nn.compact
    def __call__(self, x):
        for features in 16, 32:
            x = nn.avg_pool(nn.relu(nn.GroupNorm(4)(nn.Conv(features, (3, 3))(x))), (2, 2), (2, 2))
        return nn.Dense(10)(x.reshape(len(x), -1))


class Adapted(nn.Module):
    """Layers with low-rank adapters, written as `W + A B`."""

    @nn.compact
    def __call__(self, x):
        for layer in range(2):
            shapes = {"w": (1024, 1024), "a": (1024, 8), "b": (8, 1024)}
            w, a, b = (self.param(f"{name}{layer}", nn.initializers.lecun_normal(), shapes[name]) for name in shapes)
            x = nn.gelu(x @ (w + 2 * (a @ b)))
        return x


class LinearAttention(nn.Module):
    @nn.compact
    def __call__(self, x):
        q, k, v = (nn.DenseGeneral((4, 32))(x) for _ in range(3))
        scores = jnp.einsum("qhd,khd->hqk", nn.elu(q) + 1, nn.elu(k) + 1) / len(x)
        return nn.DenseGeneral(WIDTH, axis=(1, 2))(jnp.einsum("hqk,khd->qhd", scores, v))


MODELS = {
    "Transformer": (Transformer(), (1, 64, WIDTH), False),
    "Its gradient": (Transformer(), (1, 64, WIDTH), True),
    "Next token": (NextToken(), (1, 64, WIDTH), False),
    "Convolutional": (Convolutional(), (8, 32, 32, 3), False),
    "Low-rank adapters": (Adapted(), (8, 1024), False),
    "Linear attention": (LinearAttention(), (1024, WIDTH), False),
}


def imported(model, shape, is_gradient=False):
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    args = jax.jit(model.init)(jax.random.key(0), x), x
    function = jax.grad(lambda *args: jnp.square(model.apply(*args)).mean()) if is_gradient else model.apply
    return tl.apply(tl.from_jax(function, *args), "inline,canonicalize,cse"), args


def outcome(module, name, args):
    changed = tl.apply(module, f"stablehlo-{name}")
    if changed is module:
        return "no match"
    tolerance = {"rtol": 0.05, "atol": 0.05} if name == "dots-to-bf16" else {}
    comparison = tl.compare(module, tl.apply(changed, "cse"), inputs=args, seconds=2, **tolerance)
    if not comparison.timings:
        return f"not timed: {comparison.obstacle}"
    speed, (before, after) = comparison.speed, comparison.timings.values()
    if speed.status in ("same program", "different results"):
        return speed.status
    share = after.estimates.flops / before.estimates.flops
    return f"{speed.status}, {speed.speedup:.2f}x" + (f", {share:.0%} of the flops" if abs(share - 1) > 0.05 else "")


def main():
    heading("Model", *(f"`{name}`" for name in PASSES), left=len(PASSES) + 1)
    for title, model in MODELS.items():
        module, args = imported(*model)
        row(title, *(outcome(module, name, args) for name in PASSES))


if __name__ == "__main__":
    main()
