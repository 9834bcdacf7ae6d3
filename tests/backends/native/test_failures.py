"""What goes wrong in machine code is an error at the program's own line, and the kernel lives on."""

import signal
import threading

import jax
import numpy as np
import pytest

import tensorlab as tl

MARKS = ["", "loop.vectorize", "loop.parallel"]


def failure(text, *args, kind=tl.RunError):
    """The message, once the line is known to be the one with the comment, and the arrays to be as they were."""
    before = [np.copy(arg) for arg in args]
    with pytest.raises(kind) as caught:
        tl.run(tl.parse(text), *args, backend="native")
    assert "// here" in text.splitlines()[caught.value.location.line - 1]
    for arg, old in zip(args, before, strict=True):
        np.testing.assert_array_equal(arg, old)
    return caught.value.message


def looping(body, marks=""):
    return f"""func.func @main(%x: memref<?xi32>, %n: index) {{
      %one = arith.constant 1 : i32
      affine.for %i = 0 to %n {{
        {body}
      }} {{{marks}}}
      return
    }}"""


@pytest.mark.parametrize("marks", MARKS)
def test_a_loop_that_runs_off_its_array(marks):
    text = looping("affine.store %one, %x[%i] : memref<?xi32> // here", marks)
    message = failure(text, np.zeros(40, np.int32), 41)
    assert message == "this writes index 40 on axis 0 of %x, out of bounds of the size 40."


@pytest.mark.parametrize("marks", MARKS)
def test_a_bad_subscript_from_memory(marks):
    body = """%v = affine.load %x[%i] : memref<?xi32>
        %j = arith.index_cast %v : i32 to index
        %w = memref.load %x[%j] : memref<?xi32> // here
        loop.reduce add %w into %x[39] : memref<?xi32>"""
    x = np.zeros(40, np.int32)
    x[21] = -7
    assert "reads index -7 " in failure(looping(body, marks), x, 30)


@pytest.mark.parametrize("marks", MARKS)
def test_a_division_by_zero_and_only_in_a_trip_that_runs(marks):
    body = """%v = affine.load %x[%i] : memref<?xi32>
        %q = arith.divsi %one, %v : i32 // here
        affine.store %q, %x[%i] : memref<?xi32>"""
    x = np.int32([1] * 21 + [0])
    tl.run(tl.parse(looping(body, marks)), x, 21, backend="native")
    assert failure(looping(body, marks), x, 22) == "'arith.divsi' divides by zero."


def test_a_false_assumption_is_reported():
    text = """func.func @main(%promise: i1) {
      loop.assume %promise // here
      return
    }"""
    assert "assumption is false" in failure(text, False)


def test_a_sum_that_wraps_around_removes_no_check():
    text = """func.func @main(%x: memref<4xi32>, %i: index) -> i32 {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %next = arith.addi %i, %c1 : index
      %low = arith.cmpi sge, %i, %c0 : index
      %high = arith.cmpi sle, %next, %c4 : index
      cf.assert %low, "low"
      cf.assert %high, "high"
      %v = memref.load %x[%i] : memref<4xi32> // here
      return %v : i32
    }"""
    assert "out of bounds" in failure(text, np.zeros(4, np.int32), 2**63 - 1)


def test_a_size_that_wraps_around_proves_nothing():
    text = """func.func @main(%n: index) -> i32 {
      %one = arith.constant 1 : i32
      %size = affine.apply affine_map<()[n] -> (4 * n)>()[%n]
      %m = memref.alloc(%size) : memref<?xi32>
      affine.for %i = 0 to %n { affine.store %one, %m[%i] : memref<?xi32> } // here
      %v = affine.load %m[0] : memref<?xi32>
      return %v : i32
    }"""
    assert "out of bounds of the size 4" in failure(text, 2**62 + 1)


@pytest.mark.parametrize("bounds", ["%from to %to", f"-1 to {2**63 - 1}"])
def test_a_loop_with_more_trips_than_an_index_holds_still_starts(bounds):
    text = f"""func.func @main(%from: index, %to: index, %ok: i1) {{
      affine.for %i = {bounds} {{ cf.assert %ok, "reached" }} // here
      return
    }}"""
    assert "reached" in failure(text, -1, 2**63 - 1, False)


