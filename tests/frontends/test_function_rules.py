"""`tl.rule(f, g, like=...)`. The programs run before and after, with a `g` whose effect NumPy can predict."""

import pickle
import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorlab as tl

exact_gelu = partial(jax.nn.gelu, approximate=False)


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def factored_gelu(x):
    return (jnp.tanh(x * (0.035677408 * x * x + 0.79788456)) + 1) / 2 * x


def normal_cdf(x):
    return (1 + jax.lax.erf(x / 2**0.5)) / 2


def layer_norm(x, gamma, beta, eps=1e-5):
    return (x - x.mean(-1, keepdims=True)) / jnp.sqrt(x.var(-1, keepdims=True) + eps) * gamma + beta


def flax_norm(x, gamma, beta):
    mean = x.mean(-1)
    variance = jnp.maximum(0, jnp.square(x).mean(-1) - jnp.square(mean))
    return beta + (x - mean[..., None]) * (jax.lax.rsqrt(variance + 1e-5)[..., None] * gamma)


def attention(q, k, v, mask=None, fill=-np.inf):
    scores = q @ k.mT / np.sqrt(q.shape[-1])
    return jax.nn.softmax(scores if mask is None else jnp.where(mask, scores, fill)) @ v


def causal(q, k, v, fill=-np.inf):
    return attention(q, k, v, jnp.tri(q.shape[2], dtype=bool), fill)


def einsum_attention(q, k, v):
    powers = jnp.exp(jnp.einsum("bhkd,bhqd->bhqk", k, q * q.shape[-1] ** -0.5))
    return jnp.einsum("bhkd,bhqk->bhqd", v, powers) / powers.sum(-1)[..., None]


def marking(f, *like):
    return tl.rule(f, lambda *args: f(*args) + 100, like=like)


def run(module, *args):
    return np.asarray(tl.run(module, *args), np.float64)


def count(module, name):
    return sum(op.name == name for op in module.walk())


X, NORMED = [normal(4, 6)], [normal(2, 4, 6), normal(6), normal(6, seed=1)]
QKV = [normal(2, 3, 4, 8, seed=seed) for seed in range(3)]
LIKE = {1: [normal(2, 3)], 3: [normal(1, 2, 3), normal(3), normal(3)], 4: [normal(1, 1, 2, 2)] * 3}
LATER = np.triu(np.ones((1, 1, 4, 4), bool), 1)


def like(args):
    return LIKE[args[0].ndim if len(args) > 1 else 1]


SAME = {
    "gelu in nn": (jax.nn.gelu, tl.record, lambda x: x.gelu(approximate=True), X),
    "gelu of GPT-2": (jax.nn.gelu, tl.record, lambda x: x / 2 * (1 + (0.7978846 * (x + 0.044715 * x**3)).tanh()), X),
    "gelu factored": (jax.nn.gelu, tl.from_jax, factored_gelu, X),
    "exact gelu in nn": (exact_gelu, tl.record, lambda x: x.gelu(), X),
    "gelu of ONNX": (exact_gelu, tl.record, lambda x: x * ((x / 1.4142135).erf() + 1) * 0.5, X),
    "gelu across calls": (exact_gelu, tl.from_jax, lambda x: x * jax.jit(normal_cdf)(x), X),
    "silu": (jax.nn.silu, tl.record, lambda x: x.silu(), X),
    "silu in a call": (lambda x: x / (1 + jnp.exp(-x)), tl.from_jax, lambda x: jax.nn.silu(x), X),
    "relu": (jax.nn.relu, tl.record, lambda x: x.leaky_relu(0), X),
    "leaky relu": (jax.nn.leaky_relu, tl.record, lambda x: x.leaky_relu(0.01), X),
    "relu6": (jax.nn.relu6, tl.record, lambda x: x.clamp(0, 6), X),
    "softmax": (jax.nn.softmax, tl.record, lambda x: x.softmax(1), X),
    "log softmax": (jax.nn.log_softmax, tl.record, lambda x: x.softmax(1, log=True), X),
    "sort": (jnp.sort, tl.from_jax, jnp.sort, X),
    "norm in nn": (layer_norm, tl.record, lambda x, g, b: x.layer_norm(g, b, eps=1e-5), NORMED),
    "norm of Flax": (layer_norm, tl.from_jax, flax_norm, NORMED),
    "attention in nn": (attention, tl.record, lambda q, k, v: q.attention(k, v), QKV),
    "attention by einsum": (attention, tl.from_jax, einsum_attention, QKV),
    "self-attention": (attention, tl.record, lambda q, k, v: q.attention(q, q), QKV),
    "causal": (causal, tl.record, lambda q, k, v: q.attention(k, v, causal=True), QKV),
    "causal by a mask": (partial(causal, fill=-1e9), tl.record, lambda q, k, v: q.attention(k, v, LATER), QKV),
    "causal by a bias": (causal, tl.record, lambda q, k, v: q.attention(k, v, bias=LATER * np.float32(-3e38)), QKV),
}  # fmt: skip

