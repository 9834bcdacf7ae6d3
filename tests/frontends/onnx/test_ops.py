"""The forms of ops that ONNX's own tests leave out, against ONNX Runtime: old opsets, odd sizes and its own domain."""

import jax
import numpy as np
import pytest
from support import op_names
from support.onnx_models import normal, onnx, oracle

import tensorlab as tl

pytestmark = pytest.mark.tool
RANDOM = np.random.default_rng(0)


def f(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def u8(*shape):
    return RANDOM.integers(256, size=shape, dtype=np.uint8)


def i8(*shape):
    """Small enough that ONNX Runtime's sums of pairs saturate on no processor."""
    return RANDOM.integers(-60, 60, shape, np.int8)


def scales(*shape):
    return RANDOM.uniform(0.01, 0.05, shape).astype(np.float32)


def node(name, *inputs, opset=13, outputs=1, **attributes):
    """A model of one op, and its first input. The others are constants, and a list holds `int64` or `float32`."""
    x, *rest = (np.float32(each) if isinstance(each, list) and float in map(type, each) else each for each in inputs)
    helper, (domain, _, op_type), results = onnx.helper, name.rpartition("."), [f"y{at}" for at in range(outputs)]
    names = ["" if each is None else f"c{at}" for at, each in enumerate(rest)]
    graph = helper.make_graph(
        [helper.make_node(op_type, ["x", *names], results, domain=domain, **attributes)],
        name,
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [*map(helper.make_empty_tensor_value_info, results)],
        [onnx.numpy_helper.from_array(np.asarray(each), name) for each, name in zip(rest, names, strict=True) if name],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets), x


def resize(*operands, transformation="half_pixel", **attributes):
    return node("Resize", IMAGE, None, *operands, coordinate_transformation_mode=transformation, **attributes)


def rnn(name, gates, steps, *others, **attributes):
    weights = f(2, 3 * gates, 4), f(2, 3 * gates, 3) / 2, f(2, 6 * gates)
    return node(name, f(steps, 2, 4), *weights, *others, hidden_size=3, direction="bidirectional", **attributes)


def grouped_attention(past, length, **attributes):
    new, cache = (f(1, length, size) for size in (64, 32, 32)), (f(1, 2, past, 16) for _ in "kv")
    counts, sizes = (np.int32([past + length - 1]), np.int32(past + length)), {"num_heads": 4, "kv_num_heads": 2}
    return node(MS + "GroupQueryAttention", *new, *cache, *counts, f(8, 8), f(8, 8), outputs=3, **sizes, **attributes)


MS, IMAGE, CUBE, TOKENS, ZERO = "com.microsoft.", f(1, 2, 5, 10), f(2, 3, 4), f(2, 3, 32), np.uint8(120)
MASK, IDS = np.int32([[1, 1, 0], [1, 1, 1]]), np.int32([[0, 4, 2], [3, 3, 1]])
CASES = [
    node("ReduceL2", CUBE, axes=[0, 2], keepdims=0, opset=11),
    node("ReduceSumSquare", CUBE, np.int64([]), noop_with_empty_axes=1, opset=18),
    node("Hardmax", CUBE, opset=11),
    node("TopK", np.int64([[3, -(2**63), 3, 0]]), [3], largest=0, outputs=2),
    node("Einsum", f(2, 3, 3, 1), f(1, 3, 4), f(4, 5, 2), equation="...iij,...ij,jkl->k..."),
    node("Pad", CUBE, [0, -1, 2, 0, 1, -1], mode="wrap", opset=19),
    node("MaxPool", IMAGE, kernel_shape=[2, 3], strides=[2, 2], pads=[1, 0, 0, 2], ceil_mode=1, outputs=2),
    node("AveragePool", IMAGE, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1, count_include_pad=1, opset=19),
    node("ConvTranspose", IMAGE, f(2, 2, 3, 3), f(4), group=2, strides=[2, 3], output_shape=[10, 29], opset=11),
    resize([1, 1, 1.1, 0.7], transformation="asymmetric", nearest_mode="floor"),
    resize(None, [1, 2, 1, 7], transformation="pytorch_half_pixel", mode="cubic"),
    node("GridSample", f(2, 2, 3, 1, 4), f(2, 2, 3, 2, 3), padding_mode="reflection", opset=20),
    rnn("RNN", 1, 2, activations=["Relu", "LeakyRelu"], activation_alpha=[0.2], outputs=2),
    rnn("GRU", 3, 33, np.int32([33, 2]), linear_before_reset=1, outputs=2),
    rnn("LSTM", 4, 2, np.int32([1, 0]), f(2, 2, 3), f(2, 2, 3), f(2, 9), clip=0.5, outputs=3),
    node("DynamicQuantizeLinear", np.float32([0, 2, -3, -2.5, 0.5]), outputs=3),
    node("DequantizeLinear", i8(2, 7), scales(2, 3), i8(2, 3), block_size=3, opset=21),
    node("ConvInteger", u8(1, 200, 3, 3) | 192, u8(2, 200, 3, 3) | 192, np.uint8(1), pads=[1, 0, 1, 1]),
    node(MS + "QLinearAdd", u8(2, 3), scales(), ZERO, u8(3), scales(), ZERO, scales(), ZERO),
    node(MS + "QGemm", u8(2, 4), scales(), ZERO, i8(3, 4), scales(3), i8(3), np.int32(i8(3)), transB=1, alpha=0.5),
    node(MS + "DynamicQuantizeMatMul", f(2, 4), i8(4, 3), scales(3), i8(3), f(3)),
    node(MS + "MatMulNBits", f(2, 40), u8(3, 3, 8), scales(9), u8(6), K=40, N=3, block_size=16, bits=4),
    node(
        MS + "DynamicQuantizeLSTM",
        f(2, 1, 4),
        i8(1, 4, 8),
        i8(1, 2, 8),
        *[None] * 5,
        *[scales(1), i8(1)] * 2,
        hidden_size=2,
    ),
    node(MS + "SkipLayerNormalization", TOKENS, f(2, 3, 32), f(32), f(32), f(32)),
    node(MS + "EmbedLayerNormalization", IDS, MASK, f(5, 4), f(6, 4), f(2, 4), f(4), f(4), MASK, outputs=2),
    node(MS + "Attention", TOKENS, f(32, 24) / 5, f(24), np.int32([3, 2]), num_heads=2, unidirectional=1),
    node(MS + "MultiHeadAttention", TOKENS, f(2, 3, 32), f(2, 3, 16), f(80), MASK, num_heads=2),
    grouped_attention(0, 3, do_rotary=1),
    grouped_attention(3, 1, do_rotary=1, rotary_interleaved=1, local_window_size=2),
]


@pytest.mark.parametrize(("made", "x"), CASES, ids=[made.graph.name for made, _ in CASES])
def test_an_op_agrees_with_onnx_runtime(made, x):
    results = jax.tree.leaves(tl.run(tl.from_onnx(made), x))
    for ours, theirs in zip(results, jax.tree.leaves(oracle(made, x)), strict=True):
        rtol, atol = (1e-3, 1e-4) if theirs.dtype.kind == "f" else (0, 0)
        np.testing.assert_allclose(ours, theirs, rtol, atol, strict=True)


@pytest.mark.parametrize(
    ("case", "op"),
    [
        (resize([1, 1, 2.0, 2], mode="linear"), "nn.interpolate"),
        (resize(None, [1, 2, 7, 3], transformation="align_corners", mode="cubic"), "nn.interpolate"),
        (resize([1, 1, 2.0, 3], transformation="asymmetric", nearest_mode="floor"), "nn.interpolate"),
        (node("Einsum", CUBE, f(2, 4, 5), equation="bij,bjk->bik"), "nn.matmul"),
        (node("GlobalAveragePool", IMAGE), "nn.adaptive_avg_pool"),
    ],
)
def test_a_usual_form_is_one_op(case, op):
    names = op_names(tl.from_onnx(case[0]))
    assert [name for name in names if name != "nn.init" and not name.startswith("func.")] == [op]


def test_weights_of_four_bits_are_dequantised_but_not_quantised_to():
    from ml_dtypes import int4

    made, _ = node("DequantizeLinear", i8(3), np.float32(0.5), np.array(1, int4), opset=21)
    made.graph.initializer.append(onnx.numpy_helper.from_array(np.array([-8, 0, 7], int4), "x"))
    del made.graph.input[:]
    assert tl.run(tl.from_onnx(made)).tolist() == [-4.5, -0.5, 3]
    with pytest.raises(tl.UnsupportedError, match="int4"):
        tl.from_onnx(node("QuantizeLinear", normal(3), np.float32(0.5), np.array(1, int4), opset=21)[0])


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        (node("NonZero", CUBE), "the shape of its result depends on the inputs"),
        (node("Einsum", CUBE, equation="ij->i"), "does not suit operands of the ranks"),
        (node("Einsum", CUBE, CUBE, equation="ijk,jik"), "has the sizes"),
        (node("Pad", CUBE, [1, 1]), "two numbers for each of 3 axes"),
        (node("MaxPool", IMAGE, kernel_shape=[2]), "do not suit the spatial sizes"),
        (rnn("LSTM", 4, 2, input_forget=1), "input_forget"),
        (node("RandomNormalLike", CUBE), "draws random numbers"),
        (resize([1.0, 1, -2, 2]), "scales must be positive"),
        (resize(None, [1, 1, -2, 2]), "sizes must be positive"),
        (resize([1.0, 1, 2, 2], mode="area"), "no mode 'area'"),
        (resize([1.0, 1, 2, 2], nearest_mode="up"), "no nearest_mode 'up'"),
        (node("Resize", IMAGE, f(3), [1.0, 1, 2, 2], coordinate_transformation_mode="tf_crop_and_resize"), "region"),
        (node("ScatterND", CUBE, [[0], [0]], f(1, 2)), "do not fit together"),
        (node("CumSum", f(), np.int64(0)), "a scalar has no axis"),
        (node("LpNormalization", CUBE, p=0), "must be positive"),
        (node("GlobalLpPool", IMAGE, p=0), "must be positive"),
        (node("LRN", IMAGE, size=-9), "must be positive"),
        (node("SpaceToDepth", IMAGE, blocksize=0), "ONNX does not allow it: Blocksize must be positive"),
        (node("Concat", CUBE, None, axis=0), "lacks its input 'inputs'"),
        (node("Mod", f(6), f(2), fmod=1), "ONNX does not allow it"),
        (node("HardSigmoid", np.complex64([1j])), "ONNX does not allow it"),
        (node("Col2Im", f(1, 4, 5), [6, 6], [2, 2], dilations=[1, -3], opset=18), "dilations must be positive"),
        (node("GridSample", f(1, 1, 3, 2, 0), f(1, 2, 4, 2, 3), opset=20), "an empty image"),
        (node("Resize", IMAGE > 0, None, [1.0, 1, 2, 2], mode="cubic"), "cannot interpolate booleans"),
        (node("Expand", CUBE, [1] * 70), "cannot broadcast"),
    ],
)
def test_what_cannot_be_imported_says_why(case, reason):
    with pytest.raises(tl.Error, match=reason):
        tl.from_onnx(case[0])


@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
@pytest.mark.parametrize(
    ("op", "arguments"),
    [
        ("Gather", "x, at"),
        ("GatherElements", "x, at"),
        ("GatherND", "x, at"),
        ("ScatterElements", "x, at, value"),
        ('ScatterElements <reduction = "add">', "x, at, value"),
        ('ScatterND <reduction = "max">', "x, at, value"),
    ],
)
@pytest.mark.slow
def test_an_index_out_of_range_is_an_error(op, arguments, backend):
    text = f"g (float[3, 1] x, int64[1, 1] at, float[1, 1] value) => (float[1, 1] y) {{ y = {op} ({arguments}) }}"
    made = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 18]> {text}')
    module, x, value = tl.from_onnx(made), np.float32([[1], [2], [3]]), np.float32([[7]])
    assert tl.run(module, x, [[-1]], value, backend=backend).ravel()[-1] in (3, 7, 10)
    for index in 3, -4:
        with pytest.raises(tl.RunError, match=r"outside \[0, 3\)"):
            tl.run(module, x, [[index]], value, backend=backend)
