import gc
import json
import weakref

import ipywidgets
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter

import tensorlab as tl
from tensorlab.view.widgets.lifetime import MOST_OPEN
from tensorlab.view.widgets.values import Summary, _as_numbers

X_LOG_X = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %log = math.log %x : tensor<4xf32>
  %y = arith.mulf %x, %log : tensor<4xf32>
  %z = arith.addf %y, %x : tensor<4xf32>
  return %z : tensor<4xf32>
}"""


def chain(length):
    ops = ["math.sin", "math.cos", "math.tanh"]
    lines = [f"%v{n + 1} = {ops[n * n % 7 % 3]} %v{n} : f32" for n in range(length)]
    return tl.parse("\n".join(["func.func @main(%v0: f32) -> f32 {", *lines, f"return %v{length} : f32", "}"]))


def named(m, name):
    return next(op for op in m.walk() if op.name == name)


def ask(widget, name, **arguments):
    """What the browser would get, which must be strict JSON."""
    sent = []
    widget.send = sent.append
    widget._handle_custom_msg({"id": 1, "ask": name, "arguments": arguments}, [])
    return json.loads(json.dumps(sent[0], allow_nan=False))


def state(widget):
    return ask(widget, "state", drawn=None)["answer"]


def test_the_bundle_has_the_widget_and_the_static_view():
    m = tl.parse(X_LOG_X)
    data, _ = m.widget()._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in data
    assert data.items() >= m._repr_mimebundle_().items()


def test_every_kind_of_ir_object_can_be_explored():
    main = tl.parse(X_LOG_X)["main"]
    for subject in main, main.regions[0], main.body, main.body.ops[1], main.body.args[0], tl.parse("module {}"):
        explorer = subject.widget()
        for line in range(state(explorer)["scene"]["lines"]):
            assert "error" not in ask(explorer, "pick_line", line=line)
            assert state(explorer)["selection"]["about"]["title"]


def test_a_result_is_selected_as_its_op_and_a_stranger_is_refused():
    m = tl.parse(X_LOG_X)
    explorer = m.widget()
    explorer.selected = named(m, "math.log").result
    assert explorer.selected is named(m, "math.log")
    with pytest.raises(tl.Error, match="not in the program"):
        explorer.selected = named(tl.parse(X_LOG_X), "math.log")
    with pytest.raises(tl.Error, match="only an op or a value"):
        explorer.selected = "math.log"


def test_an_observer_that_raises_is_reported_to_the_browser_alone(capsys):
    explorer = tl.parse(X_LOG_X).widget()
    explorer.observe(lambda change: 1 / 0, "selected")
    assert ask(explorer, "pick_line", line=2)["error"] == "ZeroDivisionError: division by zero"
    assert capsys.readouterr().err == ""


def test_search_reveals_any_op_of_a_large_program_in_bounded_answers():
    explorer = chain(3000).widget()
    for name in "%v1", "%v1777", "%v3000", "%v0":
        assert ask(explorer, "find", query=name, step=0)["answer"] == {"count": 1, "at": 0}
        shown = state(explorer)
        assert shown["selection"]["about"]["title"].split()[0] == name
        assert f'id="{shown["selection"]["part"]}"' in shown["scene"]["svg"]
        assert not shown["selection"]["part"].startswith("group")
        assert len(json.dumps(shown)) < 300_000
    assert len(ask(explorer, "lines", start=0, stop=3000)["answer"]) <= 500
    assert explorer.get_state().keys() == tl.parse(X_LOG_X).widget().get_state().keys()
    assert len(json.dumps(explorer.get_state())) < 50_000


def test_the_panel_names_the_rule_and_the_call_that_made_an_op():
    m = tl.parse("""
    func.func private @square(%x: i32) -> i32 {
      %y = arith.addi %x, %x : i32
      return %y : i32
    }
    func.func @main(%x: i32) -> i32 {
      %y = call @square(%x) : (i32) -> i32
      return %y : i32
    }""")
    m = tl.apply(m, ["inline", tl.rule("arith.addi(x, x) -> arith.muli(x, 2)", name="double")])
    explorer = m.widget()
    explorer.selected = named(m["main"], "arith.muli")
    about = state(explorer)["selection"]["about"]
    assert about["source"] == [{"text": "line 3", "quote": "%y = arith.addi %x, %x : i32"}]
    assert [step["text"] for step in about["origin"]] == ["made from arith.addi by double", "called from line 7"]


def test_the_first_nan_is_selected_and_another_run_moves_it():
    m = tl.parse(X_LOG_X)
    explorer = m.widget([0, 1, 2, 3])
    assert explorer.selected is explorer.first_nan is named(m, "arith.mulf")
    assert state(explorer)["selection"]["about"]["results"][0]["faults"] == "1 NaN of 4"
    explorer.run([-1, 1, 2, 3])
    assert explorer.selected is named(m, "math.log")
    explorer.run([1, 1, 2, 3])
    assert explorer.first_nan is None


def test_a_constant_nan_counts_only_once_it_is_picked():
    m = tl.parse("""
    func.func @main(%keep: tensor<2xi1>, %x: tensor<2xf32>) -> tensor<2xf32> {
      %nan = stablehlo.constant dense<0x7FC00000> : tensor<f32>
      %fill = stablehlo.broadcast_in_dim %nan, dims = [] : (tensor<f32>) -> tensor<2xf32>
      %y = stablehlo.select %keep, %x, %fill : tensor<2xi1>, tensor<2xf32>
      return %y : tensor<2xf32>
    }""")
    assert m.widget([True, True], [1, 2]).first_nan is None
    assert m.widget([True, False], [1, 2]).first_nan is named(m, "stablehlo.select")


def test_a_failed_run_keeps_what_it_computed_and_leaves_its_inputs_alone():
    m = tl.parse("""
    func.func @main(%a: memref<3xindex>, %n: index) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      scf.for %i = %zero to %n step %one {
        %square = arith.muli %i, %i : index
        memref.store %square, %a[%i] : memref<3xindex>
      }
      return
    }""")
    array = np.zeros(3, np.int64)
    explorer = m.widget(array, 10)
    assert explorer.selected is named(m, "memref.store") and "out of bounds" in state(explorer)["scene"]["failure"]
    squares = explorer.values[named(m, "arith.muli").result]
    assert (squares.runs, squares.low, squares.high, squares.total) == (4, 0, 9, 14)
    assert explorer.values[named(m, "scf.for").body.args[0]].runs == 4
    assert explorer.values[m["main"].body.args[0]].sample.tolist() == [[0, 1, 4]]
    assert not array.any()


def test_inputs_that_do_not_fit_raise_in_the_cell():
    m = tl.parse(X_LOG_X)
    with pytest.raises(tl.RunError, match="takes 1 argument"):
        m.widget(1, 2)
    with pytest.raises(tl.Error, match="only a whole module"):
        m["main"].widget([1, 2, 3, 4])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(3,), (1000,), (70, 1), (3, 50, 77)])
def test_a_summary_agrees_with_numpy_and_its_map_keeps_a_lone_nan(dtype, shape):
    array = np.random.default_rng(0).normal(size=shape).astype(dtype)
    array.flat[0], array.flat[-1] = -np.inf, np.nan
    finite, summary = array.ravel()[1:-1].astype(float), Summary()
    with np.errstate(all="ignore"):
        assert summary.add(_as_numbers(array))
    assert (summary.nans, summary.infinities, summary.low, summary.high) == (1, 1, finite.min(), finite.max())
    assert summary.total == pytest.approx(finite.sum())
    assert summary.sample.size <= 16 * 32 and np.isnan(summary.sample[-1, -1]) and summary.sample[0, 0] == -np.inf


def test_old_explorers_let_go_of_their_modules():
    m = tl.parse(X_LOG_X)
    watched = weakref.ref(m)
    m.widget([0, 1, 2, 3])
    m = tl.parse(X_LOG_X)
    for _ in range(MOST_OPEN):
        m.widget()
    gc.collect()
    assert watched() is None


@pytest.mark.parametrize(
    ("body", "x", "verdict"),
    [
        ("%y = arith.negf %nan : f32", 1.0, "First NaN: %y = arith.negf"),
        ("%y = arith.negf %x : f32", np.nan, "The input %x has a NaN"),
        ("%y = arith.constant 0x7FC00000 : f32", 1.0, "A constant NaN reaches the results"),
        ("%y = arith.negf %x : f32", 1.0, "No op gave a NaN"),
        (
            '%no = arith.constant false  cf.assert %no, "stop"  %y = arith.negf %nan : f32',
            1.0,
            "No NaN before the run stopped",
        ),
    ],
)
def test_the_verdict_says_where_a_nan_came_from(body, x, verdict):
    nan = "%nan = arith.constant 0x7FC00000 : f32"
    m = tl.parse(f"func.func @main(%x: f32) -> f32 {{ {nan}  {body}  return %y : f32 }}")
    assert state(m.widget(x))["scene"]["verdict"]["text"] == verdict


def test_the_fill_of_a_where_is_no_nan_until_it_is_picked():
    m = tl.from_jax(lambda x: jnp.where(x > 0, x, jnp.nan), np.ones(2, np.float32))
    assert m.widget([1, 2]).first_nan is None and m.widget([1, -2]).first_nan.name == "stablehlo.select"


def test_a_closed_widget_shows_its_picture_and_refuses_to_be_composed():
    m = tl.parse(X_LOG_X)
    explorer = m.widget()
    for _ in range(MOST_OPEN):
        m.widget()
    data, _ = DisplayFormatter().format(explorer)
    assert data.keys() == {"text/plain", "text/html"}
    assert "<img" in data["text/html"] and "widget is closed" in data["text/html"]
    with pytest.raises(tl.Error, match="widget is closed"):
        ipywidgets.VBox([explorer])


def test_an_entry_chooses_the_function_and_is_kept_for_later_runs():
    m = tl.parse(X_LOG_X.replace("@main", "@f") + X_LOG_X.replace("@main", "@g"))
    explorer = m.widget([0, 1, 2, 3], entry="g")
    assert explorer.first_nan is named(m["g"], "arith.mulf")
    explorer.run([-1, 1, 2, 3])
    assert explorer.first_nan is named(m["g"], "math.log")
    with pytest.raises(tl.Error, match="no function @h"):
        m.widget(entry="h")
