import re
from html import unescape

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.view.text import arrays

PROGRAM = """func.func @main(%x: i32, %y: i32) -> i32 {
  %a = arith.muli %x, %x : i32
  %b = arith.muli %x, %x : i32
  %zero = arith.subi %a, %a : i32
  %gap = arith.subi %b, %y : i32
  %sum = arith.addi %gap, %zero : i32
  return %sum : i32
}"""


@tl.rule("arith.subi(x, y)")
def swap(x, y, op):
    return "arith.addi(x, y)" if x is not y else "arith.xori(x, y)"


def function(body, arguments="%x: i32", result="i32"):
    return tl.parse(f"func.func @main({arguments}) -> {result} {{\n{body}\nreturn %r : {result}\n}}")


def plain(subject):
    return subject._repr_mimebundle_()["text/plain"]


def html(subject):
    return subject._repr_mimebundle_()["text/html"]


def visible(subject):
    return unescape(re.sub("<[^>]*>", "", html(subject)))


def marked(subject):
    return re.findall(r"font-weight:700;border[^>]*>([^<]*)<", html(subject))


@pytest.fixture(scope="module")
def blamed():
    return tl.trace(tl.parse(PROGRAM), ["cse", swap, "symbol-dce"], check=True)


def test_a_difference_shows_its_inputs_its_results_and_where_the_programs_part():
    module = tl.parse(PROGRAM)
    verdict = tl.check(module, tl.apply(module, swap), inputs=(0, 1))
    lines = plain(verdict).splitlines()
    assert lines[:2] == ["Differ: result 0 is 1, not -1.", "Programs:"] and "%zero = arith.xori" in visible(verdict)
    assert lines[lines.index("Counterexample:") :] == [
        "Counterexample:",
        "  %x: int32 = 0",
        "  %y: int32 = 1",
        "Result 0:",
        "  first:  -1",
        "  second: 1",
        "First mismatch:",
        "  first:  %gap = arith.subi %b, %y : i32",
        "  second: %gap = arith.addi %b, %y : i32",
        "  value is 1, not -1.",
        "  from line 5: %gap = arith.subi %b, %y : i32",
    ]
    assert visible(verdict).startswith("✗Differ") and marked(verdict) == ["-1", "1"]


def test_the_wrong_element_of_a_large_array_is_marked_in_a_small_view():
    type = "tensor<3x40x50xf32>"
    setup = "%i = arith.constant 2 : index\n%j = arith.constant 31 : index\n%c = arith.constant {} : f32"
    a, b = (
        function(f"{setup.format(value)}\n%r = tensor.insert %c into %x[%i, %j, %j] : {type}", f"%x: {type}", type)
        for value in ("1.0", "1.5")
    )
    verdict = tl.check(a, b)
    assert plain(verdict).startswith("Differ: result 0[2, 31, 31] is 1.5, not 1.")
    assert marked(verdict)[:2] == ["1", "1.5"] and len(html(verdict)) < 30_000


def test_of_hundreds_of_inputs_those_that_matter_are_shown():
    arguments = ", ".join(f"%p{n}: tensor<16xi32>" for n in range(200))
    a, b = (
        function(f"%r = arith.{name} %p150, %p151 : tensor<16xi32>", arguments, "tensor<16xi32>")
        for name in ("addi", "subi")
    )
    inputs = [np.zeros(16, np.int32) for _ in range(200)]
    inputs[151][5] = 1
    text = plain(tl.check(a, b, inputs=tuple(inputs)))
    assert "%p151: int32[16] = all 0 but [5] = 1" in text and "192 more inputs" in text and len(text) < 1000


def test_values_are_shown_where_the_programs_part_before_their_results():
    module = function("%c = arith.constant 3 : i32\n%gap = arith.subi %x, %c : i32\n%r = arith.muli %gap, %c : i32")
    assert marked(tl.check(module, tl.apply(module, swap), inputs=(0,))) == ["-9", "9", "-3", "3"]


def test_a_fault_of_the_second_program_is_shown_at_its_op():
    verdict = tl.check(function("%r = arith.constant 1 : i32"), function("%r = arith.divui %x, %x : i32"))
    assert "only the second program fails" in plain(verdict)
    assert "Where the second program fails:\n  %r = arith.divui %x, %x : i32" in plain(verdict)


def test_results_of_two_shapes_are_described_by_their_types():
    a, b = (function(f"%r = arith.constant dense<1> : tensor<{n}xi8>", "", f"tensor<{n}xi8>") for n in (2, 3))
    verdict = tl.check(a, b)
    assert "result 0 is int8[3], not int8[2]." in plain(verdict) and "take no inputs" in visible(verdict)


