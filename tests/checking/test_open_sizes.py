"""A check picks open sizes that suit the structured ops, and that differ where they may."""

import pytest

import tensorlab as tl

PRODUCT = """
func.func @main(%a: !m, %b: !m, %c: !m) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  BODY
  return
}""".replace("!m", "memref<?x?xi32>")
WHOLE = "linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m)"
LOOPS = """
  %rows = memref.dim %a, %c0 : !m
  %depth = memref.dim %a, %c1 : !m
  %columns = memref.dim %b, %c1 : !m
  scf.for %i = %c0 to %rows step %c1 { scf.for %j = %c0 to %columns step %c1 { scf.for %k = %c0 to %depth step %c1 {
    %x = memref.load %a[%i, %k] : !m
    %y = memref.load %b[%k, %j] : !m
    %z = memref.load %c[%i, %j] : !m
    %term = arith.muli %x, %y : i32
    %sum = arith.addi %z, %term : i32
    memref.store %sum, %c[%i, %j] : !m
  } } }"""
CONVOLUTION = """
!image = tensor<?x?x?x2xi32>
func.func @main(%x: !image, %w: tensor<3x3x2x2xi32>, %y: !image) -> !image {
  %r = linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>}
    ins(%x, %w : !image, tensor<3x3x2x2xi32>) outs(%y : !image) -> !image
  return %r : !image
}"""
LAYER = """
!t = tensor<?x?xi32>
func.func private @plus(%x: !t, %bias: tensor<?xi32>) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %x, %c0 : !t
  %columns = tensor.dim %x, %c1 : !t
  %room = tensor.empty(%rows, %columns) : !t
  %biases = linalg.broadcast ins(%bias : tensor<?xi32>) outs(%room : !t) dimensions = [0]
  %sum = arith.addi %x, %biases : !t
  return %sum : !t
}
func.func @main(%x: tensor<?x9xi32>, %bias: tensor<?xi32>) -> !t {
  %any = tensor.cast %x : tensor<?x9xi32> to !t
  %y = call @plus(%any, %bias) : (!t, tensor<?xi32>) -> !t
  return %y : !t
}"""


def product(body):
    return tl.parse(PRODUCT.replace("BODY", body.replace("!m", "memref<?x?xi32>")))


@pytest.mark.slow
def test_a_product_agrees_with_its_loops_and_no_trial_is_wasted():
    verdict = tl.check(product(WHOLE), product(LOOPS))
    assert (verdict.status, verdict.discarded.get("the first is undefined")) == ("agree", None)


@pytest.mark.parametrize(("right", "wrong"), [("to %columns", "to %depth"), ("to %rows", "to %columns")])
def test_loops_that_take_one_size_for_another_differ(right, wrong):
    assert tl.check(product(WHOLE), product(LOOPS.replace(right, wrong))).status == "differ"


@pytest.mark.slow
def test_the_input_of_a_convolution_holds_its_windows():
    m = tl.parse(CONVOLUTION)
    assert tl.check(m, tl.apply(m, "linalg-generalize-named-ops")).status == "agree"
    assert tl.check(m, tl.parse(CONVOLUTION.replace("dense<2>", "dense<1>"))).status == "differ"


def test_a_size_is_followed_through_calls_casts_and_new_tensors():
    verdict = tl.check(tl.parse(LAYER), tl.parse(LAYER.replace("addi", "subi")))
    assert (verdict.status, verdict.discarded, verdict.inputs[1].shape) == ("differ", {}, (9,))


def test_a_branch_for_one_size_does_not_keep_the_others_from_being_tried():
    text = """
    func.func @main(%x: memref<?xi32>, %y: i32) {
      %c0 = arith.constant 0 : index
      %c4 = arith.constant 4 : index
      %count = memref.dim %x, %c0 : memref<?xi32>
      %is_four = arith.cmpi eq, %count, %c4 : index
      scf.if %is_four {
        %four = memref.cast %x : memref<?xi32> to memref<4xi32>
        linalg.fill ins(%y : i32) outs(%four : memref<4xi32>)
      } else { OTHERWISE }
      return
    }"""
    fill = "linalg.fill ins(%y : i32) outs(%x : memref<?xi32>)"
    assert tl.check(*(tl.parse(text.replace("OTHERWISE", each)) for each in (fill, ""))).status == "differ"
