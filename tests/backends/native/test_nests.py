"""Compiled nests, with any marks, compute what the reference backend does, and compose with JAX."""

import re

import jax
import numpy as np
import pytest
from support import assert_same_results
from support.affine_programs import PROGRAMS
from support.marked_programs import marked_program
from support.nest_programs import memory_program

import tensorlab as tl

SCALE = """func.func @main(%x: memref<?xf32>, %by: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %n = memref.dim %x, %c0 : memref<?xf32>
  %sum = affine.for %i = 0 to %n iter_args(%total = %zero) -> f32 {
    %old = affine.load %x[%i] : memref<?xf32>
    %new = arith.mulf %old, %by : f32
    affine.store %new, %x[%i] : memref<?xf32>
    %more = arith.addf %total, %old : f32
    affine.yield %more : f32
  } {MARKS}
  return %sum : f32
}"""


def scale(marks=""):
    return tl.parse(SCALE.replace("MARKS", marks))


def assert_native(text, *args):
    module = tl.parse(text)
    assert_same_results(module, module, *args, backends=["native"])


@pytest.mark.parametrize("seeds", [range(10), pytest.param(range(10, 70), marks=pytest.mark.slow)], ids=str)
def test_marks_do_not_change_what_a_nest_computes(seeds):
    for text, args in map(marked_program, seeds):
        assert_native(text, *args)


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 24), marks=pytest.mark.slow)], ids=str)
def test_carried_values_branches_and_locals(seeds):
    for text, args in map(memory_program, seeds):
        assert_native(text, *args)


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_affine_form(name):
    text, _, cases = PROGRAMS[name]
    for args in cases:
        assert_native(text, *args)


@pytest.mark.parametrize("marks", ["loop.vectorize", "loop.parallel, loop.vectorize"])
def test_a_marked_loop_takes_any_length(marks):
    module = scale(marks)
    for length in 0, 5, 1003:
        x = np.arange(length, dtype=np.float32)
        assert tl.run(module, x, 2.0, backend="native") == length * (length - 1) // 2
        np.testing.assert_array_equal(x, 2 * np.arange(length))


def test_it_runs_under_jit_and_vmap_and_leaves_its_arguments_alone():
    function, xs = tl.to_jax(scale("loop.parallel"), backend="native"), jax.numpy.arange(6.0).reshape(2, 3)
    sums, scaled = jax.jit(jax.vmap(function))(xs, np.float32([2, 10]))
    np.testing.assert_array_equal(sums, [3, 12])
    np.testing.assert_array_equal(scaled, [[0, 2, 4], [30, 40, 50]])
    np.testing.assert_array_equal(xs, [[0, 1, 2], [3, 4, 5]])


def test_a_result_may_take_its_size_from_an_argument_that_is_not_traced():
    module = tl.parse("""func.func @main(%n: index) -> (memref<?xindex>, memref<?xindex>) {
      %m = memref.alloc(%n) : memref<?xindex>
      affine.for %i = 0 to %n { affine.store %i, %m[%i] : memref<?xindex> }
      return %m, %m : memref<?xindex>, memref<?xindex>
    }""")
    for n in 0, 3:
        assert [each.tolist() for each in tl.run(module, n, backend="native")] == [list(range(n))] * 2
    with jax.enable_x64(True), pytest.raises(tl.UnsupportedError, match="depends on data"):
        jax.jit(tl.to_jax(module, backend="native"))(3)


def test_tensors_are_specialised_to_their_shapes():
    module = tl.parse("""func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %y = stablehlo.add %x, %x : tensor<?xf32>
      return %y : tensor<?xf32>
    }""")
    assert [tl.run(module, [1.0] * n, backend="native").tolist() for n in (1, 2)] == [[2], [2, 2]]


def test_a_nest_too_deep_to_optimise_still_runs():
    heads = "".join(f"affine.for %i{level} = 0 to %n {{\n" for level in range(60))
    body = "loop.reduce add %by into %m[0] : memref<1xi32>\n" + "} {loop.vectorize}\n" * 60
    text = f"func.func @main(%m: memref<1xi32>, %n: index, %by: i32) {{ {heads}{body} return }}"
    assert_native(text, np.int32([1]), 1, 2)


def test_a_global_starts_afresh_in_each_run():
    module = tl.parse("""memref.global @counts : memref<2xi32> = dense<[5, 7]>
    func.func @main(%by: i32) -> memref<2xi32> {
      %counts = memref.get_global @counts : memref<2xi32>
      loop.reduce add %by into %counts[1] : memref<2xi32>
      return %counts : memref<2xi32>
    }""")
    assert [tl.run(module, 1, backend="native").tolist() for _ in range(2)] == [[5, 8]] * 2


def test_calls_in_loops_are_inlined():
    text = """func.func private @bump(%m: memref<?xi32>, %by: i32) -> i32 {
      %c0 = arith.constant 0 : index
      %n = memref.dim %m, %c0 : memref<?xi32>
      affine.for %i = 0 to %n { loop.reduce add %by into %m[%i] : memref<?xi32> }
      return %by : i32
    }
    func.func @main(%fixed: memref<2xi32>) -> i32 {
      %m = memref.cast %fixed : memref<2xi32> to memref<?xi32>
      affine.for %i = 0 to 2 {
        %x = affine.load %fixed[%i] : memref<2xi32>
        %same = func.call @bump(%m, %x) : (memref<?xi32>, i32) -> i32
        loop.reduce add %same into %m[0] : memref<?xi32>
      }
      %first = affine.load %fixed[0] : memref<2xi32>
      return %first : i32
    }"""
    assert_native(text, np.int32([5, 7]))


