"""Functions with symbolic shapes: imported or exported once, then run and specialised for any sizes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import BACKENDS
from support.xla_oracle import assert_gives, assert_same_gradients, floats, parsed_as_jaxlib_does, run_on_xla

import tensorlab as tl

ROWS = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n + 2, 4"), np.float32)


def layer(x):
    scores = jax.nn.relu(x @ x.T)
    return scores.mean(0), jnp.concatenate([x, x[::2]]).reshape(-1), jnp.pad(x[1:], ((0, x.shape[0]), (0, 0)))


def recurrence(x):
    return lax.scan(lambda h, row: (jnp.tanh(h + row), h), x[0], x)


def windows(x):
    pooled = lax.reduce_window(x, -np.inf, lax.max, (2, 2), (2, 2), "SAME")
    convolved = lax.conv_general_dilated(x[None, None], jnp.ones((2, 1, 3, 3)), (2, 2), "SAME")
    return pooled, convolved, jnp.cumsum(x, 0), *lax.top_k(x.T, x.shape[0] - 1)


def library(x):
    noise = jax.random.bits(jax.random.key(0, impl="rbg"), x.shape)
    return noise, jnp.linalg.cholesky(x @ x.T + jnp.eye(x.shape[0]))


@pytest.mark.parametrize(
    "function", [layer, *(pytest.param(each, marks=pytest.mark.slow) for each in (recurrence, windows, library))]
)
def test_one_import_runs_for_any_size_and_specialises_to_static_stablehlo(function):
    module = parsed_as_jaxlib_does(str(tl.from_jax(function, ROWS)))
    for backend, rows in zip(BACKENDS, (3, 5), strict=True):
        x = floats(rows, 4)
        wanted = jax.jit(function)(x)
        assert_gives(module, [x], wanted, [backend])
    static = str(tl.apply(module, "specialize-shapes{shapes=5x4}"))
    assert "?" not in static and "shape_assertion" not in static
    for got, want in zip(run_on_xla(static, x), wanted, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)


def test_derivative_rules_of_jax_survive_symbolic_shapes():
    def gate(x):
        return jax.nn.relu(x) * lax.stop_gradient(x + 1)

    assert_same_gradients(gate, tl.parse(str(tl.from_jax(gate, ROWS))), np.round(floats(3, 4)))


def test_a_rule_traced_for_symbols_is_not_used_for_numbers():
    doubled = jax.custom_vjp(lambda x: x)
    doubled.defvjp(lambda x: (x, None), lambda _, g: (2 * g,))
    function = tl.to_jax(tl.from_jax(doubled, ROWS))
    with pytest.raises(tl.UnsupportedError, match="symbolic shapes"):
        jax.grad(lambda x: function(x).sum())(floats(3, 4))


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_export_asserts_that_its_symbols_agree(backend):
    module = tl.parse(jax.export.export(jax.jit(jnp.add))(ROWS, ROWS).mlir_module())
    x = floats(3, 4)
    np.testing.assert_array_equal(tl.run(module, x, x, backend=backend), 2 * x)
    with pytest.raises(tl.RunError, match=r"a shape does not fit.*args\[1\]\.shape\[0\] \(= 5\)"):
        tl.run(module, x, floats(5, 4), backend=backend)


@pytest.mark.parametrize("backend", BACKENDS)
def test_checks_that_need_sizes_are_made_when_the_op_runs(backend):
    text = """func.func @main(%a: tensor<2x?xf32>, %b: tensor<?xf32>) -> tensor<2xf32> {
      %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
        : (tensor<2x?xf32>, tensor<?xf32>) -> tensor<2xf32>
      return %c : tensor<2xf32>
    }"""
    with pytest.raises(tl.RunError, match="contracting dimensions of equal size"):
        tl.run(tl.parse(text), floats(2, 3), floats(4), backend=backend)
    with pytest.raises(tl.VerifyError, match="the right operand has 1 dimension"):
        tl.parse(text.replace("x [0]", "x [1]"))


def test_a_shape_that_depends_on_data_needs_the_reference_backend():
    module = tl.parse("""func.func @main(%n: tensor<1xi64>) -> tensor<?xi32> {
      %r = stablehlo.dynamic_iota %n, dim = 0 : (tensor<1xi64>) -> tensor<?xi32>
      return %r : tensor<?xi32>
    }""")
    assert tl.run(module, [3], backend="reference").tolist() == [0, 1, 2]
    with pytest.raises(tl.UnsupportedError, match="depends on data"):
        tl.run(module, [3])
    for size, message in (-1, "cannot give a result of the shape"), (2**40, "the limit for one value"):
        with pytest.raises(tl.RunError, match=message):
            tl.run(module, [size], backend="reference")
