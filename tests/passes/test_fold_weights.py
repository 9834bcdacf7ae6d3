"""`stablehlo-fold-weights`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import assert_round_trips, op_names
from support.image_programs import image_program

import tensorlab as tl
from tensorlab.autodiff.weights import as_constants, weight_name

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


def with_weights(function, x, **weights):
    """The function of `x` alone, with the other arguments as named constants."""
    module = tl.apply(tl.from_jax(function, x, *weights.values()), "inline")
    builder = tl.ir.Builder()
    for name, array in weights.items():
        builder.stablehlo.constant(value=tl.ir.weight(name, array))
    return as_constants(module, module["main"], 1, builder.ops)


def folded(function, x, **weights):
    after = tl.apply(with_weights(function, x, **weights), "stablehlo-fold-weights")
    np.testing.assert_allclose(tl.run(after, x), jax.jit(function)(x, *weights.values()), rtol=1e-4, atol=1e-3)
    assert tl.apply(after, "stablehlo-fold-weights") is after
    return after


def weights_in(module):
    return sorted(filter(None, map(weight_name, module.walk())))


def work_in(module):
    return [name.removeprefix("stablehlo.") for name in op_names(module) if name != "stablehlo.constant"]


def test_a_batch_norm_becomes_part_of_the_kernel_and_one_bias():
    def layer(x, w, mean, variance, beta):
        y = lax.conv_general_dilated(x, w.T, (1,), "SAME", dimension_numbers=("NHC", "HIO", "NHC"))
        return (y - mean) * lax.rsqrt(variance + 1e-5) + beta

    after = folded(layer, normal(2, 5, 3), w=normal(4, 3, 2), mean=normal(4), variance=normal(4) ** 2, beta=normal(4))
    assert work_in(after) == ["convolution", "broadcast_in_dim", "add"]
    assert len(weights_in(after)) == 2 and "w.folded" in weights_in(after)
    assert_round_trips(after)


def test_an_adapter_is_merged_though_its_product_is_far_larger_than_its_factors():
    after = folded(
        lambda x, w, a, b: x @ (w + a @ b), normal(2, 200), w=normal(200, 200), a=normal(200, 2), b=normal(2, 200)
    )
    assert (work_in(after), weights_in(after)) == (["dot_general"], ["w.folded"])


def test_a_weight_norm_is_computed_once():
    after = folded(lambda x, w: x @ (w / jnp.sqrt((w * w).sum(0))), normal(2, 5), w=normal(5, 3))
    assert work_in(after) == ["dot_general"]


@pytest.mark.parametrize(
    "function, weights",
    [
        (lambda x, b: x + b, {"b": normal(1, 200)}),
        (lambda x, a, b: x + a @ b, {"a": normal(200, 2), "b": normal(2, 200)}),
        (lambda x, q: x * (q.astype(np.float32) / 8), {"q": RNG.integers(-9, 9, (200, 200), np.int8)}),
        (lambda x, w: x + -lax.optimization_barrier(w), {"w": normal(200, 200)}),
    ],
    ids=["broadcast", "low rank", "quantised", "barrier"],
)
def test_what_would_grow_or_is_held_back_stays(function, weights):
    before = with_weights(function, normal(200, 200), **weights)
    assert tl.apply(before, "stablehlo-fold-weights") is before


def test_many_versions_of_one_weight_take_bounded_memory():
    before = with_weights(lambda x, w: [x * (w + n) for n in range(1, 9)], normal(200, 200), w=normal(200, 200))
    after = tl.apply(before, "stablehlo-fold-weights")
    assert weights_in(after) == ["w", "w.folded", "w.folded_1", "w.folded_2", "w.folded_3"]


def test_a_reshaped_weight_shares_its_memory_and_two_runs_share_their_results():
    before = with_weights(lambda x, w: x * w.reshape(6, 4) + w.T.reshape(6, 4), normal(6, 4), w=normal(3, 8))
    modules = before, tl.apply(before, "stablehlo-fold-weights"), tl.apply(before, "stablehlo-fold-weights")
    (old,), first, second = ([op.attr("value") for op in each.walk() if weight_name(op)] for each in modules)
    assert np.shares_memory(old.data, first[0].data) and first == second


def test_a_layer_whose_result_is_also_needed_unscaled_is_not_computed_twice():
    def model(x, w, s):
        return (y := x @ w) * s + y

    assert work_in(folded(model, normal(2, 5), w=normal(5, 3), s=normal(3))).count("dot_general") == 1


def test_ops_without_results_are_passed_over():
    before = tl.parse("func.func @main() { stablehlo.optimization_barrier() return }")
    assert tl.apply(before, "stablehlo-fold-weights,stablehlo-push-slices") is before


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_random_networks_give_the_same_results(seed):
    before, args = image_program(seed, steps=4, kinds=["scale", "scale", "bias", "mix"], named=True)
    after = tl.apply(before, "stablehlo-channels-last,stablehlo-fold-weights")
    np.testing.assert_array_equal(tl.run(after, *args), tl.run(before, *args))
