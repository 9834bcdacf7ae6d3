import numpy as np
import pytest
from IPython.utils.capture import capture_output
from support import op_names

import tensorlab as tl

PROGRAM = """func.func @main(%x: i32, %y: tensor<2xi32>) -> (i32, tensor<2xi32>) {
  %a = arith.muli %x, %x : i32
  %b = arith.muli %x, %x : i32
  %sum = arith.addi %a, %b : i32
  return %sum, %y : i32, tensor<2xi32>
}"""


class Notebook:
    def __init__(self, shell):
        self.shell, self.variables = shell, shell.user_ns

    def execute(self, cell):
        with capture_output() as captured:
            result = self.shell.run_cell(cell, store_history=True)
        assert captured.stderr == ""
        return result, captured

    def run(self, cell):
        result, captured = self.execute(cell)
        result.raise_error()
        return [output.data for output in captured.outputs]

    def fail(self, cell):
        """The error's text, with the cell's own number as N."""
        result, captured = self.execute(cell)
        assert isinstance(result.error_in_exec, tl.Error)
        assert not captured.outputs and ".py" not in captured.stdout
        return str(result.error_in_exec).replace(f"cell {result.execution_count},", "cell N,")


@pytest.fixture
def notebook(shell):
    shell.user_ns.update(np=np, tl=tl, m=tl.parse(PROGRAM), ys=np.array([7, 9], np.int32))
    shell.run_cell("%load_ext tensorlab", store_history=True).raise_error()
    return Notebook(shell)


def test_the_name_receives_the_module_after_the_passes(notebook):
    (output,) = notebook.run(f"%%tensorir smaller -p cse\n{PROGRAM}")
    assert op_names(notebook.variables["smaller"]) == ["arith.muli", "arith.addi"]
    assert output["text/plain"].startswith("cse: 5 → 4 ops") and output["text/html"].count("<img") == 2


@pytest.mark.parametrize(("show", "pictures", "has_text"), [("graph", 1, False), ("text", 0, True), ("diff", 2, True)])
def test_show_chooses_the_view(notebook, show, pictures, has_text):
    (output,) = notebook.run(f"%tensorir m -p cse --show={show}")
    assert (output["text/html"].count("<img"), "arith.addi" in output["text/html"]) == (pictures, has_text)


def test_a_pipeline_may_name_variables(notebook):
    notebook.run("subtract = tl.rule('arith.addi(x, y) -> arith.subi(x, y)')")
    assert notebook.run("%tensorir m -o new -p 'subtract, cse' --show none  # it's a comment") == []
    assert op_names(notebook.variables["new"]) == ["arith.muli", "arith.subi"]


def test_a_file_is_read_and_its_name_is_not_expanded(notebook, tmp_path):
    path = notebook.variables["path"] = tmp_path / "$m {m}.mlir"
    path.write_text(PROGRAM)
    for subject in f'"{path}"', "path":
        notebook.run(f"%tensorir {subject} -o loaded --show none")
        assert tl.structural_equal(notebook.variables.pop("loaded"), notebook.variables["m"])


@pytest.mark.parametrize("arguments", ["-3 ys", "(1 + 2) np.array([7, 9], 'int32')", "'1 + 2' ys"])
def test_run_takes_variables_and_expressions(notebook, arguments):
    (output,) = notebook.run(f"%tensorir m --run {arguments} --backend reference --show none")
    assert "18" in output["text/plain"] and "[7, 9]" in output["text/plain"]


@pytest.mark.parametrize(("above", "line"), [("", 3), ("\n\n", 5)])
def test_an_error_counts_lines_as_the_cell_does(notebook, above, line):
    message = notebook.fail(f"{above}%%tensorir m\n{PROGRAM.replace('muli', 'mulli', 1)}").splitlines()
    assert message[0].startswith(f"cell N, line {line}: unknown op 'arith.mulli'. Did you mean 'arith.muli'?")
    assert message[1:] == ["  %a = arith.mulli %x, %x : i32", "       ^^^^^^^^^^^"]


