"""What each StableHLO pass does and leaves alone. Every program is run before and after."""

from functools import partial, reduce

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import op_names
from support.stablehlo_programs import product_program
from support.xla_oracle import assert_same_gradients, floats, run_on_xla

import tensorlab as tl
from tensorlab.autodiff.loops import differentiate
from tensorlab.passes.stablehlo import layout_rules, simplify

SIMPLIFY, FOLD, MERGE, REORDER, BF16 = (
    f"stablehlo-{name}" for name in ("simplify", "fold-layout", "merge-dots", "reorder-dots", "dots-to-bf16")
)
EXACT_ON_WHOLE_NUMBERS = [SIMPLIFY, FOLD, REORDER, MERGE]


def imported(function, *shapes):
    args = [floats(*shape, seed=n) for n, shape in enumerate(shapes)]
    return tl.apply(tl.from_jax(function, *args), "inline,canonicalize,cse"), args


def optimised(name, function, *shapes):
    before, args = imported(function, *shapes)
    after = tl.apply(before, name)
    assert after is not before
    for got, want in zip(run_on_xla(str(after), *args), run_on_xla(str(before), *args), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5 * np.abs(want).max(initial=0))
    return after


def ops(module):
    return " ".join(name.removeprefix("stablehlo.") for name in op_names(module))


def products(module):
    return [op.result.type.shape for op in module.walk() if op.name == "stablehlo.dot_general"]


def assert_random_program_is_kept(seed):
    before, args = product_program(seed)
    wanted = run_on_xla(str(before), *args)
    trace = tl.trace(before, EXACT_ON_WHOLE_NUMBERS[seed % 4 :] + EXACT_ON_WHOLE_NUMBERS[: seed % 4])
    halfway = trace.steps[0].at(len(trace.steps[0].rewrites) // 2)
    for module in halfway, trace.module:
        for got, want in zip(run_on_xla(str(module), *args), wanted, strict=True):
            np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(n, marks=pytest.mark.slow) for n in range(12, 60))])
def test_xla_computes_the_same_for_a_random_program_before_during_and_after(seed):
    assert_random_program_is_kept(seed)


@pytest.mark.parametrize("name", [*EXACT_ON_WHOLE_NUMBERS, BF16])
def test_a_program_with_open_sizes_is_kept_right(name):
    def function(x, w):
        return (2 * (x @ x.T).T @ x / 4 + 0) @ w.T, x @ (w + w @ w), (x @ w)[:, :1]

    x, w = np.ones((5, 3), np.float32), np.eye(3, dtype=np.float32)
    open_x = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 3"), x.dtype)
    module = tl.parse(jax.export.export(jax.jit(function))(open_x, w).mlir_module())
    for got, want in zip(tl.run(tl.apply(module, ["inline", name]), x, w), function(x, w), strict=True):
        np.testing.assert_array_equal(got, want)


# Simplifying.


@pytest.mark.slow
@pytest.mark.parametrize("rule", [*simplify.RULES, *layout_rules.RULES], ids=lambda rule: rule.name)
def test_no_generated_program_refutes_a_rule(rule):
    verdict = rule.check(programs=2, types=["f32", "bf16", "i32"])
    assert verdict.status != "differ", f"{verdict.reason}\n{verdict.before}"


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: x / jnp.sqrt(x[:1] * x[:1]), "slice multiply rsqrt broadcast_in_dim multiply"),
        (lambda x: (x / 3) * 5 + 0, "constant multiply"),
        (lambda x: jnp.log(jnp.exp(x)) - (-x), "add"),
        (lambda x: jnp.tanh(jnp.broadcast_to(x, (5, 2, 3)) * 2), "constant multiply tanh broadcast_in_dim"),
    ],
)
def test_arithmetic_is_simplified(function, expected):
    assert ops(optimised(SIMPLIFY, function, (2, 3))) == expected


@pytest.mark.parametrize(
    "function",
    [
        lambda x, accuracy: x / jax.lax.sqrt(x[:1], accuracy=accuracy),
        lambda x, accuracy: x / jax.lax.rsqrt(x, accuracy=accuracy),
        lambda x, accuracy: jax.lax.log(jnp.exp(x), accuracy=accuracy),
        lambda x, accuracy: jnp.log(jax.lax.exp(x, accuracy=accuracy)),
    ],
)
def test_a_function_that_asks_for_an_accuracy_stays(function):
    plain, exacting = (imported(partial(function, accuracy=a), (2, 3))[0] for a in (None, jax.lax.AccuracyMode.HIGHEST))
    assert tl.apply(plain, SIMPLIFY) is not plain
    assert tl.apply(exacting, SIMPLIFY) is exacting


