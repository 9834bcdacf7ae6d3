"""Sorts as loops, held against NumPy and against XLA."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from support import assert_round_trips, op_names

import tensorlab as tl

PASS = "convert-stablehlo-to-affine"
RNG = np.random.default_rng(0)
ODD = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf]


def numbers(shape, dtype):
    """With ties, and with the ends of the type."""
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        pool = np.concatenate(
            [RNG.integers(limits.min, limits.max, 50, dtype), np.array([limits.min, limits.max], dtype)]
        )
    else:
        pool = RNG.random(2) < [0, 1] if dtype is bool else np.array([*RNG.standard_normal(30), *ODD]).astype(dtype)
    return RNG.choice(pool, shape)


def loops_of(function, *args):
    with jax.enable_x64(True):
        return tl.apply(tl.from_jax(function, *args), PASS)


def assert_same_bits(got, want):
    assert (got.dtype, got.shape, got.tobytes()) == (want.dtype, want.shape, want.tobytes())


@pytest.mark.parametrize("backend", ["reference", pytest.param("native", marks=pytest.mark.slow)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.int64, np.uint64, np.uint32, np.int8, bool])
def test_a_sort_is_numpys_stable_one(dtype, backend):
    x = numbers((2, 150), dtype)
    ordered, order = tl.run(loops_of(lambda x: (jnp.sort(x), jnp.argsort(x)), x), x, backend=backend)
    assert_same_bits(order, np.argsort(x, kind="stable"))
    assert_same_bits(ordered, np.take_along_axis(x, order, -1))


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_any_axis_is_sorted(axis, backend):
    x = numbers((3, 1, 5), ml_dtypes.bfloat16)
    loops = loops_of(lambda x: (jnp.sort(x, axis), jnp.argsort(x, axis)), x)
    assert_round_trips(loops)
    ordered, order = tl.run(loops, x, backend=backend)
    np.testing.assert_array_equal(np.float32(ordered), np.sort(np.float32(x), axis))
    np.testing.assert_array_equal(order, np.argsort(np.float32(x), axis, kind="stable"))


@pytest.mark.parametrize("backend", ["reference", "native"])
def test_later_keys_decide_between_equal_ones(backend):
    args = numbers(200, bool), numbers(200, np.uint8), numbers(200, np.float32)
    loops = loops_of(lambda *keys: jnp.lexsort(keys), *args)
    assert "loop.sort" in op_names(loops)
    np.testing.assert_array_equal(tl.run(loops, *args, backend=backend), np.lexsort(args))


@pytest.mark.parametrize("backend", ["reference", "native"])
def test_complex_numbers_are_sorted_by_their_real_parts_first(backend):
    x = RNG.integers(0, 3, 40) + 1j * RNG.random(40)
    np.testing.assert_array_equal(tl.run(loops_of(jnp.sort, x), x, backend=backend), np.sort(x))


@pytest.mark.parametrize("backend", ["reference", "native"])
def test_any_other_comparator_sorts_stably(backend):
    module = tl.parse("""func.func @main(%x: tensor<?x2xi32>) -> tensor<?x2xi32> {
      %ten = stablehlo.constant dense<10> : tensor<i32>
      %sorted = "stablehlo.sort"(%x) <{dimension = 0 : i64, is_stable = true}> ({
      ^bb0(%a: tensor<i32>, %b: tensor<i32>):
        %p = stablehlo.remainder %a, %ten : tensor<i32>
        %q = stablehlo.remainder %b, %ten : tensor<i32>
        %first = stablehlo.compare GT, %p, %q : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %first : tensor<i1>
      }) : (tensor<?x2xi32>) -> tensor<?x2xi32>
      return %sorted : tensor<?x2xi32>
    }""")
    loops = tl.apply(module, PASS)
    for length in 0, 1, 37:
        x = RNG.integers(0, 1000, (length, 2), np.int32)
        want = np.take_along_axis(x, np.argsort(-(x % 10), 0, kind="stable"), 0)
        np.testing.assert_array_equal(tl.run(loops, x, backend=backend), want)


@pytest.mark.parametrize("backend", ["reference", "native"])
def test_floats_are_compared_by_total_order(backend):
    module = tl.parse("""func.func @main(%a: tensor<64xf32>, %b: tensor<64xf32>) -> tensor<64xi1> {
      %less = stablehlo.compare LT, %a, %b, TOTALORDER : (tensor<64xf32>, tensor<64xf32>) -> tensor<64xi1>
      return %less : tensor<64xi1>
    }""")
    rising = np.float32([-np.nan, -np.inf, -2, -0.0, 0.0, 3, np.inf, np.nan])
    i, j = np.indices((8, 8)).reshape(2, -1)
    np.testing.assert_array_equal(tl.run(tl.apply(module, PASS), rising[i], rising[j], backend=backend), i < j)


PREFIXES = """func.func @main(%a: memref<?xT>, %b: memref<?xT>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %x = memref.alloc(%n) : memref<?xT>
  %y = memref.alloc(%n) : memref<?xT>
  %z = memref.alloc(%n) : memref<?xT>
  scf.for %i = %c0 to %n step %c1 {
    %p = memref.load %a[%i] : memref<?xT>
    %q = memref.load %b[%i] : memref<?xT>
    memref.store %p, %x[%i] : memref<?xT>
    memref.store %p, %y[%i] : memref<?xT>
    memref.store %q, %z[%i] : memref<?xT>
  }
  loop.sort %x : memref<?xT>
  loop.sort %y, %z : memref<?xT>, memref<?xT>
  scf.for %i = %c0 to %n step %c1 {
    %p = memref.load %x[%i] : memref<?xT>
    %q = memref.load %z[%i] : memref<?xT>
    memref.store %p, %a[%i] : memref<?xT>
    memref.store %q, %b[%i] : memref<?xT>
  }
  return
}"""


@pytest.mark.parametrize(("type", "dtype"), [("i32", np.int32), ("i64", np.int64)])
def test_the_vector_sort_takes_every_length(type, dtype):
    module = tl.parse(PREFIXES.replace("T", type))
    for length in [*range(270), 1000, 16_383, 16_384, 16_385, 70_001]:
        a, b = numbers((2, 70_001), dtype)
        want = np.sort(a[:length]), b[np.lexsort((b[:length], a[:length]))]
        tl.run(module, a, b, length, backend="native")
        np.testing.assert_array_equal((a[:length], b[:length]), want)


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
def test_columns_must_have_one_length(backend):
    module = tl.parse("""func.func @main(%a: memref<?xi32>, %b: memref<?xi32>) {
      loop.sort %a, %b : memref<?xi32>, memref<?xi32>
      return
    }""")
    with pytest.raises(tl.RunError, match="one length"):
        tl.run(module, np.int32([2, 1]), np.int32([1]), backend=backend)


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_zeros_and_nans_keep_their_bits_and_their_order(dtype, backend):
    x = numbers(20_000 if backend == "native" else 100, dtype)
    with jax.enable_x64(True):
        assert_same_bits(np.asarray(tl.run(loops_of(jnp.sort, x), x, backend=backend)), x[np.argsort(x, kind="stable")])


def test_a_gradient_goes_back_through_a_sort():
    def weighted(x):
        return (np.sort(x) * np.arange(4.0)).sum()

    module = tl.from_python(weighted, x := np.array([0.3, -1, 7, 2]))
    np.testing.assert_array_equal(tl.run(tl.grad(module, wrt=0), x, 1.0), [1, 0, 3, 2])
    with pytest.raises(tl.UnsupportedError, match=r"'loop\.sort' has no derivative"):
        tl.grad(tl.apply(module, PASS), wrt=0)


def test_a_schedule_gives_rows_to_threads():
    x = RNG.random((300, 400), np.float32)
    schedule = tl.Schedule(tl.from_jax(lambda x: lax.sort(x * 2), x)).auto()
    assert "parallelize" in repr(schedule)
    np.testing.assert_array_equal(tl.run(schedule.module, x, backend="native"), np.sort(x * 2))
