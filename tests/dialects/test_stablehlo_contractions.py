"""StableHLO's matrix products and convolutions."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from support.xla_oracle import (
    assert_gives,
    assert_lowering_matches,
    assert_matches_xla,
    assert_rejected,
    assert_same_gradients,
    floats,
    lowered,
    program,
)

import tensorlab as tl

GROUPS = "{batch_group_count = 1 : i64, feature_group_count = 1 : i64}"
LAYOUTS = "dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f]"


def products(a, b):
    bf16 = lax.DotAlgorithmPreset.BF16_BF16_F32
    return jnp.einsum("qbd,bkd->bqk", a, b, precision="highest"), lax.dot(a[0], b[0].T, precision=bf16)


def convolutions(x, w):
    grouped = lax.conv_general_dilated(x, w, (2, 1), [(1, 0), (-1, 2)], None, (1, 2), ("NHWC", "OWHI", "CNWH"), 2)
    return grouped, lax.conv_transpose(x[0, ..., :2], w[0], (2,), "SAME", dimension_numbers=("NHC", "HOI", "NHC"))


def test_products_keep_their_text_values_and_gradients():
    args = floats(3, 2, 4), floats(2, 5, 4)
    module = assert_lowering_matches(products, *args)
    assert "batching_dims = [1] x [0], contracting_dims = [2] x [2], precision = [HIGHEST, HIGHEST] :" in str(module)
    assert_same_gradients(products, module, *args)


def test_convolutions_keep_their_text_values_and_gradients():
    args = floats(2, 5, 6, 4), floats(6, 2, 3, 2)
    module = assert_lowering_matches(convolutions, *args)
    assert "dim_numbers = [b, 1, 0, f]x[o, 0, 1, i]->[f, b, 0, 1], window = {stride = [2, 1], pad = [[" in str(module)
    assert_same_gradients(convolutions, module, *args)


@pytest.mark.slow
def test_the_gradient_of_a_grouped_convolution_matches_xla():
    args = floats(2, 5, 6, 4), floats(6, 2, 3, 2)
    gradient = jax.grad(lambda *xs: sum((y * y).sum() for y in convolutions(*xs)) / 100, (0, 1))
    assert "batch_group_count = 2" in str(assert_lowering_matches(gradient, *args))


def test_reversed_and_empty_windows_match_xla():
    assert_matches_xla(
        f"""
        %r0 = stablehlo.convolution(%x, %w) {LAYOUTS}, window = {{reverse = [true]}} {GROUPS}
            : (T(x), T(w)) -> tensor<1x3x2xf32>
        %r1 = stablehlo.convolution(%x, %w) {LAYOUTS}, window = {{rhs_dilate = [9]}} {GROUPS}
            : (T(x), T(w)) -> tensor<1x0x2xf32>
        %r2 = stablehlo.convolution(%m, %m) dim_numbers = [b, f]x[o, i]->[f, b], window = {{}} {GROUPS}
            : (T(m), T(m)) -> tensor<2x2xf32>
        """,
        x=floats(1, 4, 3),
        w=floats(2, 3, 2),
        m=floats(2, 3),
    )


def test_a_product_accumulates_in_its_result_type():
    arrays = {"a": np.int8([100, 100, -3]), "u": np.uint8([200, 9, 1]), "p": np.array([True, False, True])}
    arrays |= {"h": np.array([256, 1, 1], ml_dtypes.bfloat16), "f": np.float32([0.5, 2, 4])}
    cases = [("a", "a", "i32"), ("u", "u", "i32"), ("a", "a", "f32"), ("p", "p", "i1"), ("h", "h", "f32")]
    cases += [("h", "f", "f32"), ("f", "f", "f16")]
    lines = [
        f"%r{n} = stablehlo.dot_general %{a}, %{b}, contracting_dims = [0] x [0] : (T({a}), T({b})) -> tensor<{result}>"
        for n, (a, b, result) in enumerate(cases)
    ]
    assert_matches_xla("\n".join(lines), **arrays)


def test_an_algorithm_that_a_cpu_lacks_runs_there_at_full_precision():
    x = floats(4, 4)
    tf32 = jax.jit(lambda x: lax.dot(x, x, precision=lax.DotAlgorithmPreset.TF32_TF32_F32))
    text = tf32.trace(x).lower(lowering_platforms=("cuda",)).as_text()
    assert_gives(tl.parse(text), [x], [x @ x])
    assert "tf32" in jax.export.export(jax.jit(tl.to_jax(tl.parse(text))), platforms=["cuda"])(x).mlir_module()
    with pytest.raises(tl.UnsupportedError, match="TF32_TF32_F32_X5"):
        tl.run(tl.parse(text.replace("num_primitive_operations = 1", "num_primitive_operations = 5")), x)


def test_a_program_run_through_jax_lowers_to_no_more_ops_than_the_original():
    def layer(x, w):
        y = lax.conv_general_dilated(x, w, (2, 1), [(1, 0), (1, 2)], None, (1, 2), ("NHWC", "OWHI", "CNWH"), 2)
        pooled = lax.reduce_window(y, -np.inf, lax.max, (1, 1, 2, 2))
        return jnp.tanh(pooled).sum(0)

    args = floats(2, 5, 6, 4), floats(6, 2, 3, 2)
    original = lowered(layer, *args)
    assert lowered(tl.to_jax(tl.parse(original)), *args).count("stablehlo.") <= original.count("stablehlo.")


def test_the_raw_form_of_layouts_is_read():
    raw = """raw input_batch_dimension = 0, input_feature_dimension = 1, kernel_input_feature_dimension = 0,
             kernel_output_feature_dimension = 1, output_batch_dimension = 1, output_feature_dimension = 0"""
    line = f"""%r = "stablehlo.convolution"(%m, %m) {GROUPS[:-1]}, dimension_numbers = #stablehlo.conv<{raw}>}}
               : (T(m), T(m)) -> T(m)"""
    assert "[b, f]x[i, o]->[f, b]" in str(tl.parse(program(line, m=floats(2, 2))))


def convolution(layouts=LAYOUTS, window="", groups=GROUPS, kernel="w"):
    return f"convolution(%x, %{kernel}) {layouts}, window = {{{window}}} {groups} : (T(x), T({kernel})) -> T(x)"


def dot(dims):
    return f"dot_general %x, %w, {dims} : (T(x), T(w)) -> T(x)"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (dot("contracting_dims = [1] x [1]"), "dimension 1 of tensor<1x4x3xf32> is 4 and dimension 1 of"),
        (dot("contracting_dims = [3] x [1]"), "the left operand has 3 dimensions"),
        (dot("contracting_dims = [2] x []"), "cannot pair the contracting dimensions [2] with []"),
        (dot("batching_dims = [2] x [1], contracting_dims = [2] x [1]"), "names a dimension twice"),
        (dot("contracting_dims = [2] x [1], precision = [HIGH]"), "one precision for each of its two operands"),
        (dot("contracting_dims = [2] x [1]"), "gives (tensor<1x4x2x2xf32>)"),
        (convolution(), "gives (tensor<1x3x2xf32>)"),
        (convolution(kernel="n"), "needs the same element type"),
        (convolution(kernel="x"), "an input with 3 features, but a kernel that takes 4"),
        (convolution(LAYOUTS.replace("i, o", "i, i")), "the layout of the kernel needs each of o, i, 0 once"),
        (convolution(LAYOUTS.replace("0, i", "0, 1, i")), "three layouts must be equally long"),
        (convolution("dim_numbers = [b, f]x[i, o]->[b, f]"), "has a layout of 2 dimensions for its input"),
        (convolution(window="stride = [0]"), "'window_strides' to be at least 1"),
        (convolution(window="pad = [[1, 1], [1, 1]]"), "one entry in 'padding' for each spatial dimension"),
        (convolution(window="pad = [[1]]"), "[low, high]"),
        (convolution(window="strides = [1]"), "Did you mean 'stride'?"),
        (convolution(groups=GROUPS.replace("1", "2", 1)), "cannot make 2 equal groups from a batch of 1"),
        (convolution(groups=GROUPS.replace("1", "0", 1)), "group counts"),
    ],
)
def test_malformed_ops_are_explained(line, message):
    assert_rejected(
        f"%r = stablehlo.{line}", message, x=floats(1, 4, 3), w=floats(2, 3, 2), n=np.int32(floats(2, 3, 2))
    )


@pytest.mark.parametrize(("added", "low", "high"), [(0, -2, 1), (1, -2, 0), (0, 3, -1)])
def test_a_convolution_that_crops_one_edge_reads_only_its_input(added, low, high):
    def padded(x, low, high):
        return lax.pad(x, 0.0, [(0, 0, 0), (0, 0, 0), (low, high, 0), (0, 0, 0)])

    def convolution(x, w):
        layouts = "NHWC", "HWIO", "NHWC"
        return lax.conv_general_dilated(padded(x, 0, added), w, (1, 1), [(0, 0), (low, high)], None, None, layouts)

    def products(x, w):
        x = padded(x, low, high + added)
        return x[:, :, :-1] @ w[0, 0] + x[:, :, 1:] @ w[0, 1]

    x, w = floats(1, 3, 6, 8), floats(1, 2, 8, 8, seed=1)
    module, (wanted, pull_back) = tl.from_jax(convolution, x, w), jax.vjp(products, x, w)
    value, imported = jax.vjp(tl.to_jax(module), x, w)
    results = [tl.run(module, x, w, backend="reference"), value, *imported(wanted)]
    for got, want in zip(results, [wanted, wanted, *pull_back(wanted)], strict=True):
        np.testing.assert_allclose(got, want, atol=1e-4 * np.abs(want).max())
