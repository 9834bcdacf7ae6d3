"""The `nn` dialect without PyTorch: its text, its errors, its hooks, and the corners where frameworks disagree."""

import re
from fractions import Fraction
from functools import partial

import jax
import ml_dtypes
import numpy as np
import pytest
from support import BACKENDS, assert_round_trips, assert_same_results, op_names

import tensorlab as tl
from tensorlab.ir import TensorType, type_of_dtype

f32, i32 = partial(np.array, dtype=np.float32), partial(np.array, dtype=np.int32)
inf, nan = np.inf, np.nan
KEY = np.array([1, 2], np.uint32)


def program(text, *operands):
    """A function of %a, %b and so on, which returns the results of its last op. An operand is an array or a type."""
    types = [
        f"tensor<{each}>" if isinstance(each, str) else TensorType(each.shape, type_of_dtype(each.dtype))
        for each in operands
    ]
    parameters = ", ".join(f"%{name}: {type}" for name, type in zip("abcdefg", types, strict=False))
    body = tl.parse(f"func.func @main({parameters}) {{\n{text}\nreturn }}")["main"].body
    builder = tl.Builder()
    builder.function("main", body.args, lambda *_: [builder.add(op) for op in body.ops[:-1]][-1].results)
    return builder.module()


def run(text, *operands, backend="jax"):
    return tl.run(program(text, *operands), *operands, backend=backend)


def ones(*shape):
    return np.ones(shape, np.float32)


# Text.

NETWORK = """
%y = nn.conv %a, %b, %c {stride = [2, 2], padding = 1}
%n = nn.group_norm %y, none, %c {groups = 2, eps = 1.0e-06}
%k = nn.clamp %n, -inf, 6
%s = nn.slice %k {ranges = [:, 2:6:-2, -2:]}
%t = nn.attention %s, %s, %s {scale = 0.5, causal}
%q = nn.quantize %t {scheme = q4s, block = [2]}
%r = nn.dequantize %q
%h = nn.cast %r {dtype = f16}
%z = nn.mul %h, -2.5
"""
NETWORK_TYPES = "2x4x8x8xf32", "6x4x3x3xf32", "6xf32"


def test_result_types_are_inferred_and_the_text_prints_as_it_was_typed():
    module = program(NETWORK, *NETWORK_TYPES)
    assert_round_trips(module)
    for line in NETWORK.strip().splitlines():
        assert f"{line.partition(' = ')[2]} : " in str(module)
    assert str(module["main"]["function_type"].results[0]) == "tensor<2x2x2x4xf16>"


def test_the_generic_form_places_optional_operands_by_their_types():
    type = "tensor<1x1x2x2xf32>"
    module = program(
        f'"nn.attention"(%a, %a, %a, %a) {{causal = 1}} : ({", ".join([type] * 4)}) -> {type}', ones(1, 1, 2, 2)
    )
    op = module["main"].body.ops[0]
    assert (op["mask"], op["bias"], op["causal"]) == (None, op["q"], True)
    assert_round_trips(module)


@pytest.mark.parametrize(
    ("name", "attrs", "result", "want"),
    [
        ("sum", "dim = 2 : i32", "1x1x1xf32", [4]),
        ("max_pool", "kernel = array<i32: 1>, stride = dense<2> : tensor<1xi64>, ceil_mode = 0", "1x1x1xf32", [1]),
        ("interpolate", 'size = [3 : index], mode = "Linear"', "1x1x3xf32", [1, 2, 3]),
        ("softmax", "dim = 0 : ui64", "1x1x2xf32", [1, 1]),
    ],
)
def test_the_generic_form_may_spell_attributes_otherwise_and_leave_out_statistics(name, attrs, result, want):
    x = f32([[[1, 3]]])
    module = program(f'%y = "nn.{name}"(%a) {{{attrs}}} : (tensor<1x1x2xf32>) -> tensor<{result}>\nnn.abs %y', x)
    assert tl.run(module, x).ravel().tolist() == want
    assert tl.run(tl.parse(str(module)), x).ravel().tolist() == want


