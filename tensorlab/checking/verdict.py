"""What a check or a proof found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from tensorlab.checking.divergence import Parting
from tensorlab.checking.trials import Trial
from tensorlab.ir import Displayable, Error, Module, UnsupportedError, counted
from tensorlab.ir.machine import Array

Status = Literal["agree", "proved", "differ", "inconclusive"]


class NoProofError(UnsupportedError):
    """The obstacle of a proof that is inconclusive."""


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Displayable):
    """True only if the programs agree, or are proved to. `reason` says in a sentence what the status rests on."""

    status: Status
    reason: str
    before: Module
    after: Module
    floats: str = "close"
    backend: str = "reference"
    """These two are as `check` was given them."""
    entry: str | None = None
    """The function that was compared. Of several that agree, none."""
    trials: int = 0
    """How many trials agreed."""
    error: float = 0
    """The largest relative error in those, or in the counterexample."""
    tolerance: float = 0
    """The relative error that was allowed in that element."""
    discarded: Mapping[str, int] = field(default_factory=dict)
    """How many trials were set aside, for each reason."""
    inputs: tuple[Any, ...] | None = None
    """The counterexample, as `run` takes it."""
    named_inputs: Mapping[str, Array] = field(default_factory=dict)
    trial: Trial | None = None
    """The one that differs. If the check is inconclusive, perhaps one in which a program stopped."""
    obstacle: Error | None = None
    """Why a program cannot be run, if that is what makes the check inconclusive."""
    find_parting: Callable[[], Parting | None] | None = None

    @cached_property
    def parting(self) -> Parting | None:
        """The first op at which the programs part. Finding it runs both again, so that waits until it is asked for."""
        return self.find_parting() if self.find_parting else None

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the parting, and not the prepared programs that find it."""
        return {**vars(self), "parting": self.parting, "find_parting": None}

    def __bool__(self) -> bool:
        return self.status in ("agree", "proved")

    def __repr__(self) -> str:
        return f"<Verdict {self.status}: {f'{self.reason} {self.figures}'.strip()}>"

    @property
    def figures(self) -> str:
        """A sentence on the error and the tolerance, where floats were compared."""
        if not self.tolerance:
            return ""
        error = f"{self.error:.1e}" if self.error else "0"
        return f"The largest relative error is {error}, and the tolerance {self.tolerance:.1e}."


def combined(verdicts: Sequence[Verdict]) -> Verdict:
    """Of several functions: the worst."""
    if len(verdicts) == 1:
        return verdicts[0]
    if failed := sorted((each for each in verdicts if not each), key=lambda each: each.status != "differ"):
        return replace(failed[0], reason=f"in @{failed[0].entry}, " * bool(failed[0].entry) + failed[0].reason)
    if verdicts[0].status == "proved":
        reasons = dict.fromkeys(sentence for each in verdicts for sentence in each.reason[:-1].split(". ")[1:])
        first = (
            f"all {len(verdicts)} public functions agree, for all arguments on which the first program does not fail"
        )
        return replace(verdicts[0], reason=". ".join([first, *reasons]) + ".", entry=None)
    worst, trials = max(verdicts, key=lambda each: (each.error, each.tolerance)), sum(each.trials for each in verdicts)
    reason = f"all {len(verdicts)} public functions agree, in {counted(trials, 'trial')}."
    discarded = sum((Counter(each.discarded) for each in verdicts), Counter[str]())
    return replace(worst, reason=reason, trials=trials, discarded=dict(discarded.most_common()), entry=None)
