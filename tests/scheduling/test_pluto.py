"""Pluto's schedules find the loops that textbooks give, as ordinary steps."""

import pickle
import random

import numpy as np
import pytest
from support.python_programs import define
from support.schedule_programs import arguments, assert_runs_as, random_source

import tensorlab as tl

ARRAYS = np.random.default_rng(0).integers(-9, 9, (3, 12, 12))


def nest(statement, rows="1, 11", columns="1, 11"):
    return f"    for i in range({rows}):\n        for j in range({columns}):\n            {statement}\n"


def start(*nests, sizes="12x12"):
    function = define(f"def kernel(a, b, c):\n{''.join(nests)}")
    return function, tl.Schedule(tl.from_python(function, *[f"memref<{sizes}xi64>"] * 3))


def assert_replays_and_runs(function, schedule):
    assert "pluto" not in str(schedule)
    again = eval(str(schedule), {"tl": tl, "module": schedule.before})
    assert again.outline == schedule.outline == pickle.loads(pickle.dumps(schedule)).outline
    assert_runs_as(function, schedule.module, ARRAYS)


@pytest.mark.parametrize(
    ("statement", "coordinates", "parallel"),
    [
        ("a[i, j] += a[i - 1, j]", "(j, i)", "j"),
        ("a[i, j] += a[i - 1, j + 1]", "(i + j, i)", "i_j"),
        ("a[i, j] += a[i - 1, j - 1]", "(-i + j, i)", "i_j"),
    ],
)
@pytest.mark.parametrize("sizes", ["12x12", "?x?"])
def test_pluto_permute_brings_a_parallel_loop_outermost(statement, coordinates, parallel, sizes):
    function, schedule = start(nest(statement, "1, a.shape[0] - 1", "1, a.shape[1] - 1"), sizes=sizes)
    schedule = schedule.pluto_permute("i")
    assert f"lambda i, j: {coordinates}" in str(schedule) and schedule.loops[0] == parallel
    assert_replays_and_runs(function, schedule.parallelize(parallel))


def test_pluto_permute_skews_a_stencil_so_that_it_can_be_tiled():
    function, schedule = start(nest("a[i, j] = a[i - 1, j + 1] - a[i, j - 1]"))
    skewed = schedule.pluto_permute("i")
    assert_replays_and_runs(function, skewed.tile(*skewed.loops, size=4))


def test_pluto_permute_adds_nothing_to_a_nest_that_is_parallel_already():
    schedule = start(nest("a[i, j] = b[j, i]"))[1]
    assert str(schedule.pluto_permute("i")) == str(schedule)


@pytest.mark.parametrize(
    ("second", "steps"),
    [
        ("c[i, j] = b[i, j]", ".fuse('i', 'i#2').fuse('j', 'j#2')"),
        ("c[i, j] = b[i + 1, j] - b[i, j + 1]", "lambda i, j: (i + j, i)"),
        (
            "c[i, j] = b[i + 1, j + 1] - b[i, j] * b[i, j + 1]",
            ".align('i', 'i#2', 1).fuse('i', 'i#2').align('j', 'j#2', 1)",
        ),
        ("c[i, j] = b[j, i]", "lambda i_2, j_2: (j_2, i_2)"),
        ("c[i, j] = b[11 - i, j]", "lambda i_2, j_2: (-i_2, j_2)"),
    ],
)
def test_pluto_fuse_shifts_transposes_and_reverses(second, steps):
    function, schedule = start(nest("b[i, j] = 3 * a[i, j]"), nest(second))
    fused = schedule.pluto_fuse("i", "i#2")
    assert steps in "".join(map(str.strip, str(fused).splitlines()))
    assert fused.draft.around(fused.draft.statement("S1")) == fused.draft.around(fused.draft.statement("S2"))
    assert_replays_and_runs(function, fused)


def test_pluto_fuse_stops_at_the_depth_that_it_is_given():
    schedule = start(nest("b[i, j] = a[i, j]"), nest("c[i, j] = b[i, j]"))[1]
    assert schedule.pluto_fuse("i", "i#2", depth=1).loops == ["i", "j", "j#2"]


def test_pluto_fuse_refuses_nests_of_which_one_needs_all_of_the_other():
    schedule = start(nest("b[0, 0] = b[0, 0] * 2 + a[i, j]"), nest("c[i, j] = b[0, 0]"))[1]
    with pytest.raises(tl.ScheduleError, match="most of one must precede the other"):
        schedule.pluto_fuse("i", "i#2")


@pytest.mark.parametrize("shift", [1, 3, 7])
@pytest.mark.parametrize("size", [0, 2, 5, 12])
def test_align_keeps_every_iteration_whatever_the_sizes(shift, size):
    loops = nest("b[i, j] = a[i, j]", "a.shape[0]"), nest("c[i, j] += b[i + 1, j]", "1, a.shape[0] - 1")
    function, schedule = start(*loops, sizes="?x12")
    assert_runs_as(function, schedule.align("i", "i#2", shift).fuse("i", "i#2").module, ARRAYS[:, :size])


def test_align_refuses_a_shift_that_is_too_small_or_leaves_no_pair():
    schedule = start(nest("b[i, j] = a[i, j]"), nest("c[i, j] = b[i + 1, j]"))[1]
    with pytest.raises(tl.ScheduleError, match="read-after-write dependence on 'b'"):
        schedule.align("i", "i#2", 0)
    with pytest.raises(tl.ScheduleError, match="no iteration of 'i#2' meets"):
        schedule.align("i", "i#2", 10)


@pytest.mark.parametrize("seed", range(20))
def test_pluto_keeps_the_results_of_a_random_nest(seed):
    function = define(random_source(seed))
    schedule = tl.Schedule(tl.from_python(function, *arguments(5)))
    for _ in range(6):
        rng = random.Random(seed := seed + 100)
        at = rng.randrange(len(labels := schedule.loops))
        try:
            schedule = schedule.pluto_permute(labels[at])
            outermost = [each.label for each in schedule.draft.nest.body if each.label in schedule.loops]
            schedule = schedule.pluto_fuse(*[*outermost, *outermost][-2:])
        except tl.ScheduleError:
            continue
    assert_runs_as(function, schedule.module, arguments(5))
