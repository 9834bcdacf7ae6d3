"""A structured op sums whole arrays at once. Its loops round differently, which is no fault."""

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