DIFFERENT = {
    "erf": (jax.nn.gelu, lambda x: x.gelu(), X, r"computes .*erf\(0.70710\d+ x\) x.*, but gelu is .*tanh"),
    "bound": (jax.nn.relu6, lambda x: x.clamp(0, 6.001), X, "has 6.001 where relu6 has 6"),
    "far bound": (jax.nn.relu6, lambda x: x.clamp(0, 1e30), X, "has 1e"),
    "axis": (jax.nn.softmax, lambda x: x.softmax(0), [normal(4, 4)], "along other axes"),
    "rank": (jax.nn.silu, lambda x: x.silu(), NORMED[:1], r"of f32\[2, 4, 6\], but like= .* f32\[2, 3\]"),
    "dtype": (jax.nn.silu, lambda x: x / (1 + (-x).exp()), [np.float16(X[0])], r"of f16\[4, 6\]"),
    "rounding": (jax.nn.silu, lambda x: x / (1 + (-x).exp().cast("bf16").cast("f32")), X, "convert"),
    "eps": (layer_norm, lambda x, g, b: x.layer_norm(g, b, eps=1e-12), NORMED, "1e-12 where layer_norm has 1e-05"),
    "scale": (attention, lambda q, k, v: q.attention(k, v, scale=1.0), QKV, "this "),
    "mask": (attention, lambda q, k, v: q.attention(k, v, causal=True), QKV, "this "),
    "other mask": (causal, lambda q, k, v: q.attention(k, v, LATER.mT), QKV, "other constant arrays"),
    "absent": (jax.nn.gelu, lambda x: x + 1, X, "no part of the program has just the ops of gelu"),
}


def cases(table):
    """Each guess at the arguments of attention is traced."""
    return [
        pytest.param(name, marks=[pytest.mark.slow] * any(each is QKV for each in row)) for name, row in table.items()
    ]


@pytest.mark.parametrize("case", cases(SAME))
def test_a_function_is_found_however_it_is_spelled(case):
    f, frontend, model, args = SAME[case]
    module = frontend(model, *args)
    (step,) = tl.trace(module, [marking(f, *like(args))]).steps
    assert len(step.rewrites) == 1
    np.testing.assert_allclose(run(step.after, *args), run(module, *args) + 100, atol=1e-4)


@pytest.mark.parametrize("case", cases(DIFFERENT))
def test_another_function_stays_and_the_miss_says_why(case):
    f, model, args, reason = DIFFERENT[case]
    (step,) = tl.trace(tl.record(model, *args), [marking(f, *like(args))]).steps
    assert step.after is step.before
    assert re.search(reason, step.misses[0].reason)


# Where a match may lie, and what is left around it.


def test_only_the_matched_part_of_an_op_is_replaced():
    module = tl.record(lambda q, k, v: q.attention(k, v), *QKV)
    after = tl.apply(module, [tl.rule(jax.nn.softmax, jnp.tanh, like=LIKE[4][:1])])
    q, k, v = QKV
    assert count(after, "nn.matmul") == 2
    np.testing.assert_allclose(run(after, *QKV), np.tanh(q @ k.mT / 8**0.5) @ v, atol=1e-5)


def test_the_new_function_gets_what_the_old_one_would():
    """A softmax is also that of its shifted argument, and of the argument before a number was added."""
    after = tl.apply(tl.from_jax(lambda x: jax.nn.softmax(x + 1), *X), [tl.rule(jax.nn.softmax, jnp.tanh, like=X)])
    np.testing.assert_allclose(run(after, *X), np.tanh(X[0] + 1), atol=1e-6)


@pytest.mark.parametrize("frontend", [tl.from_jax, tl.record])
def test_a_constant_that_is_shaped_for_broadcasting_is_still_a_vector(frontend):
    x, gamma, _ = NORMED
    scale = tl.rule(lambda x, gamma: x * gamma, jnp.subtract, like=LIKE[3][:2])
    after = tl.apply(frontend(lambda x: x * gamma[None, None], x), [scale])
    np.testing.assert_allclose(run(after, x), x - gamma)


