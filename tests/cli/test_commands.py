import io
import linecache
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import assert_text

import tensorlab as tl
from tensorlab.cli import main

PROGRAM = """\
func.func @main(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %a = arith.addi %x, %zero : i32
  %b = arith.muli %a, %x : i32
  %c = arith.muli %x, %x : i32
  %d = arith.addi %b, %c : i32
  return %d : i32
}
"""
WRONG = "func.func @f() {\n  %0 = arith.constnat 1 : i32\n}\n"


@pytest.fixture
def command(monkeypatch, capsys):
    def call(*words, stdin=PROGRAM):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        try:
            status = main([str(word) for word in words])
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return call


@pytest.mark.parametrize(
    "flags",
    [
        ["--canonicalize", "--cse"],
        ["-canonicalize", "-cse", "-"],
        ["--pass-pipeline=builtin.module(func.func(canonicalize,cse))"],
        ["--canonicalize=test-convergence top-down=0", "--cse", "--mlir-disable-threading"],
        ["-p", "canonicalize", "--allow-unregistered-dialect", "--cse"],
    ],
)
def test_opt_takes_passes_as_flags_or_as_a_pipeline(command, flags):
    assert command("opt", *flags) == (0, str(tl.apply(tl.parse(PROGRAM), "canonicalize,cse")), "")


def test_passes_run_in_the_order_given(command):
    assert command("opt", "--cse", "--canonicalize")[1].count("muli") == 2


def test_opt_reads_and_writes_files_in_generic_form(command, tmp_path):
    (tmp_path / "in.mlir").write_text(PROGRAM)
    assert command("opt", tmp_path / "in.mlir", "-o", tmp_path / "out.mlir", "-mlir-print-op-generic") == (0, "", "")
    assert '"arith.muli"(' in (tmp_path / "out.mlir").read_text()
    assert_text(tl.load(tmp_path / "out.mlir"), PROGRAM)


def test_an_error_is_located_and_leaves_the_output_alone(command, tmp_path):
    (tmp_path / "out.mlir").write_text("earlier")
    status, out, err = command("opt", "-o", tmp_path / "out.mlir", stdin=WRONG)
    assert (status, out, (tmp_path / "out.mlir").read_text()) == (1, "", "earlier")
    assert err.startswith("<stdin>:2:8: error: unknown op 'arith.constnat'. Did you mean 'arith.constant'?\n  %0 =")


def test_the_parts_of_a_split_file_fail_separately_at_the_files_lines(command, tmp_path):
    (tmp_path / "parts.mlir").write_text("// -----\n".join([PROGRAM, WRONG, PROGRAM]))
    status, out, err = command("opt", "--split-input-file", tmp_path / "parts.mlir")
    assert (status, out.count("@main"), out.count("// -----\n")) == (1, 2, 2)
    assert "parts.mlir:11:8: error" in err


def test_a_comment_may_follow_the_marker_that_splits_a_file(command, tmp_path):
    (tmp_path / "parts.mlir").write_text(f"{PROGRAM}// ----- // The second part.\n// ----------\n{PROGRAM}")
    status, out, _ = command("opt", "--split-input-file", tmp_path / "parts.mlir")
    assert (status, out.count("@main"), out.count("// -----\n")) == (0, 2, 1)


@pytest.mark.parametrize(
    ("comment", "flag", "complaint"),
    [
        ("expected-error @+1 {{unknown op}}", "", ""),
        ("expected-error@below {{}}", "", ""),
        ("expected-error-re @+1 {{op '{{[a-z.]+}}'. Did}}", "", ""),
        ("expected-error @+1 {{in other words}}", "=lines", ""),
        ("expected-error @+1 {{in other words}}", "", "unexpected error"),
        ("expected-error @+2 {{unknown op}}", "=lines", "not produced at line 4"),
        ("no expectation", "=only-expected", ""),
        ("no expectation", "", "unexpected error"),
    ],
)
def test_verify_diagnostics_compares_errors_with_comments(command, comment, flag, complaint):
    text = WRONG.replace("  %0", f"  // {comment}\n  %0") + "// -----\n" + PROGRAM
    status, _, err = command("opt", "-split-input-file", f"-verify-diagnostics{flag}", stdin=text)
    assert (status, bool(err)) == (bool(complaint), bool(complaint))
    assert complaint in err


