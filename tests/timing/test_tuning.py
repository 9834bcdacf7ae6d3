import numpy as np
import pytest

import tensorlab as tl
from tensorlab.timing import benchmarking, runners

IMAGE = np.random.default_rng(0).random((8, 8), np.float32)


def smooth(a):
    for i in range(1, 8):
        for j in range(7):
            a[i, j] = a[i, j] + a[i - 1, j + 1]


def idle(a):
    pass


def failing(a):
    a[int(a[0, 0]) + 9, 0] = 1


@pytest.fixture(scope="module")
def start():
    return tl.Schedule(tl.from_python(smooth, IMAGE))


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """The baseline takes a second, and a candidate as many milliseconds as its name says."""

    def sample(runner, calls):
        return 1.0 if runner.name == "baseline" else int(runner.name[-1]) / 1000

    monkeypatch.setattr(runners.ModuleRunner, "sample", sample)
    monkeypatch.setattr("tensorlab.timing.tuning._FINAL_SECONDS", benchmarking.SECONDS)


def test_only_legal_and_right_candidates_can_win(start):
    def recipe(s, step):
        if callable(step):
            return tl.from_python(step, IMAGE)
        return s.reorder("j", "i") if step == "swap" else s.split("j", step)

    before = IMAGE.copy()
    tuning = tl.tune(start, recipe, {"step": [4, "swap", idle, failing, 2]}, inputs=(IMAGE,))
    assert [each.status for each in tuning.candidates] == ["timed", "illegal", "different results", "failed", "timed"]
    assert (tuning.parameters, repr(tuning.best)) == ({"step": 2}, repr(start.split("j", 2)))
    assert (tuning.speed.status, tuning.speed.speedup) == ("faster", 500)
    np.testing.assert_array_equal(IMAGE, before)
    bundle = tuning._repr_mimebundle_()
    assert bundle["text/plain"].startswith("Tuned step. 5 candidates: 2 timed, 1 illegal, 1 failed, 1 different")
    assert "step=idle (different results): argument 0 differs" in bundle["text/plain"]
    assert "2 ms" in bundle["text/html"] and " ms" not in bundle["text/plain"]


def test_the_printed_ranking_follows_the_final_round(start, monkeypatch):
    monkeypatch.setattr("tensorlab.timing.tuning._screened", lambda runner: 1 / (1 + int(runner.sample(1) * 1000)))
    tuning = tl.tune(start, lambda s, width: s, {"width": [2, 3, 4, 5]})
    assert tuning.parameters == {"width": 3}
    assert str(tuning).splitlines()[1:5] == [
        "width=3: 3 ms",
        "width=4: 4 ms",
        "width=5: 5 ms",
        "Not in the final round:",
    ]


def test_an_interrupt_keeps_what_was_timed(start):
    tried = []

    def recipe(s, width):
        if tried:
            raise KeyboardInterrupt
        tried.append(width)
        return s

    tuning = tl.tune(start, recipe, {"width": range(2, 5)})
    assert sorted(each.status for each in tuning.candidates) == ["not tried", "not tried", "timed"]
    assert (tuning.parameters, tuning.speed) == ({"width": tried[0]}, None)
    assert "Interrupted" in tuning._repr_mimebundle_()["text/html"]


def test_a_search_out_of_time_and_without_a_winner_says_why(start):
    tuning = tl.tune(start, lambda s, loop: s.split(loop, 2), {"loop": ["x", "y"]}, seconds=1e-9)
    assert "1 not tried, 1 illegal" in tuning._repr_mimebundle_()["text/plain"]
    with pytest.raises(tl.Error, match=r"no candidate was timed.*no loop is called"):
        _ = tuning.best


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        ([2, 4], {}, "names the values"),
        ({"width": 2}, {}, "needs a list"),
        ({"width": range(10**9)}, {}, "over 10,000"),
        ({"size": [2]}, {}, "the recipe must take"),
        ({"width": [2]}, {"seconds": 0}, "positive"),
        ({"width": [2]}, {"inputs": IMAGE}, "a tuple"),
        ({"width": [2]}, {"inputs": (IMAGE * np.nan,)}, "nothing but NaN"),
    ],
)
def test_a_bad_request_is_explained(start, space, options, message):
    with pytest.raises(tl.Error, match=message):
        tl.tune(start, lambda s, width: s, space, **options)