@pytest.mark.parametrize(
    ("options", "message", "culprit"),
    [
        ("m --shwo text", "Did you mean '--show'", "--shwo"),
        ("m --show grahp", "Did you mean 'graph'", "grahp"),
        ("m --show diff", "add -p", "diff"),
        ("m -p", "needs a pipeline", "-p"),
        ("m --widget=yes", "takes no value", "--widget"),
        ("m --show text --widget", "cannot go with --widget", "--widget"),
        ("m -p canonicalise", "Did you mean 'canonicalize'", "canonicalise"),
        ("m -p cse inline", "separated by commas", "inline"),
        ("m -p cse -p inline", "twice", "-p inline"),
        ("m -p 'cse", "never closed", "'cse"),
        ("m --backend reference", "add --run", "reference"),
        ("m --run 1 yss", "Did you mean 'ys'", "yss"),
        ("m --run 1/0", "ZeroDivisionError", "1/0"),
        ("m --run 1 + 2", "not a Python expression", "+"),
        ("m -o class", "Python variable", "class"),
        ("ys", "not a module", "ys"),
        ("missing.mlir", "cannot read", "missing"),
    ],
)
def test_a_bad_option_is_pointed_at(notebook, options, message, culprit):
    first, quoted, carets = notebook.fail(f"pass\n%tensorir {options}").splitlines()
    assert first.startswith("cell N, line 2: ") and message in first
    assert quoted[carets.index("^") :].startswith(culprit)


@pytest.mark.parametrize("options", ["-p nothing", "-p cse --run 1 --backend reference"])
def test_a_failed_cell_leaves_its_variable_alone(notebook, options):
    earlier = notebook.variables["m"]
    notebook.fail(f"%%tensorir m {options}\n{PROGRAM}")
    assert notebook.variables["m"] is earlier


def test_a_magic_called_from_a_function_still_quotes_its_line(notebook):
    notebook.run("def later():\n    %tensorir m --shwo")
    assert notebook.fail("later()").splitlines()[1] == "%tensorir m --shwo"


TOY = "def main() {\n  var a<2, 1> = [1, 2.5];\n  print(a * transpose([[3, 4]]));\n}"


def test_a_toy_cell_shows_its_syntax_tree(notebook):
    (shown,) = notebook.run(f"%%tensorir toy --lang toy --show ast\n{TOY}")
    assert shown["text/plain"].split("\n") == [
        "program",
        "  def main()",
        "    var a<2, 1>",
        "      [1, 2.5]",
        "    print()",
        "      *",
        "        a",
        "        transpose()",
        "          [[3, 4]]",
    ]
    assert 'alt="A syntax tree"' in shown["text/html"] and "a&lt;" in shown["text/html"]
    assert "toy.mul" in op_names(notebook.variables["toy"])


def test_toy_errors_count_the_lines_of_the_cell(notebook):
    error = notebook.fail(f"%%tensorir --lang toy\n{TOY.replace('(a *', '(b *')}")
    assert error.startswith("cell N, line 4: unknown variable 'b'.")
    assert "add --lang toy" in notebook.fail(f"%%tensorir\n{TOY}")
    assert "Did you mean 'toy'?" in notebook.fail(f"%%tensorir --lang tyo\n{TOY}")
    assert "written in Toy" in notebook.fail("%tensorir m --show ast")


@pytest.mark.parametrize(("name", "options"), [("a.toy", ""), ("a.txt", "--lang toy")])
def test_a_toy_file_is_known_by_its_suffix_or_by_an_option(notebook, tmp_path, name, options):
    (tmp_path / name).write_text(TOY)
    notebook.run(f"%tensorir {tmp_path / name} -o toy --show none {options}")
    assert "toy.mul" in op_names(notebook.variables["toy"])


@pytest.mark.parametrize("path", [".", "/no/such/file", "./missing", "models/missing", "~/missing", "missing.toy"])
def test_a_path_that_cannot_be_read_says_so(notebook, path):
    assert f"cannot read {path!r}" in notebook.fail(f"%tensorir {path}")


def test_a_cell_of_blank_lines_is_an_error(notebook):
    assert "no program" in notebook.fail("%%tensorir m\n\n  \n\n")


