"""`rule.check()` finds wrong rules with no example given, passes right ones, and never passes vacuously."""

import numpy as np
import pytest

import tensorlab as tl


@tl.rule("arith.divsi(x, const(c))")
def divide_by_shifting(c):
    return f"arith.shrsi(x, {int(c).bit_length() - 1})" if np.ndim(c) == 0 and c in (2, 4, 8) else None


@tl.rule("stablehlo.transpose(stablehlo.transpose(x, permutation=p), permutation=q)")
def compose_backwards(x, p, q, op, builder):
    made = builder.stablehlo.transpose(x, permutation=[q[dim] for dim in p])
    return made if made.type is op.result.type else None


@pytest.mark.parametrize(
    "rule",
    [
        "arith.subi(x, y) -> arith.subi(y, x)",
        "arith.divsi(arith.muli(x, 2), 2) -> x",
        "arith.addi(x, x) -> arith.shli(x, 1)",  # Wrong only for i1.
        "arith.cmpi(x, x, predicate=p) -> True",
        "arith.extsi(arith.trunci(x)) -> x",
        "arith.addi(x, 0) | arith.muli(x, 0) -> x",
        "stablehlo.transpose(stablehlo.transpose(x)) -> x",
        "stablehlo.dot_general(x, y) -> stablehlo.dot_general(y, x)",
        "stablehlo.reduce(stablehlo.negate(x), init) -> stablehlo.negate(stablehlo.reduce(x, init))",
        "stablehlo.slice(stablehlo.reverse(x)) -> stablehlo.slice(x)",
        divide_by_shifting,
        compose_backwards,
    ],
)
def test_a_wrong_rule_is_refuted_by_a_small_program(rule):
    verdict = (tl.rule(rule) if isinstance(rule, str) else rule).check()
    assert verdict.status == "differ", verdict
    assert len(list(verdict.before.walk())) <= 6
    assert tl.check(verdict.before, verdict.after, inputs=verdict.inputs).status == "differ"


@pytest.mark.parametrize(
    "text",
    [
        "arith.addi(x, y) -> arith.addi(y, x)",  # It never settles, but it is right.
        "arith.addi(arith.muli(x, y), arith.muli(x, z)) -> arith.muli(x, arith.addi(y, z))",
        "stablehlo.transpose(stablehlo.negate(x)) -> stablehlo.negate(stablehlo.transpose(x))",
    ],
)
def test_a_right_rule_agrees_and_shows_a_program(text):
    verdict = tl.rule(text).check(programs=6)
    assert verdict and "on 6 generated programs" in verdict.reason
    assert not tl.structural_equal(verdict.before, verdict.after)


@pytest.mark.parametrize("text", ["arith.addf(x, 0.0) -> x", "arith.subf(x, x) -> 0.0"])
def test_only_strict_floats_refute_fast_math(text):
    assert tl.rule(text).check(programs=4)
    assert tl.rule(text).check(floats="strict").status == "differ"


def test_types_limit_the_elements_that_are_tried():
    assert tl.rule("arith.addi(x, x) -> arith.shli(x, 1)").check(types=["i8", "i32"], programs=6)


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        (tl.rule("arith.addi(x, y)")(lambda: None), "fired on no generated arith.addi"),
        (tl.rule("arith.addi(x, 0) | scf.if(x) -> x"), "no program that matches this scf.if"),
        (tl.rule("arith.divsi(x, 0) -> x"), "undefined"),
        (tl.rewrite.Fold(), "has no pattern"),
    ],
)
def test_a_rule_that_was_not_put_to_the_test_is_inconclusive(rule, reason):
    verdict = rule.check(programs=1, types="i32")
    assert verdict.status == "inconclusive" and reason in verdict.reason


def test_a_rule_that_makes_an_invalid_program_is_refuted():
    verdict = tl.rule("arith.addf(x, y) -> arith.addi(x, y)").check(programs=1)
    assert verdict.status == "differ" and "cannot be applied" in verdict.reason


def test_a_set_names_its_wrong_rule():
    rules = tl.rule("arith.ori(x, x) -> x") + tl.rule("arith.xori(x, x) -> x", name="careless")
    assert rules.check(programs=2).reason.startswith("for 'careless', ")


def test_the_seed_decides_the_programs():
    rule = tl.rule("arith.subi(x, const(c)) -> x")
    assert str(rule.check(seed=3).before) == str(rule.check(seed=3).before)
    assert len({str(rule.check(seed=seed).before) for seed in range(4)}) > 1


@pytest.mark.parametrize("options", [{"floats": "loose"}, {"seed": -1}, {"programs": 0}, {"types": "tensor<2xf32>"}])
def test_bad_options_are_refused(options):
    with pytest.raises(tl.Error, match=next(iter(options))):
        tl.rule("arith.addi(x, 0) -> x").check(**options)
