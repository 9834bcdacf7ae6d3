"""A rule that does not fire says where it came nearest, and why it failed there."""

import pytest

import tensorlab as tl
from tensorlab.rewrite import Pass
from tensorlab.view.reports.misses import misses_html, misses_text

SCALARS = """
func.func private @square(%v: i8) -> i8 {
  %s = arith.muli %v, %v : i8
  return %s : i8
}
func.func @main(%x: i8, %y: i8) -> (i8, i8, i1, i32, i8, i8) {
  %five = arith.constant 5 : i8
  %far = arith.addi %x, %y : i8
  %near = arith.addi %five, %far : i8
  %difference = arith.subi %near, %y : i8
  %called = call @square(%x) : (i8) -> i8
  %quotient = arith.divsi %called, %y : i8
  %less = arith.cmpi slt, %x, %y : i8
  %wide = arith.extsi %x : i8 to i32
  %low, %high = arith.mului_extended %x, %y : i8
  %shifted = arith.shli %high, %x : i8
  %sum = scf.for %i = %x to %y step %five iter_args(%a = %x) -> i8 : i8 {
    %next = arith.remsi %a, %y : i8
    scf.yield %next : i8
  }
  return %difference, %quotient, %less, %wide, %shifted, %sum : i8, i8, i1, i32, i8, i8
}"""

TENSORS = """
func.func @main(%x: tensor<2x2x2xf32>, %v: tensor<2xf32>) -> (tensor<2x2x2xf32>, tensor<2x2x2xf32>) {
  %a = stablehlo.transpose %x, dims = [1, 0, 2] : (tensor<2x2x2xf32>) -> tensor<2x2x2xf32>
  %b = stablehlo.transpose %a, dims = [0, 2, 1] : (tensor<2x2x2xf32>) -> tensor<2x2x2xf32>
  %r = stablehlo.reverse %v, dims = [0] : tensor<2xf32>
  %s = stablehlo.broadcast_in_dim %r, dims = [0] : (tensor<2xf32>) -> tensor<2x2x2xf32>
  %c = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %d = stablehlo.broadcast_in_dim %c, dims = [0] : (tensor<2xf32>) -> tensor<2x2x2xf32>
  %q = stablehlo.divide %s, %d : tensor<2x2x2xf32>
  return %b, %q : tensor<2x2x2xf32>, tensor<2x2x2xf32>
}"""


def step_of(rule, text=SCALARS):
    return tl.trace(tl.parse(text), [tl.rule(rule) if isinstance(rule, str) else rule]).steps[0]


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("arith.subi(arith.muli(a, b), c) -> a", "the first operand of arith.subi is arith.addi, not arith.muli."),
        ("arith.addi(a, 0) -> a", "the first operand of arith.addi is 5, not 0."),
        ("arith.subi(arith.addi(a, 4), b) -> a", "the first operand of arith.addi is 5, not 4."),
        ("arith.subi(a, const(c)) -> a", "second operand of arith.subi is an argument of @main, not a constant."),
        ("arith.subi(a, a) -> 0", "second operand of arith.subi is not the value that 'a' already stands for."),
        ("arith.cmpi(a, b, predicate='eq') -> True", "arith.cmpi has predicate='slt', not 'eq'."),
        (
            "arith.divsi(arith.muli(a, b), c) -> a",
            "call of @square, not arith.muli. Patterns stop at calls: run inline",
        ),
        ("arith.muli(a, 2) -> a", "argument of @square, whose callers a pattern cannot see (run inline first)"),
        ("arith.remsi(0, a) -> 0", "is a block argument of scf.for, not 0."),
        ("arith.shli(arith.mului_extended(a, b), c) -> a", "one of the 2 results"),
        ("scf.for(a, b, c) -> a", "scf.for has 4 operands, not 3."),
        ("arith.extsi(a) -> a", "the pattern matches, but the replacement would have type i8, not i32."),
        ("arith.subi(a, b) -> 1000", "needs the constant 1000, which i8 cannot hold."),
        (tl.rule("arith.subi(a, b)")(lambda: None), "the rule's function returned None."),
        (tl.rule("arith.subi(a, b)")(lambda: "0.5"), "needs the constant 0.5, which i8 cannot hold."),
        (tl.rule("arith.subi(a, b)")(lambda op: op), "the replacement is the op itself."),
        ("stablehlo.add(a, 0) -> a", "the program has no stablehlo.add. Similar ops that it has: arith.addi."),
    ],
)
def test_the_nearest_miss_says_what_failed(rule, reason):
    assert reason in step_of(rule).misses[0].reason


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("divide(stablehlo.reverse(a), b) -> b", "is stablehlo.reverse behind a broadcast"),
        ("divide(a, const(c)) -> a", "const() does not see through a broadcast"),
        ("divide(a, 1) -> a", "is a broadcast of a constant of several values, not 1."),
        ("transpose(stablehlo.transpose(a)) -> stablehlo.transpose(a)", "ops differ in 'permutation'"),
        ("transpose(stablehlo.transpose(a, permutation=p), permutation=p) -> a", "'p' already stands for [0, 2, 1]"),
    ],
)
def test_misses_on_tensors(rule, reason):
    assert reason in step_of(f"stablehlo.{rule}", TENSORS).misses[0].reason


