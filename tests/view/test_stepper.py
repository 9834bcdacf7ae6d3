import ipywidgets
import numpy as np
import pytest
from support import op_names

import tensorlab as tl
from tensorlab.view.widgets.stepper import Stepper
from tensorlab.view.widgets.timeline import Timeline

PROGRAM = """
func.func @main(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %a = arith.addi %x, %zero : i32
  %b = arith.muli %a, %one : i32
  %c = arith.muli %b, %x : i32
  %d = arith.muli %x, %x : i32
  %e = arith.addi %c, %d : i32
  return %e : i32
}"""


@pytest.fixture
def trace():
    return tl.trace(tl.parse(PROGRAM), "canonicalize,inline,cse")


def test_the_positions_are_the_pipeline_then_each_step_and_its_rewrites(trace):
    expected = [(None, None), (0, None), (0, 0), (0, 1), (1, None), (2, None), (2, 0)]
    assert list(Timeline(trace).positions()) == expected


def test_the_module_is_the_program_after_the_change_that_is_shown(trace):
    stepper = trace.widget()
    assert (stepper.module, stepper.step, stepper.rewrite) == (trace.module, None, None)
    sizes = []
    for position in Timeline(trace).positions():
        stepper.position = position
        sizes.append(len(op_names(stepper.module)))
        assert tl.run(stepper.module, 3, backend="reference") == 18
    assert sizes == [2, 3, 5, 3, 3, 2, 2]


@pytest.mark.parametrize(
    ("given", "position"),
    [(2, (2, None)), ("cse", (2, None)), (("canonicalize", -1), (0, 1)), ([0, np.int64(1)], (0, 1)), (-3, (0, None))],
)
def test_it_opens_at_a_position(trace, given, position):
    assert Stepper(trace, given).position == position


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (3, "has 3 steps, so there is no step 3"),
        ("csee", "Did you mean 'cse'"),
        ((1, 0), "'inline' has 0 rewrites"),
        ((None, 0), "a position is"),
        ((0, 1, 2), "a position is"),
        (0.5, "no step 0.5"),
    ],
)
def test_a_wrong_position_is_refused_and_changes_nothing(trace, given, message):
    stepper = trace.widget().go_to(0, 1)
    with pytest.raises(tl.Error, match=message):
        stepper.position = given
    assert stepper.rewrite is trace.steps[0].rewrites[1]


def test_the_position_can_be_observed_and_linked(trace):
    stepper, slider, seen = trace.widget(), ipywidgets.IntSlider(max=2), []
    stepper.observe(lambda change: seen.append(change.new), "position")
    ipywidgets.dlink((slider, "value"), (stepper, "position"))
    slider.value = 2
    stepper.set_state({"position": [0, 1]})
    assert seen == [(0, None), (2, None), (0, 1)]


def test_nothing_is_rebuilt_until_it_is_asked_for_and_then_only_once():
    calls = []

    @tl.rule("arith.muli(a, b)")
    def to_sum(a, b):
        calls.append(a)
        return "arith.addi(a, b)"

    stepper = tl.trace(tl.parse(PROGRAM), to_sum).widget().go_to(0, 0)
    assert len(calls) == 3
    html = stepper.answer_change([0, 0])
    assert "1 removed" in html and "1 added" in html
    assert stepper.answer_change([0, 0]) is html and len(calls) == 4


def test_a_step_opens_at_itself_and_a_single_change_has_no_steps(trace):
    step, change = trace.steps[0], tl.diff(trace.before, trace.module)
    assert step.widget().step is step and step.widget().module is step.after
    assert change.widget().module is trace.module
    assert "arith.addi" in step.rewrites[0].widget().answer_change([None, None])
    with pytest.raises(tl.Error, match="single change"):
        change.widget().go_to(0)
    with pytest.raises(tl.Error, match="does not know the module"):
        _ = step.rewrites[0].widget().module


def test_it_leaves_a_picture_of_where_it_was_opened(trace):
    data, _ = trace.widget().go_to(0, 1)._repr_mimebundle_()
    assert "<img" in data["text/html"]
    assert data["text/plain"].startswith(trace.steps[0].rewrites[1].rule)


CHAIN = """func.func @main(%x: i32, %y: i32) -> i32 {
  %a = arith.addi %x, %y : i32
  %b = arith.addi %a, %y : i32
  %c = arith.addi %b, %y : i32
  return %c : i32
}"""


@pytest.mark.parametrize(
    ("recorded", "later"),
    [
        ("arith.muli(x, 2)", "arith.muli(x, 3)"),
        ("arith.muli(x, y)", "arith.subi(x, y)"),
        ("arith.muli(x, y)", "arith.muli(y, x)"),
        ("x", "y"),
        ("x", None),
        ("x", "nonsense("),
    ],
)
def test_a_rule_that_reads_a_changed_variable_never_shows_other_rewrites(recorded, later):
    replacement = recorded
    step = tl.trace(tl.parse(CHAIN), tl.rule("arith.addi(x, y)")(lambda: replacement)).steps[0]
    expected, stepper = step.at(2), step.widget()
    replacement = later
    with pytest.raises(tl.Error, match="at rewrite 1 of 3, it now"):
        step.at(2)
    assert step.at(0) is step.before and step.at(3) is step.after
    assert "Only the recorded rewrite is shown" in stepper.answer_change((0, 1))
    replacement = recorded
    assert tl.structural_equal(step.at(2), expected)
    assert "recorded rewrite" not in stepper.answer_change((0, 1))


def test_a_rule_that_does_not_repeat_itself_is_blamed_as_a_whole_step():
    answers = iter(["arith.muli(x, y)"] * 3)
    once = tl.rule("arith.addi(x, y)", name="once")(lambda: next(answers, None))
    blame = tl.trace(tl.parse(CHAIN), once, check=True).blame
    assert blame.step.name == "once" and blame.rewrite is None
