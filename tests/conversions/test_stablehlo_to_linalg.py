"""`linalg` made from StableHLO computes what XLA does, and upstream's tools take it."""

import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import BACKENDS, assert_pass, assert_round_trips, assert_same_results, mlir_opt, mlir_tool, op_names
from support.jax_programs import CASES, floats
from support.xla_oracle import assert_gives, program, run_on_xla

import tensorlab as tl

PASS = "convert-stablehlo-to-linalg"
DIALECTS = {"affine", "arith", "builtin", "cf", "complex", "linalg", "math", "scf", "tensor"}


def converted(module):
    result = tl.apply(module, PASS)
    assert {name.partition(".")[0] for name in op_names(result)} <= DIALECTS
    return result


def of_jax(function, *args):
    return converted(tl.from_jax(function, *args))


def test_a_product_is_a_fill_and_a_generic():
    before = """func.func @main(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) -> tensor<2x4xf32> {
      %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
        : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
      return %c : tensor<2x4xf32>
    }"""
    after = """func.func @main(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) -> tensor<2x4xf32> {
      %zero = arith.constant 0.0 : f32
      %empty = tensor.empty() : tensor<2x4xf32>
      %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<2x4xf32>) -> tensor<2x4xf32>
      %c = linalg.generic {
        indexing_maps = [affine_map<(i, k, j) -> (i, k)>, affine_map<(i, k, j) -> (k, j)>,
          affine_map<(i, k, j) -> (i, j)>],
        iterator_types = ["parallel", "reduction", "parallel"]
      } ins(%a, %b : tensor<2x3xf32>, tensor<3x4xf32>) outs(%zeros : tensor<2x4xf32>)
        attrs = {loop.names = ["i", "k", "j"]} {
      ^bb0(%x: f32, %y: f32, %sum: f32):
        %product = arith.mulf %x, %y : f32
        %more = arith.addf %sum, %product : f32
        linalg.yield %more : f32
      } -> tensor<2x4xf32>
      return %c : tensor<2x4xf32>
    }"""
    assert_pass(PASS, before, after, floats(2, 3), floats(3, 4))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
