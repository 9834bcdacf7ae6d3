"""A ResNet-18 and a transformer block as `nn` graphs, beside the same networks in plain JAX and in PyTorch.

It checks results and gradients against PyTorch, then times them. Each network is written
once, over a few layers that each of the three supplies in its own usual way.
"""

import math
import time
from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import torch
import torch.nn.functional as F
from jax import lax
from tables import finish, heading, row

import tensorlab as tl

TARGET, TURNS = 1.10, 9

NN = SimpleNamespace(
    channels=lambda x: x.shape[1],
    conv=lambda x, w, stride: x.conv(w, stride=stride, padding=w.shape[-1] // 2),
    relu=lambda x: x.leaky_relu(0.0),
    max_pool=lambda x: x.max_pool(3, stride=2, padding=1),
    average=lambda x: x.adaptive_avg_pool(1).reshape(x.shape[:2]),
    linear=lambda x, w, b: x.linear(w, b),
    norm=lambda x, gamma, beta: x.layer_norm(gamma, beta),
    gelu=lambda x: x.gelu(),
    swap=lambda x: x.permute((0, 2, 1, 3)),
    attention=lambda q, k, v: q.attention(k, v, causal=True),
)
TORCH = SimpleNamespace(
    channels=NN.channels,
    conv=lambda x, w, stride: F.conv2d(x, w, stride=stride, padding=w.shape[-1] // 2),
    relu=F.relu,
    max_pool=lambda x: F.max_pool2d(x, 3, 2, 1),
    average=lambda x: x.mean((2, 3)),
    linear=lambda x, w, b: F.linear(x, w.T, b),
    norm=lambda x, gamma, beta: F.layer_norm(x, gamma.shape, gamma, beta),
    gelu=F.gelu,
    swap=lambda x: x.transpose(1, 2),
    attention=partial(F.scaled_dot_product_attention, is_causal=True),
)


def jax_attention(q, k, v):
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    return jax.nn.softmax(jnp.where(np.tri(q.shape[2], dtype=bool), scores, -jnp.inf)) @ v


JAX = SimpleNamespace(
    channels=NN.channels,
    conv=lambda x, w, stride: lax.conv_general_dilated(x, w, (stride, stride), [(w.shape[-1] // 2,) * 2] * 2),
    relu=lambda x: jnp.where(x < 0, 0, x),  # On a CPU, XLA fuses `jax.nn.relu` into a slower program.
    max_pool=lambda x: lax.reduce_window(x, -np.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), [(0, 0)] * 2 + [(1, 1)] * 2),
    average=lambda x: x.mean((2, 3)),
    linear=lambda x, w, b: x @ w + b,
    norm=lambda x, gamma, beta: jax.nn.standardize(x) * gamma + beta,
    gelu=partial(jax.nn.gelu, approximate=False),
    swap=lambda x: x.swapaxes(1, 2),
    attention=jax_attention,
)
JAX_CHANNELS_LAST = SimpleNamespace(
    channels=lambda x: x.shape[3],
    conv=lambda x, w, stride: lax.conv_general_dilated(
        x, w, (stride, stride), [(len(w) // 2,) * 2] * 2, dimension_numbers=("NHWC", "HWIO", "NHWC")
    ),
    relu=JAX.relu,
    max_pool=lambda x: lax.reduce_window(
        x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), [(0, 0), (1, 1), (1, 1), (0, 0)]
    ),
    average=lambda x: x.mean((1, 2)),
    linear=JAX.linear,
)
"""Flax's layout, in which the images and the weights are stored as XLA's CPU convolution reads them."""


def channels_last(x, *weights):
    """A scale or a shift, whose first size is 1, is laid out like an image."""
    moved = (w if w.ndim < 4 else w.transpose((0, 2, 3, 1) if len(w) == 1 else (2, 3, 1, 0)) for w in weights)
    return [x.transpose(0, 2, 3, 1), *moved]


def resnet(layers, weight, x, width=64, classes=1000):
    """Four stages of two residual blocks. Each batch norm has fixed statistics, so it is a scale and a shift."""

    def conv(x, channels, kernel, stride):
        taken = layers.channels(x)
        w = weight((channels, taken, kernel, kernel), (taken * kernel**2) ** -0.5)
        return layers.conv(x, w, stride) * weight((1, channels, 1, 1), 0.1, 1) + weight((1, channels, 1, 1), 0.1)

    x = layers.max_pool(layers.relu(conv(x, width, 7, 2)))
    for channels in [width << stage for stage in range(4) for _ in range(2)]:
        stride = channels // layers.channels(x)
        y = conv(layers.relu(conv(x, channels, 3, stride)), channels, 3, 1)
        x = layers.relu(y + (x if stride == 1 else conv(x, channels, 1, stride)))
    return layers.linear(layers.average(x), weight((layers.channels(x), classes), 0.05), weight((classes,), 0.1))


def transformer(layers, weight, x, heads=8):
    """One causal block, with its norms first."""
    batch, length, width = x.shape

    def linear(x, size):
        return layers.linear(x, weight((x.shape[-1], size), x.shape[-1] ** -0.5), weight((size,), 0.1))

    def norm(x):
        return layers.norm(x, weight((width,), 0.1, 1), weight((width,), 0.1))

    y = norm(x)
    q, k, v = (layers.swap(linear(y, width).reshape((batch, length, heads, width // heads))) for _ in range(3))
    x = x + linear(layers.swap(layers.attention(q, k, v)).reshape((batch, length, width)), width)
    return x + linear(layers.gelu(linear(norm(x), 4 * width)), width)


class Network:
    """A network with seeded weights. Its graph, its gradient and its plain functions all take `x, *weights`."""

    def __init__(self, definition, shape):
        self.definition, rng = definition, np.random.default_rng(0)
        self.args = [rng.standard_normal(shape, np.float32)]

        def draw(shape, deviation, mean=0):
            self.args.append(mean + np.float32(deviation) * rng.standard_normal(shape, np.float32))
            return self.args[-1]

        result = jax.eval_shape(partial(definition, JAX, draw), self.args[0])
        self.cotangent = rng.standard_normal(result.shape, np.float32)
        self.graph = tl.record(self.function(NN), *self.args)
        self.gradient = tl.grad(self.graph, wrt=range(len(self.args)))

    def function(self, layers):
        def call(x, *weights):
            rest = iter(weights)
            return self.definition(layers, lambda *_: next(rest), x)

        return call

    def errors(self):
        """Against PyTorch: the result's, and the worst gradient's, each relative to the norm of what it should be."""
        leaves = [torch.tensor(each, requires_grad=True) for each in self.args]
        result = self.function(TORCH)(*leaves)
        theirs = [result.detach(), *torch.autograd.grad(result, leaves, torch.tensor(self.cotangent))]
        ours = [tl.run(self.graph, *self.args), *tl.run(self.gradient, *self.args, self.cotangent)]
        # The gradient of the keys' bias is zero but for rounding, since softmax ignores a shift.
        floor = 1e-2 * np.median([each.norm() for each in theirs])
        errors = [np.linalg.norm(a - b.numpy()) / max(b.norm(), floor) for a, b in zip(ours, theirs, strict=True)]
        return float(errors[0]), float(max(errors[1:]))

    def ours(self):
        """Forward and backward: a function, and its arguments."""
        return (tl.to_jax(self.graph), self.args), (tl.to_jax(self.gradient), [*self.args, self.cotangent])

    def plain(self, layers, args):
        forward = self.function(layers)
        return (forward, args), (lambda *a: jax.vjp(forward, *a[:-1])[1](a[-1]), [*args, self.cotangent])


def least_times(calls):
    """Processor time, of all threads. The calls take turns."""
    ready = [partial(jax.jit(function).lower(*args).compile(), *jax.device_put(args)) for function, args in calls]
    times = [math.inf] * len(ready)
    for _ in range(TURNS):
        for at, call in enumerate(ready):
            start = time.process_time()
            jax.block_until_ready(call())
            times[at] = min(times[at], time.process_time() - start)
    return times


def main():
    networks = {
        "ResNet-18, 2 x 3 x 112 x 112": (resnet, (2, 3, 112, 112)),
        "Transformer block, 2 x 128 x 512": (transformer, (2, 128, 512)),
    }
    heading("Network", "", "`nn`", "Plain JAX", "Ratio", "JAX, channels last", "Error against PyTorch", left=2)
    is_met = True
    for name, (definition, shape) in networks.items():
        network = Network(definition, shape)
        rivals = [network.ours(), network.plain(JAX, network.args)]
        if definition is resnet:
            rivals.append(network.plain(JAX_CHANNELS_LAST, channels_last(*network.args)))
        for direction, error, *calls in zip(("forward", "backward"), network.errors(), *rivals, strict=True):
            ours, plain, *last = (1e3 * each for each in least_times(calls))
            times = f"{ours:.0f} ms", f"{plain:.0f} ms", ours / plain, "".join(f"{each:.0f} ms" for each in last)
            row(name, direction, *times, f"{error:.0e}")
            assert error < 1e-2, "a result differs from PyTorch's"
            is_met &= ours <= TARGET * plain
    finish(is_met, f"at most {TARGET} times the time of plain JAX")


if __name__ == "__main__":
    main()