def test_a_failure_is_reported_even_if_all_outputs_are_empty():
    text = looping("affine.store %one, %x[%i] : memref<?xi32> // here")
    assert "out of bounds of the size 0" in failure(text, np.zeros(0, np.int32), 1)


def test_a_result_may_read_memory_that_was_freed():
    module = tl.parse("""func.func @main(%n: index, %v: i32) -> i32 {
      %m = memref.alloc(%n) : memref<?xi32>
      affine.store %v, %m[0] : memref<?xi32>
      memref.dealloc %m : memref<?xi32>
      %late = affine.load %m[0] : memref<?xi32>
      return %late : i32
    }""")
    assert tl.run(module, 10**7, 7, backend="native") == 7


def test_an_empty_result_has_a_limit_on_its_other_axes():
    text = """func.func @main(%n: index) -> memref<?x?x0xi32> {
      %m = memref.alloc(%n, %n) : memref<?x?x0xi32> // here
      return %m : memref<?x?x0xi32>
    }"""
    assert "limit of 4 GiB" in failure(text, 2**40)


ASSERTION = """func.func @main(%ok: i1) -> i1 {
  cf.assert %ok, "100%s {} wrong" // here
  return %ok : i1
}"""


def test_an_assertion_keeps_its_text_and_is_silent_on_stderr(capfd):
    assert failure(ASSERTION, False) == "'cf.assert' failed: 100%s {} wrong"
    assert capfd.readouterr().err == ""


def test_under_jit_a_failure_is_an_error_of_jax_that_names_the_line():
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"wrong .*line 2"):
        jax.jit(tl.to_jax(tl.parse(ASSERTION), backend="native"))(False).block_until_ready()


def test_allocations_have_a_limit():
    text = """func.func @main(%n: index) -> f64 {
      %m = memref.alloc(%n, %n) : memref<?x?xf64> // here
      %v = affine.load %m[0, 0] : memref<?x?xf64>
      return %v : f64
    }"""
    assert "limit of 4 GiB" in failure(text, 2**32)
    assert "negative size -1" in failure(text, -1)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('"test.unknown"() : () -> ()', "'test.unknown' is an op that the native backend cannot compile"),
        ("%y = func.call @main(%x) : (f32) -> f32", "is recursive"),
        ("%y = arith.truncf %x : f32 to f8E5M2 // here\n %z = arith.extf %y : f8E5M2 to f32", "f8E5M2"),
    ],
)
def test_what_cannot_be_compiled_is_refused_at_its_op(line, reason):
    text = f"func.func @main(%x: f32) -> f32 {{\n{line} // here\nreturn {'%z' if '%z' in line else '%x'} : f32 }}"
    assert reason in failure(text, 1.0, kind=tl.UnsupportedError)


def padded_signal(x, n, m):
    total = 0.0
    for i in range(n):
        total = total * 0.5 + (x[i] if i < 8 else 1.0)
    return total


def rows_that_may_be_empty(x, n, m):
    total = 0.0
    for i in range(n):
        for j in range(m):
            total += x[i] * x[j]
        total = total * 0.5 + 1.0
    return total


@pytest.mark.parametrize("kernel", [padded_signal, rows_that_may_be_empty])
def test_a_loop_that_may_run_past_its_array_listens_for_an_interrupt(kernel):
    args = np.ones(8), 5, 0
    assert "tensorlab_bell" in tl.native_code(tl.from_python(kernel, *args), *args).llvm


def test_an_endless_loop_can_be_interrupted_and_really_stops():
    module = tl.parse("""func.func @main(%go: i1) -> i1 {
      scf.while : () -> () { scf.condition(%go) } do { scf.yield }
      return %go : i1
    }""")
    assert not tl.run(module, False, backend="native")
    before = set(threading.enumerate())
    main = threading.main_thread().ident
    threading.Timer(0.3, signal.pthread_kill, (main, signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        tl.run(module, True, backend="native")
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()
    assert not tl.run(module, False, backend="native")
