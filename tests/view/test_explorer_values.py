"""What the explorer says about a run: its inputs, its NaNs, its calls and its whole values."""

import json
import tracemalloc

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorlab as tl

NAN, INF = np.nan, np.inf


def explore(function, *args, **options):
    args = [np.float32(arg) if isinstance(arg, list) else arg for arg in args]
    return tl.from_jax(function, *args).widget(*args, **options)


def state(explorer):
    return json.loads(json.dumps(explorer.answer_state(None), allow_nan=False))


def panel(explorer):
    return state(explorer)["selection"]["about"]


def verdict(explorer):
    return state(explorer)["scene"]["verdict"]["text"]


def fates(explorer):
    return [(nan.source.name.rpartition(".")[2], nan.reaches) for nan in explorer.nans]


def named(m, name):
    return next(op for op in m.walk() if op.name == name)


@pytest.mark.parametrize(("x", "words"), [([4.0, 4.0], "all 2"), ([4.0, -1.0], "otherwise 2"), ([4.0], "2")])
def test_a_range_of_one_number_says_which_elements_have_it(x, words):
    explorer = explore(jnp.sqrt, x)
    explorer.selected = named(explorer.subject, "stablehlo.sqrt")
    assert panel(explorer)["results"][0]["range"] == words


# Inputs.


def test_every_kind_of_input_is_recorded():
    inputs = jnp.array([1.0, 2.0]), jnp.array([3, 4], jnp.bfloat16), jax.random.key(7), 2.5, True
    m = tl.from_jax(lambda x, half, key, scale, unused: (x * half * scale, key), *inputs)
    for given in inputs, ([1, 2], [3, 4], *inputs[2:]):
        values = m.widget(*given).values
        ranges = [(values[arg].low, values[arg].high) for arg in m["main"].body.args]
        assert ranges == [(1, 2), (3, 4), (0, 7), (2.5, 2.5), (1, 1)]


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16, jnp.complex64])
def test_a_weight_with_a_nan_is_named_by_its_path_and_no_op_is_blamed(dtype):
    def model(params, x):
        return jnp.tanh(x @ params["layers"][0]["w"]) @ params["layers"][1]["w"]

    w = jnp.ones((2, 2), dtype)
    explorer = explore(model, {"layers": [{"w": w}, {"w": w.at[1, 0].set(NAN)}]}, w)
    assert verdict(explorer) == "The input params['layers'][1]['w'] has a NaN"
    assert explorer.first_nan is None and explorer.selected is explorer.subject["main"].body.args[1]
    assert [(nan.index, nan.reaches) for nan in explorer.nans] == [((1, 0), True)]


def test_a_factorisation_that_fails_on_a_nan_is_not_blamed():
    explorer = explore(lambda a: jnp.linalg.cholesky(a), [[NAN, 0], [0, 1]])
    assert explorer.first_nan is None and verdict(explorer) == "The input a has a NaN"


def test_a_nan_in_a_row_that_is_never_looked_up_is_still_named():
    table = np.float32([[1, 2], [NAN, 3]])
    explorer = explore(lambda table, tokens: table[tokens], table, np.int32([0, 0]))
    assert verdict(explorer) == "The input table has a NaN, which reaches no result"


# Which NaN matters.


