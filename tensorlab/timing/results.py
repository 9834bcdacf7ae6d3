"""What a benchmark measured, and what can honestly be concluded from it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal, NamedTuple

from tensorlab.ir import Displayable

RISK = 0.01
"""The chance that the interval of a speed-up misses the true one."""
MARGIN = 1.05
"""Where a buffer happens to lie in memory moves a time by a few percent, and repeating does not average that out."""
DISPATCH = 3e-6
"""Two calls into XLA can be this far apart for their wrapping alone."""

Status = Literal["faster", "slower", "within noise", "same program", "too few samples", "different results"]

_SENTENCES: dict[Status, str] = {
    "faster": "{name} is {factor}faster than {baseline}.",
    "slower": "{name} is {factor}slower than {baseline}.",
    "within noise": "{name} is within noise of {baseline}.",
    "same program": "XLA compiles {baseline} and {name} to the same program.",
    "too few samples": "{name} and {baseline} ran too few times to be compared. Give tl.benchmark more seconds=.",
    "different results": "{name} and {baseline} give different results, so no speed-up is claimed.",
}


class Estimates(NamedTuple):
    """XLA's own counts for a compiled program. It counts the body of a loop once.

    XLA cannot see into a custom call, such as native code, a callback or a routine of LAPACK. All four counts are
    `None` for a program that has one.
    """

    flops: float | None = None
    """Floating-point operations."""
    transcendentals: float | None = None
    """Evaluations of functions such as `exp`."""
    bytes_accessed: float | None = None
    """Bytes read and written."""
    temporary_bytes: float | None = None
    """The memory needed beyond the arguments and results."""


@dataclass(frozen=True)
class Timing:
    """One subject's times, in seconds. Only `samples` is known of a callable that XLA does not compile."""

    name: str
    samples: tuple[float, ...]
    """The time of one call, in each round."""
    calls: int = 1
    """How many calls each sample is the mean of."""
    compile_seconds: float | None = None
    """The time taken to trace and compile it."""
    estimates: Estimates | None = None
    """XLA's counts of `flops`, `transcendentals`, `bytes_accessed` and `temporary_bytes`."""
    fingerprint: str | None = None
    """Equal for subjects that XLA compiles to the same program."""

    @property
    def median(self) -> float:
        """The median time of one call."""
        return median(self.samples)


@dataclass(frozen=True)
class Speed:
    """One subject's speed against the baseline's."""

    name: str
    baseline: str
    status: Status
    """The conclusion.

    - `"faster"`, `"slower"`: the whole interval shows a difference of over 5%. Two XLA programs must also be 3 µs
      apart.
    - `"within noise"`: it does not. A wide interval means a busy machine, and may hide a real difference.
    - `"same program"`: XLA's optimised code is the same apart from names, metadata and order, and the results are equal
      bit for bit. This is never said of a program that calls Python, as a print does.
    - `"too few samples"`: fewer than 8 rounds fitted into `seconds`.
    - `"different results"`: `compare` found that the programs disagree.
    """
    speedup: float | None = None
    """The baseline's time divided by the subject's, so above 1 if the subject is faster."""
    interval: tuple[float, float] | None = None
    """The 99% confidence interval of `speedup`."""

    def sentence(self, with_factor: bool = True) -> str:
        factor = f"{times(max(self.speedup, 1 / self.speedup))} " if self.speedup and with_factor else ""
        return _SENTENCES[self.status].format(name=self.name, baseline=self.baseline, factor=factor)


@dataclass(frozen=True, eq=False, repr=False)
class Timings(Displayable, Mapping[str, Timing]):
    """Each subject's `Timing` by name. The first is the baseline."""

    entries: tuple[Timing, ...]
    device: str
    arguments: str
    """What the subjects were timed on, in words."""
    results_differ: bool = False

    def __getitem__(self, name: str) -> Timing:
        return {each.name: each for each in self.entries}[name]

    def __iter__(self) -> Iterator[str]:
        return (each.name for each in self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def speeds(self) -> dict[str, Speed]:
        """For each subject but the first, by name, its `.status`, `.speedup` and `.interval` against the first."""
        baseline, *others = self.entries
        if self.results_differ:
            return {each.name: Speed(each.name, baseline.name, "different results") for each in others}
        return {each.name: speed_of(each, baseline) for each in others}

    def __repr__(self) -> str:
        medians = [f"{each.name}: {duration(each.median)}" for each in self.entries]
        return "\n".join([*medians, *(speed.sentence() for speed in self.speeds.values())])


def speed_of(timing: Timing, baseline: Timing, margin: float = MARGIN) -> Speed:
    """Samples are compared round by round, so that a drift in the machine's speed cancels."""
    names = timing.name, baseline.name
    if timing.fingerprint and timing.fingerprint == baseline.fingerprint:
        return Speed(*names, "same program")
    ratios = [old / new for old, new in zip(baseline.samples, timing.samples, strict=True)]
    if (interval := median_interval(ratios)) is None:
        return Speed(*names, "too few samples")
    status: Status = "faster" if interval[0] > margin else "slower" if interval[1] < 1 / margin else "within noise"
    if timing.estimates and baseline.estimates and abs(timing.median - baseline.median) < DISPATCH:
        status = "within noise"
    return Speed(*names, status, median(ratios), interval)


def median_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """The sign test's interval: each value is below the true median by the toss of a coin, whatever the noise."""
    ordered, count = sorted(values), len(values)
    interval, ways = None, 0
    for outside in range(count // 2):
        ways += math.comb(count, outside)
        if 2 * ways / 2**count > RISK:
            break
        interval = ordered[outside], ordered[-1 - outside]
    return interval


def duration(seconds: float) -> str:
    rounded = float(f"{seconds:.3g}")
    for scale, unit in (1, "s"), (1e-3, "ms"), (1e-6, "µs"):
        if rounded >= scale:
            return f"{rounded / scale:g} {unit}"
    return f"{rounded * 1e9:g} ns"


def times(factor: float) -> str:
    return f"{float(f'{factor:.3g}'):g}\N{MULTIPLICATION SIGN}"