def test_agreement_is_evidence_and_states_its_error_and_its_tolerance():
    a = function("%t = arith.mulf %x, %y : f32\n%r = arith.mulf %t, %y : f32", "%x: f32, %y: f32", "f32")
    b = function("%t = arith.mulf %y, %y : f32\n%r = arith.mulf %t, %x : f32", "%x: f32, %y: f32", "f32")
    verdict = tl.check(a, b)
    assert 0 < verdict.error < verdict.tolerance
    for text in visible(verdict), plain(verdict):
        assert f"error is {verdict.error:.1e}, and the tolerance {verdict.tolerance:.1e}" in text
    assert f"{verdict.trials:,} trials agreed. That is evidence, not proof." in plain(verdict)
    assert "strict" in plain(verdict) and "strict" not in plain(tl.check(a, a, floats="strict"))
    for why, count in verdict.discarded.items():
        assert re.search(rf"{count} trials? discarded: {why}", visible(verdict))


def test_an_inconclusive_verdict_says_why_and_what_to_try():
    module = function("%zero = arith.constant 0 : i32\n%r = arith.divui %x, %zero : i32")
    verdict = tl.check(module, module)
    assert visible(verdict).startswith("?Inconclusive")
    assert all(words in plain(verdict) for words in ("the first is undefined", "arith.divui", "inputs="))


def test_a_program_s_strings_stay_text():
    a = function("%r = arith.constant 1 : i32")
    b = function('%no = arith.constant false\ncf.assert %no, "<b>$x$</b>"\n%r = arith.constant 1 : i32')
    for verdict in tl.check(a, b), tl.check(b, a):
        assert "<b>$x$</b>" in visible(verdict) and "<b>" not in html(verdict)


def test_a_blame_names_the_rewrite_and_gives_a_reproducer(blamed):
    text = plain(blamed.blame)
    assert text.startswith("Blame: swap\nThe program goes wrong in step 2 of 3, at rewrite 2 of 2.")
    assert re.search(r"^- +%\w+ = arith.subi.*\n\+ +%\w+ = arith.addi", text, re.MULTILINE)
    cell = blamed.blame.cell
    assert str(blamed.blame.reproducer) in cell
    assert cell in text and cell in visible(blamed.blame) and "\n\nDiffer: result 0" in text


def test_a_step_that_records_no_rewrites_is_blamed_as_a_whole():
    trace = tl.trace(tl.parse(PROGRAM), lambda module: tl.apply(module, swap), check={"floats": "strict"})
    assert "goes wrong in step 1 of 1." in plain(trace) and "check={'floats': 'strict'}).blame" in plain(trace)
    assert trace.widget().position == (0, None)


def test_a_checked_trace_leads_with_what_was_found(blamed):
    assert plain(blamed).startswith(plain(blamed.blame)) and visible(blamed).startswith("✗Blame")
    assert [line.split(":")[0] for line in plain(blamed).splitlines() if "guilty" in line] == ["swap"]
    assert "✗ swap" in visible(blamed)
    sound = tl.trace(tl.parse(PROGRAM), "cse", check=True)
    assert plain(sound).startswith("Agree") and visible(sound).startswith("✓Agree")


def test_a_rule_that_matched_nothing_is_not_folded_away():
    unused = tl.rule("arith.muli(x, 7) -> x", name="unused")
    trace = tl.trace(tl.parse(PROGRAM), ["symbol-dce", unused, "inline"])
    assert "'unused' did not fire" in plain(trace) and "'unused' did not fire" in visible(trace)
    assert "passes changed nothing" not in visible(trace)


def test_the_stepper_opens_at_the_guilty_rewrite(blamed):
    assert blamed.widget().position == blamed.blame.widget().position == (1, 1)
    assert blamed.verdict.widget().module is blamed.module


def test_verdicts_and_blames_draw_the_change(blamed):
    for subject in blamed.verdict, blamed.blame:
        assert "subi" in subject.graph().source and "addi" in subject.graph().source
        assert not re.search(r"<(style|script|svg)|var\(| data-", html(subject))
    assert "muli" in tl.check(blamed.before, blamed.before).graph().source


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.float32(-0.0), "-0"),
        (np.array([[True], [False]]), "[[True], [False]]"),
        (np.array([2**62 + 1]), f"[{2**62 + 1}]"),
        (np.complex64(1 - 2j), "1-2j"),
        (np.full((9, 9), np.nan), "all nan"),
        (np.array([-0.0, *[0.0] * 20]), "all 0 but [0] = -0"),
        (np.arange(100), "[0, 1, 2, 3, 4, 5, …]"),
        (np.zeros((1000, 0)), "[]"),
        ((2, 3), "[2, 3]"),
        (None, "missing"),
    ],
)
def test_any_array_fits_on_a_line(value, text):
    assert arrays.one_line(value) == text


def test_numbers_get_the_digits_that_tell_them_apart():
    assert arrays.digits_to_tell(np.float32([1]), np.float32([1.000001]), (0,)) == 7


@pytest.mark.parametrize(("second", "index"), [([np.nan, 3, 9], 2), ([np.nan, np.nan, 9], 1), ([np.nan, -0.0, 1], 1)])
def test_the_farthest_element_counts_nans_and_signs(second, index):
    assert arrays.farthest(np.array([np.nan, 0, 1]), np.array(second)) == (index,)
