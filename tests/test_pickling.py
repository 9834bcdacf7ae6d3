"""What tensorlab gives can come back from a process pool."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from support.deep_programs import LEVELS, deep_program

import tensorlab as tl

TEXT = """func.func @main(%x: i32) -> i32 {
  %two = arith.constant 2 : i32
  %a = arith.muli %x, %two : i32
  %b = arith.muli %a, %two : i32
  return %b : i32
}"""


@tl.rule("arith.muli(x, 2)")
def doubling(x, builder):
    return builder.arith.addi(x, x)


def sent(thing):
    return pickle.loads(pickle.dumps(thing))


def shown(thing):
    return thing._repr_mimebundle_()["text/plain"]


def scaled(a):
    for i in range(1, 8):
        for j in range(8):
            a[i, j] = 2 * a[i - 1, j]


def schedule():
    return tl.Schedule(tl.from_python(scaled, "memref<8x8xf32>")).split("j", 4).vectorize("j_inner")


def wrong():
    return tl.trace(tl.parse(TEXT), ["cse", tl.rule("arith.muli(x, 2) -> x")], check=True)


THINGS = {
    "agreement": lambda: tl.check(tl.parse(TEXT), tl.parse(TEXT)),
    "difference": lambda: wrong().verdict,
    "trace": wrong,
    "blame": lambda: wrong().blame,
    "diff": lambda: tl.diff(tl.parse(TEXT), wrong().module),
    "miss": lambda: tl.trace(tl.parse(TEXT), [tl.rule("arith.muli(x, 3) -> x")]),
    "options": lambda: tl.trace(tl.parse(TEXT), "canonicalize{top-down=1}"),
    "rule's verdict": lambda: doubling.check(programs=2),
    "comparison": lambda: tl.compare(tl.parse(TEXT), wrong().module, seconds=0.01),
    "schedule": schedule,
    "dependences": lambda: tl.dependences(schedule().module),
    "vectorization": lambda: tl.vectorization(schedule().module),
}


@pytest.mark.parametrize("name", THINGS)
def test_a_result_shows_the_same_after_pickling(name):
    thing = THINGS[name]()
    early, text = sent(thing), shown(thing)  # Showing fills caches, which must not be in the way.
    assert shown(early) == shown(sent(thing)) == text


def test_a_verdict_keeps_where_the_programs_part():
    verdict = sent(wrong().verdict)
    assert verdict.status == "differ" and verdict.parting.op in verdict.after.walk()
    assert tl.run(verdict.before, *verdict.inputs, backend="reference") == 4 * verdict.inputs[0]


def test_a_step_of_a_decorated_rule_can_still_be_replayed():
    step = sent(sent(tl.trace(tl.parse(TEXT), [doubling]))).steps[0]
    assert [op.name for op in step.at(1)["main"].body.ops[1:3]] == ["arith.addi", "arith.muli"]


def test_a_schedule_goes_on():
    first = schedule()
    assert len(first.steps) > 1
    assert str(sent(first).unroll("j_outer").module) == str(first.unroll("j_outer").module)
    assert str(sent(first).steps[-1].applied_to(first.steps[-1].before)) == str(first.module)


def test_an_error_keeps_its_class_and_its_place():
    with pytest.raises(tl.RunError) as raised:
        tl.run(tl.parse(TEXT.replace("muli %a, %two", "divsi %two, %a")), 0, backend="reference")
    error = sent(raised.value)
    assert (type(error), str(error), error.location.line) == (raised.type, str(raised.value), 4)


@pytest.mark.parametrize("kind", LEVELS)
def test_the_deepest_program_can_be_pickled(kind):
    module = deep_program(kind, 250)
    assert str(sent(module)) == str(module)


def test_a_program_of_many_inlined_calls_can_be_pickled():
    head = "func.func {}(%x: i32) -> i32 {{ %y = {} return %y : i32 }}"
    calls = [head.format(f"private @f{n}", f"call @f{n + 1}(%x) : (i32) -> i32") for n in range(900)]
    last = head.format("private @f900", "arith.muli %x, %x : i32")
    module = tl.apply(
        tl.parse("\n".join([head.format("@main", "call @f0(%x) : (i32) -> i32"), *calls, last])), "inline"
    )
    assert sent(module).text(locations=True) == module.text(locations=True)


def test_a_long_history_can_be_pickled():
    long = schedule()
    for _ in range(300):
        long = long.reorder("i", "j_outer")
    assert str(sent(long).module) == str(long.module)


def test_a_fresh_process_can_use_what_it_is_sent():
    code = """
import pickle, sys, numpy as np, tensorlab as tl
trace, schedule = pickle.load(sys.stdin.buffer)
a = np.ones((8, 8), np.float32)
tl.run(schedule.unroll("j_outer").module, a, backend="reference")
print(trace.blame.rule, tl.run(trace.steps[1].at(1), 5, backend="reference"), a[7, 7])"""
    done = subprocess.run([sys.executable, "-c", code], input=pickle.dumps((wrong(), schedule())), capture_output=True)
    assert done.stdout.decode().split() == ["arith.muli(x,", "2)", "->", "x", "10", str(np.float32(128))], done.stderr