def test_a_number_is_an_argument_like_any_other_and_statistics_stay():
    module = tl.record(lambda x, g, b: x.layer_norm(g, b, eps=0.25, all_results=True)[:2], *NORMED)
    swap = tl.rule(layer_norm, lambda x, gamma, beta, eps: x * eps + beta, like=[*LIKE[3], 1e-5])
    y, mean = tl.run(tl.apply(module, [swap]), *NORMED)
    np.testing.assert_allclose(y, NORMED[0] / 4 + NORMED[2], atol=1e-6)
    np.testing.assert_allclose(mean, NORMED[0].mean(-1, keepdims=True), atol=1e-6)


@pytest.mark.slow
def test_a_row_that_is_all_hidden_still_gives_zeros():
    hidden = LATER | (np.arange(4) == 0)
    module = tl.record(lambda q, k, v, mask: q.attention(k, v, mask), *QKV, hidden)
    got = run(tl.apply(module, [marking(attention, *LIKE[4], LIKE[4][0] > 0)]), *QKV, hidden)
    assert not got[:, :, 0].any()
    np.testing.assert_allclose(got[:, :, 1:], run(module, *QKV, hidden)[:, :, 1:] + 100, atol=1e-4)
    (step,) = tl.trace(module, [marking(attention, *LIKE[4])]).steps
    assert "i1[1, 1, 4, 4], where like= has" in step.misses[0].reason


@pytest.mark.slow
def test_a_finite_fill_is_not_taken_for_infinity_if_a_row_may_be_all_hidden():
    module = tl.from_jax(partial(attention, fill=-1e30), *QKV, LATER)
    examples = *LIKE[4], LIKE[4][0] > 0
    assert tl.apply(module, [marking(attention, *examples)]) is module
    assert tl.apply(module, [marking(partial(attention, fill=-1e30), *examples)]) is not module


def test_a_function_that_two_layers_call_is_rewritten_once_and_unused_ones_go():
    module = tl.from_jax(lambda x: jax.nn.silu(jax.nn.relu(jax.nn.silu(x))), *X)
    rules = tl.rule(jax.nn.silu, jnp.sin, like=X) + tl.rule(jax.nn.relu, jnp.abs, like=X)
    (step,) = tl.trace(module, rules).steps
    assert len(step.rewrites) == 2 and count(step.after, "stablehlo.maximum") == 0
    np.testing.assert_allclose(run(step.after, *X), np.sin(np.abs(np.sin(X[0]))), atol=1e-6)
    assert count(step.at(1), "stablehlo.abs") + count(step.at(1), "stablehlo.sine") == 1


@pytest.mark.slow
def test_the_new_function_keeps_its_arrays_its_derivative_rules_and_the_scope():
    table = normal(300)

    @jax.custom_jvp
    def stepped(x):
        return jnp.round(x)

    stepped.defjvp(lambda primals, tangents: (stepped(*primals), 3 * tangents[0]))

    def model(x):
        with jax.named_scope("first"):
            x = jnp.tanh(x)
        with jax.named_scope("second"):
            return jnp.tanh(x[:2]) + jnp.tanh(jax.lax.stop_gradient(x[2:]))

    def new(x):
        return stepped(x) * jnp.asarray(table)[: x.shape[1]]

    after = tl.apply(tl.from_jax(model, *X), [tl.rule(jnp.tanh, new, like=X)])
    np.testing.assert_allclose(run(after, *X), new(new(X[0])[:2]) + new(new(X[0])[2:]), atol=1e-6)
    slopes = jax.grad(lambda x: tl.to_jax(after)(x).sum())(*X)
    np.testing.assert_allclose(slopes, np.outer([9, 9, 0, 0], table[:6] ** 2), rtol=1e-5)
    assert count(after.extract("first"), "stablehlo.round_nearest_even") == 1
    np.testing.assert_array_equal(run(pickle.loads(pickle.dumps(after)), *X), run(after, *X))


def test_a_rule_stays_within_a_layer():
    def model(x):
        for name in "h_1", "h_10":
            with jax.named_scope(name):
                x = jax.nn.silu(x)
        return x

    after = tl.apply(tl.from_jax(model, *X), [tl.rule(jax.nn.silu, jax.nn.relu, like=X)], within="h_1")
    np.testing.assert_allclose(run(after, *X), jax.nn.silu(np.maximum(X[0], 0)), atol=1e-6)