def both(x):
    """Element 0 is a NaN of the logarithm, and element 1 of the root."""
    return jnp.log(x) + jnp.sqrt(-x)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: jnp.where(x > 0, jnp.log(x), 0) + jnp.sqrt(x), [("sqrt", True), ("log", False)]),
        (lambda x: jnp.log(x) + jnp.sqrt(x), [("log", True), ("sqrt", True)]),
        (lambda x: both(x)[1], [("sqrt", True), ("log", False)]),
        (lambda x: both(x)[0], [("log", True), ("sqrt", False)]),
        (lambda x: jnp.where(x > 0, both(x), 0).sum(), [("sqrt", True), ("log", False)]),
        (lambda x: jnp.concatenate([jnp.log(x), jnp.sqrt(x)])[::-1][:2], [("sqrt", True), ("log", False)]),
        (lambda x: (both(x)[:, None] @ x[None, :]).sum(axis=1)[1], [("sqrt", True), ("log", False)]),
        (lambda x: both(x.astype(jnp.bfloat16))[jnp.argmax(x)], [("sqrt", True), ("log", False)]),
        (lambda x: jnp.sort(both(x)), [("log", True), ("sqrt", True)]),
        (lambda x: jnp.logaddexp(x * INF, x * INF) + jnp.sqrt(x), [("sqrt", True), ("subtract", False)]),
        (lambda x: x / 0 - 2 * x / 0, [("subtract", True)]),
        (lambda x: jnp.stack([jnp.log(x), x / 0]).sum(axis=1)[1], [("reduce", True), ("log", False)]),
        (lambda x: jnp.nan_to_num(jnp.log(x)), [("log", False)]),
        (lambda x: jax.lax.cond(x[1] > 0, both, jnp.sin, x)[1], [("sqrt", True), ("log", False)]),
    ],
)
def test_nans_are_followed_element_by_element(function, expected):
    explorer = explore(function, [-1, 1])
    assert fates(explorer) == expected
    assert explorer.first_nan is explorer.selected is (explorer.nans[0].source if expected[0][1] else None)


def test_next_goes_round_all_the_nans():
    explorer = explore(lambda x: jnp.where(x > 0, jnp.log(x), 0) + jnp.sqrt(x) + jax.lax.rsqrt(x), [-1, 1])
    seen = [(explorer.next_nan().source is explorer.selected, verdict(explorer).split()[0]) for _ in range(3)]
    assert seen == [(True, "Later"), (True, "Discarded"), (True, "First")]
    assert explorer.next_nan(-1).source.name == "stablehlo.log"
    assert explore(jnp.sin, [1]).next_nan() is None


def test_a_run_whose_nans_are_all_discarded_blames_nothing():
    explorer = explore(lambda x: jnp.where(x > 0, jnp.log(x), 0), [-1, 1])
    assert explorer.first_nan is None and verdict(explorer) == "No NaN reaches a result"
    assert explorer.next_nan().source.name == explorer.selected.name == "stablehlo.log"


def test_a_printed_nan_counts_and_is_printed_once(capsys):
    m = tl.parse("""
    func.func @main(%x: tensor<2xf64>) -> tensor<2xf64> {
      %log = math.log %x : tensor<2xf64>
      toy.print %log : tensor<2xf64>
      %y = math.exp %x : tensor<2xf64>
      return %y : tensor<2xf64>
    }""")
    explorer = m.widget([-1, 1])
    assert fates(explorer) == [("log", True)]
    explorer.array(named(m, "math.exp"))
    assert capsys.readouterr().out.count("nan") == 1


def test_a_nan_is_followed_through_memory_until_it_is_overwritten():
    m = tl.parse("""
    func.func @main(%a: memref<2xf32>, %x: f32) {
      %scratch = memref.alloca() : memref<2xf32>
      %log = math.log %x : f32
      %root = math.sqrt %x : f32
      affine.store %log, %scratch[0] : memref<2xf32>
      affine.store %root, %scratch[1] : memref<2xf32>
      memref.copy %scratch, %a : memref<2xf32> to memref<2xf32>
      affine.store %x, %a[0] : memref<2xf32>
      return
    }""")
    explorer = m.widget(np.zeros(2, np.float32), -1)
    assert fates(explorer) == [("sqrt", True), ("log", False)]
    np.testing.assert_array_equal(explorer.array(m["main"].body.args[0]), [-1, NAN])


def test_a_failed_run_does_not_call_its_nan_discarded():
    m = tl.parse("""
    func.func @main(%x: f32) {
      %log = math.log %x : f32
      %ok = arith.cmpf ord, %log, %log : f32
      cf.assert %ok, "not a number"
      %late = math.exp %log : f32
      return
    }""")
    explorer = m.widget(-1)
    assert fates(explorer) == [("log", None)] and explorer.first_nan.name == "math.log"
    assert explorer.selected.name == "cf.assert"
    with pytest.raises(tl.Error, match="stopped before"):
        explorer.array(named(m, "math.exp"))


# Calls and iterations.


def three_calls(x):
    first = jax.nn.log_softmax(x)
    second = jax.nn.log_softmax(x / 0)
    return first, second, jax.nn.log_softmax(x * 100)


