import pytest
from support import op_names

import tensorlab as tl
from tensorlab.view.widgets import playground as implementation

PROGRAM = """\
func.func @main(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %a = arith.addi %x, %zero : i32
  return %a : i32
}"""


@pytest.mark.parametrize("lang", ["mlir", "toy"])
def test_an_empty_playground_starts_with_an_example_that_the_passes_change(lang):
    playground = tl.playground(lang=lang)
    assert playground.error is None and tl.diff(playground.trace.before, playground.module)


def test_a_module_is_used_as_it_is_until_its_text_is_edited():
    module = tl.parse(PROGRAM)
    playground = tl.playground(module, "cse")
    assert playground.module is module
    playground.text = PROGRAM.replace("addi", "muli")
    assert "arith.muli" in op_names(playground.module)


def test_an_error_is_located_and_keeps_the_last_good_result():
    playground = tl.playground(PROGRAM)
    good = playground.module
    playground.text = PROGRAM.replace("addi", "adi")
    answer = playground.answer_result()
    assert isinstance(playground.error, tl.ParseError) and playground.module is good
    assert answer["place"] == [3, 8] and "Did you mean 'arith.addi'" in answer["error"] and "return" in answer["html"]
    playground.text = PROGRAM
    assert playground.error is None


def test_a_text_that_never_parsed_leaves_its_error_behind():
    playground = tl.playground("<b>")
    assert playground.module is None and playground.answer_change() == ""
    assert "&lt;b&gt;" in playground._repr_mimebundle_()[0]["text/html"]


def test_passes_that_are_off_do_not_run_and_observers_see_each_result():
    playground, seen = tl.playground(PROGRAM), []
    playground.observe(lambda change: seen.append((len(op_names(change.new)), playground.error)), "module")
    first, second = playground._stages
    playground.set_state({"_stages": [second, first | {"on": False}]})
    assert [step.name for step in playground.pipeline] == ["cse"]
    playground.pipeline = [tl.rule("arith.addi(x, 0) -> x"), "cse"]
    assert seen == [(2, None), (0, None)]
    assert playground.answer_result()["remarks"] == ["\N{MINUS SIGN}2 ops", "no change"]


@pytest.mark.parametrize(
    ("fault", "message"), [(ValueError("no"), "ValueError: no"), (KeyboardInterrupt, "interrupted")]
)
def test_a_failing_pass_is_named_and_does_not_blame_the_text(fault, message):
    def broken(module):
        raise fault

    answer = tl.playground(PROGRAM, ["cse", broken, "canonicalize"]).answer_result()
    assert answer["remarks"] == ["no change", "failed", ""]
    assert message in answer["error"] and answer["place"] is None


def test_the_notebooks_rules_mutators_and_functions_are_offered_and_can_be_added(monkeypatch):
    namespace = {"__name__": "__main__", "tl": tl, "size": 3, "drop": tl.rule("arith.addi(x, 0) -> x")}
    exec("class Mine(tl.Mutator): pass\ndef one(m): return m\ndef two(a, b): pass\nfrom math import sin", namespace)
    monkeypatch.setattr(implementation, "_user_namespace", lambda: namespace)
    playground = tl.playground(PROGRAM, "")
    assert [name for name, _ in playground.answer_offers()] == ["drop", "Mine", "one", *tl.passes()]
    playground.set_state({"_stages": [{"name": "drop", "on": True}]})
    assert op_names(playground.module) == []
    playground.set_state({"_stages": [{"name": "dorp", "on": True}]})
    assert "unknown pass 'dorp'" in str(playground.error)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"program": 3}, "a module or its text"),
        ({"program": "x" * 1_000_001}, "up to 1,000,000 characters"),
        ({"pipeline": "csee"}, "Did you mean 'cse'"),
        ({"lang": "c"}, "unknown language"),
    ],
)
def test_wrong_arguments_are_errors(arguments, message):
    with pytest.raises(tl.Error, match=message):
        tl.playground(**arguments)


def test_a_wrong_text_is_refused_and_the_browser_is_told_of_its_own():
    playground, long = tl.playground(PROGRAM), " " * (implementation.MOST_CHARACTERS + 1)
    for text in 3, None, long:
        with pytest.raises(tl.Error, match=r"is a string|edits up to"):
            playground.text = text
    assert playground.text == PROGRAM
    playground.set_state({"text": long})
    assert "edits up to" in playground.answer_result()["error"]
    with pytest.raises(tl.Error, match="unknown language"):
        tl.playground(lang=[])
