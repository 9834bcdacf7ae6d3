"""`rule.prove()` covers every type, attribute and constant that it claims to."""

import numpy as np
import pytest

import tensorlab as tl


@pytest.mark.parametrize(
    ("text", "types", "status"),
    [
        ("arith.addi(arith.andi(a, b), arith.ori(a, b)) -> arith.addi(a, b)", ["i1", "i4", "i64"], "proved"),
        ("arith.addi(arith.muli(arith.divsi(a, b), b), arith.remsi(a, b)) -> a", ["i32"], "proved"),
        ("arith.divsi(arith.muli(a, 2), 2) -> a", ["i32"], "differ"),
        ("arith.divui(arith.muli(a, b, overflowFlags='nuw'), b) -> a", ["i32"], "proved"),
        ("arith.divui(arith.muli(a, b, overflowFlags='nsw'), b) -> a", ["i8"], "differ"),
        (
            "arith.muli(arith.xori(a, -1), arith.shli(b, 1)) -> arith.muli(arith.subi(-2, arith.addi(a, a)), b)",
            ["i64"],
            "proved",
        ),
        ("arith.shrui(x, 7) -> arith.andi(arith.shrsi(x, 7), 1)", ["i8"], "proved"),
        ("arith.shrui(x, 7) -> arith.andi(arith.shrsi(x, 7), 1)", ["i8", "i16"], "differ"),
        ("arith.cmpi(arith.addi(x, z), arith.addi(y, z), predicate='eq') -> arith.cmpi(x, y)", ["i8"], "proved"),
        ("arith.cmpi(arith.addi(x, z), arith.addi(y, z)) -> arith.cmpi(x, y)", ["i8"], "differ"),
        ("arith.trunci(arith.extsi(x)) -> x", ["i8", "i32"], "proved"),
        ("arith.extsi(arith.trunci(x)) -> x", ["i8", "i32"], "differ"),
        ("arith.subi(x, const(c)) -> arith.addi(x, arith.subi(0, c))", ["i64"], "proved"),
        ("arith.select(c, x, False) -> arith.andi(c, x)", ["i1"], "differ"),
        ("arith.shrui(x, y) -> arith.divui(x, arith.shli(1, y))", ["i8"], "differ"),
        ("arith.divf(x, 2.0) -> arith.mulf(x, 0.5)", ["f16"], "proved"),
        ("arith.subf(x, x) -> 0.0", ["f16"], "differ"),
        ("stablehlo.divide(x, x) -> 1", ["i32"], "differ"),
        ("stablehlo.subtract(stablehlo.add(x, y), y) -> x", ["ui8"], "proved"),
        ("arith.addf(x, 0.0) -> x", ["i32"], "inconclusive"),
    ],
)
def test_a_rule_is_proved_or_refuted(text, types, status):
    assert tl.rule(text).prove(types=types, floats="strict").status == status


def test_a_proof_names_its_types():
    verdict = tl.rule("arith.xori(x, x) -> 0").prove()
    assert verdict.reason == "the rule holds on i32, i8, i1, i16, i64, index, for all values, in any shape."


def test_a_guard_on_constants_is_a_precondition():
    text = "arith.remui(x, const(c)) -> arith.andi(x, arith.subi(c, 1))"
    assert tl.rule(text, where=lambda c: c > 0 and np.all(c & (c - 1) == 0)).prove(types="i8")
    verdict = tl.rule(text, where=lambda c: c in (4, 77)).prove(types="i8")
    assert verdict.status == "differ" and verdict.named_inputs["%c"] == 77


def shifting(where):
    @tl.rule("arith.muli(x, const(c))", where=where)
    def shift(c):
        return f"arith.shli(x, {int(c).bit_length() - 1})"

    return shift


def test_a_function_gets_every_constant_that_the_guard_admits():
    assert shifting(lambda c: c > 0 and c & (c - 1) == 0).prove(types="i16")
    assert shifting(lambda c: c in (2, 12345)).prove(types="i16").status == "differ"


def test_samples_of_constants_prove_nothing():
    verdict = shifting(lambda c: c in {2, 12345}).prove(types="i16")
    assert verdict.status == "inconclusive" and "only some were tried" in verdict.reason


def test_a_function_that_can_see_flags_is_tried_with_them():
    @tl.rule("arith.subi(x, y)")
    def keep_flags(x, y, op, builder):
        negated = builder.arith.subi(builder.constant(0, y.type), y)
        return builder.arith.addi(x, negated, overflowFlags=op["overflowFlags"])

    verdict = keep_flags.prove(types="i8")
    assert verdict.status == "differ" and "overflow<" in str(verdict.before)


def test_a_set_names_the_rule_that_is_wrong():
    rules = tl.rule("arith.addi(x, 0) -> x") + tl.rule("arith.muli(x, x) -> x", name="square")
    assert rules.prove(types="i8").reason.startswith("for 'square', ")


def test_types_are_those_of_numbers():
    with pytest.raises(tl.Error, match="single numbers"):
        tl.rule("arith.addi(x, 0) -> x").prove(types=["tensor<2xi8>"])


def test_a_rule_that_builds_an_invalid_op_is_wrong():
    verdict = tl.rule("arith.select(c, x, x) -> arith.andi(x, x)").prove(types=["i8", "f32"])
    assert verdict.status == "differ" and "cannot be applied" in verdict.reason


@pytest.mark.parametrize(
    "guard",
    [
        lambda c: np.any(c == 0),
        lambda c: np.prod(c) == 0,
        lambda c: str(c) in ("0", "55"),
        lambda c: np.isscalar(c) or np.all(c == 0),
        lambda x, c: np.all(c == 0) or isinstance(x.type, tl.ir.TensorType),
    ],
)
def test_a_guard_that_is_right_only_for_single_unknowns_is_refuted(guard):
    assert tl.rule("arith.addi(x, const(c)) -> x", where=guard).prove(types="i8").status == "differ"


def test_a_proof_does_not_speak_for_shapes_that_python_can_tell_apart():
    text = "arith.addi(x, const(c)) -> x"
    assert "elements of a constant are equal" in tl.rule(text, where=lambda c: c == 0).prove(types="i8").reason
    assert "only of single numbers" in tl.rule(text, where=lambda x, c: c == 0).prove(types="i8").reason
    swap = "stablehlo.transpose(stablehlo.negate(x)) -> stablehlo.negate(stablehlo.transpose(x))"
    assert "whose shapes and attributes are samples" in tl.rule(swap, where=lambda x: True).prove(types="f32").reason


@pytest.mark.parametrize(
    "text",
    [
        "math.powf(x, y) -> math.exp(arith.mulf(y, math.log(x)))",
        "math.exp(arith.divf(-1.0, math.absf(x))) -> math.exp(arith.divf(arith.negf(math.absf(x)), arith.mulf(x, x)))",
        "arith.divf(1.0, arith.addf(arith.divf(1.0, x), arith.divf(1.0, y)))"
        " -> arith.divf(arith.mulf(x, y), arith.addf(x, y))",
    ],
)
def test_a_replacement_that_is_nan_at_the_edge_of_a_domain_is_refuted(text):
    verdict = tl.rule(text).prove(types="f32")
    assert verdict.status == "differ"
    first, second = (tl.run(m, *verdict.inputs, backend="reference") for m in (verdict.before, verdict.after))
    assert np.isfinite(first) and np.isnan(second)
