"""Whole-array statements run without the arrays between them, and still compute what NumPy does."""

import numpy as np
import pytest
from support.python_programs import define
from support.schedule_programs import assert_runs_as
from support.slice_programs import slice_program

import tensorlab as tl


def scheduled(body):
    function = define("def kernel(a, b, x):\n    " + "\n    ".join(body.split("; ")))
    rng = np.random.default_rng(0)
    args = *rng.random((2, 200, 200)), rng.random(200)
    schedule = tl.Schedule(tl.from_python(function, *args))
    for each in schedule, schedule.auto():
        assert_runs_as(function, each.module, args, "native")
    return schedule


def temporaries(schedule):
    """The shapes of the local arrays."""
    return sorted(
        [x.number for x in each.shape] for each in schedule.draft.arrays.values() if each.is_local and each.shape
    )


@pytest.mark.parametrize(
    ("body", "shapes"),
    [
        ("b[1:-1] = a[2:] + a[:-2]", []),
        ("a += a * b", []),
        ("a[:, 0] = a[:, 1] + a[:, 2]", []),
        ("a[1:-1] = a[2:] + a[:-2]", [[198, 200]]),
        ("old = a.copy(); a[:] = b; b[:] = old", [[200, 200]]),
        ("a[:] = np.minimum(a, a[:, 7, None] + a[7])", [[200], [200]]),
    ],
)
def test_only_what_would_be_overwritten_too_soon_is_kept_in_an_array(body, shapes):
    assert temporaries(scheduled(body)) == shapes


@pytest.mark.parametrize(
    ("body", "shapes"),
    [
        ("d = a[1:] - a[:-1]; b[1:-1] = d[1:] * d[:-1]", []),
        ("e = np.exp(a - a.max(axis=1)[:, None]); b[:] = e / e.sum(axis=1)[:, None]", [[200]]),
        ("b[0] = a.T @ (a @ x)", [[200]]),
        ("e = np.exp(np.sin(np.sqrt(a))); b[1:] = e[1:] - e[:-1]", [[200, 200]]),
    ],
)
def test_auto_computes_again_what_is_cheap_and_keeps_one_row_of_the_rest(body, shapes):
    assert temporaries(scheduled(body).auto()) == shapes


def test_a_result_follows_the_element_that_it_reads_out_of_a_dropped_array():
    function = define("def kernel(x):\n    return np.sort(x)[1]")
    schedule = tl.Schedule(tl.from_python(function, np.ones(3))).drop_temporaries()
    assert tl.run(schedule.module, np.array([5.0, 9, 7]), backend="native") == 7


def test_a_bad_subscript_of_a_dropped_array_is_still_an_error():
    function = define("""
    def kernel(x, at):
        t = np.empty(4)
        for i in range(4):
            t[i] = x[at[i]]
        for i in range(2):
            x[i] = t[i] * 2""")
    x, at = np.ones(4), np.array([0, 1, 2, 9])
    with pytest.raises(tl.RunError, match="out of bounds"):
        tl.run(tl.Schedule(tl.from_python(function, x, at)).drop_temporaries().module, x, at, backend="native")


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(n, marks=pytest.mark.slow) for n in range(12, 60))])
def test_random_statements_on_slices_keep_their_results(seed):
    function, args = slice_program(seed)
    schedule = tl.Schedule(tl.from_python(function, *args))
    for each in schedule, schedule.auto():
        assert_runs_as(function, each.module, args, "native")
