"""The gradient of a StableHLO graph is a graph, and is JAX's."""

import pickle

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import assert_round_trips, op_names

import tensorlab as tl

X = np.float32([1, -2, 3])
BACKENDS = ["reference", "jax", pytest.param("native", marks=pytest.mark.slow)]


def floats(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def is_float(x):
    return jnp.issubdtype(x.dtype, jnp.floating)


def dialects(module):
    return {op.name.partition(".")[0] for op in module.walk()} - {"func"}


def parsed(body, type="tensor<3xf32>"):
    return tl.parse(f"func.func @f(%x: T) -> T {{\n{body}\nreturn %y : T\n}}".replace("T", type))


def assert_matches_jax(function, *args, backend, tolerance=1e-4, x64=False):
    with jax.enable_x64(x64):
        module, (leaves, tree) = tl.from_jax(function, *args), jax.tree.flatten(args)
        moving = {at: leaf for at, leaf in enumerate(leaves) if is_float(leaf)}
        cotangents = [floats(*x.shape, dtype=x.dtype) for x in jax.tree.leaves(jax.eval_shape(function, *args))]

        def flat(moving):
            results = function(*tree.unflatten([moving.get(at, leaf) for at, leaf in enumerate(leaves)]))
            return list(filter(is_float, jax.tree.leaves(results)))

        (wanted,) = jax.jit(lambda moving: jax.vjp(flat, moving)[1](list(filter(is_float, cotangents))))(moving)
    gradient = tl.grad(module, wrt=list(moving))
    assert dialects(gradient) <= {"stablehlo", "chlo"}
    assert_round_trips(gradient)
    found = jax.tree.leaves(tl.run(gradient, *leaves, *cotangents, backend=backend))
    for got, want in zip(found, wanted.values(), strict=True):
        assert got.dtype == want.dtype
        np.testing.assert_allclose(np.asarray(got, float), np.asarray(want, float), tolerance, tolerance)


class Convolutional(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.max_pool(nn.relu(nn.Conv(3, (3, 3), strides=2)(x)), (2, 2), padding="SAME")
        return nn.log_softmax(nn.Dense(3)(nn.avg_pool(x, (2, 2), (2, 2)).reshape(len(x), -1)))


class Attending(nn.Module):
    @nn.compact
    def __call__(self, tokens):
        x = nn.Embed(5, 4)(tokens)
        return x + nn.MultiHeadDotProductAttention(2)(nn.LayerNorm()(x), mask=nn.make_causal_mask(tokens))


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["reference", "jax", "native"])
@pytest.mark.parametrize(
    ("model", "x"),
    [
        (Convolutional(), floats(2, 8, 8, 2)),
        (Attending(), np.int32([[0, 3, 3], [4, 1, 0]])),
        (nn.RNN(nn.GRUCell(3)), floats(2, 4, 2)),
    ],
    ids=["convolution", "attention", "recurrent"],
)
def test_a_flax_model_has_the_gradient_that_jax_gives(model, x, backend):
    assert_matches_jax(model.apply, model.init(jax.random.key(0), x), x, backend=backend)


@jax.custom_vjp
def clipped(x):
    return jnp.sin(x)


clipped.defvjp(lambda x: (clipped(x), x), lambda x, g: (jnp.clip(g * x, -0.5, 0.5),))

CASES = {
    "rules": (lambda x: clipped(x) ** 2 + jax.nn.relu(x - 1) * lax.stop_gradient(x), X),
    "integers": (lambda x, at: (x.argmax(), x[at] * 2, x > 0), X, np.int32([0, 0, 7, -9, 2])),
    "scalars": (lambda a, b: a**b + jax.scipy.special.erf(a), np.float32(1.5), np.float32(2)),
    "control": (lambda x: lax.fori_loop(0, 3, lambda i, x: lax.cond(x[i] > 0, jnp.sin, jnp.cos, x), x), X),
    "an open loop aside": (lambda x, n: x * lax.while_loop(lambda n: n < 9, lambda n: 2 * n, n), X, np.int32(1)),
    "ties": (lambda x, unused: jnp.maximum(x, 1).max() + jnp.maximum(x, 1), X, X),
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("case", CASES)
def test_a_function_has_the_gradient_that_jax_gives(case, backend):
    assert_matches_jax(*CASES[case], backend=backend)


def test_types_are_kept_without_jaxs_x64_setting():
    assert_matches_jax(lambda x: jnp.exp(x).cumsum(), floats(4, dtype=float), backend="jax", tolerance=1e-12, x64=True)
    narrow = floats(3, 3, dtype=jnp.bfloat16)
    assert_matches_jax(lambda x, w: jax.nn.silu(x @ w), narrow, narrow, backend="jax", tolerance=0.05)


def test_it_has_only_the_ops_that_it_needs_with_their_names_and_scopes():
    def layer(x, w):
        with jax.named_scope("first"):
            return jnp.exp(x) * w

    gradient = tl.grad(tl.from_jax(layer, X, X), wrt=1)
    function = gradient["main"]
    exp, product, _ = function.body.ops
    assert (exp.name, product.name) == ("stablehlo.exponential", "stablehlo.multiply")
    assert [value.name for value in (*function.body.args, product.result)] == ["x", "w", "dout", "dw"]
    assert (exp.location.scope, product.location.scope) == ("jit(layer)/first/exp", "jit(layer)/first/mul")
    assert product.location.line == layer.__code__.co_firstlineno + 2
    assert tl.tape(gradient).rows == (("exponential", "tensor<3xf32>", 12),)


def test_the_work_arounds_for_xla_stay_out():
    gradient = tl.grad(tl.from_jax(lambda x: jnp.maximum(x, 0).max() ** 2, X), wrt=0)
    assert not {"stablehlo.reduce_precision", "stablehlo.or"} & set(op_names(gradient))


@pytest.mark.parametrize("reread", [False, True])
def test_the_gradient_of_a_gradient_keeps_the_derivative_rules(reread):
    def function(x):
        return (jax.nn.relu(x) ** 3 * lax.stop_gradient(x) + (jnp.sin(x) if reread else clipped(x)) ** 2).sum()

    once = tl.grad(tl.from_jax(function, X), wrt=0)
    twice = tl.grad(tl.parse(str(once)) if reread else once, wrt=0)
    np.testing.assert_allclose(tl.run(twice, X, 1.0, X), jax.grad(lambda x: jax.grad(function)(x) @ X)(X), 1e-5)
    np.testing.assert_array_equal(tl.run(pickle.loads(pickle.dumps(once)), X, 1.0), tl.run(once, X, 1.0))


def test_other_dialects_may_work_on_the_tensors():
    types = {"operands": {"x": "float-like"}, "results": {"y": "float-like"}}
    tl.Dialect("cubing").op("cube", **types, traits="pure elementwise same_type", run=lambda machine, op, x: x * x * x)
    module = parsed('%a = "cubing.cube"(%x) : (T) -> T\n%b = arith.divf %a, %x : T\n%y = stablehlo.add %b, %x : T')
    gradient = tl.grad(module, wrt=0)
    assert dialects(gradient) == {"stablehlo"} and "f" in gradient.symbols
    np.testing.assert_allclose(tl.run(gradient, X, np.ones(3, "f"), backend="reference"), 2 * X + 1, 1e-6)


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lambda x: lax.reduce_window(x, 1.0, lax.mul, (2,), (1,), "VALID").sum(), [-2, 4, -2]),
        (lambda x: lax.reduce_window(x, -np.inf, lax.max, (2,), (1,), "VALID", None, (2,)).sum(), [0, 0, 1]),
    ],
    ids=["products of windows", "dilated pooling"],
)
def test_what_jax_cannot_reverse_goes_through_loops(function, wanted):
    gradient = tl.grad(tl.from_jax(function, X), wrt=0)
    assert "affine" in dialects(gradient) and tl.run(gradient, X, 1.0, backend="reference").tolist() == wanted


