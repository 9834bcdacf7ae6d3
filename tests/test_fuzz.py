"""Damaged programs and rules are refused with a located error, or else work with all that takes a program."""

import random
from contextlib import suppress
from pathlib import Path

import pytest
from mutations import mutated

import tensorlab as tl

SEEDS = Path(__file__).with_name("fuzz_seeds.mlir").read_text(encoding="utf-8").split("// -----\n")
TOY = """struct Pair { var a; var b; }
def scaled(Pair p, k) { return transpose(p.a) * k + p.b; }
def main() { Pair p = {[[1, 2], [3, 4]], [[5, 6], [7, 8]]}; var k<2, 2> = [1, 0, 0.5, 2]; print(scaled(p, k)); }"""
RULES = [
    "arith.addi(x, 0) | arith.muli(x, 1) -> x",
    'arith.cmpi(x, const(c), predicate="eq") -> arith.cmpi(x, x, predicate="ne")',
    "arith.addi(arith.addi(x, y), 1) -> arith.subi(x, y)",
]
INTEGERS = """func.func @main(%x: i32) -> i1 {
  %one = arith.constant 1 : i32
  %y = arith.muli %x, %one : i32
  %z = arith.addi %y, %x : i32
  %w = arith.addi %z, %one : i32
  %same = arith.cmpi eq, %w, %one : i32
  return %same : i1
}"""
PASSES = "canonicalize", "cse", "inline", "convert-scf-to-cf", "convert-to-ssa", "forward-stores", "raise-to-affine"


def survivors(read, text, count):
    """What can be read of this many damaged copies."""
    rng, ops, found = random.Random(text), list(tl.ops()), []
    for _ in range(count):
        try:
            found.append(read(damaged := mutated(text, rng, ops)))
        except tl.Error as error:
            assert error.location, damaged
    assert len(found) < count
    return found


def use(module):
    assert tl.structural_equal(tl.parse(module.text(generic=True)), module)
    assert str(tl.parse(str(module))) == str(module)
    for name in PASSES:
        tl.apply(module, name)


@pytest.mark.parametrize("number", range(len(SEEDS)))
def test_damaged_ir(number):
    module = tl.parse(SEEDS[number])
    for text in str(module), module.text(generic=True):
        for each in [module, *survivors(tl.parse, text, 40)][:3]:
            use(each)


def test_damaged_toy():
    for module in [tl.from_toy(TOY), *survivors(tl.from_toy, TOY, 100)]:
        use(module)
        with suppress(tl.RunError):
            tl.run(module, backend="reference")


@pytest.mark.parametrize("text", RULES)
def test_damaged_rules(text):
    module = tl.parse(INTEGERS)
    for rule in [tl.rule(text), *survivors(tl.rule, text, 60)]:
        with suppress(tl.Error):
            tl.run(tl.apply(module, rule), 3, backend="reference")
