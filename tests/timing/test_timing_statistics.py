"""The verdicts of a benchmark and its use of time, on made-up samples."""

import numpy as np
import pytest

from tensorlab.checking.progress import Progress
from tensorlab.timing.benchmarking import calls_per_sample, interleaved
from tensorlab.timing.results import Estimates, Timing, duration, median_interval, speed_of


def speed(old, new, **fields):
    return speed_of(Timing("new", tuple(new), **fields), Timing("old", tuple(old), **fields))


def noisy(rng, seconds, rounds=20, spread=0.1):
    return seconds * rng.lognormal(0, spread, rounds)


@pytest.mark.parametrize(("count", "ranks"), [(1, None), (7, None), (8, (1, 8)), (20, (4, 17)), (40, (12, 29))])
def test_the_interval_has_the_ranks_of_the_sign_test(count, ranks):
    assert median_interval(range(count, 0, -1)) == ranks


@pytest.mark.parametrize(("factor", "status"), [(0.5, "faster"), (2, "slower"), (1, "within noise")])
def test_a_clear_difference_is_found_and_bounded(factor, status):
    rng = np.random.default_rng(0)
    found = speed(noisy(rng, 1e-3), noisy(rng, factor * 1e-3))
    assert found.status == status
    assert found.interval[0] < 1 / factor < found.interval[1]


def test_heavy_noise_rarely_passes_for_a_difference():
    rng = np.random.default_rng(1)
    statuses = [speed(noisy(rng, 1, spread=2), noisy(rng, 1, spread=2)).status for _ in range(1000)]
    assert statuses.count("within noise") >= 990


def test_drift_and_a_stall_do_not_hide_a_gain():
    old = np.geomspace(1, 10, 20)
    new = old / 1.25
    new[3] = 1000
    found = speed(old, new)
    assert (found.status, found.sentence()) == ("faster", "new is 1.25\N{MULTIPLICATION SIGN} faster than old.")


def test_a_steady_but_tiny_difference_is_noise():
    assert speed([1.02] * 40, [1] * 40).status == "within noise"
    assert speed([7e-6] * 40, [5e-6] * 40, estimates=Estimates()).status == "within noise"
    assert speed([7e-6] * 40, [5e-6] * 40).status == "faster"


def test_nothing_is_claimed_from_few_samples_or_of_the_same_program():
    assert speed([10] * 7, [1] * 7).status == "too few samples"
    same = speed([10] * 40, [1] * 40, fingerprint="alike")
    assert (same.status, same.speedup) == ("same program", None)


@pytest.mark.parametrize(("seconds", "calls"), [(1e-5, 512), (0.002, 4), (3, 1)])
def test_quick_programs_get_many_calls_in_a_sample(seconds, calls):
    assert calls_per_sample(lambda _: seconds) == calls


@pytest.mark.parametrize(("seconds", "rounds"), [(0.005, 40), (0.1, 15), (1.5, 3), (60, 1)])
def test_rounds_end_when_there_are_enough_or_the_time_is_up(seconds, rounds):
    samples = interleaved([lambda _: seconds] * 2, [1, 1], 10, Progress())
    assert samples == [[seconds] * rounds] * 2


def test_each_round_has_every_subject_in_a_changing_order():
    order = []
    interleaved([lambda _, name=name: order.append(name) or 0.005 for name in "ab"], [1, 1], 10, Progress())
    assert set(zip(order[::2], order[1::2], strict=True)) == {("a", "b"), ("b", "a")}


def test_durations_have_three_digits():
    assert list(map(duration, [12.34, 0.0009999, 1.234e-5, 8e-8])) == ["12.3 s", "1 ms", "12.3 µs", "80 ns"]
