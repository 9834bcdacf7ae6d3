"""A log of mlir-opt, however it was printed, gives the programs that mlir-opt gives for the first few passes."""

import subprocess
from functools import cache

import pytest
from support import mlir_tool

import tensorlab as tl

pytestmark = pytest.mark.tool

LAYER = """
func.func @main(%x: tensor<3x4xf32>, %w: tensor<4x2xf32>) -> tensor<3x2xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<3x2xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<3x2xf32>) -> tensor<3x2xf32>
  %y = linalg.matmul ins(%x, %w : tensor<3x4xf32>, tensor<4x2xf32>) outs(%zeros : tensor<3x2xf32>) -> tensor<3x2xf32>
  %z = call @squared(%y) : (tensor<3x2xf32>) -> tensor<3x2xf32>
  return %z : tensor<3x2xf32>
}
func.func private @squared(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %empty = tensor.empty() : tensor<3x2xf32>
  %y = linalg.square ins(%x : tensor<3x2xf32>) outs(%empty : tensor<3x2xf32>) -> tensor<3x2xf32>
  return %y : tensor<3x2xf32>
}"""

FUNCTION = """
func.func @NAME(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %a = arith.addi %x, %zero : i32
  %b = arith.muli %a, %a : i32
  %c = arith.muli %a, %a : i32
  %d = arith.addi %b, %c : i32
  return %d : i32
}"""
NESTED = f"""
module @outer {{
  {FUNCTION.replace("NAME", "main")}
  module @left {{ {FUNCTION.replace("NAME", "f")} {FUNCTION.replace("NAME", "g")} }}
  module @right {{ {FUNCTION.replace("NAME", "h")} }}
}}"""

BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries}"
ON_FUNCTIONS = "func.func({})".format
# The program, and passes that each change it.
PIPELINES = {
    "affine": (
        LAYER,
        [
            "linalg-generalize-named-ops",
            BUFFERIZE,
            ON_FUNCTIONS("convert-linalg-to-affine-loops"),
            ON_FUNCTIONS("affine-loop-tile{tile-size=2}"),
            "lower-affine",
            "convert-scf-to-cf",
        ],
    ),
    "inlined": (LAYER, [ON_FUNCTIONS("linalg-generalize-named-ops"), "inline", BUFFERIZE, "convert-linalg-to-loops"]),
    "nested": (
        NESTED,
        ["builtin.module(func.func(cse))", "builtin.module(canonicalize)", "cse", "func.func(canonicalize)"],
    ),
}
AFTER, BEFORE, ONE_THREAD = "--mlir-print-ir-after-all", "--mlir-print-ir-before-all", "--mlir-disable-threading"
PRINTINGS = {
    "default": [AFTER],
    "debuginfo": [AFTER, "--mlir-print-debuginfo"],
    "generic": [AFTER, "--mlir-print-op-generic"],
    "changes": [AFTER, "--mlir-print-ir-after-change"],
    "before": [BEFORE],
    "both": [BEFORE, AFTER],
    "scope": [AFTER, "--mlir-print-ir-module-scope", ONE_THREAD],
}


def opt(program, passes, *flags):
    command = [mlir_tool("mlir-opt"), f"--pass-pipeline=builtin.module({','.join(passes)})", *flags]
    return subprocess.run(command, input=program, capture_output=True, text=True)


@cache
def stages(name):
    program, passes = PIPELINES[name]
    return [tl.parse(opt(program, passes[:count]).stdout) for count in range(1, len(passes) + 1)]


@pytest.fixture
def load(tmp_path):
    def load(text, source=None, **options):
        (tmp_path / "log.txt").write_text(text)
        return tl.load_trace(tmp_path / "log.txt", source=source and tl.parse(source), **options)

    return load


def words(trace):
    return [step.verdict.status for step in trace.steps]


@pytest.mark.parametrize("printing", PRINTINGS)
@pytest.mark.parametrize("name", PIPELINES)
def test_each_step_is_what_its_pass_made(name, printing, load):
    program, passes = PIPELINES[name]
    done = opt(program, passes, *PRINTINGS[printing])
    steps = load(done.stderr + done.stdout, program).steps
    assert len(steps) == len(passes)
    for step, spelling, stage in zip(steps, passes, stages(name), strict=True):
        assert step.name in spelling and tl.structural_equal(step.after, stage), step.name


@pytest.mark.parametrize("printing", PRINTINGS)
@pytest.mark.parametrize("name", PIPELINES)
@pytest.mark.slow
def test_without_its_input_a_log_still_agrees_and_ends_in_the_result(name, printing, load):
    done = opt(*PIPELINES[name], *PRINTINGS[printing])
    trace = load(done.stderr + done.stdout, check=True)
    assert tl.structural_equal(trace.module, stages(name)[-1])
    assert set(words(trace)) == {"agree"}


def test_a_function_that_the_source_lacks_is_named(load):
    log = opt(FUNCTION.replace("NAME", "f"), [ON_FUNCTIONS("cse,canonicalize")], BEFORE).stderr
    step = load(log, FUNCTION.replace("NAME", "g")).steps[0]
    assert "has no 'func.func' named @f. If source= is the right input" in step.error.message


