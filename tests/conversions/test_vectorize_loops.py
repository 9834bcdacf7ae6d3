"""Loop nests become array code that computes what they did, and only true dependences keep a loop."""

import jax
import numpy as np
import pytest
from jax import lax
from support import assert_round_trips, assert_same_results, op_names
from support.array_programs import array_program
from support.nest_programs import memory_program
from support.python_programs import assert_matches, define, outcome

import tensorlab as tl
from tensorlab.conversions.vectorize_loops import costs, layouts, planning, statements

pytestmark = pytest.mark.usefixtures("quick_compiles", "xla_only")

N = 7
ROWS = "for i in range(N):\n  for k in range(ptr[i], ptr[i + 1]):"


def arguments(**changes):
    rng = np.random.default_rng(0)
    made = {name: rng.uniform(-1, 1, (N, N)) for name in "abc"} | {name: rng.uniform(-1, 1, N) for name in "xy"}
    made |= {"ptr": np.array([0, 2, 2, 3, 3, 3, 6, 7]), "idx": np.array([3, 1, 3, 0, 6, 1, 3]), "n": np.int64(5)}
    return list((made | changes).values())


def kernel(body):
    lines = "".join(f"\n {line}" for line in body.split("\n"))
    function = define(f"def f(a, b, c, x, y, ptr, idx, n):{lines}", N=N)
    return function, tl.from_python(function, *arguments())


def loops_in(module):
    return sum("loop" in op.decl.traits for op in module.walk())


# The body, an op that it must become, and how many loops may remain.
NESTS = {
    "stencil": ("for i in range(1, N - 1):\n  y[i] = x[i - 1] + x[i + 1]", "slice", 0),
    "guarded stencil": ("for i in range(N):\n  y[i] = x[i - 1] if i > 0 else 2.0", "pad", 0),
    "shift": ("for i in range(N - 1, 0, -1):\n  x[i] += x[i - 1]", "reverse", 0),
    "steps": ("for i in range(1, N, 3):\n  y[i] = x[i]", "scatter", 0),
    "size as an argument": ("for i in range(n):\n  y[i] = x[i]", "select", 0),
    "window": ("for i in range(N - 2):\n  for k in range(3):\n    y[i] += x[i + k] * a[0, k]", "slice", 0),
    "band": ("for i in range(N):\n  for j in range(max(0, i - 1), min(N, i + 2)):\n    y[i] += a[i, j]", "gather", 0),
    "products": (
        "for i in range(N):\n  for j in range(N):\n    for k in range(N):\n"
        "      c[i, j] += 2 * a[i, k] * b[k, j] - b[i, k] * a[j, k] + x[k]",
        "dot_general",
        0,
    ),
    "histogram": ("for i in range(N):\n  y[idx[i]] += x[i]", "scatter", 0),
    "last store wins": ("for i in range(N):\n  y[idx[i]] = x[i]", "scatter", 0),
    "outer scalar": (
        "t = 0.0\nfor i in range(N):\n  t = x[i] * 2\n  y[i] = t\n  x[i] = t * t\nreturn t",
        "slice",
        0,
    ),
    "outer array": (
        "for i in range(N):\n  for j in range(N):\n    y[j] = a[i, j] * x[i]\n"
        "  for j in range(N):\n    b[i, j] = y[N - 1 - j]",
        "reverse",
        0,
    ),
    "argmax": (
        "top, at = x[0], 0\nfor i in range(N):\n  if x[idx[i]] > top:\n    top, at = x[idx[i]], i\nreturn top, at",
        "reduce",
        0,
    ),
    "nearest": (
        "for i in range(N):\n  best = 9.0\n  for j in range(N):\n    d = 0.0\n    for k in range(N):\n"
        "      d += abs(a[i, k] - b[j, k])\n    if d < best:\n      best, y[i] = d, x[j]",
        "reduce",
        0,
    ),
    "prefix sum": ("for i in range(1, n):\n  x[i] += x[i - 1]", "reduce_window", 0),
    "compaction": (
        "m = 0\nfor i in range(N):\n  if x[i] > 0:\n    y[m] = x[i]\n    m += 1\nreturn m",
        "reduce_window",
        0,
    ),
    "moving average": ("t = 1.0\nfor i in range(N):\n  t = x[i] - 0.9 * t\n  y[i] = t\nreturn t", "pad", 0),
    "recurrence in each row": (
        "for i in range(N):\n  for j in range(1, i):\n    a[i, j] = math.tanh(a[i, j - 1])",
        "tanh",
        1,
    ),
    "shortest paths": (
        "for k in range(N):\n  for i in range(N):\n    for j in range(N):\n"
        "      if a[i, k] + a[k, j] < a[i, j]:\n        a[i, j] = a[i, k] + a[k, j]",
        "minimum",
        1,
    ),
    "elimination": ("for i in range(N):\n  for j in range(N):\n    a[i, j] -= a[n, j] * x[i]", "dynamic_slice", 0),
}


