"""What a program gives does not depend on the caller's JAX settings."""

from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import tensorlab as tl

X, AT = np.random.default_rng(0).standard_normal((4, 4), np.float32), np.int32(1)
OF_TRACING = {
    "strict promotion": partial(jax.numpy_dtype_promotion, "strict"),
    "rank promotion": partial(jax.numpy_rank_promotion, "raise"),
    "leak checker": jax.checking_leaks,
    "no jit": jax.disable_jit,
}
OF_RUNNING = {
    "precision": partial(jax.default_matmul_precision, "F16_F16_F16"),
    "NaN": partial(jax.debug_nans, True),
    "infinity": partial(jax.debug_infs, True),
    "transfer guard": partial(jax.transfer_guard, "disallow_explicit"),
    "64 bits": partial(jax.enable_x64, True),
    "mesh": lambda: jax.set_mesh(jax.make_mesh((1,), ("i",))),
}


def model(x, at):
    y = lax.fori_loop(0, 2, lambda _, y: y @ x, lax.switch(at, [jnp.negative, jnp.square], x))
    return y.sum(0), jnp.log(x), jnp.log(x - x)


@cache
def imported():
    module = tl.from_jax(model, X, AT)
    return module, tl.run(module, X, AT, backend="reference")


@pytest.mark.parametrize("name", [*OF_TRACING, *OF_RUNNING])
def test_the_reference_gives_the_same_bits_under_any_setting(name):
    module, wanted = imported()
    with (OF_TRACING | OF_RUNNING)[name]():
        got = tl.run(module, X, AT, backend="reference")
    np.testing.assert_equal(got, wanted)


def test_the_reference_computes_at_once_inside_the_callers_jit():
    module, wanted = imported()
    np.testing.assert_array_equal(jax.jit(lambda: tl.run(module, X, AT, backend="reference")[0])(), wanted[0])


@pytest.mark.parametrize("name", OF_TRACING)
def test_what_jax_runs_under_a_strict_setting_runs_once_imported(name):
    with OF_TRACING[name]():
        got = tl.run(tl.from_jax(model, X, AT), X, AT)
    np.testing.assert_allclose(got[0], imported()[1][0], rtol=1e-4)


def test_a_rule_is_compared_with_its_function_on_samples_that_give_nan_under_debug_nans():
    x = np.float32([0.25])
    with jax.debug_nans(True):
        slope = jax.grad(lambda x: tl.to_jax(tl.from_jax(jax.scipy.special.logit, x))(x).sum())(x)
    np.testing.assert_allclose(slope, 1 / (x * (1 - x)), rtol=1e-5)


@pytest.mark.parametrize("platforms", [["cuda"], ["tpu"], ["cpu", "cuda"]])
def test_native_code_refuses_to_be_lowered_for_another_platform(platforms):
    function = jax.jit(jax.vmap(tl.to_jax(tl.from_jax(jnp.negative, X[0]), backend="native")))
    np.testing.assert_array_equal(function(X), -X)
    with pytest.raises(tl.UnsupportedError, match=f"only on a CPU, but JAX is compiling for {platforms[-1]}"):
        function.trace(X).lower(lowering_platforms=tuple(platforms))
