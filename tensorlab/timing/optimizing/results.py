"""What a search tried, and what it found."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

from tensorlab.ir import counted
from tensorlab.rewrite import Pass, Trace
from tensorlab.timing.profiles import Profile
from tensorlab.timing.results import Timings, times


@dataclass(frozen=True, eq=False, repr=False)
class Attempt:
    """One change that the search tried on the best pipeline so far."""

    change: str
    """The pass that was added or removed, and where."""
    reason: str
    """Why the change might be faster."""
    status: str
    """`"kept"`, `"failed"`, `"no change"`, `"out of time"`, or a benchmark's status, such as `"slower"`."""
    speedup: float | None = None
    """Its speed-up over the best program until then."""
    problem: str = ""
    """Why it was not timed, if so."""

    @property
    def outcome(self) -> str:
        return f"{self.status} ({times(self.speedup)})" if self.speedup else self.status

    def __repr__(self) -> str:
        return f"{self.change}: {self.outcome}{self.problem and '. '}{self.problem}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Optimization(Trace):
    """The trace of the fastest pipeline found. `str` gives that pipeline, which `tl.apply` replays with no search."""

    attempts: tuple[Attempt, ...] = ()
    """Each change that was tried, with its `.status`, `.speedup` and `.reason`."""
    ending: str = ""
    """Why the search stopped."""
    seconds: float = 0.0
    """How long the search took."""
    timings: Timings | None = None
    """The original and the result, side by side. `None` if the result is the original."""
    speedup: float = 1.0
    """The result's speed-up over the original, timed again. After an interrupt, the product of the gains."""
    profile: Profile | None = None
    """The result's profile, if there was time to make one."""
    device: str = ""
    arguments: str = ""

    @property
    def choices(self) -> tuple[Attempt, ...]:
        """The attempts that were kept, each with its `.speedup` and its `.reason`."""
        return tuple(each for each in self.attempts if each.status == "kept")

    @property
    def pipeline(self) -> list[Pass]:
        """The passes, for `tl.apply`. Unlike the printed pipeline, this includes your own rules and functions."""
        return [step.transform for step in self.steps]

    def __str__(self) -> str:
        return ",".join(step.spelling for step in self.steps)

    def __repr__(self) -> str:
        outcome = f"{times(self.speedup)} as fast" if self.steps else "nothing faster"
        return f"<Optimization: {outcome}, after {counted(len(self.attempts), 'attempt')}>"


def gain_of(attempts: list[Attempt]) -> float:
    return prod(each.speedup or 1 for each in attempts if each.status == "kept")