def test_misses_are_located_and_the_nearest_is_first():
    misses = step_of("arith.addi(a, 0) -> a").misses
    assert [(miss.op.result.name, miss.location.line) for miss in misses] == [("near", 9), ("far", 8)]


def test_each_rule_of_a_set_is_explained():
    step = step_of(tl.rule("arith.xori(a, 0) -> a", name="xor") + tl.rule("arith.subi(a, a) -> 0", name="sub"))
    assert [(miss.rule, miss.op and miss.op.name) for miss in step.misses] == [("sub", "arith.subi"), ("xor", None)]


def test_steps_that_fired_and_other_passes_have_no_misses():
    for step in step_of("arith.addi(a, 5) -> a"), tl.trace(tl.parse(SCALARS), "cse").steps[0]:
        assert (step.misses, misses_text(step), misses_html(step)) == ((), "", "")


def test_the_view_shows_the_op_its_place_and_the_reason():
    step = step_of("stablehlo.divide(a, 1) -> a", TENSORS)
    text, html = misses_text(step), misses_html(step)
    assert "%q = stablehlo.divide %s, %d : tensor<2x2x2xf32>" in text
    assert "tensor&lt;2x2x2xf32&gt;" in html
    for shown in text, html:
        assert str(step.misses[0].location).strip("<").partition(">")[0] in shown
        assert "The second operand of stablehlo.divide" in shown


def test_a_pass_reports_what_it_left_alone_even_if_it_rewrote_something_else():
    def run(module, log):
        square, main = module.ops
        log.record("tidy", [main], [main])
        log.skip(square, "the loop <here> cannot be read.")
        log.skip(square, "a later round gives up too.")
        return module

    trace = tl.trace(tl.parse(SCALARS), [Pass("tidy", "", run)])
    (miss,) = trace.steps[0].misses
    assert (miss.rule, miss.op.symbol, miss.reason) == ("tidy", "square", "the loop <here> cannot be read.")
    shown = trace._repr_mimebundle_()
    assert "'tidy' left 1 op alone:\n  func.func private @square" in shown["text/plain"]
    assert "The loop &lt;here&gt; cannot be read." in shown["text/html"]


def test_a_pass_that_finds_nothing_of_its_dialect_says_so():
    module = tl.record(lambda x: x.exp(), "tensor<4xf32>")
    wrong, idle, plain = tl.trace(module, "stablehlo-simplify,nn-recognize,cse").steps
    assert misses_text(wrong).splitlines() == [
        "'stablehlo-simplify' found nothing to work on.",
        "  The program has no stablehlo ops, only nn. Run convert-nn-to-stablehlo first.",
    ]
    assert idle.misses == plain.misses == ()
