import pickle
import re
import tracemalloc

import numpy as np
import pytest
from support.layered_programs import RSQRT, kernels, model

import tensorlab as tl
from tensorlab.checking.divergence import SideBySide, relative_error
from tensorlab.view.reports import comparison
from tensorlab.view.reports.places import spans
from tensorlab.view.reports.texts import excerpt_html
from tensorlab.view.widgets.timeline import Position, Timeline

X = np.linspace(0.1, 1, 8, dtype="float32")


def plain(subject):
    return subject._repr_mimebundle_()["text/plain"].splitlines()


def labels(subject):
    return {node.title: node.labels[0] for node in subject.graph().picture.root.nodes() if node.labels}


def headings(subject):
    return [line.removeprefix("@@ ") for line in plain(subject) if line.startswith("@@")]


@pytest.mark.parametrize("apart", [False, True])
def test_like_edits_are_grouped_and_each_layer_counts_its_own(apart):
    before = model()
    after = tl.apply(before, [RSQRT])
    diff = tl.diff(before, tl.parse(str(after)) if apart else after)
    assert plain(diff)[1:3] == ["12 edits:", "  12 × sqrt, divf → rsqrt, mulf, in Block_0/Norm_0 … Block_11/Norm_0"]  # noqa: RUF001
    assert headings(diff) == [f"Block_{n}/Norm_0" for n in range(12)]
    assert labels(diff) == {f"Block_{n}": "1 edit" for n in range(12)}


def test_the_diffs_of_a_trace_list_and_map_its_first_program_once(monkeypatch):
    listed, mapped = [], []
    listing, map_of = comparison.Listing, comparison.Map
    monkeypatch.setattr(comparison, "Listing", lambda ops, *names: listed.extend(ops) or listing(ops, *names))
    monkeypatch.setattr(comparison, "Map", lambda each: mapped.extend(each.ops) or map_of(each))
    trace = tl.trace(model(), [RSQRT, "cse"])
    assert trace._repr_mimebundle_()["text/html"].count("The first edit") == 3
    assert listed.count(trace.before.op) == 1
    assert mapped == [step.before.op for step in trace.steps]


def test_a_diff_that_is_cut_off_counts_the_changed_lines_that_it_leaves_out():
    before = model()
    compared = comparison.Comparison(tl.diff(before, tl.apply(before, [RSQRT])))
    pieces = compared.excerpt()
    shown = excerpt_html(pieces, compared.rows, 8000, 600)
    rest = [piece for piece in pieces if isinstance(piece, comparison.Row) and piece.differs]
    assert rest and f"{len(rest)} more changed lines not shown." in shown


def test_only_the_layers_with_edits_are_shaded():
    diff = tl.diff(model(), model(odd={2: "arith.subf", 7: "arith.subf", 9: "arith.mulf"}))
    assert [line.split(" ", 4)[2::2] for line in plain(diff)[2:4]] == [
        ["2", "addf → subf, in Block_2, Block_7"],
        ["1", "addf → mulf, in Block_9"],
    ]
    assert list(labels(diff)) == ["Block_2", "Block_7", "Block_9"]
    assert sum(node.title.startswith("Block_") for node in diff.graph().picture.root.nodes()) == 12


def test_an_edit_in_a_function_counts_wherever_that_is_called():
    diff = tl.diff(model(), model(odd={2: "arith.subf", 7: "arith.subf"}, activation="math.sin"))
    assert headings(diff)[-1] == "@activation, used in Block_0 … Block_11"
    found = labels(diff)
    assert (found["Block_1"], found["Block_2"], found["@activation"]) == ("1 edit", "2 edits", "1 edit")


def test_an_edit_that_only_adds_is_on_the_map():
    before = model()
    marked = re.sub(r"(%sum[345] = .*)", r'\1\n"demo.mark"() : () -> ()', str(before))
    assert list(labels(tl.diff(before, tl.parse(marked)))) == ["Block_3", "Block_4", "Block_5"]


def test_a_change_to_every_op_is_counted_in_every_layer():
    diff = tl.diff(model(), model(element="f16"))
    assert {labels(diff)[f"Block_{n}"] for n in range(12)} == {"8 edits"}  # Its own six, and two in the activation.


