"""The passes that compute parts of results: slices pushed up, products split, and attention in blocks."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import assert_round_trips, assert_same_results, op_names
from support.image_programs import BETWEEN, image_program
from support.stablehlo_programs import product_program

import tensorlab as tl

RNG = np.random.default_rng(0)
X, W = RNG.standard_normal((2, 7, 4), np.float32), RNG.standard_normal((4, 4), np.float32)


def imported(function, *args):
    return tl.apply(tl.from_jax(function, *args), "inline,canonicalize,cse")


def products_in(module):
    return [op.result.type.shape for op in module.walk() if op.name == "stablehlo.dot_general"]


def assert_same_with_gradients(before, after, *args):
    got, want = (
        jax.jit(jax.value_and_grad(lambda *xs, m=m: jnp.sin(tl.to_jax(m)(*xs)).sum()))(*args) for m in (after, before)
    )
    for a, b in zip(got, want, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-4)


def attention(q, k, v, axis=-1):
    scores = jnp.where(jnp.tri(q.shape[1], dtype=bool), jnp.einsum("bqd,bkd->bqk", q, k) / 2, -1e9)
    return jnp.einsum("bqk,bkd->bqd", jax.nn.softmax(scores, axis), v)


def block(x, w):
    x = x + attention(x @ w, x @ w.T, x)
    rows = (x - x.mean(-1, keepdims=True)).reshape(-1, 4)
    return x + jax.nn.relu(rows @ w).reshape(x.shape)


def test_only_the_keys_are_computed_for_every_token():
    before = imported(lambda x, w: block(x, w)[:, -1], X, W)
    after = tl.apply(before, "stablehlo-push-slices")
    assert products_in(after) == [(2, 1, 4), (2, 7, 4), (2, 1, 7), (2, 1, 4), (2, 4)]
    assert "stablehlo.pad" not in op_names(after) and len(after.ops) == len(before.ops)
    assert tl.apply(after, "stablehlo-push-slices") is after
    assert_round_trips(after)
    np.testing.assert_allclose(tl.run(after, X, W), tl.run(before, X, W), rtol=1e-4, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["push-slices", "attention-in-blocks{rows=4}"])
def test_parts_have_the_same_gradients(name):
    before = imported(lambda x, w: block(x, w)[:, -1], X, W)
    assert_same_with_gradients(before, tl.apply(before, f"stablehlo-{name}"), X, W)


def test_an_op_computes_what_all_its_users_read_and_never_twice():
    before = imported(lambda x, w: ((y := x @ w)[:, 1], y[:, 5], y[:, 3]), X, W)
    after = tl.apply(before, "stablehlo-push-slices")
    assert products_in(after) == [(2, 3, 4)]
    assert_same_results(before, after, X, W)
    before = imported(lambda x, w: ((y := x @ w)[:, 1], y), X, W)
    assert tl.apply(before, "stablehlo-push-slices") is before


@pytest.mark.slow
def test_a_slice_in_a_loop_narrows_the_work_before_the_loop():
    def model(x, w):
        y = x @ w
        return jax.lax.while_loop(lambda z: z.sum() < 99, lambda z: z + abs(y[0]), x[0])

    after = tl.apply(before := imported(model, X, W), "stablehlo-push-slices")
    assert_same_results(before, after, X, W)


def test_each_step_leaves_a_program_with_the_same_results():
    before = imported(lambda x, w: (x + jnp.tanh(x @ w))[:, -1], X, W)
    passing = tl.rewrite.find_pass("stablehlo-push-slices")
    for limit in range(1, 4):
        assert tl.prove(before, passing.run(before, tl.rewrite.Log(limit=limit)))


def test_random_programs_are_proved_to_give_the_same_slices():
    for seed in range(10):
        kinds = [*BETWEEN, *["slice"] * 8]
        for before, _ in image_program(seed, kinds=kinds, element=tl.ir.f32), product_program(seed, tl.ir.f32):
            assert tl.prove(before, tl.apply(before, "stablehlo-push-slices")), seed


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10, 14))
def test_random_networks_give_the_same_slices(seed):
    before, args = image_program(seed, kinds=[*BETWEEN, *["slice"] * 8])
    np.testing.assert_array_equal(tl.run(tl.apply(before, "stablehlo-push-slices"), *args), tl.run(before, *args))


def test_a_product_is_split_along_its_longest_dimension():
    after = tl.apply(before := imported(jnp.dot, X, W), "stablehlo-split-dots{parts=3}")
    assert products_in(after) == [(2, 3, 4), (2, 3, 4), (2, 1, 4)]
    assert_same_results(before, after, X, W)


def test_attention_is_computed_for_a_few_queries_at_a_time():
    before = imported(lambda x, w: attention(x @ w, x, x), X, W)
    after = tl.apply(before, "stablehlo-attention-in-blocks{rows=4}")
    assert products_in(after) == [(2, 7, 4), (2, 4, 7), (2, 4, 4), (2, 3, 7), (2, 3, 4)]
    assert tl.prove(before, after)


@pytest.mark.parametrize(
    "model",
    [
        lambda x: attention(x, x, x, axis=1),
        lambda x: (p := jax.nn.softmax(x @ x.mT), p @ x),
        lambda x: abs(x @ x.mT) @ x,
    ],
    ids=["softmax over the queries", "weights are returned", "no reduction"],
)
def test_what_has_no_blocks_stays(model):
    before = imported(model, X)
    assert tl.apply(before, "stablehlo-attention-in-blocks{rows=4}") is before


@pytest.mark.parametrize("text", ["stablehlo-split-dots{parts=1}", "stablehlo-attention-in-blocks{rows=0}"])
def test_bad_options_are_refused(text):
    with pytest.raises(tl.Error, match=r"(parts|rows) is .*, not"):
        tl.apply(imported(jnp.dot, X, W), text)