@pytest.mark.parametrize("function", [lambda x, at: x[at], lambda x, at: x[jnp.arange(3), at]])
def test_loops_send_no_gradient_to_the_edge_for_an_index_out_of_range(function):
    x, at = floats(4, 3), np.int32([1, 9, -30])
    result, pull_back = jax.vjp(partial(function, at=at), jnp.asarray(x))
    module = tl.from_jax(function, x, at)
    np.testing.assert_array_equal(tl.run(module, x, at), result)
    for gradient in tl.grad(module, wrt=[0]), differentiate(module, module["main"], [0], "auto"):
        np.testing.assert_array_equal(tl.run(gradient, x, at, result), pull_back(result)[0])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x / 3e38,  # The reciprocal is subnormal.
        lambda x: x * 1e30 * 1e30,
        lambda x: x.astype(jnp.bfloat16).astype(jnp.float32),
        lambda x: x.astype(int) // 3,
    ],
)
def test_what_would_lose_digits_or_keep_too_many_stays(function):
    module, _ = imported(function, (3,))
    assert tl.apply(module, SIMPLIFY) is module


def test_gradients_at_kinks_and_custom_rules_survive_every_pass():
    @jax.custom_jvp
    def straight_through(x):
        return x @ x / 3

    straight_through.defjvps(lambda tangent, result, x: tangent)

    def function(x):
        return jax.nn.relu(x + 0) + jnp.abs(-x) + x * jax.lax.stop_gradient(x) + straight_through(x) * -1

    x = np.array([[0, 1.2345], [-2, 0]], np.float32)
    assert_same_gradients(function, tl.apply(tl.from_jax(function, x), ["inline", *EXACT_ON_WHOLE_NUMBERS, BF16]), x)


# Folding.


@pytest.mark.parametrize(
    ("function", "shapes", "expected"),
    [
        (lambda a, b: (a.T @ b.T).T, [(3, 2), (4, 3)], "dot_general"),
        (lambda a, b: (a.reshape(6, 4) @ b).reshape(2, 3, 5), [(2, 3, 4), (4, 5)], "dot_general"),
        (lambda a, b: a @ jnp.broadcast_to(b, (2, 4, 5)), [(2, 3, 4), (4, 5)], "dot_general"),
        (lambda a, b: jnp.broadcast_to(a, (9, 4)) @ b, [(4,), (4, 5)], "dot_general broadcast_in_dim"),
        (lambda a, b: (a @ b)[-1:], [(9, 4), (4, 5)], "slice dot_general"),
        (lambda a, b: jnp.concatenate([a, b])[4:][1:3], [(3, 2), (5, 2)], "slice"),
        (lambda a: jnp.broadcast_to(a, (4, 6, 3)).reshape(24, 3).T[:, :5], [(3,)], "broadcast_in_dim"),
        (lambda a: a.T[1:].T, [(3, 4)], "slice"),
    ],
)
def test_layout_ops_fold(function, shapes, expected):
    assert ops(optimised(FOLD, function, *shapes)) == expected


def test_a_product_that_is_needed_whole_is_not_computed_again():
    module, _ = imported(lambda a: (a @ a, (a @ a).T, (a @ a)[:1]), (3, 3))
    assert tl.apply(module, FOLD) is module


# Merging.


def test_projections_of_different_shapes_merge():
    def function(x, q, k, v):
        return jnp.tanh(x @ q), jnp.einsum("td,hde->the", x, k), x @ (2 * v.T)

    assert products(optimised(MERGE, function, (5, 4), (4, 3), (2, 4, 3), (7, 4))) == [(5, 16)]


def test_products_that_share_their_right_operand_merge():
    assert products(optimised(MERGE, lambda a, b, w: (a @ w, b @ w), (2, 4), (3, 4), (4, 6))) == [(5, 6)]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: x @ jnp.tanh(x @ w),
        lambda x, w: (x @ w, jnp.matmul(x, 2 * w, precision="highest")),
        lambda x, w: (x @ w, jax.lax.dot_general(x, 2 * w, (([0], [0]), ([], [])))),
    ],
)
def test_dependent_or_unlike_products_do_not_merge(function):
    module, _ = imported(function, (3, 3), (3, 3))
    assert tl.apply(module, MERGE) is module


# Reordering.


@pytest.mark.parametrize(
    ("function", "shapes", "expected"),
    [
        (lambda a, b, v: a @ b @ v, [(9, 8), (8, 7), (7,)], [(8,), (9,)]),
        (lambda q, k, v: q @ k.mT / 4 @ v, [(2, 16, 3)] * 3, [(2, 3, 3), (2, 16, 3)]),
        (lambda x, w, a, b: x @ (w + 2 * (a @ b)), [(3, 16), (16, 16), (16, 2), (2, 16)], [(3, 16), (3, 2), (3, 16)]),
        (lambda a, v: reduce(jnp.matmul, [a / (4 + n) for n in range(30)]) @ v, [(9, 9), (9,)], [(9,)] * 30),
    ],
)
def test_a_chain_gets_its_cheapest_order(function, shapes, expected):
    after = optimised(REORDER, function, *shapes)
    assert products(after) == expected
    assert tl.apply(after, REORDER) is after


