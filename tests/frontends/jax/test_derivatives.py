"""An imported function has the original's derivatives, also where those of its StableHLO differ."""

import pickle
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, mlir
from jax.scipy import special
from support import op_names

import tensorlab as tl

EDGES = np.array([-100, -1, -1e-10, 0, 0.5, 1, 3, 6, 100], np.float32)
X = np.array([-1.5, 0, 0.5, 3], np.float32)
PIPELINE = "inline,canonicalize,cse,loop-invariant-code-motion,symbol-dce"


def assert_close(got, want):
    jax.tree.map(partial(np.testing.assert_allclose, rtol=2e-5, atol=1e-30), got, want)


def total(fn):
    return lambda x: fn(x).sum()


def composites(module):
    return [op["name"] for op in module.walk() if op.name == "stablehlo.composite"]


def assert_same_gradients_from_text(functions, x):
    """Each function has its own copy of the input, so that one compilation serves all."""

    def fn(*xs):
        return [function(x) for function, x in zip(functions.values(), xs, strict=True)]

    def gradients(fn):
        everything = jax.grad(lambda xs: sum(jnp.sum(y) for y in jax.tree.leaves(fn(*xs))))
        return jax.jit(everything)([x] * len(functions))

    module = tl.parse(str(tl.apply(tl.from_jax(fn, *[x] * len(functions)), PIPELINE)))
    for name, got, want in zip(functions, gradients(tl.to_jax(module)), gradients(fn), strict=True):
        np.testing.assert_allclose(got, want, rtol=2e-5, atol=1e-30, err_msg=name)


@jax.custom_vjp
def clipped(x):
    return 2 * x


clipped.defvjp(lambda x: (clipped(x), x), lambda x, g: (jnp.clip(g * x**2, -1, 5),))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def rounded(slope, x):
    return jnp.round(x)


rounded.defjvp(lambda slope, primals, tangents: (rounded(slope, *primals), slope * primals[0] * tangents[0]))


def test_kinks_and_extremes_survive_passes_and_text():
    functions = {
        "stop_gradient": lambda x: x * lax.stop_gradient(x),
        "integer_pow": lambda x: x**-2,
        "integer exponent": lambda x: x ** jnp.zeros_like(x, int),
        "xlogy": lambda x: special.xlogy(x, jnp.abs(x)),
        "logaddexp": lambda x: jnp.logaddexp(x, x[::-1]),
        "vmap of logaddexp": lambda x: jax.vmap(jax.nn.softplus)(x.reshape(3, 3)),
        "logsumexp": lambda x: jax.nn.logsumexp(x.reshape(3, 3), 0),
        "cumprod": jnp.cumprod,
        "cumsum": lambda x: lax.cumsum(x, reverse=True),
        "abs": jnp.abs,
        "asin": jnp.arcsin,
        **{name: getattr(jax.nn, name) for name in ["relu", "relu6", "softplus", "sigmoid", "silu", "log1mexp"]},
    }
    assert_same_gradients_from_text(functions, EDGES)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "names"),
    [
        (jax.nn, "celu elu gelu hard_sigmoid hard_silu hard_tanh leaky_relu log_sigmoid log_softmax mish selu"),
        (jax.nn, "soft_sign softmax sparse_plus sparse_sigmoid squareplus standardize"),
        (jnp, "arccos arccosh arcsinh arctan arctanh cbrt cosh exp2 expm1 log10 log1p log2 sinh tan tanh square"),
        (jnp, "reciprocal sign sort sqrt prod max min var i0"),
        (lax, "cummax cummin cumlogsumexp erf erfc erf_inv lgamma digamma bessel_i0e bessel_i1e rsqrt"),
        (special, "logit entr expit ndtr ndtri log_ndtr i1"),
    ],
)
def test_each_function_of_jax_keeps_its_gradient_in_text(library, names):
    assert_same_gradients_from_text({name: getattr(library, name) for name in names.split()}, EDGES)