@pytest.mark.parametrize(("options", "kind"), [("", "Explorer"), ("--run 3 ys", "Explorer"), ("-p cse", "Stepper")])
def test_widget_shows_an_explorer_or_with_passes_a_stepper(notebook, monkeypatch, options, kind):
    shown = []
    monkeypatch.setattr("tensorlab.notebook.magics.display", shown.append)
    notebook.run(f"%tensorir m {options} --widget")
    assert type(shown[0]).__name__ == kind and len(shown) == 1 + ("--run" in options)


def test_check_blames_a_rule_and_its_reproducer_can_be_pasted(notebook):
    notebook.run("subtract = tl.rule('arith.addi(x, y) -> arith.subi(x, y)')")
    (output,) = notebook.run("%tensorir m -p cse,subtract --check")
    assert output["text/plain"].startswith("Blame: ") and "✗ guilty" in output["text/plain"]
    cell = output["text/plain"].partition("Reproducer:\n")[2].partition("\n\n")[0]
    again, _ = notebook.execute(cell)
    assert again.result.rule == notebook.variables["subtract"].name and notebook.variables["reproducer"] is not None


def test_check_uses_the_arguments_of_run(notebook):
    notebook.run("subtract = tl.rule('arith.addi(x, y) -> arith.subi(x, y)')")
    verdict, _ = notebook.run("%tensorir m -p subtract --check --show none --run 0 ys --backend reference")
    assert verdict["text/plain"].startswith("Agree: the programs agree in 1 trial.")


def test_check_strict_keeps_signed_zeros(notebook):
    notebook.run("drop = tl.rule('arith.addf(x, 0.0) -> x')")
    body = (
        "func.func @f(%x: f32) -> f32 {\n%z = arith.constant 0.0 : f32\n%r = arith.addf %x, %z : f32\nreturn %r : f32}"
    )
    (close,) = notebook.run(f"%%tensorir -p drop --check\n{body}")
    (strict,) = notebook.run(f"%%tensorir --check strict -p drop\n{body}")
    assert close["text/plain"].startswith("Agree") and "check={'floats': 'strict'}" in strict["text/plain"]


def test_a_blame_is_shown_although_the_result_cannot_run(notebook):
    notebook.run("divide = tl.rule('arith.addi(x, y) -> arith.divui(x, y)')")
    result, captured = notebook.execute("%tensorir m -p divide --check --run 0 ys --backend reference")
    assert isinstance(result.error_in_exec, tl.RunError)
    assert captured.outputs[0].data["text/plain"].startswith("Blame: ")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--check", "add -p PIPELINE"),
        ("-p cse --check strcit", "Did you mean 'strict'?"),
        ("--time=1", "--time takes no value"),
        ("--time --run 1 ys --backend reference", "the jax and native backends only"),
    ],
)
def test_check_and_time_refuse_what_they_cannot_do(notebook, options, message):
    assert message in notebook.fail(f"%tensorir m {options}")


def test_time_shows_a_benchmark_or_with_passes_a_comparison(notebook):
    def texts(options):
        return [output["text/plain"] for output in notebook.run(f"%tensorir m {options}") if output]

    assert texts("--time --show none --device cpu")[-1].startswith("Timed module on 2 generated arguments")
    *_, comparison, _ = texts("-p cse --time --run 3 ys")
    assert comparison.startswith("Agree") and "Timed before, after on 2 given arguments" in comparison


SQUARE = "square = tl.rule('arith.muli(x, x) -> x')"


