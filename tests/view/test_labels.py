import math

import jax.numpy as jnp
import numpy as np
import pytest
from support.residual_networks import network

import tensorlab as tl
from tensorlab.view.palette import NOT_FINITE, POSITIVE, UNLABELLED

TEXT = """
func.func @main(%x: f32, %unused: f32) -> f32 {
  %two = arith.constant 2.0 : f32
  %a = arith.mulf %x, %two : f32
  %b = func.call @f(%a) : (f32) -> f32
  %c = arith.subf %b, %two : f32
  return %c : f32
}
func.func private @f(%y: f32) -> f32 {
  %e = math.exp %y : f32
  return %e : f32
}"""
SMALL = tl.parse(TEXT)
TWO, MUL, CALL, SUB, RETURN = SMALL["main"].body.ops
EXP = SMALL["f"].body.ops[0]


def nodes(program, labels, **options):
    return {node.title: node for node in program.graph(labels=labels, **options).picture.root.nodes()}


def written(program, labels, **options):
    return {title: " | ".join(node.labels) for title, node in nodes(program, labels, **options).items() if node.labels}


def test_labels_are_written_on_ops_results_and_arguments():
    x, unused = SMALL["main"].body.args
    labels = {MUL: "hot", SUB.result: 3, x: 0.25, unused: "idle", CALL: None}
    assert written(SMALL, labels) == {"mulf": "hot", "subf": "3", "%x": "0.25", "%unused": "idle"}


@pytest.mark.parametrize(
    ("label", "text", "is_shaded"),
    [
        (1234567, "1,234,567", True),
        (-0.0, "0", True),
        (1.23456e-7, "1.23e-07", True),
        (-(10**400), "-inf", True),
        (math.nan, "NaN", True),
        (np.float32(0.1), "0.1", True),
        (np.array([7], "int8"), "7", True),
        (jnp.bfloat16(1.5), "1.5", True),
        (True, "True", False),
        (np.False_, "False", False),
        (1j, "1j", False),
        (np.arange(3), "[0 1 2]", False),
        ({"b", "a"}, "{a, b}", False),
        ("two\nlines" + "!" * 100, "two lines" + "!" * 26 + "…", False),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_number_is_shaded_and_anything_else_is_text(label, text, is_shaded):
    node = nodes(SMALL, {MUL: label})["mulf"]
    assert node.labels == [text] and bool(node.shade) == is_shaded


def test_shades_tell_sign_zero_nan_and_no_label_apart():
    found = nodes(SMALL, {MUL: -4, CALL: 0, SUB: 4, EXP: math.nan})
    assert (found["subf"].shade, found["exp"].shade, found["%x"].shade) == (POSITIVE, NOT_FINITE, UNLABELLED)
    assert found["call"].shade.fill == "#ffffff" and len({node.shade for node in found.values()}) == 5


def test_a_wide_range_has_a_logarithmic_scale_which_the_legend_names(tmp_path):
    graph = network().graph(labels={f"Block_{n}": 10.0 ** (30 * n - 200) for n in range(12)})
    assert len({node.shade for node in graph.picture.root.nodes() if node.labels}) == 12
    graph.save(tmp_path / "graph.dot")
    for shown in graph._repr_mimebundle_()["text/html"], (tmp_path / "graph.dot").read_text():
        assert "logarithmic scale" in shown and "1e-200" in shown and "1e+130" in shown


def test_a_folded_constant_is_written_on_its_users_and_counts_once():
    assert written(SMALL, {TWO: 5, MUL: 1}) == {"mulf": "1 | 2.0: 5", "subf": "2.0: 5"}
    assert "sum 6" in SMALL.graph(labels={TWO: 5, MUL: 1}).source


def test_an_op_in_a_called_function_counts_in_that_function():
    assert written(SMALL, {EXP: 2, MUL: 3, SUB: 4}, kind="calls") == {"@main": "7", "@f": "2"}
    assert written(SMALL, {"@f": 9, EXP: 2}, kind="calls") == {"@f": "9"}


def test_a_collapsed_layer_shows_the_sum_or_the_maximum():
    m = network()
    ops, weight = m["main"].body.ops, m["main"].body.args[0]
    labels = {ops[0]: 1, ops[1].result: 2, weight: 4, ops[7]: math.nan, ops[8]: 1, ops[14]: "odd", ops[15]: "odd"}
    rest = {"Block_1": "NaN", "Block_2": "2 \N{MULTIPLICATION SIGN} odd"}
    assert written(m, labels) == {"Block_0": "7"} | rest
    assert written(m, labels, combine="max") == {"Block_0": "4"} | rest


def test_the_label_of_a_scope_stands_for_what_is_inside_it():
    labels = {"Net": 20, "Block_0": 10, "Block_0/Up_0": 3, "Net/Block_1/Up_0": 4, "jit(f)/Net/Block_1/Down_0": 1}
    assert written(network(), labels) == {"Block_0": "10", "Block_1": "5"}
    assert written(network(), labels, expand="Block_0") == {"Up_0": "3", "Block_1": "5"}
    assert network().graph(labels=labels).picture.root.members[0].label == "20"


def test_a_name_that_fits_several_scopes_counts_once():
    graph = network().graph(labels={"Up_0": 2})
    assert graph.source.count("2 (shared)") == 12 and "sum 2<" in graph.source.replace(">", "<")


def test_layers_are_stacked_only_if_their_labels_are_equal():
    m = network(20, nested=False)
    ones = dict.fromkeys(m["main"].body.ops, 1)
    assert written(m, ones)["19 more like it"] == "133"
    found = written(m, ones | {"Up_7": 100})
    assert (found["6 more like it"], found["Up_7"], found["12 more like repeat 1"]) == ("42", "100", "84")


def test_the_facts_of_an_analysis_are_labels():
    facts = tl.dataflow(SMALL, lambda op, *_: {"+"} if op is TWO else {"+", "-"}, set.union)
    assert written(SMALL, facts)["mulf"] == "{+, -} | 2.0: {+}"
    assert written(SMALL["f"], facts) == {"%y": "{+, -}", "exp": "{+, -}"}
    assert "{+, -}" in facts.graph().source


def test_a_label_stays_text():
    graph = SMALL.graph(labels={MUL: '<b>"&\\N]\0', SUB: 1, "@f": "</table>"})
    assert "&lt;b&gt;" in graph.svg and "&lt;/table&gt;" in graph.svg


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"labels": [1]}, "is a mapping"),
        ({"labels": {3: 1}}, "an op, a value or the name of a scope"),
        ({"labels": {"mian": 1}}, "Did you mean '@main'"),
        ({"labels": {MUL: 1}, "combine": "mean"}, "'sum' or 'max'"),
        ({"labels": {MUL: 1, tl.parse(TEXT)["f"]: 1}}, "1 key from another program"),
    ],
)
def test_wrong_labels_are_explained(options, complaint):
    with pytest.raises(tl.Error, match=complaint):
        SMALL.graph(**options)
