import pytest
from support import op_names

import tensorlab as tl
from tensorlab.rewrite import steps_of

PROGRAM = """
func.func @main(%x: f32) -> f32 {
  %a = math.sin %x : f32
  %b = math.sin %x : f32
  %c = arith.addf %a, %b : f32
  return %c : f32
}"""


def names(pipeline, namespace=None):
    return [step.name for step in steps_of(pipeline, namespace)]


@pytest.mark.parametrize(
    "pipeline",
    [
        "cse,canonicalize",
        " cse , canonicalize ",
        "--cse --canonicalize",
        "builtin.module(func.func(cse), canonicalize{})",
        ["cse", ["canonicalize"]],
    ],
)
def test_a_pipeline_has_several_spellings(pipeline):
    assert names(pipeline) == ["cse", "canonicalize"]


def test_an_empty_pipeline_changes_nothing():
    module = tl.parse(PROGRAM)
    assert tl.apply(module, "") is tl.apply(module, []) is tl.trace(module, []).module is module


def test_names_rules_and_functions_are_each_a_step():
    def nothing(module):
        return module

    trace = tl.trace(tl.parse(PROGRAM), ["cse", tl.rule("math.sin(x) -> math.cos(x)", name="cosine"), nothing])
    assert [step.name for step in trace.steps] == ["cse", "cosine", "nothing"]
    assert op_names(trace.module) == ["math.cos", "arith.addf"]


def test_variables_can_be_named_but_only_steps_hide_a_pass():
    namespace = {"mine": tl.rule("math.sin(x) -> x"), "both": "mine,inline", "cse": 3, "again": "again"}
    assert names("both,cse", namespace) == ["mine", "inline", "cse"]
    assert steps_of("inline", {"inline": lambda module: module})[0] is not tl.passes()["inline"]
    with pytest.raises(tl.Error, match="unknown pass 'again'"):
        steps_of("again", namespace)


def test_metadata_survives_a_pass_that_makes_a_new_module():
    module = tl.Module(tl.parse(PROGRAM).op, {"key": 1})
    assert tl.apply(module, [lambda m: tl.parse(str(m)), "cse"]).metadata == {"key": 1}


def test_a_pass_that_makes_an_invalid_program_is_named():
    @tl.rule("arith.addf(x, y)")
    def to_integer(x, y, builder):
        return builder.arith.addi(x, y, results=x.type)

    with pytest.raises(tl.VerifyError, match=r"line 5: 'to_integer' made an invalid program: 'arith\.addi'"):
        tl.apply(tl.parse(PROGRAM), [to_integer])


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ("cse,cannonicalise", "Did you mean 'canonicalize'"),
        ("builtin.module(cse", r"lacks a '\)'"),
        ("cse;inline", "cannot read the pipeline"),
        ("cse{fast=1}", "has no option 'fast'"),
        ("math.sin(x) -> x", "write tl.rule"),
        (None, "not of NoneType"),
        ([lambda module: None], "returns the new one"),
        ([lambda module: 1 / 0], "raised ZeroDivisionError"),
    ],
)
def test_a_wrong_pipeline_is_explained(pipeline, message):
    with pytest.raises(tl.Error, match=message):
        tl.apply(tl.parse(PROGRAM), pipeline)


def test_text_is_not_a_module():
    with pytest.raises(tl.Error, match="Parse it first"):
        tl.apply(PROGRAM, "cse")


def test_every_pass_is_documented():
    assert {"canonicalize", "cse", "inline", "symbol-dce", "loop-invariant-code-motion"} <= set(tl.passes())
    assert all(each.doc.endswith(".") for each in tl.passes().values())
