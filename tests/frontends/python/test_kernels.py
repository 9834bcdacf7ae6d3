"""What people write for Numba: arrays that exchange their names, slices of changing length, complex numbers."""

import random

import numpy as np
import pytest
from support import op_names
from support.python_programs import assert_like_python, assert_matches, define

import tensorlab as tl

RNG = np.random.default_rng(0)
A, U, V = RNG.random((4, 4)), RNG.random(5), RNG.random(5)


def jacobi(a, b, steps):
    for _ in range(steps):
        for i in range(1, len(a) - 1):
            b[i] = (a[i - 1] + a[i + 1]) / 2
        a, b = b, a
    return a


def until_settled(u):
    v = u + 1
    while np.abs(u - v).max() > 0.1:
        v[:] = u / 2
        u, v = v, u
    u[0] = 7


def by_parity(a, b, steps):
    for step in range(steps):
        source, target = (a, b) if step % 2 else (b, a)
        target += source[::-1]


def lu(a):
    for k in range(len(a) - 1):
        pivot = k + np.argmax(np.abs(a[k:, k]))
        a[k], a[pivot] = a[pivot].copy(), a[k].copy()
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])


def sieve():
    is_prime = np.ones(30, bool)
    for i in range(2, 6):
        is_prime[i * i :: i] = False
    return is_prime


def mandelbrot(image):
    for y, x in np.ndindex(image.shape):
        c, z = complex(x / 2 - 2, y / 2 - 1), 0
        for count in range(9):
            z = z**2 + c
            if abs(z) > 2.1 or (-z / 2 * 1j).imag < -9:
                image[y, x] += count
                break


def neighbours(a):
    total = 0.0
    for (i, j), x in np.ndenumerate(a):
        for di, dj in (0, 1), (1, 0), (-1, 0):
            if not (0 <= i + di < 4 and j + dj < 4):
                continue
            total += x * a[i + di, j + dj]
    for count, x in enumerate(a.T.flat, start=1):
        total += count * x
    return total


KERNELS = [
    (jacobi, (U, V, 3)),
    (until_settled, (U,)),
    (by_parity, (U, V, 3)),
    (lu, (A,)),
    (sieve, ()),
    (mandelbrot, (np.ones((4, 5), np.uint8),)),
    (neighbours, (A,)),
]


@pytest.mark.parametrize(("function", "args"), KERNELS)
def test_a_kernel_does_what_python_does(function, args):
    assert_like_python(function, *args)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["jax", "native"])
@pytest.mark.parametrize(("function", "args"), [KERNELS[0], KERNELS[3], KERNELS[5]])
def test_a_kernel_does_the_same_when_compiled(function, args, backend):
    assert_matches(tl.from_python(function, *args), function, *args, backend=backend)


def test_the_native_backend_refuses_tiles():
    tiled = tl.apply(tl.from_python(define("def f(a): a[:] = a @ a"), A), "convert-tensor-to-tile")
    with pytest.raises(tl.UnsupportedError, match="does not run tiles"):
        tl.run(tiled, A.copy(), backend="native")


def test_exchanging_two_arguments_copies_nothing():
    function = define("def f(a, b):\n for _ in range(9):\n  b[0] += a[1]\n  a, b = b, a")
    assert not {"memref.alloc", "memref.copy", "loop.read_slice"} & {*op_names(assert_like_python(function, U, V))}


def exchanges(rng, depth=0, in_loop=False):
    """Lines that rename and write the arrays `a`, `b` and `c`."""
    for _ in range(rng.randint(1, 3)):
        x, y, z = rng.sample("abc", 3)
        test = f"({x}[0] + {y}[1]) % 3 == 0"
        plain = [f"{x}, {y} = {y}, {x}", f"{x}[{rng.randrange(2)}] += {y}[1] + 1"] * 3
        plain += [f"{x} = {y} if {test} else {z}", f"{x}, {y}, {z} = {y}, {z}, {x}", f"if {test}: return {z}[0]"]
        plain += [f"if {test}: break", f"if {test}: continue"] * in_loop
        if depth < 2 and rng.random() < 0.4:
            header = rng.choice([f"if {test}:", "for _ in range(n):"])
            yield header
            yield from (f" {line}" for line in exchanges(rng, depth + 1, in_loop or header.startswith("for")))
        else:
            yield rng.choice(plain)


@pytest.mark.parametrize("seed", range(5))
def test_a_write_reaches_the_array_that_the_name_then_has(seed):
    body = "\n ".join(exchanges(random.Random(seed)))
    function = define(f"def f(a, b, c, n):\n {body}\n b[0] -= 1\n return a[0] + c[1]")
    arrays = np.arange(6).reshape(3, 2)
    module = tl.from_python(function, *arrays, 0)
    for n in range(4):
        assert_matches(module, function, *arrays, n)


VARYING = """
a[:n, 1:].max(0) ; a[:n].std() ; a[n:, :n].argmin(1).sum() ; (a[:n, :n] @ a[:n]).sum(0) ; np.linalg.norm(u[:n] - 1)
np.where(u[:n] > 0.5, u[n : n + 1], 2).prod() ; (a[:n] * a[0]).mean(1, keepdims=True).min() ; (u[::n] > 0.1).all()
"""


@pytest.mark.parametrize("expression", VARYING.strip().replace("\n", " ; ").split(" ; "))
def test_a_slice_of_changing_length_needs_no_type_of_unknown_size(expression):
    function = define(f"def f(a, u, n): return {expression}")
    module = tl.from_python(function, A, U, 0)
    assert "?x" not in str(module)
    for n in 1, 3:
        assert_matches(module, function, A, U, n)


def test_slices_of_changing_length_may_overlap():
    assert_like_python(define("def f(u, n): u[n:] = u[:-n]; u[:n] += u[n - 1 :: -1]"), U, 2)


def test_a_step_that_is_not_a_constant_must_be_positive():
    with pytest.raises(tl.RunError, match="step must be positive"):
        tl.run(tl.from_python(define("def f(u, n): u[::n] = 0"), U, 1), U.copy(), -1, backend="reference")


@pytest.mark.parametrize("indent", [" ", "  "], ids=["alone", "in a branch"])
def test_a_chain_of_branches_does_not_grow_exponentially(indent):
    lines = "".join(f"{indent}if s + {k} > x: s += x\n" for k in range(40))
    module = assert_like_python(define(f"def f(s, x):\n if x: {'pass' * (indent == ' ')}\n{lines} return s"), -9.0, 2.0)
    assert len(op_names(module)) < 400
