"""`tl.reduce`: what it gives, and that the failure stays the same."""

import pickle
import re
import subprocess
import sys

import jax.numpy as jnp
import numpy as np
import pytest
from support import mlir_tool, op_names

import tensorlab as tl
from tensorlab.checking.reducing import narrowing
from tensorlab.checking.reducing.failures import Failure

PROGRAM = tl.parse("""func.func @main(%x: tensor<40xi32>, %y: tensor<40xi32>, %z: i32) -> (tensor<40xi32>, i32) {
  %a = arith.muli %x, %y : tensor<40xi32>
  %b = arith.subi %a, %y : tensor<40xi32>
  %c = arith.xori %b, %x : tensor<40xi32>
  %d = arith.muli %z, %z : i32
  return %c, %d : tensor<40xi32>, i32
}""")
WRONG = tl.rule("arith.subi(x, y) -> arith.addi(x, y)", name="wrong")
SOUND = tl.rule("arith.xori(x, y) -> arith.subi(arith.ori(x, y), arith.andi(x, y))", name="sound")


def has(module, name):
    return name in op_names(module)


def script(code, **options):
    return tl.external_pass(
        [sys.executable, "-S", "-c", f"import os, sys, time; t = sys.stdin.read()\n{code}"], **options
    )


def test_it_gives_a_module_with_plain_inputs_and_both_results():
    small = tl.reduce(PROGRAM, ["cse", WRONG, "canonicalize"])
    assert isinstance(small, tl.Module) and op_names(small) == ["arith.subi"] and small.is_complete
    assert [step.name for step in small.pipeline] == ["wrong"] and small.error is None
    assert [each.tolist() for each in small.inputs] == [[0], [1]]
    assert small.expected["result 0"] == tl.run(small, *small.inputs, backend="reference") == -1
    assert small.got["result 0"] == tl.run(tl.apply(small, small.pipeline), *small.inputs, backend="reference") == 1


def test_it_is_the_same_each_time_and_after_pickling():
    small = tl.reduce(PROGRAM, [WRONG])
    assert small.report == tl.reduce(tl.parse(str(PROGRAM)), [WRONG]).report == pickle.loads(pickle.dumps(small)).report
    assert tl.structural_equal(tl.parse(small.report), small) and "//   result 0 = [-1]" in small.report
    assert tl.structural_equal(tl.reduce(small, [WRONG]), small)


def test_it_shows_the_program_the_inputs_and_the_report():
    small = tl.reduce(PROGRAM, [tl.rule("arith.subi(x, y) -> arith.addi(x, y)", name="<b>")])
    text, html = small._repr_mimebundle_().values()
    assert text.startswith("Reduced: from 6 ops to 3. The result is changed by <b>.")
    assert all(part in text for part in ("arith.subi", "arith.addi", "Counterexample", "first:  [-1]"))
    assert "<b>" not in html and ".report" in html and "subi" in small.graph(kind="dataflow").source


@pytest.mark.parametrize(
    ("module", "pipeline", "message"),
    [
        (PROGRAM, "cse", "nothing to reduce. No step fails, and the programs agree"),
        (tl.parse('func.func @f() { "a.b"() : () -> ()  return }'), "cse", "cannot be told whether the result changes"),
        (PROGRAM, tl.external_pass(["no-such-tool"]), "cannot run 'no-such-tool'"),
        (PROGRAM, "ces", "Did you mean 'cse'"),
        (str(PROGRAM), "cse", "Parse it first"),
    ],
    ids=["agree", "inconclusive", "no tool", "no pass", "text"],
)
def test_it_says_if_there_is_nothing_to_reduce(module, pipeline, message):
    with pytest.raises(tl.Error, match=message):
        tl.reduce(module, pipeline)


def test_it_takes_the_options_of_a_check():
    module = tl.from_jax(lambda x, y: jnp.sin(y) + (x - x), np.ones(9, np.float32), np.ones(9, np.float32))
    zero = tl.rule("stablehlo.subtract(x, x) -> 0")
    assert not np.isfinite(tl.reduce(module, [zero], floats="strict").inputs[0])
    with pytest.raises(tl.Error, match="nothing to reduce"):
        tl.reduce(module, [zero])


def test_an_entry_keeps_its_name():
    module = tl.parse(str(PROGRAM).replace("@main", "@f").replace("module {", "module { func.func @g() { return }"))
    assert list(tl.reduce(module, [WRONG], entry="f").symbols) == list(tl.reduce(module, [WRONG]).symbols) == ["f"]


def test_given_inputs_keep_the_rare_element_and_fixed_ones_their_values():
    x, y = np.arange(40, dtype=np.int32), np.full(40, 77, np.int32)

    def rare(module):
        text = re.sub(
            r"(%\w+) = arith.muli (%\w+), (%\w+) : (tensor<\w+>)",
            r"""%k = arith.constant dense<31> : \4  %p = arith.cmpi eq, \2, %k : \4  %m = arith.muli \2, \3 : \4
            \1 = "arith.select"(%p, %k, %m) : (MASK\4, \4, \4) -> \4""",
            str(module),
        )
        return tl.parse(re.sub(r"MASK(tensor<\d+x)i32", r"\1i1", text))

    assert tl.reduce(PROGRAM, [rare], inputs=(x, y, 3)).inputs[0].tolist() == [31]