def test_softmax_with_its_own_rule_keeps_its_axis_in_text():
    def softmax(x):
        with jax.softmax_custom_jvp(True):
            return jax.nn.softmax(x.reshape(2, 2), axis=0)[0]

    assert composites(tl.from_jax(softmax, X)) == ["jax.nn.softmax"]
    assert_same_gradients_from_text({"softmax": softmax}, X)


def test_rules_are_found_at_any_depth():
    def kinked(x):
        return jax.nn.relu(x) + clipped(x) * lax.stop_gradient(x) + rounded(3.0, x)

    def fn(x):
        return (
            jax.jit(kinked)(x),
            jax.checkpoint(kinked)(x),
            lax.cond(x[0] < 0, kinked, jnp.sin, x),
            lax.scan(lambda carry, row: (carry + kinked(row), kinked(carry)), 0.0, x)[1],
            jax.vmap(kinked)(x),
        )

    imported = tl.to_jax(tl.apply(tl.from_jax(fn, X), PIPELINE))
    assert_close(jax.jit(jax.jacrev(imported))(X), jax.jit(jax.jacrev(fn))(X))


def test_rules_are_found_in_a_while_loop():
    def fn(x):
        return lax.while_loop(lambda y: y.sum() < 50, lambda y: y + jax.nn.relu(y) + rounded(0.1, y), x)

    assert_close(jax.jvp(tl.to_jax(tl.from_jax(fn, X)), (X,), (X + 1,)), jax.jvp(fn, (X,), (X + 1,)))


def test_transformations_compose():
    def fn(x):
        return clipped(x) * jax.nn.softplus(x) + rounded(2.0, x) * jax.nn.sigmoid(x)

    def transformed(f, columns):
        second = jax.grad(total(jax.grad(total(f))))
        return second(columns[:, 0]), jax.vmap(jax.grad(total(f)), 1)(columns), jax.grad(total(jax.vmap(f, 1)))(columns)

    assert_close(*(jax.jit(partial(transformed, f))(np.stack([X, -X], 1)) for f in (tl.to_jax(tl.from_jax(fn, X)), fn)))


def test_a_rewritten_function_of_jax_has_the_derivative_of_what_it_has_become():
    module = tl.apply(tl.from_jax(jax.nn.relu, X), [tl.rule("stablehlo.maximum(x, 0) -> stablehlo.multiply(x, x)")])
    for each in module, tl.parse(str(module)):
        assert_close(tl.to_jax(each)(X), X * X)
        assert_close(jax.jit(jax.grad(total(tl.to_jax(each))))(X), 2 * X)


def test_a_users_rule_outlives_a_rewrite_only_if_the_value_does():
    module = tl.from_jax(clipped, X)
    same = tl.to_jax(tl.apply(module, [tl.rule("stablehlo.multiply(x, 2) -> stablehlo.add(x, x)")]))
    assert_close(jax.grad(total(same))(X), jax.grad(total(clipped))(X))
    other = tl.to_jax(tl.apply(module, [tl.rule("stablehlo.multiply(x, 2) -> x")]))
    assert_close(other(X), X)
    with pytest.raises(tl.UnsupportedError, match="a rewrite changed what it computes"):
        jax.grad(total(other))(X)


def test_a_stopped_gradient_is_no_tangent_at_all():
    def fn(x):
        return x + jnp.sqrt(jnp.abs(lax.stop_gradient(x)))

    assert_close(jax.jvp(tl.to_jax(tl.from_jax(fn, X)), (X,), (X + 1,))[1], X + 1)


def test_a_lost_rule_still_runs_but_refuses_to_differentiate():
    parsed = tl.to_jax(tl.parse(str(tl.from_jax(lambda x, w: clipped(x) * w, X, X))))
    assert_close(jax.jit(parsed)(X, X), 2 * X * X)
    assert_close(jax.grad(lambda w: parsed(X, w).sum())(X), 2 * X)
    with pytest.raises(tl.UnsupportedError, match=r"jax\.custom_vjp\.clipped.*from_jax\(jax\.grad\(f\)"):
        jax.grad(lambda x: parsed(x, X).sum())(X)


