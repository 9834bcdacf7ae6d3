"""The `reference` backend reports iterations of a parallel loop that conflict, and no others."""

import contextlib
import random

import numpy as np
import pytest
from support.schedule_programs import arguments, assert_runs_as, random_chain

import tensorlab as tl
from tensorlab.backends.faults import UndefinedError

T = "memref<8xf32>"
LOOPS = {
    "affine.parallel": "affine.parallel (%i) = (1) to (4) { BODY }",
    "scf.parallel": "scf.parallel (%i) = (%c1) to (%c4) step (%c1) { BODY }",
    "affine.for": "affine.for %i = 1 to 4 { BODY } {loop.parallel}",
    "scf.for": "scf.for %i = %c1 to %c4 step %c1 { BODY } {loop.vectorize}",
}
MARKED = ["affine.for", "scf.for"]


def program(text):
    return tl.parse(f"""
    memref.global @g : {T} = dense<0.0>
    func.func private @clear(%m: {T}, %at: index) {{
      %zero = arith.constant 0.0 : f32
      memref.store %zero, %m[%at] : {T}
      return
    }}
    func.func @main(%a: {T}, %b: {T}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %one = arith.constant 1.0 : f32
      {text}
      return
    }}""")


def race_in(text):
    try:
        tl.run(program(text), np.arange(8, dtype=np.float32), np.ones(8, np.float32), backend="reference")
    except UndefinedError as error:
        assert "That is a race" in error.message
        return error
    return None


def load(name, element):
    return f"%{name} = memref.load %{element} : {T}\n"


def store(name, element):
    return f"memref.store %{name}, %{element} : {T}\n"


def reduce(kind, element):
    return f"loop.reduce {kind} %one into %{element} : {T}\n"


def copy_slice(source, target):
    return f"""%s = loop.read_slice %{source} [2] [1] : {T} to tensor<2xf32>
    loop.write_slice %s into %{target} [2] [1] : tensor<2xf32> into {T}\n"""


BEFORE, TWICE = "%h = arith.subi %i, %c1 : index\n", "%d = arith.addi %i, %i : index\n"
ADD = "%y = arith.addf %x, %one : f32\n"
RACY = {
    "write after write": store("one", "a[%c0]"),
    "read after write": BEFORE + load("x", "a[%h]") + store("x", "a[%i]"),
    "write after read": BEFORE + load("x", "a[%i]") + store("x", "a[%h]"),
    "a sum of another element": BEFORE + load("x", "a[%h]") + ADD + store("y", "a[%i]"),
    "a write by the last of the readers": load("x", "a[%c0]")
    + "%n = arith.addi %i, %c1 : index\n %last = arith.cmpi eq, %n, %c4 : index\n"
    + f"scf.if %last {{ {store('one', 'a[%c0]')} }}",
    "two kinds of reduction": reduce("add", "a[0]") + reduce("mul", "a[0]"),
    "a reduction that is read": reduce("add", "a[0]") + load("x", "a[%c0]") + store("x", "b[%i]"),
    "a running sum that is kept": load("x", "a[%c0]") + ADD + store("y", "a[%c0]") + store("y", "b[%i]"),
    "a recurrence": load("x", "a[%c0]") + ADD + "%z = arith.mulf %y, %one : f32\n" + store("z", "a[%c0]"),
    "overlapping slices": copy_slice("a[%i]", "b[%i]"),
    "a slice and an element": TWICE + copy_slice("a[%d]", "b[%d]") + store("one", "a[%i]"),
    "a copy": f"memref.copy %a, %b : {T} to {T}",
    "a call": f"func.call @clear(%a, %c0) : ({T}, index) -> ()",
    "a global": f"%g = memref.get_global @g : {T}\n" + store("one", "g[%c0]"),
    "the outer of two loops": f"affine.parallel (%j) = (0) to (2) {{ {store('one', 'a[%j]')} }}",
    "the inner of two loops": f"affine.parallel (%j) = (0) to (2) {{ {store('one', 'a[%i]')} }}",
    "a local that an inner loop shares": f"%t = memref.alloca() : {T}\n"
    + f"affine.parallel (%j) = (0) to (2) {{ {store('one', 't[%c0]')} }}",
}
SAFE = {
    "shared reads": load("x", "a[%c0]") + store("x", "a[%i]"),
    "an element of its own": load("x", "a[%i]") + store("x", "a[%i]") + reduce("add", "a[%i]"),
    "a local": f"%t = memref.alloc() : {T}\n memref.copy %a, %t : {T} to {T}\n memref.dealloc %t : {T}",
    "a reduction for each element": reduce("add", "a[0]") + reduce("mul", "a[7]") + load("x", "a[%i]"),
    "slices that only touch": TWICE + copy_slice("a[%i]", "b[%d]"),
    "a call": f"func.call @clear(%a, %i) : ({T}, index) -> ()",
    "an inner loop in order": f"affine.for %j = 0 to 2 {{ {store('one', 'a[%i]')} }}",
}
UPDATES = {
    "sum": ADD,
    "difference": "%y = arith.subf %x, %one : f32\n",
    "maximum": "%more = arith.cmpf ogt, %one, %x : f32\n %y = arith.select %more, %one, %x : f32\n",
}


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("case", RACY)
def test_conflicting_iterations_are_reported(case, loop):
    assert race_in(LOOPS[loop].replace("BODY", RACY[case]))


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("case", SAFE)
def test_independent_iterations_run(case, loop):
    assert not race_in(LOOPS[loop].replace("BODY", SAFE[case]) * 2)


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("case", UPDATES)
def test_a_load_and_a_store_are_a_reduction_only_under_a_mark(case, loop):
    body = load("x", "a[%c0]") + UPDATES[case] + store("y", "a[%c0]")
    assert bool(race_in(LOOPS[loop].replace("BODY", body))) == (loop not in MARKED)


