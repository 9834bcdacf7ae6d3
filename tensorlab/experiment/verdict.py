"""What a check found."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from tensorlab.experiment.divergence import Parting
from tensorlab.experiment.trials import Trial
from tensorlab.ir import Displayable, Module

Status = Literal["agree", "differ", "inconclusive"]


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Displayable):
    """True only if the programs agree. `reason` says in a sentence what the status rests on."""

    status: Status
    reason: str
    before: Module
    after: Module
    floats: str = "close"
    """As `check` was given it."""
    trials: int = 0
    """How many trials agreed."""
    error: float = 0
    """The largest relative error in those."""
    discarded: Mapping[str, int] = field(default_factory=dict)
    """How many trials were set aside, for each reason."""
    inputs: tuple[Any, ...] | None = None
    """The counterexample, as `run` takes it."""
    named_inputs: Mapping[str, Any] = field(default_factory=dict)
    trial: Trial | None = None
    """The one that differs. If the check is inconclusive, perhaps one in which a program stopped."""
    find_parting: Callable[[], Parting | None] | None = None

    @cached_property
    def parting(self) -> Parting | None:
        """The first op at which the programs part. Finding it runs both again, so that waits until it is asked for."""
        return self.find_parting() if self.find_parting else None

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the parting, and not the prepared programs that find it."""
        return {**vars(self), "parting": self.parting, "find_parting": None}

    def __bool__(self) -> bool:
        return self.status == "agree"

    def __repr__(self) -> str:
        return f"<Verdict {self.status}: {self.reason}>"
