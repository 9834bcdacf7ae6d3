"""Loops made from structured ops compute what those do, in no more memory than they need."""

import jax
import numpy as np
import pytest
from support import assert_pass, assert_round_trips, assert_same_results, op_names
from support.linalg_programs import SIZE, linalg_program
from support.named_linalg_ops import arguments, named_op

import tensorlab as tl

PASS = "convert-linalg-to-affine-loops"


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def test_a_product_of_memrefs_is_one_nest():
    before = """func.func @main(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %c: memref<2x4xf32>) {
      linalg.matmul ins(%a, %b : memref<2x3xf32>, memref<3x4xf32>) outs(%c : memref<2x4xf32>)
      return
    }"""
    after = """func.func @main(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %c: memref<2x4xf32>) {
      affine.for %i = 0 to 2 { affine.for %j = 0 to 4 { affine.for %k = 0 to 3 {
        %x = affine.load %a[%i, %k] : memref<2x3xf32>
        %y = affine.load %b[%k, %j] : memref<3x4xf32>
        %z = affine.load %c[%i, %j] : memref<2x4xf32>
        %p = arith.mulf %x, %y : f32
        %s = arith.addf %z, %p : f32
        affine.store %s, %c[%i, %j] : memref<2x4xf32>
      } } }
      return
    }"""
    assert_pass(PASS, before, after, floats(2, 3), floats(3, 4), floats(2, 4))


OPEN_PRODUCT = """func.func @main(%a: KIND<?x?xf32>, %b: KIND<?x?xf32>, %c: KIND<?x?xf32>) -> KIND<?x?xf32> {
  RESULT linalg.matmul ins(%a, %b : KIND<?x?xf32>, KIND<?x?xf32>) outs(%c : KIND<?x?xf32>) TYPE
  return NAME : KIND<?x?xf32>
}"""
SPELLINGS = {"memref": ("", "", "%c"), "tensor": ("%d =", "-> tensor<?x?xf32>", "%d")}


def open_product(kind):
    text = OPEN_PRODUCT.replace("KIND", kind)
    for word, spelling in zip(("RESULT", "TYPE", "NAME"), SPELLINGS[kind], strict=True):
        text = text.replace(word, spelling)
    return tl.parse(text)


@pytest.mark.parametrize("kind", SPELLINGS)
def test_open_sizes_give_affine_loops_and_are_compared(kind):
    loops = tl.apply(module := open_product(kind), PASS)
    assert "scf.for" not in op_names(loops)
    assert_same_results(module, loops, floats(2, 3), floats(3, 4), floats(2, 4))
    for backend in "reference", "jax", "native":
        with pytest.raises(tl.Error, match=r"differ|size|dimension"):
            tl.run(loops, floats(2, 3), floats(4, 4), floats(2, 4), backend=backend)


@pytest.mark.parametrize("kind", SPELLINGS)
def test_a_structured_op_runs_natively_and_has_a_schedule_and_a_gradient(kind):
    module, (a, b, c) = open_product(kind), (floats(5, 3), floats(3, 4), floats(5, 4))
    scheduled = tl.Schedule(module).reorder("k", "j#2" if kind == "tensor" else "j").module
    for each in module, scheduled:
        np.testing.assert_allclose(tl.run(each, a, b, c.copy(), backend="native"), a @ b + c, rtol=1e-5, atol=1e-6)
    da, db = tl.run(tl.grad(module, wrt=[0, 1]), a, b, c.copy(), c, backend="reference")
    np.testing.assert_allclose(da, c @ b.T, rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(db, a.T @ c, rtol=1e-5, atol=1e-6)


NAMED = ["batch_matmul", "conv_2d_nhwc_hwcf", "depthwise_conv_1d_nwc_wcm", "pooling_nchw_max", "powf"]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMED)
def test_a_named_op_keeps_its_result_under_the_automatic_schedule(name):
    module = named_op(name)
    assert_same_results(module, tl.Schedule(module).auto().module, *arguments(module), backends=["native"])