@pytest.mark.parametrize(
    ("text", "types", "message"),
    [
        ("nn.add %a, %b", "2x3xf32 3xf32", "the shapes [2, 3] and [3]: their ranks differ"),
        ("nn.add %a, %b", "2x3xf32 2x4xf32", "in dimension 1, 3 and 4 differ and neither is 1"),
        ("nn.add %a, %b", "2xf32 2xf16", "a has f32 and b has f16. Use nn.cast"),
        ("nn.add %a", "2xf32", "needs either a tensor or a scalar"),
        ("nn.add %a, 300", "2xi8", "the scalar 300, which does not fit in i8"),
        ("nn.exp %a", "2xi32", "a tensor of floats"),
        ("nn.exp %a", "?xf32", "static shape"),
        ("nn.exp %a : tensor<3xf32>", "2xf32", "gives (tensor<2xf32>), but is written as giving"),
        ("nn.sum %a {dim = 2}", "2x2xf32", "dim = 2, but its operand has 2 dimensions"),
        ("nn.max %a", "0xf32", "no element to choose"),
        ("nn.linear %a, %b", "5x3xf32 4x3xf32", "the transpose of PyTorch's weight"),
        ("nn.matmul %a, %a", "2x3xf32", "3 columns do not match 2 rows"),
        ("nn.conv %a, %b", "1x3x8xf32 4x2x3xf32", "x with 3 channels, but w [4, 2, 3] takes 2"),
        ("nn.conv %a, %b {dilation = 4}", "1x2x8xf32 4x2x3xf32", "spans 9, over a dimension of only 8"),
        ("nn.conv %a, %a {stride = [1, 1]}", "1x1x2xf32", "works on 1 spatial dimension, but has stride = [1, 1]"),
        ("nn.conv %a, %a {stride = 0}", "1x1x2xf32", "stride to be at least 1"),
        ("nn.conv %a, %a {strides = 2}", "1x1x2xf32", "Did you mean 'stride'?"),
        ('"nn.sum"(%a) {axis = 0} : (tensor<2xf32>) -> tensor<1xf32>', "2xf32", "no attribute 'axis'. It takes dim"),
        ("nn.conv_backward_x %a, %a, %a", "1x1x2xf32", "needs g of shape [1, 1, 1]"),
        ("nn.reshape %a {shape = [4, -1]}", "6xf32", "cannot make [4, -1] of the 6 elements"),
        ("nn.reshape %a : tensor<5xf32>", "6xf32", "6 elements, not 5"),
        ("nn.reshape %a", "6xf32", "needs its result types to be written out"),
        ("nn.expand %a {shape = [4]}", "2xf32", "only a size of 1 stretches"),
        ("nn.permute %a {axes = [0, 0]}", "2x2xf32", "distinct axes"),
        ("nn.slice %a {ranges = [::0]}", "2xf32", "step is 0"),
        ("nn.slice %a {ranges = [1]}", "2xf32", "a range is start:end"),
        ("nn.cat %a, %b {dim = 0}", "2x3xf32 2x4xf32", "only dimension 0 may differ"),
        ("nn.gather %a, %b {dim = 0}", "2x3xf32 2x2xi32", "match x in every dimension but 0"),
        ("nn.interpolate %a {size = 4, mode = cubbic}", "1x1x2xf32", "Did you mean 'cubic'?"),
        ("nn.attention %a, %a", "1x1x2x2xf32", "takes the operands q, k, v, mask?, bias?, but has 2"),
        ("nn.group_norm %a {groups = 2}", "1x3xf32", "cannot share 3 channels among 2 groups"),
        ("nn.group_norm_backward %a, %a, %a, %a {groups = 1, wanted = [true, true, true]}", "1x1xf32", "no gamma"),
        ("nn.quantize %a {block = [4]}", "6xf32", "blocks that divide [6]"),
        ("nn.quantize %a, %b", "6xf32 4xf32", "cannot divide [6] into [4] equal blocks"),
        ("nn.random %a {std = 2.0, shape = [1]}", "2xui32", "belongs to distribution = normal"),
    ],
)
def test_a_mismatch_is_explained_at_its_line(text, types, message):
    with pytest.raises((tl.ParseError, tl.VerifyError), match=re.escape(message)) as caught:
        program(text, *types.split())
    assert caught.value.location.line == 2


# Hooks.


class Collector(tl.Visitor):
    def __init__(self, module):
        self.found = []
        self.visit(module)

    def visit_scalar(self, number):
        self.found.append(number)

    def visit_range(self, span):
        self.found.append(span)


