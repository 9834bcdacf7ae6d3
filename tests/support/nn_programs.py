"""Seeded random `nn` graphs, with something in them for each pass."""

import random

import numpy as np

import tensorlab as tl


def random_graph(seed, length=8):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)

    def weights(*shape):
        return numbers.uniform(-1, 1, shape).astype(np.float32)

    steps = [
        lambda a, b: a + b,
        lambda a, b: (a * b).tanh(),
        lambda a, b: a.where(b > 0, 0.5),
        lambda a, b: a - b.mean(rng.randint(0, 1)),
        lambda a, b: a @ b.mT * 0.25,
        lambda a, b: a.flip(0).sin(),
        lambda a, b: a.linear(weights(4, 6), weights(6)).linear(weights(6, 4)),
        lambda a, b: a.softmax(rng.randint(0, 1)),
        lambda a, b: (e := (a - a.max(1)).exp()) / e.sum(1),
        lambda a, b: a.layer_norm(weights(4), eps=0.1),
    ]

    def graph(x, y):
        values = [x, y]
        for _ in range(length):
            values.append(rng.choice(steps)(*rng.choices(values[-3:], k=2)))
        return values[-1], rng.choice(values)

    return tl.record(graph, "tensor<4x4xf32>", "tensor<4x4xf32>"), (weights(4, 4), weights(4, 4))
