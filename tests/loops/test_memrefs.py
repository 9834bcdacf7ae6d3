"""Views of memory in schedules, gradients and passes, and as MLIR's tiling and bufferization leave them."""

import numpy as np
import pytest
from support import mlir_opt, op_names
from support.view_programs import ViewProgram

import tensorlab as tl
from tensorlab.loops import listing, read

EXTRAS = ("reverse", "atomic", "clone")
ROW = "memref<4xf32, strided<[1], offset: ?>>"


def main(signature, body):
    constants = " ".join(f"%c{n} = arith.constant {n} : index" for n in range(5))
    return tl.parse(f"func.func @main{signature} {{ {constants} %one = arith.constant 1.0 : f32\n{body}\n}}")


@pytest.mark.parametrize("seed", range(4))
def test_the_gradient_through_views_is_the_transpose_of_a_linear_program(seed):
    program = ViewProgram(seed, steps=8, extras=EXTRAS)
    weights = np.random.default_rng(seed).normal(size=program.result.shape)
    gradient = tl.grad(tl.parse(program.text), wrt=[0, 1])
    found = tl.run(gradient, *program.inputs, 1, weights, backend="reference")
    np.testing.assert_allclose(np.vdot(found, program.inputs), np.vdot(weights, program.result))


@pytest.mark.parametrize("seed", range(4))
def test_a_schedule_keeps_what_a_program_with_views_computes(seed):
    program = ViewProgram(seed, steps=8, extras=EXTRAS)
    module, arrays = tl.Schedule(tl.parse(program.text)).auto().module, [x.copy() for x in program.inputs]
    np.testing.assert_array_equal(tl.run(module, *arrays, 1, backend="reference"), program.result)
    np.testing.assert_array_equal(arrays, program.outputs)


def test_a_loop_over_two_views_of_one_buffer_is_parallel_only_if_they_are_apart():
    def shift(start):
        body = f"""%from = memref.subview %m[%c0] [4] [1] : memref<8xf32> to {ROW}
          %to = memref.subview %m[%c{start}] [4] [1] : memref<8xf32> to {ROW}
          affine.for %i = 0 to 4 {{ %x = affine.load %from[%i] : {ROW} affine.store %x, %to[%i] : {ROW} }}
          return"""
        return tl.Schedule(main("(%m: memref<8xf32>)", body))

    shift(4).parallelize("i")
    with pytest.raises(tl.ScheduleError):
        shift(3).parallelize("i")


def test_a_position_in_an_allocation_becomes_its_subscripts():
    tile = "memref<2x2xf32, strided<[16, 1], offset: 11>>"
    body = f"""%v = memref.reinterpret_cast %m to offset: [11], sizes: [2, 2], strides: [16, 1]
        : memref<4x8xf32> to {tile}
      affine.for %i = 0 to 2 {{ affine.for %j = 0 to 2 {{ affine.store %one, %v[%i, %j] : {tile} }} }}
      return"""
    nest = read(main("(%m: memref<4x8xf32>)", body)["main"])
    assert listing(nest.body).endswith("m[2 * i + 1, j + 3] = 1")


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
def test_views_of_bytes_share_their_elements(backend):
    body = """%bytes = memref.alloc() : memref<24xi8>
      %all = memref.view %bytes[%c0][] : memref<24xi8> to memref<2x3xf32>
      %middle = memref.view %bytes[%c4][] : memref<24xi8> to memref<4xf32>
      memref.copy %m, %all : memref<2x3xf32> to memref<2x3xf32>
      affine.for %i = 0 to 4 { affine.store %one, %middle[%i] : memref<4xf32> }
      memref.copy %all, %m : memref<2x3xf32> to memref<2x3xf32>
      return"""
    tl.run(main("(%m: memref<2x3xf32>)", body), m := np.zeros((2, 3), np.float32), backend=backend)
    assert m.tolist() == [[0, 1, 1], [1, 1, 0]]


def test_native_refuses_a_loop_that_swaps_its_memrefs():
    body = """%r:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%x = %a, %y = %b) -> (memref<f32>, memref<f32>) {
        memref.store %one, %x[] : memref<f32>
        scf.yield %y, %x : memref<f32>, memref<f32>
      }
      return"""
    with pytest.raises(tl.UnsupportedError, match="depends on data"):
        tl.run(main("(%a: memref<f32>, %b: memref<f32>)", body), 0.0, 0.0, backend="native")


@pytest.mark.parametrize("name", ["affine-scalrep", "affine-loop-fusion", "forward-stores"])
def test_passes_know_that_a_view_may_overlap_itself(name):
    same = "memref<4xf32, strided<[?]>>"
    body = f"""%v = memref.reinterpret_cast %m to offset: [0], sizes: [4], strides: [%stride] : memref<4xf32> to {same}
      %two = arith.addf %one, %one : f32
      affine.store %one, %v[0] : {same}
      affine.store %two, %v[1] : {same}
      %x = affine.load %v[0] : {same}
      affine.for %i = 0 to 4 {{ %y = affine.load %v[%i] : {same} affine.store %one, %v[%i] : {same} }}
      affine.for %i = 0 to 4 {{
        %y = affine.load %v[%i] : {same}
        %z = arith.addf %y, %one : f32
        affine.store %z, %v[%i] : {same}
      }}
      return %x : f32"""
    module = tl.apply(main("(%m: memref<4xf32>, %stride: index) -> f32", body), name)
    assert (tl.run(module, m := np.zeros(4, np.float32), 0, backend="reference"), m[0]) == (2, 5)


TILED = """module attributes {transform.with_named_sequence} {
  func.func @main(%a: tensor<6x9xf32>, %b: tensor<9x7xf32>, %c: tensor<6x7xf32>) -> tensor<42xf32> {
    %m = linalg.matmul ins(%a, %b : tensor<6x9xf32>, tensor<9x7xf32>) outs(%c : tensor<6x7xf32>) -> tensor<6x7xf32>
    %r = tensor.collapse_shape %m [[0, 1]] : tensor<6x7xf32> into tensor<42xf32>
    return %r : tensor<42xf32>
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %m = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %loops:2 = transform.structured.tile_using_for %m tile_sizes [4, 0, 4]
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}"""


@pytest.mark.tool
@pytest.mark.slow
@pytest.mark.parametrize(
    "pipeline",
    [
        "--cse",
        "--one-shot-bufferize",
        "--one-shot-bufferize=bufferize-function-boundaries",
        "--one-shot-bufferize=bufferize-function-boundaries --convert-linalg-to-loops --expand-strided-metadata",
    ],
)
def test_a_product_that_mlir_has_tiled_and_bufferized_runs_is_scheduled_and_differentiates(pipeline):
    module = tl.parse(mlir_opt(TILED, "--transform-interpreter", *pipeline.split()))
    module = module.with_ops([module["main"]])
    assert {"tensor.extract_slice", "memref.subview", "memref.reinterpret_cast"} & set(op_names(module))
    a, b, c = (np.random.default_rng(0).integers(9, size=n).astype(np.float32) for n in [(6, 9), (9, 7), (6, 7)])
    runs = [(module, "reference"), (module, "jax"), (module, "native"), (tl.Schedule(module).auto().module, "native")]
    for program, backend in runs:
        np.testing.assert_array_equal(tl.run(program, a, b, c.copy(), backend=backend), (a @ b + c).ravel())
    np.testing.assert_array_equal(tl.run(tl.grad(module, wrt=[0]), a, b, c, c.ravel(), backend="native"), c @ b.T)
