"""`tensorlab reduce`."""

import shlex
import sys

import pytest
from support import op_names

import tensorlab as tl
from tensorlab.cli import main

PROGRAM = """func.func @main(%x: i32, %y: i32) -> i32 {
  %a = arith.xori %x, %y : i32
  %b = arith.muli %a, %x : i32
  return %b : i32
}"""
WRONG = shlex.join([sys.executable, "-S", "-c", "import sys; print(sys.stdin.read().replace('muli', 'addi'))"])


@pytest.fixture
def program(tmp_path):
    (tmp_path / "in.mlir").write_text(PROGRAM)
    return tmp_path / "in.mlir"


def test_it_writes_a_report_that_is_a_program(program):
    report = program.with_name("bug.mlir")
    assert main(["reduce", str(program), "--cse", "--command", WRONG, "-o", str(report)]) == 0
    assert report.read_text().startswith(f"// Command: {WRONG}\n// Fault: result 0 is")
    names = op_names(tl.load(report))
    assert "arith.muli" in names and "arith.xori" not in names


def test_it_says_if_nothing_goes_wrong(program, capsys):
    assert main(["reduce", str(program), "--cse"]) == 1
    assert "nothing to reduce" in capsys.readouterr().err


def test_it_does_not_replace_its_input(program, capsys):
    with pytest.raises(SystemExit):
        main(["reduce", str(program), "--command", WRONG, "-o", str(program)])
    assert "would replace the whole program" in capsys.readouterr().err and program.read_text() == PROGRAM
