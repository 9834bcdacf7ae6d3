import numpy as np
import pytest
from support import affine_programs, assert_pass, assert_same_results, op_names
from support.nest_programs import memory_program

import tensorlab as tl
from tensorlab.ir import Value, index
from tensorlab.loops import Facts, Loop, Var, as_expr, read
from tensorlab.loops.arithmetic import compare, floordiv, maximum, minimum, mod

ROW_SUMS = """
func.func @f(%a: memref<3x4xf32>, %sums: memref<3xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f32
  %top = scf.for %i = %c0 to %c3 step %c1 iter_args(%top = %zero) -> f32 {
    %next = arith.addi %i, %c1 : index
    %row = scf.for %j = %c0 to %next step %c1 iter_args(%most = %top) -> f32 {
      %x = memref.load %a[%i, %j] : memref<3x4xf32>
      %old = memref.load %sums[%i] : memref<3xf32>
      %new = arith.subf %old, %x : f32
      memref.store %new, %sums[%i] : memref<3xf32>
      %is_more = arith.cmpf ogt, %x, %most : f32
      %more = arith.select %is_more, %x, %most : f32
      scf.yield %more : f32
    }
    scf.yield %row : f32
  }
  return %top : f32
}"""


def test_a_value_carried_through_two_loops_is_one_variable_and_updates_are_reductions():
    assert repr(read(tl.parse(ROW_SUMS)["f"])).splitlines() == [
        "top: f32",
        "top = 0",
        "for i in range(3):",
        "    for j in range(i + 1):",
        "        sums[i] += -a[i, j]",
        "        top max= a[i, j]",
        "return top",
    ]


def test_a_maximum_stays_a_reduction_when_a_later_store_changes_what_it_read():
    def relax(u):
        change = 0.0
        for i in range(len(u)):
            new = 0.5 * u[i]
            change = max(change, abs(new - u[i]))
            u[i] = new
        return change

    schedule = tl.Schedule(tl.from_python(relax, np.arange(9.0))).vectorize("i")
    assert "change max= " in schedule.outline
    assert tl.run(schedule.module, np.arange(9.0), backend="native") == 4


def test_raising_leaves_only_affine_loops_and_accesses():
    module = tl.parse(ROW_SUMS)
    raised = tl.apply(module, "raise-to-affine")
    assert {"affine.for", "affine.load", "loop.reduce"} <= set(op_names(raised))
    assert not [name for name in op_names(raised) if name.startswith(("scf.", "memref."))]
    assert tl.apply(raised, "raise-to-affine") is raised
    args = np.arange(12, dtype=np.float32).reshape(3, 4) % 5, np.ones(3, np.float32)
    assert_same_results(module, raised, *args, backends=("reference", "jax"))


@pytest.mark.parametrize("seed", [*range(25), 69, 93, 124])
def test_reading_and_writing_keep_what_a_random_program_computes(seed):
    text, args = memory_program(seed)
    module = tl.parse(text)
    assert_same_results(module, tl.apply(module, "raise-to-affine,canonicalize,simplify-bounds"), *args)


@pytest.mark.parametrize("name", affine_programs.PROGRAMS)
@pytest.mark.parametrize("pipeline", ["raise-to-affine", "lower-affine,simplify-bounds,raise-to-affine"])
def test_every_affine_form_survives(name, pipeline):
    text, _, examples = affine_programs.PROGRAMS[name]
    module = tl.parse(text)
    for args in examples:
        assert_same_results(module, tl.apply(module, pipeline), *args)


def test_a_function_that_chooses_between_memrefs_is_left_alone():
    module = tl.parse("""func.func @f(%c: i1, %a: memref<f32>, %b: memref<f32>) -> f32 {
      %m = arith.select %c, %a, %b : memref<f32>
      %x = memref.load %m[] : memref<f32>
      return %x : f32
    }""")
    assert tl.apply(module, "raise-to-affine") is module
    with pytest.raises(tl.UnsupportedError, match=r"line 2: 'arith\.select' gives a memref that depends on data"):
        read(module["f"])


@pytest.mark.parametrize("name", ["raise-to-affine", "sink-buffers", "vectorize-loops"])
def test_a_function_that_cannot_be_read_is_a_miss_at_the_op_in_the_way(name):
    module = tl.parse("""func.func private @elsewhere()
    func.func @f(%c: i1, %a: memref<4xf32>, %b: memref<4xf32>, %x: f32) {
      %m = arith.select %c, %a, %b : memref<4xf32>
      affine.for %i = 0 to 4 { affine.store %x, %m[%i] : memref<4xf32> }
      return
    }""")
    (miss,) = tl.trace(module, name).steps[0].misses
    assert (miss.op.name, miss.location.line) == ("arith.select", 3)
    assert "gives a memref that depends on data" in miss.reason


