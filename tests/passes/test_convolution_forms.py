"""The passes that write convolutions and poolings in other forms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import op_names
from support.image_programs import image_program

import tensorlab as tl

RNG = np.random.default_rng(0)
WINOGRADS = {"size": [3], "stride": [1], "dilation": [1], "groups": [1]}
FORMS = {
    "stablehlo-conv-to-dot": {"size": [1, 2, 2], "stride": [2, 3], "dilation": [1]},
    "stablehlo-conv-to-im2col": {},
    "stablehlo-conv-to-shifts": {},
    "stablehlo-conv-to-winograd": {**WINOGRADS, "rank": [1, 2, 2]},
    "stablehlo-conv-to-winograd{tile=4}": {**WINOGRADS, "rank": [1, 2, 2]},
}


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


def convolution(x, w, stride=1, padding="SAME", **options):
    def convolve(x, w):
        layout = "NHWC", "HWIO", "NHWC"
        return lax.conv_general_dilated(x, w, (stride,) * 2, padding, dimension_numbers=layout, **options)

    return tl.from_jax(convolve, x, w)


def with_gradients(module, *args):
    def both(*args):
        y, pull_back = jax.vjp(tl.to_jax(module), *args)
        return y, *pull_back(jnp.arange(y.size, dtype=y.dtype).reshape(y.shape) % 5)

    return jax.jit(both)(*args)


def assert_same_with_gradients(before, after, *args):
    for got, want in zip(with_gradients(after, *args), with_gradients(before, *args), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-5 * (1 + np.abs(want).max()))


@pytest.mark.parametrize("form", list(FORMS)[:-1])  # Tiles of 4 need a sixth, which no float is.
def test_a_form_is_proved_equal_to_random_convolutions(form):
    for seed in range(5):
        before, _ = image_program(seed, steps=0, element=tl.ir.f32, **FORMS[form])
        assert tl.prove(before, tl.apply(before, form)), seed


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("form", FORMS)
def test_a_form_has_the_results_and_the_gradients_of_a_random_convolution(form, seed):
    before, args = image_program(f"{form} {seed}", steps=0, element=tl.ir.f32, **FORMS[form])
    after = tl.apply(before, form)
    assert "stablehlo.convolution" not in op_names(after)
    assert_same_with_gradients(before, after, *args)


def test_a_1x1_convolution_is_one_product_and_overlapping_windows_are_none():
    after = tl.apply(convolution(normal(1, 4, 4, 3), normal(1, 1, 3, 5)), "stablehlo-conv-to-dot")
    assert op_names(after) == ["stablehlo.reshape", "stablehlo.dot_general"]
    before = convolution(normal(1, 4, 4, 3), normal(3, 3, 3, 5), 2)
    assert tl.apply(before, "stablehlo-conv-to-dot") is before


@pytest.mark.parametrize("features", [3, 6])
def test_depthwise_shifts_are_element_wise(features):
    x, w = normal(1, 4, 5, 3), normal(3, 3, 1, features)
    after = tl.apply(before := convolution(x, w, 2, feature_group_count=3), "stablehlo-conv-to-shifts{at=depthwise}")
    assert op_names(after).count("stablehlo.multiply") == 9 and "stablehlo.dot_general" not in op_names(after)
    assert tl.prove(before, after)
    assert tl.apply(before, "stablehlo-conv-to-shifts{at=convolution}") is before


@pytest.mark.parametrize("form", ["shifts", "winograd"])
def test_no_form_adds_roundings_in_16_bits(form):
    before = convolution(*(normal(*shape).astype(jnp.bfloat16) for shape in [(1, 4, 4, 2), (3, 3, 2, 2)]))
    assert tl.apply(before, f"stablehlo-conv-to-{form}") is before


@pytest.mark.parametrize("tile, rows", [(2, 16), (4, 4)])
def test_winograds_constant_kernel_is_transformed_once(tile, rows):
    w = normal(3, 3, 48, 48)
    before = tl.from_jax(lambda x: tl.to_jax(convolution(x, w))(x, w), normal(1, 8, 8, 48))
    after = tl.apply(before, f"inline,stablehlo-conv-to-winograd{{tile={tile}}},stablehlo-fold-weights")
    (product,) = (op for op in after.walk() if op.name == "stablehlo.dot_general")
    assert product.result.type.shape == ((tile + 2) ** 2, rows, 48)


def test_winograd_has_two_tiles():
    with pytest.raises(tl.Error, match="tile is 2 or 4, not 3"):
        tl.apply(convolution(normal(1, 4, 4, 2), normal(3, 3, 2, 2)), "stablehlo-conv-to-winograd{tile=3}")


@pytest.mark.parametrize("start, combine", [(-np.inf, lax.max), (np.inf, lax.min)])
def test_a_pooling_as_slices_gives_a_tie_to_the_same_element(start, combine):
    x = RNG.integers(0, 3, (2, 7, 6)).astype(np.float32)
    before = tl.from_jax(lambda x: lax.reduce_window(x, start, combine, (1, 3, 2), (1, 2, 1), "SAME"), x)
    after = tl.apply(before, "stablehlo-pooling-to-slices")
    assert "stablehlo.reduce_window" not in op_names(after)
    assert_same_with_gradients(before, after, x)


def test_a_pooling_as_slices_keeps_nan_and_its_initial_value():
    x = np.array([1, np.nan, 2, -5, -6, -7, np.nan, 9], np.float32)
    before = tl.from_jax(lambda x: lax.reduce_window(x, np.float32(-1), lax.max, (2,), (1,), "VALID"), x)
    got = tl.run(tl.apply(before, "stablehlo-pooling-to-slices"), x)
    np.testing.assert_array_equal(got, [np.nan, np.nan, 2, -1, -1, np.nan, np.nan])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_random_poolings_give_the_same_results(seed):
    before, args = image_program(seed, steps=1, kinds=["pool"])
    np.testing.assert_array_equal(tl.run(tl.apply(before, "stablehlo-pooling-to-slices"), *args), tl.run(before, *args))