@pytest.mark.parametrize("name", NESTS)
def test_a_nest_becomes_array_code(name):
    body, op, remaining = NESTS[name]
    function, module = kernel(body)
    raised = tl.apply(module, "vectorize-loops")
    assert f"stablehlo.{op}" in op_names(raised)
    assert loops_in(raised) == remaining
    assert_matches(raised, function, *arguments(), backend="jax")


def test_the_result_is_an_ordinary_program():
    function, module = kernel("t = np.empty(N)\nfor i in range(n):\n  t[i] = x[idx[i]]\n  y[i] = t[i] * t[i]")
    raised = tl.apply(module, "vectorize-loops")
    assert_round_trips(raised)
    assert_matches(raised, function, *arguments(idx=np.array([3, 1, 3, 0, 6, 99, -99])), backend="reference")


def test_shortest_paths_are_right_whether_or_not_the_pivots_change():
    function, module = kernel(NESTS["shortest paths"][0])
    assert_matches(module, function, *arguments(a=abs(arguments()[0])), backend="jax")


def test_rows_become_segments_and_are_right_for_any_pointers():
    function, module = kernel(f"{ROWS}\n    x[k] *= a[i, idx[k]]\n    y[i] += x[k]")
    assert "segments" in tl.vectorization(module).loops[1].forms
    for ptr in [0, 2, 2, 3, 3, 3, 6, 7], [2, 2, 3, 3, 3, 3, 4, 4], [0, 7, 0, 7, 3, 1, 6, 7], [-3, -1, 2, 2, 3, 4, 5, 7]:
        assert_matches(module, function, *arguments(ptr=np.array(ptr)), backend="jax")


def test_what_lies_outside_a_triangle_does_not_reach_a_product():
    function, module = kernel(
        "for i in range(N):\n  for j in range(N):\n    for k in range(i):\n      c[i, j] += a[i, k] * b[k, j]"
    )
    assert tl.vectorization(module).loops[2].forms[0] == "dot_general"
    a, b, *_ = arguments()
    a[np.triu_indices(N)] = np.nan
    assert_matches(module, function, *arguments(a=a), backend="jax")
    b[3, 2] = np.inf
    assert_matches(module, function, *arguments(a=a, b=b), backend="jax")


def test_a_greatest_passes_over_nan_as_python_does():
    function, module = kernel("for i in range(N):\n  for j in range(N):\n    y[i] = max(y[i], a[i, j])")
    a, _, _, _, y, *_ = arguments()
    a[1, 2] = y[3] = np.nan
    assert_matches(module, function, *arguments(a=a, y=y), backend="jax")


