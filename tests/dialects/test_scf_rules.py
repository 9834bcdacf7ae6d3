"""Each canonical rule of `scf` gives the expected program, which computes what the original did."""

import random

import pytest
from support import assert_pass, assert_same_results

import tensorlab as tl
from tensorlab.dialects.scf import scf


def function(body):
    """The body defines %r."""
    return f"func.func @main(%c: i1, %n: index, %x: index, %y: index) -> index {{ {body} return %r : index }}"


def constants(*numbers, type="index"):
    return " ".join(f"%k{number} = arith.constant {number} : {type}" for number in numbers)


def branch(name, result="%t"):
    return f"{{ %t = arith.{name} %x, %y : index scf.yield {result} : index }}"


ADD, MULTIPLY = "%r = arith.addi %x, %y : index", "%r = arith.muli %x, %y : index"
SWITCH = f"-> index case 1 {branch('addi')} default {branch('muli')}"
STEP = "{ %t = arith.muli %a, %y : index scf.yield %t : index }"
SUM = """init (%x) -> index { scf.reduce(%j : index) {
  ^bb0(%a: index, %b: index): %t = arith.addi %a, %b : index scf.reduce.return %t : index } }"""
EFFECT = '"scf_rules_test.effect"(%a) : (index) -> ()'

SIMPLIFIED = {
    "true if": (f"%k = arith.constant true %r = scf.if %k -> index {branch('addi')} else {branch('muli')}", ADD),
    "false if": (f"%k = arith.constant false %r = scf.if %k -> index {branch('addi')} else {branch('muli')}", MULTIPLY),
    "false if without else": (f"%k = arith.constant false scf.if %k {{ {EFFECT.replace('%a', '%x')} }} {ADD}", ADD),
    "switch to a case": (f"{constants(1)} %r = scf.index_switch %k1 {SWITCH}", ADD),
    "switch to the default": (f"{constants(2)} %r = scf.index_switch %k2 {SWITCH}", MULTIPLY),
    "negated if": (
        f"""%k = arith.constant true %not = arith.xori %c, %k : i1
        %r = scf.if %not -> index {branch("addi")} else {branch("muli")}""",
        f"%r = scf.if %c -> index {branch('muli')} else {branch('addi')}",
    ),
    "unused result of if": (
        """%u, %r = scf.if %c -> (index, index) {
          %s = arith.subi %x, %y : index %t = arith.addi %x, %y : index scf.yield %s, %t : index, index
        } else { %s = arith.muli %x, %y : index scf.yield %s, %y : index, index }""",
        f"%r = scf.if %c -> index {branch('addi')} else {{ scf.yield %y : index }}",
    ),
    "if kept only for its effect": (
        f"""%u = scf.if %c -> index {{ %a = arith.subi %x, %y : index {EFFECT} scf.yield %a : index }}
        else {branch("muli")} {ADD}""",
        f"scf.if %c {{ %a = arith.subi %x, %y : index {EFFECT} }} {ADD}",
    ),
    "if between outside values": (
        "%r = scf.if %c -> index { scf.yield %x : index } else { scf.yield %y : index }",
        "%r = arith.select %c, %x, %y : index",
    ),
    "execute_region": (f"%r = scf.execute_region -> index {branch('addi')}", ADD),
    "no trip": (
        f"""{constants(5, 2)} %s = scf.for %i = %k5 to %k2 step %n iter_args(%a = %x) -> index {STEP}
        %r = arith.addi %s, %y : index""",
        ADD,
    ),
    "no unsigned trip": (
        f"""{constants(-1, 2, type="i8")}
        %s = scf.for unsigned %i = %k-1 to %k2 step %k2 iter_args(%a = %x) -> index : i8 {STEP}
        %r = arith.addi %s, %y : index""",
        ADD,
    ),
    "equal bounds": (
        f"%s = scf.for %i = %y to %y step %n iter_args(%a = %x) -> index {STEP} %r = arith.addi %s, %y : index",
        ADD,
    ),
    "one trip": (
        f"""{constants(2, 5, 3)} %r = scf.for %i = %k2 to %k5 step %k3 iter_args(%a = %x) -> index {{
          %t = arith.muli %a, %i : index scf.yield %t : index }}""",
        f"{constants(2)} %r = arith.muli %x, %k2 : index",
    ),
    "one trip to the highest number": (
        f"""{constants(100, 127, type="i8")}
        %r = scf.for %i = %k100 to %k127 step %k100 iter_args(%a = %x) -> index : i8 {STEP}""",
        MULTIPLY,
    ),
    "unchanged carries": (
        """%s:3 = scf.for %i = %x to %y step %n iter_args(%same = %y, %a = %x, %reset = %n) -> (index, index, index) {
          %t = arith.muli %a, %same : index scf.yield %same, %t, %n : index, index, index }
        %t = arith.addi %s#0, %s#1 : index %r = arith.xori %t, %s#2 : index""",
        f"""%s = scf.for %i = %x to %y step %n iter_args(%a = %x) -> index {STEP}
        %t = arith.addi %y, %s : index %r = arith.xori %t, %n : index""",
    ),
    "carries that feed only each other": (
        """%u, %r, %v = scf.for %i = %x to %y step %n iter_args(%p = %y, %a = %x, %q = %n) -> (index, index, index) {
          %s = arith.addi %q, %a : index %t = arith.muli %a, %y : index scf.yield %s, %t, %p : index, index, index }""",
        f"%r = scf.for %i = %x to %y step %n iter_args(%a = %x) -> index {STEP}",
    ),
    "while that never repeats": (
        f"""%k = arith.constant false %r = scf.while (%a = %x) : (index) -> index {{
          %t = arith.addi %a, %y : index scf.condition(%k) %t : index }} do {{ ^bb0(%a: index): {STEP[1:]}""",
        ADD,
    ),
    "parallel without trips": (
        f"%s = scf.parallel (%i, %j) = (%x, %y) to (%y, %y) step (%n, %n) {SUM} %r = arith.addi %s, %y : index",
        ADD,
    ),
    "parallel with one trip": (
        f"{constants(2, 3)} %r = scf.parallel (%j) = (%k2) to (%k3) step (%k3) {SUM}",
        f"{constants(2)} %r = arith.addi %x, %k2 : index",
    ),
}

