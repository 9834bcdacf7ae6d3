import re

import pytest
from support import BACKENDS, assert_pass, assert_round_trips, op_names

import tensorlab as tl

EVERY_OP = """\
module {
  toy.func private @first(%s: !toy.struct<tensor<*xf64>, !toy.struct<tensor<*xf64>>>) -> tensor<*xf64> {
    %0 = toy.struct_access %s[0] : !toy.struct<tensor<*xf64>, !toy.struct<tensor<*xf64>>> -> tensor<*xf64>
    toy.return %0 : tensor<*xf64>
  }
  toy.func @main() {
    %0 = toy.struct_constant [dense<2.000000e+00> : tensor<2xf64>, [dense<1.000000e+00> : tensor<f64>]] : S
    %1 = toy.generic_call @first(%0) : (S) -> tensor<*xf64>
    %2 = toy.constant dense<[1.000000e+00, 3.000000e+00]> : tensor<2xf64>
    %3 = toy.cast %1 : tensor<*xf64> to tensor<2xf64>
    %4 = toy.add %2, %3 : tensor<2xf64>
    %5 = toy.mul %4, %1 : (tensor<2xf64>, tensor<*xf64>) -> tensor<*xf64>
    %6 = toy.reshape(%5 : tensor<*xf64>) to tensor<1x2xf64>
    %7 = toy.transpose(%6 : tensor<1x2xf64>) to tensor<2x1xf64>
    toy.print %7 : tensor<2x1xf64>
    toy.return
  }
}""".replace("S", "!toy.struct<tensor<*xf64>, !toy.struct<tensor<*xf64>>>")


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_op_prints_as_written_and_runs(backend, capsys):
    module = tl.parse(EVERY_OP)
    assert set(op_names(module)) == {name for name in tl.ops() if name.startswith("toy.")}
    assert str(module).split() == EVERY_OP.split()
    assert_round_trips(module)
    tl.run(module, backend=backend)
    assert capsys.readouterr().out == "6.000000\n10.000000\n"


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("%0 = toy.transpose(%x : tensor<2x3xf64>) to tensor<2x3xf64>", "gives (tensor<3x2xf64>)"),
        ("%0 = toy.reshape(%x : tensor<2x3xf64>) to tensor<5xf64>", "6 elements, not 5"),
        ("%0 = toy.reshape(%x : tensor<2x3xf64>) to tensor<*xf64>", "static shape"),
        ("%0 = toy.cast %x : tensor<2x3xf64> to tensor<6xf64>", "only forget or state a shape"),
        ("%0 = toy.constant dense<1.0> : tensor<f32>", "a tensor of f64"),
        ("%0 = toy.add %x : tensor<2x3xf64>", "takes 2 operands"),
        ("%0 = toy.struct_access %s[1] : !toy.struct<tensor<*xf64>> -> tensor<*xf64>", "reads member 1"),
        ("%0 = toy.struct_constant [] : !toy.struct<tensor<*xf64>>", "a list of 1 value"),
        ("%0 = toy.struct_constant [1.0] : !toy.struct<tensor<*xf64>>", "a dense constant"),
        ("%0 = toy.struct_constant [1.0] : !toy.struct<f64>", "tensors or structs"),
        ("toy.generic_call @f() : () -> ()", "passes () to @f"),
        ("toy.return %x : tensor<2x3xf64>", "declared to return ()"),
    ],
)
def test_a_wrong_op_is_refused(op, message):
    end = "" if "return" in op else "toy.return"
    with pytest.raises(tl.Error, match=re.escape(message)) as caught:
        tl.parse(f"toy.func @f(%x: tensor<2x3xf64>, %s: !toy.struct<tensor<*xf64>>) {{\n{op}\n{end} }}")
    assert caught.value.location.line == 2


def test_print_writes_a_row_on_each_line(capsys):
    source = "def main() { print(2); print([0, 0.00000125]); print([[[1, 2]], [[3, 4.5]]]); }"
    tl.run(tl.from_toy(source), backend="reference")
    assert capsys.readouterr().out == "2.000000\n0.000000 1.250000e-06\n1.000000 2.000000\n3.000000 4.500000\n"


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("body", ["return x + [1];", "var y<3> = x; return y;"])
def test_shapes_that_do_not_fit_fail_where_they_meet(backend, body):
    with pytest.raises(tl.RunError, match="<2>") as caught:
        tl.run(tl.from_toy(f"\ndef f(x) {{ {body} }}\ndef main() {{ print(f([1, 2])); }}"), backend=backend)
    assert caught.value.location.line == 2


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return transpose(transpose(x));", "return x;"),
        ("var a<4> = x; var b<4, 1> = a; return b;", "var b<4, 1> = x; return b;"),
        ("var a<4> = x; var b<4> = a; return b;", "var a<4> = x; return a;"),
        ("var a<2, 1> = [1, 2]; return a;", "return [[1], [2]];"),
        ("var a<2> = 7; return a;", "return [7, 7];"),
        ("return transpose([[1, 2]]) * [[3], [3]];", "return transpose([[1, 2]]) * [[3], [3]];"),
    ],
)
def test_canonicalize_simplifies_shapes_and_leaves_arithmetic(before, after):
    texts = (str(tl.from_toy(f"def main(x) {{ {body} }}")) for body in (before, after))
    assert_pass("canonicalize", *texts, [[1.0, 2.0], [3.0, 4.0]])


def test_reshapes_do_not_merge_through_a_scalar():
    text = """toy.func @main(%x: tensor<1xf64>) -> tensor<3xf64> {
      %0 = toy.reshape(%x : tensor<1xf64>) to tensor<f64>
      %1 = toy.reshape(%0 : tensor<f64>) to tensor<3xf64>
      toy.return %1 : tensor<3xf64>
    }"""
    assert_pass("canonicalize", text, text, [2.0])


def test_members_of_constants_fold():
    module = tl.from_toy("struct A { var x; } struct B { var y; A a; } def main() { B b = {1, {[2]}}; return b.a.x; }")
    folded = tl.apply(module, "canonicalize")
    assert op_names(folded) == ["toy.func", "toy.constant", "toy.cast", "toy.return"]
    assert tl.run(folded, backend="reference").tolist() == [2]


def test_inlining_casts_ranked_arguments():
    module = tl.apply(tl.from_toy("def f(x) { return x * x; } def main() { return f([3]); }"), "inline")
    assert op_names(module) == ["toy.func", "toy.constant", "toy.cast", "toy.mul", "toy.return"]
    assert tl.run(module, backend="reference").tolist() == [9]


def test_a_reshape_too_large_to_exist_is_not_folded():
    module = tl.apply(tl.from_toy("def main() { var a<99999999999, 99999999999> = 1; print(a); }"), "canonicalize")
    assert "toy.reshape" in op_names(module)
    assert_round_trips(module)


@pytest.mark.parametrize("backend", BACKENDS)
def test_shapes_that_differ_at_run_time_are_reported_as_toy_writes_them(backend):
    module = tl.from_toy("def f(a, b) { return a * b; } def main() { print(f([1], [1, 2, 3])); }")
    with pytest.raises(tl.RunError, match=r"line 1: 'toy.mul' needs two operands of one shape, but has <1> and <3>"):
        tl.run(module, backend=backend)