def test_the_gradient_itself_survives_text():
    gradient = jax.grad(total(clipped))
    assert_close(tl.run(tl.parse(str(tl.from_jax(gradient, X))), X), gradient(X))


@pytest.mark.parametrize("name", ["jax.numpy.save", "jax.nn.softmax", "jax.numpy.logaddexp"])
def test_a_name_that_is_not_listed_or_does_not_fit_has_no_derivative(name):
    parsed = tl.to_jax(tl.parse(str(tl.from_jax(jax.nn.relu, X)).replace('"jax.nn.relu"', f'"{name}"')))
    assert_close(parsed(X), np.maximum(X, 0))
    with pytest.raises(tl.UnsupportedError, match="cannot differentiate"):
        jax.grad(total(parsed))(X)


def test_other_composites_differentiate_as_their_decompositions():
    module = tl.from_jax(lax.composite(jnp.sin, "my.sine"), X)
    assert_close(jax.grad(total(tl.to_jax(module)))(X), np.cos(X))


def test_a_users_rule_is_not_taken_for_one_of_jax():
    def relu(x):
        return jnp.maximum(x, 0)

    for function in relu, jax.nn.relu:
        leaky = jax.custom_jvp(function)
        leaky.defjvps(lambda tangent, _, x: 7 * tangent)
        assert_close(jax.grad(total(tl.to_jax(tl.from_jax(leaky, X))))(X), np.full(4, 7))


def test_operands_batched_along_different_axes_keep_their_rule():
    def fn(x):
        return jax.vmap(jnp.logaddexp, (0, 1))(x, 2 * x) * jnp.array([1.0, 3.0])

    x = X.reshape(2, 2)
    assert_close(jax.grad(total(tl.to_jax(tl.from_jax(fn, x))))(x), jax.grad(total(fn))(x))


def test_a_users_primitive_keeps_its_rule():
    floor = Primitive("straight_through")
    floor.def_impl(jnp.floor)
    floor.def_abstract_eval(lambda x: x)
    mlir.register_lowering(floor, mlir.lower_fun(jnp.floor, multiple_results=False))
    ad.defjvp(floor, lambda tangent, x: tangent)
    assert_close(jax.jvp(tl.to_jax(tl.from_jax(floor.bind, X)), (X,), (X,)), (np.floor(X), X))


def test_a_rule_may_take_a_typed_key_and_give_integers():
    @jax.custom_vjp
    def noisy(key, x):
        return x, x.argmax()

    noisy.defvjp(lambda key, x: (noisy(key, x), key), lambda key, g: (None, g[0] * jax.random.uniform(key, (4,))))
    key = jax.random.key(1)
    imported = tl.to_jax(tl.from_jax(noisy, key, X))
    assert_close(*(jax.grad(lambda x, f=f: f(key, x)[0].sum())(X) for f in (imported, noisy)))


def test_equal_uses_share_a_decomposition_but_not_a_rule():
    def fn(x):
        return jax.nn.sigmoid(jax.nn.relu(jax.nn.relu(x))), rounded(1.0, x) + rounded(2.0, x)

    module = tl.from_jax(fn, X)
    assert [name for name in module.symbols if name.startswith("jax.")] == ["jax.nn.relu", "jax.custom_jvp.rounded"]
    assert "stablehlo.logistic" in op_names(module)
    assert tl.structural_equal(module, tl.from_jax(fn, X))
    merged = tl.to_jax(tl.apply(module, PIPELINE))
    assert_close(jax.grad(lambda x: merged(x)[1].sum())(X), 3 * X)


def test_a_rule_keeps_its_precision_in_a_program_that_needs_64_bits():
    scaled = jax.custom_jvp(jnp.sin)
    scaled.defjvps(lambda tangent, _, x: tangent * jnp.arange(4.0))

    def fn(x):
        return scaled(x) * jax.random.uniform(jax.random.key(0), x.shape)

    module = tl.from_jax(fn, X)
    assert "ui64" in str(module)
    assert_close(jax.grad(total(tl.to_jax(module)))(X), jax.grad(total(fn))(X))


