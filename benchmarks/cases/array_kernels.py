"""Kernels written in everyday NumPy: slices, broadcasts, masks and library functions."""

import numpy as np


def diffusion(heat, steps):
    for _ in range(steps):
        around = heat[:-2, 1:-1] + heat[2:, 1:-1] + heat[1:-1, :-2] + heat[1:-1, 2:]
        heat[1:-1, 1:-1] += 0.2 * (around - 4 * heat[1:-1, 1:-1])


def edges(image):
    across, down = image[:, 2:] - image[:, :-2], image[2:] - image[:-2]
    gx, gy = across[:-2] + 2 * across[1:-1] + across[2:], down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    return np.sqrt(gx * gx + gy * gy)


def ising(spins, sweeps):
    for _ in range(sweeps):
        field = np.roll(spins, 1, 0) + np.roll(spins, -1, 0) + np.roll(spins, 1, 1) + np.roll(spins, -1, 1)
        spins = np.where(field * spins < 0, -spins, spins)
    return spins


def gauss_seidel(u, source):
    for _ in range(10):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] + source[i, j])


def power_step(a, x):
    y = a.T @ (a @ x)
    return y / np.linalg.norm(y)


def substitution(lower, b):
    x = np.zeros_like(b)
    for i in range(b.size):
        x[i] = (b[i] - lower[i, :i] @ x[:i]) / lower[i, i]
    return x


def whiten(x):
    centred = x - x.mean(axis=0)
    return np.linalg.solve(np.linalg.cholesky(centred.T @ centred), centred.T)


def dense_layer(x, w, bias):
    y = np.maximum(x @ w + bias, 0)
    return (y - y.mean(axis=1, keepdims=True)) / (y.std(axis=1, keepdims=True) + 1)


def cross_entropy(logits, labels):
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(len(labels)), labels]


def nearest(points, centres):
    return ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)


def box_muller(u, v):
    radius, angle = np.sqrt(-2 * np.log(u)), 2 * np.pi * v
    return radius * np.cos(angle), radius * np.sin(angle)


def newton_fractal(z):
    for _ in range(12):
        moving = np.abs(z**3 - 1) > 1e-3
        z[moving] -= (z[moving] ** 3 - 1) / (3 * z[moving] ** 2)


def equalise(image):
    share = np.cumsum(np.bincount(image.ravel(), minlength=256)) / image.size
    return (255 * share).astype(np.uint8)[image]


def trimmed_means(x):
    return np.sort(x, axis=1)[:, 10:-10].mean(axis=1)


def low_pass(signal, gain):
    return np.fft.ifft(np.fft.fft(signal) * gain).real


def cases():
    rng = np.random.default_rng(0)

    def floats(*shape):
        return rng.random(shape, np.float32)

    return {
        diffusion: (rng.random((400, 400)), 30),
        edges: (floats(1200, 1600),),
        ising: (rng.choice(np.int8([-1, 1]), (600, 600)), 10),
        gauss_seidel: tuple(rng.random((2, 500, 500))),
        power_step: (rng.random((3000, 3200)), rng.random(3200)),
        substitution: (rng.random((2000, 2000)) + 2000 * np.eye(2000), rng.random(2000)),
        whiten: (rng.random((1500, 200)),),
        dense_layer: (floats(512, 768), floats(768, 1024) - 0.5, floats(1024)),
        cross_entropy: (floats(2000, 1000), rng.integers(0, 1000, 2000)),
        nearest: (rng.random((20_000, 8)), rng.random((24, 8))),
        box_muller: tuple(rng.random((2, 400_000))),
        newton_fractal: (rng.uniform(0.5, 2, (300, 300)) + 1j * rng.uniform(-0.4, 0.4, (300, 300)),),
        equalise: (rng.integers(0, 256, (1500, 1500), np.uint8),),
        trimmed_means: (rng.random((500, 1000)),),
        low_pass: (rng.random((128, 4096)), rng.random(4096)),
    }