def test_ops_in_loops_and_fused_regions_are_found():
    looped = tl.from_jax(lambda x: jax.lax.fori_loop(0, 2, lambda _, x: jax.nn.gelu(x), x), *X)
    fused = tl.apply(tl.record(lambda x: (x * 2).gelu(approximate=True) + 1, *X), "nn-fuse")
    swap = tl.rule(jax.nn.gelu, jnp.sin, like=X)
    np.testing.assert_allclose(run(tl.apply(looped, [swap]), *X), np.sin(np.sin(X[0])), atol=1e-6)
    np.testing.assert_allclose(run(tl.apply(fused, [swap]), *X), np.sin(2 * X[0]) + 1, atol=1e-6)


def test_a_pickled_rule_works_among_drops():
    module = tl.apply(tl.record(lambda x: ((x / 2**0.5).erf() + 1) / 2, *X), "nn-insert-drops")
    swap = pickle.loads(pickle.dumps(tl.rule(normal_cdf, factored_gelu, like=X)))
    np.testing.assert_allclose(run(tl.apply(module, [swap]), *X), factored_gelu(*X), atol=1e-6)


def test_the_middle_of_a_function_with_its_own_derivative_is_left_alone():
    own = jax.custom_jvp(lambda x: jnp.tanh(x) + 1)
    own.defjvp(lambda primals, tangents: (own(*primals), tangents[0]))
    (step,) = tl.trace(tl.from_jax(lambda x: own(x), *X), [tl.rule(jnp.tanh, jnp.sin, like=X)]).steps
    assert step.after is step.before and "in the middle of the composite" in step.misses[0].reason


@pytest.mark.slow
def test_a_rule_can_be_checked():
    assert tl.rule(jax.nn.gelu, factored_gelu, like=X).check(rtol=1e-4)
    assert tl.rule(jax.nn.gelu, jax.nn.silu, like=X).check().status == "differ"


@pytest.mark.parametrize(
    ("f", "g", "examples", "message"),
    [
        (jnp.tanh, jnp.sin, None, "with an example for each argument"),
        (jnp.tanh, jnp.sum, X, r"sum gives f32\[\], where tanh gives f32\[4, 6\]"),
        (lambda x, y: x + 1, jnp.add, X * 2, "does not use array 2"),
        (lambda x: (x + 1, x + 2), jnp.sin, X, "must return one array"),
        (lambda x: x, jnp.sin, X, "nothing to look for"),
        (jnp.tanh, lambda x: x.oops, X, "raised AttributeError"),
        (jnp.tanh, jnp.sin, [object()], "takes an array for each argument"),
        ("arith.addi(x, 0)", jnp.sin, X, "after '->'"),
    ],
)
def test_a_bad_rule_is_refused_when_it_is_made(f, g, examples, message):
    with pytest.raises(tl.Error, match=message):
        tl.rule(f, g, like=examples)


@pytest.mark.slow
def test_whatever_matches_among_random_formulas_has_the_same_values():
    unary = [
        jnp.tanh,
        jnp.negative,
        jnp.square,
        jnp.transpose,
        jax.nn.relu,
        lambda x: x.mean(0) + 0 * x,
        lambda x: 2 * x,
    ]
    binary = [jnp.add, jnp.subtract, jnp.multiply, jnp.maximum, jnp.matmul, lambda a, b: jnp.where(a > b, b, a)]
    rng, x, fired = np.random.default_rng(0), normal(3, 3), 0

    def formula(depth):
        if not depth:
            return lambda x: x
        a, b, one, two = formula(depth - 1), formula(rng.integers(depth)), rng.choice(unary), rng.choice(binary)
        return (lambda x: one(a(x))) if rng.random() < 0.5 else lambda x: two(a(x), b(x))

    functions = [formula(2) for _ in range(6)]
    module = tl.from_jax(lambda x: [f(x) for f in [*functions, *(formula(3) for _ in range(8))]], x)
    for f in functions:
        (step,) = tl.trace(module, [tl.rule(f, f, like=[x])]).steps
        np.testing.assert_allclose(run(step.after, x), run(module, x), rtol=1e-4, atol=1e-4)
        fired += len(step.rewrites)
    assert fired >= len(functions)


def test_a_bug_of_ours_is_not_taken_for_sizes_that_do_not_fit(monkeypatch):
    module, rule = tl.from_jax(jnp.tanh, normal(5)), tl.rule(jnp.tanh, jnp.sin, like=[normal(3)])
    monkeypatch.setattr("tensorlab.frontends.function_rules.matching.Function.specs", lambda *args: 1 / 0)
    with pytest.raises(tl.Error, match="ZeroDivisionError"):
        tl.apply(module, rule)
