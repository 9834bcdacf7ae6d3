"""Loop kernels in Python on each backend, beside Numba and NumPy's BLAS in one run.

It checks each result against Numba's, then prints the tables in docs/performance.md.
"""

import os

os.environ["OPENBLAS_THREAD_TIMEOUT"] = "4"  # Read as NumPy loads. Its threads would spin during the others' turns.

import math
import time
from statistics import geometric_mean

import jax
import numba
import numpy as np

import tensorlab as tl

TURNS = 15
WAYS = {"native": ("native", False), "auto": ("native", True), "jax": ("jax", False)}
"""For each: the backend, and whether `Schedule.auto` comes first."""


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


def ours(kernel, args, way):
    backend, is_scheduled = WAYS[way]
    module = tl.from_python(kernel, *args)
    function = jax.jit(tl.to_jax(tl.Schedule(module).auto().module if is_scheduled else module, backend=backend))
    placed = jax.device_put(args, jax.devices("cpu")[0])
    compiled = function.lower(*placed).compile()
    return lambda: compiled(*placed).block_until_ready()


def by_numba(kernel, args):
    function = numba.njit(kernel, error_model="numpy")
    function.compile(tuple(map(numba.typeof, args)))
    return lambda: function(*args)


def compile_all(kernel, args):
    """For Numba and each of our ways: a call without arguments, and the processor time from the source to that."""
    calls, seconds = {}, {}
    for way in "numba", *WAYS:
        start = time.process_time()
        calls[way] = by_numba(kernel, args) if way == "numba" else ours(kernel, args, way)
        seconds[way] = time.process_time() - start
    return calls, seconds


def race(calls):
    """The least wall time of each, in turns. The first gives the results that the others must match."""
    want, *others = (call() for call in calls.values())
    for got in others:
        np.testing.assert_allclose(got, want, rtol=1e-3)
    best = dict.fromkeys(calls, math.inf)
    for _ in range(TURNS):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def table(title, rows):
    print(f"| {title} | Numba | {' | '.join(WAYS)} |\n|---|--:|{'--:|' * len(WAYS)}")
    for name, seconds in rows.items():
        ratios = " | ".join(f"{seconds[way] / seconds['numba']:.2f}" for way in WAYS)
        print(f"| `{name}` | {seconds['numba'] * 1e3:.1f} ms | {ratios} |")
    means = [geometric_mean(seconds[way] / seconds["numba"] for seconds in rows.values()) for way in WAYS]
    print(f"| Geometric mean | | {' | '.join(f'{mean:.2f}' for mean in means)} |\n")


def main():
    compile_all(matmul, (np.ones((9, 9), np.float32),) * 2)  # So that no kernel pays for loading the compilers.
    running, compiling = {}, {}
    for kernel, args in cases().items():
        calls, compiling[kernel.__name__] = compile_all(kernel, args)
        running[kernel.__name__] = race(calls)
    table("Running", running)
    table("Compiling", compiling)
    print("| Matrix product | BLAS | auto |\n|---|--:|--:|")
    for m, n, k in (1024, 1024, 1024), (1001, 997, 1003), (3000, 50, 500), (200, 300, 100):
        a, b = (np.random.default_rng(0).random(shape, np.float32) for shape in ((m, k), (k, n)))
        best = race({"blas": lambda a=a, b=b: a @ b, "auto": ours(matmul, (a, b), "auto")})
        print(f"| {m} x {k} by {k} x {n} | {best['blas'] * 1e3:.2f} ms | {best['auto'] / best['blas']:.2f} |")


if __name__ == "__main__":
    main()
