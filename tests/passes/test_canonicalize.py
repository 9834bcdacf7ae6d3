import numpy as np
import pytest
from support import assert_pass, op_names

import tensorlab as tl


def returning(type, body):
    return f"func.func @main() -> {type} {{\n{body}\nreturn %r : {type}\n}}"


def test_constants_fold_and_unused_ops_go():
    body = """%a = arith.constant dense<[1, 2]> : tensor<2xi8>
              %b = arith.constant dense<100> : tensor<2xi8>
              %unused = arith.subi %a, %b : tensor<2xi8>
              %r = arith.muli %a, %b : tensor<2xi8>"""
    folded = "%r = arith.constant dense<[100, -56]> : tensor<2xi8>"
    assert_pass("canonicalize", returning("tensor<2xi8>", body), returning("tensor<2xi8>", folded))


@pytest.mark.parametrize("op", ["divsi %a, %zero", "shli %a, %a"])
def test_what_is_undefined_is_not_folded(op):
    module = tl.parse(
        returning("i8", f"%a = arith.constant 9 : i8\n%zero = arith.constant 0 : i8\n%r = arith.{op} : i8")
    )
    assert f"arith.{op.split()[0]}" in op_names(tl.apply(module, "canonicalize"))


def test_a_splat_folds_without_being_expanded():
    type = "tensor<1000000x1000000xf32>"
    body = f"""%one = stablehlo.constant dense<1.5> : tensor<f32>
               %a = stablehlo.broadcast_in_dim %one, dims = [] : (tensor<f32>) -> {type}
               %r = arith.addf %a, %a : {type}"""
    (constant, _) = tl.apply(tl.parse(returning(type, body)), "canonicalize")["main"].body.ops
    assert str(constant) == f"%r = arith.constant dense<3.000000e+00> : {type}"


def test_folding_does_not_blow_a_constant_up():
    type = "tensor<100x2xf32>"
    body = f"""%row = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
               %r = stablehlo.broadcast_in_dim %row, dims = [1] : (tensor<2xf32>) -> {type}"""
    module = tl.parse(returning(type, body))
    assert tl.apply(module, "canonicalize") is module
    np.testing.assert_array_equal(tl.run(module, backend="reference")[99], [1, 2])


def test_an_op_of_an_unknown_dialect_stays_with_what_it_uses():
    module = tl.parse('%c = arith.constant 1 : i32\n%unused = "other.op"(%c) : (i32) -> i32')
    assert tl.apply(module, "canonicalize") is module