@jax.custom_vjp
def noisy_in_training(x):
    return x


noisy_in_training.defvjp(lambda x: (x + 1, None), lambda _, g: (g,))


def test_a_rule_that_computes_another_value_gives_it_only_under_differentiation():
    def fn(x):
        lowest = lax.linalg.eigh(x.reshape(2, 2), symmetrize_input=False)[1][0]
        return (lowest * lax.map(noisy_in_training, x) * noisy_in_training(x)).sum()

    imported = tl.to_jax(tl.from_jax(fn, X))
    assert_close(imported(X), fn(X))
    assert_close(*(jax.jit(jax.value_and_grad(f))(X) for f in (imported, fn)))


def dropped_out(x, key):
    return clipped(x) * jax.random.bernoulli(key, 0.7, x.shape), jnp.sqrt(jnp.abs(x))


def test_a_custom_vjp_works_beside_random_numbers_and_an_unused_infinite_slope():
    def slopes(f, key):
        gradient = jax.grad(lambda x: (f(x, key)[0] ** 2).sum() / 100)
        return gradient(X), jax.vmap(gradient)(jnp.stack([X, -X])), jax.grad(total(gradient))(X)

    key = jax.random.key(3)
    module = tl.from_jax(dropped_out, X, key)
    assert "ui64" in str(module)
    assert_close(*(jax.jit(partial(slopes, f))(key) for f in (tl.to_jax(module), dropped_out)))


def test_a_rule_that_fails_still_runs_and_gives_its_own_error_to_the_gradient():
    module = tl.from_jax(clipped, X)
    rules = {key: lambda x: {}["missing"] for key in module.metadata["derivative_rules"]}
    broken = tl.to_jax(tl.Module(module.op, {**module.metadata, "derivative_rules": rules}))
    assert_close(broken(X), 2 * X)
    with pytest.raises(tl.UnsupportedError, match=r"raised KeyError\('missing'\)"):
        jax.grad(total(broken))(X)


@pytest.mark.parametrize("mode", [None, "promise_in_bounds", "clip", "fill"])
def test_an_index_out_of_range_has_the_gradient_of_its_mode(mode):
    rows = np.int32([1, 9, -30])
    functions = {
        "get": lambda x: x.at[rows].get(mode=mode) * X[1:],
        "add": lambda x: x.at[rows].add(x[:3] * 3, mode=mode) * X,
        "set": lambda x: x.at[rows].set(x[:3] * 3, mode=mode) * X,
        "vmap of dynamic_slice": lambda x: jax.vmap(lambda at: lax.dynamic_slice(x, [at], [2]))(rows),
    }
    assert_same_gradients_from_text(functions, X)


def test_an_index_out_of_range_has_no_gradient_with_symbolic_shapes():
    table, rows = np.ones((3, 2), np.float32), np.int32([1, 7])
    module = tl.from_jax(lambda x: x[rows], jax.ShapeDtypeStruct(jax.export.symbolic_shape("3, n"), np.float32))
    assert_close(jax.grad(total(tl.to_jax(module)))(table), np.float32([[0, 0], [1, 1], [0, 0]]))


def test_a_pickled_module_keeps_its_pytrees_and_the_rules_of_a_function_that_can_be_pickled():
    key = jax.random.key(3)
    copy = tl.apply(tl.from_jax(dropped_out, X, key), PIPELINE)
    for _ in range(2):
        copy = pickle.loads(pickle.dumps(copy))
    assert_close(*(jax.grad(lambda x, f=f: f(x, key)[0].sum())(X) for f in (tl.to_jax(copy), dropped_out)))


def test_a_pickled_module_whose_rule_stayed_behind_runs_but_refuses_to_differentiate():
    copy = tl.to_jax(pickle.loads(pickle.dumps(tl.from_jax(lambda x: {"y": clipped(x)}, X))))
    assert_close(copy(X), {"y": 2 * X})
    with pytest.raises(tl.UnsupportedError, match="stayed behind when the module was pickled"):
        jax.grad(lambda x: copy(x)["y"].sum())(X)
