"""A subscript out of bounds is an error after any step and any clean-up, and costs nothing where it cannot be."""

import numpy as np
import pytest
from support.python_programs import assert_matches

import tensorlab as tl


def product(a, b, c, n):
    for i in range(8):
        for j in range(c.shape[1]):
            for k in range(n):
                c[i, j] += a[i, k] * b[k, j]


def staged(a, b, c, n):
    t = np.empty((9, 9), np.float32)
    for i in range(8):
        for j in range(n):
            t[i, j] = a[i, j % 9]
        for k in range(n):
            c[i, 0] += t[i, k]


def ragged(a, b, c, n):
    for i in range(8):
        t = np.zeros(i + 2, np.float32)
        for j in range(n - 7):
            t[j] = a[i, j]
        for k in range(2):
            c[i, k] = t[k]


def unread(a, b, c, n):
    t = np.empty(16, np.float32)
    for i in range(n):
        t[i] = a[0, i]


CHANGES = {
    "cache": (product, lambda s: s.cache("k", "a").cache("k", "b").module),
    "pack": (product, lambda s: s.pack("i", "a", along="k").pack("i", "b", along="k").module),
    "auto": (product, lambda s: s.auto().module),
    "inline": (staged, lambda s: s.inline("t").module),
    "var_split": (staged, lambda s: s.var_split("t", 1, 4).module),
    "var_merge": (staged, lambda s: s.var_merge("t", 0).module),
    "fission": (ragged, lambda s: s.fission("i", before="k").module),
    "forward-stores": (staged, lambda s: tl.apply(s.module, "forward-stores")),
    "remove-dead-stores": (unread, lambda s: tl.apply(s.module, "remove-dead-stores")),
}


def arrays():
    return [np.arange(rows * columns, dtype=np.float32).reshape(rows, -1) for rows, columns in [(8, 9), (9, 8), (8, 8)]]


@pytest.mark.parametrize("name", CHANGES)
def test_a_bad_subscript_stays_an_error(name):
    kernel, change = CHANGES[name]
    module = change(tl.Schedule(tl.from_python(kernel, *arrays(), 9)))
    for backend in "reference", "native":
        assert_matches(module, kernel, *arrays(), 9, backend=backend)
        with pytest.raises(tl.RunError, match="out of bounds"):
            tl.run(module, *arrays(), 10, backend=backend)


def test_pad_clamps_only_the_extra_reads():
    def kernel(a, out):
        for i in range(len(out)):
            out[i] += a[i]

    start = tl.Schedule(tl.from_python(kernel, "memref<?xf32>", "memref<?xf32>"))
    module = start.split("i", 4).cache_reduction("i_inner", "out").pad("i_inner").module
    for backend in "reference", "jax", "native":
        assert_matches(module, kernel, *np.ones((2, 6), np.float32), backend=backend)
        with pytest.raises(tl.RunError, match="out of bounds"):
            tl.run(module, np.ones(5, np.float32), np.ones(6, np.float32), backend=backend)


def test_a_local_is_not_shrunk_around_a_bad_subscript():
    def kernel(out, k):
        t = np.empty(8)
        t[k] = 1.0
        out[0] = t[k]

    module = tl.apply(tl.from_python(kernel, np.zeros(1), 1), "shrink-buffers")
    assert "memref.alloc" not in str(module)
    assert_matches(module, kernel, np.zeros(1), -8)
    with pytest.raises(tl.RunError, match="out of bounds"):
        tl.run(module, np.zeros(1), 8, backend="reference")


def test_checks_stay_out_of_the_loops_and_go_where_bounds_are_proved():
    start = tl.Schedule(tl.from_python(product, *arrays(), 9))
    assert "cf.assert" in str(start.cache("k", "a").module)
    assert "assert" not in start.cache("k", "a").outline
    assert "cf.assert" not in str(start.cache("j", "c").module)


@pytest.mark.parametrize("marks", [(), ("vectorize",), ("parallelize",), ("vectorize", "parallelize")])
def test_native_checks_each_axis_and_only_the_lanes_that_run(marks):
    def kernel(a, out, n, row, column):
        for i in range(len(out)):
            if i < n:
                out[i] = a[row, i + column]

    a, schedule = np.ones((3, 20)), tl.Schedule(tl.from_python(kernel, np.ones((3, 20)), np.zeros(37), 1, 1, 1))
    for mark in marks:
        schedule = getattr(schedule, mark)("i")
    assert_matches(schedule.module, kernel, a, np.zeros(37), 19, 2, 1, backend="native")
    for bad in (20, 0, 1), (1, 3, 0), (1, -4, 0), (1, 1, -21), (2, 1, 2**63 - 2):
        with pytest.raises(tl.RunError, match="out of bounds"):
            tl.run(schedule.module, a, np.zeros(37), *bad, backend="native")


def test_a_refusal_among_strided_loops_names_two_iterations():
    def kernel(x, y, at):
        last = len(x) - 2
        for p in range(3):
            for q in range(p % 3, last, 3):
                for r in range(1, last):
                    x[q % 2] += x[last - r]
                for _ in range(p):
                    y[q] = x[at]

    schedule = tl.Schedule(tl.from_python(kernel, "memref<?xf64>", "memref<?xf64>", 1)).split("r", 2).blend("p")
    with pytest.raises(tl.ScheduleError, match=r"dependence on 'x': .* at \(q\w*=2"):
        schedule.reorder("r_outer#3", "q#3")


def test_a_check_under_a_branch_leaves_the_branch_its_label():
    def kernel(a, out, n):
        for i in range(4):
            a[0, 0] += 1
            for j in range(n):
                if a[0, 0] + i > j:
                    out[1] += a[i, j]

    args = np.ones((4, 3), np.int64), np.zeros(2, np.int64), 3
    start = tl.Schedule(tl.from_python(kernel, *args))
    assert_matches(start.cache("S2", "a").module, kernel, *args)
    assert_matches(start.cache("i", "a").cache("S2", "a_cache").module, kernel, *args)
    assert "a_cache" in repr(start.cache("i", "a").draft.statement("S2"))