@pytest.mark.parametrize(("name", "op"), [("raise-to-affine", "func.call"), ("vectorize-loops", "func.func")])
def test_a_function_that_may_get_one_memref_twice_is_a_miss(name, op):
    module = tl.parse("""func.func private @copy(%a: memref<4xf32>, %b: memref<4xf32>) {
      affine.for %i = 0 to 4 {
        %x = affine.load %a[3 - %i] : memref<4xf32>
        affine.store %x, %b[%i] : memref<4xf32>
      }
      return
    }
    func.func @main(%a: memref<4xf32>) {
      call @copy(%a, %a) : (memref<4xf32>, memref<4xf32>) -> ()
      return
    }""")
    (miss,) = tl.trace(module, name).steps[0].misses
    assert miss.op.name == op and "@copy" in miss.reason


def test_facts_prove_what_bounds_and_guards_imply_and_no_more():
    i, j, n = (Var(Value(index, name)) for name in "ijn")
    facts = Facts().inside(Loop(i.value, as_expr(0), floordiv(n, 4), ()))
    facts = facts.inside(Loop(j.value, maximum(0, i - 9), minimum(4, n), ()))
    assert facts.proves(n - 1 - (4 * i + j)) and not facts.proves(n - 2 - (4 * i + j))
    assert facts.proves(2 - mod(n - i, 3)) and facts.proves(minimum(i, j))
    assert [facts.decides(compare("slt", j, bound)) for bound in (4, 3, 0)] == [True, None, False]
    assert facts.given(compare("sge", j, 3), holds=False).proves(2 - j)


def test_simplify_bounds_uses_an_assumption_to_decide_a_guard_and_a_negative_index():
    before = """func.func @f(%a: memref<8xf32>, %n: index, %x: f32) {
      %c8 = arith.constant 8 : index
      %fits = arith.cmpi sle, %n, %c8 : index
      loop.assume %fits
      affine.for %i = 0 to %n {
        %inside = arith.cmpi slt, %i, %c8 : index
        scf.if %inside {
          %at = loop.wrap %i, %c8
          memref.store %x, %a[%at] : memref<8xf32>
        }
      }
      return
    }"""
    after = """func.func @f(%a: memref<8xf32>, %n: index, %x: f32) {
      %c8 = arith.constant 8 : index
      %fits = arith.cmpi sle, %n, %c8 : index
      loop.assume %fits
      affine.for %i = 0 to %n {
        affine.store %x, %a[%i] : memref<8xf32>
      }
      return
    }"""
    assert_pass("simplify-bounds", before, after, np.zeros(8, np.float32), 5, 2.0)
    hidden = tl.parse(before.replace("scf.if %inside", "%kept = loop.unbound %inside\nscf.if %kept"))
    assert "scf.if" in op_names(tl.apply(hidden, "simplify-bounds"))


def test_a_comparison_that_overflow_could_change_is_not_decided():
    module = tl.parse("""func.func @f(%n: i64) -> i1 {
      %one = arith.constant 1 : i64
      %next = arith.addi %n, %one : i64
      %grows = arith.cmpi sgt, %next, %n : i64
      return %grows : i1
    }""")
    assert tl.apply(module, "simplify-bounds") is module


def test_a_parallel_reduction_of_signed_integers_is_left_alone():
    module = tl.parse("""func.func @f(%x: si32) -> si32 {
      %r = affine.parallel (%i) = (0) to (4) reduce ("maxs") -> si32 { affine.yield %x : si32 }
      return %r : si32
    }""")
    assert tl.apply(module, "raise-to-affine") is module


def test_a_guard_keeps_poison_out_of_a_condition():
    module = tl.parse("""func.func @main(%x: i8, %by: i8) -> i1 {
      %eight = arith.constant 8 : i8
      %false = arith.constant false
      %fits = arith.cmpi ult, %by, %eight : i8
      %r = scf.if %fits -> i1 {
        %shifted = arith.shli %x, %by : i8
        %same = arith.cmpi eq, %shifted, %x : i8
        scf.yield %same : i1
      } else { scf.yield %false : i1 }
      return %r : i1
    }""")
    assert not tl.run(tl.apply(module, "simplify-bounds"), 1, 9, backend="reference")
