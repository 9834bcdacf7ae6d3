import random

import numpy as np
import pytest
from support import assert_same_results, op_names
from support.loop_programs import loop_program
from support.python_programs import define

import tensorlab as tl
from tensorlab.loops import read
from tensorlab.loops.cleanup import Steps, sink_buffers, sliced

PASSES = ["sink-buffers", "shrink-buffers", "forward-stores", "remove-dead-stores", "hoist-guards", "simplify-bounds"]


def kernel(*lines):
    source = "\n    ".join(["def main(x, y, n):", *lines])
    return tl.from_python(define(source), *arguments())


def arguments():
    return np.arange(1, 9), np.arange(10, 18), 5


def cleaned(pipeline, module):
    """The nest after the passes, which must keep its meaning."""
    after = tl.apply(module, pipeline)
    assert_same_results(module, after, *arguments())
    return repr(read(after["main"])).removesuffix("\nreturn").splitlines()


TEMPORARY = "t = np.empty(8, np.int64)"


def test_a_temporary_of_a_tile_sinks_and_shrinks_to_the_tile():
    module = kernel(
        TEMPORARY,
        "for i in range(2):",
        "    for j in range(4): t[4 * i + j] = x[4 * i + j]",
        "    for j in range(4): y[4 * i + j] = t[4 * i + 3 - j]",
    )
    lines = cleaned("sink-buffers,shrink-buffers", module)
    assert lines[:2] == ["for i in range(2):", "    t: i64[4]"] and lines[3] == "        t[j] = x[4 * i + j]"


def test_a_temporary_of_one_element_becomes_a_value():
    module = kernel(TEMPORARY, "for i in range(8):", "    t[i] = x[i] + 1", "    y[i] = t[i] * t[i]")
    assert "memref.alloc" not in op_names(tl.apply(module, "sink-buffers,shrink-buffers"))


@pytest.mark.parametrize("read", ["t[i - 1]", "t[0]", "t[x[0] - 1]"])
def test_a_buffer_that_carries_a_value_to_the_next_iteration_stays_outside(read):
    module = kernel(TEMPORARY, "for i in range(8):", "    t[i] = x[i]", f"    if i > 0: y[i] = {read}")
    assert tl.apply(module, "sink-buffers") is module


def test_a_value_that_is_read_once_crosses_loops():
    module = kernel(TEMPORARY, "for i in range(8): t[i] = x[i] * 3", "for j in range(8): y[j] = t[7 - j]")
    assert cleaned("forward-stores", module) == ["for j in range(8):", "    y[j] = x[-j + 7] * 3"]


@pytest.mark.parametrize(
    "rest",
    [
        ["for j in range(8): y[j] = t[j] + t[7 - j]"],
        ["for j in range(8):", "    for k in range(8): y[j] += t[k]"],
        ["x[2] = 0", "for j in range(8): y[j] = t[j]"],
        ["t[2] = n", "for j in range(8): y[j] = t[j]"],
    ],
    ids=["read twice", "read on many iterations", "its input changes", "an element changes"],
)
def test_a_value_stays_in_memory(rest):
    module = kernel(TEMPORARY, "for i in range(8): t[i] = x[i] * 3", *rest)
    assert tl.apply(module, "forward-stores") is module


def test_constants_are_forwarded_to_every_read():
    module = kernel("for i in range(8): x[i] = 7", "for j in range(8): y[j] = x[j] * y[j] + x[0] * n")
    assert "x[" not in cleaned("forward-stores", module)[-1]


def test_a_loop_of_stores_goes_only_if_all_are_overwritten():
    def program(stop):
        return kernel("for i in range(8): y[i] = 0", f"for j in range({stop}): y[j] = x[j]")

    assert cleaned("remove-dead-stores", program(8)) == ["for j in range(8):", "    y[j] = x[j]"]
    assert len(cleaned("remove-dead-stores", program(7))) == 4


def test_locals_that_feed_only_each_other_go():
    loop = ["for i in range(1, 8):", "    t[i] = u[i - 1]", "    u[i] += t[i]"]
    module = kernel("t = np.zeros(8, np.int64)", "u = np.zeros(8, np.int64)", *loop, "y[0] = n")
    assert cleaned("remove-dead-stores", module) == ["y[0] = n"]


