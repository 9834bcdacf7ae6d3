"""The loops and exits of `flow`, the slices of `loop`, and the two passes that lead from those to SSA."""

import jax
import numpy as np
import pytest
from support import BACKENDS, assert_pass, assert_round_trips, op_names
from support.python_programs import assert_matches, define, random_arguments, random_source

import tensorlab as tl
from tensorlab.rewrite import Log

SEARCH = """
func.func @main(%start: index, %step: index, %limit: index) -> index {
  %zero = arith.constant 0 : index
  %three = arith.constant 3 : index
  %found = flow.scope -> (index) {
    %sum = flow.for %i = %start to %zero step %step iter_args(%acc = %zero) -> (index) {
      %skips = arith.cmpi eq, %i, %three : index
      %term = flow.if %skips -> (index) {
        flow.continue %acc : index
      } else {
        %hits = arith.cmpi eq, %acc, %limit : index
        flow.if %hits {
          flow.return %i : index
        }
        flow.yield %i : index
      }
      %next = arith.addi %acc, %term : index
      %over = arith.cmpi sgt, %next, %limit : index
      flow.if %over {
        flow.break %next : index
      }
      flow.yield %next : index
    }
    %doubled = flow.loop iter_args(%n = %sum) -> (index) {
      %twice = arith.addi %n, %n : index
      flow.break %twice : index
    }
    flow.yield %doubled : index
  }
  return %found : index
}"""


def search(start, step, limit):
    acc = 0
    for i in range(start, 0, step):
        if i == 3:
            continue
        if acc == limit:
            return i
        acc += i
        if acc > limit:
            break
    return 2 * acc


@pytest.mark.parametrize("backend", BACKENDS)
def test_exits_carry_values(backend):
    module = tl.parse(SEARCH)
    assert_round_trips(module)
    for args in (5, -1, 9), (5, -1, 6), (5, -2, 99), (-6, 4, 0), (-6, 1, 5), (5, 1, 0):
        assert tl.run(module, *args, backend=backend) == search(*args)


def test_exits_are_drawn():
    source = tl.parse(SEARCH).graph().source
    assert all(name in source for name in ["break", "continue", "scope", "loop"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("flow.continue %acc : index", "flow.continue", r"carries \(\), but its flow.for needs \(index\)"),
        ("flow.yield %doubled", "flow.break %doubled", "must be inside flow.for or flow.loop"),
        ("flow.scope", "scf.execute_region", "must be inside flow.scope"),
        ("flow.yield %next : index", "flow.yield %over : i1", r"to yield \(index\)"),
    ],
)
def test_a_misplaced_exit_is_refused(old, new, message):
    with pytest.raises(tl.VerifyError, match=message):
        tl.parse(SEARCH.replace(old, new))


def test_every_step_of_both_passes_is_a_program_with_the_same_meaning():
    for name in "remove-break-continue", "convert-to-ssa":
        before = tl.from_python(search, 1, 1, 1, ssa=False)
        rewrites = tl.trace(before, name).steps[0].rewrites
        assert len(rewrites) > 1
        for count in range(len(rewrites)):
            step = tl.passes()[name].run(before, Log(limit=count))
            assert tl.run(step, 5, -1, 6, backend="reference") == search(5, -1, 6)


@pytest.mark.parametrize("seed", range(40, 45))
def test_the_passes_may_come_in_either_order(seed):
    function = define(random_source(seed))
    module = tl.from_python(function, *random_arguments(0), ssa=False)
    for name in "convert-to-ssa", "canonicalize", "remove-break-continue":
        module = tl.apply(module, name)
        assert_matches(module, function, *random_arguments(1), exact_types=False)
    assert not [name for name in op_names(module) if name.startswith("flow.") or name == "memref.alloca"]


def test_a_bounded_loop_with_a_break_stays_differentiable():
    function = define("""
        def f(x):
            total = 0.0
            for i in range(4):
                if total > 4:
                    break
                total += x[i] * x[i]
            return total""")
    x = np.float32([1, 2, 3, 4])
    assert jax.grad(tl.to_jax(tl.from_python(function, x)))(x).tolist() == [2, 4, 0, 0]


@pytest.mark.parametrize("bound", ["n", "10**12"])
def test_a_loop_that_may_be_very_long_ends_at_its_break(bound):
    function = define(f"def f(n):\n for d in range(2, {bound}):\n  if n % d == 0: return d\n return n")
    assert tl.run(tl.from_python(function, 1), 7 * (10**12 + 39), backend="reference") == 7


def test_convert_to_ssa_carries_only_what_is_read_later():
    assert_pass(
        "convert-to-ssa",
        """func.func @main(%x: f32, %c: i1) -> f32 {
          %sum = memref.alloca() : memref<f32>
          %t = memref.alloca() : memref<f32>
          memref.store %x, %sum[] : memref<f32>
          affine.for %i = 0 to 3 {
            %0 = memref.load %sum[] : memref<f32>
            memref.store %0, %t[] : memref<f32>
            scf.if %c {
              %1 = memref.load %t[] : memref<f32>
              %2 = arith.addf %1, %x : f32
              memref.store %2, %sum[] : memref<f32>
            }
          }
          %3 = memref.load %sum[] : memref<f32>
          return %3 : f32
        }""",
        """func.func @main(%x: f32, %c: i1) -> f32 {
          %sum = affine.for %i = 0 to 3 iter_args(%old = %x) -> (f32) {
            %new = scf.if %c -> (f32) {
              %2 = arith.addf %old, %x : f32
              scf.yield %2 : f32
            } else {
              scf.yield %old : f32
            }
            affine.yield %new : f32
          }
          return %sum : f32
        }""",
        1.5,
        True,
    )


@pytest.mark.parametrize(
    "use",
    [
        '"other.escape"(%v) : (memref<f32>) -> ()',
        '"other.region"() ({ memref.store %x, %v[] : memref<f32> }) : () -> ()',
        "affine.parallel (%i) = (0) to (2) { memref.store %x, %v[] : memref<f32> }",
    ],
)
def test_convert_to_ssa_leaves_memory_that_it_cannot_follow(use):
    module = tl.parse(f"func.func @main(%x: f32) {{ %v = memref.alloca() : memref<f32>\n {use}\n return }}")
    assert tl.apply(module, "convert-to-ssa") is module


@pytest.mark.parametrize("backend", BACKENDS)
def test_slices_move_between_memory_and_tensors(backend):
    module = tl.parse("""
        func.func @main(%m: memref<3x4xi32>, %i: index) {
          %t = loop.read_slice %m[%i, 3] [1, 2] [1, -2] : memref<3x4xi32> to tensor<2xi32>
          loop.write_slice %t into %m[%i, 0] [2, 1] [1, 1] : tensor<2xi32> into memref<3x4xi32>
          return
        }""")
    assert_round_trips(module)
    m = np.arange(12, dtype=np.int32).reshape(3, 4)
    wanted = m.copy()
    wanted[1:, 0] = m[1, ::-2]
    tl.run(module, m, 1, backend=backend)
    np.testing.assert_array_equal(m, wanted)
    with pytest.raises(tl.RunError, match="out of bounds"):
        tl.run(module, m, 2, backend="reference")
