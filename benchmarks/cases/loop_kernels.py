"""Kernels written as scalar loops, as for Numba."""

import math

import numpy as np


def matmul(a, b):
    c = np.zeros((a.shape[0], b.shape[1]), a.dtype)
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]
    return c


def distances(points, centres):
    d = np.zeros((points.shape[0], centres.shape[0]), points.dtype)
    for p in range(points.shape[0]):
        for c in range(centres.shape[0]):
            for f in range(points.shape[1]):
                d[p, c] += abs(points[p, f] - centres[c, f])
    return d


def column_sums(a):
    sums = np.zeros(a.shape[1], a.dtype)
    for j in range(a.shape[1]):
        for i in range(a.shape[0]):
            sums[j] += a[i, j]
    return sums


def blur(image, weights):
    out = np.zeros((image.shape[0] - 2, image.shape[1] - 2), image.dtype)
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            for dy in range(3):
                for dx in range(3):
                    out[y, x] += image[y + dy, x + dx] * weights[dy, dx]
    return out


def rms_norm(x, gain):
    y = np.empty(x.shape, x.dtype)
    for i in range(x.shape[0]):
        squares = np.float32(0)
        for j in range(x.shape[1]):
            squares += x[i, j] * x[i, j]
        scale = np.float32(1 / math.sqrt(squares / x.shape[1]))
        for j in range(x.shape[1]):
            y[i, j] = x[i, j] * scale * gain[j]
    return y


def potentials(x, y, charge):
    v = np.zeros(x.shape[0], x.dtype)
    for i in range(x.shape[0]):
        for j in range(x.shape[0]):
            dx, dy = x[i] - x[j], y[i] - y[j]
            v[i] += charge[j] / np.sqrt(dx * dx + dy * dy + np.float32(0.01))
    return v


def sparse_product(starts, columns, entries, b):
    c = np.zeros((starts.shape[0] - 1, b.shape[1]), b.dtype)
    for i in range(starts.shape[0] - 1):
        for e in range(starts[i], starts[i + 1]):
            for j in range(b.shape[1]):
                c[i, j] += entries[e] * b[columns[e], j]
    return c


def running_sums(a):
    sums = np.empty(a.shape, a.dtype)
    for i in range(a.shape[0]):
        total = np.float32(0)
        for j in range(a.shape[1]):
            total += a[i, j]
            sums[i, j] = total
    return sums


def cases():
    rng = np.random.default_rng(0)

    def floats(*shape):
        return rng.random(shape, np.float32)

    starts = np.concatenate([[0], np.cumsum(rng.integers(0, 24, 10_000))]).astype(np.int32)
    columns = rng.integers(0, 4000, starts[-1], np.int32)
    return {
        matmul: (floats(300, 350), floats(350, 330)),
        distances: (floats(2000, 48), floats(200, 48)),
        column_sums: (floats(1500, 2000),),
        blur: (floats(1000, 1200), floats(3, 3)),
        rms_norm: (floats(2000, 768), floats(768)),
        potentials: (floats(2000), floats(2000), floats(2000)),
        sparse_product: (starts, columns, floats(starts[-1]), floats(4000, 64)),
        running_sums: (floats(1500, 1500),),
    }