@pytest.mark.parametrize("pipeline", ["cse, square", "cse ,square", "cse , square", "canonicalize {top-down}, square"])
def test_a_pipeline_goes_on_after_a_space_beside_a_comma(notebook, pipeline):
    notebook.run(SQUARE)
    rule = notebook.variables["square"]
    (output,) = notebook.run(f"%%tensorir -p {pipeline} --check\n{PROGRAM}")
    assert "Differ" in output["text/plain"] and notebook.variables["square"] is rule


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-p cse square --check", "separated by commas"),
        ("-p cse inline", "separated by commas"),
        ("-p cse, sqare", "Did you mean 'square'"),
        ("--widget ys", "does not belong to --widget"),
        ("--show graph text", "does not belong to --show"),
        ("--run 1 --backend reference ys", "does not belong to --backend"),
        ("square -p cse,square", "would replace"),
        ("-o square -p both", "would replace"),
        ("both -p both", "would replace"),
        ("ys --run 1 (ys+1)", "would replace"),
    ],
)
def test_a_cell_does_not_take_a_variable_that_it_was_meant_to_use(notebook, line, message):
    notebook.run(f"{SQUARE}\nboth = 'cse,square'")
    before = {name: notebook.variables.get(name) for name in ("square", "both", "ys", "inline", "text")}
    assert message in notebook.fail(f"%%tensorir {line}\n{PROGRAM}")
    assert all(notebook.variables.get(name) is value for name, value in before.items())


@pytest.mark.parametrize("line", ["cse -p cse", "-p cse smaller", "ys -p cse"])
def test_a_cell_can_bind_its_name_again(notebook, line):
    for _ in range(2):
        notebook.run(f"%%tensorir {line} --show none\n{PROGRAM}")
    name = line.replace("-p cse", "").strip()
    assert op_names(notebook.variables[name]) == ["arith.muli", "arith.addi"]


def test_entry_chooses_the_function_that_an_error_asks_for(notebook):
    two = PROGRAM.replace("@main", "@f") + "func.func @g(%x: i32) -> i32 { return %x : i32 }"
    assert "--entry" in notebook.fail(f"%%tensorir --run 7 --backend reference\n{two}")
    outputs = notebook.run(f"%%tensorir -p cse --check --entry g --show none --run 7 --backend reference\n{two}")
    assert "7" in outputs[-1]["text/plain"]
    assert "no function @h" in notebook.fail(f"%%tensorir --entry h --time\n{two}")
    assert "add --run, --check or --time" in notebook.fail(f"%%tensorir --entry g\n{two}")


def test_passes_stay_within_a_layer(notebook):
    program = """func.func @main(%x: i32) -> i32 {
      %a = arith.addi %x, %x : i32 loc("first/add")
      %b = arith.addi %a, %a : i32 loc("second/add")
      return %b : i32
    }"""
    notebook.run("import tensorlab as tl; square = tl.rule('arith.addi(x, x) -> arith.muli(x, x)')")
    notebook.run(f"%%tensorir m -p square --within first --show none\n{program}")
    notebook.run("assert tl.run(m, 3, backend='reference') == 18")
    assert "Did you mean 'first'" in notebook.fail(f"%%tensorir -p cse --within frist\n{program}")
    assert "add -p" in notebook.fail(f"%%tensorir --within first\n{program}")


@pytest.mark.tool
def test_an_onnx_model_opens_and_takes_its_sizes_from_the_arguments(notebook, tmp_path):
    from support.onnx_models import dense, normal, onnx

    onnx.save(dense(), tmp_path / "m.onnx")
    notebook.variables["x"] = normal(5, 4)
    assert "batch = 1" in notebook.run(f"%tensorir {tmp_path}/m.onnx --show text")[0]["text/plain"]
    notebook.run(f"%tensorir {tmp_path}/m.onnx -o sized -p nn-fuse --check --show none --run x")
    assert "tensor<5x300xf32>" in str(notebook.variables["sized"])


def test_prove_shows_a_proof_or_a_counterexample(notebook):
    notebook.run("drop = tl.rule('arith.addf(x, 0.0) -> x')")
    body = (
        "func.func @f(%x: f32) -> f32 {\n%z = arith.constant 0.0 : f32\n%r = arith.addf %x, %z : f32\nreturn %r : f32}"
    )
    (close,) = notebook.run(f"%%tensorir -p drop --prove --show none\n{body}")
    _, strict = notebook.run(f"%%tensorir --prove strict -p drop --entry f\n{body}")
    assert close["text/plain"].startswith("Proved: ") and strict["text/plain"].startswith("Differ: result 0 is -0,")
    assert "add -p PIPELINE" in notebook.fail(f"%%tensorir --prove\n{body}")
