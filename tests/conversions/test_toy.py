import numpy as np
import pytest
from support import BACKENDS, assert_round_trips, assert_same_results, mlir_opt, op_names

import tensorlab as tl

OPTIMISE = "inline,canonicalize,toy-shape-inference,canonicalize,cse"
CONVERSIONS = ["convert-toy-to-affine", "convert-toy-to-stablehlo"]
STAGES = ["", "inline", OPTIMISE, *(f"{OPTIMISE},{name}" for name in CONVERSIONS)]

X = np.arange(12.0).reshape(2, 3, 2)
PROGRAM = f"""
struct Scaled {{ var data; var by; }}
def scale(Scaled s) {{ var by<2, 3, 2> = s.by * s.by; return s.data * by; }}
def main() {{
  Scaled s = {{{X.tolist()}, 1.5}};
  var ones<3, 4> = 1;
  var a<3, 4> = transpose(scale(s));
  print(s.by + 1);
  var b<2, 1, 6> = transpose(a + ones);
  return b;
}}"""
EXPECTED = ((X * 2.25).T.reshape(3, 4) + 1).T.reshape(2, 1, 6)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("pipeline", STAGES)
def test_every_stage_computes_what_numpy_does(pipeline, backend, capsys):
    module = tl.apply(tl.from_toy(PROGRAM), pipeline)
    assert_round_trips(module)
    np.testing.assert_array_equal(tl.run(module, backend=backend), EXPECTED)
    assert capsys.readouterr().out == "2.500000\n"


def test_inference_leaves_nothing_unranked():
    module = tl.apply(tl.from_toy(PROGRAM), OPTIMISE)
    assert "*" not in module.text(generic=True) and "toy.cast" not in op_names(module)
    assert tl.apply(module, "toy-shape-inference") is module


def test_inference_leaves_generic_code_alone():
    module = tl.from_toy("def f(x) { return transpose(x) * x; } def main() { print(transpose(f([1]))); }")
    assert tl.apply(module, "toy-shape-inference") is module


def test_a_mismatch_names_the_shapes_and_the_calls():
    source = (
        "def f(a, b) { return a * b; }\ndef g(a) { return f(a, transpose(a)); }\ndef main() { print(g([[1, 2]])); }"
    )
    with pytest.raises(tl.VerifyError) as caught:
        tl.apply(tl.from_toy(source), OPTIMISE)
    assert str(caught.value).startswith(
        "line 1: 'toy.mul' needs two operands of one shape, but has <1, 2> and <2, 1>. "
        "It was called from line 2, from line 3.\ndef f(a, b)"
    )


@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_only_print_survives_a_conversion(conversion):
    module = tl.apply(tl.from_toy(PROGRAM), [OPTIMISE, conversion])
    assert {name for name in op_names(module) if name.startswith("toy.")} == {"toy.print"}
    assert tl.apply(module, conversion) is module


@pytest.mark.parametrize("conversion", CONVERSIONS)
@pytest.mark.parametrize(
    ("done", "obstacle"),
    [("", "the call to @scale"), ("inline", "a struct"), ("inline,canonicalize", r"tensor<\*xf64>")],
)
def test_a_conversion_says_what_to_run_first(conversion, done, obstacle):
    with pytest.raises(tl.UnsupportedError, match=f"{obstacle}.* Run inline,canonicalize,toy-shape-inference first"):
        tl.apply(tl.apply(tl.from_toy(PROGRAM), done), conversion)


@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_parameters_of_known_shape_convert(conversion):
    module = tl.parse("""toy.func @main(%x: tensor<2x3x2xf64>) -> tensor<12xf64> {
      %0 = toy.cast %x : tensor<2x3x2xf64> to tensor<2x3x2xf64>
      %1 = toy.reshape(%0 : tensor<2x3x2xf64>) to tensor<12xf64>
      toy.return %1 : tensor<12xf64>
    }""")
    assert_same_results(module, tl.apply(module, conversion), X)


@pytest.mark.parametrize("source", ["def main(x) { print(x); }", "def main() { return {1, 2}; }"])
def test_no_pass_is_suggested_where_none_would_help(source):
    with pytest.raises(tl.UnsupportedError, match="must take tensors of static shape, and return no struct"):
        tl.apply(tl.from_toy(source), [OPTIMISE, "convert-toy-to-affine"])


def test_every_buffer_is_freed_unless_it_is_returned():
    names = op_names(tl.apply(tl.from_toy(PROGRAM), [OPTIMISE, "convert-toy-to-affine"]))
    assert names.count("memref.dealloc") == names.count("memref.alloc") - 1


def test_a_huge_splat_lowers_to_a_loop():
    module = tl.from_toy("def main() { var a<10000, 10000> = 1; print(a); }")
    assert op_names(tl.apply(module, [OPTIMISE, "convert-toy-to-affine"])).count("affine.store") == 1


@pytest.mark.tool
def test_mlir_reads_the_loops():
    module = tl.from_toy(PROGRAM.replace("print(s.by + 1);", ""))
    assert "affine.for" in mlir_opt(str(tl.apply(module, [OPTIMISE, "convert-toy-to-affine"])))
