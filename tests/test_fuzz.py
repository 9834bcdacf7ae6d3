"""Damaged programs and rules are refused with a located error, or else work with all that takes a program."""

import os
import random
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.mutations import mutated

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
ROUNDS = int(os.environ.get("TENSORLAB_FUZZ", 1))


def assert_deliberate(error):
    """A crash is wrapped as a `tl.Error` too, and keeps the exception as its cause."""
    cause = error
    while isinstance(cause, tl.Error):
        cause = cause.__cause__
    if cause is not None:
        raise AssertionError(f"a crash, not a refusal: {error}") from cause


@contextmanager
def may_refuse(kind=tl.Error):
    try:
        yield
    except kind as error:
        assert_deliberate(error)


def survivors(read, text, count):
    """What can be read of this many damaged copies."""
    rng, ops, found = random.Random(text), list(tl.ops()), []
    for _ in range(count * ROUNDS):
        try:
            found.append(read(damaged := mutated(text, rng, ops)))
        except tl.Error as error:
            assert error.location, damaged
            assert_deliberate(error)
    assert len(found) < count * ROUNDS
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
        for each in [module, *survivors(tl.parse, text, 40)][: 3 * ROUNDS]:
            use(each)


def test_damaged_toy():
    for module in [tl.from_toy(TOY), *survivors(tl.from_toy, TOY, 100)]:
        use(module)
        with may_refuse(tl.RunError):
            tl.run(module, backend="reference")


@pytest.mark.parametrize("text", RULES)
def test_damaged_rules(text):
    module = tl.parse(INTEGERS)
    for rule in [tl.rule(text), *survivors(tl.rule, text, 60)]:
        with may_refuse():
            tl.run(tl.apply(module, rule), 3, backend="reference")


@pytest.mark.parametrize("hook", ["verify", "run", "rule"])
def test_a_crash_is_not_taken_for_a_refusal(hook):
    def crash(*args, **kwargs):
        raise KeyError("a bug")

    tl.Dialect("crashing").op("op", **({} if hook == "rule" else {hook: crash}))
    with pytest.raises(AssertionError, match=r"a crash.*KeyError"), may_refuse():
        module = tl.parse('func.func @main() { "crashing.op"() : () -> ()\n return }')
        tl.run(
            tl.apply(module, [tl.rule("crashing.op()")(lambda op: crash())] if hook == "rule" else []),
            backend="reference",
        )