def in_a_loop(a, b, v):
    product = a @ b
    return jax.lax.fori_loop(0, 100, lambda _, v: product @ v, v)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b, v: a @ (b @ v),
        lambda a, b, v: (a @ b @ v, a @ b),
        lambda a, b, v: jnp.matmul(a, b, precision="highest") @ v,
        lambda a, b, v: (a @ b * v) @ v,
        lambda a, b, v: a.astype("f2") @ b.astype("f2") @ v.astype("f2"),
        lambda a, b, v: jax.lax.div(a.astype(int) @ b.astype(int), 2) @ v.astype(int),
        in_a_loop,
    ],
)
def test_a_chain_stays_if_it_is_cheapest_shared_or_not_associative(function):
    module, _ = imported(function, (8, 8), (8, 8), (8,))
    assert tl.apply(module, REORDER) is module


def test_a_product_is_not_moved_into_a_region_that_captures_it():
    module = tl.parse("""
    func.func @main(%a: tensor<8x8xf32>, %v: tensor<8xf32>, %n: index) -> tensor<8xf32> {
      %p = stablehlo.dot_general %a, %a, contracting_dims = [1] x [0]
        : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
      %one = arith.constant 1 : index
      %r = scf.for %i = %one to %n step %one iter_args(%x = %v) -> tensor<8xf32> {
        %y = stablehlo.dot_general %p, %x, contracting_dims = [1] x [0]
          : (tensor<8x8xf32>, tensor<8xf32>) -> tensor<8xf32>
        scf.yield %y : tensor<8xf32>
      }
      return %r : tensor<8xf32>
    }""")
    assert tl.apply(module, REORDER) is module


# Narrowing.


def test_operands_are_rounded_but_sums_are_not():
    before, (a, b) = imported(jnp.matmul, (2, 4096), (4096, 2))
    rounded = [x.astype(jnp.bfloat16).astype(float) for x in (a, b)]
    np.testing.assert_allclose(tl.run(tl.apply(before, BF16), a, b), rounded[0] @ rounded[1], atol=1e-3)


def test_a_narrowed_product_runs_under_a_transpose():
    before, args = imported(lambda a, b: (a @ b).T, (256, 64), (64, 1024))
    narrowed = tl.parse(str(tl.apply(before, BF16)))
    np.testing.assert_allclose(tl.run(narrowed, *args), tl.run(before, *args), atol=0.2)
    assert "narrowed" in str(tl.apply(narrowed, FOLD))


def test_a_models_own_bf16_product_reaches_xla_without_a_copy_in_f32():
    x = np.ones((2, 2), jnp.bfloat16)
    module = tl.from_jax(lambda a: jnp.dot(a, a, preferred_element_type=jnp.float32), x)
    assert "stablehlo.convert" not in jax.jit(tl.to_jax(module)).lower(x).as_text()


def test_a_product_that_asks_for_precision_keeps_it():
    module, _ = imported(lambda a: jnp.matmul(a, a, precision="highest"), (2, 2))
    assert tl.apply(module, BF16) is module


# Flax models.


class Attention(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = x + nn.MultiHeadDotProductAttention(2)(nn.LayerNorm()(x))
        return nn.Dense(8, use_bias=False)(nn.Dense(32, use_bias=False)(nn.gelu(x)))[:, -1]


class Convolutional(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(3)(nn.avg_pool(nn.tanh(nn.Conv(4, [3], strides=2)(x)), (2,)).reshape(2, -1))


@pytest.mark.slow
@pytest.mark.parametrize("model", [Attention(), Convolutional()], ids=["attention", "convolutional"])
def test_a_flax_model_keeps_its_loss_and_gradients(model):
    x = floats(2, 12, 8)
    params = jax.tree.map(lambda like: floats(*like.shape) / 3, jax.eval_shape(model.init, jax.random.key(0), x))

    def loss_and_gradients(function):
        both = jax.jit(jax.value_and_grad(lambda params: jnp.sin(function(params, x)).sum()))(params)
        return np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(both)])

    wanted, module = loss_and_gradients(model.apply), tl.apply(tl.from_jax(model.apply, params, x), "inline,cse")
    for pipeline, tolerance in (EXACT_ON_WHOLE_NUMBERS, 1e-4), ([BF16], 3e-2):
        after = tl.apply(module, pipeline)
        assert after is not module
        error = np.linalg.norm(loss_and_gradients(tl.to_jax(after)) - wanted)
        assert error < tolerance * np.linalg.norm(wanted)
