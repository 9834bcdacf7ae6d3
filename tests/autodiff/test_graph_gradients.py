"""`tl.grad` on `nn` graphs: what it builds, what it refuses, and its values beside JAX's."""

import jax
import numpy as np
import pytest
from support import assert_round_trips, op_names

import tensorlab as tl

RNG = np.random.default_rng(0)
X, W, B = (RNG.standard_normal(shape).astype(np.float32) for shape in [(4, 3), (3, 3), (3,)])
G = RNG.standard_normal((4, 3)).astype(np.float32)


def layer(x, w, b):
    return x.linear(w, b).tanh().layer_norm(b, b)


def assert_matches_jax(derived, module, args, cotangent, wrt):
    wanted = jax.jit(lambda *args: jax.vjp(tl.to_jax(module), *args)[1](cotangent))(*args)
    got = tl.run(derived, *args, cotangent)
    for each, at in zip(got if len(wrt) > 1 else [got], wrt, strict=True):
        np.testing.assert_allclose(each, wanted[at], rtol=1e-4, atol=1e-5)


def test_only_the_gradients_asked_for_are_computed():
    module = tl.record(layer, X, W, B)
    derived = tl.grad(module, wrt=1)
    assert [name for name in op_names(derived) if "backward" in name] == [
        "nn.layer_norm_backward",
        "nn.linear_backward_weight",
    ]
    (norm,) = (op for op in derived.walk() if op.name == "nn.layer_norm_backward")
    assert list(norm["wanted"]) == [True, False, False]
    assert derived["main"].body.terminator.operands[0].name == "dw"
    assert_round_trips(derived)
    assert_matches_jax(derived, module, (X, W, B), G, [1])


@pytest.mark.parametrize("pipeline", ["nn-fuse", "nn-insert-drops,nn-fuse", "nn-decompose"])
def test_fused_regions_drops_and_parts_give_the_same_gradients(pipeline):
    module = tl.record(layer, X, W, B)
    assert_matches_jax(tl.grad(tl.apply(module, pipeline), wrt=[2, 0]), module, (X, W, B), G, [2, 0])


CALLS = """
func.func private @square(%x: tensor<3xf32>) -> tensor<3xf32> attributes {no_inline} {
  %y = nn.mul %x, %x
  nn.drop %x
  return %y : tensor<3xf32>
}
func.func @fourth(%x: tensor<3xf32>, %unused: tensor<2xf32>) -> (tensor<3xf32>, tensor<3xi1>, tensor<3xf32>) {
  %y = call @square(%x) : (tensor<3xf32>) -> tensor<3xf32>
  %z = call @square(%y) : (tensor<3xf32>) -> tensor<3xf32>
  %sign = nn.gt %x, 0
  return %z, %sign, %x : tensor<3xf32>, tensor<3xi1>, tensor<3xf32>
}"""


def test_calls_several_results_and_unused_arguments():
    ones = np.ones(3, np.float32)
    dx, dunused = tl.run(tl.grad(tl.parse(CALLS), wrt=(0, 1)), B, B[:2], ones, B > 0, 2 * ones, backend="reference")
    np.testing.assert_allclose(dx, 4 * B**3 + 2, rtol=1e-5)
    assert dunused.tolist() == [0, 0]


def test_half_precision_gradients_have_the_dtype_of_their_arguments():
    def mixed(x, gamma):
        return x.softmax().rms_norm(gamma).cast("f32")

    derived = tl.grad(tl.record(mixed, "tensor<4x3xbf16>", B), wrt=[0, 1])
    assert [str(each) for each in derived["main"]["function_type"].results] == ["tensor<4x3xbf16>", "tensor<3xf32>"]


def test_an_operand_of_rank_0_gets_the_sum_of_its_gradients():
    args = np.abs(X), np.array(1.5, np.float32)
    module = tl.record(lambda x, s: x.pow(s).div(s).where(x > 1, s), *args)
    assert_matches_jax(tl.grad(module, wrt=[0, 1]), module, args, G, [0, 1])


def test_prelu_keeps_its_slope_at_zero_when_differentiated_twice():
    zero, one = np.zeros(1, np.float32), np.ones(1, np.float32)
    once = tl.grad(tl.record(lambda x: x.prelu(one / 4), zero), wrt=0)
    assert tl.run(once, zero, one) == tl.run(tl.grad(once, wrt=1), zero, one, one) == 0.25