@pytest.mark.slow
@pytest.mark.parametrize("pipeline", ["cse", PASS], ids=["graph", "loops"])
@pytest.mark.parametrize("name", NAMED)
def test_the_gradient_of_a_named_op_is_its_finite_difference(name, pipeline):
    module = named_op(name)
    (x, *others), direction = arguments(module), arguments(module, seed=1)[0]
    ends = [tl.run(module, x + step * direction, *others, backend="reference") for step in (-1e-3, 1e-3)]
    cotangent = np.float64(floats(*ends[0].shape))
    gradient = tl.run(tl.grad(tl.apply(module, pipeline), wrt=0), x, *others, cotangent, backend="reference")
    wanted = np.vdot(ends[1] - ends[0], cotangent) / 2e-3
    np.testing.assert_allclose(np.vdot(gradient, direction), wanted, rtol=1e-2)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["jax", "native"])
def test_jax_differentiates_a_structured_op(backend):
    product, (a, b, c) = tl.to_jax(open_product("tensor"), backend=backend), (floats(5, 3), floats(3, 4), floats(5, 4))
    np.testing.assert_allclose(jax.grad(lambda a: (product(a, b, c) * c).sum())(a), c @ b.T, rtol=1e-5, atol=1e-6)


def test_a_tensor_is_updated_in_place_unless_it_is_read_again():
    text = """func.func @main(%x: tensor<3x3xf32>) -> (tensor<3x3xf32>, tensor<3x3xf32>) {
      %one = arith.constant 1.0 : f32
      %empty = tensor.empty() : tensor<3x3xf32>
      %ones = linalg.fill ins(%one : f32) outs(%empty : tensor<3x3xf32>) -> tensor<3x3xf32>
      %y = linalg.matmul ins(%x, %x : tensor<3x3xf32>, tensor<3x3xf32>) outs(%ones : tensor<3x3xf32>) -> tensor<3x3xf32>
      return %y, OTHER : tensor<3x3xf32>, tensor<3x3xf32>
    }"""
    for other, nests in ("%x", 3), ("%ones", 3):
        loops = tl.apply(module := tl.parse(text.replace("OTHER", other)), PASS)
        assert [op.name for op in loops["main"].body.ops].count("affine.for") == nests
        assert op_names(loops).count("memref.alloc") == 2
        assert_same_results(module, loops, floats(3, 3))


TILED = """func.func @main(%x: tensor<6x4xf32>, %w: tensor<4x4xf32>, %y: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %z = scf.forall (%tile) in (2) shared_outs(%all = %y) -> tensor<6x4xf32> {
    %at = affine.apply affine_map<(t) -> (4 * t)>(%tile)
    %n = affine.min affine_map<(t) -> (4, 6 - 4 * t)>(%tile)
    %rows = tensor.extract_slice %x[%at, 0] [%n, 4] [1, 1] : tensor<6x4xf32> to tensor<?x4xf32>
    %old = tensor.extract_slice %all[%at, 0] [%n, 4] [1, 1] : tensor<6x4xf32> to tensor<?x4xf32>
    %new = linalg.matmul ins(%rows, %w : tensor<?x4xf32>, tensor<4x4xf32>)
                         outs(%old : tensor<?x4xf32>) -> tensor<?x4xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %new into %all[%at, 0] [%n, 4] [1, 1] : tensor<?x4xf32> into tensor<6x4xf32>
    }
  }
  return %z : tensor<6x4xf32>
}"""


def test_a_tiled_product_copies_only_its_tiles():
    loops, args = tl.apply(module := tl.parse(TILED), PASS), (floats(6, 4), floats(4, 4), floats(6, 4))
    assert [str(op.result.type) for op in loops.walk() if op.name == "memref.alloc"] == [
        "memref<6x4xf32>",
        "memref<?x4xf32>",
    ]
    assert_same_results(module, loops, *args)
    assert_same_results(module, module, *args, backends=["native"])


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
def test_an_element_outside_a_slice_is_an_error_though_the_tensor_has_it(backend):
    module = tl.parse("""func.func @main(%x: tensor<6xf32>, %i: index) -> f32 {
      %part = tensor.extract_slice %x[1] [2] [1] : tensor<6xf32> to tensor<2xf32>
      %y = tensor.extract %part[%i] : tensor<2xf32>
      return %y : f32
    }""")
    loops = tl.apply(module, PASS)
    assert tl.run(loops, np.arange(6), 1, backend=backend) == 2
    with pytest.raises(tl.RunError, match="out of bounds"):
        tl.run(loops, np.arange(6), 2, backend=backend)


