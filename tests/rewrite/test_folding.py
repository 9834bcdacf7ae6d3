"""Folding goes through values of a dialect's own type, for which there is no constant op."""

import numpy as np
import pytest
from support import op_names

import tensorlab as tl


@pytest.fixture
def runs():
    ratio, runs = tl.Dialect("ratio"), []
    own = ratio.type("q")

    def op(name, operands, results, run):
        def counted(machine, op, *values):
            runs.append(name)
            return run(machine, *values)

        operands, results = dict(zip("ab", operands, strict=False)), dict(zip("rs", results, strict=False))
        ratio.op(name, operands=operands, results=results, traits="pure", run=counted)

    def floor(machine, q):
        machine.fail_if(q[1] == 0, "divides by zero.")
        return q[0] // q[1]

    op("zero", [], [own], lambda machine: (np.int32(0), np.int32(1)))
    op("of", ["i32", "i32"], [own], lambda machine, a, b: (a, b))
    op("next", [own], [own], lambda machine, q: (q[0] + q[1], q[1]))
    op("split", [own], ["i32", own], lambda machine, q: (q[0] // q[1], (q[0] % q[1], q[1])))
    op("floor", [own], ["i32"], floor)
    return runs


def folded(body, result="%r : i32"):
    constants = "%seven = arith.constant 7 : i32\n%two = arith.constant 2 : i32\n%zero = arith.constant 0 : i32"
    text = f"func.func @main() -> ({result.partition(':')[2]}) {{\n{constants}\n{body}\nreturn {result}\n}}"
    return tl.apply(tl.parse(text), "canonicalize")


def test_each_op_of_a_chain_runs_once(runs):
    chain = "\n".join(f'%q{n + 1} = "ratio.next"(%q{n}) : (!ratio.q) -> !ratio.q' for n in range(2000))
    module = folded(f'%q0 = "ratio.zero"() : () -> !ratio.q\n{chain}\n%r = "ratio.floor"(%q2000) : (!ratio.q) -> i32')
    assert len(runs) == 2002
    assert op_names(module) == ["arith.constant"] and tl.run(module, backend="reference") == 2000


def test_a_number_folds_beside_a_result_that_must_stay(runs):
    body = """%q = "ratio.of"(%seven, %two) : (i32, i32) -> !ratio.q
              %r, %rest = "ratio.split"(%q) : (!ratio.q) -> (i32, !ratio.q)"""
    module = folded(body, "%r, %rest : i32, !ratio.q")
    assert "%r = arith.constant 3" in str(module) and "ratio.split" in op_names(module)
    assert tl.apply(module, "canonicalize") is module
    assert op_names(folded(body)) == ["arith.constant"]


def test_an_op_that_would_fail_is_left_for_run_time(runs):
    body = '%q = "ratio.of"(%seven, %zero) : (i32, i32) -> !ratio.q\n%r = "ratio.floor"(%q) : (!ratio.q) -> i32'
    assert op_names(folded(body))[-2:] == ["ratio.of", "ratio.floor"]


def test_like_folds_give_constants_of_their_own():
    module = tl.parse("""func.func @f() -> (i32, i32, i32) {
      %two = arith.constant 2 : i32
      %five = arith.constant 5 : i32
      %a = arith.subi %five, %two : i32
      %b = arith.subi %five, %two : i32
      %c = arith.subi %two, %five : i32
      return %a, %b, %c : i32, i32, i32
    }""")
    constants = tl.apply(module, "canonicalize")["f"].body.ops[:-1]
    found = [(op.result.name, op["value"], op.location.line) for op in constants]
    assert found == [("a", 3, 4), ("b", 3, 5), ("c", -3, 6)]