def test_the_whole_pipeline_still_goes_wrong_on_the_result():
    """Alone, the rule is wrong on any subtraction. But the step before it mends those that have no product."""

    def mend(module):
        hidden = tl.rule("arith.subi(x, y) -> arith.addi(x, arith.muli(y, -1))")
        return module if has(module, "arith.muli") else tl.apply(module, [hidden])

    small = tl.reduce(PROGRAM, [mend, WRONG])
    assert sorted(op_names(small)) == ["arith.muli", "arith.subi"]
    assert tl.check(small, tl.apply(small, [mend, WRONG])).status == "differ"


def test_a_set_of_rules_is_narrowed_to_the_wrong_one():
    small = tl.reduce(PROGRAM, [tl.rule("arith.muli(x, 1) -> x") + WRONG + tl.rule("arith.addi(x, 0) -> x")])
    assert [step.name for step in small.pipeline] == ["wrong"]


def test_steps_that_are_only_wrong_together_both_stay():
    module = tl.parse("func.func @main(%x: f32) -> f32 { %r = arith.negf %x : f32  return %r : f32 }")
    first = tl.rule("arith.negf(x) -> arith.mulf(x, -1.07)")
    second = tl.rule("arith.mulf(x, -1.07) -> arith.divf(x, -0.875)")
    small = tl.reduce(module, [first, "cse", second], rtol=0.1, atol=0.0)
    assert [step.name for step in small.pipeline] == [first.name, second.name]


@pytest.mark.parametrize(
    ("command", "shorter"),
    [
        ("mlir-opt-22 --a -b=1 -o -", ["mlir-opt-22 -b=1 -o -", "mlir-opt-22 --a -o -"]),
        ("x-opt --pass-pipeline=m(f(a{k=1,2},b),c)", ["m(f(b),c)", "m(f(a{k=1,2}),c)", "m(f(a{k=1,2},b))"]),
        ("x-opt --pass-pipeline=m(f(a),c)", ["m(c)", "m(f(a))"]),
        ("tool --dry-run", []),
    ],
)
def test_the_passes_of_an_optimiser_s_command_may_go_one_by_one(command, shorter):
    names = [step.name for step in narrowing._lesser(tl.external_pass(command.split()))]
    assert [name.rpartition("pipeline=")[2].rstrip("'") for name in names] == shorter


def test_an_exception_does_not_slip_to_another():
    def buggy(module):
        if has(module, "arith.xori") and has(module, "arith.subi"):
            raise KeyError(len(op_names(module)))
        raise KeyError(0)

    small = tl.reduce(PROGRAM, ["cse", buggy])
    assert sorted(op_names(small)) == ["arith.subi", "arith.xori"] and "tensor<1xi32>" in str(small)
    assert (small.verdict, small.inputs, len(small.pipeline)) == (None, None, 1)
    assert "// Error: the pass 'buggy' raised KeyError: 2" in small.report
    assert "Error:\n" in small._repr_mimebundle_()["text/plain"]


def test_invalid_ir_is_a_failure():
    class Forgetful(tl.Mutator):
        def mutate_op(self, op):
            return op.replace(operands=op.operands[:1]) if op.name == "arith.xori" else None

    small = tl.reduce(PROGRAM, [Forgetful])
    assert op_names(small) == ["arith.xori"] and isinstance(small.error, tl.VerifyError)


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("sys.exit(f'in.mlir:{len(t)}:3: error: no xori on {t.count(chr(10))} lines')", "no xori"),
        ("os.kill(os.getpid(), 9)", "signal 9"),
        ("print('%0 = arith.xori')", "expected"),
        pytest.param("time.sleep(60)", "still running", marks=pytest.mark.slow),
    ],
    ids=["error", "signal", "garbage", "timeout"],
)
def test_a_tool_s_failure_does_not_slip_to_another(ending, message):
    code = f"if 'xori' in t: {ending}\nelse: sys.exit('in.mlir:1:1: error: something else')"
    module = tl.parse(str(PROGRAM).replace("tensor<40xi32>", "i32"))
    small = tl.reduce(module, [script(code, timeout=1 if "sleep" in ending else 60)])
    assert op_names(small) == ["arith.xori"] and message in str(small.error)
    assert small.report.startswith("// Command: ") and tl.structural_equal(tl.parse(small.report), small)


def test_a_step_that_fails_on_anything_is_said_to():
    small = tl.reduce(PROGRAM, [lambda module: 1 / 0])
    assert not small.ops and "even on an empty module" in small._repr_mimebundle_()["text/plain"]