def test_hooks_meet_each_scalar_and_range_in_order_and_no_other_attribute():
    spans = [slice(0, None, 1), slice(2, 6, -2), slice(-2, None, 1)]
    assert Collector(program(NETWORK, *NETWORK_TYPES)).found == [1e-6, -inf, 6, *spans, 0.5, -2.5]
    assert Collector(program("nn.leaky_relu_backward %a, %a", "2xf32")).found == [0.01]
    assert Collector(program("nn.random %a {hi = 2.0, shape = [1]}", KEY)).found == []


def test_a_mutator_binds_scalars_and_ranges_anew():
    class Rebind(tl.Mutator):
        def mutate_scalar(self, number):
            return number + 0.5

        def mutate_range(self, span):
            return slice(-2, None, -1)

    x = f32([1, 2, 3, 4])
    module = program("%s = nn.slice %a {ranges = [:2]}\n%m = nn.mul %s, 2\nnn.slice_assign %a, %m {ranges = [:2]}", x)
    assert tl.run(tl.apply(module, [Rebind()]), x).tolist() == [1, 2, 7.5, 10]


# Corners.

LINE = f32([[[1, 2, 3, 4, 5]]])


@pytest.mark.parametrize(
    ("text", "operands", "want"),
    [
        ("nn.slice %a {ranges = [2:8:-2]}", [i32(range(10))], i32([7, 5, 3])),
        ("nn.slice_assign %a, %b {ranges = [1:1]}", [f32([1, 2]), f32([])], f32([1, 2])),
        ("nn.unfold %a {dim = 0, size = 3}", [f32([1, 2])], ones(0, 3)),
        ("nn.pow %a, %b", [i32([2, -1, 1, 3]), i32([64, -3, -2, -1])], i32([0, -1, 1, 0])),
        ("nn.pow %a, -1", [i32([2, -1, 1])], i32([0, -1, 1])),
        ("nn.mean %a", [np.int8([1] * 100 + [0] * 100)], np.int8([0])),
        ("nn.sub %a, %b", [f32([[1, 2]]), f32(3)], f32([[-2, -1]])),
        ("%y = nn.softmax %a : tensor<1xf32>\nnn.abs %y", [ones(1)], ones(1)),
        ("nn.prelu_backward %a, %b, %b {wanted = array<i1: true, false>}", [f32([0]), f32([3])], f32([9])),
        ("nn.mean %a", [i32([-3, -4])], i32([-3])),
        ("nn.shr %a, 1", [np.uint8([128])], np.uint8([64])),
        ("nn.max %a", [f32([1, nan, 3])], f32([nan])),
        ("nn.argmin %a {dim = 0}", [f32([1, nan, -inf, nan])], i32([1])),
        ("nn.argmax %a {dim = 0} : tensor<1xi64>", [f32([1, 3, 3])], np.int64([1])),
        ("nn.argtopk %a {dim = 0, k = 3}", [f32([-0.0, 0, -nan, -1])], i32([2, 0, 1])),
        ("nn.max_pool %a {kernel = 2, padding = 1, ceil_mode}", [LINE], f32([[[1, 3, 5]]])),
        ("nn.avg_pool %a {kernel = 2, padding = 1, ceil_mode}", [LINE], f32([[[0.5, 2.5, 4.5]]])),
        ("nn.max_pool %a {kernel = 2, padding = 1, ceil_mode} : tensor<1x1x4xf32>", [LINE], f32([[[1, 3, 5, -inf]]])),
        (
            "nn.avg_pool %a {kernel = 2, padding = 1, ceil_mode} : tensor<1x1x4xf32>",
            [LINE],
            f32([[[0.5, 2.5, 4.5, 0]]]),
        ),
        ("nn.avg_pool_backward %a, %b {kernel = 2, padding = 1, ceil_mode}", [LINE, ones(1, 1, 3)], ones(1, 1, 5) / 2),
        ("nn.avg_pool_backward %a, %b {kernel = 2, padding = 1, ceil_mode}", [LINE, ones(1, 1, 4)], ones(1, 1, 5) / 2),
        ("nn.avg_pool %a {kernel = 2, ceil_mode}", [LINE], f32([[[1.5, 3.5, 5]]])),
        (
            """%y, %i = nn.max_pool %a {kernel = 2, padding = 1, ceil_mode, with_indices}
                : tensor<1x1x4xf32>, tensor<1x1x4xi32>
            nn.max_pool_backward %a, %b, %i {kernel = 2, padding = 1, ceil_mode}""",
            [f32([[[-inf, 2, 2, 4, nan]]]), f32([[[1, 2, 3, 4]]])],
            f32([[[1, 2, 0, 0, 3]]]),
        ),
        ("nn.attention %a, %a, %a, %b", [ones(1, 1, 2, 1), np.bool_([[[[0], [1]]]])], f32([[[[1], [0]]]])),
        ("nn.leaky_relu_backward %a, %b, 0.25", [f32([-1, 0, 1]), ones(3)], f32([0.25, 1, 1])),
        ("nn.elu_backward %a, %b, 2.0", [f32([0, 200]), ones(2)], f32([2, 1])),
        ("nn.silu_backward %a, %b", [f32([-200, 0, 200]), ones(3)], f32([0, 0.5, 1])),
        ("nn.ctc_loss %a, %b, %c, %d", [-ones(2, 2, 2), i32([[1, 1]] * 2), i32([2, 2]), i32([2, 0])], f32([inf, 2])),
        ("nn.ctc_loss %a, %b, %c, %d", [-ones(2, 1, 2), i32([[]]), i32([2]), i32([0])], f32([2])),
        ("nn.sum %a", [np.ones(1000, ml_dtypes.bfloat16)], np.array([1000], ml_dtypes.bfloat16)),
        ("%y = nn.rms_norm %a, %b\nnn.abs %y", [np.float16([6e4, -6e4]), ones(2)], np.float16([1, 1])),
        ("%y, %w = nn.softmax %a\nnn.abs %w", [np.float16([7, 7, 7])], f32([1 / 3] * 3)),
        ("%q = nn.quantize %a\nnn.dequantize %q", [f32([0, 0])], f32([0, 0])),
        ("%q = nn.quantize %a {scheme = Q4F}\nnn.dequantize %q", [f32([7.5, -3.2])], f32([7, -3])),
        ("%q = nn.quantize %a {scheme = q2s, scale_dtype = f16}\nnn.dequantize %q", [f32([1e5, 1])], f32([65504, 0])),
        ("%q = nn.quantize %a {scheme = e2m1}\nnn.dequantize %q", [f32([12, 1.2, -7])], f32([12, 1, -8])),
        ("nn.interpolate %a {size = 3, mode = linear}", [f32([[[0, 1]]])], f32([[[0, 0.5, 1]]])),
        ("%e = nn.empty : tensor<2xi32>\nnn.bit_and %e, 0", [], i32([0, 0])),
    ],
)
def test_a_corner_comes_out_as_specified_before_and_after_lowering(text, operands, want):
    module = program(text, *operands)
    for each in module, tl.apply(module, "convert-nn-to-stablehlo"):
        np.testing.assert_array_equal(np.asarray(tl.run(each, *operands, backend="reference")), want, strict=True)