def test_an_expected_error_that_does_not_come_is_a_failure(command):
    assert command("opt", "--verify-diagnostics", stdin="// expected-error @+1 {{x}}\n" + PROGRAM)[0] == 1


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["opt", "--canonicalise"], 2, "Did you mean '--canonicalize'"),
        (["opt", "-p", "nope"], 2, "The passes are: "),
        (["run", "-", "{[1]: 2}"], 1, "is not a number"),
        (["run", "-", "1e999"], 1, "is not a number"),
        (["opt", "--cse=fast"], 2, "has no option 'fast'"),
        (["opt", "absent.mlir"], 1, "cannot read"),
        (["optimise"], 2, "invalid choice"),
        ([], 2, "COMMAND"),
        (["run", "-", "1", "2"], 1, "takes 1 argument"),
        (["run", "-", "one"], 1, "is not a number"),
        (["run", "-", "absent.npy"], 1, "cannot read"),
        (["run", "-", "1", "--backend", "jaxx"], 2, "invalid choice"),
    ],
)
def test_a_wrong_command_is_explained(command, words, status, message):
    got, out, err = command(*words)
    assert (got, out) == (status, "")
    assert message in err


def test_run_prints_the_results(command):
    assert command("run", "-", "-3", "--cse", "--backend=reference") == (0, "18\n", "")


def test_run_reads_and_prints_every_digit_and_every_special_value(command):
    text = "func.func @main(%x: tensor<?xf64>) -> tensor<?xf64> { return %x : tensor<?xf64> }"
    printed = command("run", "-", "[1.0000000001, -inf, nan, true]", "--backend=reference", stdin=text)[1]
    assert printed.replace(" ", "") == "[1.0000000001,-inf,nan,1.]\n"


def test_run_prints_the_memory_that_was_written(command, tmp_path):
    text = """func.func @main(%from: memref<2xf32>, %to: memref<2xf32>) {
      memref.copy %from, %to : memref<2xf32> to memref<2xf32>
      return
    }"""
    np.save(tmp_path / "from.npy", np.array([1.5, -2]))
    assert command("run", "-", tmp_path / "from.npy", "[0, 0]", stdin=text) == (0, "[ 1.5, -2. ]\n" * 2, "")


@pytest.mark.parametrize("start", ["def main()", "  def  main ()"])
def test_run_reads_toy(command, start):
    source = f"{start} {{ print(transpose([[1, 2]])); }}"
    assert command("run", "--backend", "reference", stdin=source)[1].split() == [
        "1.000000",
        "2.000000",
    ]


def test_the_installed_opt_does_not_load_jax():
    tool = Path(sys.executable).with_name("tensorlab")
    command = [sys.executable, "-X", "importtime", tool, "opt", "--inline", "--canonicalize"]
    done = subprocess.run(command, input=PROGRAM, capture_output=True, text=True, check=True)
    assert "arith.muli" in done.stdout
    assert " jax\n" not in done.stderr


TOY_SOURCE = "def main() {\n  print([1, 2]);\n}\n"
EXPECTING = "func.func private @kept()\n// -----\n// expected-error @+1 {{f33}}\nfunc.func private @f(f33)\n"


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize(
    ("words", "name", "text"),
    [
        (["opt"], "a.toy", TOY_SOURCE),
        (["opt"], "a.txt", TOY_SOURCE),
        (["opt", "--split-input-file", "--verify-diagnostics"], "a.mlir", EXPECTING),
        (["opt", "--mlir-print-debuginfo"], "a.mlir", "module attributes {tensorlab.saved = {format = 1}} {}"),
        (["view"], "a.mlir", PROGRAM),
    ],
)
def test_an_input_is_not_replaced_by_less_than_itself(command, tmp_path, words, name, text, link):
    file = output = tmp_path / name
    file.write_text(text)
    if link:
        link(output := tmp_path / "other", file)
    status, _, complaint = command(*words, file, "-o", output)
    assert status == 2 and "Give -o another file" in complaint and file.read_text() == text


def test_opt_does_not_put_mlir_in_place_of_another_toy_program(command, tmp_path):
    (file := tmp_path / "a.toy").write_text(TOY_SOURCE)
    assert command("opt", "-o", file)[0] == 2 and file.read_text() == TOY_SOURCE