def test_products_and_running_products_have_gradients_at_zeros():
    x = np.float32([[2, 0, 3, 5], [0, 4, 0, 7]])
    products = tl.grad(tl.record(lambda x: x.prod(1), x), wrt=0)
    assert tl.run(products, x, np.ones((2, 1), np.float32)).tolist() == [[0, 30, 0, 0], [0, 0, 0, 0]]
    running = tl.grad(tl.record(lambda x: x.cumprod(1), x), wrt=0)
    assert tl.run(running, x, np.ones_like(x)).tolist() == [[1, 38, 0, 0], [5, 0, 0, 0]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wrt": []}, "one or more arguments"),
        ({"wrt": "x"}, "one or more arguments"),
        ({"wrt": [3]}, "takes 2 arguments, numbered from 0"),
        ({"wrt": [1]}, "only floats have gradients"),
        ({"wrt": 0, "tape": "some"}, "tape is 'auto'"),
        ({"wrt": 0, "entry": "mian"}, "Did you mean 'main'"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(tl.Error, match=message):
        tl.grad(tl.record(lambda x, at: x.select(at, 0), X, "tensor<2xi32>"), **options)


def test_an_op_without_a_gradient_is_refused_only_on_the_way_to_a_result():
    module = tl.record(lambda x, w: x.custom(id="mine", results=[x.type]) @ w, X, W)
    assert "nn.custom" in op_names(tl.grad(module, wrt=1))
    with pytest.raises(tl.UnsupportedError, match=r"'nn.custom' has no gradient.*jax.grad") as caught:
        tl.grad(module, wrt=0)
    assert caught.value.location.file == __file__


def test_endless_calls_are_refused():
    with pytest.raises(tl.UnsupportedError, match="too many"):
        tl.grad(tl.parse(CALLS.replace("nn.mul %x, %x", ENDLESS)), wrt=0)


ENDLESS = "call @square(%x) : (tensor<3xf32>) -> tensor<3xf32>"


ROW_0 = np.zeros(1024, np.int32)
GATHERING = {
    "embedding": lambda x: x.embedding(ROW_0),
    "select": lambda x: x.select(ROW_0, 0),
    "gather": lambda x: x.gather(ROW_0[:, None], 0),
    "gather_nd": lambda x: x.gather_nd(ROW_0[:, None]),
    "broadcast": lambda x: x + x.full(0, (32, 32)),
    "bias": lambda x: x.full(0, (1, 1, 32, 32)).conv(x.full(0, (1, 1, 1, 1)), x.reshape((1,))),
}


@pytest.mark.parametrize("function", GATHERING.values(), ids=GATHERING)
def test_a_bf16_element_that_is_read_1024_times_gets_all_its_gradient(function):
    x = np.ones((1, 1), jax.numpy.bfloat16)
    module = tl.record(function, x)
    y, pull_back = jax.vjp(tl.to_jax(module), x)
    assert tl.run(tl.grad(module, wrt=0), x, np.ones_like(y)) == pull_back(np.ones_like(y))[0] == 1024


def test_the_uses_of_a_bf16_value_are_summed_before_they_are_rounded():
    x = np.ones(1, jax.numpy.bfloat16)
    assert tl.run(tl.grad(tl.record(lambda x: sum([x] * 263, x), x), wrt=0), x, x, backend="reference") == 264


@pytest.mark.parametrize("name", ["mean", "max"])
def test_a_count_beyond_f16_divides_its_gradient(name):
    x = np.ones(1 << 16, np.float16)
    gradient = tl.run(tl.grad(tl.record(lambda x: x.apply(name), x), wrt=0), x, np.float16([1024]))
    assert (gradient == 1 / 64).all()


def test_a_pool_that_is_written_with_a_window_of_padding_has_a_second_gradient():
    module = tl.parse("""func.func @main(%x: tensor<1x1x3xf32>) -> tensor<1x1x3xf32> {
      %y = nn.avg_pool %x {kernel = 2, padding = 1, ceil_mode} : tensor<1x1x3xf32>
      return %y : tensor<1x1x3xf32>
    }""")
    x = np.float32([[[1, 2, 3]]])
    assert tl.run(tl.grad(tl.grad(module, wrt=0), wrt=1), x, x, x).tolist() == [[[0.5, 2.5, 0]]]


@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_the_parts_of_grid_sample_read_no_pixel_for_a_point_outside(mode):
    image, grid = np.float32([[[[np.nan, 1], [1, np.inf]]]]), np.float32([[[[-9, -9], [9, 0.5], [1e20, 1e20]]]])
    module = tl.record(lambda x, grid: x.grid_sample(grid, mode=mode), image, grid)
    assert not np.any(tl.run(tl.apply(module, "nn-decompose"), image, grid))
    assert not np.any(tl.run(tl.grad(module, wrt=1), image, grid, np.ones((1, 1, 1, 3), np.float32)))