def test_a_nan_in_a_library_shows_the_users_line_and_that_calls_operands():
    explorer = explore(three_calls, [1, 2])
    about = panel(explorer)
    assert explorer.call == explorer.nans[0].call == 1 and about["call"]["text"] == "Call 2 of 3"
    assert [each["quote"] for each in about["source"]] == ["second = jax.nn.log_softmax(x / 0)"]
    assert explorer.nans[0].location.line == three_calls.__code__.co_firstlineno + 2
    assert [each["faults"] for each in about["operands"]] == ["2 infinite of 2"] * 2
    explorer.selected = explorer.first_nan.operands[0]
    assert explorer.array().tolist() == [INF, INF]
    explorer.call = -1
    assert panel(explorer)["results"][0]["range"] == "100 … 200, mean 150"
    assert not state(explorer)["scene"]["marks"]["first"]
    explorer.selected, explorer.call = explorer.first_nan, None
    assert len(panel(explorer)["source"]) == 3 and panel(explorer)["call"]["text"] == "All 3 calls"


def test_a_token_beyond_the_table_shows_the_line_of_the_embedding():
    def model(table, tokens):
        good = nn.Embed(3, 2).apply({"params": {"embedding": table}}, tokens % 3)
        return good + nn.Embed(3, 2).apply({"params": {"embedding": table}}, tokens)

    explorer = explore(model, np.ones((3, 2), np.float32), np.int32([0, 7]))
    assert explorer.call == 1 and panel(explorer)["source"][0]["quote"].startswith("return good +")


def test_a_loop_shows_the_iteration_whose_nan_survives():
    def function(rows):
        return jax.lax.scan(lambda carry, row: (carry, jnp.log(row)), 0, rows)[1][3]

    explorer = explore(function, [[1], [-2], [3], [-4], [5]])
    assert explorer.call == 3 and explorer.array(explorer.first_nan.operands[0]) == [-4]
    assert panel(explorer)["stack"][1]["text"].startswith("iteration 4 of")


def test_iterations_are_counted_across_early_exits():
    def total(a):
        found = 0.0
        for i in range(len(a)):
            log = np.log(a[i])
            if i == 0:
                continue
            found += log
        return found

    a = np.array([-1.0, 2.0, -3.0])
    explorer = tl.from_python(total, a, ssa=False).widget(a)
    assert fates(explorer) == [("log", True)] and panel(explorer)["stack"][0]["text"].startswith("iteration 3 of")


def test_a_kernel_shows_its_memory_as_the_iteration_left_it():
    def logs(a):
        for i in range(len(a)):
            a[i] = np.log(a[i])

    a = np.array([1.0, -1.0, 1.0])
    explorer = tl.from_python(logs, a).widget(a)
    assert explorer.call == 1 and panel(explorer)["call"]["text"] == "Iteration 2 of 3"
    explorer.selected = named(explorer.subject, "affine.store")
    memory = panel(explorer)["operands"][1]
    assert memory["remark"] == "after iteration 2 of 3"
    cells = explorer.answer_elements(**memory["elements"], place="")["rows"][0]["cells"]
    assert [cell["text"] for cell in cells] == ["0", "nan", "1"]
    np.testing.assert_array_equal(explorer.array(explorer.selected.operands[1]), [0, NAN, 0])


# Whole values.


def test_whole_values_are_those_of_the_inputs_as_they_were_given():
    x = np.arange(600, dtype=np.float32).reshape(2, 10, 30)
    explorer, expected = explore(lambda x: -x, x), -x
    x[...] = 0
    explorer.selected = op = named(explorer.subject, "stablehlo.negate")
    explorer.array()[...] = 0
    for subject in None, op, op.result:
        np.testing.assert_array_equal(explorer.array(subject), expected)
    page = explorer.answer_elements(**panel(explorer)["results"][0]["elements"], place="[1, 9, -1]")
    assert page["rows"][-1]["cells"][-1] == {"text": "-599", "isChosen": True}
    assert page["moves"] == {"left": "1, 9, 16", "right": None, "up": "1, 0, 29", "down": None}
    with pytest.raises(tl.Error, match="not an index"):
        explorer.answer_elements(**panel(explorer)["results"][0]["elements"], place="2")


