"""CHLO's special functions, top_k, broadcasting ops and ragged products."""

from functools import partial

import jax
import numpy as np
import pytest
from jax import lax
from support.xla_oracle import (
    assert_gives,
    assert_lowering_matches,
    assert_matches_xla,
    assert_rejected,
    assert_same_gradients,
    floats,
    parsed_as_jaxlib_does,
    program,
)

import tensorlab as tl
from tensorlab.dialects.chlo import functions


@pytest.mark.slow
def test_every_elementwise_op_matches_xla():
    lines = [f"%r_{name} = chlo.{name} %x : T(x) -> T(x)" for name, *_ in functions.UNARY]
    lines += [f"%r_{name} = chlo.{name} %x : T(x) -> tensor<5xi1>" for name, _ in functions.PREDICATES]
    for name, kinds, *_ in functions.BINARY:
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


def test_broadcasting_ops_match_xla():
    assert_matches_xla(
        """%r0 = chlo.broadcast_subtract %x, %v {broadcast_dimensions = array<i64: 1>} : (T(x), T(v)) -> T(x)
           %r1 = chlo.broadcast_compare %c, %v {comparison_direction = #chlo<comparison_direction LT>}
             : (T(c), T(v)) -> tensor<2x3xi1>
           %k = "chlo.constant_like"(%v) {value = 2.0 :f32} : (T(v)) -> T(v)
           %r2 = chlo.broadcast_select %r1, %k, %c : (tensor<2x3xi1>, T(v), T(c)) -> T(x)""",
        x=floats(2, 3),
        v=floats(3),
        c=floats(2, 1),
    )


def test_a_ragged_product_lowered_for_a_tpu_runs_here():
    args = floats(4, 3), floats(2, 3, 5), np.int32([1, 3])
    text = jax.jit(lax.ragged_dot).trace(*args).lower(lowering_platforms=("tpu",)).as_text()
    assert "chlo.ragged_dot" in text
    x, weights, _ = args
    assert_gives(parsed_as_jaxlib_does(text), args, [np.concatenate([x[:1] @ weights[0], x[1:] @ weights[1]])])


def scan(options="dimension=1", row="T(c)", results="(T(m), T(c))"):
    return f"""%r:2 = chlo.scan(%m) inits (%c) {options} {{
      ^bb0(%row: {row}, %carry: {row}):
        %sum = stablehlo.add %row, %carry : {row}
        stablehlo.return %carry, %sum : {row}, {row}
      }} : (T(m), T(c)) -> {results}"""


def test_a_scan_gives_its_rows_and_then_its_carries():
    m, c = np.int32([[1, 2, 3], [4, 5, 6]]), np.int32([10, 20])
    for options, rows in [
        ("dimension=1", [[10, 11, 13], [20, 24, 29]]),
        ("dimension=1 attributes {is_reverse = true}", [[15, 13, 10], [31, 26, 20]]),
    ]:
        module = parsed_as_jaxlib_does(program(scan(options), m=m, c=c))
        assert_gives(module, (m, c), [np.int32(rows), np.int32([16, 35])])


def test_a_cumulative_product_lowered_for_a_gpu_runs_here():
    function, x = partial(lax.cumprod, axis=1), floats(2, 3)
    module = parsed_as_jaxlib_does(jax.jit(function).trace(x).lower(lowering_platforms=("cuda",)).as_text())
    assert_gives(module, [x], [np.cumprod(x, 1)])
    assert_same_gradients(function, tl.apply(module, "inline,canonicalize,cse"), x)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (scan("dimension=2"), "an input has 2 dimensions"),
        (scan("dimension=1 attributes {scan_dim_size = 4}"), "one number of steps"),
        (scan(row="T(x)"), "to take (tensor<2xf32>, tensor<2xf32>)"),
        (scan(results="(T(c), T(c))"), "gives (tensor<2x3xf32>, tensor<2xf32>)"),
        ("%r:2 = chlo.top_k(%x, k = 4) : T(x) -> (T(x), T(i))", "cannot take 4 elements"),
        ("%r:2 = chlo.top_k(%x, k = 2) : T(x) -> (T(x), T(i))", "gives (tensor<2xf32>, tensor<2xi32>)"),
        ("%r:2 = chlo.top_k(%s, k = 1) : f32 -> (f32, i32)", "a dimension to search"),
        ("%r = chlo.broadcast_add %x, %i : (T(x), T(i)) -> T(x)", "same element type"),
        ("%r = chlo.erf %i : T(i) -> T(i)", "tensor of floats"),
        ("%r = chlo.erf %x : T(x) -> T(i)", "needs one type"),
    ],
)
def test_malformed_ops_are_explained(line, message):
    assert_rejected(line, message, x=floats(3), i=np.zeros(3, np.int32), s=np.float32(0), m=floats(2, 3), c=floats(2))