def test_temporaries_stay_bounded(monkeypatch):
    monkeypatch.setattr(statements, "MAX_TEMPORARY", 100)
    monkeypatch.setattr(planning, "MAX_EXPANDED", 100)
    function, module = kernel(
        "for i in range(N):\n  t = np.zeros((N, N))\n  for j in range(N):\n    for k in range(N):\n"
        "      for m in range(N):\n        t[j, k] += abs(a[i, m] - b[j, m] * c[k, m])\n"
        "  for j in range(N):\n    a[i, j] = t[j, idx[j]]"
    )
    raised = tl.apply(module, "vectorize-loops")
    assert max(getattr(value.type, "size", 1) for op in raised.walk() for value in op.results) <= 100
    assert_matches(raised, function, *arguments(), backend="jax")


def test_a_loop_along_many_rows_works_on_their_transpose(monkeypatch):
    monkeypatch.setattr(layouts, "_MIN_LANES", N)
    function, module = kernel("for i in range(N):\n  for j in range(1, N):\n    a[i, j] = a[i, j - 1] * b[i, j] + 1")
    raised = tl.apply(module, "vectorize-loops")
    assert op_names(raised).count("stablehlo.transpose") == 3
    assert_matches(raised, function, *arguments(), backend="jax")


def test_a_running_value_reaches_a_local_array_of_an_outer_scope():
    function, module = kernel(
        "t, u = 0.5, np.ones(N)\nfor i in range(N):\n  if x[i] < 0.5:\n    u[idx[i]] = math.sin(u[i] + t)\n"
        "    t = min(t, x[i])\nreturn t, u"
    )
    assert_matches(tl.apply(module, "vectorize-loops"), function, *arguments(), backend="jax")


def test_the_backend_runs_the_scalar_loops_if_raising_them_is_refused(monkeypatch):
    def fail(*args):
        raise tl.UnsupportedError("no array form.")

    monkeypatch.setattr(planning.Planner, "body", fail)
    function, module = kernel("for i in range(N):\n  y[i] = x[i] * 3")
    assert_matches(module, function, *arguments(), backend="jax")


def test_a_crash_in_the_array_code_is_not_hidden_by_the_scalar_loops(monkeypatch):
    _, module = kernel("for i in range(N):\n  y[idx[i]] += x[i]")
    monkeypatch.setattr(lax, "ScatterDimensionNumbers", lambda *args: {}["key"])
    with pytest.raises(tl.RunError, match=r"'stablehlo.*KeyError") as raised:
        tl.run(module, *arguments())
    assert isinstance(raised.value.__cause__, KeyError)


def test_loops_are_planned_for_the_default_device(monkeypatch):
    function = define("def f(x, y):\n t = 0.0\n for i in range(len(x)):\n  t += x[i]\n  y[i] = t")
    module = tl.from_python(function, *["memref<2000000xf64>"] * 2)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert tl.vectorization(module).loops[0].obstacle is None
    with jax.default_device(jax.devices("cpu")[0]):
        assert "on a CPU" in tl.vectorization(module).loops[0].obstacle


def test_an_integer_to_the_power_of_zero_is_one():
    function, module = kernel("for i in range(N):\n  idx[i] = n ** np.int64(i)")
    assert_matches(module, function, *arguments(), backend="jax")


def test_a_loop_between_the_ends_of_64_bits_makes_no_iteration():
    function = define("def f(x, low, high):\n for i in range(low, high, 2):\n  x[0] += 1")
    args = np.zeros(1), np.int64(2**63 - 1), np.int64(-(2**63))
    assert_matches(tl.from_python(function, *args), function, *args, backend="jax")


def test_a_band_has_only_as_many_lanes_as_it_is_wide():
    function = define(
        "def f(x, y):\n for i in range(99):\n  for j in range(max(0, i - 5), min(99, i + 5)):\n   y[i] += x[j]"
    )
    args = np.arange(99.0), np.zeros(99)
    raised = tl.apply(tl.from_python(function, *args), "vectorize-loops")
    assert max(getattr(value.type, "size", 1) for op in raised.walk() for value in op.results) == 99 * 10
    assert_matches(raised, function, *args, backend="jax")


