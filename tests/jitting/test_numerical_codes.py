"""Whole numerical codes as people write them, with their sizes as arguments, through `tl.jit` and on `jax`."""

import numpy as np
import pytest
from support.python_programs import assert_matches, outcome

import tensorlab as tl

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
CASES = {}


def floats(*shape):
    return RNG.random(shape)


def complexes(*shape):
    return floats(*shape) + 1j * floats(*shape)


def definite(n):
    a = floats(n, n) / n
    return a @ a.T + np.eye(n)


def on(*args):
    def add(function):
        CASES[function] = args
        return function

    return add


@on(floats(60), floats(60), 4)
def ring_means(data, radius, rings):
    by_mask, top = np.zeros(rings), radius.max()
    for i in range(rings):
        by_mask[i] = data[(top * i / rings <= radius) & (radius < top * (i + 1) / rings)].mean()
    return by_mask, np.histogram(radius, rings, weights=data)[0] / np.histogram(radius, rings)[0]


@on(definite(7))
def cholesky(a):
    for i in range(a.shape[0]):
        for j in range(i):
            a[i, j] = (a[i, j] - np.dot(a[i, :j], a[j, :j])) / a[j, j]
        a[i, i] = np.sqrt(a[i, i] - a[i, :i] @ a[i, :i])


@on(4, complexes(3, 4, 4) / 9 + np.eye(4), 0.7 + complexes(3) / 3, complexes(4, 5))
def contour_integral(n, blocks, points, y):
    total = np.zeros(y.shape, np.complex128)
    for z in points:
        matrix = np.zeros((n, n), np.complex128)
        for k in range(len(blocks)):
            matrix += np.power(z, 1.0 - k) * blocks[k]
        x = np.linalg.solve(matrix, y)
        if abs(z) < 1.2:
            x = -x
        total += z * x
    return total


@on(floats(2, 7, 6, 3), floats(3, 3, 3, 4), 2)
def convolve_and_pool(images, weights, pool):
    k, height, width = len(weights), images.shape[1] - len(weights) + 1, images.shape[2] - len(weights) + 1
    maps = np.empty((len(images), height, width, weights.shape[3]))
    for i, j in np.ndindex(height, width):
        maps[:, i, j] = np.sum(images[:, i : i + k, j : j + k, :, None] * weights[None], axis=(1, 2, 3))
    out = np.empty([len(images), height // pool, width // pool, maps.shape[3]])
    for i in range(height // pool):
        for j in range(width // pool):
            out[:, i, j] = np.max(maps[:, pool * i : pool * (i + 1), pool * j : pool * (j + 1)], axis=(1, 2))
    return out


@on(5, floats(9, 5))
def correlation(m, data):
    spread = np.std(data, axis=0)
    spread[spread <= 0.25] = 1.0
    data -= np.mean(data, axis=0)
    data /= np.sqrt(len(data)) * spread
    out = np.eye(m, dtype=data.dtype)
    for i in range(m - 1):
        out[i + 1 : m, i] = out[i, i + 1 : m] = data[:, i] @ data[:, i + 1 : m]
    return out


@on(RNG.integers(0, 256, 20, dtype=np.uint8), 0x8408)
def crc16(data, polynomial):
    crc = 0xFFFF
    for byte in data:
        for _ in range(8):
            crc = (crc >> 1) ^ polynomial if (crc & 1) ^ (byte & 1) else crc >> 1
            byte >>= 1
    return ~crc & 0xFFFF


@on(1 / np.arange(2.0, 11))
def durbin(r):
    y, alpha, beta = np.empty_like(r), -r[0], 1.0
    y[0] = alpha
    for k in range(1, len(r)):
        beta *= 1 - alpha * alpha
        alpha = -(r[k] + np.dot(np.flip(r[:k]), y[:k])) / beta
        y[:k] += alpha * np.flip(y[:k])
        y[k] = alpha
    return y


@on(9, 7, 6)
def escape_times(rows, columns, limit):
    i, j = np.mgrid[0:rows, 0:columns]
    c = np.linspace(-2.1, 0.5, rows)[i] + 1j * np.linspace(-1.2, 1.3, columns)[j]
    times = np.zeros(c.shape, np.int64)
    i.shape = j.shape = c.shape = rows * columns
    z = np.zeros(c.shape, np.complex128)
    for step in range(limit):
        np.add(z * z, c, z)
        gone = np.abs(z) > 2
        times[i[gone], j[gone]] = step + 1
        z, c, i, j = z[~gone], c[~gone], i[~gone], j[~gone]
    return times.T


@on(9, RNG.integers(0, 4, 9, dtype=np.int32))
def fold_rna(n, bases):
    table = np.zeros((n, n), np.int32)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            pairs = 1 if i < j - 1 and bases[i] + bases[j] == 3 else 0
            table[i, j] = max(table[i, j - 1], table[i + 1, j], table[i + 1, j - 1] + pairs)
            for k in range(i + 1, j):
                table[i, j] = max(table[i, j], table[i, k] + table[k + 1, j])
    return table


@on(3, 8, floats(8, 8))
def seidel(steps, n, a):
    for _ in range(steps):
        for i in range(1, n - 1):
            a[i, 1:-1] += a[i - 1, :-2] + a[i - 1, 1:-1] + a[i, 2:] + a[i + 1, 1:-1] + a[i + 1, 2:]
            for j in range(1, n - 1):
                a[i, j] = (a[i, j] + a[i, j - 1]) / 7


@on(np.uint32([0, 2, 2, 5, 6]), np.uint32([3, 0, 1, 2, 3, 0]), floats(6), floats(4))
def sparse_product(starts, columns, values, x):
    y = np.empty(starts.size - 1, values.dtype)
    for i in range(starts.size - 1):
        y[i] = values[starts[i] : starts[i + 1]] @ x[columns[starts[i] : starts[i + 1]]]
    return y


@on(2, 3, complexes(8))
def stockham(radix, stages, y):
    row, column = np.mgrid[0:radix, 0 : len(y)]
    dft = np.exp(-2j * np.pi * row[:, :radix] * column[:, :radix] / radix)
    for i in range(stages):
        done, left = radix**i, radix ** (stages - i - 1)
        turned = np.transpose(np.reshape(y, (done, radix, left)), axes=(1, 0, 2))
        twiddles = np.exp(-2j * np.pi * row[:, :done] * column[:, :done] / (done * radix))
        terms = turned * np.repeat(np.reshape(twiddles, (radix, done, 1)), left, axis=2)
        y[:] = np.reshape(dft @ np.reshape(terms, (radix, done * left)), len(y))


each_case = pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)


@each_case
def test_a_jitted_function_does_what_numpy_does(function):
    for got, want in zip(outcome(tl.jit(function), CASES[function]), outcome(function, CASES[function]), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-12, strict=True)


@each_case
def test_a_program_with_run_time_sizes_does_what_numpy_does(function):
    assert_matches(tl.from_python(function, *CASES[function]), function, *CASES[function], backend="jax")
