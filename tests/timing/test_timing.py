"""`benchmark` and `compare` on real programs. Nothing here depends on how long they take."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorlab as tl

ONE_ROUND = 1e-9
X = np.linspace(1, 2, 64, dtype=np.float32)
RECIPROCAL = tl.rule("stablehlo.divide(x, 64.0) -> stablehlo.multiply(x, 0.015625)")


def norm(x):
    return x / jnp.sqrt((x * x).mean() + 1e-6)


def binary(op, type="tensor<4xf32>"):
    return tl.parse(f"""func.func @main(%a: {type}, %b: {type}) -> {type} {{
      %c = arith.{op} %a, %b : {type}
      return %c : {type}
    }}""")


def test_a_run_uses_what_a_benchmark_compiled_and_the_next_benchmark_does_not():
    traced = []
    counting = tl.Dialect("counting")
    counting.op("same", operands={"x": "tensor"}, results={"y": "tensor"}, run=lambda _, op, x: traced.append(op) or x)
    module = tl.parse("""func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
      %y = "counting.same"(%x) : (tensor<64xf32>) -> tensor<64xf32>
      return %y : tensor<64xf32>
    }""")
    tl.benchmark(module, inputs=(X,), seconds=ONE_ROUND)
    once = len(traced)
    assert (tl.run(module, X) == X).all() and len(traced) == once > 0
    tl.benchmark(module, inputs=(X,), seconds=ONE_ROUND)
    assert len(traced) == 2 * once


def test_a_rewrite_that_xla_already_makes_gives_the_same_program():
    before = tl.from_jax(norm, X)
    comparison = tl.compare(before, tl.apply(before, [RECIPROCAL]), inputs=(X,), seconds=ONE_ROUND)
    assert comparison.diff
    assert comparison.verdict
    assert comparison.speed.status == "same program"


def test_a_module_is_the_same_program_as_the_function_it_came_from():
    timings = tl.benchmark(tl.from_jax(norm, X), jax.jit(norm), {"numpy": np.tanh}, seconds=ONE_ROUND)
    assert list(timings) == ["module", "norm", "numpy"]
    assert [speed.status for speed in timings.speeds.values()] == ["same program", "too few samples"]
    assert timings["numpy"].compile_seconds is None


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda x, y: x * X, lambda x, y: x * X[::-1]),
        (lambda x, y: -x, lambda x, y: -y),
        (lambda x, y: x - y, lambda x, y: y - x),
        (lambda x, y: jax.pure_callback(np.abs, x, x), lambda x, y: jax.pure_callback(np.sort, x, x)),
    ],
    ids=["large constants", "unused arguments", "operand order", "callbacks"],
)
def test_programs_that_only_look_alike_are_not_the_same(first, second):
    timings = tl.benchmark(jax.jit(first), jax.jit(second), inputs=(X, X + 1), seconds=ONE_ROUND)
    assert timings.speeds["lambda 2"].status == "too few samples"


def test_xla_estimates_the_work_that_reassociation_saves():
    args = np.ones((16, 16), np.float32), np.ones((16, 16), np.float32), X[:16]
    left, right = tl.from_jax(lambda a, b, v: (a @ b) @ v, *args), tl.from_jax(lambda a, b, v: a @ (b @ v), *args)
    timings = tl.compare(left, right, inputs=[args], seconds=ONE_ROUND).timings
    assert [each.estimates.flops for each in timings.values()] == [2 * 16**3 + 2 * 16**2, 4 * 16**2]


def test_programs_that_differ_get_no_speed_up():
    comparison = tl.compare(binary("divf"), binary("addf"), seconds=ONE_ROUND)
    assert comparison.verdict.status == "differ"
    assert (comparison.speed.status, comparison.speed.speedup) == ("different results", None)


def test_generated_arguments_have_the_structure_that_was_imported():
    seen = []
    module = tl.from_jax(lambda params, x: params["w"] * x, {"w": X}, X)
    tl.benchmark(module, lambda params, x: seen.append(params["w"].shape), seconds=ONE_ROUND)
    assert set(seen) == {(64,)}


def test_programs_of_different_precision_share_their_arguments():
    timings = tl.benchmark(binary("addf"), binary("addf", "tensor<4xf64>"), device="cpu", seconds=ONE_ROUND)
    assert [each.estimates.bytes_accessed for each in timings.values()] == [48, 96]
    assert not jax.enable_x64.value


def test_the_callers_arrays_are_not_written():
    doubling = tl.parse("""func.func @main(%m: memref<f64>) {
      %x = memref.load %m[] : memref<f64>
      %y = arith.addf %x, %x : f64
      memref.store %y, %m[] : memref<f64>
      return
    }""")
    array = np.array(1.0)
    tl.benchmark(doubling, lambda m: m.fill(7), inputs=(array,), seconds=ONE_ROUND)
    assert array == 1


def test_a_result_is_timed_against_a_destination():
    returning = tl.parse("func.func @main(%x: f32) -> f32 { return %x : f32 }")
    storing = tl.parse("func.func @main(%x: f32, %m: memref<f32>) { memref.store %x, %m[] : memref<f32> return }")
    assert list(tl.compare(storing, returning, inputs=(1.5,), seconds=ONE_ROUND).timings) == ["before", "after"]


def test_what_subjects_print_is_dropped(capsys):
    tl.benchmark(tl.from_toy("def main() { print([1, 2]); }"), lambda: print("noise"), seconds=ONE_ROUND)
    assert capsys.readouterr() == ("", "")


def test_a_failed_assertion_is_raised_by_benchmark_and_reported_by_compare():
    failing = tl.parse('func.func @main(%ok: i1) { cf.assert %ok, "not ok" return }')
    with pytest.raises(tl.RunError, match="not ok"):
        tl.benchmark(failing, inputs=(False,))
    comparison = tl.compare(failing, failing, inputs=(False,))
    assert comparison.timings is None
    assert "not ok" in comparison.obstacle


def test_an_interrupt_comes_through_and_output_is_restored(capsys):
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tl.benchmark(interrupted)
    print("back")
    assert capsys.readouterr().out == "back\n"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: tl.benchmark(), "needs a module or a callable"),
        (lambda m: tl.benchmark(m, X), "Arguments go in inputs="),
        (lambda m: tl.benchmark(str(m)), "Parse it first"),
        (lambda m: tl.benchmark(m, inputs=X), r"write \(x,\)"),
        (lambda m: tl.benchmark(m, inputs=(X,)), "takes 2 arguments"),
        (lambda m: tl.benchmark(m, tl.parse("func.func @main() { return }")), "module 2 takes 0 arguments"),
        (lambda m: tl.benchmark(m, seconds=0), "seconds must be a positive number"),
        (lambda m: tl.benchmark(m, device="cpus"), "Did you mean 'cpu'"),
        (lambda m: tl.benchmark(np.tanh), "(?s)cannot time tanh: it raised TypeError.*inputs="),
        (lambda m: tl.compare(m, np.tanh), "expected a module"),
        (lambda m: tl.compare(m, m, second=1), "Did you mean 'seconds'"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(tl.Error, match=message):
        call(binary("addf"))


@pytest.mark.parametrize(("function", "backend"), [(jnp.exp, "native"), (lambda x: jnp.linalg.cholesky(x) + x, "jax")])
def test_nothing_is_estimated_of_a_program_with_a_custom_call(function, backend):
    x = np.eye(4, dtype=np.float32)
    timings = tl.benchmark(tl.from_jax(function, x), inputs=(x,), backend=backend, device="cpu", seconds=ONE_ROUND)
    assert timings.entries[0].estimates == (None,) * 4
    html = timings._repr_mimebundle_()["text/html"]
    assert "transcendentals" not in html and "XLA has no estimates" in html
