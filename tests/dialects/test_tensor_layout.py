"""The ops of `tensor` that regroup, pad, gather and scatter, against NumPy."""

import numpy as np
import pytest
from support import BACKENDS, assert_round_trips, assert_same_results, mlir_opt

import tensorlab as tl

X = np.arange(24, dtype=np.float32).reshape(4, 6)

REGROUPED = tl.parse("""func.func @main(%x: tensor<?x6xf32>) -> (tensor<?x2x2x3xf32>, tensor<?x3xf32>) {
  %zero = index.constant 0
  %two = index.constant 2
  %rows = tensor.dim %x, %zero : tensor<?x6xf32>
  %half = index.divu %rows, %two
  %a = tensor.expand_shape %x [[0, 1], [2, 3]] output_shape [%half, 2, 2, 3] : tensor<?x6xf32> into tensor<?x2x2x3xf32>
  %b = tensor.collapse_shape %a [[0, 1, 2], [3]] : tensor<?x2x2x3xf32> into tensor<?x3xf32>
  return %a, %b : tensor<?x2x2x3xf32>, tensor<?x3xf32>
}""")
PADDED = tl.parse("""func.func @main(%x: tensor<?x6xf32>, %v: f32, %edge: tensor<6xf32>)
    -> (tensor<?x9xf32>, tensor<?x6xf32>) {
  %one = index.constant 1
  %a = tensor.pad %x nofold low[%one, 1] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %v : f32
  } : tensor<?x6xf32> to tensor<?x9xf32>
  %b = tensor.pad %x low[1, 0] high[0, 0] {
  ^bb0(%i: index, %j: index):
    %only_in_row_zero = index.add %i, %j
    %element = tensor.extract %edge[%only_in_row_zero] : tensor<6xf32>
    tensor.yield %element : f32
  } : tensor<?x6xf32> to tensor<?x6xf32>
  return %a, %b : tensor<?x9xf32>, tensor<?x6xf32>
}""")
MOVED = tl.parse("""func.func @main(%x: tensor<2x3x4xf32>, %from: tensor<2x2xi32>, %to: tensor<2x2xindex>)
    -> (tensor<2x1x3x1xf32>, tensor<2x3x4xf32>, tensor<?x3xui32>) {
  %a = tensor.gather %x[%from] gather_dims([0, 2]) : (tensor<2x3x4xf32>, tensor<2x2xi32>) -> tensor<2x1x3x1xf32>
  %b = tensor.gather %x[%from] gather_dims([0, 2]) : (tensor<2x3x4xf32>, tensor<2x2xi32>) -> tensor<2x3xf32>
  %c = tensor.scatter %b into %x[%to] scatter_dims([0, 2]) unique
    : (tensor<2x3xf32>, tensor<2x3x4xf32>, tensor<2x2xindex>) -> tensor<2x3x4xf32>
  %bits = tensor.bitcast %b : tensor<2x3xf32> to tensor<?x3xui32>
  return %a, %c, %bits : tensor<2x1x3x1xf32>, tensor<2x3x4xf32>, tensor<?x3xui32>
}""")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("rows", [4, 0])
def test_dimensions_are_split_and_merged_in_order(backend, rows):
    split, merged = tl.run(REGROUPED, X[:rows], backend=backend)
    np.testing.assert_array_equal(split, X[:rows].reshape(rows // 2, 2, 2, 3), strict=True)
    np.testing.assert_array_equal(merged, X[:rows].reshape(2 * rows, 3), strict=True)


@pytest.mark.parametrize("backend", BACKENDS)
def test_sizes_that_do_not_multiply_out_are_an_error(backend):
    with pytest.raises(tl.RunError, match=r"line 6.*cannot split the shape \(3, 6\)"):
        tl.run(REGROUPED, X[:3], backend=backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("rows", [4, 1, 0])
def test_the_body_of_a_pad_runs_only_outside_the_source(backend, rows):
    uniform, varying = tl.run(PADDED, X[:rows], -1.0, -X[1], backend=backend)
    np.testing.assert_array_equal(uniform, np.pad(X[:rows], [(1, 0), (1, 2)], constant_values=-1))
    np.testing.assert_array_equal(varying, [-X[1], *X[:rows]])


@pytest.mark.parametrize(("at", "is_poison"), [(0, True), (1, False)])
def test_padding_with_poison_spoils_only_the_padding(at, is_poison):
    module = tl.parse("""func.func @main(%x: tensor<6xf32>, %at: index) -> f32 {
      %poison = ub.poison : f32
      %padded = tensor.pad %x low[1] high[1] { ^bb0(%i: index): tensor.yield %poison : f32 }
        : tensor<6xf32> to tensor<8xf32>
      %element = tensor.extract %padded[%at] : tensor<8xf32>
      return %element : f32
    }""")
    if is_poison:
        with pytest.raises(tl.RunError, match="poison"):
            tl.run(module, X[1], at, backend="reference")
    else:
        assert tl.run(module, X[1], at, backend="reference") == X[1, 0]


def test_negative_padding_is_an_error():
    with pytest.raises(tl.RunError, match="no amount may be negative"):
        tl.run(tl.parse(str(PADDED).replace("constant 1", "constant -1")), X, 0.0, X[0], backend="reference")


def test_shapes_are_specialised_through_them():
    regrouped, padded = (
        tl.apply(REGROUPED, "specialize-shapes{shapes=4x6}"),
        tl.apply(PADDED, "specialize-shapes{shapes=4x6,6}"),
    )
    assert "?" not in str(regrouped) + str(padded)
    assert_same_results(REGROUPED, regrouped, X)
    assert_same_results(PADDED, padded, X, 1.0, X[0])


@pytest.mark.parametrize("backend", BACKENDS)
def test_slices_are_gathered_and_scattered_at_their_coordinates(backend):
    x = X.reshape(2, 3, 4)
    gathered, scattered, bits = tl.run(
        MOVED, x, np.int32([[1, 3], [1, 3]]), np.int64([[0, 1], [1, 0]]), backend=backend
    )
    wanted = x.copy()
    wanted[0, :, 1] = wanted[1, :, 0] = x[1, :, 3]
    np.testing.assert_array_equal(gathered, [x[1:, :, 3:]] * 2)
    np.testing.assert_array_equal(scattered, wanted)
    np.testing.assert_array_equal(bits, np.array([x[1, :, 3]] * 2).view(np.uint32), strict=True)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("to", "message"), [([2, 0], "out of bounds"), ([0, -1], "out of bounds"), ([0, 1], "twice")])
def test_bad_coordinates_are_an_error(backend, to, message):
    with pytest.raises(tl.RunError, match=f"line 5.*{message}"):
        tl.run(MOVED, X.reshape(2, 3, 4), np.zeros((2, 2), np.int32), np.int64([[0, 1], to]), backend=backend)


PAD = "{ ^bb0(%i: index): tensor.yield %v : f32 } : tensor<6xf32> to"
GATHER = "tensor.gather %x[%at] gather_dims({}) : (tensor<6xf32>, tensor<1xindex>) -> {}"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tensor.expand_shape %x [[0, 1]] output_shape [2, 2] : tensor<6xf32> into tensor<2x2xf32>", "a tensor<4xf32>"),
        ("tensor.expand_shape %x [[1, 0]] output_shape [2, 3] : tensor<6xf32> into tensor<2x3xf32>", "in order"),
        ("tensor.expand_shape %x [[0, 1]] output_shape [3, 2] : tensor<6xf32> into tensor<2x3xf32>", "output_shape"),
        ("tensor.collapse_shape %x [] : tensor<6xf32> into tensor<f32>", "to be 1"),
        (f"tensor.pad %x low[1] high[1] {PAD} tensor<7xf32>", r"sizes \[8\]"),
        (f"tensor.pad %x low[1, 1] high[1] {PAD} tensor<8xf32>", "1 low amount"),
        (GATHER.format([1], "tensor<f32>"), "dimensions of tensor<6xf32>"),
        (GATHER.format([0], "tensor<2xf32>"), "tensor<1xf32> or tensor<f32>"),
        ("tensor.bitcast %x : tensor<6xf32> to tensor<6xi16>", "cannot read the bits"),
    ],
)
def test_a_wrong_op_is_refused_at_its_line(line, message):
    with pytest.raises(tl.Error, match=message) as caught:
        tl.parse(f"func.func @f(%x: tensor<6xf32>, %v: f32, %at: tensor<1xindex>) {{\n{line}\nreturn }}")
    assert caught.value.location.line == 2


@pytest.mark.tool
@pytest.mark.parametrize("module", [REGROUPED, PADDED, MOVED], ids=["regrouped", "padded", "moved"])
def test_mlir_opt_reads_both_forms_alike(module):
    assert_round_trips(module)
    expected = mlir_opt(str(module))
    assert mlir_opt(module.text(generic=True)) == expected
    assert tl.structural_equal(tl.parse(expected), module)
