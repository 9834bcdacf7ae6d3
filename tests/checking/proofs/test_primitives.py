"""A jaxpr that runs on unknown numbers gives formulas whose values are what JAX computes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import tensorlab as tl
from tensorlab.checking.proofs.jaxprs.interpreter import Interpreter
from tensorlab.checking.proofs.symbolic import terms_of, unknowns
from tensorlab.checking.proofs.terms import apply, constant, translate
from tensorlab.ir import UnsupportedError

NHWC = "NHWC", "HWIO", "NHWC"

FUNCTIONS = {
    "arithmetic": (lambda x, y: (x + y) * x - y / x + x**3 + x**-2 + lax.rem(x, y) - jnp.sign(x), [(3,), (3,)]),
    "functions": (lambda x: lax.logistic(x) + lax.rsqrt(abs(x)) + jnp.tanh(x) + jnp.arctan(x) + abs(x) ** x, [(4,)]),
    "roundings": (lambda x: [lax.round(x), jnp.round(x), jnp.floor(x), (x * 99).astype(np.int8), x > 0], [(6,)]),
    "choices": (lambda x, y: [lax.clamp(-0.5, x, 0.5), jnp.where(x < y, x, 1), jnp.minimum(x, y)], [(2, 3), (3,)]),
    "integers": (
        lambda x: [(n := (x * 50).astype(np.int32)) // 7, n % -3, n >> 2, n << 30, ~n & 5, lax.clz(n)],
        [(5,)],
    ),
    "layout": (lambda x: [x.T[::-1, 1::2].ravel(), jnp.stack([x, -x], 1), jnp.tile(x, 2), *jnp.split(x, 2)], [(4, 3)]),
    "padding": (lambda x, y: lax.pad(x, y, [(1, -1, 1), (-2, 2, 2)]), [(3, 2), ()]),
    "known positions": (
        lambda x: [
            x[np.array([2, 0])],
            x.at[np.array([1, 7])].get(mode="fill", fill_value=3),
            lax.dynamic_update_slice(x, -x[:1], (5, 0)),
        ],
        [(3, 2)],
    ),
    "scatter": (
        lambda x, y: [x.at[np.array([2, 0, 2, 9])].add(y), x.at[np.array([2, 0, 1, 9])].set(y)],
        [(3, 2), (4, 2)],
    ),
    "unknown positions": (
        lambda x, y: [x[n := (y * 2).astype(np.int32)], x[n[0]], lax.dynamic_update_slice(x, -x[:2], (n[1], 0))],
        [(4, 2), (5,)],
    ),
    "reductions": (
        lambda x: [x.sum((0, 2)), x.prod(1), x.max(0), (x > 0).any(1), x.argmin(2), x[:0].sum(0)],
        [(2, 3, 2)],
    ),
    "scans": (lambda x: [lax.cumsum(x, 1), lax.cummax(x, 0, reverse=True)], [(3, 4)]),
    "own reduction": (lambda x: lax.reduce(x, 0.0, lambda a, b: a + b + a * b, [1]), [(2, 3)]),
    "pooling": (lambda x: lax.reduce_window(x, -np.inf, lax.max, (2, 2), (1, 2), "SAME", None, (2, 1)), [(4, 5)]),
    "product": (lambda x, y: lax.dot_general(x, y, (((0, 3), (2, 0)), ((1,), (3,)))), [(2, 3, 4, 2), (2, 2, 2, 3)]),
    "convolution": (
        lambda x, w: lax.conv_general_dilated(x, w, (2, 1), [(1, 0), (-1, 2)], (1, 2), (2, 1), NHWC, 2),
        [(2, 4, 3, 4), (2, 2, 2, 6)],
    ),
    "control": (
        lambda x: [
            lax.scan(lambda c, r: (c * r, c + r), x[0], x, reverse=True),
            lax.cond(x[0, 0] > 0, jnp.exp, abs, x),
        ],
        [(3, 2)],
    ),
    "own derivative": (lambda x: jax.nn.relu(x) + jax.checkpoint(jax.nn.softmax)(x), [(3,)]),
}


def run(function, shapes, is_strict=False):
    args = [unknowns(at, shape, np.dtype(np.float32)) for at, shape in enumerate(shapes)]
    jaxpr = jax.make_jaxpr(function)(*(np.ones(shape, np.float32) for shape in shapes))
    with np.errstate(all="ignore"):
        return Interpreter(is_strict).run(jaxpr, *args)


@pytest.mark.slow
@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_formulas_give_what_jax_does(name):
    (function, shapes), rng, done = FUNCTIONS[name], np.random.default_rng(0), {}
    args = [np.asarray(rng.standard_normal(shape), np.float32) for shape in shapes]

    def value(term, *operands):
        if term.op == "input":
            return constant(args[term.value[0]].flat[term.value[1]])
        return apply(term.op, *operands, dtype=term.dtype) if operands else term

    for got, wanted in zip(run(function, shapes), jax.tree.leaves(jax.jit(function)(*args)), strict=True):
        numbers = [translate(term, value, done).value for term in terms_of(got).flat]
        np.testing.assert_allclose(np.array(numbers).reshape(got.shape), wanted, rtol=1e-4, atol=1e-5, strict=True)


def test_a_sum_of_floats_has_no_order_if_rounding_counts():
    total, in_order = run(lambda x: [x.sum(), x[0] + x[1] + x[2]], [(3,)], is_strict=True)
    assert total.terms[()] is not in_order.terms[()]


def test_a_primitive_without_a_meaning_is_named():
    with pytest.raises(UnsupportedError, match="uses JAX's cholesky"):
        run(lax.linalg.cholesky, [(2, 2)])


@pytest.mark.slow
def test_an_op_of_nn_is_proved_through_its_rule():
    text = "func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {{ {} \n return %y : tensor<2x3xf32> }}"
    m = tl.parse(text.format("%y = nn.softmax %x {dim = 1} : (tensor<2x3xf32>) -> tensor<2x3xf32>"))
    x = np.ones((2, 3), np.float32)
    by_rows, by_columns = (
        tl.from_jax(lambda x, at=at: jnp.exp(x) / jnp.exp(x).sum(at, keepdims=True), x) for at in (1, 0)
    )
    assert [tl.prove(m, other).status for other in (by_rows, by_columns)] == ["proved", "differ"]