@pytest.mark.parametrize(
    ("text", "operands", "message"),
    [
        ("nn.select %a, %b {dim = 0}", [ones(2), i32([0, -1])], "the index -1, which is outside [0, 2)"),
        ("nn.gather_nd %a, %b", [ones(2, 3), i32([1, 3])], "the index 3"),
        ("nn.scatter_nd %a, %b, %a", [ones(2), i32([[1], [1]])], "duplicate index"),
        ("nn.embedding %a, %b", [ones(200, 1), np.int8([127, -3])], "the index -3, which is outside [0, 200)"),
        ("nn.mean %a", [i32([])], "the mean of no integers"),
        ("nn.rem %a, 0", [i32([1])], "divides an integer by zero"),
        ("nn.ctc_loss %a, %b, %c, %c", [ones(2, 1, 2), i32([[2]]), i32([1])], "the class 2"),
        ("nn.init : tensor<2xf32>", [], "has no data yet"),
        ('nn.custom {id = "missing"} : tensor<2xf32>', [], "tl.implement('missing', function)"),
    ],
)
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_backend_says_why_an_op_cannot_run(text, operands, message, backend):
    with pytest.raises((tl.RunError, tl.UnsupportedError), match=re.escape(message)):
        run(text, *operands, backend=backend)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.uint64, np.int64])