def test_a_program_on_which_a_pass_fails_stays_defined():
    module = tl.parse("""func.func @main(%a: memref<90xi32>) -> i32 {
      %x = affine.load %a[70] : memref<90xi32>
      return %x : i32
    }""")
    small = tl.reduce(module, [lambda m: 1 / 0 if "[70]" in str(m) else m])
    assert "memref<71xi32>" in str(small)


def test_a_wrong_result_does_not_slip_to_another_rule_or_to_a_fault():
    module = tl.parse("""func.func @main(%x: i32, %y: i32) -> i32 {
      %one = arith.constant 1 : i32
      %odd = arith.ori %y, %one : i32
      %d = arith.subi %x, %odd : i32
      return %d : i32
    }""")
    rules = tl.rule("arith.subi(x, arith.ori(y, z)) -> arith.addi(x, y)", name="first") + WRONG
    assert has(tl.reduce(module, [rules]), "arith.ori")

    def divide(m):
        return tl.parse(str(m).replace("subi", "addi")) if has(m, "arith.ori") else tl.apply(m, [ZERO])

    assert tl.reduce(module, [divide]).got


ZERO = tl.rule("arith.subi(x, y) -> arith.divui(x, 0)")


def test_a_wrong_result_does_not_slip_to_rounding():
    module = tl.from_jax(lambda x, y, z: (x + y + z) - jnp.tanh(z), *np.ones((3, 50), np.float32))
    rules = [
        tl.rule("stablehlo.add(stablehlo.add(x, y), z) -> stablehlo.add(x, stablehlo.subtract(y, stablehlo.negate(z)))")
    ]
    small = tl.reduce(module, [lambda m: tl.apply(m, [*rules, tl.rule("stablehlo.tanh(x) -> x")])])
    assert op_names(small) == ["stablehlo.tanh"]


@pytest.mark.parametrize("attempts", [1, 4, 12])
def test_an_interrupt_gives_the_best_so_far(attempts, monkeypatch):
    left, shown_by = iter(range(attempts - 1)), Failure.shown_by

    def interrupted(*args):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return shown_by(*args)

    monkeypatch.setattr(Failure, "shown_by", interrupted)
    small = tl.reduce(PROGRAM, [lambda module: tl.apply(module, [WRONG])])
    assert not small.is_complete and small._repr_mimebundle_()["text/plain"].startswith("Interrupted")
    assert tl.check(small, tl.apply(small, small.pipeline), inputs=small.inputs).status == "differ"


def test_a_program_of_sixteen_times_the_ops_takes_a_few_more_attempts():
    def attempts(length):
        names = ["subi" if at == length // 3 else "addi" for at in range(length)]
        lines = "".join(f"%v{at + 1} = arith.{name} %v{at}, %v0 : i32\n" for at, name in enumerate(names))
        module, sizes = tl.parse(f"func.func @main(%v0: i32) -> i32 {{ {lines} return %v{length} : i32 }}"), []

        def buggy(m):
            sizes.append(len(op_names(m)))
            return 1 / 0 if has(m, "arith.subi") else m

        assert op_names(tl.reduce(module, [buggy])) == ["arith.subi"]
        assert sum(sizes) < 10 * length
        return len(sizes)

    assert attempts(1600) < attempts(100) + 30


FUSED = """func.func @main(%a: memref<20xT>, %s: memref<20xT>, %b: memref<20xT>) {
  affine.for %i = 0 to 20 { %x = affine.load %a[%i] : memref<20xT>  affine.store %x, %b[%i] : memref<20xT> }
  affine.for %i = 0 to 20 { %x = affine.load %a[0] : memref<20xT>  %y = arith.ADD %x, %x : T
    affine.store %y, %s[%i] : memref<20xT> }
  affine.for %i = 0 to 20 { %x = affine.load %s[%i] : memref<20xT>  affine.store %x, %a[%i] : memref<20xT> }
  return
}"""


@pytest.mark.tool
@pytest.mark.parametrize(("type", "add"), [("i8", "addi"), ("f64", "addf")])
def test_the_report_shows_a_miscompile_with_mlir_s_tools_alone(type, add, tmp_path):
    step = tl.external_pass([mlir_tool("mlir-opt"), "--cse", "--affine-loop-fusion", "--symbol-dce"])
    small = tl.reduce(tl.parse(FUSED.replace("T", type).replace("ADD", add)), step)
    assert len(list(small.walk())) <= 11 and small.pipeline[0].name.split()[1:] == ["--affine-loop-fusion"]
    (tmp_path / "bug.mlir").write_text(small.report)
    commands = "\n".join(re.findall(r"^//   (run.*|cat .*)", small.report, re.MULTILINE))
    printed = subprocess.run(["sh", "-c", commands], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    got, expected = re.search(r"is (\S+), not (\S+)\.$", small.verdict.reason).groups()
    assert [*map(float, printed.split())] == [float(expected), float(got)]
