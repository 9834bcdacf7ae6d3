"""A dialect names a pipeline, and the name works wherever a built-in pass's does."""

import pytest
from support import op_names

import tensorlab as tl
from tensorlab.notebook.completion import complete
from tensorlab.notebook.cursor import Cursor

PROGRAM = """
func.func @main(%x: f32) -> f32 {
  %a = math.sin %x : f32
  %b = math.sin %x : f32
  %c = arith.addf %a, %b : f32
  return %c : f32
}"""
COSINE = tl.rule("math.sin(x) -> math.cos(x)")


class Cosine(tl.Mutator):
    """Shifts each wave."""

    def mutate_math_sin(self, op):
        return self.builder.math.cos(op.operands[0])


@pytest.fixture
def waves():
    yield tl.Dialect("waves")
    tl.Dialect("waves")  # Other tests go through all passes.


@pytest.mark.parametrize("pipeline", [COSINE, [COSINE], COSINE + COSINE, Cosine, Cosine(), lambda m: Cosine()(m)])
def test_an_only_step_takes_the_name(waves, pipeline):
    waves.passes["shift"] = pipeline
    trace = tl.trace(tl.parse(PROGRAM), "cse,shift")
    assert [step.name for step in trace.steps] == ["cse", "shift"]
    assert op_names(trace.module) == ["math.cos", "arith.addf"]


def test_a_pass_may_name_others_and_a_trace_shows_each(waves):
    waves.passes["all"] = ["cse,shift", "canonicalize"]
    waves.passes["shift"] = Cosine
    for pipeline in "all", tl.passes()["all"]:
        assert [step.name for step in tl.trace(tl.parse(PROGRAM), pipeline).steps] == ["cse", "shift", "canonicalize"]
    assert [tl.passes()[name].doc for name in ("shift", "all")] == [
        "Shifts each wave.",
        "A pass of the dialect 'waves'.",
    ]


def test_it_is_offered_in_cells_and_in_the_playground(waves):
    waves.passes["shift-waves"] = COSINE
    line = "%tensorir m -p shift-"
    assert list(complete(Cursor("options", line, ""), {}).kinds) == ["shift-waves"]
    playground = tl.playground(PROGRAM, "shift-waves")
    assert "math.cos" in op_names(playground.module) and "shift-waves" in dict(playground.answer_offers())


def test_the_latest_definition_counts(waves):
    waves.passes["shift"], waves.passes["old"] = "cse", "cse"
    waves.passes["shift"] = COSINE
    assert "math.cos" in op_names(tl.apply(tl.parse(PROGRAM), "shift"))
    tl.Dialect("waves").passes = {"shift": "cse"}
    assert "old" not in tl.passes() and "math.sin" in op_names(tl.apply(tl.parse(PROGRAM), "shift"))


@pytest.mark.parametrize(("name", "message"), [("cse", "own passes"), ("my pass", "is a word"), (3, "is a word")])
def test_a_bad_name_is_refused_where_it_is_given(waves, name, message):
    with pytest.raises(tl.Error, match=message):
        waves.passes[name] = COSINE


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ("cse,first", "'first' names itself"),
        (["second"], "in the pass 'second': 'first' names itself"),
        ("cze", "in the pass 'first': unknown pass 'cze'"),
        (None, "in the pass 'first': a pipeline is made of"),
    ],
)
def test_a_bad_pipeline_is_explained_when_it_is_used(waves, pipeline, message):
    waves.passes.update(first=pipeline, second="first")
    assert "first" in tl.passes()
    with pytest.raises(tl.Error, match=message):
        tl.apply(tl.parse(PROGRAM), "first")
