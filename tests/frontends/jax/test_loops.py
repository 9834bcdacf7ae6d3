"""Counted `while` loops run as scans, and the others as they are."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.core import jaxprs_in_params

import tensorlab as tl

W = np.array([0.5, -0.3, 0.8], np.float32)
XS = np.linspace(-1, 1, 15, dtype=np.float32).reshape(5, 3)
PIPELINES = ["symbol-dce", "inline,canonicalize,cse,loop-invariant-code-motion,canonicalize"]

COUNTING = """
func.func @main(%x: tensor<f32>) -> (tensor<f32>, tensor<{type}>) {{
  %start = stablehlo.constant dense<{start}> : tensor<{type}>
  %limit = stablehlo.constant dense<{limit}> : tensor<{type}>
  %step = stablehlo.constant dense<{step}> : tensor<{type}>
  %r:3 = stablehlo.while(%i = %start, %n = %limit, %y = %x) : tensor<{type}>, tensor<{type}>, tensor<f32>
  cond {{
    %go = stablehlo.compare {direction}, %i, %n : (tensor<{type}>, tensor<{type}>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  }} do {{
    %next = stablehlo.add %step, %i : tensor<{type}>
    %more = stablehlo.add %y, %x : tensor<f32>
    stablehlo.return %next, %n, %more : tensor<{type}>, tensor<{type}>, tensor<f32>
  }}
  return %r#2, %r#0 : tensor<f32>, tensor<{type}>
}}
"""


def loops_of(fn, *args):
    def inside(jaxpr):
        for eqn in jaxpr.eqns:
            if eqn.primitive.name in ("scan", "while"):
                yield eqn
            for inner in jaxprs_in_params(eqn.params):
                yield from inside(inner)

    return list(inside(jax.make_jaxpr(fn)(*args).jaxpr))


def recurrence(w, xs, **options):
    last, states = lax.scan(lambda h, x: (jnp.tanh(h * w + x), h * x), w, xs, **options)
    return last + (states * xs).sum(0)


def many_loops(w, xs):
    def reads_its_own_rows(i, rows):
        return lax.dynamic_update_index_in_dim(rows, rows[i] * w + rows.sum(0), i, 0, allow_negative_indices=False)

    return (
        recurrence(w, xs, reverse=True),
        recurrence(w, xs, unroll=2, reverse=True),
        lax.scan(lambda h, x: (recurrence(h, xs * x), h), w, xs)[1],
        lax.fori_loop(1, 4, lambda i, h: jnp.sin(h) + xs[i], w),
        lax.fori_loop(0, 5, reads_its_own_rows, xs),
    )


def value_and_gradient(fn):
    def loss(w, xs):
        return sum(jnp.sin(y).sum() for y in fn(w, xs))

    return jax.jit(lambda *args: (fn(*args), jax.grad(loss, (0, 1))(*args)))(W, XS)


def test_counted_loops_have_the_originals_values_and_gradients():
    module, want = tl.from_jax(many_loops, W, XS), value_and_gradient(many_loops)
    for pipeline in PIPELINES:
        got = value_and_gradient(tl.to_jax(tl.apply(module, pipeline)))
        jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-5), got, want)


@pytest.mark.parametrize("pipeline", PIPELINES)
@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_reads_and_writes_its_rows_itself(pipeline, reverse):
    module = tl.apply(tl.from_jax(partial(recurrence, reverse=reverse), W, XS), pipeline)
    [loop] = loops_of(tl.to_jax(module), W, XS)
    assert (loop.primitive.name, loop.params["length"], loop.params["reverse"]) == ("scan", 5, reverse)
    assert all(aval.shape != XS.shape for aval in loop.params["jaxpr"].in_avals)


@pytest.mark.parametrize(
    ("type", "start", "direction", "limit", "step", "trips", "primitive"),
    [
        ("i32", 2, "LT", 9, 3, 3, "scan"),
        ("i32", 0, "LE", 6, 3, 3, "scan"),
        ("i32", 5, "GT", 0, -2, 3, "scan"),
        ("i32", 4, "GE", 0, -2, 3, "scan"),
        ("i32", 6, "NE", 0, -2, 3, "scan"),
        ("i32", 7, "LT", 3, 1, 0, "scan"),
        ("i32", 1, "EQ", 1, 1, 1, "while"),
        ("i8", 126, "GT", 0, 1, 2, "while"),
        ("ui8", 250, "NE", 4, 2, 5, "while"),
    ],
)
def test_trips_are_counted_unless_the_counter_wraps(type, start, direction, limit, step, trips, primitive):
    module = tl.parse(COUNTING.format(type=type, start=start, direction=direction, limit=limit, step=step))
    one = np.float32(1)
    assert [loop.primitive.name for loop in loops_of(tl.to_jax(module), one)] == [primitive]
    got, want = tl.run(module, one), tl.run(module, one, backend="reference")
    assert (got[0], got[1]) == (want[0], want[1])
    assert got[0] == 1 + trips


def test_a_bound_that_depends_on_data_stays_a_while_loop_without_idle_carries():
    def fn(n, w):
        return lax.fori_loop(0, n, lambda i, h: h * w + 1, w)

    imported = tl.to_jax(tl.from_jax(fn, 3, W))
    [loop] = loops_of(imported, np.int32(3), W)
    assert (loop.primitive.name, len(loop.outvars)) == ("while", 2)
    np.testing.assert_allclose(imported(np.int32(4), W), fn(4, W), rtol=1e-6)


def test_a_counted_loop_may_write_to_memory():
    tl.Dialect("cells").op(
        "double",
        operands={"cell": "memref"},
        effects={"cell": "write"},
        run=lambda machine, op, cell: machine.store(cell, 2 * machine.load(cell)),
    )
    module = tl.parse("""
    func.func @main(%cell: memref<i32>) {
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %one = stablehlo.constant dense<1> : tensor<i32>
      %three = stablehlo.constant dense<3> : tensor<i32>
      %r = stablehlo.while(%i = %zero) : tensor<i32>
      cond {
        %go = stablehlo.compare LT, %i, %three : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %go : tensor<i1>
      } do {
        func.call @double(%cell) : (memref<i32>) -> ()
        %next = stablehlo.add %i, %one : tensor<i32>
        stablehlo.return %next : tensor<i32>
      }
      return
    }
    func.func private @double(%cell: memref<i32>) {
      "cells.double"(%cell) : (memref<i32>) -> ()
      return
    }
    """)
    cell = np.array(1, np.int32)
    tl.run(module, cell)
    assert cell == 8
