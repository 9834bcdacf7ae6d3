"""Steps against oracles: a list of every access says which are legal, and Python says what a chain must compute."""

import itertools
import random

import numpy as np
import pytest
from support.python_programs import define
from support.schedule_programs import arguments, assert_runs_as, random_chain, with_marked_loops_backwards

import tensorlab as tl

# For a point (i, j) and the number of a statement: when it runs after the step.
TIMES = {
    "reorder('j', 'i')": lambda i, j, s: (j, i, s),
    "tile('i', 'j', size=2)": lambda i, j, s: (i // 2, j // 2, i, j, s),
    "permute(['i', 'j'], lambda i, j: (i + j, j))": lambda i, j, s: (i + j, j, s),
    "permute(['i', 'j'], lambda i, j: (i, -j))": lambda i, j, s: (i, -j, s),
    "fission('i', after='S1')": lambda i, j, s: (s, i, j),
    "fission('j', after='S1')": lambda i, j, s: (i, s, j),
    "swap('S1', 'S2')": lambda i, j, s: (i, j, -s),
    "move_to('S2', before='i')": lambda i, j, s: (-s, i, j),
    "parallelize('i')": lambda i, j, s: (-i, j, s),
    "vectorize('j')": lambda i, j, s: (i, -j, s),
}


@pytest.mark.parametrize("seed", range(20))
def test_a_step_is_refused_exactly_if_it_reverses_a_dependence(seed):
    rng = random.Random(seed)
    subscripts = ["i, j"] * 3 + ["i + 1, j", "i, j + 1", "j, i", "2 * i, j", "i + j, 0"]
    statements = [[(rng.choice("abc"), rng.choice(subscripts)) for _ in "wr"] for _ in range(2)]
    stop = rng.choice(["4", "i + 1"])
    lines = "".join(f"\n   {a}[{x}] = 2 * {b}[{y}] + i" for (a, x), (b, y) in statements)
    function = define(f"def kernel(a, b, c):\n for i in range(4):\n  for j in range({stop}):{lines}")
    schedule = tl.Schedule(tl.from_python(function, *["memref<8x8xi64>"] * 3))
    events = [
        ((i, j, number), (array, eval(at, {"i": i, "j": j})), is_write)
        for i in range(4)
        for j in range(eval(stop, {"i": i}))
        for number, statement in enumerate(statements)
        for (array, at), is_write in zip(statement, (True, False), strict=True)
    ]
    pairs = [(x[0], y[0]) for x, y in itertools.combinations(events, 2) if x[1] == y[1] and (x[2] or y[2])]
    for step, time in TIMES.items():
        if any(time(*first) > time(*second) for first, second in pairs):
            with pytest.raises(tl.ScheduleError, match="dependence on"):
                eval(f"schedule.{step}", {"schedule": schedule})
        else:
            after = eval(f"schedule.{step}", {"schedule": schedule})
            assert_runs_as(function, after.module, np.random.default_rng(0).integers(-9, 9, (3, 8, 8)))


@pytest.mark.parametrize("seed", [*range(10), *(pytest.param(n, marks=pytest.mark.slow) for n in range(10, 100))])
def test_a_random_chain_of_steps_keeps_the_results(seed):
    function, schedule = random_chain(seed, tries=12)
    module = with_marked_loops_backwards(schedule)
    for n in 5, -1:
        assert_runs_as(function, module, arguments(n))