def test_without_scopes_the_parts_are_functions_and_loops():
    diff = tl.diff(kernels(), kernels(changed=[(0, 0), (0, 2), (4, 1)]))
    assert headings(diff) == ["@f0/for %i", "@f0/for %i #3", "@f4/for %i #2"]
    assert [node.labels for node in diff.graph().picture.root.nodes() if node.labels] == [["1 edit"]] * 3


def test_a_lowering_names_the_dialects():
    assert any(
        "18 \N{MULTIPLICATION SIGN} affine.store → memref.store" in line
        for line in plain(tl.trace(kernels(), "lower-affine"))
    )


def test_a_small_diff_has_no_map_but_in_a_model_it_says_where_it_is():
    one = tl.diff(model(), model(odd={7: "arith.subf"}))
    assert headings(one) == ["Block_7"] and not labels(one)
    small = tl.diff(kernels(1), kernels(1, changed=[(0, 0), (0, 1), (0, 2)]))
    assert not headings(small) and not labels(small)


def test_a_line_that_changes_far_to_the_right_shows_the_change():
    arguments = "".join(f"%a{n}: i32, " for n in range(100))
    before, after = (tl.parse(f"func.func @f({arguments}%last: {type}) {{ return }}") for type in ("f16", "f64"))
    assert ">f64<" in tl.diff(before, after)._repr_mimebundle_()["text/html"]


def test_an_op_that_changes_in_its_place_leaves_its_users_unchanged():
    before, after = (
        tl.parse(f"""func.func @main(%x: f32, %y: f32) -> f32 {{
          %a = arith.addf %x, %x : f32
          %b = arith.{name} %y, %y : f32
          %c = arith.addf %a, %b : f32
          %d = arith.addf %a, %c : f32
          return %d : f32
        }}""")
        for name in ("addf", "mulf")
    )
    assert [op.result.name for op in tl.diff(before, after).removed] == ["b"]


def test_names_that_count_up_are_given_by_their_ends():
    assert spans(["a1", "b1", "a2", "b2", "a3", "a3", "a5", "c"]) == ["a1 … a3", "b1", "b2", "a5", "c"]
    assert spans(["a5", "a4", "a3", "a6", "a0"]) == ["a5 … a3", "a6", "a0"]


def weighted(changed=None, size=32):
    """As JAX prints a model that closes over its weights, which all stand at the top."""
    type, layers = f"tensor<{size}xf32>", range(32)
    weights = [[1 + (n == changed and at == 3) + at / 1024 for at in range(size)] for n in layers]
    lines = [f'%w{n} = arith.constant dense<{weights[n]}> : {type} loc("jit(f)/constant")' for n in layers]
    lines += [f'%x{n + 1} = arith.mulf %x{n}, %w{n} : {type} loc("jit(f)/Net/Dense_{n}/mul")' for n in layers]
    body = "\n".join(lines)
    return tl.parse(f"func.func @main(%x0: {type}) -> {type} {{\n{body}\nreturn %x32 : {type} }}")


def test_a_weight_is_placed_in_the_layer_that_uses_it():
    assert headings(tl.diff(weighted(), weighted(7))) == ["Dense_7"]


@pytest.mark.parametrize(("size", "words"), [(32, "%w7: 1 of 32 elements differs."), (4, "%w7: arith.constant dense<")])
def test_a_verdict_names_the_constant_at_which_two_like_ops_part(size, words):
    lines = plain(tl.check(weighted(size=size), weighted(7, size), inputs=(np.ones(size, "float32"),)))
    assert any(words in line for line in lines) and "  starts in: Dense_7" in lines


def test_a_function_that_is_gone_does_not_count_again_at_its_calls():
    found = labels(tl.diff(model(), tl.apply(model(), "inline")))
    assert (found["Block_0"], found["@activation"]) == ("1 edit", "1 edit")


def test_the_far_end_of_an_edit_is_headed_by_its_own_place():
    def program(first, last):
        names = [first, *["absf"] * 70, "absf"]
        lines = [f'%y{n} = math.{name} %x : f32 loc("f/Layer_{n}/op")' for n, name in enumerate(names)]
        body = "\n".join([*lines, f'%z = math.{last} %y0 : f32 loc("f/Head/op")'])
        return tl.parse(f"func.func @main(%x: f32) -> f32 {{\n{body}\nreturn %z : f32 }}")

    assert headings(tl.diff(program("sin", "cos"), program("exp", "log"))) == ["Layer_0", "Head"]


