"""Timing two programs turn and turn about, for no longer than it takes to know which is faster."""

from __future__ import annotations

from dataclasses import replace
from statistics import median
from typing import Protocol

from tensorlab.timing.benchmarking import calls_per_sample, rounds_of
from tensorlab.timing.results import Speed, Status, Timing, speed_of

MARGIN = 1.02
"""Less than a benchmark's, since small gains add up, and a false one does no harm."""
_FEW_ROUNDS, _ENOUGH_ROUNDS, _MAX_ROUNDS = 3, 12, 150
_PROMISING, _PATIENCE = 1.1, 3


class Timeable(Protocol):
    def sample(self, calls: int) -> float: ...

    def timing(self, samples: list[float], calls: int) -> Timing: ...


def judged(old: Timing, new: Timing) -> Speed:
    """A benchmark's verdict. A slow model has too few rounds for that, but may still be clearly faster."""
    speed = speed_of(new, old, MARGIN)
    if speed.status != "too few samples":
        return speed
    ratios = [a / b for a, b in zip(old.samples, new.samples, strict=True)]
    clear = 1 + 2 / len(ratios) ** 2  # The fewer the rounds, the more each of them must show.
    status: Status = "faster" if min(ratios) > clear else "slower" if max(ratios) < 1 / clear else speed.status
    return replace(speed, status=status if len(ratios) >= _FEW_ROUNDS else speed.status, speedup=median(ratios))


def duel(old: Timeable, new: Timeable, usual: float, most: float) -> tuple[Timing, Timing]:
    """It may outlast the `usual` seconds for a few rounds, or to tell a large gain from noise, but never the `most`."""
    calls = [calls_per_sample(each.sample) for each in (old, new)]
    for rounds, samples in enumerate(rounds_of([old.sample, new.sample], calls), 1):
        timings = old.timing(samples[0], calls[0]), new.timing(samples[1], calls[1])
        spent = sum(sum(each.samples) * each.calls for each in timings) * (1 + 1 / rounds)  # With the warm-up.
        speed = judged(*timings)
        gain = speed.speedup or 0
        is_hopeless = speed.status == "same program" or (speed.interval and speed.interval[1] < MARGIN)
        is_hopeless = is_hopeless or (speed.status == "slower" and gain < 1 / _PROMISING)
        is_decided = rounds >= _ENOUGH_ROUNDS and (speed.status == "faster" or gain < 1)
        is_promising = gain > (_PROMISING if speed.interval else MARGIN)
        allowed = usual * (_PATIENCE if is_promising else 1) if rounds >= _FEW_ROUNDS else most
        is_late = spent + spent / rounds > min(allowed, most)
        if is_hopeless or is_decided or is_late or rounds == _MAX_ROUNDS:
            break
    return timings