def test_the_mean_of_integers_is_exact_and_truncates(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = np.random.default_rng(0).integers(low, high, (4, 301), dtype, endpoint=True)
    x[0], x[1], x[2, 1:] = low, high, low
    want = [[int(Fraction(sum(row), len(row)))] for row in x.tolist()]
    module = program("nn.mean %a {dim = -1}", x)
    assert tl.run(module, x).tolist() == want
    assert tl.run(tl.apply(module, "convert-nn-to-stablehlo"), x, backend="native").tolist() == want


@pytest.mark.parametrize("text", ["nn.max %a", "nn.min %a {dim = 2}", "nn.max_abs %a", "nn.max_pool %a {kernel = 3}"])
def test_an_extreme_of_a_long_tensor_keeps_nan(text):
    x = ones(1, 1, 9000)
    x[0, 0, 1] = nan
    first, *others = np.ravel(run(text, x))
    assert np.isnan(first) and set(others) <= {1}


@pytest.mark.parametrize(
    ("text", "low", "high", "mean", "std"),
    [
        (": tensor<4000xbf16>", 0, 1, 0.5, 0.289),
        ("{lo = -2, hi = 3} : tensor<4000xi32>", -2, 3, 0, 1.414),
        ("{lo = -128, hi = 128} : tensor<4000xi8>", -128, 128, -0.5, 73.9),
        ("{distribution = normal, mean = 3, std = 2} : tensor<4000xf32>", -inf, inf, 3, 2),
        ("{distribution = bernoulli, p = 0.2} : tensor<4000xi1>", 0, 2, 0.2, 0.4),
    ],
)
def test_random_numbers_have_their_distribution(text, low, high, mean, std):
    numbers = np.asarray(run(f"nn.random %a {text}", KEY), np.float64)
    assert low <= numbers.min() and numbers.max() < high
    np.testing.assert_allclose([numbers.mean(), numbers.std()], [mean, std], atol=0.06 * std)


def test_random_numbers_follow_from_the_key_and_are_never_merged():
    module = program("%x = nn.random %a {shape = [4]}\n%y = nn.random %a {shape = [4]}\nnn.add %x, %y", KEY)
    assert tl.apply(module, "cse,canonicalize") is module
    assert_same_results(module, tl.apply(module, "convert-nn-to-stablehlo"), KEY, backends=BACKENDS)
    assert (tl.run(module, KEY) != tl.run(module, jax.random.key(7))).all()


def test_a_custom_op_must_give_the_types_that_it_is_written_with():
    tl.implement("halves", lambda x: (x[:1], x[1:]))
    text = 'nn.custom %a {id = "halves"} : tensor<1xf32>, tensor<1xf32>'
    assert [each.tolist() for each in run(text, f32([3, 4]))] == [[3], [4]]
    with pytest.raises(tl.RunError, match="but 'halves' gave"):
        run(text, ones(3))


def test_all_reduce_combines_what_a_named_axis_holds():
    xs = f32([[1, 2], [3, 6]])
    for kind, want in ("sum", xs.sum(0)), ("mean", xs.mean(0)):
        function = tl.to_jax(program(f'nn.all_reduce %a {{kind = {kind}, axis = "i"}}', xs[0]))
        np.testing.assert_array_equal(jax.vmap(function, axis_name="i")(xs), [want, want])
    assert run("nn.all_reduce %a", xs[0]).tolist() == [1, 2]
    with pytest.raises(tl.RunError, match="an axis named 'i'"):
        run('nn.all_reduce %a {axis = "i"}', xs[0])


def test_a_quantised_tensor_leaves_and_enters_a_program_as_values_and_scales():
    module = program("nn.quantize %a {scheme = q4s, block = 2, scale_dtype = f16}", "4xf32")
    values, scales = tl.run(module, f32([7, 1, -14, 4]))
    assert (values.tolist(), scales.tolist(), scales.dtype) == ([7, 1, -7, 2], [1, 2], np.float16)
    builder = tl.Builder()
    builder.function("main", module["main"]["function_type"].results, builder.nn.dequantize)
    assert tl.run(builder.module(), (values, scales)).tolist() == [7, 1, -14, 4]
    assert op_names(tl.apply(builder.module(), "convert-nn-to-stablehlo")) == ["nn.dequantize"]
    with pytest.raises(tl.RunError, match="a pair of arrays"):
        tl.run(builder.module(), values)
