"""How one step of a checked trace stands, in a word and a sentence. Tables, the stepper and reports all say this."""

from __future__ import annotations

from typing import NamedTuple

from tensorlab.ir import counted
from tensorlab.rewrite import Step
from tensorlab.view.markup import encodable
from tensorlab.view.reports.verdicts import STATUSES, WIDTH, banner
from tensorlab.view.text.listing import shortened


class Standing(NamedTuple):
    status: str
    word: str
    reason: str
    remark: str
    """The few words of the reason that a table has room for."""

    @property
    def sign(self) -> str:
        return STATUSES[self.status][0]

    @property
    def colour(self) -> str:
        return STATUSES[self.status][1]

    def text(self) -> str:
        """A count of trials is left out, as is a counterexample, which is shown once for the whole."""
        return f"{self.word}: {self.reason}" if self.status == "inconclusive" else self.word

    def html(self) -> str:
        return banner(self.sign, self.word.capitalize(), self.reason, self.colour)


def standing_of(step: Step) -> Standing | None:
    """`None` if there is nothing to say, since the trace was not checked."""
    if step.error:
        reason = _one_line(f"{f'line {place.line}: ' if (place := step.error.location) else ''}{step.error.message}")
        return Standing("inconclusive", "cannot be read", reason, reason)
    if (verdict := step.verdict) is None:
        return None
    reason = _one_line(verdict.reason)
    if verdict.status == "agree":
        return Standing("agree", "agrees", reason, counted(verdict.trials, "trial") if verdict.trials else "")
    word = "differs" if verdict.status == "differ" else "cannot be run" if verdict.obstacle else "inconclusive"
    return Standing(verdict.status, word, reason, reason)


def _one_line(text: str) -> str:
    return encodable(shortened(text.partition("\n")[0], WIDTH))