def test_a_value_of_several_calls_needs_one_to_be_chosen():
    m = tl.from_jax(three_calls, x := np.float32([1, 2]))
    explorer, argument = m.widget(x), m["log_softmax"].body.args[0]
    explorer.call = None
    assert explorer.array(argument, call=2).tolist() == [100, 200]
    for call in None, 3, "1":
        with pytest.raises(tl.Error, match="ran 3 times, so call is a number from 0 to 2"):
            explorer.array(argument, call)
    with pytest.raises(tl.Error, match="gives no value"):
        explorer.array(m["main"].body.terminator)
    with pytest.raises(tl.Error, match="has no values"):
        m.widget().array(argument)


def test_a_program_that_computes_something_else_the_second_time_is_noticed():
    offsets, mine = iter([0, 5]), tl.Dialect("mine")
    mine.op("drift", operands={"x": "f32"}, results={"y": "f32"}, run=lambda machine, op, x: x + next(offsets))
    m = tl.parse('func.func @main(%x: f32) -> f32 { %y = "mine.drift"(%x) : (f32) -> f32  return %y : f32 }')
    with pytest.raises(tl.Error, match="other values than were recorded"):
        m.widget(1).array(named(m, "mine.drift"))


def test_no_array_but_the_inputs_is_kept():
    type = "tensor<250000xf32>"
    lines = [f"%v{n + 1} = math.log %v{n} : {type}" for n in range(20)]
    m = tl.parse("\n".join([f"func.func @main(%v0: {type}) -> {type} {{", *lines, f"return %v20 : {type} }}"]))
    x, explorer = np.linspace(0.5, 9, 250_000, dtype=np.float32), m.widget()
    tracemalloc.start()
    try:
        explorer.run(x)
        explorer.array(m["main"].body.ops[-2])
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < 2 * x.nbytes


# Search and labels.


@pytest.fixture(scope="module")
def layers():
    """The later layers come first in the text, as they do among a model's sorted parameters."""
    order = [10, 11, *range(10)]
    lines = [
        f'%v{5 * at + k + 1} = arith.mulf %v{5 * at + k}, %Block_{n}_w : f32 loc("f/Block_{n}/mul")'
        for at, n in enumerate(order)
        for k in range(5)
    ]
    weights = ", ".join(f"%Block_{n}_w: f32" for n in order)
    return tl.parse("\n".join([f"func.func @main({weights}, %v0: f32) -> f32 {{", *lines, "return %v60 : f32 }"]))


def test_search_puts_whole_names_first_and_does_not_split_a_number(layers):
    explorer = layers.widget()
    for name in "Block_1", "Block_7", "block_10":
        assert explorer.answer_find(name, 0) == {"count": 6, "at": 0}
        assert explorer.selected.location.scope.lower() == f"f/{name.lower()}/mul"
        explorer.answer_find(name, -1)
        assert explorer.selected.name.lower() == f"{name.lower()}_w"
    assert explorer.answer_find("Blo mul", 0)["count"] == 60
    assert explorer.answer_find("main", 0)["count"] == 1 and explorer.selected is layers["main"]


def test_labels_are_summed_over_a_layer_and_can_be_changed(layers):
    ops = layers["main"].body.ops[:-1]
    explorer = layers.widget(labels={op: 111 * (1 + at // 5) for at, op in enumerate(ops)})
    assert ">6,660<" in state(explorer)["scene"]["svg"] and "sum" in state(explorer)["scene"]["caption"]
    explorer.combine = "max"
    assert ">1,332<" in state(explorer)["scene"]["svg"] and ">6,660<" not in state(explorer)["scene"]["svg"]
    explorer.selected = ops[7]
    explorer.labels = {ops[7]: "suspect"}
    shown = state(explorer)
    assert ">suspect<" in shown["scene"]["svg"] and not shown["selection"]["part"].startswith("group")
    with pytest.raises(tl.Error, match="no scope or function"):
        explorer.labels = {"Block_99": 1}
    assert explorer.labels == {ops[7]: "suspect"}
    assert explorer.still()["text/html"] != layers._repr_mimebundle_()["text/html"]
    explorer.labels = None
    assert explorer.still() == layers._repr_mimebundle_()
    assert "suspect" not in state(explorer)["scene"]["svg"]
