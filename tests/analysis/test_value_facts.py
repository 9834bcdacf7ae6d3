"""`tl.dataflow`: what it finds is true of real runs, and what goes wrong is explained."""

import math
import operator

import numpy as np
import pytest
from support.deep_programs import deep_program
from support.python_programs import define, random_arguments, random_source
from support.random_programs import integer_program

import tensorlab as tl
from tensorlab.analysis import propagation, value_facts
from tensorlab.backends.reference.interpreter import interpret
from tensorlab.backends.reference.machine import Hooks
from tensorlab.backends.signature import Signature

ANY = frozenset({-1, 0, 1})
EXACT = {"arith.addi": operator.add, "arith.subi": operator.sub, "arith.muli": operator.mul, "arith.maxsi": max}


def sign(number):
    return int(number > 0) - int(number < 0)


def signs(op, *facts):
    if op.name == "arith.constant" and type(op["value"]) is int and str(op.result.type) != "i1":
        return {sign(op["value"])}
    if op.name in EXACT:
        a, b = ([each * size for each in fact for size in (1, 2)] for fact in facts)
        return {sign(EXACT[op.name](x, y)) for x in a for y in b}
    return None


def constants(op, *facts):
    if op.name == "arith.constant":
        return op.result.type.dtype.type(op["value"])
    if op.name in EXACT and all(fact is not None for fact in facts):
        with np.errstate(all="ignore"):
            return EXACT[op.name](*facts)
    return None


def agreeing(a, b):
    return a if np.array_equal(a, b) else None


def observed(module, args):
    """Each value that a run uses or makes, with its number, and whether an integer has wrapped around by then."""
    found, wrapped = [], []

    def observe(op, operands, results):
        pairs = list(zip(op.operands + op.results, [*operands, *results], strict=True))
        if op.name in EXACT and all(isinstance(number, np.integer) for _, number in pairs):
            wrapped.extend([op] * (EXACT[op.name](*map(int, operands)) != int(results[0])))
        found.extend((value, number, bool(wrapped)) for value, number in pairs if isinstance(number, np.integer))

    interpret(Signature(module, None), args, Hooks(observe=observe))
    return found


def assert_true_of_a_run(module, args):
    scalars = [arg if isinstance(arg, np.integer) else None for arg in args]
    known = tl.dataflow(module, constants, agreeing, args=scalars)
    signed = tl.dataflow(
        module, signs, operator.or_, unknown=ANY, args=[x if x is None else {sign(x)} for x in scalars]
    )
    values = observed(module, args)
    for value, number, has_wrapped in values:
        assert value in known and (known[value] is None or known[value] == number)
        assert has_wrapped or sign(number) in signed[value]
    return sum(known[value] is not None for value, _, _ in values)


@pytest.mark.parametrize("pipeline", ["symbol-dce", "convert-scf-to-cf"])
def test_signs_and_constants_hold_through_loops_branches_and_calls(pipeline):
    modules = [tl.apply(tl.parse(integer_program(seed)), pipeline) for seed in range(25)]
    assert sum(assert_true_of_a_run(m, [np.int32(3), np.int32(-2)]) for m in modules) > 200


@pytest.mark.parametrize("pipeline", ["convert-to-ssa", "convert-to-ssa,remove-break-continue"])
def test_signs_and_constants_hold_through_early_exits(pipeline):
    known = 0
    for seed in range(8):
        x, m, a, b = random_arguments(seed)
        module = tl.apply(tl.from_python(define(random_source(seed)), x, m, a, b, ssa=False), pipeline)
        known += assert_true_of_a_run(module, [x, m, np.int64(a), np.int64(b)])
    assert known > 50


CALLS = """
func.func private @double(%v: i32) -> i32 {
  %twice = arith.addi %v, %v : i32
  return %twice : i32
}
func.func private @power(%base: i32, %stop: i1) -> i32 {
  %p = scf.if %stop -> i32 {
    scf.yield %base : i32
  } else {
    %below = func.call @power(%base, %stop) : (i32, i1) -> i32
    %product = arith.muli %below, %base : i32
    scf.yield %product : i32
  }
  return %p : i32
}
func.func @main(%c: i1) -> (i32, i32, i32) {
  %two = arith.constant 2 : i32
  %minus = arith.constant -1 : i32
  %a = func.call @double(%two) : (i32) -> i32
  %b = func.call @double(%minus) : (i32) -> i32
  %r = func.call @power(%two, %c) : (i32, i1) -> i32
  return %a, %b, %r : i32, i32, i32
}"""

COUNTING = """func.func @main(%n: index) -> i64 {
  %two = arith.constant 2 : i64
  %r = affine.for %i = 0 to %n iter_args(%acc = %two) -> i64 {
    %next = arith.addi %acc, %acc : i64
    affine.yield %next : i64
  }
  return %r : i64
}"""


def test_each_call_has_its_own_facts_and_recursion_settles():
    facts = tl.dataflow(tl.parse(CALLS), signs, operator.or_, unknown=ANY)
    assert [facts[name] for name in ("%a", "%b", "%twice", "%r", "%c")] == [{1}, {-1}, {-1, 1}, {1}, ANY]


def test_beyond_the_limit_calls_share_their_facts(monkeypatch):
    monkeypatch.setattr(propagation, "_MAX_STEPS", 0)
    facts = tl.dataflow(tl.parse(CALLS), signs, operator.or_, unknown=ANY)
    assert facts["%a"] == facts["%b"] == ANY


