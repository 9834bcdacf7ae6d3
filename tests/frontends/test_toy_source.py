import pickle

import numpy as np
import pytest
from support import assert_round_trips, assert_text

import tensorlab as tl

PAIR = "struct Pair { var a; var b; }\n"


def value_of(source):
    return tl.run(tl.from_toy(source), backend="reference").tolist()


def test_only_literals_and_reshapes_have_shapes():
    module = tl.from_toy("def twice(x) { return x + x; } def main() { var a<2, 1> = [1, 2]; print(twice(a)); }")
    assert_round_trips(module)
    assert_text(
        module,
        """
        toy.func private @twice(%x: tensor<*xf64>) -> tensor<*xf64> {
          %0 = toy.add %x, %x : tensor<*xf64>
          toy.return %0 : tensor<*xf64>
        }
        toy.func @main() {
          %0 = toy.constant dense<[1.0, 2.0]> : tensor<2xf64>
          %1 = toy.reshape(%0 : tensor<2xf64>) to tensor<2x1xf64>
          %2 = toy.generic_call @twice(%1) : (tensor<2x1xf64>) -> tensor<*xf64>
          toy.print %2 : tensor<*xf64>
          toy.return
        }""",
    )


@pytest.mark.parametrize("text", ["2 + 3 * 4", "(2 + 3) * 4", "2 * 3 + 4 * .5", "1. + 2e2 + 0.25", "((2))"])
def test_arithmetic_reads_as_in_python(text):
    assert value_of(f"def main() {{ return {text}; }}") == eval(text)


def test_structs_nest_and_pass_through_functions():
    source = """
    struct Box { Pair inner; var c; }
    def unbox(Box box) { return box.inner; }
    def main() { Box box = {{[1, 2], [3, 4]}, 5}; var pair = unbox(box); return pair.a * unbox(box).b; }"""
    assert value_of(PAIR + source) == [3, 8]


def test_a_function_without_a_result_can_be_called(capsys):
    tl.run(tl.from_toy("def show(x) { print(x);; return; print(x); } def main() { show([1]); }"), backend="reference")
    assert capsys.readouterr().out == "1.000000\n"


def test_a_long_sum_needs_no_recursion():
    module = tl.from_toy("def main() { return " + " + ".join(["1"] * 6000) + "; }")
    assert tl.run(module, backend="reference") == 6000
    assert "The first 150 of 12,002 nodes" in repr(module.metadata["ast"].graph())


def test_a_module_keeps_its_tree_through_passes_and_pickling():
    module = tl.apply(tl.from_toy("def main() { var a<1> = 2; return a; }"), "canonicalize")
    assert pickle.loads(pickle.dumps(module)).metadata["ast"].definitions[0].name == "main"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def main() { var alpha = 1; print(@alpah); }", "unknown variable 'alpah'. Did you mean 'alpha'?"),
        ("def main() { print(@transpos(1)); }", "unknown function 'transpos'. Did you mean 'transpose'?"),
        ("def main() { @later(); } def later() {}", "cannot be used until after its definition"),
        ("def f(x) { return @f(x); }", "cannot be used until after its definition"),
        ("def main() { @Piar p = {1, 2}; }", "unknown struct 'Piar'. Did you mean 'Pair'?"),
        ("def f(Pair p) { return p.@c; }", "a struct Pair {a, b} has no member 'c'"),
        ("def f(x) { return x.@a; }", "a tensor has no member 'a'"),
        ("def f() { var p = {1, 2}; return p.@a; }", "with a struct's name"),
        (
            "def f() { Pair p = @{1, {2}}; }",
            "needs a struct Pair {a, b}, but this is a struct literal {tensor, {tensor}}",
        ),
        ("def f(Pair p) { print(@p); }", "'print' needs a tensor"),
        ("def f(Pair p) { return 1 + @p; }", "'+' needs a tensor"),
        ("def f() { var a = 1; var @a = 2; }", "'a' is already defined"),
        ("def f(a, @a) {}", "'a' is already defined"),
        ("def f() {} def @f() {}", "'f' is already defined"),
        ("def @print(x) {}", "built in"),
        ("def f() { @print(1, 2); }", "takes 1 argument, but is given 2"),
        ("def f() { var a = @print(1); }", "returns nothing"),
        ("def f() { return 2 @- 1; }", "no operator '-'"),
        ("def f() { return [@-1]; }", "no negative numbers"),
        ("def f(a) { a @= 1; }", "A variable cannot change"),
        ("def f(a) { @retrun a; }", "Did you mean 'return'?"),
        ("def f() { var a = 1@\n var b = 2; }", "expected ';'"),
        ("def f() { return [[1, 2], @[3]]; }", "this is a tensor of shape <1>, but the first item is"),
        ("def f() { return @[]; }", "at least one element"),
        ("def f() { return @1e999; }", "too large"),
        ("def f() { var a<@2.5> = 1; }", "expected a size"),
        ("def f() { var @a<2, 2> = [1, 2, 3]; }", "cannot make <2, 2> of <3>"),
        ("def f() { return [1, 2] @* [1, 2, 3]; }", "one shape, but has <2> and <3>"),
        ("struct @Empty {}", "at least one member"),
        ("@print(1);", "Statements belong in a function"),
        ("def f() { var @é = 1; }", "U+00E9"),
    ],
)
def test_an_error_points_at_its_cause(source, message):
    """`@` marks the place."""
    with pytest.raises(tl.Error) as caught:
        tl.from_toy(PAIR + source.replace("@", ""), filename="mine.toy")
    location = caught.value.location
    assert message in caught.value.message
    assert (location.file, location.line, location.column) == ("mine.toy", 2, source.index("@") + 1)


@pytest.mark.parametrize(
    "expression",
    [
        "(" * 5000 + "1" + ")" * 5000,
        "1 + 1 * transpose(" * 5000 + "1" + ")" * 5000,
        "[" * 33 + "1" + "]" * 33,
        "{" * 65 + "1" + "}" * 65,
        "x" + ".a" * 5000,
    ],
    ids=lambda text: text[:3],
)
def test_too_much_nesting_is_refused(expression):
    with pytest.raises(tl.Error, match=r"at most|levels deep"):
        tl.from_toy(f"def main(x) {{ return {expression}; }}")


def test_two_hundred_levels_work():
    assert value_of("def main() { return " + "1 + 1 * transpose(" * 200 + "1" + ")" * 200 + "; }") == 201


def test_structs_cannot_double_without_end():
    source = "struct S0 { var a; }" + "".join(f"struct S{n + 1} {{ S{n} a; S{n} b; }}" for n in range(60))
    with pytest.raises(tl.Error, match="at most 4,096 tensors"):
        tl.from_toy(source)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_load_as_editors_save_them(tmp_path, encoding):
    path = tmp_path / "program.TOY"
    path.write_bytes("# Größe\r\ndef main() {\r\n\treturn\xa0[1, 2];\r\n}".encode(encoding))
    np.testing.assert_array_equal(tl.run(tl.load(path), backend="reference"), [1, 2])
