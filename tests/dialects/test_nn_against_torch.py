"""Every `nn` op computes what PyTorch does, as it stands and once lowered to StableHLO."""

import jax
import numpy as np
import pytest
from support import assert_round_trips, op_names

import tensorlab as tl

pytestmark = [pytest.mark.tool, pytest.mark.usefixtures("quick_compiles")]
pytest.importorskip("torch")

from support.nn_cases import DOMAINS, OPS, arrays_of, as_tuple, case, expected, module_of  # noqa: E402

SEEDS = {
    **dict.fromkeys(DOMAINS, 1),
    **dict.fromkeys(["interpolate", "grid_sample", "dequantize"], 9),
    **dict.fromkeys(["attention", "avg_pool", "max_pool", "conv", "conv_transpose", "pow", "scatter_nd", "cast"], 6),
    **dict.fromkeys(["deform_conv", "deform_conv_backward", "ctc_loss", "ctc_loss_backward"], 2),
    **dict.fromkeys(["cumsum", "cumprod", "cummin", "cummax", "argmin", "min_with_indices", "argtopk"], 2),
    **dict.fromkeys(["round", "floor", "ceil", "trunc", "is_nan", "is_inf", "not", "bit_not", "silu", "init"], 2),
}
"""Enough to go through each op's modes. The others get 4."""

WITHOUT_ORACLE = {"drop", "empty", "random", "all_reduce", "fused", "yield"}
"""These have no values to compare on one device, and have tests of their own."""


def assert_matches(module, cases, **options):
    results = as_tuple(tl.run(module, *(array for each in cases for array in arrays_of(each)), **options))
    wanted = [(each, want) for each in cases for want in expected(each)]
    for got, (each, want) in zip(results, wanted, strict=True):
        described = f"{each.op} {each.attrs} {[array.shape for array in arrays_of(each)]}"
        tolerance = 1e-4 if want.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, want, tolerance, tolerance / 2, err_msg=described, strict=True)


@pytest.mark.parametrize("name", OPS)
def test_an_op_computes_what_pytorch_does(name):
    cases = [case(name, seed) for seed in range(SEEDS.get(name, 4))]
    module = module_of(*cases)
    assert_round_trips(module)
    assert_matches(module, cases)
    lowered = tl.apply(module_of(*cases[-1:]), "convert-nn-to-stablehlo")
    assert {each.partition(".")[0] for each in op_names(lowered)} <= {"stablehlo", "chlo"}
    assert_matches(lowered, cases[-1:])


@pytest.mark.parametrize("name", [name for name in OPS if "backward" in name or name == "ctc_loss"])
def test_an_op_in_a_shard_map_takes_shared_and_varying_operands_and_does_not_communicate(name):
    mesh, chosen = jax.sharding.AbstractMesh((2,), ("i",), (jax.sharding.AxisType.Auto,)), case(name, 0)
    function, arrays = tl.to_jax(module_of(chosen)), arrays_of(chosen)

    def body(*shared):
        varying = [jax.lax.pcast(each, "i", to="varying") for each in shared]
        return function(varying[0], *shared[1:]), function(*shared[:-1], varying[-1])

    mapped = jax.shard_map(body, mesh=mesh, in_specs=jax.P(), out_specs=jax.P("i"))
    assert "psum" not in str(jax.make_jaxpr(mapped)(*arrays))


def test_no_op_is_left_out_of_the_comparison():
    compared = {each for name in OPS for each in op_names(module_of(case(name, 0)))}
    assert {name for name in tl.ops() if name.startswith("nn.")} - compared <= {f"nn.{each}" for each in WITHOUT_ORACLE}
