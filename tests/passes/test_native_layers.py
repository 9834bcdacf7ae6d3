"""`stablehlo-native-layers`, and how the `jax` backend runs what it marks."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import assert_round_trips, op_names

import tensorlab as tl

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


def marked(function, *args, options=""):
    return tl.apply(tl.from_jax(function, *args), f"inline,canonicalize,cse,stablehlo-native-layers{options}")


def layers_in(module):
    return [op for op in module["main"].walk() if op.name == "stablehlo.composite" and op["name"] == "tensorlab.native"]


def convolve(x, w, stride=1, groups=1, padding="SAME"):
    layout = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(x, w, (stride,) * 2, padding, dimension_numbers=layout, feature_group_count=groups)


def mlp(x, w, b):
    return jax.nn.relu(jax.nn.relu(x @ w + b) @ w + b)


def residual(x, w, b):
    return jax.nn.relu6(x + convolve(jax.nn.relu(convolve(x, w) * b), w))


def attention(q, k, v):
    scores = jnp.einsum("qhd,khd->hqk", q, k) / 3
    return jnp.einsum("hqk,khd->qhd", jax.nn.softmax(jnp.where(jnp.tri(len(q), dtype=bool), scores, -1e9)), v)


def norm(x, w):
    x = x - x.mean(-1, keepdims=True)
    return jax.nn.gelu((x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5)) @ w)


def pooled(x, w):
    return lax.reduce_window(convolve(x, w, 2, 20), -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")


MLP = normal(13, 40), normal(40, 40), normal(40)
MODELS = {
    mlp: (MLP, 2),
    residual: ((normal(2, 9, 11, 20), normal(3, 3, 20, 20), normal(20)), 2),
    attention: ((normal(9, 3, 8), normal(9, 3, 8), normal(9, 3, 8)), 3),
    norm: ((normal(7, 33), normal(33, 70)), 2),
    pooled: ((normal(1, 11, 9, 20), normal(3, 3, 1, 20)), 2),
}


@pytest.mark.parametrize("function", MODELS)
def test_each_layer_is_one_call_of_native_code(function):
    args, count = MODELS[function]
    module = marked(function, *args)
    assert op_names(module["main"]).count("stablehlo.composite") == len(layers_in(module)) == count
    assert jax.jit(tl.to_jax(module)).lower(*args).compile().as_text().count('target="tensorlab_') == count
    for backend in "jax", "reference":
        np.testing.assert_allclose(tl.run(module, *args, backend=backend), function(*args), rtol=1e-4, atol=1e-4)
    assert tl.apply(module, "stablehlo-native-layers") is module
    assert_round_trips(module)


def test_like_layers_share_a_function():
    assert len({op["decomposition"] for op in layers_in(marked(mlp, *MLP))}) == 1


def test_a_value_that_others_need_ends_a_layer():
    def function(x, w, b):
        y = x @ w
        return jnp.tanh(y + b), y

    module = marked(function, *MLP)
    assert "stablehlo.tanh" in op_names(module["main"])
    for got, wanted in zip(tl.run(module, *MLP), function(*MLP), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-4)


def test_sites_are_chosen_by_kind_or_by_shape():
    args, _ = MODELS[norm]
    for at, count in ("reduction", 1), ("product:7x33*33x70", 1), ("product:7x33*33x7", 0), ("product,reduction", 2):
        assert len(layers_in(marked(norm, *args, options=f"{{at={at}}}"))) == count
    with pytest.raises(tl.Error, match="'matmul' is no kind of layer"):
        marked(norm, *args, options="{at=matmul}")


def test_a_layer_in_a_loop_runs_natively():
    def function(x, ws):
        return lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, ws)[0]

    args = normal(8, 16), normal(3, 16, 16)
    module = marked(function, *args)
    assert len(layers_in(module)) == 1
    np.testing.assert_allclose(tl.run(module, *args), function(*args), atol=1e-4)


def test_gradients_are_those_of_the_layer_even_at_a_kink():
    args = MLP[0].copy(), MLP[1], np.zeros(40, np.float32)
    args[0][0] = 0
    module, wanted = marked(mlp, *args), jax.grad(lambda *args: mlp(*args).sum(), (0, 1, 2))(*args)
    by_jax = jax.grad(lambda *args: tl.to_jax(module)(*args).sum(), (0, 1, 2))(*args)
    by_us = tl.run(tl.grad(module, wrt=[0, 1, 2]), *args, np.ones((13, 40), np.float32))
    for got, each in zip([*by_jax, *by_us], wanted * 2, strict=True):
        np.testing.assert_allclose(got, each, rtol=1e-4, atol=1e-3)


def test_a_linear_layer_is_transposed_and_solved_for():
    x, matrix = normal(5, 8), np.eye(8, dtype=np.float32) + normal(8, 8) / 20
    product = tl.to_jax(marked(lambda x: x @ matrix, x))
    np.testing.assert_allclose(jax.linear_transpose(product, x)(x)[0], x @ matrix.T, atol=1e-5)
    np.testing.assert_allclose(jax.scipy.sparse.linalg.bicgstab(product, x)[0] @ matrix, x, atol=1e-3)


def test_a_function_that_calls_marked_layers_is_imported_again():
    function = jax.jit(tl.to_jax(marked(mlp, *MLP)))
    wanted, imported = function(*MLP), tl.from_jax(function, *MLP)
    np.testing.assert_allclose(tl.run(imported, *MLP, backend="reference"), wanted, rtol=1e-4, atol=1e-3)
    assert "custom_call" in function.lower(*MLP).as_text()


def test_a_layer_is_mapped_over_a_batch():
    xs = normal(3, 13, 40)
    got = jax.vmap(tl.to_jax(marked(mlp, *MLP)), (0, None, None))(xs, *MLP[1:])
    np.testing.assert_allclose(got, mlp(xs, *MLP[1:]), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("platform", ["cuda", "tpu", "cpu"])
def test_another_device_and_an_export_get_the_layer_as_it_was(platform):
    function = jax.jit(tl.to_jax(marked(mlp, *MLP)))
    assert "custom_call" not in jax.export.export(function, platforms=[platform])(*MLP).mlir_module()
    text = function.trace(*MLP).lower(lowering_platforms=(platform,)).as_text()
    assert ("custom_call" in text) == (platform == "cpu")


def test_marked_layers_are_saved_and_loaded(tmp_path):
    x, w, b = MLP
    tl.save(marked(lambda x: mlp(x, w, b), x), tmp_path / "m.mlir")
    loaded = tl.load(tmp_path / "m.mlir")
    assert len(layers_in(loaded)) == 2
    np.testing.assert_allclose(tl.run(loaded, x), mlp(*MLP), rtol=1e-4, atol=1e-3)


PRODUCT_THEN_COMPOSITE = """
func.func @main(%a: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = stablehlo.dot_general %a, %a, contracting_dims = [1] x [0]
    : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = stablehlo.composite "my.op" %0 {decomposition = @declared} : (tensor<8x8xf32>) -> tensor<8x8xf32>
  return %1 : tensor<8x8xf32>
}
func.func private @declared(tensor<8x8xf32>) -> tensor<8x8xf32>
"""


def test_a_composite_whose_function_has_no_body_stays_outside_the_layer():
    module = tl.apply(tl.parse(PRODUCT_THEN_COMPOSITE), "stablehlo-native-layers")
    assert [op["name"] for op in module["main"].body.ops[:-1]] == ["tensorlab.native", "my.op"]


def test_a_nested_module_is_left_alone():
    module = tl.parse(f"module {{ module @inner {{ {PRODUCT_THEN_COMPOSITE} }} }}")
    assert tl.apply(module, "stablehlo-native-layers") is module
