"""A long chain of integer ops is proved by merging its inner terms, and a wrong chain is never proved."""

import random

import pytest

import tensorlab as tl

NAMES = ["addi", "subi", "muli", "xori", "andi", "ori", "maxsi", "minui"]
RIGHT = [
    "arith.xori(x, y) -> arith.andi(arith.ori(x, y), arith.xori(arith.andi(x, y), -1))",
    "arith.ori(x, y) -> arith.xori(arith.xori(x, y), arith.andi(x, y))",
]


def chain(seed, length, type, last="arith.addi %v{0}, %v{1}"):
    choose = random.Random(seed).choice
    lines = [f"%v{n} = arith.{choose(NAMES)} %v{n - 1}, %v{choose(range(n - 1))} : {type}" for n in range(2, length)]
    lines.append(f"%last = {last.format(length - 1, length - 2)} : {type}")
    return f"func.func @main(%v0: {type}, %v1: {type}) -> {type} {{ {' '.join(lines)} return %last : {type} }}"


@pytest.mark.parametrize("text", RIGHT)
def test_a_chain_that_is_rewritten_throughout_needs_one_proof(text):
    before = tl.parse(chain(1, 120, "i32"))
    rule, seen = tl.rule(text, where=lambda op: op in seen), set(before.walk())
    trace = tl.trace(before, [rule])
    assert len(trace.steps[0].rewrites) > 5 and tl.prove(before, trace.module).status == "proved"


def test_terms_that_differ_on_one_input_in_billions_are_not_merged():
    text = chain(1, 20, "i32", last="arith.xori %v0, %v{0}")
    rare = """%rare = arith.constant 123456789 : i32  %is = arith.cmpi eq, %v0, %rare : i32
      %other = arith.select %is, %v1, %v0 : i32  %last = arith.xori %other,"""
    verdict = tl.prove(tl.parse(text), tl.parse(text.replace("%last = arith.xori %v0,", rare)))
    assert verdict.status == "differ" and verdict.inputs[0] == 123456789