@pytest.mark.parametrize(
    ("body", "is_declined"),
    [
        ("for j in range(i):\n   for k in range(j):\n    a[i, j] -= a[i, k] * a[j, k]\n   a[i, j] /= a[j, j]", True),
        ("for j in range(i):\n   x[i] -= a[i, j] * x[j]\n  x[i] /= a[i, i]", False),
    ],
)
def test_a_cpu_keeps_scalar_loops_where_each_trip_would_copy_a_matrix(body, is_declined):
    function = define(f"def f(a, x):\n for i in range(2000):\n  {body}")
    module = tl.from_python(function, "memref<2000x2000xf32>", "memref<2000xf32>")
    assert ("slower" in repr(tl.vectorization(module))) == (is_declined and jax.default_backend() == "cpu")


def test_a_loop_that_stays_scalar_for_speed_is_differentiated_as_array_code(monkeypatch):
    monkeypatch.setattr(costs, "MIN_WEIGHED", 0)
    _, module = kernel("for i in range(N):\n  y[i] = x[i] * x[i]")
    with jax.enable_x64(True):
        slopes = jax.grad(lambda x: tl.to_jax(module)(*arguments(x=x)).sum())
        assert "scan" not in str(jax.make_jaxpr(slopes)(np.ones(N)))
        np.testing.assert_allclose(slopes(np.arange(7.0)), 2 * np.arange(7.0))


def test_rows_that_the_data_make_short_or_long_are_right_either_way(monkeypatch):
    monkeypatch.setattr(costs, "MIN_COUNTED", 0)
    function, module = kernel("for i in range(N):\n  for k in range(idx[i]):\n    y[i] += x[k]")
    for lengths in [0, 0, 1, 0, -3, 0, 0], [7, 3, 1, 0, 7, 7, 6]:
        assert_matches(module, function, *arguments(idx=np.array(lengths)), backend="jax")


def test_an_assertion_fires_only_for_a_trip_that_runs():
    function, module = kernel("for i in range(n):\n  assert x[i] < 2, 'too large'\n  y[i] = x[i]")
    assert loops_in(tl.apply(module, "vectorize-loops")) == 0
    x = np.array([0, 0, 0, 0, 0, 3.0, 0])
    assert_matches(module, function, *arguments(x=x), backend="jax")
    with pytest.raises(tl.RunError, match="too large"):
        tl.run(module, *arguments(x=x, n=np.int64(6)))


def test_prints_keep_their_order_and_see_what_array_code_wrote(capsys):
    module = tl.parse("""
    func.func @main(%x: memref<5xf64>) {
      affine.for %t = 0 to 3 {
        affine.for %i = 0 to 5 {
          %old = affine.load %x[%i] : memref<5xf64>
          %new = arith.addf %old, %old : f64
          affine.store %new, %x[%i] : memref<5xf64>
        }
        toy.print %x : memref<5xf64>
      }
      return
    }""")
    assert loops_in(tl.apply(module, "vectorize-loops")) == 1
    printed = []
    for backend in "reference", "jax":
        tl.run(module, np.arange(5.0), backend=backend)
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1] != ""


def test_open_sizes_are_raised_once_they_are_known():
    function = define("def f(x, y):\n for i in range(x.shape[0]):\n  y[i] = x[i] * 2")
    module = tl.from_python(function, "memref<?xf32>", "memref<?xf32>")
    assert tl.apply(module, "vectorize-loops") is module
    for size in 0, 3, 9:
        args = np.arange(size, dtype=np.float32), np.zeros(size, np.float32)
        assert_matches(module, function, *args, backend="jax")
    assert "scan" not in str(jax.make_jaxpr(tl.to_jax(module))(*args))


