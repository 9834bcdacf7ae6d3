"""Functions as values."""

import numpy as np
import pytest
from support import BACKENDS, assert_round_trips, assert_same_results, mlir_opt, op_names

import tensorlab as tl

CHOOSING = tl.parse("""
func.func private @double(%x: i32) -> i32 {
  %y = arith.addi %x, %x : i32
  return %y : i32
}
func.func private @square(%x: i32) -> i32 {
  %y = arith.muli %x, %x : i32
  return %y : i32
}
func.func @main(%c: i1, %x: i32) -> i32 {
  %double = constant @double : (i32) -> i32
  %square = constant @square : (i32) -> i32
  %f = arith.select %c, %double, %square : (i32) -> i32
  %y = call_indirect %f(%x) : (i32) -> i32
  %z = call_indirect %double(%y) : (i32) -> i32
  return %z : i32
}""")
COUNTING = tl.parse("""
memref.global "private" @count : memref<i32> = dense<0>
func.func private @tick() {
  %count = memref.get_global @count : memref<i32>
  %old = memref.load %count[] : memref<i32>
  %one = arith.constant 1 : i32
  %new = arith.addi %old, %one : i32
  memref.store %new, %count[] : memref<i32>
  return
}
func.func private @repeat(%f: () -> ()) {
  affine.for %i = 0 to 20 {
    func.call_indirect %f() : () -> ()
  }
  return
}
func.func @main() -> i32 {
  %tick = constant @tick : () -> ()
  %count = memref.get_global @count : memref<i32>
  %before = memref.load %count[] : memref<i32>
  call @repeat(%tick) : (() -> ()) -> ()
  call_indirect %tick() : () -> ()
  %after = memref.load %count[] : memref<i32>
  %ticks = arith.subi %after, %before : i32
  return %ticks : i32
}""")


def test_a_function_is_chosen_while_the_program_runs():
    assert [tl.run(CHOOSING, c, 5, backend="reference") for c in (True, False)] == [20, 50]


@pytest.mark.parametrize("backend", ["jax", "native"])
def test_a_compiler_refuses_a_function_that_depends_on_data(backend):
    with pytest.raises(tl.UnsupportedError, match=r"line 1[1-5]"):
        tl.run(CHOOSING, True, 5, backend=backend)


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_indirect_call_in_a_loop_may_change_a_global(backend):
    assert tl.run(COUNTING, backend=backend) == 21


@pytest.mark.parametrize(
    "pipeline", ["inline", "symbol-dce", "cse", "canonicalize", "loop-invariant-code-motion", "raise-to-affine"]
)
def test_passes_keep_a_function_whose_address_is_taken(pipeline):
    assert_same_results(CHOOSING, tl.apply(CHOOSING, pipeline), False, 5)
    assert_same_results(COUNTING, tl.apply(COUNTING, pipeline))


def test_a_known_callee_is_inlined():
    calls = [name for name in op_names(tl.apply(CHOOSING, "inline")) if "call" in name]
    assert calls == ["func.call_indirect"]


def test_a_function_whose_address_is_taken_keeps_its_shapes():
    module = tl.parse("""
    func.func private @negate(%x: tensor<?xf32>) -> tensor<?xf32> {
      %y = arith.negf %x : tensor<?xf32>
      return %y : tensor<?xf32>
    }
    func.func private @apply(%f: (tensor<?xf32>) -> tensor<?xf32>, %x: tensor<?xf32>) -> tensor<?xf32> {
      %y = call_indirect %f(%x) : (tensor<?xf32>) -> tensor<?xf32>
      return %y : tensor<?xf32>
    }
    func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %f = constant @negate : (tensor<?xf32>) -> tensor<?xf32>
      %y = call @apply(%f, %x) : ((tensor<?xf32>) -> tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
      %z = call @negate(%y) : (tensor<?xf32>) -> tensor<?xf32>
      return %z : tensor<?xf32>
    }""")
    assert_same_results(module, tl.apply(module, "specialize-shapes{shapes=3}"), np.arange(3, dtype=np.float32))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("constant @f : () -> ()", r"whose type is \(i32\) -> \(\)"),
        ("constant @g : () -> ()", "@g"),
        ("call_indirect %x() : () -> ()", "i32"),
        ('%f = constant @f : (i32) -> () "func.call_indirect"(%f) : ((i32) -> ()) -> ()', "as if it were"),
    ],
)
def test_a_wrong_op_is_refused_at_its_line(line, message):
    with pytest.raises(tl.Error, match=message) as caught:
        tl.parse(f"func.func @f(%x: i32) {{\n{line}\nreturn }}")
    assert caught.value.location.line == 2


@pytest.mark.tool
def test_mlir_opt_reads_both_forms_alike():
    assert_round_trips(CHOOSING)
    assert mlir_opt(CHOOSING.text(generic=True)) == mlir_opt(str(CHOOSING))