def test_a_verdict_gives_the_error_of_each_layer():
    before, after = model(), model(odd={7: "arith.mulf"})
    verdict = tl.check(before, after, inputs=(X,))
    found = labels(verdict)
    assert [found[f"Block_{n}"] == "0" for n in range(12)] == [True] * 7 + [False] * 5
    expected, got = tl.run(before, X), tl.run(after, X)
    assert found["Block_11"] == f"{np.linalg.norm(got - expected) / np.linalg.norm(expected):.1e}"
    lines = plain(verdict)
    assert lines[lines.index("Layers:") + 1 :][:3] == [
        "  before it: Block_0 … Block_6",
        "  starts in: Block_7",
        "  after it: Block_8 … Block_11",
    ]
    assert labels(pickle.loads(pickle.dumps(verdict))) == found


def test_an_error_in_a_function_starts_at_its_first_call():
    verdict = tl.check(model(), model(activation="math.sin"), inputs=(X,))
    assert "  starts in: Block_0 → @activation" in plain(verdict)


def test_an_error_that_starts_in_a_broadcast_constant_is_marked_on_the_op_that_uses_it():
    text = """
    func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
      %a = stablehlo.tanh %x : tensor<8xf32> loc("Layer_0/tanh")
      %c = stablehlo.constant dense<0.5> : tensor<f32> loc("Layer_1/mul")
      %s = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<f32>) -> tensor<8xf32> loc("Layer_1/mul")
      %b = stablehlo.multiply %s, %a : tensor<8xf32> loc("Layer_1/mul")
      %y = stablehlo.tanh %b : tensor<8xf32> loc("Layer_2/tanh")
      return %y : tensor<8xf32>
    }"""
    verdict = tl.check(tl.parse(text), tl.parse(text.replace("0.5", "0.75")), inputs=(X,))
    marked = [node.op.name for node in verdict.graph().picture.root.nodes() if node.remark == "it starts here"]
    assert marked == ["stablehlo.multiply"]


def test_models_that_share_no_op_are_compared_by_their_layers():
    found = labels(tl.check(model(), model(element="f16"), inputs=(X,)))
    assert all(1e-5 < float(found[f"Block_{n}"]) < 1e-2 for n in range(12))


def test_a_check_that_agrees_follows_nothing(monkeypatch):
    monkeypatch.delattr(SideBySide, "follow")
    assert "Layers:" not in plain(tl.check(model(), tl.apply(model(), [RSQRT]), inputs=(X,)))


def test_following_two_models_takes_the_memory_of_the_values_of_one():
    before, after = model(size=50_000), model(size=50_000, odd={7: "arith.mulf"})
    x = np.linspace(0.1, 1, 50_000, dtype="float32")
    verdict = tl.check(before, after, inputs=(x,), atol=1e-3)
    computed = sum(len(op.results) for op in before.walk() if op.operands)
    tracemalloc.start()
    try:
        assert verdict.parting and tracemalloc.get_traced_memory()[1] < 1.3 * computed * x.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("expected", "got", "error"),
    [
        ([3, 4], [3, 5], 0.2),
        ([-np.inf, 2], [-np.inf, 3], 0.5),
        ([1, 2], [1, np.nan], np.inf),
        ([0], [1], 1),
        ([], [], 0),
    ],
)
def test_an_error_leaves_out_the_infinities_that_both_have(expected, got, error):
    assert relative_error(np.float32(expected), np.float16(got)) == pytest.approx(error)


def test_the_stepper_and_a_saved_report_have_the_map(tmp_path):
    trace = tl.trace(model(), [RSQRT])
    trace.save(tmp_path / "report.html", rewrites=0)
    assert "12 edits" in Timeline(trace).html(Position(0)) and "12 edits" in (tmp_path / "report.html").read_text()


def test_a_blame_also_has_the_errors_of_the_whole_model():
    trace = tl.trace(model(layers=3), [tl.rule("arith.divf(x, y) -> arith.mulf(x, y)")], check=True)
    assert "It starts in Block_0/Norm_0." in trace._repr_mimebundle_()["text/html"]


def test_ops_between_layers_are_placed_by_the_layer_before_them():
    before, after = (
        tl.parse(re.sub(r"Block_(\d+)/(Norm)_0", r"\2_\1", re.sub(r"Block_\d+/op", "op", each.text(locations=True))))
        for each in (model(), model(odd={7: "arith.subf"}))
    )
    assert headings(tl.diff(before, after)) == ["the ops after Norm_7"]
