"""`auto` finds the steps that each kind of kernel needs, and the native code computes what Python does."""

import numpy as np
import pytest
from support.python_programs import define
from support.schedule_programs import arguments, assert_runs_as, random_source, with_marked_loops_backwards

import tensorlab as tl

KERNELS = {
    "product": """
        for i in range(a.shape[0]):
            for j in range(b.shape[1]):
                dot = 0.0
                for k in range(a.shape[1]):
                    dot += a[i, k] * b[k, j]
                c[i, j] = dot - c[i, j]""",
    "upper": """
        for i in range(a.shape[0]):
            for j in range(i, a.shape[0]):
                for k in range(a.shape[1]):
                    c[i, j] += a[i, k] * a[j, k]""",
    "columns": """
        for j in range(a.shape[1]):
            for i in range(a.shape[0]):
                c[i, j] = a[i, j] + b[i, j]""",
    "paths": """
        for k in range(a.shape[0]):
            for i in range(a.shape[0]):
                for j in range(a.shape[0]):
                    a[i, j] = min(a[i, j], a[i, k] + a[k, j])""",
    "chain": """
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                b[i, j] = 2 * a[i, j]
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                c[i, j] = b[i, j] + 1""",
    "residual": """
        total = 0.0
        for j in range(a.shape[1]):
            total += a[0, j] * b[0, j]
            a[0, j] = b[0, j]
        c[0, 0] = total""",
    "flat": """
        c[0, 0] = a.ravel()[a.ravel() > 0.5].sum()""",
    "scan": """
        for j in range(1, a.shape[1]):
            a[:, j] += 0.5 * a[:, j - 1]""",
    "recurrence": """
        for j in range(1, a.shape[1]):
            b[0, j] = 2 * c[0, j]
            a[0, j] = a[0, j - 1] + b[0, j]""",
}


@pytest.mark.parametrize(
    ("name", "sizes", "steps"),
    [
        ("product", "19x19", ["fission", "cache_reduction", "unroll"]),
        ("product", "?x?", ["pack", "pad", "parallelize"]),
        ("upper", "19x19", ["pack", "cache_reduction"]),
        ("columns", "?x?", ["reorder", "vectorize", "parallelize"]),
        ("paths", "19x19", ["peel", "vectorize"]),
        ("chain", "19x19", ["fuse", "vectorize"]),
        ("residual", "19x19", ["vectorize"]),
        ("flat", "19x19", ["vectorize"]),
        ("scan", "19x19", ["reorder", "split", "unroll"]),
        ("recurrence", "19x19", ["fission", "vectorize"]),
    ],
)
def test_auto_is_a_list_of_ordinary_steps(name, sizes, steps):
    function = define(f"    def kernel(a, b, c):{KERNELS[name]}")
    module = tl.from_python(function, *[f"memref<{sizes}xf32>"] * 3)
    schedule = tl.Schedule(module).auto()
    assert [step for step in steps if f".{step}(" not in str(schedule)] == []
    assert tl.structural_equal(eval(str(schedule), {"tl": tl, "module": module}).module, schedule.module)
    assert_runs_as(function, schedule.module, np.random.default_rng(0).random((3, 19, 19), np.float32), "native")


@pytest.mark.parametrize("seed", range(8))
def test_auto_keeps_the_results_of_a_random_nest(seed):
    function = define(random_source(seed))
    schedule = tl.Schedule(tl.from_python(function, *arguments(5))).auto()
    assert_runs_as(function, with_marked_loops_backwards(schedule), arguments(5))


def test_a_product_with_few_rows_reads_the_large_matrix_along_its_rows():
    function = define("def kernel(a, b):\n    return a @ b")
    args = np.random.default_rng(0).random((5, 700)), np.random.default_rng(1).random((700, 300))
    schedule = tl.Schedule(tl.from_python(function, *args)).auto()
    assert [label[0] for label in schedule.loops if label.endswith("_outer")] == ["k", "j", "i"]
    assert_runs_as(function, schedule.module, args, "native")


@pytest.mark.parametrize(("rows", "depth", "is_tiled"), [(20, 9, True), (8209, 9, True), (20, 300, False)])
def test_a_product_is_cut_off_from_its_computed_factors_if_few_must_be_kept(rows, depth, is_tiled):
    def kernel(a, b):
        c = np.zeros((a.shape[0], b.shape[1]))
        for i in range(a.shape[0]):
            for k in range(a.shape[1]):
                factor = abs(a[i, k] - a[i, 0])
                for j in range(b.shape[1]):
                    c[i, j] += factor * b[k, j]
        return c

    a, b = np.random.default_rng(0).random((rows, depth)), np.random.default_rng(1).random((depth, 12))
    schedule = tl.Schedule(tl.from_python(kernel, a, b)).auto()
    assert ("cache_reduction" in str(schedule)) == is_tiled
    assert all(size.number <= 256 for size in schedule.draft.array("factor").shape)
    np.testing.assert_allclose(tl.run(schedule.module, a, b, backend="native"), abs(a - a[:, :1]) @ b)


@pytest.mark.parametrize("width", [5, 16, 31, 46, 71])
def test_rows_that_are_updated_in_place_end_in_ever_shorter_vectors(width):
    function = define("def kernel(a, b):\n    a[:, 1:] += np.where(b > 0, 2 * b, a[:, 1:])")
    rng = np.random.default_rng(width)
    args = rng.integers(-9, 9, (7, width + 1), np.int32), rng.integers(-9, 9, (7, width), np.int32)
    module = tl.Schedule(tl.from_python(function, *args)).auto().module
    assert "masked.store" not in tl.native_code(module).llvm
    assert_runs_as(function, module, args, "native")


@pytest.mark.parametrize("seed", range(6))
def test_a_bias_and_an_activation_are_applied_to_each_tile_of_a_product(seed):
    def layer(x, w, b):
        return np.maximum(x @ w + b, 0)

    rng = np.random.default_rng(seed)
    m, k, n = rng.integers([5, 8, 5], [40, 40, 150])
    args = [rng.standard_normal(shape, np.float32) for shape in [(m, k), (k, n), (n,)]]
    schedule = tl.Schedule(tl.from_python(layer, *args)).auto()
    assert (
        sum(not schedule.draft.around(loop) for loop in schedule.draft.loops.values() if "pack" not in loop.label) == 1
    )
    np.testing.assert_allclose(tl.run(schedule.module, *args, backend="native"), layer(*args), atol=1e-4)
