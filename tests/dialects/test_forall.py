"""`scf.forall`: its text, its checks, what it computes, and what passes make of it."""

import numpy as np
import pytest
from support import BACKENDS, assert_round_trips, assert_same_results, mlir_opt, op_names

import tensorlab as tl
from tensorlab.dialects.scf.forall import forall_as_loops

TILED_TEXT = """\
module {
  func.func @main(%x: tensor<4x6xf32>, %n: index) -> (tensor<4x6xf32>, tensor<4xf32>) {
    %a = tensor.empty() : tensor<4x6xf32>
    %b = tensor.empty() : tensor<4xf32>
    %r:2 = scf.forall (%i, %j) = (0, 0) to (%n, 6) step (1, 3) shared_outs(%s = %a, %t = %b) -> (tensor<4x6xf32>, \
tensor<4xf32>) {
      %tile = tensor.extract_slice %x[%i, %j] [1, 3] [1, 1] : tensor<4x6xf32> to tensor<3xf32>
      %square = arith.mulf %tile, %tile : tensor<3xf32>
      scf.forall.in_parallel {
        tensor.parallel_insert_slice %square into %s[%i, %j] [1, 3] [1, 1] : tensor<3xf32> into tensor<4x6xf32>
      }
    } {mapping = [#gpu.block<x>, #gpu.block<y>]}
    %c = scf.forall (%i) in (4) shared_outs(%t = %r#1) -> (tensor<4xf32>) {
      %first = tensor.extract_slice %x[%i, 0] [1, 1] [1, 1] : tensor<4x6xf32> to tensor<1xf32>
      scf.forall.in_parallel {
        tensor.parallel_insert_slice %first into %t[%i] [1] [1] : tensor<1xf32> into tensor<4xf32>
      }
    }
    scf.forall () in () {
    }
    return %r#0, %c : tensor<4x6xf32>, tensor<4xf32>
  }
}
"""
TILED = tl.parse(TILED_TEXT)
X = np.arange(24, dtype=np.float32).reshape(4, 6)

SQUARES = tl.parse("""
func.func @main(%x: memref<4x6xf32>, %out: memref<24xf32>) {
  scf.forall (%k) in (24) {
    %i, %j = affine.delinearize_index %k into (4, 6) : index, index
    %v = memref.load %x[%i, %j] : memref<4x6xf32>
    %square = arith.mulf %v, %v : f32
    %at = affine.linearize_index disjoint [%j, %i] by (6, 4) : index
    memref.store %square, %out[%at] : memref<24xf32>
  }
  return
}""")


def test_it_prints_as_it_was_written():
    assert str(TILED) == TILED_TEXT
    assert_round_trips(TILED)


@pytest.mark.tool
def test_mlir_opt_reads_both_forms_alike():
    expected = mlir_opt(TILED_TEXT)
    assert mlir_opt(TILED.text(generic=True)) == expected
    assert tl.structural_equal(tl.parse(expected), TILED)


INSERT = "tensor.parallel_insert_slice %x into {}[0] [4] [1] : tensor<4xf32> into tensor<4xf32>"
SHARING = "scf.forall (%i) in (4) shared_outs(%s = %x) -> tensor<4xf32>"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("scf.forall (%i, %j) in (4) {}", "one value for each of 2 variables"),
        ("scf.forall (%i) in (%x) {}", "not index"),
        ("scf.forall (%i) in (4) { scf.yield }", "to end with 'scf.forall.in_parallel'"),
        ("scf.forall (%i) in (4) {} {mapping = [1]}", "not a processor"),
        ("scf.forall (%i) in (4) {} {mapping = [#gpu.block<x>, #gpu.block<y>]}", "cover 1 variable"),
        (f"{SHARING} {{ scf.forall.in_parallel {{ {INSERT.format('%x')} }} }}", "shared_outs"),
        (f"{SHARING} {{ {INSERT.format('%s')} }}", "directly inside scf.forall.in_parallel"),
        (f"{SHARING} {{ scf.forall.in_parallel {{ index.sizeof }} }}", "cannot hold 'index.sizeof'"),
    ],
)
def test_a_wrong_op_is_refused_at_its_line(line, message):
    with pytest.raises(tl.Error, match=message) as caught:
        tl.parse(f"func.func @f(%x: tensor<4xf32>) {{\n{line}\nreturn }}")
    assert caught.value.location.line == 2


@pytest.mark.parametrize("backend", BACKENDS)
def test_iterations_fill_the_shared_tensors(backend):
    squares, column = tl.run(TILED, X, 4, backend=backend)
    np.testing.assert_array_equal(squares, X * X)
    np.testing.assert_array_equal(column, X[:, 0])


