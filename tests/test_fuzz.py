"""Damaged programs, rules and pipelines are refused with a clear error, or else work with all that takes them."""

import ast
from pathlib import Path

import numpy as np
import pytest
from support.fuzzing import ROUNDS, may_refuse, survivors
from support.python_programs import define

import tensorlab as tl

SEEDS = Path(__file__).with_name("fuzz_seeds.mlir").read_text(encoding="utf-8").split("// -----\n")
TOY = """struct Pair { var a; var b; }
def scaled(Pair p, k) { return transpose(p.a) * k + p.b; }
def main() { Pair p = {[[1, 2], [3, 4]], [[5, 6], [7, 8]]}; var k<2, 2> = [1, 0, 0.5, 2]; print(scaled(p, k)); }"""
RULES = [
    "arith.addi(x, 0) | arith.muli(x, 1) -> x",
    'arith.cmpi(x, const(c), predicate="eq") -> arith.cmpi(x, x, predicate="ne")',
    "arith.addi(arith.addi(x, y), 1) -> arith.subi(x, y)",
    "arith.muli(x, *rest, results=t) | _(x, x, results=t) -> arith.addi(x, 0, overflowFlags=['nsw'], results=t)",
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
PIPELINES = [
    "builtin.module(func.func(cse, canonicalize{top-down=true}), inline)",
    "affine-loop-unroll{unroll-factor=2}, stablehlo-split-dots{at='product:2x4*4x2,pooling' parts=2}",
    "nn-quantize-weights{scheme=q4s block=2},stablehlo-conv-to-winograd{tile=4}",
]
CALLS = [
    "np.concatenate((a, a * 2), axis=1)",
    "np.moveaxis(np.atleast_3d(a[a > 0]), 0, -1)",
    "a.sum(0, keepdims=True) @ np.linspace(0, 1, 3)[:n]",
    "np.pad(a[0], (1, 2), constant_values=n)",
]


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


@pytest.mark.parametrize("text", PIPELINES)
def test_damaged_pipelines(text):
    module = tl.load(Path(__file__).with_name("samples") / "layers.mlir")
    for each in [tl.apply(module, text), *survivors(lambda text: tl.apply(module, text), text, 40, located=False)]:
        assert each["main"]["function_type"] is module["main"]["function_type"]


def test_damaged_names_of_layers():
    module = tl.parse(INTEGERS.replace(": i32\n", ': i32 loc("jit(f)/jvp(h.1)/attn/op")\n'))
    for layer in survivors(module.extract, "jit(f)/h.1/attn", 100, located=False):
        assert "arith.cmpi" in str(layer)


def with_other_arguments(expression, rng, ops):
    """Damage to Python's tokens seldom leaves Python, so one call gains or changes an argument."""
    tree = ast.parse(expression)
    call = rng.choice([node for node in ast.walk(tree) if isinstance(node, ast.Call)])
    at, odd = rng.randint(0, len(call.args)), "a n 0 -1 7 0.5 None True () (0,1) [1] 'x' a>0 a[:n] 1j ..."
    call.args[at : at + 1] = [ast.parse(rng.choice(odd.split()), mode="eval").body]
    return ast.unparse(tree)


@pytest.mark.slow
@pytest.mark.parametrize("text", CALLS)
def test_damaged_calls_of_numpy(text):
    def read(expression):
        return tl.from_python(define(f"def f(a, n): return {expression}"), np.ones((2, 3)), 3)

    def judge(error):
        """What NumPy or JAX says of the arguments is kept as the cause."""
        assert "np." in error.message or not error.__cause__

    for module in [read(text), *survivors(read, text, 25, with_other_arguments, judge=judge)][: 3 * ROUNDS]:
        assert tl.structural_equal(tl.parse(str(module)), module)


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