def test_inlined_calls_share_their_globals_and_may_be_passed_one_memref_twice():
    module = tl.parse("""memref.global @count : memref<1xi32> = dense<3>
    func.func private @move(%a: memref<2xi32>, %b: memref<2xi32>) {
      %count = memref.get_global @count : memref<1xi32>
      affine.for %i = 0 to 1 {
        %old = affine.load %a[%i] : memref<2xi32>
        %n = affine.load %count[0] : memref<1xi32>
        affine.store %n, %b[%i] : memref<2xi32>
        loop.reduce add %old into %b[1] : memref<2xi32>
        loop.reduce add %n into %count[0] : memref<1xi32>
      }
      return
    }
    func.func @main(%m: memref<2xi32>) {
      affine.for %i = 0 to 2 {
        func.call @move(%m, %m) : (memref<2xi32>, memref<2xi32>) -> ()
        func.call @move(%m, %m) : (memref<2xi32>, memref<2xi32>) -> ()
      }
      return
    }""")
    assert_same_results(module, module, np.int32([5, 7]), backends=["native", "jax"])


def test_a_global_of_one_number_is_not_spelled_out():
    module = tl.parse("""memref.global constant @threes : memref<1000000xi32> = dense<3>
    func.func @main(%i: index) -> i32 {
      %threes = memref.get_global @threes : memref<1000000xi32>
      %v = memref.load %threes[%i] : memref<1000000xi32>
      return %v : i32
    }""")
    assert tl.run(module, 999_999, backend="native") == 3
    assert len(tl.native_code(module).llvm) < 100_000


@pytest.mark.parametrize("length", [3, 5_000_000], ids=["by partials", "atomically"])
def test_threads_that_reduce_into_the_same_elements_lose_nothing(length):
    module = tl.parse("""func.func @main(%bins: memref<?xi32>) {
      %one = arith.constant 1 : i32
      affine.for %i = 0 to 3000000 { loop.reduce add %one into %bins[%i mod 3] : memref<?xi32> } {loop.parallel}
      return
    }""")
    tl.run(module, bins := np.ones(length, np.int32), backend="native")
    assert bins[:3].tolist() == [1_000_001] * 3


def test_the_code_shows_the_marks():
    x = np.zeros(4096, np.float32)
    plain, marked = (tl.native_code(scale(marks), x, 1.0) for marks in ("", "loop.parallel, loop.vectorize"))
    sums_vectors = re.compile(r"= fadd [a-z ]*<\d+ x float>")
    assert sums_vectors.search(marked.llvm) and "@parallel" in marked.llvm
    assert not sums_vectors.search(plain.llvm) and "@parallel" not in plain.llvm
    assert "kernel:" in marked.assembly
    assert "x float&gt;" in marked._repr_mimebundle_()["text/html"]
    with pytest.raises(tl.Error, match="pass examples"):
        tl.native_code(scale())


def test_a_small_local_with_constant_subscripts_needs_no_memory():
    code = tl.native_code(
        tl.parse("""func.func @main(%x: memref<100x32xf32>) {
          %tile = memref.alloc() : memref<2x32xf32>
          affine.for %k = 0 to 100 {
            affine.for %i = 0 to 2 {
              affine.for %j = 0 to 32 {
                %v = affine.load %x[%k, %j] : memref<100x32xf32>
                loop.reduce add %v into %tile[%i, %j] : memref<2x32xf32>
                %sum = affine.load %tile[%i, %j] : memref<2x32xf32>
                affine.store %sum, %x[%k, %j] : memref<100x32xf32>
              } {loop.vectorize}
            } {loop.unroll}
          }
          return
        }""")
    )
    assert "alloca" not in code.llvm and "reserve" not in code.llvm and "phi <" in code.llvm


def test_benchmark_times_the_native_backend():
    subjects = {"plain": scale(), "vectorised": scale("loop.vectorize")}
    timings = tl.benchmark(subjects, inputs=(np.ones(8, np.float32), 1.0), backend="native", seconds=0.01)
    assert len({entry.fingerprint for entry in timings.entries}) == 2
    with pytest.raises(tl.Error, match="only the backends jax and native"):
        tl.benchmark(scale(), backend="reference")


@pytest.mark.parametrize("columns", [1, 5, 3000])
def test_threads_give_the_same_sums_in_every_run(columns):
    def sums(a):
        total, each = np.float32(0), np.zeros(a.shape[1], a.dtype)
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                total += a[i, j]
                each[j] += a[i, j]
        return total, each

    a = np.random.default_rng(0).random((1_000_003 // columns, columns), np.float32)
    module = tl.Schedule(tl.from_python(sums, a)).parallelize("i").module
    runs = [np.append(*tl.run(module, a, backend="native")) for _ in range(20)]
    np.testing.assert_array_equal(runs, [runs[0]] * 20)
    np.testing.assert_allclose(runs[0], np.append(a.sum(dtype=float), a.sum(0, float)), 1e-4)


def test_only_the_terms_of_a_reduction_may_be_fused():
    def squares(x, y):
        total = 0.0
        for i in range(len(x)):
            x[i] = x[i] * x[i] - y[i] * y[i]
            total += x[i] * y[i]
        return total

    x = np.random.default_rng(0).random(9)
    module = tl.from_python(squares, x, x.copy())
    assert "fmul contract" in tl.native_code(module).llvm
    tl.run(module, x, x.copy(), backend="native")
    assert not x.any()