@pytest.mark.parametrize("backend", BACKENDS)
def test_it_computes_what_jax_does(case, backend):
    function, *args = case
    assert_round_trips(module := of_jax(function, *args))
    for got, want in zip(tl.run(module, *args, backend=backend), jax.jit(function)(*args), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        np.testing.assert_allclose(np.float64(got), np.float64(want), rtol=1e-5 * (want.dtype.kind == "f"), atol=1e-5)


def complex_numbers(z, x):
    w = lax.complex(x, -x) * z + x
    functions = jnp.exp(w), jnp.sqrt(w), jnp.log1p(w), jnp.tanh(w), jnp.sign(w), w**z, lax.logistic(w), jnp.square(w)
    parts = abs(w), w.real, w.imag, w.conj(), -w / z, jnp.where(w == z, w, z - 2j), w != z
    return *functions, *parts, w @ z, w.sum(), jnp.pad(w, 1), lax.cumsum(w), w * np.complex64([1, 2j, 3])


@pytest.mark.parametrize("backend", BACKENDS)
def test_complex_numbers_use_their_own_dialect(backend):
    args = floats(3, 2).view(np.complex64)[:, 0], floats(3)
    assert_gives(of_jax(complex_numbers, *args), args, jax.jit(complex_numbers)(*args), [backend])


SUM = """({
  ^bb0(%a: f32, %b: f32):
    %s = stablehlo.add %a, %b : f32
    stablehlo.return %s : f32
})"""
RARE = {
    "reshapes": """
      %r0 = stablehlo.reshape %x : (T(x)) -> tensor<1x3x1x2x1xf32>
      %r1 = stablehlo.reshape %r0 : (tensor<1x3x1x2x1xf32>) -> tensor<6x1xf32>
      %r2 = stablehlo.reshape %y : (f32) -> tensor<1x1xf32>
      %r3 = stablehlo.reshape %r2 : (tensor<1x1xf32>) -> tensor<1xf32>
      %r4 = stablehlo.reshape %r3 : (tensor<1xf32>) -> f32""",
    "no_elements": f"""
      %r0 = stablehlo.slice %x [2:2, 0:3] : (T(x)) -> tensor<0x3xf32>
      %r1 = stablehlo.pad %r0, %y, low = [1, 0], high = [1, 0], interior = [2, 0]
        : (tensor<0x3xf32>, f32) -> tensor<2x3xf32>
      %r2 = stablehlo.dot_general %r0, %r0, contracting_dims = [0] x [0]
        : (tensor<0x3xf32>, tensor<0x3xf32>) -> tensor<3x3xf32>
      %r3 = stablehlo.concatenate %r0, %x, dim = 0 : (tensor<0x3xf32>, T(x)) -> T(x)
      %r4 = stablehlo.dynamic_update_slice %x, %r0, %i, %i : (T(x), tensor<0x3xf32>, i32, i32) -> T(x)
      %r5 = "stablehlo.reduce"(%r0, %y) <{{dimensions = array<i64: 0>}}> {SUM}
        : (tensor<0x3xf32>, f32) -> tensor<3xf32>""",
    "deprecated": """
      %t = stablehlo.transpose %x, dims = [1, 0] : (T(x)) -> tensor<3x2xf32>
      %r0 = stablehlo.dot %x, %t : (T(x), tensor<3x2xf32>) -> tensor<2x2xf32>
      %r1 = stablehlo.broadcast %x, sizes = [2] : (T(x)) -> tensor<2x2x3xf32>
      %r2 = stablehlo.dot_general %y, %y, contracting_dims = [] x [] : (f32, f32) -> f32
      %r3 = stablehlo.get_dimension_size %x, dim = 1 : (T(x)) -> i32""",
    "map": f"""
      %r = "stablehlo.map"(%x, %x) <{{dimensions = array<i64: 0, 1>}}> {SUM} : (T(x), T(x)) -> T(x)""",
    "holes": f"""
      %zero = stablehlo.constant dense<0.0> : tensor<f32>
      %r = "stablehlo.reduce_window"(%x, %zero) <{{
        window_dimensions = array<i64: 1, 2>, base_dilations = array<i64: 1, 2>, window_dilations = array<i64: 1, 3>,
        padding = dense<[[0, 0], [-1, 2]]> : tensor<2x2xi64>
      }}> {SUM} : (T(x), f32) -> tensor<2x3xf32>""",
    "reversed_window": """
      %image = stablehlo.reshape %x : (T(x)) -> tensor<1x1x6xf32>
      %kernel = stablehlo.reshape %x : (T(x)) -> tensor<2x1x3xf32>
      %r = stablehlo.convolution(%image, %kernel) dim_numbers = [b, f, 0]x[o, i, 0]->[b, 0, f],
        window = {stride = [2], reverse = [true]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
        : (tensor<1x1x6xf32>, tensor<2x1x3xf32>) -> tensor<1x2x2xf32>""",
    "unsigned_constants": """
      %r0 = stablehlo.constant dense<[255, 0, 128]> : tensor<3xui8>
      %r1 = stablehlo.constant dense<200> : tensor<3xui8>
      %r2 = stablehlo.maximum %r0, %r1 : tensor<3xui8>
      %far = stablehlo.constant dense<7> : tensor<ui32>
      %r3 = stablehlo.dynamic_slice %r0, %far, sizes = [2] : (tensor<3xui8>, tensor<ui32>) -> tensor<2xui8>""",
}
ARRAYS = {"x": floats(2, 3), "y": np.float32(1.5), "i": np.int32(5)}


@pytest.mark.parametrize("name", RARE)
def test_ops_that_jax_seldom_emits_compute_what_xla_does(name):
    text = program(RARE[name], **ARRAYS)
    assert_gives(converted(tl.parse(text)), ARRAYS.values(), run_on_xla(text, *ARRAYS.values()))


OPEN = """func.func @main(%x: tensor<?x?xf32>, %y: tensor<?xf32>)
    -> (tensor<?x?xf32>, tensor<?xf32>, tensor<?x?xf32>, tensor<?x?xf32>, tensor<?xf32>) {
  %first = arith.constant 0 : index
  %n = tensor.dim %x, %first : tensor<?x?xf32>
  %shape = tensor.from_elements %n, %n : tensor<2xindex>
  %t = stablehlo.transpose %x, dims = [1, 0] : (tensor<?x?xf32>) -> tensor<?x?xf32>
  %back = stablehlo.reverse %x, dims = [0] : tensor<?x?xf32>
  %p = stablehlo.dot_general %back, %t, contracting_dims = [1] x [0]
    : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
  %wide = stablehlo.dynamic_broadcast_in_dim %y, %shape, dims = [1]
    : (tensor<?xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  %sum = stablehlo.add %p, %wide : tensor<?x?xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %rows = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1]
    : (tensor<?x?xf32>, tensor<f32>) -> tensor<?xf32>
  %count = stablehlo.dynamic_iota %shape, dim = 1 : (tensor<2xindex>) -> tensor<?x?xf32>
  %both = stablehlo.concatenate %x, %back, dim = 1 : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
  %area = arith.muli %n, %n : index
  %line = tensor.from_elements %area : tensor<1xindex>
  %flat = stablehlo.dynamic_reshape %sum, %line : (tensor<?x?xf32>, tensor<1xindex>) -> tensor<?xf32>
  return %sum, %rows, %count, %both, %flat
    : tensor<?x?xf32>, tensor<?xf32>, tensor<?x?xf32>, tensor<?x?xf32>, tensor<?xf32>
}"""


@pytest.mark.parametrize("length", [1, 3])
def test_open_sizes_follow_from_the_operands(length):
    module = tl.parse(OPEN)
    assert_same_results(module, converted(module), floats(3, 2), floats(length), backends=BACKENDS)


def test_a_broadcast_to_a_size_that_does_not_fit_is_an_error():
    with pytest.raises(tl.RunError, match="sizes of two tensors differ"):
        tl.run(converted(tl.parse(OPEN)), floats(3, 2), floats(2), backend="reference")


def test_a_region_may_use_values_from_outside_and_ops_of_arith():
    module = tl.parse("""func.func @main(%x: tensor<4xf32>, %decay: tensor<f32>) -> tensor<f32> {
      %r = "stablehlo.reduce"(%x, %decay) <{dimensions = array<i64: 0>}> ({
      ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        %most = stablehlo.maximum %a, %decay : tensor<f32>
        %s = arith.maximumf %most, %b : tensor<f32>
        stablehlo.return %s : tensor<f32>
      }) : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
      return %r : tensor<f32>
    }""")
    for decay in -9, 9:
        assert_same_results(module, converted(module), floats(4), np.float32(decay))


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_a_cumulative_sum_is_one_pass(dtype):
    x = np.arange(12, dtype=dtype).reshape(3, 4)
    module = of_jax(lambda x: lax.cumsum(x, 1, reverse=True), x)
    assert [name for name in op_names(module) if name in ("scf.for", "linalg.generic")] == ["scf.for"] * 2
    np.testing.assert_array_equal(tl.run(module, x, backend="reference"), x[:, ::-1].cumsum(1)[:, ::-1])


def test_long_sums_are_taken_in_a_wider_type():
    assert "f64" not in str(of_jax(jnp.sum, floats(256)))
    assert "%sums = linalg.generic" in str(of_jax(jnp.sum, floats(257)))
    x = np.ones(1000, jnp.bfloat16)
    assert tl.run(of_jax(lambda x: lax.reduce(x, x.dtype.type(0), lax.add, (0,)), x), x, backend="reference") == 1000


def test_each_op_is_one_rewrite_and_keeps_its_name_and_line():
    module = tl.parse("""func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %e = stablehlo.exponential %x : tensor<2xf32>
      %sum = stablehlo.add %e, %x : tensor<2xf32>
      return %sum : tensor<2xf32>
    }""")
    (step,) = tl.trace(module, PASS).steps
    assert [rewrite.rule for rewrite in step.rewrites] == ["convert-exponential", "convert-add"]
    made = [op for op in step.after.walk() if op.name == "linalg.generic"]
    assert [(op.result.name, op.location.line) for op in made] == [("e", 2), ("sum", 3)]


REFUSED = {
    "cannot become loops": """%v = stablehlo.constant dense<1.0> : tensor<2xf32>
        %r = "stablehlo.batch_norm_inference"(%x, %v, %v, %v, %v) {epsilon = 0.0 : f32, feature_index = 0 : i64}
        : (T, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> T""".replace("\n", " "),
    "drops bits": "%r = stablehlo.reduce_precision %x, format = e5m2 : T",
    "needs static shapes": """%open = tensor.cast %x : T to tensor<?x2xf32>
        %r = stablehlo.slice %open [0:2, 0:2] : (tensor<?x2xf32>) -> T""".replace("\n", " "),
}


@pytest.mark.parametrize("message", REFUSED)
def test_an_op_without_a_rule_is_refused_at_its_line_unless_it_is_unused(message):
    def returning(name):
        return tl.parse(
            f"func.func @main(%x: T) -> T {{\n{REFUSED[message]}\nreturn {name} : T }}".replace("T", "tensor<2x2xf32>")
        )

    with pytest.raises(tl.UnsupportedError, match=rf"'stablehlo\.\w+' {message}") as caught:
        tl.apply(returning("%r"), PASS)
    assert caught.value.location.line == 2
    assert not op_names(converted(returning("%x")))


@pytest.mark.tool
def test_mlir_opt_verifies_the_results():
    modules = [tl.from_jax(*case) for case in CASES] + [tl.parse(program(body, **ARRAYS)) for body in RARE.values()]
    modules.append(tl.from_jax(complex_numbers, np.zeros(3, np.complex64), floats(3)))
    mlir_opt("\n// -----\n".join(str(converted(each)) for each in [*modules, tl.parse(OPEN)]), "--split-input-file")


UPSTREAM = [
    "--convert-tensor-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops",
    "--convert-linalg-to-loops",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]


@pytest.mark.tool
@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_upstream_lowers_and_runs_the_results(case):
    function, *args = case

    def checksum(*args):
        results = [jnp.clip(x.ravel().astype(np.float32), -300, 300) for x in function(*args)]
        return sum(x @ floats(x.size) for x in results)

    text = str(of_jax(lambda: checksum(*map(jnp.asarray, args))))
    entry = """func.func @entry() -> f32 {
      %t = func.call @main() : () -> tensor<f32>
      %x = tensor.extract %t[] : tensor<f32>
      return %x : f32
    }}"""
    runner = Path(mlir_tool("mlir-runner")).resolve()
    library = next(runner.parents[1].glob("lib/libmlir_c_runner_utils.so*"), None) or pytest.skip("no runner library")
    lowered = mlir_opt(text.rstrip().removesuffix("}") + entry, *UPSTREAM)
    command = [runner, "-e", "entry", f"--shared-libs={library}"]
    printed = subprocess.run(command, input=lowered, capture_output=True, text=True, check=True).stdout
    np.testing.assert_allclose(float(printed), jax.jit(checksum)(*args), rtol=1e-4)
