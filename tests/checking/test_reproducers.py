"""Each test runs the cell that a blame shows, in a namespace of its own."""

import pickle
import re
import sys
from html import unescape

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import op_names

import tensorlab as tl
from tensorlab.rewrite import Pass, pipeline

PROGRAM = """func.func @main(%x: i32, %y: i32) -> i32 {
  %a = arith.muli %x, %y : i32 loc("net/first/mul")
  %b = arith.subi %a, %y : i32 loc("net/second/sub")
  %c = arith.xori %b, %x : i32 loc("net/third/xor")
  return %c : i32
}"""
WRONG = "arith.subi(x, y) -> arith.addi(x, y)"


def pasted(blame):
    bundle = blame._repr_mimebundle_()
    cell = bundle["text/plain"].partition("Reproducer:\n")[2].partition("\n\n")[0]
    shown = re.search(r'user-select:all">(.*?)</div>', bundle["text/html"], re.DOTALL)[1]
    assert cell == unescape(re.sub("<[^>]*>", "", shown)) == blame.cell
    statements, _, last = cell.rpartition("\n")
    exec(statements, namespace := {})
    return eval(last, namespace)


def reproduced(module, pipeline, **options):
    blame = tl.trace(tl.parse(module) if isinstance(module, str) else module, pipeline, check=options or True).blame
    again = pasted(blame)
    assert (again.rule, again.scope, again.example.reason) == (blame.rule, blame.scope, blame.example.reason)
    return blame


def decorated():
    @tl.rule("arith.subi(x, y)")
    def in_one_layer(op):
        return "arith.addi(x, y)" if "second" in op.location.scope else None

    return in_one_layer


class Adder(tl.Mutator):
    def mutate_op(self, op):
        return self.builder.arith.addi(*op.operands) if op.name == "arith.subi" else super().mutate_op(op)


SOUND = tl.rule("arith.xori(x, y) -> arith.subi(arith.ori(x, y), arith.andi(x, y))")
COMMAND = [sys.executable, "-S", "-c", "import sys; print(sys.stdin.read().replace('subi', \"addi\"))"]
STEPS = {
    "unnamed": (tl.rule(WRONG), False),
    "named": (tl.rule(WRONG, name='it\'s "cse"\n\\'), False),
    "named as a pass": (tl.rule(WRONG, name="cse"), False),
    "set": (tl.rule("arith.muli(x, 1) -> x") + tl.rule(WRONG), False),
    "list": ([["cse"], [tl.rule(WRONG), SOUND]], False),
    "external": (tl.external_pass(COMMAND, timeout=30), False),
    "decorated": (decorated(), True),
    "another of that name": (decorated(), True),
    "mixed set": (tl.rule("arith.muli(x, 1) -> x") + decorated(), True),
    "lambda": (lambda module: tl.apply(module, tl.rule(WRONG)), True),
    "mutator class": (Adder, True),
    "mutator": (Adder(), True),
}


@pytest.mark.parametrize("kind", STEPS)
def test_the_cell_gives_the_same_blame(kind):
    step, is_recalled = STEPS[kind]
    blame = reproduced(PROGRAM, ["cse", step])
    assert (op_names(blame.reproducer), blame.scope) == (["arith.subi"], "net/second/sub")
    assert ("tl.recall(" in blame.cell) == is_recalled and "tl.parse(" in blame.cell
    assert ", in net/second/sub\nThe program goes wrong" in blame._repr_mimebundle_()["text/plain"]


def test_a_built_in_pass_keeps_its_options(monkeypatch):
    def careless(module, log, *, how: "str" = "arith.subi"):
        return tl.apply(module, tl.rule(f"arith.subi(x, y) -> {how}(x, y)"))

    monkeypatch.setattr(pipeline, "find_pass", lambda name: Pass(name, "", careless))
    assert "['careless{how=arith.addi}']" in reproduced(PROGRAM, "careless{how=arith.addi}").cell


def test_a_logged_pass_gives_a_check_of_two_texts(tmp_path):
    (tmp_path / "log").write_text(f"// -----// IR Dump After Mine (mine) //----- //\n{PROGRAM.replace('subi', 'addi')}")
    blame = tl.load_trace(tmp_path / "log", source=tl.parse(PROGRAM), check={"inputs": (3, 4)}).blame
    assert pasted(blame).reason == blame.example.reason and "recall" not in blame.cell


def test_an_object_has_one_name_however_often_it_is_blamed():
    step = decorated()
    assert reproduced(PROGRAM, [step]).cell == reproduced(PROGRAM, [step]).cell
    with pytest.raises(tl.Error, match="no blame in this process has kept 'absent'"):
        tl.recall("absent")


def test_a_program_s_strings_stay_text():
    text = PROGRAM.replace("net/second/sub", r"a\22\22\22); 1/0 # \\n <b>$x$ é\0A" + "x" * 2000)
    assert reproduced(text, [tl.rule(WRONG)]).scope.startswith('a"""); 1/0 # \\n <b>$x$ é\n')


@pytest.mark.parametrize(
    ("replacement", "options"),
    [
        ("arith.mulf(x, -1.000001)", {"rtol": np.float32(1e-8), "atol": 0.0, "seed": 3}),
        ("arith.subf(0.0, x)", {"floats": "strict"}),
        ("arith.subf(x, arith.addf(x, x))", {"floats": "strict", "inputs": [(1.0,), (-np.inf,)]}),
        ("x", {"backend": "jax"}),
    ],
)
def test_the_options_are_kept(replacement, options):
    text = "func.func @main(%x: f32) -> f32 { %r = arith.negf %x : f32  return %r : f32 }"
    cell = reproduced(text, [tl.rule(f"arith.negf(x) -> {replacement}")], **options).cell
    assert all(repr(name) in cell for name in options) and "recall" not in cell


