"""A trace whose ends are too far apart for one proof is proved link by link."""

from collections import Counter
from dataclasses import replace

import tensorlab as tl
from tensorlab.checking.proofs.traces import proof_of_trace

PROGRAM = tl.parse("""
func.func @main(%x: i32) -> i32 {
  %two = arith.constant 2 : i32
  %a = arith.muli %x, %two : i32
  %b = arith.muli %a, %two : i32
  %c = arith.divsi %b, %two : i32
  return %c : i32
}""")
DOUBLE = tl.rule("arith.muli(x, 2) -> arith.addi(x, x)", name="double")
SHIFT = tl.rule("arith.addi(x, x) -> arith.shli(x, 1)", name="shift")
UNSIGNED = tl.rule("arith.divsi(x, 2) -> arith.shrui(x, 1)", name="unsigned")


def short_sighted(a, b):
    """It gives up if more than one op has gone."""
    first, second = (Counter(op.name for op in m.walk() if "constant" not in op.decl.traits) for m in (a, b))
    verdict = tl.prove(a, b)
    return (
        verdict if (first - second).total() <= 1 else replace(verdict, status="inconclusive", reason="it is too far.")
    )


def test_each_rewrite_is_a_link():
    trace = tl.trace(PROGRAM, [DOUBLE, "symbol-dce", SHIFT])
    verdict = proof_of_trace(trace, short_sighted, short_sighted)
    assert (verdict.status, verdict.before, verdict.after) == ("proved", PROGRAM, trace.module)
    assert verdict.reason.endswith("by a chain of 4 proofs.")


def test_a_wrong_link_is_named_and_proves_nothing():
    verdict = proof_of_trace(tl.trace(PROGRAM, [DOUBLE + UNSIGNED]), short_sighted, short_sighted)
    assert verdict.status == "inconclusive"
    assert "wrong by itself is rewrite 3, by 'unsigned', of step 1" in verdict.reason


def test_the_two_ends_get_the_full_effort_only_if_the_steps_fail():
    asked = []

    def prove(a, b):
        asked.append((a, b))
        return tl.prove(a, b)

    right = tl.trace(PROGRAM, [DOUBLE, SHIFT])
    assert proof_of_trace(right, prove, short_sighted) and (PROGRAM, right.module) not in asked
    undone = tl.trace(PROGRAM, [DOUBLE, UNSIGNED, tl.rule("arith.shrui(x, 1) -> arith.divsi(x, 2)")])
    assert proof_of_trace(undone, prove, short_sighted) and asked[-1] == (PROGRAM, undone.module)


def test_a_trace_that_differs_names_the_step():
    verdict = tl.prove(tl.trace(PROGRAM, [DOUBLE, UNSIGNED, SHIFT]))
    assert (verdict.status, verdict.before) == ("differ", PROGRAM)
    assert verdict.reason.endswith("step 2, 'unsigned'.")