def test_a_store_that_is_overwritten_goes_although_its_branch_reads_the_buffer():
    module = kernel("for i in range(8):", "    if y[i] > 12:", "        y[i] = 1", "        y[i] = x[i]")
    assert cleaned("remove-dead-stores", module)[2:] == ["        y[i] = x[i]"]


def test_a_read_keeps_only_the_stores_since_its_element_was_last_written():
    fill, use = "for i in range(8): t[i] = n", ["for j in range(4):", "    t[j] = x[j]", "    y[j] = t[j] + t[LAST]"]
    assert "t[i] = n" not in "".join(cleaned("remove-dead-stores", kernel(TEMPORARY, fill, *with_last(use, "j"))))
    assert "t[i] = n" in "".join(cleaned("remove-dead-stores", kernel(TEMPORARY, fill, *with_last(use, "j + 1"))))


def with_last(lines, subscript):
    return [line.replace("LAST", subscript) for line in lines]


@pytest.mark.parametrize(("read", "is_forwarded"), [("2 * j", True), ("j", False)])
def test_a_loop_with_a_step_surely_writes_only_the_elements_that_it_lands_on(read, is_forwarded):
    module = kernel("for i in range(0, 8, 2): x[i] = 7", f"for j in range(4): y[j] = x[{read}]")
    assert (cleaned("forward-stores", module)[-1] == "    y[j] = 7") == is_forwarded


def test_a_buffer_that_both_sides_of_a_branch_fill_sinks():
    sides = [
        "    if x[i] > 3:",
        "        for j in range(8): t[j] = i",
        "    else:",
        "        for k in range(8): t[k] = k",
    ]
    module = kernel(TEMPORARY, "for i in range(8):", *sides, "    y[i] = t[x[i] - 1]")
    assert cleaned("sink-buffers", module)[:2] == ["for i in range(8):", "    t: i64[8]"]


def test_for_a_gradient_an_array_stays_outside_a_loop_that_uses_one_element_at_a_time():
    body = read(kernel(TEMPORARY, "for i in range(8):", "    t[i] = x[i]", "    y[i] = t[i]")["main"]).body
    assert sink_buffers(body, Steps(), only_filled=True) == body != sink_buffers(body, Steps())


def test_a_slice_keeps_what_its_outputs_need_and_the_assertions_before_that():
    loop = ["for i in range(8):", "    assert n > 0", "    t[i] = y[i]", "    y[i] = x[i]", "    assert n > 1"]
    nest = read(kernel(TEMPORARY, "y[0] = n", *loop, "x[0] = t[0]")["main"])
    x, y, _ = nest.arguments
    body, inputs = sliced(nest.body, {y})
    assert "".join(map(repr, body)).splitlines() == ["for i in range(8):", "    cf.assert(n > 0)", "    y[i] = x[i]"]
    assert inputs == {x}


def test_a_branch_that_only_a_later_iteration_needs_keeps_its_condition():
    inner = ["    y[i] = t[0]", "    u[0] = x[i] % 2", "    if u[0] > 0:", "        t[0] = n"]
    module = kernel("t = np.zeros(8, np.int64)", "u = np.zeros(1, np.int64)", "for i in range(8):", *inner)
    assert any(line.startswith("    u[0] = ") for line in cleaned("remove-dead-stores", module))


def test_guards_merge_and_leave_the_loops_that_do_not_change_them():
    module = kernel("for i in range(8):", "    if n > 2: y[i] = 1", "    if n > 2: x[i] = 2")
    assert cleaned("hoist-guards", module)[:2] == ["if n > 2:", "    for i in range(8):"]
    rewrites = tl.trace(module, "hoist-guards").steps[0].rewrites
    assert [each.rule for each in rewrites] == ["merge-guards", "hoist-guard"]
    changing = kernel("for i in range(8):", "    if x[0] > 0: x[i] = 0")
    assert tl.apply(changing, "hoist-guards") is changing


