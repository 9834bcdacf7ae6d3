"""`convert-nn-to-stablehlo` on whole programs. Each op's lowering is compared with PyTorch in `tests/dialects`."""

import jax
import numpy as np
import pytest
from support import assert_round_trips, assert_same_results, op_names
from support.mesh_programs import on_rows

import tensorlab as tl
from tensorlab.conversions.nn_to_stablehlo import convert_nn_to_stablehlo
from tensorlab.rewrite import Log

X = np.float32([[-200, 0, 2]])
LOOP = """
func.func @main(%x: tensor<1x3xf32>) -> tensor<1x3xf32> {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %y = scf.for %i = %zero to %two step %one iter_args(%h = %x) -> tensor<1x3xf32> {
    %a = nn.silu %h
    %b = nn.silu %a
    %q = nn.quantize %b
    nn.drop %b
    %c = nn.dequantize %q
    nn.drop %q
    scf.yield %c : tensor<1x3xf32>
  }
  return %y : tensor<1x3xf32>
}"""


def function_of(line):
    return tl.parse(
        f"func.func @main(%x: tensor<1x3xf32>) -> tensor<1x3xf32> {{\n{line}\nreturn %y : tensor<1x3xf32> }}"
    )


def test_ops_inside_regions_are_converted_and_no_call_is_left():
    module = tl.parse(LOOP)
    lowered = tl.apply(module, "convert-nn-to-stablehlo")
    assert {name.partition(".")[0] for name in op_names(lowered)} == {"arith", "scf", "stablehlo"}
    assert_round_trips(lowered)
    assert_same_results(module, lowered, X, backends=["jax"])


def test_the_program_is_valid_after_each_rewrite():
    module = tl.parse(LOOP)
    for limit in range(1, 6):
        tl.ir.verify(convert_nn_to_stablehlo(module, Log(limit=limit)))


def test_new_ops_keep_the_line_and_the_name_of_the_old():
    *ops, _ = tl.apply(function_of("%y = nn.softmax %x"), "convert-nn-to-stablehlo")["main"].body.ops
    assert {op.location.line for op in ops} == {2}
    assert ops[-1].result.name == "y"


@pytest.mark.parametrize("op", ["silu %x", "leaky_relu %x, 0.0", "softmax %x {log}", "clamp %x, 0, 6"])
def test_lowering_keeps_the_derivative_at_kinks_and_extremes(op):
    module = function_of(f"%y = nn.{op}")
    before, after = (
        jax.jit(jax.grad(lambda x, each=each: tl.to_jax(each)(x).sum()))(X)
        for each in (module, tl.apply(module, "convert-nn-to-stablehlo"))
    )
    np.testing.assert_allclose(after, before, atol=1e-6, equal_nan=False)


def test_a_lowered_pool_that_finds_its_maxima_can_be_differentiated():
    x = np.float32([[[-0.0, -1, 0, -3, 2, -2]]])
    lowered = tl.apply(tl.record(lambda x: x.max_pool(2, stride=1, dilation=2), x), "convert-nn-to-stablehlo")
    assert jax.jit(jax.grad(lambda x: tl.to_jax(lowered)(x).sum()))(x).tolist() == [[[1, 1, 0, 0, 1, 1]]]


def test_an_op_that_cannot_be_traced_is_reported_at_its_line():
    tl.implement("needs values", lambda x: np.asarray(x))
    with pytest.raises(tl.UnsupportedError, match=r"'nn\.custom' could not be traced") as caught:
        tl.apply(function_of('%y = nn.custom %x {id = "needs values"} : tensor<1x3xf32>'), "convert-nn-to-stablehlo")
    assert caught.value.location.line == 2


@pytest.mark.parametrize(("attrs", "combine"), [("", np.sum), ('{kind = mean, axis = "i"}', np.mean)])
def test_all_reduce_becomes_the_collective_of_the_manual_computation_around_it(attrs, combine):
    module, x = tl.parse(on_rows(f"%r = nn.all_reduce %a {attrs}")), np.arange(32, dtype=np.float32).reshape(8, 4)
    lowered = tl.apply(module, "convert-nn-to-stablehlo")
    np.testing.assert_array_equal(tl.run(lowered, x, backend="reference"), np.tile(combine(x, 0), (8, 1)))
    with pytest.raises(tl.UnsupportedError, match="only on the jax backend"):
        tl.run(module, x, backend="reference")


def test_all_reduce_stays_where_its_devices_are_unknown():
    module = function_of("%y = nn.all_reduce %x")
    assert tl.apply(module, "convert-nn-to-stablehlo") is module
