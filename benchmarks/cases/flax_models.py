"""Flax models for `models.py`. Each row of `MODELS` gives a network and its input."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np


class ConvNeXt(nn.Module):
    """Large depthwise kernels, each followed by a perceptron on the channels."""

    @nn.compact
    def __call__(self, x):
        for width, depth, patch in (48, 2, 4), (96, 2, 2), (192, 4, 2), (384, 2, 2):
            x = nn.LayerNorm()(nn.Conv(width, (patch, patch), patch)(x))
            for _ in range(depth):
                y = nn.LayerNorm()(nn.Conv(width, (7, 7), feature_group_count=width)(x))
                x += nn.Dense(width)(nn.gelu(nn.Dense(4 * width)(y)))
        return nn.Dense(1000)(x.mean((1, 2)))


class UNet(nn.Module):
    @nn.compact
    def __call__(self, x):
        def block(x, width):
            for _ in range(2):
                x = nn.relu(nn.Conv(width, (3, 3))(x))
            return x

        skips = []
        for width in 16, 32, 64:
            skips.append(block(x, width))
            x = nn.max_pool(skips[-1], (2, 2), (2, 2))
        x = block(x, 128)
        for skip in reversed(skips):
            x = block(jnp.concatenate([x.repeat(2, 1).repeat(2, 2), skip], -1), skip.shape[-1])
        return nn.Conv(2, (1, 1))(x)


class ViT(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.Conv(192, (16, 16), 16)(x).reshape(len(x), -1, 192)
        x += self.param("positions", nn.initializers.normal(), x.shape[1:])
        for _ in range(6):
            x += nn.MultiHeadAttention(3)(nn.LayerNorm()(x))
            x += nn.Dense(192)(nn.gelu(nn.Dense(768)(nn.LayerNorm()(x))))
        return nn.Dense(1000)(nn.LayerNorm()(x)[:, 0])


class Decoder(nn.Module):
    """Gated perceptrons and RMS norms, as in Llama. It gives the scores of the next token."""

    @nn.compact
    def __call__(self, ids):
        x = nn.Embed(16_000, 512)(ids)
        for _ in range(3):
            x += nn.MultiHeadAttention(8, use_bias=False)(nn.RMSNorm()(x), mask=nn.make_causal_mask(ids))
            y = nn.RMSNorm()(x)
            x += nn.Dense(512, False)(nn.silu(nn.Dense(1408, False)(y)) * nn.Dense(1408, False)(y))
        return nn.Dense(16_000, False)(nn.RMSNorm()(x))[:, -1]


class Mixer(nn.Module):
    """Nothing but large products, where XLA is at its best."""

    @nn.compact
    def __call__(self, x):
        def perceptron(x, width):
            return nn.Dense(x.shape[-1])(nn.gelu(nn.Dense(width)(x)))

        x = nn.Conv(256, (8, 8), 8)(x).reshape(len(x), -1, 256)
        for _ in range(4):
            x += perceptron(nn.LayerNorm()(x).mT, 128).mT
            x += perceptron(nn.LayerNorm()(x), 1024)
        return nn.Dense(100)(x.mean(1))


def images(count, size):
    return np.random.default_rng(0).standard_normal((count, size, size, 3), np.float32)


MODELS = {
    "ConvNeXt": lambda: (ConvNeXt(), images(1, 224)),
    "U-Net": lambda: (UNet(), images(1, 128)),
    "ViT": lambda: (ViT(), images(1, 224)),
    "Decoder": lambda: (Decoder(), np.arange(96, dtype=np.int32)[None]),
    "Mixer": lambda: (Mixer(), images(4, 64)),
}