KEPT = {
    "two trips": f"{constants(2, 5)} %r = scf.for %i = %k2 to %k5 step %k2 iter_args(%a = %x) -> index {STEP}",
    "a step of zero": f"{constants(0, 5)} %r = scf.for %i = %k0 to %k5 step %k0 iter_args(%a = %x) -> index {STEP}",
    "many unsigned trips": f"""{constants(2, -1, type="i8")}
        %r = scf.for unsigned %i = %k2 to %k-1 step %k2 iter_args(%a = %x) -> index : i8 {STEP}""",
    "a carry that feeds an effect": f"""%u = scf.for %i = %x to %y step %n iter_args(%a = %x) -> index {{
        {EFFECT} {STEP[1:]} {ADD}""",
    "swapped carries": """%r, %u = scf.for %i = %x to %y step %n iter_args(%a = %x, %b = %y) -> (index, index) {
        scf.yield %b, %a : index, index }""",
    "no_inline": f"%r = scf.execute_region -> index no_inline {branch('addi')}",
    "two parallel trips": f"{constants(2, 5)} %r = scf.parallel (%j) = (%k2) to (%k5) step (%k2) {SUM}",
}


@pytest.fixture(autouse=True)
def effect():
    tl.Dialect("scf_rules_test").op("effect", operands={"x": "index"}, run=lambda machine, op, x: None)


@pytest.mark.parametrize("name", SIMPLIFIED)
def test_a_rule_gives_the_simpler_program_and_the_same_numbers(name):
    for args in (True, 2, 3, 8), (False, 1, 7, -2):
        assert_pass("canonicalize", *map(function, SIMPLIFIED[name]), *args)


@pytest.mark.parametrize("name", KEPT)
def test_what_does_real_work_is_kept(name):
    module = tl.parse(function(KEPT[name]))
    assert tl.apply(module, "canonicalize") is module


def test_every_rule_is_tried_here():
    traces = [tl.trace(tl.parse(function(before)), "canonicalize") for before, _ in SIMPLIFIED.values()]
    fired = {rewrite.rule for trace in traces for rewrite in trace.steps[0].rewrites}
    assert {rule.name for rule in scf.rules} <= fired


def random_program(seed):
    """Nested loops and branches over a few values and small constants, so that many rules meet."""
    seeded, builder = random.Random(seed), tl.Builder()

    def fill(values, depth, count):
        values = [*values, *(builder.constant(seeded.randint(-1, 3), "i8") for _ in range(2))]
        for _ in range(4):
            a, b = seeded.choices(values, k=2)
            kind = seeded.choice(["addi", "subi", "muli", "xori", "andi", "maxsi", *["if", "for"] * 2 * (depth < 2)])
            if kind == "if":
                condition = builder.arith.cmpi(a, b, predicate=seeded.choice(["eq", "slt", "uge"]))
                then, otherwise = (region([], values, depth) for _ in range(2))
                values += builder.scf.if_(condition, thenRegion=then, elseRegion=otherwise)
            elif kind == "for":
                start, stop, step = (builder.constant(seeded.randint(1, 4), "i8") for _ in range(3))
                values += builder.scf.for_(start, stop, step, [a, b], region=region(["i8"] * 3, values, depth))
            else:
                values.append(builder.build(f"arith.{kind}", a, b))
        return seeded.choices(values[-8:], k=count)

    def region(types, values, depth):
        return builder.region(types, lambda *args: fill([*values[-3:], *args], depth + 1, 2), "scf.yield")

    builder.function("main", ["i8", "i8"], lambda *args: fill(args, 0, 3))
    return builder.module()


def test_random_programs_keep_their_results_and_settle_in_one_pass():
    for seed in range(25):
        module = random_program(seed)
        result = tl.apply(module, "canonicalize")
        assert tl.apply(result, "canonicalize") is result, seed
        for args in (0, 0), (3, -7):
            assert_same_results(module, result, *args)