def test_an_element_that_no_iteration_fills_is_still_poison():
    with pytest.raises(tl.RunError, match="never set"):
        tl.run(TILED, X, 3, backend="reference")


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_slice_out_of_bounds_is_an_error(backend):
    with pytest.raises(tl.RunError, match="out of bounds"):
        tl.run(tl.parse(TILED_TEXT.replace("%s[%i, %j]", "%s[%j, %j]").replace("%n, 6", "4, 7")), X, 4, backend=backend)


def test_slices_that_overlap_are_a_race():
    with pytest.raises(tl.RunError, match=r"iterations \(0, 0\) and \(1, 0\)\. That is a race"):
        tl.run(tl.parse(TILED_TEXT.replace("%s[%i, %j]", "%s[0, %j]")), X, 4, backend="reference")


def test_two_writes_of_one_element_of_a_memref_are_a_race():
    racy = tl.parse(str(SQUARES).replace("%out[%at]", "%out[%i]"))
    with pytest.raises(tl.RunError, match=r"%k = 1\) of an 'scf.forall'.*race"):
        tl.run(racy, X.copy(), np.zeros(24, np.float32), backend="reference")


@pytest.mark.parametrize("backend", [*BACKENDS, "native"])
def test_it_runs_on_memrefs(backend):
    out = np.zeros(24, np.float32)
    tl.run(SQUARES, X.copy(), out, backend=backend)
    np.testing.assert_array_equal(out, (X * X).T.ravel())


@pytest.mark.parametrize("pipeline", ["canonicalize", "cse", "loop-invariant-code-motion", "lower-affine"])
def test_passes_keep_what_it_computes(pipeline):
    assert_same_results(TILED, tl.apply(TILED, pipeline), X, 4)
    assert_same_results(SQUARES, tl.apply(SQUARES, pipeline), X, np.zeros(24, np.float32))


@pytest.mark.parametrize("pipeline", [[forall_as_loops], "convert-scf-to-cf"], ids=["loops", "branches"])
def test_it_can_be_made_sequential(pipeline):
    after = tl.apply(TILED, pipeline)
    assert not any(op.name == "scf.forall" and op.results for op in after.walk())
    assert ("scf.forall" in op_names(after)) == (pipeline == [forall_as_loops])
    assert_same_results(TILED, after, X, 4)


def test_it_can_be_scheduled():
    tiled = tl.Schedule(SQUARES).split("k", 5).module
    assert_same_results(SQUARES, tiled, X, np.zeros(24, np.float32), backends=["reference", "native"])


def test_it_can_be_differentiated():
    module = tl.parse("""
    func.func @main(%x: memref<6xf64>) -> f64 {
      %products = memref.alloca() : memref<6xf64>
      %last = index.constant 5
      scf.forall (%i, %j) in (2, 3) {
        %k = affine.linearize_index [%i, %j] by (2, 3) : index
        %opposite = index.sub %last, %k
        %a = memref.load %x[%k] : memref<6xf64>
        %b = memref.load %x[%opposite] : memref<6xf64>
        %product = arith.mulf %a, %b : f64
        memref.store %product, %products[%k] : memref<6xf64>
      }
      %zero = arith.constant 0.0 : f64
      %sum = affine.for %k = 0 to 6 iter_args(%total = %zero) -> f64 {
        %product = affine.load %products[%k] : memref<6xf64>
        %next = arith.addf %total, %product : f64
        affine.yield %next : f64
      }
      return %sum : f64
    }""")
    x = np.arange(6.0)
    np.testing.assert_allclose(tl.run(tl.grad(module, wrt=[0]), x, 1.0, backend="reference"), 2 * x[::-1])


def test_shapes_are_specialised_around_it():
    module = tl.parse("""
    func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %zero = arith.constant 0 : index
      %n = tensor.dim %x, %zero : tensor<?xf32>
      %r = scf.forall (%i) in (%n) shared_outs(%s = %x) -> (tensor<?xf32>) {
        %part = tensor.extract_slice %s[%i] [1] [1] : tensor<?xf32> to tensor<1xf32>
        %negated = arith.negf %part : tensor<1xf32>
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %negated into %s[%i] [1] [1] : tensor<1xf32> into tensor<?xf32>
        }
      }
      return %r : tensor<?xf32>
    }""")
    assert_same_results(module, tl.apply(module, "specialize-shapes{shapes=6}"), X[1], backends=BACKENDS)
