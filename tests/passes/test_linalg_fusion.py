"""Fusing structured ops saves memory, and computes nothing twice."""

import jax.numpy as jnp
import numpy as np
import pytest
from support import assert_pass, assert_round_trips, assert_same_results, op_names
from support.linalg_programs import SIZE, linalg_program

import tensorlab as tl

PASS = "linalg-fuse-elementwise-ops"
X = np.random.default_rng(0).standard_normal((3, 3), np.float32)


def test_a_transpose_and_an_exponential_join_the_sum_that_reads_them():
    before = """func.func @main(%x: tensor<3x3xf32>, %sums: tensor<3xf32>) -> tensor<3xf32> {
      %empty = tensor.empty() : tensor<3x3xf32>
      %turned = linalg.transpose ins(%x : tensor<3x3xf32>) outs(%empty : tensor<3x3xf32>) permutation = [1, 0]
      %e = linalg.exp ins(%turned : tensor<3x3xf32>) outs(%turned : tensor<3x3xf32>) -> tensor<3x3xf32>
      %y = linalg.reduce { arith.addf } ins(%e : tensor<3x3xf32>) outs(%sums : tensor<3xf32>) dimensions = [1]
      return %y : tensor<3xf32>
    }"""
    after = """func.func @main(%x: tensor<3x3xf32>, %sums: tensor<3xf32>) -> tensor<3xf32> {
      %y = linalg.generic {
        indexing_maps = [affine_map<(i, k) -> (k, i)>, affine_map<(i, k) -> (i)>],
        iterator_types = ["parallel", "reduction"]
      } ins(%x : tensor<3x3xf32>) outs(%sums : tensor<3xf32>) {
      ^bb0(%in: f32, %out: f32):
        %e = math.exp %in : f32
        %sum = arith.addf %out, %e : f32
        linalg.yield %sum : f32
      } -> tensor<3xf32>
      return %y : tensor<3xf32>
    }"""
    assert_pass(PASS, before, after, X, X[0])


def fused(function):
    module = tl.apply(tl.from_jax(function, X), "convert-stablehlo-to-linalg")
    result = tl.apply(module, PASS)
    assert_same_results(module, result, X)
    return op_names(result)


@pytest.mark.parametrize(
    "function",
    [lambda x: jnp.exp(x) @ x, lambda x: (lambda e: (e + x, e * x))(jnp.exp(x)), lambda x: jnp.exp(x[0]) + x],
    ids=["read again by a product", "used twice", "broadcast"],
)
def test_an_exponential_that_would_be_repeated_keeps_its_tensor(function):
    names = fused(function)
    assert names.count("math.exp") == 1
    assert names[names.index("math.exp") + 1] == "linalg.yield"


def test_an_op_outside_a_loop_is_not_fused_into_it():
    module = tl.parse("""func.func @main(%x: tensor<3x3xf32>) -> tensor<3x3xf32> {
      %e = linalg.exp ins(%x : tensor<3x3xf32>) outs(%x : tensor<3x3xf32>) -> tensor<3x3xf32>
      %y = affine.for %i = 0 to 9 iter_args(%t = %x) -> tensor<3x3xf32> {
        %u = linalg.add ins(%t, %e : tensor<3x3xf32>, tensor<3x3xf32>) outs(%t : tensor<3x3xf32>) -> tensor<3x3xf32>
        affine.yield %u : tensor<3x3xf32>
      }
      return %y : tensor<3x3xf32>
    }""")
    assert tl.apply(module, PASS) is module


def test_a_loop_keeps_its_length_when_the_tensor_that_gave_it_is_fused():
    assert fused(lambda x: jnp.broadcast_to(x, (5, 3, 3)).sum(0)).count("linalg.generic") == 1


def test_a_long_chain_is_cut_into_bodies_of_bounded_size():
    def chain(x):
        for _ in range(500):
            x = jnp.sin(x)
        return x

    assert fused(chain).count("linalg.generic") == 3


@pytest.mark.parametrize("seed", range(16))
def test_random_programs_keep_their_results(seed):
    module = tl.parse(linalg_program(seed, dynamic=seed % 2))
    result = tl.apply(module, PASS)
    assert_round_trips(result)
    assert_same_results(module, result, *np.random.default_rng(seed).integers(-9, 9, (2, SIZE, SIZE), np.int32), True)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: jnp.exp(x.T + x[0])[1:, :2] * 2,
        lambda x: jnp.exp(x + jnp.arange(3.0, dtype=x.dtype))[::2, 1:] * 2,
        lambda x: jnp.exp(jnp.broadcast_to(x[:1], (4, 3)))[3:, 1:] * 2,
    ],
    ids=["transposed", "counted", "stretched"],
)
def test_only_the_elements_of_a_slice_are_computed(function):
    names = fused(function)
    assert names.count("linalg.generic") == 1
    assert "tensor.extract_slice" not in names[names.index("math.exp") :]


def test_an_exponential_with_two_slices_is_computed_once():
    assert fused(lambda x: (lambda e: e[1:] - e[:-1])(jnp.exp(x))).count("math.exp") == 1


@pytest.mark.parametrize(("between", "is_fused"), [("memref.store %y, %m[]", False), ("%z = memref.load %m[]", True)])
def test_an_op_is_not_moved_past_a_write_to_memory(between, is_fused):
    module = tl.parse(f"""func.func @main(%x: tensor<3xf32>, %y: f32, %m: memref<f32>) -> tensor<3xf32> {{
      %e = linalg.exp ins(%x : tensor<3xf32>) outs(%x : tensor<3xf32>) -> tensor<3xf32>
      {between} : memref<f32>
      %l = linalg.log ins(%e : tensor<3xf32>) outs(%x : tensor<3xf32>) -> tensor<3xf32>
      return %l : tensor<3xf32>
    }}""")
    assert ("linalg.exp" not in op_names(tl.apply(module, PASS))) == is_fused
