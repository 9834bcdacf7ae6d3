"""Python kernels as users call them, with NumPy arrays in and out, beside NumPy and Numba in one run.

It checks each result against a peer's, then prints the tables in docs/performance.md. Arguments choose kernels by name.
"""

import os

# Read as NumPy and Numba load. Their threads would spin during the others' turns.
os.environ.update(OPENBLAS_THREAD_TIMEOUT="4", OMP_WAIT_POLICY="PASSIVE")

import math
import sys
import time
import timeit
import warnings
from functools import partial
from statistics import geometric_mean, median

import jax
import numba
import numpy as np
from cases import array_kernels, loop_kernels
from tables import heading, row

import tensorlab as tl

TURNS = 9
WAYS = {
    "`tl.jit`": lambda kernel, args: tl.jit(kernel),
    "`jax`": lambda kernel, args: partial(tl.run, tl.from_python(kernel, *args)),
    "`native`": lambda kernel, args: partial(tl.run, tl.from_python(kernel, *args), backend="native"),
}
NUMBA = {"Numba": {}, "Parallel Numba": {"parallel": True, "fastmath": True}}


def timed(function, args):
    """The seconds of a call on fresh copies, and all that it gave or may have changed."""
    args = [x.copy() if isinstance(x, np.ndarray) else x for x in args]
    start = time.perf_counter()
    given = function(*args)
    results = [*map(np.asarray, () if given is None else given if isinstance(given, tuple) else [given])]
    return time.perf_counter() - start, results + args


def entrants(kernel, args, has_loops):
    """Each way to run the kernel, and the seconds from its source to its first result."""
    makers = {name: partial(numba.njit, kernel, error_model="numpy", **options) for name, options in NUMBA.items()}
    makers |= {name: partial(make, kernel, args) for name, make in WAYS.items()}
    functions, first = {} if has_loops else {"NumPy": kernel}, {}
    for name, make in makers.items():
        start = time.perf_counter()
        try:
            with warnings.catch_warnings(action="ignore"):
                timed(function := make(), args)
        except Exception:
            if name in NUMBA:  # It lacks much of NumPy, and says so with any kind of error.
                continue
            raise
        functions[name], first[name] = function, time.perf_counter() - start
    return functions, first


def race(functions, args):
    """The least wall time of each, in turns. The first gives the results that the others must match."""
    wanted, *others = (timed(function, args)[1] for function in functions.values())
    for got, want in (pair for results in others for pair in zip(results, wanted, strict=True)):
        np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-4 * np.abs(want).max())
    best = dict.fromkeys(functions, math.inf)
    for _ in range(TURNS):
        for name, function in functions.items():
            if not 1 < best[name] < math.inf:
                best[name] = min(best[name], timed(function, args)[0])
    return best


def table(title, cases, has_loops):
    heading(title, "Fastest peer", "Its time", *WAYS, "First call", left=2)
    columns = {name: [] for name in (*WAYS, "first")}
    for kernel, args in cases.items():
        if sys.argv[1:] and kernel.__name__ not in sys.argv:
            continue
        functions, first = entrants(kernel, args, has_loops)
        best = race(functions, args)
        peer = min(best.keys() - WAYS, key=best.get)
        ratios = {way: best[way] / best[peer] for way in WAYS}
        ratios |= {"first": first["`tl.jit`"] / first["Numba"]} if "Numba" in first else {}
        row(f"`{kernel.__name__}`", peer, f"{best[peer] * 1e3:.1f} ms", *(ratios.get(name, "") for name in columns))
        for name, ratio in ratios.items():
            columns[name].append(ratio)
    for name, summary in ("Geometric mean", geometric_mean), ("Median", median), ("Worst", max):
        row(name, "", "", *(summary(ratios) if ratios else "" for ratios in columns.values()))


def tiny(x, y):
    return 2 * x + y


def tiny_calls():
    args = tuple(np.ones((2, 16), np.float32))
    functions = {"NumPy": tiny, "Numba": numba.njit(tiny), "`jax.jit`": jax.jit(tiny)}
    functions |= {name: make(tiny, args) for name, make in WAYS.items()}
    seconds = [min(timeit.repeat(lambda f=f: np.asarray(f(*args)), number=500)) / 500 for f in functions.values()]
    heading("One call", *functions)
    row("`2 * x + y` on 16 elements", *(f"{each * 1e6:.1f} µs" for each in seconds))


def products():
    heading("Matrix product", "BLAS", "`tl.jit`")
    for m, n, k in (1024, 1024, 1024), (1001, 997, 1003), (3000, 50, 500), (200, 300, 100), (8, 3000, 2000):
        args = [np.random.default_rng(0).random(shape, np.float32) for shape in ((m, k), (k, n))]
        best = race({"blas": np.matmul, "ours": tl.jit(loop_kernels.matmul)}, args)
        row(f"{m} x {k} by {k} x {n}", f"{best['blas'] * 1e3:.2f} ms", best["ours"] / best["blas"])


def main():
    tiny_calls()  # First, so that no kernel pays for loading the compilers.
    table("Loops", loop_kernels.cases(), has_loops=True)
    table("Arrays", array_kernels.cases(), has_loops=False)
    products()


if __name__ == "__main__":
    main()
