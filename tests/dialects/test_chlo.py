"""CHLO's special functions and top_k."""

import numpy as np
import pytest
from jax import lax
from xla_oracle import assert_lowering_matches, assert_matches_xla, assert_rejected, assert_same_gradients, floats

from tensorlab.dialects import chlo


@pytest.mark.oracle
def test_every_elementwise_op_matches_xla():
    lines = [f"%r_{name} = chlo.{name} %x : T(x) -> T(x)" for name, *_ in chlo.UNARY]
    lines += [f"%r_{name} = chlo.{name} %x : T(x) -> tensor<5xi1>" for name, _ in chlo.PREDICATES]
    for name, kinds, *_ in chlo.BINARY:
        a, b = ("n", "x") if kinds == "f" else ("i", "i")
        lines.append(f"%r_{name} = chlo.{name} %{a}, %{b} : T({a}), T({b}) -> T({b})")
    x, n = np.float32([0.25, -0.75, 2.5, np.inf, -np.inf]), np.float32([2, 2, 3, 2, 2])
    assert_matches_xla("\n".join(lines), x=x, n=n, i=np.int32([-(2**30), 2**20, 3]))


def test_top_k_keeps_its_text_ties_and_gradient():
    def largest(x):
        return lax.top_k(x, 3), lax.top_k(x > 0, 2), lax.erf(x)

    x = np.round(floats(2, 6))
    module = assert_lowering_matches(largest, x)
    assert "chlo.top_k(%arg0, k = 3) : tensor<2x6xf32> -> (tensor<2x3xf32>, tensor<2x3xi32>)" in str(module)
    assert_same_gradients(largest, module, x)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%r:2 = chlo.top_k(%x, k = 4) : T(x) -> (T(x), T(i))", "cannot take 4 elements"),
        ("%r:2 = chlo.top_k(%x, k = 2) : T(x) -> (T(x), T(i))", "gives (tensor<2xf32>, tensor<2xi32>)"),
        ("%r:2 = chlo.top_k(%s, k = 1) : f32 -> (f32, i32)", "a dimension to search"),
        ("%r = chlo.erf %i : T(i) -> T(i)", "tensor of floats"),
        ("%r = chlo.erf %x : T(x) -> T(i)", "needs one type"),
    ],
)
def test_malformed_ops_are_explained(line, message):
    assert_rejected(line, message, x=floats(3), i=np.zeros(3, np.int32), s=np.float32(0))
