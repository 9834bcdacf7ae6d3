import jax
import numpy as np
import pytest
from support import op_names
from support.onnx_models import model, normal, oracle

import tensorlab as tl

pytestmark = pytest.mark.tool
X = normal(3)

BRANCH = """g (float[3] x, bool c) => (float[3] y) {
  y = If (c) <
    then_branch = a () => (float[3] p) { p = Mul (x, w) },
    else_branch = b () => (float[3] q) { q = Identity (w) }>
}"""
COUNTED = """g (float[3] x) => (float[3] y, float[?, 3] rows) {
  y, rows = Loop (n, "", x) <body = b (int64 i, bool c, float[3] v) => (bool d, float[3] u, float[3] row) {
    d = Identity (c)
    f = Cast <to = 1> (i)
    t = Sin (v)
    u = Add (t, x)
    row = Mul (u, f)
  }>
}"""
WHILE = """g (float[3] x, int64 n, bool c) => (float[3] y) {
  y = Loop (n, c, x) <body = b (int64 i, bool going, float[3] v) => (bool d, float[3] u) {
    u = Add (v, v)
    s = ReduceL1 <keepdims = 0> (u)
    top = Constant <value = float {100}> ()
    d = Less (s, top)
  }>
}"""
APPENDING = """g (float[3] x) => (float[?, 3] y) {
  none = SequenceEmpty ()
  all = Loop (n, c, none) <body = b (int64 i, bool going, seq(float[3]) s) => (bool d, seq(float[3]) t) {
    f = Cast <to = 1> (i)
    item = Mul (x, f)
    t = SequenceInsert (s, item)
    last = Constant <value = int64 {4}> ()
    d = Less (i, last)
  }>
  y = ConcatFromSequence <axis = 0, new_axis = 1> (all)
}"""
SCAN = """g (float[3, n] x) => (float[3] y, float[3, n] rows) {
  y, rows = Scan (w, x) <
    num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [-1], scan_input_directions = [1],
    body = b (float[3] v, float[3] item) => (float[3] u, float[3] row) { t = Tanh (v) u = Add (t, item) row = Neg (u) }>
}"""
SEQUENCES = """g (float[5, 3] x) => (float[?, 3] y, int64 n) {
  parts = SplitToSequence (x, size)
  last = SequenceAt (parts, end)
  fewer = SequenceErase (parts)
  turned = SequenceInsert (fewer, last, end)
  mapped = SequenceMap (turned, w) <body = b (float[?, 3] p, float[3] q) => (float[?, 3] r) { r = Mul (p, q) }>
  y = ConcatFromSequence <axis = 0> (mapped)
  n = SequenceLength (mapped)
}"""


def imported(made, *args):
    """The module, which agrees with ONNX Runtime on both backends."""
    args = [np.asarray(each) for each in args]
    module, wanted = tl.from_onnx(made, *args), jax.tree.leaves(oracle(made, *args))
    for backend in "reference", "jax":
        for ours, theirs in zip(jax.tree.leaves(tl.run(module, *args, backend=backend)), wanted, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, strict=True)
    return module


@pytest.mark.parametrize("condition", [True, False])
def test_a_branch_on_an_input_stays_a_branch(condition):
    assert "stablehlo.if" in op_names(imported(model(BRANCH, w=normal(3, seed=1)), X, condition))


def test_a_branch_on_a_constant_leaves_only_what_it_chooses():
    made = model(BRANCH.replace(", bool c", ""), w=normal(3, seed=1), c=np.array(True))
    assert "stablehlo.if" not in op_names(imported(made, X))


@pytest.mark.parametrize(("steps", "stays"), [(0, False), (3, False), (40, True)])
def test_only_a_long_counted_loop_stays_a_loop(steps, stays):
    assert ("stablehlo.while" in op_names(imported(model(COUNTED, n=np.array(steps)), X))) == stays


@pytest.mark.parametrize(("limit", "condition"), [(2, True), (1000, True), (5, False)])
def test_a_loop_ends_at_its_limit_or_when_its_condition_fails(limit, condition):
    imported(model(WHILE), X, limit, condition)


def test_a_short_loop_may_end_early():
    imported(model(WHILE.replace(", int64 n, bool c", ""), n=np.array(20), c=np.array(True)), X)


def test_a_loop_may_build_a_sequence():
    imported(model(APPENDING, n=np.array(2**63 - 1), c=np.array(True)), X)


def test_rows_whose_number_depends_on_an_input_are_refused():
    with pytest.raises(tl.UnsupportedError, match="number of rows that it stacks depends on the inputs"):
        tl.from_onnx(model(COUNTED.replace("(float[3] x)", "(float[3] x, int64 n)")))


def test_sequences_leave_no_trace():
    imported(model(SEQUENCES, size=np.array(2), end=np.array(-1), w=X), normal(5, 3))


@pytest.mark.parametrize("steps", [2, 40])
def test_a_scan_has_the_gradient_of_its_steps(steps):
    def last(x):
        return jax.lax.scan(lambda v, item: (jax.numpy.tanh(v) + item, None), X, x.T, reverse=True)[0].sum()

    x = normal(3, steps)
    module = imported(model(SCAN, w=X), x)
    through_jax = jax.grad(lambda x: jax.tree.leaves(tl.to_jax(module)(x))[0].sum())(x)
    (ours,) = jax.tree.leaves(tl.run(tl.grad(module, wrt=0), x, np.ones_like(X), np.zeros_like(x)))
    np.testing.assert_allclose([through_jax, ours], [jax.grad(last)(x)] * 2, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("backend", ["jax", "reference"])
def test_a_long_scan_reports_an_index_out_of_range(backend):
    body = "b (float total, int64 i) => (float next, float read) { read = Gather (x, i)\n next = Add (total, read) }"
    scan = f"sum, y = Scan <num_scan_inputs = 1, body = {body}> (zero, at)"
    module = tl.from_onnx(model(f"g (float[3] x, int64[40] at) => (sum, y) {{ {scan} }}", zero=np.zeros((), "f")))
    x, at = normal(3), np.arange(40) % 3
    np.testing.assert_array_equal(tl.run(module, x, at, backend=backend)[1], x[at])
    with pytest.raises(tl.RunError, match="index 3, which is outside"):
        tl.run(module, x, at + 1, backend=backend)