GUARDED = """func.func @main(%x: memref<8xi64>, %y: memref<8xi64>, %n: i64) {
  %five = arith.constant 5 : index
  %t = memref.alloc() : memref<8xi64>
  affine.for %i = 0 to 8 {
    %c = arith.cmpi slt, %i, %five : index
    %hidden = loop.unbound %c
    scf.if CONDITION {
      memref.store %n, %t[%i] : memref<8xi64>
      %v = memref.load %t[%i] : memref<8xi64>
      memref.store %v, %y[%i] : memref<8xi64>
    }
  }
  return
}"""


def test_a_guard_narrows_a_loop_and_a_buffer_unless_it_is_unbound():
    module, hidden = (tl.parse(GUARDED.replace("CONDITION", name)) for name in ("%c", "%hidden"))
    assert cleaned("shrink-buffers,simplify-bounds", module)[:2] == ["t: i64[5]", "for i in range(5):"]
    assert tl.apply(hidden, "shrink-buffers,simplify-bounds") is hidden
    assert tl.apply(module, "simplify-bounds{ranges=false}") is module


@pytest.mark.parametrize("test", ["i < n", "i >= n", "i <= n", "i > n", "i == n", "2 * i < n"])
def test_a_bound_does_not_overflow_where_its_guard_did_not(test):
    module = kernel("for i in range(8):", f"    if {test}: y[i] = 1")
    after = tl.apply(module, "simplify-bounds")
    assert after is not module or test not in ("i < n", "i >= n")
    for n in -(2**63), -1, 3, 2**63 - 1:
        assert_same_results(module, after, *arguments()[:2], n)


def test_a_function_that_may_get_one_memref_twice_is_left_alone():
    text = """func.func private @f(%a: M, %b: M) {
      %one = arith.constant 1 : i64
      affine.store %one, %a[0] : M
      %v = affine.load %b[0] : M
      affine.store %v, %b[1] : M
      affine.store %one, %a[0] : M
      return
    }
    func.func @main(%x: M, %y: M) {
      call @f(%x, SECOND) : (M, M) -> ()
      return
    }""".replace("M", "memref<8xi64>")
    aliased, distinct = (tl.parse(text.replace("SECOND", name)) for name in ("%x", "%y"))
    assert tl.apply(aliased, "remove-dead-stores") is aliased
    assert tl.apply(distinct, "remove-dead-stores") is not distinct


@pytest.mark.parametrize("seed", range(40))
def test_random_nests_keep_their_meaning_after_every_pass(seed):
    module, args = loop_program(seed)
    for name in random.Random(seed).sample(PASSES, len(PASSES)):
        if (after := tl.apply(module, name)) is not module:
            assert_same_results(module, after, *args)
        module = after


@pytest.mark.parametrize("name", PASSES)
def test_each_single_rewrite_keeps_the_meaning(name):
    programs = ((tl.trace(module, name).steps[0], args) for module, args in map(loop_program, range(200)))
    step, args = next((step, args) for step, args in programs if len(step.rewrites) > 1)
    for count in range(1, len(step.rewrites) + 1):
        assert_same_results(step.before, step.at(count), *args)
    assert tl.structural_equal(step.at(count), step.after) and not tl.structural_equal(step.at(1), step.after)


UPDATED_WHILE_FILLED = (TEMPORARY, "t[:] = 0", "for i in range(8):", "    t[i] = x[i]", "    t[n] += 1", "y[:] = t")


def test_a_store_stays_if_a_reduction_gets_to_its_element_before_the_next_store_does():
    lines = cleaned("remove-dead-stores", kernel(*UPDATED_WHILE_FILLED))
    assert sum(line.endswith("] = 0") for line in lines) == 1


@pytest.mark.parametrize(("element", "is_kept"), [("n", True), ("i", False)])
def test_a_slice_keeps_what_a_reduction_finds_in_a_buffer_that_is_being_filled(element, is_kept):
    module = kernel(*(line.replace("t[n]", f"t[{element}]") for line in UPDATED_WHILE_FILLED))
    nest = read(tl.apply(module, "simplify-bounds")["main"])
    body, _ = sliced(nest.body, {nest.arguments[1]})
    assert ("] = 0" in repr(body)) == is_kept
