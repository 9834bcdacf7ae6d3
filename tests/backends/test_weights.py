"""Every backend reads a large constant where it lies, and compiles no copy of it."""

import gc
import weakref
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tensorlab as tl
from tensorlab import ir
from tensorlab.backends.jax.weights import kernel_layouts, placed
from tensorlab.backends.native.kernels import MAX_UNROLLED_NESTS
from tensorlab.backends.reference.interpreter import interpret
from tensorlab.backends.reference.machine import Hooks
from tensorlab.backends.running import entry_of
from tensorlab.backends.signature import Signature
from tensorlab.checking.widening import widened_module
from tensorlab.syntax.weights import constants_in

RANDOM = np.random.default_rng(0)
W, X = RANDOM.standard_normal((80, 80), np.float32) / 9, RANDOM.standard_normal((2, 80), np.float32)


def network(w=W):
    def layer(x):
        return x @ type(x)(x.builder, x.builder.nn.init(data=ir.weight("fc.weight", w)))

    return tl.record(layer, X.astype(w.dtype))


def lowered(m, backend, *args):
    compiled = entry_of(m, None).on(backend)
    function, arguments = compiled.staged(args, None)
    return function.lower(*arguments).as_text()


@pytest.mark.parametrize("backend", ["jax", "native"])
@pytest.mark.parametrize(
    "pipeline", ["cse", "convert-nn-to-stablehlo", "convert-nn-to-stablehlo,convert-stablehlo-to-affine"]
)
def test_xla_is_given_a_weight_as_an_argument(backend, pipeline):
    m = tl.apply(network(), pipeline)
    assert len(lowered(m, backend, X)) < W.nbytes
    np.testing.assert_allclose(tl.run(m, X, backend=backend), X @ W, atol=1e-5)


def test_native_code_does_not_spell_a_weight_out():
    assert len(entry_of(network(), None).kernels.kernel([X.shape]).source) < W.nbytes


def test_llvm_unrolls_the_loops_of_a_kernel_but_not_those_of_a_network():
    def layers(count, x, w):
        return layers(count - 1, (x @ w).tanh(), w) if count else x

    for count, unrolls in (1, True), (MAX_UNROLLED_NESTS, False):
        kernels = entry_of(tl.record(partial(layers, count), X, W), None).kernels
        assert ("llvm.loop.unroll.disable" not in kernels.kernel([X.shape, W.shape]).source) == unrolls


def test_lifetimes_count_weights_apart_from_what_a_run_allocates():
    for m in network(), tl.apply(network(), "convert-nn-to-stablehlo"):
        assert (tl.lifetimes(m).peak, tl.lifetimes(m).weights) == (2 * X.nbytes, W.nbytes)


def test_a_weight_is_placed_once_and_in_its_own_memory():
    weight = ir.weight("w", W)
    with jax.default_device(jax.devices("cpu")[0]):
        assert placed(weight) is placed(weight)
        assert placed(weight).unsafe_buffer_pointer() == weight.data.ctypes.data


def test_lowering_keeps_a_weight_as_it_is():
    m = tl.apply(network(), "convert-nn-to-stablehlo,canonicalize,cse")
    assert [op.attrs["value"] for op in m.walk() if op.name == "stablehlo.constant"] == [ir.weight("fc.weight", W)]


@pytest.mark.parametrize("backend", ["jax", "reference", "native"])
def test_a_weight_goes_with_its_last_module(backend):
    m = network(W + 1)
    memory = weakref.ref(next(op for op in m.walk() if op.name == "nn.init").attrs["data"].data.base)
    tl.run(m, X, backend=backend)
    del m
    gc.collect()
    jax.device_put(0)  # XLA lets go of NumPy's arrays when it next holds the GIL.
    gc.collect()
    assert memory() is None


@pytest.mark.parametrize("backend", ["jax", "native"])
def test_wide_weights_keep_their_bits_under_the_callers_jit(backend):
    w = 1 + RANDOM.random((80, 80)) * 1e-10
    with jax.enable_x64(True):
        m = tl.from_jax(lambda x: ((x.astype(np.float64) * w - 1) * 1e10).astype(np.float32), X[0, 0])
    got = jax.jit(tl.to_jax(m, backend=backend))(np.float32(1))
    np.testing.assert_allclose(got, (w - 1) * 1e10, rtol=1e-5)


@pytest.mark.slow
def test_weights_in_loops_and_in_functions_with_derivative_rules_are_differentiated():
    @jax.custom_jvp
    def layer(x):
        return jnp.tanh(jax.jit(lambda x: x @ W)(x))

    layer.defjvp(lambda x, dx: (layer(*x), 2 * dx[0]))

    def f(x):
        return jax.lax.fori_loop(0, 3, lambda _, x: layer(x) @ W, x).sum()

    function = tl.to_jax(tl.from_jax(f, X))
    for transform in jax.grad, lambda f: jax.jit(jax.grad(f)):
        np.testing.assert_allclose(transform(function)(X), jax.grad(f)(X), rtol=1e-3, atol=1e-4)


def test_the_reference_backend_lets_go_of_a_large_value_after_its_last_use():
    x, seen, alive = np.ones((100, 100), np.float32), [], []

    def observe(op, operands, results):
        alive.append(sum(each() is not None for each in seen))
        seen.append(weakref.ref(results[0]))

    m = tl.from_jax(lambda x: x * x * x * x * x * x * x, x)
    outcome = interpret(Signature(m, None), [x], Hooks(observe=observe))
    assert max(alive) == 1 and (outcome.results[0] == 1).all()


def test_a_check_widens_a_weight_for_each_use_and_once_for_a_loop():
    w = RANDOM.standard_normal((400, 400), np.float32) / 20
    x = w[:2]

    def f(x):
        return (
            jax.lax.cond(x[0, 0] > 0, lambda x: x @ w @ w, lambda x: -x @ w, x @ jnp.transpose(w)) + jnp.asarray(w)[:2]
        )

    wide = widened_module(tl.from_jax(f, x)).module
    layouts = [op.result.type.element for op in wide.walk() if op.name == "stablehlo.transpose"]
    assert layouts == [ir.f32]
    v, y = w.astype(float), x.astype(float) @ w.T.astype(float)
    expected = (y @ v @ v if x[0, 0] > 0 else -y @ v) + v[:2]
    np.testing.assert_allclose(tl.run(wide, x.astype(float), backend="reference"), expected, atol=1e-13)


@pytest.mark.parametrize("pipeline", ["cse", "convert-nn-to-stablehlo"])
def test_a_kernel_is_placed_in_the_order_in_which_xla_reads_it(pipeline):
    w, x = RANDOM.standard_normal((32, 24, 3, 2), np.float32), RANDOM.standard_normal((1, 24, 5, 5), np.float32)
    m = tl.apply(tl.record(lambda x: x.conv(w), x), pipeline)
    assert list(kernel_layouts(m).values()) == [(2, 3, 1, 0)]
    np.testing.assert_allclose(tl.run(m, x), jax.lax.conv(x, w, (1, 1), "VALID", "highest"), atol=1e-3)


def test_a_weight_comes_back_from_jax_as_itself():
    w = W + 2
    m = tl.apply(network(w), "convert-nn-to-stablehlo")
    assert ir.weight("fc.weight", w) in constants_in(tl.grad(m, wrt=0).ops)
