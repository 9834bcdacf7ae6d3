"""Integers that wrap around are never reasoned about as if they did not, and ordinary ones stay affine."""

import numpy as np
import pytest
from support.python_programs import assert_matches, define
from support.wrapping_programs import GREATEST, LEAST, random_arguments, random_source

import tensorlab as tl

PASSES = "canonicalize,lower-affine,canonicalize,raise-to-affine,hoist-guards,simplify-bounds,canonicalize"
BACKENDS = ["reference", "jax", "native"]


@pytest.mark.parametrize("seed", range(12))
def test_random_kernels_wrap_as_numpy_does(seed):
    kernel = define(random_source(seed))
    module = tl.from_python(kernel, *random_arguments(0))
    changed = tl.apply(module, PASSES)
    for trial in range(3):
        args = random_arguments(10 * seed + trial)
        assert_matches(changed, kernel, *args)
        assert_matches(module, kernel, *args, backend=BACKENDS[seed % 3])


@pytest.mark.parametrize("backend", BACKENDS)
def test_hashes_and_comparisons_at_the_ends_of_64_bits(backend):
    def kernel(keys, out):
        for i in range(len(keys)):
            k = keys[i]
            out[((k * 31 + 7) * 6364136223846793005 + 11) % 7] += 1
            out[(k % 4 + 1) // 2] += 10
            if k * 3 > 0:
                out[i] += 100 if k > 0 else 200
            if k + 1 > k and i > LEAST:
                out[i] += 1000
            out[i] += min(k - 1, k) % 5

    args = np.array([LEAST, GREATEST, -(2**62), 2**62, 5, -1, 2**50]), np.zeros(7, np.int64)
    assert_matches(tl.from_python(kernel, *args), kernel, *args, backend=backend)


def test_a_wrapping_index_is_not_raised_to_a_map():
    module = tl.parse("""
        func.func @main(%out: memref<4xindex>) {
          affine.for %i = 0 to 4 {
            %big = arith.constant 4611686018427387904 : index
            %product = arith.muli %i, %big : index
            %back = arith.floordivsi %product, %big : index
            memref.store %back, %out[%i] : memref<4xindex>
          }
          return
        }""")
    tl.run(tl.apply(module, PASSES), out := np.zeros(4, np.int64), backend="reference")
    assert out.tolist() == [0, 1, -2, -1]


def test_subscripts_that_meet_only_by_wrapping_are_a_dependence():
    def kernel(a):
        for i in range(8):
            a[np.int64(i) * 2**62 % 9] = i

    with pytest.raises(tl.ScheduleError, match="dependence"):
        tl.Schedule(tl.from_python(kernel, np.zeros(9, np.int64))).parallelize("i")


def test_sizes_that_are_arguments_stay_affine():
    def kernel(a, b, n):
        for i in range(1, n - 1):
            for j in range(i + 1, n):
                b[i, n - j] = a[i - 1, 2 * j] + a[i + 1, j - i]

    module = tl.from_python(kernel, "memref<?x?xf32>", "memref<?x?xf32>", np.int64(4))
    assert {op.name for op in module.walk()}.isdisjoint({"scf.for", "memref.load", "memref.store", "loop.wrap"})
    assert "parallel" in tl.Schedule(module).tile("i", "j", size=4).parallelize("i_outer").outline


@pytest.mark.parametrize("backend", ["reference", "native"])
def test_a_split_keeps_bounds_at_the_ends_of_64_bits(backend):
    def kernel(out, low, high, limit):
        for i in range(low, high):
            out[i - low] += 1
        for j in range(min(limit, len(out))):
            out[j] += 2

    args = np.zeros(6, np.int64), *np.array([GREATEST, LEAST, GREATEST])
    schedule = tl.Schedule(tl.from_python(kernel, *args)).split("i", 4).split("j", 4).split("j_inner", 2)
    assert_matches(schedule.module, kernel, *args, backend=backend)