def test_a_public_function_may_get_any_argument_unless_an_entry_is_given():
    m = tl.parse(CALLS.replace("private @power", "@power"))
    assert tl.dataflow(m, signs, operator.or_, unknown=ANY)["%base"] == ANY
    assert tl.dataflow(m, signs, operator.or_, unknown=ANY, entry="main")["%base"] == {1}


def test_a_stablehlo_loop_hands_its_carries_to_both_regions():
    m = tl.parse("""func.func @main(%x: tensor<i32>, %y: tensor<i32>, %c: tensor<i1>) {
      %p, %q = stablehlo.while(%a = %x, %b = %y) : tensor<i32>, tensor<i32>
        cond { stablehlo.return %c : tensor<i1> } do { stablehlo.return %b, %b : tensor<i32>, tensor<i32> }
      return }""")
    facts = tl.dataflow(m, lambda op, *facts: None, operator.or_, args=[{"x"}, {"y"}, None])
    loop = m["main"].body.ops[0]
    for values in loop.results, *(region.entry.args for region in loop.regions):
        assert [facts[value] for value in values] == [{"x", "y"}, {"y"}]


def test_nothing_is_assumed_of_an_unknown_op_with_regions():
    m = tl.parse("""func.func @main() {
      %one = arith.constant 1 : i32
      %r = "other.loop"(%one) ({
      ^bb0(%a: i32):
        %inside = arith.addi %one, %one : i32
        "other.yield"(%inside) : (i32) -> ()
      }) : (i32) -> i32
      return }""")
    facts = tl.dataflow(m, constants, agreeing)
    assert (facts["%r"], facts["%a"], facts["%inside"]) == (None, None, 2)


def test_nothing_is_assumed_of_what_an_unknown_branch_passes():
    m = tl.parse("""func.func @main(%c: i1) {
      %one = arith.constant 1 : i32
      cf.cond_br %c, ^end(%one : i32), ^other
    ^other:
      "other.jump"()[^end] : () -> ()
    ^end(%a: i32):
      return }""")
    assert tl.dataflow(m, constants, agreeing)["%a"] is None


def growing(op, *facts):
    return 2 if op.name == "arith.constant" else facts[0] + 1


def test_an_analysis_that_never_settles_names_the_loop():
    with pytest.raises(tl.Error, match=r"does not settle in the loop 'affine.for'.*%acc.*widen=") as caught:
        tl.dataflow(tl.parse(COUNTING), growing, max)
    assert caught.value.location.line == 3
    with pytest.raises(tl.Error, match=r"does not settle in the cycle through this 'func.call'"):
        tl.dataflow(tl.parse(CALLS), growing, max)


def test_facts_that_explode_are_stopped_early(monkeypatch):
    monkeypatch.setattr(value_facts, "_PATIENCE", 0.01)
    with pytest.raises(tl.Error, match="does not settle"):
        tl.dataflow(tl.parse(COUNTING), lambda op, a=3, b=1: a * b, max)


def test_widening_makes_it_settle_and_a_counter_has_its_own_hook():
    facts = tl.dataflow(
        tl.parse(COUNTING), growing, max, args=[7], widen=lambda a, b: math.inf, counter=lambda _, n, x: n
    )
    assert (facts["%r"], facts["%i"]) == (math.inf, 7)


@pytest.mark.parametrize(
    "make", [lambda: float("nan"), lambda: np.array([1.0, np.nan]), lambda: (np.zeros(2), {1: []})]
)
def test_facts_may_be_arrays_and_nan(make):
    facts = tl.dataflow(tl.parse(COUNTING), lambda op, *facts: make(), lambda a, b: "differ")
    assert repr(facts["%r"]) == repr(make())


def test_a_join_that_works_in_place_spoils_no_other_fact():
    facts = tl.dataflow(tl.parse(COUNTING), lambda op, *facts: {op.name}, operator.ior)
    assert facts["%two"] == {"arith.constant"} and facts["%r"] == {"arith.constant", "arith.addi"}


def test_an_exception_points_at_the_users_line_and_names_the_op():
    with pytest.raises(tl.Error, match=r"transfer function, at 'arith.addi' on line 4, raised TypeError") as caught:
        tl.dataflow(tl.parse(COUNTING), lambda op, *facts: sum(facts) or None, max)
    assert caught.value.location.file == __file__


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"args": [1, 2]}, "args must be a list of 1 fact"),
        ({"entry": "mian"}, "no function @mian"),
        ({"widen": 3}, "widen must be a function"),
        ({"max_changes": 0}, "positive integer"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(tl.Error, match=message):
        tl.dataflow(tl.parse(COUNTING), constants, agreeing, **options)


def test_a_deep_nest_takes_few_steps():
    calls = []
    facts = tl.dataflow(deep_program("scf.for", 200), lambda op, *facts: calls.append(op), max, args=[None, None, 5])
    assert facts["%r1"] == 5 and len(calls) < 10


def test_the_facts_display_beside_their_values():
    facts = tl.dataflow(tl.parse(COUNTING), lambda op, *facts: "<b>", max)
    bundle = facts._repr_mimebundle_()
    notes = [line.partition("// ")[2] for line in bundle["text/plain"].splitlines() if "//" in line]
    assert notes == ["%n: ?", "%two: <b>", "%r: <b>, %i: ?, %acc: <b>", "%next: <b>"]
    assert "&lt;b&gt;" in bundle["text/html"] and "<b>" not in bundle["text/html"].partition("%two")[2]