def test_open_sizes_go_through_loops_or_must_be_specialised():
    gradient = tl.grad(parsed("%y = stablehlo.multiply %x, %x : T", "tensor<?xf32>"), wrt=0)
    assert tl.run(gradient, X, X, backend="reference").tolist() == [2, 8, 18]
    module = tl.from_jax(jax.nn.relu, jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), np.float32))
    with pytest.raises(tl.UnsupportedError, match="Apply specialize-shapes first"):
        tl.grad(module, wrt=0)
    assert tl.run(tl.grad(tl.apply(module, "specialize-shapes{shapes=3}"), wrt=0), X, X).tolist() == [1, 0, 3]


def test_a_division_that_may_fail_is_still_checked():
    body = """%i = arith.fptosi %x : T to tensor<3xi32>
      %j = arith.divsi %i, %i : tensor<3xi32>
      %k = arith.sitofp %j : tensor<3xi32> to T
      %y = stablehlo.multiply %k, %x : T"""
    with pytest.raises(tl.RunError, match="zero"):
        tl.run(tl.grad(parsed(body), wrt=0), 0 * X, X, backend="reference")


def test_a_loop_of_unknown_length_is_refused_at_its_line():
    def doubled(x):
        return lax.while_loop(lambda x: x.sum() < 9, lambda x: 2 * x, x)

    with pytest.raises(tl.UnsupportedError, match="trip count depends on data") as raised:
        tl.grad(tl.from_jax(doubled, X), wrt=0)
    assert raised.value.location.line == doubled.__code__.co_firstlineno + 1


def test_a_rule_that_the_text_has_lost_is_refused_only_if_gradient_passes_through_it():
    module = tl.parse(str(tl.from_jax(lambda x, y: clipped(x) * y, X, X)))
    np.testing.assert_allclose(tl.run(tl.grad(module, wrt=1), X, X, X), np.sin(X) * X, 1e-6)
    with pytest.raises(tl.UnsupportedError, match="text does not keep"):
        tl.grad(module, wrt=0)


def test_an_error_in_a_users_rule_is_not_taken_for_a_refusal():
    def broken(_, g):
        raise ValueError("my own mistake")

    function = jax.custom_vjp(jnp.sin)
    function.defvjp(lambda x: (jnp.sin(x), None), broken)
    with pytest.raises(ValueError, match="my own mistake"):
        tl.grad(tl.from_jax(function, X), wrt=0)