def test_tensors_meet_memory_through_bufferization():
    module = tl.parse("""func.func @main(%m: memref<?xf32>, %out: memref<8xf32>) -> memref<?xf32> {
      %x = bufferization.to_tensor %m restrict : memref<?xf32> to tensor<?xf32>
      %copy = bufferization.alloc_tensor() copy(%x) : tensor<?xf32>
      %y = linalg.mul ins(%x, %x : tensor<?xf32>, tensor<?xf32>) outs(%copy : tensor<?xf32>) -> tensor<?xf32>
      %three = tensor.cast %y : tensor<?xf32> to tensor<3xf32>
      %odd = memref.subview %out[1] [3] [2] : memref<8xf32> to memref<3xf32, strided<[2], offset: 1>>
      bufferization.materialize_in_destination %three in writable %odd
        : (tensor<3xf32>, memref<3xf32, strided<[2], offset: 1>>) -> ()
      %z = bufferization.to_buffer %y : tensor<?xf32> to memref<?xf32>
      return %z : memref<?xf32>
    }""")
    assert_same_results(module, tl.apply(module, PASS), floats(3), floats(8), backends=["reference", "native"])


def test_softmax_and_packing_become_loops():
    module = tl.parse("""func.func @main(%x: tensor<5x4xf32>) -> tensor<5x4xf32> {
      %zero = arith.constant 0.0 : f32
      %empty = tensor.empty() : tensor<5x4xf32>
      %tiles = tensor.empty() : tensor<3x2x2x2xf32>
      %y = linalg.softmax dimension(1) ins(%x : tensor<5x4xf32>) outs(%empty : tensor<5x4xf32>) -> tensor<5x4xf32>
      %packed = linalg.pack %y padding_value(%zero : f32) inner_dims_pos = [0, 1] inner_tiles = [2, 2] into %tiles
        : tensor<5x4xf32> -> tensor<3x2x2x2xf32>
      %z = linalg.unpack %packed inner_dims_pos = [0, 1] inner_tiles = [2, 2] into %empty
        : tensor<3x2x2x2xf32> -> tensor<5x4xf32>
      return %z : tensor<5x4xf32>
    }""")
    x = floats(5, 4)
    wanted = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    np.testing.assert_allclose(tl.run(module, x, backend="native"), wanted, rtol=1e-5)


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("pipeline", [PASS, "convert-stablehlo-to-affine"])
def test_random_programs_keep_their_results(pipeline, seed):
    module = tl.parse(linalg_program(seed, length=3 + seed % 8))
    loops = tl.apply(module, pipeline)
    assert "tensor<" not in str(loops)
    assert_round_trips(loops)
    assert_same_results(
        module, loops, *np.random.default_rng(seed).integers(-9, 9, (2, SIZE, SIZE), np.int32), seed % 2
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_random_programs_of_open_sizes_run_on_every_backend(seed):
    module = tl.parse(linalg_program(seed, length=6, dynamic=True))
    args = np.random.default_rng(seed).integers(-9, 9, (2, SIZE, SIZE), np.int32)
    assert_same_results(module, module, *args, bool(seed % 2), backends=["jax", "native"])


def test_a_tensor_that_is_printed_is_passed_as_a_memref(capsys):
    m = tl.parse("""
    func.func private @printMemrefF32(tensor<*xf32>)
    func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %y = linalg.square ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
      %any = tensor.cast %y : tensor<?xf32> to tensor<*xf32>
      call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
      %z = linalg.negf ins(%y : tensor<?xf32>) outs(%y : tensor<?xf32>) -> tensor<?xf32>
      return %z : tensor<?xf32>
    }""")
    loops = tl.apply(m, "convert-linalg-to-affine-loops")
    assert "tensor<" not in str(loops)
    assert tl.run(loops, [2, 3], backend="reference").tolist() == [-4, -9]
    assert capsys.readouterr().out.endswith("sizes = [2] strides = [1] data = \n[4,  9]\n")