def test_the_report_names_the_dependence_that_keeps_a_loop():
    _, module = kernel("for i in range(1, N):\n  for j in range(N):\n    a[i, j] = math.tanh(a[i - 1, j])")
    report = tl.vectorization(module)
    assert repr(report).split("\n") == [
        "for i in range(1, 7)  kept: a[i, j] is written at (i=1, j=0), and a[i - 1, j] is then read at (i=2, j=0)",
        "  for j in range(7)   an axis",
    ]
    assert "1 of 2 kept" in report._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(N):\n  for j in range(i):\n    y[i] += a[i, j] * math.sqrt(x[i] - x[j])",
        "for i in range(N):\n  for j in range(i):\n    y[j] = math.tanh(y[j - 1] * x[i])",
        f"{ROWS}\n    y[i] += math.log(x[idx[k]] + 2)",
    ],
)
def test_jax_differentiates_loops_whose_lengths_vary(body):
    function, module = kernel(body)
    x, direction = np.linspace(0, 1, N), np.cos(np.arange(N))
    with jax.enable_x64(True):
        slope = jax.grad(lambda x: tl.to_jax(module)(*arguments(x=x)).sum())(x) @ direction
    up, down = (outcome(function, arguments(x=x + step * direction))[4].sum() for step in (1e-6, -1e-6))
    np.testing.assert_allclose(slope, (up - down) / 2e-6, rtol=1e-6)


def test_jax_refuses_to_differentiate_rows_that_overlap():
    _, module = kernel(f"{ROWS}\n    y[i] += x[k]")
    ptr = np.array([0, 7, 0, 7, 3, 1, 6, 7])
    with jax.enable_x64(True), pytest.raises(tl.RunError, match="pointers never fall"):
        jax.grad(lambda x: tl.to_jax(module)(*arguments(x=x, ptr=ptr)).sum())(np.ones(N))


def seeds(quick, thorough):
    return [*range(quick), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, thorough))]


@pytest.mark.parametrize("seed", seeds(10, 80))
def test_a_random_nest_does_what_python_does(seed):
    function, _, argument_sets = array_program(seed)
    module = tl.from_python(function, *argument_sets[0])
    for args in argument_sets:
        gots = outcome(lambda *given: tl.run(module, *given), args)
        for got, want in zip(gots, outcome(function, args), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("seed", seeds(2, 14))
def test_a_random_ssa_program_does_what_the_reference_does(seed):
    text, args = memory_program(seed)
    module = tl.parse(text)
    assert_same_results(module, module, *args, backends=("jax",))


def test_a_large_stencil_is_written_back_in_its_place():
    function = define("def f(x, y):\n for i in range(2, 69999):\n  y[i] = x[i - 2] + x[i + 1]")
    args = np.arange(70000.0), np.full(70000, -1.0)
    assert_matches(tl.from_python(function, *args), function, *args, backend="jax")


def test_a_select_with_a_condition_for_each_element_does_not_become_a_branch():
    module = tl.parse("""
    func.func @main(%mask: tensor<4xi1>, %start: tensor<4xf32>, %x: memref<8xf32>) -> tensor<4xf32> {
      %last = affine.for %i = 0 to 9 iter_args(%t = %start) -> (tensor<4xf32>) {
        %more = arith.addf %t, %start : tensor<4xf32>
        %next = arith.select %mask, %more, %t : tensor<4xi1>, tensor<4xf32>
        affine.yield %next : tensor<4xf32>
      }
      affine.for %i = 0 to 8 {
        %v = affine.load %x[%i] : memref<8xf32>
        %twice = arith.addf %v, %v : f32
        affine.store %twice, %x[%i] : memref<8xf32>
      }
      return %last : tensor<4xf32>
    }""")
    raised = tl.apply(module, "vectorize-loops")
    assert loops_in(raised) == 1
    args = np.array([True, False, True, False]), np.ones(4, np.float32), np.ones(8, np.float32)
    assert_same_results(module, raised, *args, backends=("reference", "jax"))
