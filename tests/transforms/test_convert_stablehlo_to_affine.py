"""Loops made from StableHLO compute what JAX does."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import assert_round_trips, op_names

import tensorlab as tl

PASS = "convert-stablehlo-to-affine"


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def layer(x, w, b):
    h = jax.nn.gelu(x @ w + b)
    h = (h - h.mean(-1, keepdims=True)) * lax.rsqrt(h.var(-1, keepdims=True) + 1e-5)
    return jax.nn.softmax(jnp.where(jnp.tril(jnp.ones((3, 3), bool)), h @ h.T, -jnp.inf)), jax.nn.relu(h)


def convolutions(x, k):
    strided = lax.conv_general_dilated(x, k, (2, 1), [(1, 0), (-1, 2)], (1, 2), (2, 1), feature_group_count=2)
    batched = lax.conv_general_dilated(x[:, :2], k[::-1], (1, 1), "SAME", batch_group_count=2)
    return strided, batched, lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 1), "SAME")


def layouts(x):
    moved = x.transpose(2, 0, 1).reshape(6, 4)[1::2, ::-1], x.reshape(2, 12), x.reshape(2, 1, 3, 2, 2), x.reshape(3, 8)
    return *moved, lax.pad(x[0], 1.5, [(1, -1, 1), (0, 2, 0)]), jnp.concatenate([x, x[:, :1] * 2], 1), x, x


def integers(a, b):
    shifts = lax.shift_left(a, b), lax.shift_right_arithmetic(a, b), lax.shift_right_logical(a, b)
    casts = (a * 1e9).astype(np.int32), a.astype(bool) & (a > b), a.astype(np.int8)
    return lax.div(a, b), lax.rem(a, b), a // 2, jnp.sign(a), ~a, -abs(a), jnp.clip(a, -1, 3), a @ b, *shifts, *casts


def indexing(x, at):
    rows, picked = x[at], jnp.take_along_axis(x, at[:, None] % 3, axis=1)
    return rows, picked, lax.dynamic_update_slice(x, lax.dynamic_slice(x, (at[1], 0), (2, 3)), (at[0], 0)), x.argmax(0)


def recurrent(x, w):
    return lax.scan(lambda h, row: (jnp.tanh(w @ h[::-1] + row), h.sum()), np.float32([1, 2, 3]), x)


def branching(x, n):
    chosen = [lax.switch(each, [jnp.sin, jnp.cos, lambda y: y[::-1]], x) for each in (n, n + 1)]
    return *chosen, lax.cond(x[0] > 0, jnp.exp, jnp.abs, x)


def products(x, y):
    narrow = jnp.dot(x[0].astype(jnp.bfloat16), y[0].astype(jnp.bfloat16).T, preferred_element_type=np.float32)
    return jnp.einsum("bik,bjk->bij", x, y), jnp.einsum("bik,bjk->ji", x, y), narrow, x[:, :0].sum(1), x.min()


CASES = [
    (layer, floats(3, 4), floats(4, 5), floats(5)),
    (convolutions, floats(2, 4, 4, 3), floats(2, 2, 2, 2)),
    (layouts, floats(2, 3, 4)),
    (integers, np.int32([7, -7, 5, -(2**31), 0, 3]), np.int32([2, 2, 0, -1, 40, -3])),
    (indexing, floats(4, 3), np.int32([1, 9, -1, 0])),
    (recurrent, floats(4, 3), floats(3, 3)),
    (branching, floats(3), np.int32(1)),
    (products, floats(2, 3, 4), floats(2, 5, 4)),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
@pytest.mark.parametrize("backend", ["reference", pytest.param("native", marks=pytest.mark.oracle)])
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


def test_an_op_without_loops_is_refused_at_its_line():
    module = tl.parse("""func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
      %y = stablehlo.cholesky %x, lower = true : tensor<2x2xf32>
      return %y : tensor<2x2xf32>
    }""")
    with pytest.raises(tl.UnsupportedError, match=r"'stablehlo\.cholesky' cannot become loops") as caught:
        tl.apply(module, PASS)
    assert caught.value.location.line == 2


def test_each_temporary_array_has_a_name_of_its_own():
    schedule = tl.Schedule(tl.from_jax(lambda x: jnp.tanh(x @ x) @ x + 1, floats(3, 3)))
    assert sorted(schedule.arrays) == ["result", "t1", "t2", "t3", "x"]