# It adds 1 where x - y is 1234 * 1234, which takes more than luck or the program's constants to find.
RARELY_WRONG = tl.rule(
    "arith.xori(x, y) -> arith.addi(arith.subi(arith.ori(x, y), arith.andi(x, y)),"
    " arith.subi(1, arith.minui(1, arith.subi(arith.subi(x, y), arith.muli(1234, 1234)))))"
)


@pytest.mark.parametrize("size", [2, 1000])
@pytest.mark.parametrize("option", ["inputs", "fixed"])
def test_a_rare_fault_gets_the_values_that_reached_it(size, option):
    x, y = np.full(size, 2, np.int32), np.full(size, 1234 * 1234 + 2, np.int32)
    given = {"inputs": (x, y)} if option == "inputs" else {"fixed": {0: x, "y": y}}
    blame = reproduced(PROGRAM.replace("i32", f"tensor<{size}xi32>"), [RARELY_WRONG], **given)
    assert op_names(blame.reproducer) == ["arith.xori"]
    assert "np.array([1522758], 'int32')" in blame.cell


def test_a_rare_fault_in_a_loop_gets_the_values_of_its_turn():
    text = """func.func @main(%a: memref<9xi32>, %y: i32) {
      affine.for %i = 0 to 9 {
        %x = affine.load %a[%i] : memref<9xi32>
        %r = arith.xori %x, %y : i32
        affine.store %r, %a[%i] : memref<9xi32>
      }
      return
    }"""
    a = np.arange(9, dtype=np.int32) + 1234 * 1234
    assert "(np.int32(1522761), np.int32(5))" in reproduced(text, [RARELY_WRONG], inputs=(a, 5)).cell


def test_a_fault_in_one_of_several_functions_is_reproduced():
    text = PROGRAM.replace("main", "sound").replace("subi", "ori") + PROGRAM.replace("main", "other")
    blame = reproduced(text, [tl.rule(WRONG)])
    assert (blame.verdict.entry, op_names(blame.reproducer)) == ("other", ["arith.subi"])


def test_a_race_is_reproduced():
    text = """func.func @main(%a: memref<8xi32>, %b: memref<8xi32>) {
      affine.for %i = 0 to 8 {
        %x = affine.load %b[%i] : memref<8xi32>
        affine.store %x, %a[%i] : memref<8xi32>
      }
      affine.for %j = 1 to 8 {
        %x = affine.load %a[%j - 1] : memref<8xi32>
        affine.store %x, %a[%j] : memref<8xi32>
      }
      return
    }"""

    def parallel(module):
        return tl.parse(str(module).replace("affine.for %j = 1 to 8", "affine.parallel (%j) = (1) to (8)"))

    assert op_names(reproduced(text, [parallel]).reproducer).count("affine.for") == 1


def test_a_dropped_stop_gradient_is_reproduced():
    model = tl.from_jax(lambda x: jnp.sin(x) * jax.lax.stop_gradient(jnp.cos(x)), np.float32([1, 2, 3]))

    @tl.rule("stablehlo.composite(x)")
    def dropped(x):
        return x

    blame = reproduced(model, [dropped])
    assert "gradient" in blame.example.reason and len(blame.reproducer["main"].body.ops) == 2


def test_a_step_that_knows_the_very_ops_gets_those_ops():
    module = tl.parse(PROGRAM)
    target = module["main"].body.ops[1].result
    rule = tl.rule("arith.subi(x, y)")(lambda op: "arith.addi(x, y)" if op.result is target else None)
    assert [op.result for op in reproduced(module, [rule]).reproducer["main"].body.ops[:-1]] == [target]


def test_a_step_that_knows_the_very_module_gets_the_whole_program():
    module = tl.parse(PROGRAM)
    assert reproduced(module, [lambda m: tl.apply(m, tl.rule(WRONG)) if m is module else m]).reproducer is module


def test_inputs_that_cannot_shrink_are_recalled():
    text = PROGRAM.replace("i32", "tensor<1000xi32>")
    x, y = np.full(1000, 2, np.int32), np.full(1000, 1234 * 1234 + 2, np.int32)

    def when_long(module):
        return tl.apply(module, [RARELY_WRONG]) if "1000" in str(module) else module

    assert "tl.recall('inputs'" in reproduced(text, [when_long], inputs=(x, y)).cell


def test_one_wrong_layer_of_a_wide_model_is_a_few_ops():
    def net(weights, x):
        for number, w in enumerate(weights):
            with jax.named_scope(f"h_{number}"):
                x = x + jax.nn.gelu(x @ w)
        return x

    @tl.rule("stablehlo.multiply(0.044715, x)")
    def typo(op):
        return f"stablehlo.divide(x, {1 / (0.04715 if 'h_2/' in op.location.scope else 0.044715)})"

    *weights, x = np.random.default_rng(0).standard_normal((5, 128, 128), np.float32) / 8
    blame = reproduced(tl.from_jax(net, weights, x * 8), [typo], inputs=(weights, x * 8))
    assert "/h_2/" in blame.scope and len(op_names(blame.reproducer)) <= 3 and ".py" not in blame.cell


def test_a_large_constant_becomes_an_argument():
    table = np.random.default_rng(0).standard_normal((100, 100), np.float32)
    rule = tl.rule("stablehlo.subtract(x, y) -> stablehlo.add(x, y)")
    assert len(reproduced(tl.from_jax(lambda x: jnp.tanh(x) - table, table), [rule]).cell) < 600


def test_a_blame_keeps_its_cell_through_pickling():
    blame = reproduced(PROGRAM, [tl.rule(WRONG)])
    assert pickle.loads(pickle.dumps(blame)).cell == blame.cell
