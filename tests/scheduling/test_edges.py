"""Rolled, joined and padded arrays cost no array of their own, and no test in the middle of a row."""

import numpy as np
import pytest
from support.python_programs import assert_matches, define

import tensorlab as tl
from tensorlab.loops import Declare, walk

X = np.random.default_rng(0).random((5, 70))


def scheduled(expression):
    function = define(f"def f(x): return {expression}")
    schedule = tl.Schedule(tl.from_python(function, X)).auto()
    for backend in "reference", "native":
        assert_matches(schedule.module, function, X, backend=backend)
    return schedule


@pytest.mark.parametrize(
    "expression",
    [
        "np.roll(x, 1, 0) + np.roll(x, -2, 0) - x",
        "np.roll(x, 1, 1) * np.roll(x, -3, 1)",
        "np.roll(x, (2, 1), (0, 1)) + x",
        "np.concatenate((x, x + 1), 1) * 2",
        "np.pad(x, 1)[2:, 1:-1] + np.pad(x, 1)[1:-1, :-2]",
    ],
)
def test_only_the_result_is_a_whole_array(expression):
    locals = [each.buffer for each in walk(scheduled(expression).draft.nest.body) if isinstance(each, Declare)]
    assert sum(len(each.shape) == 2 for each in locals) == 1


@pytest.mark.parametrize(
    "parts", ["x[3:], x[:2], x[2:3]", "x[3:], x[1:4]", "x[3:], x[:2]", "x[3:], x[::2]", "x[3:], -x[:3]"]
)
def test_other_slices_are_not_taken_for_a_roll(parts):
    scheduled(f"np.concatenate(({parts})) + 1")


def test_an_array_may_be_overwritten_by_its_own_roll():
    function = define("def f(x):\n for _ in range(2):\n  x[:] = np.roll(x, 1, 0) + np.roll(x, 1, 1)")
    assert_matches(tl.Schedule(tl.from_python(function, X)).auto().module, function, X, backend="native")


def test_the_ends_of_a_padded_row_are_cut_off():
    schedule = scheduled("np.pad(x, ((0, 0), (2, 0))) - np.pad(x, ((0, 0), (0, 2)))")
    middle = schedule.outline.partition("range(2, 70):\n")[2].splitlines()[0]
    assert " - " in middle and " if " not in middle


def test_the_ends_may_move_with_an_outer_loop():
    function = define("def f(x):\n y = x * 0\n for j in range(3):\n  y += np.pad(x, 1)[1:-1, j : j + 70]\n return y")
    schedule = tl.Schedule(tl.from_python(function, X)).auto()
    assert "separate_tail" in repr(schedule)
    assert_matches(schedule.module, function, X, backend="native")