def test_whole_modules_before_each_pass_give_a_step_for_each_function_but_one_for_the_inliner(load):
    done = opt(*PIPELINES["inlined"], BEFORE, "--mlir-print-ir-module-scope", ONE_THREAD)
    steps = load(done.stderr + done.stdout).steps
    assert [step.name for step in steps[:3]] == ["linalg-generalize-named-ops"] * 2 + ["inline"]
    assert all(tl.structural_equal(step.after, stage) for step, stage in zip(steps[1:], stages("inlined"), strict=True))


def test_the_steps_in_the_llvm_dialect_are_read_but_cannot_be_run(load):
    passes = [BUFFERIZE, "convert-linalg-to-loops", "convert-scf-to-cf", "convert-to-llvm", "canonicalize"]
    trace = load(opt(LAYER, passes, AFTER).stderr, LAYER, check=True)
    assert words(trace) == ["agree"] * 3 + ["inconclusive"] * 2
    assert trace.verdict.status == "inconclusive" and "Steps 1 to 3 agree" in trace.verdict.reason
    assert "llvm.fmul" in [op.name for op in trace.module.walk()]


def test_modules_without_names_are_told_apart_by_their_functions_as_those_are_lowered(load):
    program = "".join(f"module {{ {FUNCTION.replace('NAME', name)} }}" for name in "fg")
    done = opt(program, ["builtin.module(cse,convert-to-llvm)"], AFTER)
    trace = load(done.stderr, program)
    assert len(trace.steps) == 2 and tl.structural_equal(trace.module, tl.parse(done.stdout))


def test_a_dump_that_may_be_of_two_functions_is_not_guessed_and_later_ones_are_read(load):
    program = f"module {{ {FUNCTION.replace('NAME', 'f')} }}" * 2
    done = opt(program, ["builtin.module(func.func(cse))", "canonicalize"], AFTER)
    trace = load(done.stderr, program)
    assert "may be any of 2 ops" in trace.steps[0].error.message
    assert tl.structural_equal(trace.module, tl.parse(done.stdout))


def test_a_pass_may_run_on_an_op_that_has_no_name(load):
    start, end = "my.initializer {\n  %0 = my.first : i32\n}\n", "my.initializer {\n  %0 = my.second : i32\n}\n"
    trace = load(f"// -----// IR Dump After CSE (cse) //----- //\n{end}", start)
    assert tl.structural_equal(trace.module, tl.parse(end))


def test_a_fault_in_one_function_of_a_nested_module_is_blamed(load):
    log = opt(*PIPELINES["nested"], AFTER).stderr
    before, header, after = log.partition("(canonicalize) //----- //\nmodule @right")
    trace = load(before + header + after.replace("arith.addi", "arith.subi", 1), NESTED, check=True)
    assert words(trace)[:2] == ["agree", "differ"]
    assert trace.blame.step is trace.steps[1] and trace.blame.verdict.entry == "h"


@pytest.mark.parametrize("printing", ["default", "both", "debuginfo"])
def test_a_trace_ends_before_a_pass_that_failed_and_quotes_its_error(printing, load):
    program = LAYER + '\nfunc.func private @odd(%t: tensor<2xf32>) {\n "my.op"(%t) : (tensor<2xf32>) -> ()\n return\n}'
    passes = ["linalg-generalize-named-ops", BUFFERIZE, "cse"]
    done = opt(program, passes, "--allow-unregistered-dialect", *PRINTINGS[printing])
    trace = load(done.stderr, program, check={"entry": "main"})
    assert words(trace) == ["agree"]
    assert "'one-shot-bufferize' failed" in trace.verdict.reason and "op was not bufferized" in trace.verdict.reason


def test_a_log_that_is_cut_short_keeps_its_whole_dumps(load):
    program, passes = PIPELINES["affine"]
    trace = load(opt(program, passes, AFTER).stderr[:-200], program)
    assert tl.structural_equal(trace.module, stages("affine")[-2])
    assert "cut short" in trace.steps[-1].error.message


def test_a_log_with_the_line_ends_of_windows_is_the_same(load):
    program, passes = PIPELINES["nested"]
    trace = load(opt(program, passes, AFTER).stderr.replace("\n", "\r\n"), program)
    assert tl.structural_equal(trace.module, stages("nested")[-1]) and len(trace.steps) == len(passes)


@pytest.mark.parametrize("margin", ["    ", "# | ", "2027-01-04T10:00:{}.25Z ", "[2027/01/04 {}] "])
def test_a_log_with_a_mark_or_the_time_before_each_line_is_the_same(margin, load):
    program, passes = PIPELINES["nested"]
    lines = opt(program, passes, AFTER).stderr.splitlines(keepends=True)
    trace = load("".join(margin.format(at) + line for at, line in enumerate(lines)), program)
    assert tl.structural_equal(trace.module, stages("nested")[-1]) and len(trace.steps) == len(passes)


@pytest.mark.parametrize("flag", ["--mlir-pretty-debuginfo", "--mlir-print-skip-regions"])
def test_a_flag_that_makes_text_unreadable_is_named(flag, load):
    printed = opt(LAYER, [ON_FUNCTIONS("cse")], AFTER, flag, *["--mlir-print-debuginfo"] * ("debuginfo" in flag))
    for read, text in (load, printed.stderr), (tl.parse, printed.stdout):
        with pytest.raises(tl.ParseError, match=f"was printed with {flag}"):
            read(text)


def test_a_log_that_is_read_as_a_program_says_how_to_open_it():
    with pytest.raises(tl.Error, match=r"This is a log of several dumps: open it with tl\.load_trace"):
        tl.parse(opt(*PIPELINES["affine"], AFTER).stderr)