def test_a_race_names_the_element_and_both_iterations():
    error = race_in(f"affine.parallel (%i, %j) = (0, 0) to (2, 3) {{\naffine.store %one, %b[%i * 2 + %j] : {T} }}")
    assert error.message.startswith(
        "'affine.store' writes the element [2] of %b in the iteration (%i = 1, %j = 0) of an 'affine.parallel', "
        "and the iteration (%i = 0, %j = 2) writes it."
    )
    assert error.location.line == 14


@pytest.mark.parametrize(
    ("body", "is_race"),
    [
        (ADD, False),
        (UPDATES["maximum"], False),
        ("%t = arith.addf %x, %v : f32\n %y = arith.subf %t, %one : f32", False),
        (
            "%y = affine.for %j = 0 to 2 iter_args(%s = %x) -> f32 { %t = arith.addf %s, %v : f32\n YIELD %t : f32 }",
            False,
        ),
        ("%y = affine.if affine_set<(i) : (i == 2)>(%i) -> f32 { YIELD %v : f32 } else { YIELD %x : f32 }", False),
        ("%y = affine.if affine_set<(i) : (i >= 2)>(%i) -> f32 { YIELD %v : f32 } else { YIELD %x : f32 }", True),
        ("%y = arith.subf %v, %x : f32", True),
        ("%t = arith.mulf %x, %v : f32\n %y = arith.addf %t, %one : f32", True),
        ("%y = arith.addf %v, %v : f32", True),
        (ADD + store("x", "b[%i]"), True),
    ],
)
def test_a_marked_loop_may_carry_only_reductions(body, is_race):
    body = load("v", "a[%i]") + body.replace("YIELD", "affine.yield") + "\naffine.yield %y : f32"
    error = race_in(f"%r = affine.for %i = 1 to 5 iter_args(%x = %one) -> f32 {{ {body} }} {{loop.parallel}}")
    assert bool(error and "carries %x, which is no reduction" in error.message) == is_race


def test_no_deps_rules_out_even_a_shared_reduction():
    def count(at, y):
        for i in range(at.shape[0]):
            y[at[i]] += 1

    same, apart, y = np.zeros(4, np.int32), np.arange(4, dtype=np.int32), np.zeros(4, np.float32)
    schedule = tl.Schedule(tl.from_python(count, same, y))
    promised = schedule.parallelize("i", no_deps=["y"])
    assert_runs_as(count, schedule.parallelize("i").module, [same, y])
    assert_runs_as(count, promised.module, [apart, y])
    with pytest.raises(UndefinedError, match=r"element \[0\] of %y"):
        tl.run(promised.module, same, y, backend="reference")


PASSES = ["canonicalize", "cse", "lower-affine", "loop-invariant-code-motion", "affine-scalrep", "affine-loop-fusion"]
PASSES += ["affine-loop-unroll", "forward-stores", "hoist-guards", "shrink-buffers", "sink-buffers", "vectorize-loops"]


@pytest.mark.parametrize("seed", range(14))
def test_legal_schedules_never_race_even_after_passes(seed):
    rng, (function, schedule) = random.Random(seed), random_chain(seed, tries=4)
    for label in list(schedule.draft.loops):
        with contextlib.suppress(tl.ScheduleError):
            schedule = rng.choice([schedule.parallelize, schedule.vectorize])(label)
    assert "loop.parallel" in str(schedule.module) or "loop.vectorize" in str(schedule.module)
    assert_runs_as(function, schedule.module, arguments(5))
    assert_runs_as(function, tl.apply(schedule.module, ",".join(rng.sample(PASSES, 3))), arguments(5))
