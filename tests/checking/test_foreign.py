import subprocess
import sys

import pytest
from support import assert_text, mlir_tool, op_names

import tensorlab as tl

FUNCTION = """func.func @NAME(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %a = arith.addi %x, %zero : i32
  %b = arith.subi %zero, %a : i32
  %c = arith.subi %zero, %a : i32
  %d = arith.muli %b, %c : i32
  return %d : i32
}
"""
PROGRAM = FUNCTION.replace("NAME", "main") + FUNCTION.replace("NAME", "other")


def dump(title, text):
    return f"// -----// IR Dump After {title} //----- //\n{text}\n"


def test_a_log_is_a_trace_whose_faulty_pass_is_blamed(tmp_path):
    merged = tl.apply(tl.parse(PROGRAM), "cse")
    broken = str(merged["main"]).replace("muli", "addi")
    log = "a warning\n" + dump("CSE (cse)", merged) + dump("Idle (idle)", merged) + dump("Mine (mine)", broken)
    (tmp_path / "log").write_text(log + dump("Mine (mine)", merged["other"]) + str(merged))
    trace = tl.load_trace(tmp_path / "log", source=tl.parse(PROGRAM), check=True)
    assert [(step.name, step.after is step.before) for step in trace.steps] == [("cse", 0), ("idle", 1), ("mine", 0)]
    assert (trace.blame.rule, trace.blame.verdict.status) == ("mine", "differ")
    assert [op.name for op in tl.diff(trace.steps[2].before, trace.module).added] == ["arith.addi"]
    assert [step.name for step in tl.load_trace(tmp_path / "log").steps] == ["idle", "mine"]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (PROGRAM, "has no IR dumps"),
        ("\n" + dump("X (x)", "module {\n  func.func @f(%x: i32\n}"), "line 4: expected"),
        (dump("X (x)", ""), "expected a module or a function"),
        (dump("X Failed (x)", "junk"), "first pass in this log failed"),
    ],
)
def test_a_wrong_log_is_explained(log, message, tmp_path):
    (tmp_path / "log").write_text(log)
    with pytest.raises(tl.Error, match=message):
        tl.load_trace(tmp_path / "log")


@pytest.mark.tool
@pytest.mark.parametrize(
    "flags",
    [
        ["--cse", "--canonicalize"],
        ["--cse", "--canonicalize", "--mlir-print-op-generic", "--mlir-print-debuginfo"],
        ["--pass-pipeline=builtin.module(func.func(cse),canonicalize)"],
        ["--pass-pipeline=builtin.module(func.func(cse,canonicalize))", "--mlir-print-ir-before-all"],
        ["--pass-pipeline=builtin.module(func.func(cse,canonicalize))", "--mlir-print-ir-module-scope"],
    ],
)
def test_mlir_opts_own_logs_are_read(flags, tmp_path):
    command = [mlir_tool("mlir-opt"), "--mlir-print-ir-after-all", "--mlir-disable-threading", *flags]
    done = subprocess.run(command, input=PROGRAM, capture_output=True, text=True, check=True)
    (tmp_path / "log").write_text(done.stderr + done.stdout)
    trace = tl.load_trace(tmp_path / "log", source=tl.parse(PROGRAM), check=True)
    assert {step.name for step in trace.steps} == {"cse", "canonicalize"}
    assert_text(trace.module, done.stdout)
    assert trace.verdict


@pytest.mark.tool
def test_mlir_opt_is_a_step_among_ours():
    step = tl.external_pass([mlir_tool("mlir-opt"), "--canonicalize"])
    trace = tl.trace(tl.parse(PROGRAM), [step, "cse", step], check=True)
    assert op_names(trace.module) == ["arith.constant", "arith.subi", "arith.muli"] * 2
    assert trace.steps[2].after is trace.steps[2].before
    assert trace.verdict


def python(code, **options):
    return tl.external_pass([sys.executable, "-S", "-c", f"import sys; {code}"], **options)


def test_an_external_pass_that_miscompiles_is_blamed_and_reduced():
    broken = python("print(sys.stdin.read().replace('muli', 'addi'))", name="mine")
    blame = tl.trace(tl.parse(PROGRAM), ["cse", broken], check=True).blame
    assert (blame.rule, op_names(blame.reproducer)) == ("mine", ["arith.muli"])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda: python("sys.exit('no such flag')"), "ended with status 1:\nno such flag"),
        (lambda: python("pass"), "wrote nothing"),
        (lambda: python("print('nonsense')"), "line 1: unknown op 'nonsense'"),
        (lambda: python("import time; time.sleep(60)", timeout=0.2), "still running after 0.2 s"),
        (lambda: tl.external_pass(["no-such-tool; echo"]), "cannot run"),
        (lambda: tl.external_pass("mlir-opt --cse"), "a list of words"),
    ],
)
def test_a_command_that_goes_wrong_is_explained(step, message):
    with pytest.raises(tl.Error, match=message):
        tl.apply(tl.parse(PROGRAM), [step()])
