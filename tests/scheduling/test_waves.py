"""Tiles of time and rows, diagonals of tables, and when `auto` picks them."""

import random

import numpy as np
import pytest
from support.python_programs import define
from support.schedule_programs import assert_runs_as, with_marked_loops_backwards

import tensorlab as tl
from tensorlab.scheduling.auto import sweeps


def jacobi(steps, a, b):
    for t in range(steps):  # noqa: B007
        b[1:-1, 1:-1] = 0.25 * (a[2:, 1:-1] + a[:-2, 1:-1] + a[1:-1, 2:] + a[1:-1, :-2])
        a[1:-1, 1:-1] = 0.25 * (b[2:, 1:-1] + b[:-2, 1:-1] + b[1:-1, 2:] + b[1:-1, :-2])


def with_edges(steps, a, b):
    for t in range(steps):
        old = a.copy()
        a[1:-1] = 0.5 * (old[2:] + old[:-2]) + b[1:-1]
        a[:, 0] = a[:, 1]
        a[0] = a[1]
        a[-1] = t


def gauss_seidel(steps, a, b):
    for t in range(steps):  # noqa: B007
        for i in range(1, a.shape[0] - 1):
            for j in range(1, a.shape[1] - 1):
                a[i, j] = 0.25 * (a[i - 1, j + 1] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1]) + b[i, j]


def row_then_recurrence(steps, a, b):
    for t in range(steps):  # noqa: B007
        for i in range(1, a.shape[0] - 1):
            a[i, 1:-1] += a[i - 1, 1:-1] + a[i, 2:] + a[i + 1, 1:-1]
            for j in range(1, a.shape[1] - 1):
                a[i, j] = (a[i, j] + a[i, j - 1]) / 5


def warping(steps, a, b):
    table = np.full((a.shape[0] + 1, a.shape[1] + 1), 9.0)
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            table[i + 1, j + 1] = abs(a[i, 0] - b[0, j]) + min(table[i, j + 1], table[i + 1, j], table[i, j])
    return table[-1, -1] + table[3, 2]


def shortest_paths(steps, a, b):
    for k in range(a.shape[0]):
        for i in range(a.shape[0]):
            for j in range(a.shape[0]):
                a[i, j] = min(a[i, j], a[i, k] + a[k, j])


def arguments(steps, *shape):
    return [steps, *np.random.default_rng(0).random((2, *shape))]


def start(function, args):
    return tl.Schedule(tl.from_python(function, *args))


@pytest.mark.parametrize("steps", [-3, 0, 1, 7])
@pytest.mark.parametrize(
    ("function", "step", "size"),
    [(jacobi, "diamond", 6), (jacobi, "wavefront", [2, 3]), (with_edges, "diamond", 5), (gauss_seidel, "wavefront", 2)],
)
def test_the_tiles_of_a_wave_may_run_in_any_order(function, step, size, steps):
    args = arguments(steps, 11, 4)
    tiled = getattr(start(function, args), step)("t", size)
    assert tiled.loops[:3] == ["t_wave", "t_tile", "t"] and "t_tile (parallel)" in tiled.outline
    assert_runs_as(function, with_marked_loops_backwards(tiled), args)


@pytest.mark.parametrize("rows", [0, 2, 3, 9])
def test_diamonds_need_no_constant_sizes(rows):
    def smooth(steps, a, b):
        for t in range(steps):  # noqa: B007
            for i in range(1, len(a) - 1):
                b[i] = a[i - 1] - a[i + 1]
            for i in range(1, len(a) - 1):
                a[i] = b[i - 1] + b[i + 1]

    tiled = tl.Schedule(tl.from_python(smooth, 1, "memref<?xf64>", "memref<?xf64>")).diamond("t", 4)
    assert_runs_as(smooth, with_marked_loops_backwards(tiled), arguments(4, rows))


@pytest.mark.parametrize(
    ("function", "step", "message"),
    [
        (gauss_seidel, lambda s: s.diamond("t", 8), "dependence on 'a'.* would cross a tile backwards"),
        (shortest_paths, lambda s: s.wavefront("k", 8), "dependence on 'a'.* would cross a tile backwards"),
        (jacobi, lambda s: s.diamond("j", 8), "'j' has no loop in its body"),
        (jacobi, lambda s: s.diamond("t", 0), "the size must be an integer"),
        (jacobi, lambda s: s.wavefront("t", [1, 2, 3]), "give one size"),
        (warping, lambda s: s.var_skew("table", 1, by=1), "two different axes"),
        (warping, lambda s: s.var_skew("a", 0, by=1), "'a' is an argument"),
    ],
)
def test_a_refusal_says_why(function, step, message):
    with pytest.raises(tl.ScheduleError, match=message):
        step(start(function, arguments(3, 80, 80)))


def random_stencil(seed):
    """Loops of unequal ranges and single statements, which assign and update two arrays and a local."""
    rng, lines = random.Random(seed), ["c = np.zeros(16, np.int64)"]
    for _ in range(rng.randint(2, 4)):
        is_loop = len(lines) == 1 or rng.random() < 0.75
        row = "i" if is_loop else str(rng.choice([2, 7, 12]))
        target, *reads = (f"{name}[{row} + {rng.randint(-2, 2)}]" for name in rng.sample("abc", 3))
        store = f"{target} {rng.choice(['=', '+='])} {reads[0]} - {reads[1]} + t"
        lines += (
            [f"for i in range({rng.choice(['2', '4', 't + 2'])}, {rng.choice([11, 13])}):", f"    {store}"]
            if is_loop
            else [store]
        )
    return "def kernel(steps, a, b):\n    for t in range(steps):\n" + "".join(f"        {line}\n" for line in lines)


@pytest.mark.parametrize("seed", range(20))
def test_tiles_keep_the_results_of_a_random_stencil(seed):
    function, args = define(random_stencil(seed)), [5, *np.random.default_rng(seed).integers(-9, 9, (2, 16))]
    schedule = start(function, args)
    for tiled in schedule.diamond("t", 3 + seed % 7), schedule.wavefront("t", [1 + seed % 3, 2 + seed % 5]):
        assert_runs_as(function, with_marked_loops_backwards(tiled), args)


@pytest.mark.parametrize(
    ("function", "shape", "steps"),
    [
        (jacobi, (150, 130), ["diamond", "vectorize"]),
        (with_edges, (200, 130), ["diamond"]),
        (gauss_seidel, (150, 70), ["split", "permute", "wavefront"]),
        (row_then_recurrence, (70, 50), ["fuse", "permute"]),
        (warping, (37, 50), ["var_skew", "permute", "vectorize"]),
        (warping, (50, 37), ["var_skew", "permute", "vectorize"]),
    ],
)
def test_auto_skews_and_tiles_what_carries_dependences(function, shape, steps, monkeypatch):
    monkeypatch.setattr(sweeps, "thread_count", lambda: 2)
    schedule = start(function, args := arguments(5, *shape)).auto()
    assert [step for step in steps if f".{step}(" not in str(schedule)] == []
    assert eval(str(schedule), {"tl": tl, "module": schedule.before}).outline == schedule.outline
    assert_runs_as(function, schedule.module, args, "native")


def test_auto_leaves_a_pivot_to_peeling():
    steps = str(start(shortest_paths, arguments(0, 64, 64)).auto())
    assert ".peel(" in steps and ".permute(" not in steps
