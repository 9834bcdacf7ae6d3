"""`tensorlab check`, and `tensorlab view` on a log."""

from pathlib import Path

import pytest

from tensorlab.cli import main

PROGRAM = """func.func @main(%x: i32) -> i32 {
  %y = arith.muli %x, %x : i32
  return %y : i32
}
"""


@pytest.fixture(autouse=True)
def program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.mlir").write_text(PROGRAM)


def write_log(op):
    Path("log.txt").write_text("// -----// IR Dump After Mine (mine) //----- //\n" + PROGRAM.replace("arith.muli", op))


@pytest.mark.parametrize(
    ("op", "status", "word"),
    [("arith.muli", 0, "agrees"), ("arith.addi", 1, "differs"), ("llvm.mul", 3, "cannot be run")],
)
def test_the_status_is_the_verdict_on_a_log(op, status, word, capsys):
    write_log(op)
    assert main(["check", "log.txt", "--source", "in.mlir"]) == status
    assert any(line.startswith("mine: ") and word in line for line in capsys.readouterr().out.splitlines())


def test_our_own_passes_are_checked(capsys):
    assert main(["check", "in.mlir", "--cse"]) == 0
    assert "cse: no change, agrees" in capsys.readouterr().out


def test_a_program_without_passes_is_not_said_to_agree(capsys):
    with pytest.raises(SystemExit):
        main(["check", "in.mlir"])
    assert "nothing to check" in capsys.readouterr().err


def test_the_report_on_a_log_has_its_verdicts():
    write_log("arith.addi")
    assert main(["view", "log.txt", "--source", "in.mlir", "--check"]) == 1
    assert "result 0 is 2, not 1." in Path("report.html").read_text(encoding="utf-8")


def test_passes_and_logs_are_proved(capsys):
    assert main(["check", "in.mlir", "--canonicalize", "--prove"]) == 0
    assert capsys.readouterr().out.startswith("Proved: ")
    write_log("arith.addi")
    assert main(["check", "log.txt", "--source", "in.mlir", "--prove"]) == 1
    assert "Counterexample" in capsys.readouterr().out