def test_opt_can_rewrite_mlir_in_place(command, tmp_path):
    (file := tmp_path / "a.mlir").write_text(PROGRAM)
    assert command("opt", file, "--cse", "-o", file) == (0, "", "")
    assert file.read_text() == str(tl.apply(tl.parse(PROGRAM), "cse"))


@pytest.mark.parametrize(
    ("words", "message"),
    [(["-p", "canonicalize,", "cse"], "needs quotes"), (["--canonicalize=top-down ?"], "cannot read '?'")],
)
def test_no_word_of_a_pipeline_is_skipped(command, words, message):
    status, output, complaint = command("opt", *words)
    assert (status, output) == (2, "") and message in complaint


HOMEWORK = """\
import tensorlab as tl
squares = tl.Dialect("squares")
squares.op("of", operands={"x": "i32"}, results={"y": "i32"}, traits="pure", run=lambda machine, op, x: x * x)
squares.passes["find-squares"] = tl.rule("arith.muli(x, x) -> squares.of(x)")
"""


@pytest.fixture
def homework(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(linecache, "cache", {})  # Each test has other files under these names.
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("my_squares.py").write_text(HOMEWORK)
    yield Path("my_squares.py")
    for name in "my_squares", "more":
        sys.modules.pop(name, None)
    tl.Dialect("squares")  # Other tests go through all passes.


@pytest.mark.parametrize(
    "flags",
    [
        ["--load", "my_squares.py", "--find-squares"],
        ["-find-squares", "-load=my_squares.py"],
        ["--load", "my_squares", "-p", "cse,find-squares"],
    ],
)
def test_loaded_code_adds_ops_and_flags(command, homework, flags):
    status, out, _ = command("opt", *flags)
    assert status == 0 and '"squares.of"(%x)' in out


def test_run_and_view_load_too(command, homework):
    flags = "--load", homework, "--find-squares"
    assert command("run", *flags, "--backend=reference", "-", 3) == (0, "18\n", "")
    assert command("view", *flags)[0] == 0 and "squares.of" in Path("report.html").read_text()


def test_a_file_that_is_loaded_and_imported_runs_once(command, homework):
    Path("more.py").write_text("from my_squares import squares\nsquares.passes['tidy'] = 'find-squares,cse'\n")
    for first, second in (homework, "more.py"), ("more.py", homework):
        assert command("opt", "--load", first, "--load", second, "--tidy")[0] == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 / 0", "raised ZeroDivisionError"),
        ("def f(:", "invalid syntax"),
        ("import nowhere_to_be_found", "No module named 'nowhere_to_be_found'"),
        ("tl.rule('squares.off(x) -> x')", "Did you mean 'squares.of'"),
        ("squares.passes['cse'] = []", "one of tensorlab's own passes"),
    ],
)
@pytest.mark.parametrize("name", ["my_squares.py", "my_squares"])
def test_an_error_in_loaded_code_shows_its_line(command, homework, name, line, message):
    homework.write_text(HOMEWORK + line)
    status, out, err = command("opt", "--load", name)
    assert (status, out) == (1, "")
    assert "my_squares.py:5:" in err and message in err and line in err and "Traceback" not in err


@pytest.mark.parametrize(("words", "status"), [(["nothing.py"], 1), (["no.thing"], 1), (["."], 1), ([], 2)])
def test_what_cannot_be_loaded_is_reported(command, homework, words, status):
    result = command("opt", "--load", *words)
    assert result[0] == status and "error: " in result[2]


def test_a_package_is_loaded_by_its_folder(command, homework):
    Path("hand in/more").mkdir(parents=True)
    homework.rename("hand in/more/__init__.py")
    assert '"squares.of"' in command("opt", "--load", "hand in/more/", "--find-squares")[1]


def test_passes_stay_within_a_layer(command):
    program = PROGRAM.replace("%zero : i32", '%zero : i32 loc("h.1/add")').replace(
        "%c : i32", '%c : i32 loc("h.10/add")'
    )
    assert command("opt", "--canonicalize", "--within", "h.1", stdin=program)[1].count("arith.addi") == 1
    assert command("opt", "--canonicalize", "--within", "h.10", stdin=program)[1].count("arith.addi") == 2
    status, _, error = command("check", "--cse", "--within", "h.2", stdin=program)
    assert status and "no layer named 'h.2'" in error
