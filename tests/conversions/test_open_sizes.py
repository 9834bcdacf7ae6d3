"""What JAX emits for symbolic sizes becomes loops, which are right at every size."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import op_names

import tensorlab as tl

RNG = np.random.default_rng(0)
CASES = {
    "gather": lambda x, k: x[k, 1],
    "dynamic_gather": lambda x, k: x[k],
    "real_dynamic_slice": lambda x, k: lax.slice(x, (1, 0), x.shape, (1, 2)),
    "dynamic_slice": lambda x, k: lax.dynamic_slice(x, (k[0], k[1]), (2, 1)),
    "dynamic_update_slice": lambda x, k: lax.dynamic_update_slice(x, -x[1:], (k[0], k[1])),
    "dynamic_pad": lambda x, k: lax.pad(x, x[0, 0], [(1, k.size, 1), (-1, 2, 0)]),
    "scatter": lambda x, k: x.at[k].add(1.0),
    "sort": lambda x, k: jnp.argsort(x, 0),
}


@pytest.mark.parametrize("backend", ["reference", pytest.param("native", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", CASES)
def test_an_op_takes_sizes_that_are_known_only_at_run_time(name, backend):
    n, m, count = jax.export.symbolic_shape("n, m, count", constraints=["n >= 2", "m >= 2", "count >= 2"])
    module = tl.from_jax(
        CASES[name], jax.ShapeDtypeStruct((n, m), np.float32), jax.ShapeDtypeStruct((count,), np.int32)
    )
    assert f"stablehlo.{name}" in op_names(module)
    loops = tl.apply(module, "convert-stablehlo-to-affine")
    for shape, length in ((2, 2), 2), ((5, 3), 7):
        x, k = RNG.random(shape, np.float32), RNG.integers(0, shape[0], length, np.int32)
        np.testing.assert_array_equal(tl.run(loops, x, k, backend=backend), CASES[name](jnp.asarray(x), k))
