"""Loops made from StableHLO compute what JAX does."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import assert_round_trips, op_names
from support.jax_programs import CASES, floats

import tensorlab as tl

PASS = "convert-stablehlo-to-affine"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
@pytest.mark.parametrize("backend", ["reference", pytest.param("native", marks=pytest.mark.slow)])
def test_the_loops_compute_what_jax_does(case, backend):
    function, *args = case
    loops = tl.apply(tl.from_jax(function, *args), PASS)
    assert "tensor<" not in str(loops)
    assert_round_trips(loops)
    for got, want in zip(tl.run(loops, *args, backend=backend), jax.jit(function)(*args), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        np.testing.assert_allclose(np.float64(got), np.float64(want), rtol=1e-5 * (want.dtype.kind == "f"), atol=1e-5)


def test_a_chain_of_elementwise_ops_and_a_transpose_is_one_nest():
    module = tl.from_jax(lambda x, y: jnp.exp(x.T + y) * 2, floats(2, 3), floats(2))
    loops = tl.apply(module, PASS)
    assert [op_names(loops).count(name) for name in ("affine.for", "memref.alloc", "affine.store")] == [2, 1, 1]
    assert tl.check(module, loops)
    assert tl.to_jax(loops, backend="native")(floats(2, 3), floats(2)).shape == (3, 2)


def test_slices_of_memory_become_loops():
    module = tl.parse("""func.func @main(%m: memref<4x6xf32>, %i: index) {
      %row = loop.read_slice %m[%i, 1][1, 3][1, 2] : memref<4x6xf32> to tensor<3xf32>
      %twice = stablehlo.add %row, %row : tensor<3xf32>
      loop.write_slice %twice into %m[1, 3][3, 1][1, 1] : tensor<3xf32> into memref<4x6xf32>
      return
    }""")
    got, want = floats(4, 6), floats(4, 6)
    want[1:, 3] = 2 * want[1, 1::2]
    tl.run(module, got, 1, backend="native")
    np.testing.assert_array_equal(got, want)


def scanned_copy(x, w):
    y = x.copy()
    for i in range(1, y.shape[0]):
        y[i, 0] += y[i - 1, 0] * w[0]
    return y[-1, 0]


def softmax(x, w):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return ((e / e.sum(axis=1, keepdims=True)) @ w).sum()


def reshaped(x, w):
    y = (x[:-1] * 2 + w).T
    return (y @ x[1:]).mean() + (y.reshape(-1)[::2] * 3).sum()


@pytest.mark.parametrize("function", [scanned_copy, softmax, reshaped], ids=lambda function: function.__name__)
@pytest.mark.parametrize("backend", ["reference", pytest.param("native", marks=pytest.mark.slow)])
def test_whole_array_code_of_symbolic_sizes_becomes_loops_and_has_a_gradient(function, backend):
    loops = tl.apply(module := tl.from_python(function, "memref<?x?xf32>", "memref<?xf32>"), PASS)
    assert_round_trips(loops)
    for args in (floats(4, 3), floats(3)), (floats(2, 1), floats(1)):
        np.testing.assert_allclose(tl.run(loops, *args, backend=backend), function(*args), rtol=1e-5)
    args = floats(3, 2), floats(2)
    gradients = (tl.grad(each, wrt=[0, 1]) for each in (module, tl.from_python(function, *args)))
    got, want = (tl.run(each, *args, 1.0, backend=backend) for each in gradients)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-6), got, want)


def test_the_backend_takes_whole_array_code_of_symbolic_sizes():
    def differences(x, y):
        y[:] = x // 3
        return x[1:] - x[:-1]

    module, y = tl.from_python(differences, "memref<?xui8>", "memref<?xui8>"), np.zeros(3, np.uint8)
    assert tl.run(module, np.uint8([200, 3, 7]), y, backend="native").tolist() == [59, 4]
    assert y.tolist() == [66, 1, 2]


def test_symbolic_sizes_are_compared_and_may_turn_out_to_be_one():
    module = tl.parse("""func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>, %n: index) -> tensor<?xf32> {
      %shape = tensor.from_elements %n : tensor<1xindex>
      %z = stablehlo.dynamic_broadcast_in_dim %y, %shape, dims = [0] : (tensor<?xf32>, tensor<1xindex>) -> tensor<?xf32>
      %sum = stablehlo.add %x, %z : tensor<?xf32>
      return %sum : tensor<?xf32>
    }""")
    loops, x = tl.apply(module, PASS), floats(3)
    for y in floats(3), floats(1):
        np.testing.assert_array_equal(tl.run(loops, x, y, 3, backend="reference"), x + y)
    for y, n in (floats(2), 3), (floats(4), 4):
        with pytest.raises(tl.RunError, match="sizes of two tensors differ"):
            tl.run(loops, x, y, n, backend="reference")


def test_a_tensor_that_a_branch_gives_needs_a_static_shape():
    module = tl.parse("""func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>, %c: i1) -> tensor<?xf32> {
      %z = scf.if %c -> tensor<?xf32> { scf.yield %x : tensor<?xf32> } else { scf.yield %y : tensor<?xf32> }
      return %z : tensor<?xf32>
    }""")
    with pytest.raises(tl.UnsupportedError, match="needs static shapes"):
        tl.apply(module, PASS)


def test_an_op_without_loops_is_refused_at_its_line():
    module = tl.parse("""func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
      %y = stablehlo.custom_call @qr(%x) : (tensor<2x2xf32>) -> tensor<2x2xf32>
      return %y : tensor<2x2xf32>
    }""")
    with pytest.raises(
        tl.UnsupportedError, match=r"'stablehlo\.custom_call' calls @qr, which cannot become loops"
    ) as caught:
        tl.apply(module, PASS)
    assert caught.value.location.line == 2


def test_each_temporary_array_has_a_name_of_its_own():
    schedule = tl.Schedule(tl.from_jax(lambda x: jnp.tanh(x @ x) @ x + 1, floats(3, 3)))
    assert sorted(schedule.arrays) == ["result", "t1", "t2", "t3", "x"]


def sums(x):
    """Of an array [n, 2]."""
    image, zero = x.T[None], x.dtype.type(0)
    windows = lax.reduce_window(x, zero, lax.add, (len(x) - 1, 1), (1, 1), "VALID")
    scans = lax.cumsum(x, 0)[-2:], lax.cumsum(x.T, 1, reverse=True)[:, :2]
    products = x[:, 0] @ x[:, 1], x.T @ x, lax.conv(image, image, (1,), "VALID")
    return lax.reduce(x, zero, lax.add, (0, 1)), lax.reduce(x, zero, lax.add, (0,)), windows, *scans, *products


@pytest.mark.parametrize(("dtype", "count"), [(np.float32, 300_000), (np.float16, 9000), (jnp.bfloat16, 200)])
def test_long_and_16_bit_sums_are_rounded_once(dtype, count):
    x = np.full((count, 2), 1.1, dtype)
    one, square = float(x[0, 0]), float(x[0, 0]) ** 2
    wanted = [2 * count * one, count * one, (count - 1) * one]
    wanted += [np.array([[count - 1], [count]]) * one, np.array([count, count - 1]) * one]
    wanted += [count * square, count * square, 2 * count * square]
    for got, want in zip(tl.run(tl.from_jax(sums, x), x, backend="native"), wanted, strict=True):
        np.testing.assert_allclose(np.float64(got) / want, 1, rtol=float(jnp.finfo(dtype).eps))


def test_only_a_deep_product_of_matrices_is_summed_in_f64():
    def product(a, b):
        return a @ b

    assert "f64" not in str(tl.apply(tl.from_python(product, "memref<8x4096xf32>", "memref<4096x8xf32>"), PASS))
    loops = tl.apply(tl.from_python(product, "memref<?x?xf32>", "memref<?x?xf32>"), PASS)
    for depth in 3, 300_000:
        a = np.full((2, depth), 0.1, np.float32)
        np.testing.assert_allclose(tl.run(loops, a, np.ones_like(a).T, backend="native"), depth / 10, rtol=1e-6)


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
def test_a_16_bit_cumulative_sum_does_not_stall(backend):
    x = np.ones(1024, jnp.bfloat16)
    got = tl.run(tl.from_jax(jnp.cumsum, x), x, backend=backend)
    np.testing.assert_allclose(np.float32(got), np.arange(1, 1025), rtol=0.01)


@pytest.mark.parametrize("scan", [lax.cumsum, lax.cumprod, lax.cummax, lax.cummin])
def test_a_scan_is_one_pass(scan):
    x = floats(3, 4)
    loops = tl.apply(tl.from_jax(lambda x: scan(x, 1, reverse=True), x), PASS)
    assert op_names(loops).count("affine.for") == 3
    np.testing.assert_allclose(tl.run(loops, x, backend="reference"), scan(x, 1, reverse=True), rtol=1e-5)


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
def test_the_padding_of_a_window_holds_the_initial_value(backend):
    module = tl.parse("""func.func @main(%x: tensor<3xi32>, %start: tensor<i32>) -> tensor<3xi32> {
      %r = "stablehlo.reduce_window"(%x, %start) <{
        window_dimensions = array<i64: 2>, padding = dense<[[0, 1]]> : tensor<1x2xi64>
      }> ({
      ^bb0(%a: tensor<i32>, %b: tensor<i32>):
        %s = stablehlo.add %a, %b : tensor<i32>
        stablehlo.return %s : tensor<i32>
      }) : (tensor<3xi32>, tensor<i32>) -> tensor<3xi32>
      return %r : tensor<3xi32>
    }""")
    assert tl.run(module, [1, 2, 3], 10, backend=backend).tolist() == [13, 15, 23]


def test_a_long_slice_of_changing_length_is_summed_accurately():
    def means(x):
        out = np.zeros(2, x.dtype)
        for i in range(2):
            out[i] = x[: len(x) - i].mean()
        return out

    x = np.full(1_500_000, 100.1, np.float32)
    np.testing.assert_allclose(tl.run(tl.from_python(means, x), x, backend="native"), 100.1, rtol=1e-6)


def rotated(x):
    return jnp.concatenate([-x[:, 2:], x[:, :1], jnp.exp(x.T[1:2, :].T)], 1)


def shifted(x):
    return jnp.pad(x, 1)[2:, 2:] + x


@pytest.mark.parametrize("function", [rotated, shifted])
def test_the_parts_of_a_concatenation_and_a_sliced_padding_need_no_memory(function):
    x = floats(3, 4)
    loops = tl.apply(tl.from_jax(function, x), PASS)
    assert op_names(loops).count("memref.alloc") == 1
    np.testing.assert_allclose(tl.run(loops, x, backend="reference"), function(x), rtol=1e-6)


def test_a_concatenation_may_replace_the_carry_that_it_reads():
    def rolled(x):
        return lax.fori_loop(0, 3, lambda _, y: jnp.concatenate([y[-1:] + 1, y[:-1] * 2, y[:0] - 1]), x)

    loops = tl.apply(tl.from_jax(rolled, x := floats(5)), PASS)
    np.testing.assert_allclose(tl.run(loops, x, backend="reference"), rolled(x), rtol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_random_slices_and_concatenations_keep_their_elements(seed):
    def mixed(x):
        random, made = np.random.default_rng(seed), [x]
        for _ in range(8):
            a, b = (made[-min(len(made), back)] for back in random.integers(1, 3, 2))
            axis, cut = map(int, random.integers([0, 1], [2, 4]))
            head, tail = lax.slice_in_dim(a, 0, cut, axis=axis), lax.slice_in_dim(b.T, cut, 4, axis=axis)
            choices = [
                jnp.concatenate([tail * 3, head], axis),
                jnp.pad(a - b, 2)[cut : cut + 4, ::2],
                a[::-1] + b[cut],
                jnp.concatenate([a.T, b + jnp.arange(4, dtype=x.dtype)])[1::2],
            ]
            made.append(choices[random.integers(4)])
        return made[-1]

    x = np.arange(16, dtype=np.int32).reshape(4, 4)
    loops = tl.apply(tl.from_jax(mixed, x), PASS)
    np.testing.assert_array_equal(tl.run(loops, x, backend="reference"), jax.jit(mixed)(x))
