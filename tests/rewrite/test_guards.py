"""A rule is data: patterns, a guard and a replacement."""

import pickle

import pytest
from support import op_names

import tensorlab as tl
from tensorlab.rewrite.terms import Call, Number, Variable

PROGRAM = """
func.func @main(%a: i8, %b: i32) -> (i8, i32) {
  %four = arith.constant 4 : i8
  %six = arith.constant 6 : i32
  %p = arith.muli %a, %four : i8
  %q = arith.muli %six, %b : i32
  return %p, %q : i8, i32
}"""
DOUBLE = "arith.addi(x, x) -> arith.shli(x, 1)"


def is_power_of_two(c):
    return c.ndim == 0 and c > 0 and c & (c - 1) == 0


@tl.rule("arith.muli(x, const(c))", where=is_power_of_two)
def shift(c):
    return f"arith.shli(x, {int(c).bit_length() - 1})"


def arithmetic(rule):
    return [name for name in op_names(tl.apply(tl.parse(PROGRAM), [rule])) if name != "arith.constant"]


def test_the_parts_of_a_rule_can_be_read():
    rule = tl.rule("arith.muli(x, const(c)) -> arith.shli(x, 2)", where=is_power_of_two)
    assert [pattern.name for pattern in rule.patterns] == ["arith.muli"]
    assert rule.replacement == (Call("arith.shli", (Variable("x"), Number(2))),)
    assert [(each.python, each.parameters) for each in rule.guard] == [(is_power_of_two, ("c",))]


@pytest.mark.parametrize(
    "guard",
    [
        lambda c: c == 4,
        lambda x, limit=8: x.type.width == limit,
        lambda op: op.result.name == "p",
        lambda x, builder: builder.uses(x) == 1 and x.name == "a",
        lambda **variables: variables["c"] < 5,
    ],
)
def test_a_guard_takes_what_it_names(guard):
    rule = tl.rule("arith.muli(x, const(c)) -> arith.shli(x, 2)", where=guard)
    assert arithmetic(rule) == ["arith.shli", "arith.muli"]


def test_a_guard_is_asked_for_each_way_to_match():
    rule = tl.rule("arith.muli(x, y) -> arith.subi(x, y)", where=lambda x: x.name == "b")
    assert "arith.subi %b, %six" in str(tl.apply(tl.parse(PROGRAM), [rule]))


def test_a_decorated_function_may_have_a_guard_and_be_pickled():
    assert arithmetic(shift) == arithmetic(pickle.loads(pickle.dumps(shift))) == ["arith.shli", "arith.muli"]


def test_a_miss_says_that_the_guard_declined():
    rule = tl.rule("arith.muli(x, const(c)) -> x", where=lambda c: c == 1)
    misses = tl.trace(tl.parse(PROGRAM), [rule]).steps[0].misses
    assert [miss.reason for miss in misses] == ["the pattern matches, but the guard declined."] * 2


def test_a_check_of_the_rule_respects_its_guard():
    assert tl.rule(DOUBLE).check(types=["i1", "i8"], programs=4).status == "differ"
    assert tl.rule(DOUBLE, where=lambda x: x.type.scalar is not tl.type("i1")).check(types=["i1", "i8"], programs=4)
    assert tl.rule(DOUBLE, where=lambda: False).check(programs=1).status == "inconclusive"


def test_a_reproducer_keeps_the_guard():
    wrong = tl.rule("arith.muli(x, const(c)) -> x", where=lambda c: c == 6)
    cell = tl.trace(tl.parse(PROGRAM), [wrong], check=True).blame.cell
    setup, _, call = cell.rpartition("\n")
    exec(setup, namespace := {})
    assert "tl.recall(" in call and eval(call, namespace).rule == wrong.name


@pytest.mark.parametrize(
    ("guard", "message"),
    [
        (lambda y: True, "the guard takes 'y', which is not in the pattern. It can take: x, op, builder"),
        (lambda *values: True, "by position"),
        (bool, "must name its parameters"),
        ("x > 0", "where= takes a function"),
    ],
)
def test_a_wrong_guard_is_refused_at_once(guard, message):
    with pytest.raises(tl.Error, match=message):
        tl.rule(DOUBLE, where=guard)


def test_an_exception_in_a_guard_points_at_the_users_line():
    with pytest.raises(tl.Error, match=r"(?s)in the rule 'odd': the guard raised AttributeError.*x\.colour"):
        arithmetic(tl.rule("arith.muli(x, y) -> x", where=lambda x: x.colour, name="odd"))


def test_a_guard_must_decide_for_a_whole_tensor():
    module = tl.parse("%c = arith.constant dense<[1, 2]> : tensor<2xi8>\n%d = arith.muli %c, %c : tensor<2xi8>")
    with pytest.raises(tl.Error, match=r"the guard gave an array.*np\.all"):
        tl.apply(module, [tl.rule("arith.muli(x, const(c)) -> x", where=lambda c: c == 1)])
