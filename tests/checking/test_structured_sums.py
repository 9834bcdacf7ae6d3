"""A structured op sums whole arrays at once. Its loops round differently, which is no fault."""

import numpy as np
import pytest

import tensorlab as tl

PRODUCT = """
func.func @main(%a: memref<3xNxT>, %b: memref<Nx2xT>, %c: memref<3x2xT>) {
  linalg.matmul ins(%a, %b : memref<3xNxT>, memref<Nx2xT>) outs(%c : memref<3x2xT>)
  linalg.square ins(%c : memref<3x2xT>) outs(%c : memref<3x2xT>)
  return
}"""
SUM = """
func.func @main(%a: tensor<3xNxT>, %c: tensor<3xT>) -> tensor<3xT> {
  %sums = linalg.reduce { arith.addf } ins(%a : tensor<3xNxT>) outs(%c : tensor<3xT>) dimensions = [1]
  return %sums : tensor<3xT>
}"""


def generic(text, length, type):
    m = tl.parse(text.replace("N", str(length)).replace("T", type))
    return tl.apply(m, "linalg-generalize-named-ops")


@pytest.mark.parametrize(("length", "type"), [(4, "f32"), (4, "f64"), (300, "f32"), (60, "bf16")])
@pytest.mark.parametrize("text", [PRODUCT, SUM], ids=["product", "sum"])
def test_a_generic_op_agrees_with_its_loops(text, length, type):
    m = generic(text, length, type)
    verdict = tl.check(m, tl.apply(m, "convert-linalg-to-affine-loops"))
    assert verdict.status == "agree", verdict.reason


@pytest.mark.parametrize("text", [PRODUCT, SUM], ids=["product", "sum"])
def test_loops_that_miss_the_last_term_differ(text):
    m = generic(text, 300, "f32")
    loops = str(tl.apply(m, "convert-linalg-to-affine-loops"))
    assert tl.check(m, tl.parse(loops.replace("to 300", "to 299"))).status == "differ"


def test_a_softmax_into_an_empty_tensor_may_have_its_scores_rounded_otherwise():
    text = """
    func.func @main(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
      %room = tensor.empty() : tensor<64x64xf32>
      %ten = arith.constant dense<10.0> : tensor<64x64xf32>
      %tenth = arith.constant dense<0.1> : tensor<64x64xf32>
      %scores = SCALE : tensor<64x64xf32>
      %y = linalg.softmax dimension(1) ins(%scores : tensor<64x64xf32>) outs(%room : tensor<64x64xf32>)
          -> tensor<64x64xf32>
      return %y : tensor<64x64xf32>
    }"""
    a, b = (tl.parse(text.replace("SCALE", op)) for op in ("arith.mulf %x, %ten", "arith.divf %x, %tenth"))
    x = np.random.default_rng(0).standard_normal((64, 64), np.float32) * 2
    verdict = tl.check(a, b, inputs=(x,))
    assert verdict.status == "agree", verdict.reason
